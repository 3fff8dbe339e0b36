"""Empirical risk minimisation, for any loss and penalty with a proximal map."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import svd

from superstat._base import Array, ConvergenceError, instance
from superstat.algorithms._collinearity import balance, rotate, rounding_level, well_conditioned
from superstat.algorithms._conditions import Conditions, Data, Iterate, Map, gaussian_score, net_estimate
from superstat.algorithms._design import Design
from superstat.algorithms._fit import Fit, certified, checked, run_solvers
from superstat.contracts import verify
from superstat.methods import ERM, L2, SquareLoss

_HUGE = 1e40  # with this step, a proximal map is the projection on the loss's minimisers
_FAR = 1e3  # a prediction that lies well outside those minimisers, for a label of 1
_TINY_WEIGHT, _FINEST = 1e-7, 1e-14  # beside the largest weight; and the tolerance that such a one needs
_FIRM_RIDGE = 1e-4  # a ridge that takes up this share of the rows' force leaves no direction flat
_NEARLY_PARALLEL = 1e-5  # a singular value of the balanced columns, over the largest
_DOUBT = 1e-4  # the relative error in θ that is too much
_REAL_FALL = 1e-6  # a relative fall in the risk that rounding cannot explain
_SHORT_STEP = 1e-6  # the score at so small a V has the loss's own curvature


def minimize_risk(X: ArrayLike, y: ArrayLike, method: ERM) -> Fit:
    """Find the θ that minimises Σ ℓ(yᵢ, θ·xᵢ) + penalty, and certify it by its optimality conditions.

    X is n × d, and there is no intercept. The method is ``ERM(loss, penalty)``, ``Ridge(lam)`` or
    ``Lasso(lam)``. A penalty of strength 0 means the limit from above: of all the minimisers of the loss, the
    one of least norm. So ``Ridge(0)`` is the pseudo-inverse, and ``Lasso(0)`` is basis pursuit.

    Returns
    -------
    :class:`Fit`, with the minimiser in ``coef``.

    Raises
    ------
    ConvergenceError
        If the conditions do not come to hold to 10⁻¹⁰, or if they hold but do not pin θ down. That happens
        when there is no minimum, as for the logistic loss on labels that are wholly or partly separable, and
        when columns are very nearly collinear and the penalty is not ``L2``.

    Examples
    --------
    >>> import superstat as ss
    >>> ss.minimize_risk([[1.0, 2.0]], [4.0], ss.Lasso(0)).coef.round(6)
    array([0., 2.])
    """
    instance("method", method, ERM, "Ridge(0.3)")
    verify(method.loss, method.penalty)
    design, y = checked(X, y, method.loss)
    data, (l1, l2) = Data(design, y, design.norms), method.penalty.strengths or (None, 0.0)
    if well_conditioned(design, l2):
        return _minimizer(data, method, suspect=False)
    if l1 == 0:
        rotated, turn_back = rotate(data)
        # Only ‖θ‖² survives a rotation, but with no penalty and a single minimiser no norm is needed.
        single = rotated.design.base.shape == design.base.shape and not method.loss.binary
        if l2 or single or method.penalty.unit == L2(1):
            fit = _minimizer(rotated, method, suspect=False)
            return replace(fit, coef=turn_back(fit.coef))
    return _minimizer(data, method, suspect=True)


def _minimizer(data: Data, method: ERM, suspect: bool) -> Fit:
    """Minimise the risk on a matrix that may be anything, and so deserves more than the certificate."""
    fit = minimizers([data], method, suspect)[0]
    # A weight that is tiny beside the rest, as beside a huge intercept, needs every digit that can be had.
    sizes = np.abs(fit.coef) * np.sqrt(data.design.shares)
    if np.any((sizes > 0) & (sizes < _TINY_WEIGHT * sizes.max())):
        with suppress(ConvergenceError):
            return minimizers([data._replace(tolerance=_FINEST)], method, suspect)[0]
    return fit


def minimizers(datasets: Sequence[Data], method: ERM, suspect: bool = False) -> list[Fit]:
    """Minimise the risk on each data set. The designs share their rows, and if suspect may be collinear."""
    loss, strengths = method.loss, method.penalty.strengths
    if strengths and np.inf in strengths:
        losses = [float(np.mean(loss.value(data.y, 0 * data.y))) for data in datasets]
        zero = np.zeros(len(datasets[0].design.shares))
        return [Fit(method, zero.copy(), None, 0, 0.0, value) for value in losses]
    fades = not np.allclose(_pulled_in(loss, -_FAR, _HUGE), _pulled_in(loss, -_FAR, _HUGE**0.5))
    problems = [Conditions(x, _score(loss, x.y), _estimate(method.penalty, x), fades=fades) for x in datasets]
    if strengths == (0, 0):
        return _least_minimizers(problems, method, suspect)
    return _fits(method, problems, suspect)


def _pulled_in(loss: Any, omega: float, V: float) -> Array:
    """Where the proximal map takes ω, for a label of 1. A huge V reaches the nearest minimum, if any."""
    return loss.prox(np.ones(1), np.full(1, omega), np.full(1, V))


def _fits(method: ERM, problems: Sequence[Conditions], suspect: bool = False, advice: str = "") -> list[Fit]:
    fits, ridge = [], (method.penalty.strengths or (0, 0))[1]
    advice += " The columns of X are nearly collinear, or far apart in size: centre and scale them." * suspect
    for problem, point in zip(problems, run_solvers(problems), strict=True):
        fit = certified(method, problem, point, advice)
        # A Gaussian design has no rare column, and a ridge gives every direction its curvature.
        pull = ridge * np.linalg.norm(point.theta / problem.data.units**2)
        held = pull > _FIRM_RIDGE * problem.force(point.g)
        doubtful = suspect or (problem.fades and not problem.design.gaussian and not held)
        if doubtful and (reason := _objection(method, problem, point)):
            name = problem.data.name
            raise ConvergenceError(f"{method} has no minimiser that can be found on {name}: {reason}")
        fits.append(replace(fit, train_loss=_train_loss(method.loss, problem, point)))
    return fits


def _train_loss(loss: Any, problem: Conditions, point: Iterate) -> float:
    # A very long row magnifies the tolerance in Xθ. The proximal map gives the same value without that.
    y, force = problem.data.y, problem.force(point.g)
    V = problem.design.safe_norms * np.clip(problem.size(point.theta) / (force or np.inf), 1e-100, 1e100)
    return float(np.mean(loss.value(y, loss.prox(y, problem.design.times(point.theta) - V * point.g, V))))


def _score(loss: Any, y: Array) -> Map:
    return partial(gaussian_score, y, 1.0) if loss.clipped_score == (1, np.inf) else partial(loss.score, y)


def _estimate(penalty: Any, data: Data) -> Map:
    def general(b: Array, A: Array) -> tuple[Array, Array]:
        return penalty.prox(b / A, 1 / A), penalty.prox_slope(b / A, 1 / A) / A

    if not penalty.strengths:
        return general
    l1, l2 = penalty.strengths
    return partial(net_estimate, l1, l2 / data.units**2)  # only a ridge is ever given units


def _least_minimizers(free: Sequence[Conditions], method: ERM, suspect: bool) -> list[Fit]:
    """Minimise the loss alone, and then the penalty over the loss's minimisers."""
    loss = method.loss
    # A whole interval of z may minimise the loss, as for the hinge.
    flat = not np.allclose(_pulled_in(loss, -_FAR, _HUGE), _pulled_in(loss, _FAR, _HUGE))
    if free[0].fades:
        fits = _fits(method, free, suspect, " With no penalty, separable labels have no minimum.")
    else:
        free = [replace(problem, misfit=partial(_misfit, loss, problem.data.y)) for problem in free]
        fits = _fits(method, free, suspect)

    constrained = {}
    for k, (problem, fit) in enumerate(zip(free, fits, strict=True)):
        z = problem.design.times(fit.coef)
        fitted = problem.misfit and problem.row_error(problem.misfit(z), fit.coef) <= 2 * problem.tolerance
        if not ((fitted and flat) or _has_null_space(problem.design)):
            continue  # the minimiser is unique
        # Each row must stay at a minimum of its own loss or, if some do not reach one, keep its prediction.
        score = partial(_hard_score, *((loss, problem.data.y) if fitted else (SquareLoss(), z)))
        constrained[k] = Conditions(problem.data, score, _estimate(method.penalty.unit, problem.data))
    least = dict(zip(constrained, _fits(method, list(constrained.values())), strict=True))
    return [replace(least.get(k, fit), train_loss=fit.train_loss) for k, fit in enumerate(fits)]


def _misfit(loss: Any, y: Array, z: Array) -> Array:
    return _hard_score(loss, y, z, np.ones_like(z))[0]


def _hard_score(loss: Any, y: Array, omega: Array, V: Array) -> tuple[Array, Array]:
    """Return the score of the constraint that each row minimises its own loss."""
    g, dg = loss.score(y, omega, np.full_like(omega, _HUGE))
    return g * _HUGE / V, dg * _HUGE / V


def _has_null_space(design: Design) -> bool:
    n, d = design.base.shape
    if n < d or design.gaussian:
        return n < d
    return bool(np.linalg.matrix_rank(design.block(slice(None), np.sqrt(design.inverse_norms))) < d)


def _objection(method: ERM, problem: Conditions, point: Iterate) -> str | None:
    """Say why a certified point cannot be trusted as the minimiser, if it cannot.

    The certificate says that θ is exact for a matrix very near X. If the risk has next to no curvature in
    some direction, the minimiser for X itself may still be far away, or there may be none.
    """
    X, y, theta = problem.design.base, problem.data.y, point.theta
    z, gradient = X @ theta, point.g @ X
    # The weights that the penalty does not hold at a corner, or holds by less than the certificate can see.
    blur = 10 * problem.tolerance * problem.force(point.g) * np.sqrt(len(theta) * problem.design.shares)
    A = problem.design.shares * len(theta) * (problem.force(point.g) or 1) / (problem.size(theta) or 1)
    responses = [problem.estimate(A * theta + gradient + side * blur, A)[1] for side in (-1, 0, 1)]
    free = np.flatnonzero(np.max(responses, axis=0) > 0)
    if not free.size:
        return None
    rows, columns = balance(X[:, free])
    U, singular, Vt = svd(X[:, free] / rows[:, None] / columns, full_matrices=False)
    real = singular > rounding_level(X) * singular[0]
    # Moving θ along a column of ``moves`` moves Xθ along the same column of ``shifts``.
    moves, shifts = (Vt[real] / columns).T / singular[real], rows[:, None] * U[:, real]

    def risk(step: Array, shift: Array) -> float:
        moved = (theta + step) / problem.data.units
        return method.loss.value(y, z + shift).sum() + method.penalty.value(moved).sum()

    # Where columns are nearly parallel, look for a lower risk along their difference, at every distance.
    least, step = risk(0 * theta, 0 * z), np.zeros_like(theta)
    for k in np.flatnonzero(singular[real] < _NEARLY_PARALLEL * singular[0]):
        for t in np.outer([-1, 1], np.geomspace(1e-8, 1, 17)).flat:
            length = t * np.linalg.norm(y) / np.linalg.norm(shifts[:, k])
            step[free] = length * moves[:, k]
            if risk(step, length * shifts[:, k]) < least - _REAL_FALL * abs(least):
                first, second = sorted(free[np.argsort(-np.abs(Vt[k]))[:2]])
                return (
                    f"some columns of X, among them {first} and {second}, are collinear to 1 part in "
                    f"{singular[0] / singular[k]:.0e}. Centre them, or use their differences."
                )
    if problem.fades and real.any():  # if there is no minimum, another Newton step would still move far
        V = np.full_like(z, _SHORT_STEP)
        curvature = -problem.score(z - V * point.g, V)[1]
        stiffness = np.maximum(1 / np.max(responses, axis=0)[free] - A[free] * (1 + 1e-9), 0)
        hessian = (shifts.T * curvature) @ shifts + (moves.T * stiffness) @ moves
        slope, rounding = (gradient - point.s)[free] @ moves, 1e-16 * np.linalg.norm(point.g * rows)
        # Each row is judged alone, since a single one may be all that a rare column separates.
        if np.any(_newton_reach(hessian, slope, rounding, shifts) > _DOUBT * (np.abs(X) @ np.abs(theta) + 1)):
            return (
                "the risk keeps falling as some weights grow. The labels are separable, at least in some "
                "rows, as when a rare 0/1 column always comes with one label. Use a stronger penalty."
            )
    return None


def _newton_reach(hessian: Array, slope: Array, rounding: float, shifts: Array) -> Array:
    """How far one more Newton step could move each prediction, if the slope is known to ``rounding``."""
    unit = np.sqrt(np.maximum(hessian.diagonal(), 1e-300))
    curvatures, axes = np.linalg.eigh(hessian / unit / unit[:, None])
    axes /= unit[:, None]
    steps = (np.abs(slope @ axes) + rounding * np.abs(axes).max(0)) / np.maximum(curvatures, 1e-30)
    with np.errstate(over="ignore"):
        return np.abs(shifts @ axes) @ steps
