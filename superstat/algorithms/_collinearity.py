"""What a user's matrix may have and a Gaussian one has not: columns that are correlated, or nearly equal."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, lapack, qr
from scipy.special import betaincinv

from superstat._base import Array
from superstat.algorithms._conditions import Data
from superstat.algorithms._design import Design, chunks

_NEARLY_SINGULAR = 1e-7  # an eigenvalue of the Gram matrix, over their sum
_EMPTY = 1e-250  # a row or a column with a smaller mean square has no scale that can divide
# A dependence counts if chance cannot explain it, and if it moves a variance by a fifth or so.
_FALSE_ALARMS = 1e-7  # the chance that a Gaussian matrix fails one of the tests below
_HARMLESS = 0.8
_DEVIATIONS = 4  # the extreme singular values of a Gaussian matrix vary by less than 1
_JITTER = 1e-11  # more than rounding, so that exactly dependent columns can be factorised


def balance(X: Array) -> tuple[Array, Array]:
    """Return the scales of the rows and of the columns, without which both have a mean square near 1."""
    (n, d), rows, squares = X.shape, np.ones(len(X)), np.square(X)
    for _ in range(4):
        columns = (1 / rows) @ squares / n
        columns[columns < _EMPTY] = 1
        rows = squares @ (1 / columns) / d
        rows[rows < _EMPTY] = 1
    return np.sqrt(rows), np.sqrt(columns)


def eigenvalues_exceed(matrix: Array, bound: float) -> bool:
    """Whether every eigenvalue is above the bound: Cholesky's method tells that without finding them."""
    shifted = matrix.copy()
    np.fill_diagonal(shifted, matrix.diagonal() - bound)
    return lapack.dpotrf(shifted.T, overwrite_a=True, clean=False)[1] == 0


def inverse_diagonal(matrix: Array) -> Array:
    """Return the diagonal of a positive definite matrix's inverse."""
    return np.square(lapack.dtrtri(cholesky(matrix))[0]).sum(axis=1)


def well_conditioned(design: Design, ridge: float = 0.0) -> bool:
    """Whether a small backward error is sure to mean a small error in θ, under a penalty ridge·‖θ‖²/2."""
    if ridge >= _NEARLY_SINGULAR * design.norms.sum():
        return True
    (n, d), unit = design.base.shape, np.sqrt(design.inverse_norms)
    if n < d:
        gram = design.base @ design.base.T * unit * unit[:, None]
    else:
        blocks = (design.block(rows, unit) for rows in chunks(0, n, d))
        gram = sum((block.T @ block for block in blocks), np.zeros((d, d)))
    return eigenvalues_exceed(gram, _NEARLY_SINGULAR * np.trace(gram) / len(gram))


def rounding_level(X: Array) -> float:
    """Return the singular value, relative to the largest, that rounding alone can give a balanced matrix."""
    return float(np.finfo(float).eps * (8 + np.sqrt(max(X.shape))))


def rotate(data: Data) -> tuple[Data, Callable[[Array], Array]]:
    """Return the data with columns that are far from parallel, and the map from their weights back to θ.

    The null space of X is dropped, and the new axes are orthonormal, so ‖θ‖² keeps its form. This is
    Stewart's QLP decomposition, which unlike the usual SVD stays accurate whatever the units of the columns.
    """
    X = data.design.base
    rows, columns = balance(X)
    Q, R, pivots = qr(X / rows[:, None] / columns, mode="economic", pivoting=True)
    rank = np.count_nonzero(np.abs(R.diagonal()) > rounding_level(X) * abs(R[0, 0]))
    loadings = (R[:rank, np.argsort(pivots)] * columns).T
    order = np.argsort(-np.abs(loadings).max(axis=1))
    axes, S, pivots = qr(loadings[order], mode="economic", pivoting=True)
    units = np.abs(S.diagonal())
    turned = rows[:, None] * (Q[:, pivots] @ (S.T / units))
    turned[data.design.norms == 0] = 0
    axes = axes[np.argsort(order)]
    return data._replace(design=Design.of(turned), units=units), lambda w: axes @ (w / units)


def dependence(X: Array) -> str | None:
    """Say how the entries of X depend on each other, if they do."""
    Z, names = _standardised(X)
    n, d = Z.shape
    if min(n, d) < 2:
        return None
    correlation, first, second = _closest_columns(Z)
    if 1 - correlation**2 < _least_unexplained(n, 1, tests=d * d / 2):
        return f"columns {names[first]} and {names[second]} of X have a correlation of {correlation:.2f}"
    gram = Z.T @ Z if n >= d else Z @ Z.T
    short, long = np.sqrt(sorted(Z.shape))
    highest = (long + short + _DEVIATIONS) ** 2 / n / _HARMLESS**0.5
    lowest = max(long - short - _DEVIATIONS, 0) ** 2 / n * _HARMLESS**0.5
    if not eigenvalues_exceed(-gram, -highest) or (lowest and not eigenvalues_exceed(gram, lowest)):
        return "the singular values of X show that its entries are correlated, or not centred"
    if n > d:
        unexplained = 1 / inverse_diagonal(gram + _JITTER * np.eye(d))
        if unexplained.min() < _least_unexplained(n, d - 1, tests=d):
            return f"column {names[unexplained.argmin()]} of X is correlated with a combination of the others"
    return None


def has_twins(X: Array) -> bool:
    """Whether two columns share half their variance, be it by chance."""
    return _closest_columns(_standardised(X)[0])[0] ** 2 > 0.5


def _closest_columns(Z: Array) -> tuple[float, int, int]:
    """Return the largest correlation of two standardised columns, in size, and their places."""
    Z, closest = Z.astype(np.float32), (0.0, 0, 0)
    for part in chunks(0, len(Z.T), len(Z.T) or 1):
        correlations = np.abs(Z[:, part].T @ Z[:, part.start :])
        np.fill_diagonal(correlations, 0)
        i, j = np.unravel_index(correlations.argmax(), correlations.shape)
        closest = max(closest, (float(correlations[i, j]), part.start + int(i), part.start + int(j)))
    return closest


def _standardised(X: Array) -> tuple[Array, np.ndarray]:
    """Return X with rows of one size and columns of norm 1, and those columns' numbers. Empty ones go."""
    names = np.flatnonzero(X.any(axis=0))
    Z = X[X.any(axis=1)].take(names, axis=1)
    if Z.size:
        Z /= balance(Z)[0][:, None]
        Z /= np.sqrt(np.einsum("ij,ij->j", Z, Z)).clip(min=np.finfo(float).tiny)
    return Z, names


def _least_unexplained(n: int, k: int, tests: float) -> float:
    """Return the lowest 1 − R² to allow when k columns explain another. For Gaussian ones it is Beta."""
    return min(betaincinv((n - k) / 2, k / 2, _FALSE_ALARMS / tests), _HARMLESS * (n - k) / n)
