"""Root finders that work on many problems at once. Nothing here knows the equations.

``newton`` has one unknown. The rest find a stable root of residual(x, ln α) = 0, where x holds logarithms:
``sketch`` finds it roughly, by ``flow``, and ``refine`` makes it accurate, by ``polish``.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline

from superstat._base import Array, Index
from superstat.theory.accuracy import AGREEMENT, LADDER, ROUNDING, SHIFT

Residual = Callable[[Array, Array], Array]  # of the unknowns x, shaped (points, k), and of ln α

MOST_STEPS = 150  # of any search: several times what a hard point takes
LARGEST = 300  # |x| for ``newton``, whose callers square eˣ
NEAR = 4e-3  # a Newton step this short ends the rough search: it leaves less error than the rough rule has
DENSE = 100  # on a curve of so many points, better interpolation pays for more rough roots
GENTLE = 0.05  # the most by which two interpolations of a rough curve may differ
BLURRED = AGREEMENT / 10  # a root that rounding alone moves by more than this is not accepted


def newton(
    f: Callable[[Array, Index], tuple[Array, Array]], x: Array, low: ArrayLike, high: ArrayLike, last: float
) -> Array:
    """The zero of a falling function, by Newton's method inside a bracket that it narrows. NaN if it fails.

    f(x, index) gives the value and minus the slope for the problems in ``index``. A problem is solved once
    its step is below ``last``.
    """
    root, todo = np.full_like(x, np.nan), np.arange(x.size)
    for count in range(1, MOST_STEPS):
        value, fall = f(x, todo)
        below, above = np.where(value > 0, x, low), np.where(value < 0, x, high)
        step = np.where(value == 0, 0, value / fall).clip(-4 * count, 4 * count)
        ahead = (x + step).clip(-LARGEST, LARGEST)
        moving = (np.abs(ahead - x) > last) & (above - below > last)
        root[todo[~moving]] = ahead.clip(below, above)[~moving]
        ahead = np.where((ahead <= below) | (ahead >= above), (below + above) / 2, ahead)
        todo, x, low, high = todo[moving], ahead[moving], below[moving], above[moving]
        if not todo.size:
            break
    return root


def linearize(
    residual: Residual, x: Array, log_alpha: Array, step: float = SHIFT / 10
) -> tuple[Array, Array]:
    """The residual and its Jacobian, from one call so that both see one quadrature rule."""
    n, k = x.shape
    shifted = x + np.vstack([np.zeros(k), step * np.eye(k)])[:, None]
    values = residual(shifted.reshape(-1, k), np.tile(log_alpha, k + 1)).reshape(k + 1, n, k)
    return values[0], np.moveaxis((values[1:] - values[0]) / step, 0, -1)


def inverse(matrix: Array) -> Array:
    """The inverse of each point's matrix, and NaN where that is singular."""
    determinant = np.linalg.det(matrix)[:, None, None]
    regular = np.isfinite(determinant) & (determinant != 0)
    return np.where(regular, np.linalg.inv(np.where(regular, matrix, np.eye(matrix.shape[1]))), np.nan)


def times(matrix: Array, vector: Array) -> Array:
    return np.vecdot(matrix, vector[:, None])


def length(vector: Array) -> Array:
    return np.abs(vector).max(1)


def sketch(residual: Residual, log_alpha: Array, start: Callable[[Array], Array]) -> tuple[Array, Array]:
    """A rough root and its Jacobian at each α. On a dense curve, most are interpolated between a few."""
    span = np.ptp(log_alpha)
    count = 2 * int(span * (2.5 if log_alpha.size >= DENSE else 0.6) + 2) + 1  # odd, to have every other too
    if log_alpha.size < 2 * count or span < 2 * GENTLE:
        return flow(residual, log_alpha, start(log_alpha))
    few = np.linspace(log_alpha.min(), log_alpha.max(), count)
    known = flow(residual, few, start(few))
    if not all(np.isfinite(values).all() for values in known):
        return flow(residual, log_alpha, start(log_alpha))
    x, jacobian = (make_interp_spline(few, values, min(5, count - 2))(log_alpha) for values in known)
    coarser = make_interp_spline(few[::2], known[0][::2], min(3, count // 2))(log_alpha)
    if (doubtful := length(coarser - x) > GENTLE).any():
        x[doubtful], jacobian[doubtful] = flow(residual, log_alpha[doubtful], x[doubtful])
    return x, jacobian


def flow(residual: Residual, log_alpha: Array, start: Array) -> tuple[Array, Array]:
    """A rough root, or NaN, and its Jacobian J. Each point has a radius within which J is trusted.

    Plain iteration follows dx/dt = residual, and so reaches only stable roots. An implicit step of that flow
    is (damping − J)⁻¹·residual. With no damping this is Newton's step, which is taken whenever it is safe.
    """
    x, identity = start.copy(), np.eye(start.shape[1])
    value, jacobian = linearize(residual, x, log_alpha)
    radius, done = np.full(len(x), 2.0), np.zeros(len(x), bool)
    for _ in range(MOST_STEPS):
        todo = np.flatnonzero(~done & (radius > BLURRED))
        step = times(inverse(-jacobian[todo]), value[todo])
        safe = (length(step) < radius[todo]) & (np.linalg.det(-jacobian[todo]) > 0)
        finished = safe & (length(step) < NEAR)
        x[todo[finished]] += step[finished]
        done[todo[finished]] = True
        if finished.all():
            break
        todo, safe = todo[~finished], safe[~finished]

        damping = np.zeros(todo.size) if safe.all() else _damping(value[todo], jacobian[todo], radius[todo])
        response = inverse(np.where(safe, 0, damping)[:, None, None] * identity - jacobian[todo])
        step = times(response, value[todo])
        step *= np.minimum(1, radius[todo] / length(step))[:, None]
        new_value, new_jacobian = linearize(residual, x[todo] + step, log_alpha[todo])

        # Judge the linear model's miss as a step, so that a fast variable cannot hold back a slow one.
        taken = length(step)
        miss = length(times(response, new_value - value[todo] - times(jacobian[todo], step))) / taken
        accept = (miss < 1) & np.isfinite(new_jacobian).all((1, 2))
        wider, narrower = np.maximum(radius[todo], 2.5 * taken), np.maximum(taken, radius[todo] / 2)
        radius[todo] = np.where(accept, np.where(miss < 0.25, wider, narrower), np.fmax(taken, 0) / 3)
        kept = todo[accept]
        x[kept] += step[accept]
        value[kept], jacobian[kept] = new_value[accept], new_jacobian[accept]
    x[~done] = np.nan
    return x, jacobian


def _damping(value: Array, jacobian: Array, radius: Array) -> Array:
    """Enough to keep the step within the radius, and along the flow where that is unstable."""
    growth = np.linalg.eigvals(np.where(np.isfinite(jacobian), jacobian, 0)).real.max(1).clip(0)
    return length(value) / radius + 1.5 * growth


def polish(
    residual: Residual, log_alpha: Array, start: Array, jacobian: Array, tolerance: float
) -> tuple[Array, Array]:
    """Newton steps from a nearby root. Returns x and the undamped residual, or else the start and NaN."""
    x, jacobian, left = start.copy(), jacobian.copy(), np.full(len(start), np.nan)
    todo = np.flatnonzero(np.isfinite(x).all(1))
    for count in range(30):
        if not todo.size:
            break
        if count % 4 == 3:  # the Jacobian at hand is seldom too old
            value, jacobian[todo] = linearize(residual, x[todo], log_alpha[todo])
        else:
            value = residual(x[todo], log_alpha[todo])
        response = inverse(-jacobian[todo])
        step = times(response, value)
        x[todo] += step
        # Next to a threshold the root is so soft that rounding alone moves it.
        blur = 4 * ROUNDING * (1 + length(x[todo])) * np.abs(response).max((1, 2))
        finished = (length(step) < np.maximum(tolerance, blur)) & (blur < max(BLURRED, tolerance))
        left[todo[finished]] = length(value[finished])
        todo = todo[~finished & (length(step) < 3)]  # a longer step has lost the root
    return np.where(np.isnan(left)[:, None], start, x), left


def refine(
    residual: Callable[..., Array], log_alpha: Array, x: Array, jacobian: Array, ladder: Sequence[int]
) -> tuple[Array, Array]:
    """Polish on rules of more and more ``digits``, until two agree. Returns x, and the residual or NaN."""
    # The second rule will confirm the first, whose last step therefore need not be small.
    x, left = polish(partial(residual, digits=ladder[0]), log_alpha, x, jacobian, 10.0 ** (1 - ladder[0]))
    todo, tolerance = np.arange(len(x)), AGREEMENT
    for digits in ladder[1:]:
        before, finer = x[todo], partial(residual, digits=digits)
        x[todo], left[todo] = polish(finer, log_alpha[todo], before, jacobian[todo], AGREEMENT)
        todo = todo[~(length(x[todo] - before) <= tolerance) | np.isnan(left[todo])]
        hopeless = digits >= LADDER[4] and np.isnan(left[todo]).all()  # even a fine rule has no root
        if not todo.size or hopeless:
            break
        tolerance = AGREEMENT / 5  # rules that converge slowly can agree by chance
    left[todo] = np.nan
    return x, left
