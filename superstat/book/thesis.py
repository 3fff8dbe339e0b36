"""What the thesis prints, the settings of its figures, and our verdict on each of its claims.

The source is Leonardo Defilippis, *Learning Generalized Linear Models with Superstatistical Covariates*.
"""

from math import inf
from typing import Any

import numpy as np
from scipy.stats import invgamma

from superstat import InverseGamma
from superstat.book.reproduction import bayes_linear_error, bayes_probit_error, lasso_error, ridge_error

INFINITE_MEAN = (0.3, 0.5, 0.8)  # the values of a in Table 1
FINITE_MEAN = (1.005, 1.1, 3, 10, inf)
TAILS = INFINITE_MEAN + FINITE_MEAN

# What each figure was drawn with. The thesis gives no λ for Figures 12 and 13; we take that of Figure 6.
FIGURES: dict[int, dict[str, Any]] = {
    2: {"tails": TAILS},
    3: {"noise_var": 0.1, "tails": FINITE_MEAN},
    4: {"noise_var": 0.1, "tails": INFINITE_MEAN},
    5: {"noise_var": 0.1, "tails": FINITE_MEAN},
    6: {"noise_var": 0.1, "lam": 0.3, "tails": FINITE_MEAN},
    7: {"noise_var": 0.1, "lam": 0.3, "tails": INFINITE_MEAN},
    8: {"noise_var": 0.1, "lam": 0.3, "tails": FINITE_MEAN},
    9: {"noise_var": 0.1, "tails": TAILS},
    10: {"noise_var": 0.1, "tails": TAILS, "d": 1000, "trials": 20},
    11: {"noise_var": 0.1, "tails": FINITE_MEAN, "d": 1000, "trials": 20},
    12: {"noise_var": 0.3, "lam": 0.3, "tails": TAILS, "d": 1000, "trials": 20},
    13: {"noise_var": 0.3, "lam": 0.3, "tails": FINITE_MEAN, "d": 1000, "trials": 20},
}


def redrawn(figure: int, **values: Any) -> str:
    """Words for a caption that name the thesis's figure, or nothing if the values are not the thesis's.

    ``tails`` may be in any order, and may include Gaussian rows for comparison or leave them out.

    >>> redrawn(4, noise_var=0.1, tails=[0.3, 0.5, 0.8, inf]), redrawn(4, noise_var=1, tails=[0.3, 0.5, 0.8])
    (" (the thesis's Figure 4, redrawn)", '')
    """
    if missing := FIGURES[figure].keys() - values.keys():
        raise TypeError(f"Figure {figure} also depends on {', '.join(sorted(missing))}")
    same = all(
        {*values[name], inf} == {*value, inf} if name == "tails" else values[name] == value
        for name, value in FIGURES[figure].items()
    )
    return f" (the thesis's Figure {figure}, redrawn)" if same else ""


class Printed(str):
    """A number as the thesis prints it, with the error of its last digit in brackets.

    >>> slope = Printed("-1.049(6)")
    >>> slope.value, slope.error, round(slope.distance(-1.061), 6)
    (-1.049, 0.006, 2.0)
    """

    @property
    def value(self) -> float:
        return float(self[:-3])

    @property
    def error(self) -> float:
        return int(self[-2]) / 10 ** len(self[:-3].partition(".")[2])

    def distance(self, slope: Any) -> Any:
        """How far a slope, or each of an array of them, lies from this one, in printed errors."""
        return abs(slope - self.value) / self.error


_SLOPES = {  # for each a of TAILS
    "Bayes linear": "-1.0031(6) -1.012(2) -1.049(6) -1.088(2) -1.050(2) -1.00019(4) -1.00010(2) -1.00009(2)",
    "Bayes probit": "- - - - -1.002(3) -0.9995(2) - -0.9994(2)",
    "Ridge": "-1.0016(3) -1.0041(7) -1.013(2) -1.087(2) -1.050(2) -1.00016(3) -1.00007(1) -1.00006(1)",
    "Lasso": "- - - -1.089(2) -1.050(2) -1.00023(4) -1.00015(3) -1.00014(2)",
}
TABLE_1 = {
    name: {a: Printed(slope) for a, slope in zip(TAILS, column.split(), strict=True) if slope != "-"}
    for name, column in _SLOPES.items()
}
WINDOW = np.geomspace(1e3, 1e6, 20)  # our choice: the thesis does not say where it fits its lines


def fitted_slope(errors: Any) -> float:
    """Fit a line to ln ε against ln α, as Table 1 does, given the errors at the α of ``WINDOW``."""
    return float(np.polyfit(np.log(WINDOW), np.log(errors), 1)[0])


def window_errors(name: str, a: float) -> Any:
    """Our errors at the α of ``WINDOW``, in the setting of the column of Table 1 with this name."""
    if name in ("Ridge", "Lasso"):
        return (ridge_error if name == "Ridge" else lasso_error)(a, WINDOW, lam=0.3, noise_var=0.1)
    return (bayes_linear_error if name == "Bayes linear" else bayes_probit_error)(a, WINDOW, noise_var=0.1)


def our_table_1() -> dict[str, dict[float, float]]:
    """Fit our own slope for every entry that Table 1 prints, by column and by a."""
    return {name: {a: fitted_slope(window_errors(name, a)) for a in TABLE_1[name]} for name in TABLE_1}


def median_scale(a: float) -> float:
    """The median of Δ under the thesis's law of tail index a.

    >>> round(median_scale(1), 4), median_scale(inf)  # 1/Δ is exponential at a = 1, so this is 1/ln 2
    (1.4427, 1.0)
    """
    return 1.0 if a == inf else float(invgamma.median(a, scale=InverseGamma(a).b))


# The page of errata states each of these claims, and tests its verdict. The front page counts them.
VERDICTS = {
    "Reproduced": (
        *("linear rate", "probit rate", "slopes that match", "tuned ridge", "model", "density"),
        *("Gaussian limit", "free energy", "overlap matrix", "posterior mean", "Nishimori", "linear"),
        *("probit energy", "ridge", "lasso", "scores", "Figure 10", "Figure 11", "Figure 12", "Figure 13"),
    ),
    "Qualified": ("slopes that are near", "tails", "best penalty", "tuned lasso"),
    "Corrected": ("remainder", "average", "probit", "algorithm"),
    "Refuted": ("universal rate", "slopes without a variance"),
}


def tally() -> str:
    """Count the verdicts, in words."""
    *others, last = (f"{len(names)} {verdict.lower()}" for verdict, names in VERDICTS.items())
    return f"{', '.join(others)} and {last}"
