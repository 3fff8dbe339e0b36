"""The free energy away from its stationary points."""

import numpy as np
from numpy.typing import ArrayLike

from superstat._base import Array, reals
from superstat.methods import BayesOptimal, Method
from superstat.model import Model
from superstat.theory import route
from superstat.theory._records import Conjugates, Overlaps, Setting
from superstat.theory.accuracy import EXACT, VANISHING
from superstat.theory.equations import Equations
from superstat.theory.prediction import OVERLAPS


def free_energy(model: Model, method: Method, alpha: ArrayLike, **overlaps: ArrayLike) -> Array:
    """The replica-symmetric free energy per weight, whose stationary points :func:`predict` finds.

    Parameters
    ----------
    model, method, alpha
        As in :func:`predict`.
    **overlaps
        Numbers or 1-D arrays, named as in :class:`Prediction`:

        - ``BayesOptimal``: ``q`` and ``q_hat``;
        - ``ERM``: ``m``, ``r``, ``chi``, ``m_hat``, ``r_hat`` and ``chi_hat``;
        - ``PosteriorMean``: ``m``, ``q``, ``r``, ``m_hat``, ``q_hat`` and ``r_hat``.

        A prediction's other overlaps follow from these, and are ignored. With no conjugate given, they are
        taken from the row equations.

    Returns
    -------
    numpy.ndarray
        One free energy for each α and each set of overlaps.

    Examples
    --------
    >>> import superstat as ss
    >>> model, bayes = ss.Model(ss.InverseGamma(3), ss.Linear(0.1)), ss.BayesOptimal()
    >>> best = ss.predict(model, bayes, 2)
    >>> np.allclose(ss.free_energy(model, bayes, 2, q=best.q, q_hat=best.q_hat), best.free_energy)
    True
    """
    setting = Setting.of(model, method)
    if unknown := overlaps.keys() - OVERLAPS:
        raise TypeError(f"overlaps must be among {', '.join(OVERLAPS)}, got {', '.join(sorted(unknown))}")
    arrays = [reals("alpha", alpha), *(reals(name, x, "(-inf, inf)") for name, x in overlaps.items())]
    if len({x.size for x in arrays} - {1}) > 1:
        raise ValueError(f"alpha and the overlaps must have one length, got {[x.size for x in arrays]}")
    alpha, *values = np.broadcast_arrays(*arrays)
    given = dict(zip(overlaps, values, strict=True))

    def get(name: str, positive: bool = True) -> Array:
        if name not in given:
            raise TypeError(f"the free energy of {method} needs the overlap {name}")
        return np.maximum(reals(name, given[name], "[0, inf)"), VANISHING**2) if positive else given[name]

    rho, bayes = setting.r0, method == BayesOptimal()
    if bayes:
        state = Overlaps.bayes(get("q"), rho - get("q"))
    else:
        m, r = get("m", positive=False), get("r")
        q, chi = (r, get("chi")) if setting.minimizes else (get("q"), r - get("q"))
        state = Overlaps(m, q, chi, rho - 2 * m + q, rho - m**2 / q)
    if not np.all((state.chi > 0) & (state.missed > 0)):
        raise ValueError(f"the overlaps must have m² < {rho:g}·q, and q < r for a posterior")
    with np.errstate(all="ignore"):
        equations = route.equations(setting)
        if not any(name.endswith("_hat") for name in given):
            hats = equations.rows.conjugates(state, EXACT).times(alpha)
        elif bayes:
            hats = Conjugates(*[get("q_hat")] * 3)
        elif setting.minimizes:
            hats = Conjugates(get("m_hat", positive=False), get("chi_hat"), get("r_hat"))
        else:
            v_hat = get("r_hat", positive=False) + get("q_hat")
            hats = Conjugates(get("m_hat", positive=False), get("q_hat"), v_hat)
        energy = _energy(equations, alpha, state, hats)
    if np.isnan(energy).any():
        raise setting.failure(alpha[np.isnan(energy)], "the free energy is not defined at these overlaps")
    return energy


def _energy(equations: Equations, alpha: Array, overlaps: Overlaps, conjugates: Conjugates) -> Array:
    """−φ, with φ = −m m̂ + (q v̂ − χ q̂)/2 [+ χ v̂/2 for a posterior] + E ln Z(weight) + α E ln Z(label).

    The terms in the conjugates grow without bound as the error falls. So the weight's term is written
    around the overlaps that the conjugates imply, and only differences from those appear.
    """
    m_hat, q_hat, v_hat = conjugates
    implied = equations.weights.overlaps(conjugates, EXACT)
    rows, length = equations.rows.cost(overlaps), implied.q - overlaps.q
    if equations.setting.minimizes:  # its ln Z is minus the Moreau envelope, the loss plus Vg²/2
        rows = rows + overlaps.chi * equations.rows.conjugates(overlaps, EXACT).q_hat / 2
    else:
        length = length + implied.chi - overlaps.chi
    weights = equations.weights.cost(conjugates, EXACT) - q_hat * (implied.chi - overlaps.chi / 2)
    return alpha * rows + weights - m_hat * (implied.m - overlaps.m) + v_hat * length / 2
