"""Colours, dashes, markers and axis names."""

import math
from typing import Any

# Any two stay apart under simulated protanopia, deuteranopia and tritanopia: the tests measure it.
PALETTE = {
    0.3: "#70114c",
    0.5: "#cc6717",
    0.8: "#ebb300",
    1.0: "#afb26f",
    1.005: "#b360ac",
    1.1: "#1a58cb",
    1.5: "#4d0873",
    2.0: "#005e22",
    3.0: "#3d9b80",
    10.0: "#3dc9ff",
    math.inf: "#000000",
}
# After Okabe and Ito. A minimiser takes its loss's colour, and least squares its penalty's.
METHODS = {
    "BayesOptimal": "#000000",
    "PosteriorMean": "#888888",
    "L2": "#0072b2",
    "L1": "#d55e00",
    "ElasticNet": "#56b4e9",
    "HuberLoss": "#009e73",
    "AbsoluteLoss": "#cc79a7",
    "QuantileLoss": "#663333",
    "LogisticLoss": "#e69f00",
    "HingeLoss": "#882255",
}
# For every other law or method. From Paul Tol's colour schemes.
SPARE = ("#ee3377", "#0077bb", "#ee7733", "#009988", "#888888", "#663333", "#99ddff", "#999933")

DASHES = (
    "-",
    (0, (4, 1.5)),
    (0, (1, 1.2)),
    (0, (5, 1.3, 1, 1.3)),
    (0, (9, 2)),
    (0, (4, 1.2, 1, 1.2, 1, 1.2)),
    (0, (2, 3)),
)
MARKERS, MARKER_SIZE = "osD^vPX<>*", 4.5
ERROR_BARS = {"elinewidth": 1, "capsize": 2}

AXIS_NAMES = {
    "mse": "estimation error ε",
    "mse_amp": "estimation error ε of message passing",
    "test_error": "test error",
    "slope": "slope d ln ε / d ln α",
    "free_energy": "free energy",
    "train_loss": "training loss",
    "nonzero": "fraction of non-zero weights",
    "lam": "best penalty λ",
    "m": "overlap m",
    "q": "overlap q",
}
_OTHER_TAILS: dict[float, str] = {}


def colour(a: float) -> str:
    """Return the colour that stands for the tail index ``a`` throughout the book.

    0.3, 0.5, 0.8, 1, 1.005, 1.1, 1.5, 2, 3, 10 and ``inf`` (Gaussian) each have their own colour.
    Other values take eight spare colours in turn, and keep them.

    Returns
    -------
    A hex code, for Matplotlib's ``color``.

    Examples
    --------
    >>> import superstat as ss
    >>> ss.colour(float("inf"))
    '#000000'
    """
    return PALETTE.get(a) or _OTHER_TAILS.setdefault(a, SPARE[len(_OTHER_TAILS) % len(SPARE)])


def method_colour(method: Any) -> str:
    """Return the colour that stands for this kind of method throughout the book, whatever its λ."""
    parts = (method, getattr(method, "loss", None), getattr(method, "penalty", None))
    names = (type(part).__name__ for part in parts)
    return next((METHODS[name] for name in names if name in METHODS), SPARE[0])


def split_keywords(keywords: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the keywords of a line, under their full names, and those of the axes."""
    from matplotlib.axes import Axes
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    keywords = normalize_kwargs(keywords, Line2D)
    style = {name: x for name, x in keywords.items() if hasattr(Line2D, f"set_{name}") or name in ERROR_BARS}
    of_axes = {name: x for name, x in keywords.items() if name not in style}
    if unknown := [name for name in of_axes if not hasattr(Axes, f"set_{name}")]:
        raise TypeError(f"{unknown[0]} is no keyword of plot, nor of Matplotlib's lines or axes")
    return style, of_axes
