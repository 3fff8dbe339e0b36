"""Real fits, many at a time: to random subsets of a table, and to all but a fold of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from superstat._base import Array, ConvergenceError
from superstat.methods import Loss, SquareLoss
from superstat.tables.curve._leverage import Rows

PRECISION = 0.012  # the relative standard error that a measurement aims for
AGREEMENT = 0.02  # equations that come this close to a measurement are the more precise of the two


def slopes(loss: Loss, y: Array, z: Array) -> tuple[Array, Array]:
    """Minus the loss's first derivative by z, and its second derivative."""
    g, dg = loss.score(y, z, np.full_like(z, 1e-6))  # at so small a V, the score is the derivative
    return g, np.maximum(-dg, 1e-12)


def minima(A: Array, y: Array, loss: Loss, penalties: list[Array], theta: Array) -> Iterator[Array]:
    """For each penalty, minimise the risks of a stack of training sets, starting from the last weights."""

    def solve(gram: Array, penalty: Array, force: Array) -> Any:
        # The diagonal grows in its last digits, lest rounding swallow a weak penalty on collinear columns.
        identity = np.eye(len(penalty))
        return np.linalg.solve(gram * (1 + 1e-13 * identity) + penalty * identity, force[..., None])[..., 0]

    def risk(theta: Array, penalty: Array) -> Array:
        return loss.value(y, (A @ theta[..., None])[..., 0]).sum(axis=1) + theta**2 @ penalty / 2

    if type(loss) is SquareLoss:
        gram, force = A.mT @ A, (y[:, None] @ A)[:, 0]
        yield from (solve(gram, penalty, force) for penalty in penalties)
        return
    for penalty in penalties:
        now, start = risk(theta, penalty), risk(0 * theta, penalty)
        theta, now = theta * (now < start)[:, None], np.minimum(now, start)
        caution = np.ones((len(A), 1))
        for _ in range(300):  # Newton's method
            g, a = slopes(loss, y, z := (A @ theta[..., None])[..., 0])
            if not loss.binary:  # Huber's loss is mostly straight, so lean on reweighted least squares
                a = np.maximum(a, caution * np.abs(g) / (np.abs(y - z) + 1e-300))
            weighted, descent = A * np.sqrt(a)[..., None], (g[:, None] @ A)[:, 0] - penalty * theta
            step = solve(weighted.mT @ weighted, penalty, descent)
            moving = np.vecdot(descent, step) > 1e-6 * now + 1e-11 * start
            while (worse := (then := risk(theta + step, penalty)) > now * (1 + 1e-12)).any():
                step[worse] /= 2
                caution[worse] *= 4
            theta, now, caution = theta + step, then, np.minimum(caution / 3, 1)
            if not moving.any():
                break
        else:
            raise ConvergenceError(f"the fit of {loss} did not settle: try a larger λ")
        yield theta


def fit_sets(A: Array, y: Array, loss: Loss, lams: Any, scaled: Any = False) -> tuple[Array, Array]:
    """The weights and the intercept for each training set and λ. Each set standardises its own columns."""
    (count, n, d), centre = A.shape, A.mean(axis=1, keepdims=True)
    A, units, basis = A - centre, np.ones(d), None
    if np.any(scaled):
        units = np.where(scaled & ((widths := A.std(axis=1, keepdims=True)) > 1e-9), widths, 1)
        A /= units
    if n < d:  # the weights lie in the span of the rows
        basis, triangle = np.linalg.qr(A.mT)
        A = triangle.mT
    A = np.concatenate([np.ones((count, n, 1)), A], axis=2)
    penalties = [np.append(0, np.full(min(n, d), lam)) for lam in lams]
    theta = np.stack(list(minima(A, y, loss, penalties, np.zeros((count, A.shape[2])))), axis=1)
    weights = (theta[..., 1:] if basis is None else theta[..., 1:] @ basis.mT) / units
    return weights, theta[..., 0] - np.vecdot(weights, centre)


def folds(groups: Any, count: int) -> list[Any]:
    """Deal whole groups into at most ``count`` folds, and return the rows of each."""
    fold = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % count
    return [np.flatnonzero(fold == k) for k in range(fold.max() + 1)]


def held_out(W: Array, y: Array, parts: list[Any]) -> Array:
    """Ridge's residuals on each part when it is fitted to the others, if its hat matrix is WWᵀ."""
    residuals = y - W @ (y @ W)
    for part in parts:
        w, r = W[part], residuals[part]
        if len(part) < w.shape[1]:
            residuals[part] = np.linalg.solve(np.eye(len(part)) - w @ w.T, r)
        else:
            residuals[part] += w @ np.linalg.solve(np.eye(w.shape[1]) - w.T @ w, r @ w)
    return residuals


def refitted(rows: Rows, lam: float, theta: Array) -> tuple[Array, Array]:
    """Each row's prediction by a real fit without its fold, and how far each fold moves the weights."""
    Z, y, penalty = rows.Z, rows.y, lam * rows.stiffness
    if rows.linear:
        residuals = held_out(Z / np.sqrt(1 + penalty), y, parts := folds(rows.groups, 50))
        return y - residuals, np.array([residuals[part] @ Z[part] for part in parts]) / (1 + penalty)
    m, moves = np.empty(rows.N), []
    count = 5 if rows.groups.max() > 30 * Z.shape[1] else 20  # a long table can spare more rows
    for part in folds(rows.groups, count):
        rest = np.delete(np.arange(rows.N), part)[None]
        without = next(minima(Z[rest], y[rest], rows.loss, [penalty], theta[None]))[0]
        m[part] = Z[part] @ without
        moves.append(theta - without)
    return m, np.array(moves)


def search(rows: Rows, n: int, lam: float, given: list[float]) -> dict[float, float]:
    """The mean error at each λ on the same few subsets, around ``lam`` and downhill from it."""
    step, reach = (2.0, 2) if rows.linear else (3.0, 1)
    ladder = step ** np.arange(-reach, reach + 1)
    lams = [*lam * ladder, *given]
    found: dict[float, float] = {}
    if not rows.classes:  # a rare column can make a far stronger penalty the best, beyond a worse one
        lams += list(lam * 10 ** np.arange(1, np.log10(rows.most_lam / lam) - 2))
    for _ in range(10):
        lams, total, count = sorted(lams, reverse=True), np.zeros(len(lams)), 0  # strong ones start the weak
        for tested, errors in _batches(rows, n, lams, max(_most(rows, n) // 8, 2)):
            total, count = total + errors.sum(axis=(0, 2)), count + tested.sum()
        found |= dict(zip(lams, total / max(count, 1), strict=True))
        least, second = sorted(found, key=found.__getitem__)[:2]
        around = least * ladder
        lams = [x for x in around if x == rows.usable(x) and not np.isclose(list(found), x, 0.3, 0).any()]
        if not {around[reach - 1], around[reach + 1]} & set(lams) or found[least] >= 0.997 * found[second]:
            break
    return found


def measure(rows: Rows, n: int, lam: float, guide: Array) -> tuple[Array, float, float]:
    """Each row's mean error over subsets, their gap to the errors in ``guide``, and its standard error.

    The guide is compared on the very rows that were tested, so the luck of those rows cancels.
    """
    most, gaps, sums, counts = _most(rows, n), [], np.zeros(rows.N), np.zeros(rows.N)
    for tested, errors in _batches(rows, n, [lam], most):
        gaps += list((errors[:, 0].sum(axis=1) - tested @ guide) / (rows.N - n))
        sums, counts = sums + errors[:, 0].sum(axis=0), counts + tested.sum(axis=0)
        # A few subsets can agree by luck, having missed the rare ones that go badly wrong.
        if len(gaps) >= max(most / 8, 4):
            sem = float(np.std(gaps, ddof=1) / np.sqrt(len(gaps)))
            if sem <= PRECISION * (guide.mean() + np.mean(gaps)):
                break
    return np.where(counts, sums / np.maximum(counts, 1), np.nan), float(np.mean(gaps)), sem


def _most(rows: Rows, n: int) -> int:
    """How many subsets a fixed amount of arithmetic buys. Small ones vary most, and cost least."""
    d = rows.X.shape[1]
    cost = (n * d * (min(n, d) + 50) + 2000) * (1 if rows.linear else 5) + 100 * rows.N
    return int(np.clip(max(1.2e9 / cost, 8000 / n), 8, 4000))


def _batches(rows: Rows, n: int, lams: list[float], trials: int) -> Iterator[tuple[Any, Array]]:
    """Train on n rows of random groups, and test on the groups that were not touched.

    For each subset of a batch, yield which rows were tested, and their errors at each λ.
    """
    rng, y = np.random.default_rng(n), rows.y
    count = int(np.clip(2e5 / (n * rows.X.shape[1] + rows.N), 1, max(trials / 8, min(trials, 16))))
    for _ in range(-(-trials // count)):
        turns = rng.random((count, rows.groups.max() + 1))[:, rows.groups]
        train = np.argpartition(turns, n - 1, axis=1)[:, :n]
        tested = turns > np.take_along_axis(turns, train[:, -1:], axis=1)
        weights, intercepts = fit_sets(rows.X[train], y[train], rows.loss, lams, rows.scaled)
        z = np.tensordot(weights, rows.X, (2, 1)) + intercepts[..., None]
        yield tested, ((z > 0) != (y > 0) if rows.classes else (y - z) ** 2) * tested[:, None]
