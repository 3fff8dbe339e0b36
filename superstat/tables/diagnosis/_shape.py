"""Split rows into a common shape and a size each."""

import math

import numpy as np
from scipy import special

from superstat._base import Array

NULL = 1e-5  # a direction this much narrower than the widest holds only the rounding of a saved file
# A scale mixture settles in fewer. Where a few rows own a direction it never would: more steps only shrink
# the shape along it until rounding takes over.
STEPS = 12


def null_free_basis(X: Array) -> Array:
    """Return a d × rank matrix that maps rows onto the directions in which they vary.

    Neither the columns' units nor a few huge rows can hide a direction.
    """
    Z = X - X[np.abs(X - np.median(X, axis=0)).sum(axis=1).argmin()]
    units = np.array([np.median(np.abs(z[z != 0])) if z.any() else np.inf for z in Z.T])
    Z /= units
    Z /= np.sqrt(np.maximum(np.einsum("ij,ij->i", Z, Z), 1))[:, None]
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
    sizes = np.einsum("ij,ij->i", Z, Z)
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
