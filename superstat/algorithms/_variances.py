"""The posterior variances of the weights, where they can be had."""

import numpy as np
from scipy.linalg import cholesky, qr, solve_triangular

from superstat._base import Array
from superstat.algorithms._collinearity import dependence, has_twins, inverse_diagonal
from superstat.algorithms._conditions import Conditions, Iterate

_FEW_ROWS = 100  # with fewer, two columns may share half their variance and still pass for independent
_WELL_CONDITIONED = 1e12  # up to this condition number, Cholesky's method leaves four digits or more
_EXACT_LABEL = 1e40  # the precision that stands for an infinite one, relative to the prior's


def posterior_variances(problem: Conditions, point: Iterate, prior_precision: float | None) -> Array | None:
    """Return the variances of linear response for a Gaussian prior, and else GAMP's own or None.

    At the fixed point each label acts like a Gaussian factor. GAMP combines their precisions as if XᵀX were
    random. Linear response inverts the matrix, and so holds for any X, but no precision may be negative.
    """
    design, X = problem.design, problem.design.base
    if prior_precision is not None:
        with np.errstate(divide="ignore"):
            rows = _label_precisions(problem, point) if problem.noise is None else 1 / problem.noise
        if rows.min() >= 0:
            rows = np.minimum(rows / prior_precision, _EXACT_LABEL / design.safe_norms)
            return _gaussian_variances(X * np.sqrt(rows)[:, None]) / prior_precision
        if dependence(X):  # under any other prior, such a matrix has been refused already
            return None
    return None if len(X) < _FEW_ROWS and has_twins(X) else point.variance


def _label_precisions(problem: Conditions, point: Iterate) -> Array:
    assert point.variance is not None  # only Newton's method leaves none, and it needs Gaussian noise
    V = max(float(point.variance @ problem.design.shares), 1e-100) * problem.design.safe_norms
    dg = problem.score(problem.design.times(point.theta) - V * point.g, V)[1]
    return -dg / np.maximum(1 + V * dg, 1 / _EXACT_LABEL)


def _gaussian_variances(B: Array) -> Array:
    """Return the diagonal of (BᵀB + I)⁻¹, working in the smaller of B's two dimensions."""
    n, d = B.shape
    if np.vdot(B, B) < _WELL_CONDITIONED:
        if n >= d:
            return inverse_diagonal(B.T @ B + np.eye(d))
        return 1 - np.square(solve_triangular(cholesky(B @ B.T + np.eye(n)), B, trans="T")).sum(axis=0)
    # The same numbers are leverages of a stacked matrix, whose QR decomposition never forms BᵀB.
    stacked = np.vstack([B, np.eye(d)] if n >= d else [np.eye(n), B.T])
    order = np.argsort(-np.abs(stacked).max(axis=1))  # sorted rows keep the accuracy under heavy tails
    Q = qr(stacked[order], mode="economic", pivoting=True)[0]
    leverages = np.vecdot(Q, Q)[np.argsort(order)[n:]]
    return leverages if n >= d else np.maximum(1 - leverages, 0)
