"""The shape that a table's rows share, and the tail index of their sizes, with its interval."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from superstat._base import Array, Mask

QUANTILES = np.array([0.25, 0.95])
HEAVIEST = 0.01
LIGHT = 10  # rows pass for Gaussian only if every heavier tail than this is ruled out
Z95 = 1.96
NULL = 1e-5  # a direction this much narrower than the widest holds only the rounding of a saved file
# A scale mixture settles in fewer. Where a few rows own a direction it never would: more steps only shrink
# the shape along it until rounding takes over.
STEPS = 12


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
    sizes = np.vecdot(Z, Z)
    unit, blur = np.median(sizes[sizes > 0]), 0.0
    if varied.any() and (steps := _steps(X[:, varied])).any():
        # A quantile of tied sizes jumps from one level to the next, so each value is spread over its step.
        widths = np.linalg.norm(shape, axis=0)
        offsets = rng.uniform(-0.5, 0.5, (len(Z), len(steps))) * steps
        dither = offsets / widths @ np.linalg.pinv(shape / widths)
        Z, blur = Z + dither, 2 * np.sum(dither**2) / len(Z)  # the rounding added as much as the dither does
        if blur > 0.01 * unit:
            notes.append("Some columns take few values, as after rounding, which can hide a heavier tail.")
    n, d = Z.shape
    a, low, high = fit_tail(np.vecdot(Z, Z), d, blur, groups)
    median, largest = special.fdtri(d, np.clip(2 * low, 0.1, n - d), [0.5, 1 - 1e-3 / n])
    if not varied.any():
        low, high = 0, math.inf
    elif wild := np.count_nonzero(sizes / unit > 3 * largest / median):
        notes.append(f"{wild} row(s) are far larger than the fitted tail allows: look for typing errors.")
    tied = np.ptp(X, axis=0)[~varied].any()
    return Tail(a, (low, high), sizes / unit, not tied and looks_elliptical(Z, shape), notes)


def _with_spread(X: Array) -> tuple[Array, list[str], Mask]:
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


def null_free_basis(X: Array) -> Array:
    """Return a d × rank matrix that maps rows onto the directions in which they vary.

    Neither the columns' units nor a few huge rows can hide a direction.
    """
    Z = X - X[np.abs(X - np.median(X, axis=0)).sum(axis=1).argmin()]
    units = np.array([np.median(np.abs(z[z != 0])) if z.any() else np.inf for z in Z.T])
    Z /= units
    Z /= np.sqrt(np.maximum(np.vecdot(Z, Z), 1))[:, None]
    variances, axes = np.linalg.eigh(Z.T @ Z)
    wide = variances > NULL**2 * variances[-1]
    return axes[:, wide] / np.sqrt(variances[wide]) / units[:, None]


def sphere(X: Array, *, centre: bool) -> tuple[Array, Array]:
    """Return Z and S with X = Z S + centre, where the directions of Z's rows are spread evenly.

    This is a reweighted mean and covariance in which no row counts for more than the median row does, so
    it exists whatever the tails. A change of coordinates changes S and leaves the norms of Z's rows alone.
    """
    X = X - np.median(X, axis=0) if centre else X
    Z = X @ null_free_basis(X)
    for _ in range(STEPS):
        weights = _weights(Z)
        if centre:
            Z -= np.average(Z, axis=0, weights=weights)
        variances, axes = np.linalg.eigh((Z.T * weights) @ Z)
        variances = np.maximum(variances / variances.mean(), NULL**2)
        Z = Z @ (axes / np.sqrt(variances))
        if np.ptp(variances) < 1e-3:
            break
    weighted = Z.T * _weights(Z)
    return Z, np.asarray(np.linalg.solve(weighted @ Z, weighted @ X), float)


def _weights(Z: Array) -> Array:
    sizes = np.vecdot(Z, Z)
    return 1 / np.maximum(sizes, np.median(sizes[sizes > 0]))


def looks_elliptical(Z: Array, S: Array) -> bool:
    """Tell whether the sphered rows point every way alike, as those of any scale mixture do.

    With each row's size divided out, a column is then distributed as a coordinate of a random unit vector.
    The median column must pass a Kolmogorov–Smirnov test of that, at about the 1% level.
    """
    norms, widths = np.linalg.norm(Z, axis=1), np.linalg.norm(S, axis=0)
    cosines = Z[norms > 0] / norms[norms > 0, None] @ (S[:, widths > 0] / widths[widths > 0])
    half, levels = (Z.shape[1] - 1) / 2, np.linspace(0.02, 0.98, 25)
    below = np.array([(cosines < 2 * x - 1).mean(axis=0) for x in special.betaincinv(half, half, levels)])
    return not half or bool(np.median(np.abs(below.T - levels).max(axis=1)) < 1.6 / math.sqrt(len(Z)))
