"""The tail index of a table's rows, with an interval that allows for chance and for rounding."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from superstat._base import Array
from superstat.tables.diagnosis._shape import looks_elliptical, sphere

QUANTILES = np.array([0.25, 0.95])
HEAVIEST = 0.01
LIGHT = 10  # rows pass for Gaussian only if every heavier tail than this is ruled out
Z95 = 1.96


class Tail(NamedTuple):
    """The index a and its 95% interval, the rows' sizes, and whether their directions suit a mixture."""

    a: float
    interval: tuple[float, float]
    sizes: Array
    elliptical: bool
    notes: list[str]


def measure_tail(X: Array, rng: np.random.Generator, groups: float = math.inf) -> Tail:
    """Fit the tail of X's rows, which are in so many ``groups``. The generator only spreads out ties."""
    X, notes, varied = _with_spread(X)
    Z, shape = sphere(X[:, varied] if varied.any() else X, centre=True)
    sizes = _sizes(Z)
    unit, blur = np.median(sizes[sizes > 0]), 0.0
    if varied.any() and (steps := _steps(X[:, varied])).any():
        # A quantile of tied sizes jumps from one level to the next, so each value is spread over its step.
        widths = np.linalg.norm(shape, axis=0)
        offsets = rng.uniform(-0.5, 0.5, (len(Z), len(steps))) * steps
        dither = offsets / widths @ np.linalg.pinv(shape / widths)
        Z, blur = Z + dither, 2 * _sizes(dither).mean()  # the rounding added as much as the dither does
        if blur > 0.01 * unit:
            notes.append("Some columns take few values, as after rounding, which can hide a heavier tail.")
    n, d = Z.shape
    a, low, high = fit_tail(_sizes(Z), d, blur, groups)
    median, largest = special.fdtri(d, np.clip(2 * low, 0.1, n - d), [0.5, 1 - 1e-3 / n])
    if not varied.any():
        low, high = 0, math.inf
    elif wild := np.count_nonzero(sizes / unit > 3 * largest / median):
        notes.append(f"{wild} row(s) are far larger than the fitted tail allows: look for typing errors.")
    tied = np.ptp(X, axis=0)[~varied].any()
    return Tail(a, (low, high), sizes / unit, not tied and looks_elliptical(Z, shape), notes)


def _sizes(Z: Array) -> Array:
    return np.einsum("ij,ij->i", Z, Z)


def _with_spread(X: Array) -> tuple[Array, list[str], NDArray[np.bool_]]:
    """Leave out rows of padding, and mark the columns that have a spread to measure a tail against."""
    notes, central = [], np.median(X, axis=0) == X
    padding = central.all(axis=1)
    # Rounded columns also meet at their medians by chance, and such rows belong to the data.
    if padding.mean() > 0.1 + central.mean(axis=0)[~central.all(axis=0)].prod():
        rest = X[~padding]
        if len(rest) >= max(20, 2 * X.shape[1]) and np.ptp(rest, axis=0).any():
            notes.append(f"The tail index leaves out {padding.sum()} identical rows.")
            X = rest
    varied = (np.median(X, axis=0) != X).mean(axis=0) > 0.5
    if tied := np.count_nonzero(np.ptp(X, axis=0)[~varied]):
        notes.append(f"The tail index says little about {tied} column(s) with one value in most rows.")
    return X, notes, varied


def _steps(X: Array) -> Array:
    """Return the distance between a column's usual values if it has few of them, and otherwise 0."""
    levels = np.linspace(0.1, 0.9, min(len(X) // 2, 200))
    gaps = np.diff(np.quantile(X, levels, axis=0, method="nearest"), axis=0).T
    return np.array([np.median(gap[gap > 0]) if 0 < np.mean(gap > 0) < 0.5 else 0 for gap in gaps])


def fit_tail(sizes: Array, d: int, blur: float, groups: float) -> tuple[float, float, float]:
    """Return the a for which Student-t rows spread as these ``sizes`` do, and the ends of its 95% interval.

    The sizes, the squared norms of sphered rows, would follow an F(d, 2a) law up to a factor. We match the
    log-ratio of two quantiles, which a few wild rows cannot move. The interval holds every a that is within
    1.96 standard errors of a match, whether or not the ``blur`` that rounding adds to a size is taken off.
    """
    n, quantiles = len(sizes), np.quantile(sizes[sizes > 0], QUANTILES)
    # A shape that is fitted to the same rows makes even Gaussian ones look like a = (n − d)/2.
    gaussian = (n - d) / 2

    def spread(a: float, errors: float) -> float:
        """The log-ratio at a, plus so many standard errors, from the joint normal limit of quantiles."""
        below, at, above = (np.log(special.fdtri(d, 2 * a, QUANTILES + h)) for h in (-1e-4, 0, 1e-4))
        slopes = (above - below) / 2e-4 * [-1, 1]
        covariance = np.minimum.outer(QUANTILES, QUANTILES) - np.outer(QUANTILES, QUANTILES)
        return float(np.ptp(at) + errors * np.sqrt(slopes @ covariance @ slopes / min(n, groups)))

    def match(observed: float, errors: float) -> float:
        if observed <= spread(gaussian, errors):
            return math.inf
        if observed >= spread(HEAVIEST, errors):
            return 0.0
        root = optimize.brentq(lambda a: spread(a, errors) - observed, HEAVIEST, gaussian)
        return 1 / (1 / root - 1 / gaussian)

    observed = np.ptp(np.log(quantiles))
    sharpened = np.ptp(np.log(quantiles - blur)) if blur < quantiles[0] else math.inf
    # Sizes that spread less than a Gaussian's are no evidence beyond that of a Gaussian's own spread.
    low = match(max(sharpened, spread(gaussian, 0)), -Z95)
    low *= 1 - d / n  # that shape also bends towards the largest rows, and so hides some of the tail
    if not (a := match(observed, 0)):
        raise ValueError(f"X must have a tail index above {HEAVIEST}: its rows' sizes differ too much")
    if low > LIGHT and observed <= spread(gaussian, 4):
        return math.inf, low, math.inf
    return a, low, match(observed, Z95)
