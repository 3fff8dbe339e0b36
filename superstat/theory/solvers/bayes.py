"""The solver for a Bayes-optimal student, whose one equation, q̂ = α ψ(ε(q̂)), gives α explicitly from q̂.

Tracing that curve along x = ln q̂ finds every solution, so that the free energy can choose among them. Two
more may lie at its ends: q̂ = 0, where nothing is learnt, and q̂ = ∞, where θ* is recovered exactly.
The signal is q̂·r₀: how far the field on a weight outweighs its noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from superstat._base import Array, Index
from superstat.theory._records import Conjugates, Overlaps, Solution
from superstat.theory.accuracy import AGREEMENT, EXACT, FINE, ROUGH, SAME, SHIFT, SOLVED, TINY, VANISHING
from superstat.theory.equations import Equations
from superstat.theory.solvers.roots import newton, refine

LAST = 200.0  # the largest |x|, at which the error is near the least that a rule for Δ can follow
FAINT = 1e-9  # a signal that stands for a vanishing one
TURNS = (-5, 30)  # the range of ln signal in which the curve can turn, and is traced in short strides
STRIDE = 1.5  # in x, elsewhere
STRONG = 1e3  # a signal by which the error of a discrete prior has long been falling exponentially
FOLD = 100  # a curve that has risen past α by this factor does not come back, unless the prior is discrete
RUN = 0.03  # half the run in x over which a slope is taken on a rough rule
NEARER = 1e4  # the ratio of two errors near the floor, between which ψ shows its limit
LEVEL = 0.01  # a change of ln α in one stride that counts as none, at the end of the trace
BEYOND = 2  # past the end of the trace by this much in x, the error has gone


class Curve:
    """α as a function of q̂."""

    def __init__(self, equations: Equations) -> None:
        self.setting, self.rows, self.weights = equations
        self.floor = self.setting.r0 * self.setting.channel.least_error
        # Without a mixture, the density of a weight's field is a difference of large terms.
        self.digits = EXACT if self.setting.prior.mixture else FINE - 1

    def posterior(self, q_hat: Array) -> Overlaps:
        """The weight equations, where all three conjugates are q̂."""
        overlaps = self.weights.overlaps(Conjugates(q_hat, q_hat, q_hat), self.digits)
        return Overlaps.bayes(overlaps.q, overlaps.chi)

    def floored(self, overlaps: Overlaps) -> Overlaps:
        return Overlaps.bayes(overlaps.q, np.maximum(overlaps.error, self.floor))

    def psi(self, overlaps: Overlaps, digits: float) -> Array:
        result, known = np.full_like(overlaps.q, np.nan), np.isfinite(overlaps.error)
        if known.any():
            result[known] = self.rows.information(self.floored(overlaps.pick(known)), digits)
        return result + TINY

    def at(self, x: Array, digits: float = ROUGH + 1) -> "Trace":
        overlaps = self.posterior(np.exp(x))
        return Trace(x, x - np.log(self.psi(overlaps, digits)), overlaps.error)

    def mse(self, q_hat: Array, known: Overlaps | None = None) -> Array:
        """The error over all directions alike. Without a spectrum the overlaps hold it, if they are known."""
        if self.setting.spectrum.values.tolist() == [1] and not self.setting.spectrum.null:
            return (known or self.posterior(q_hat)).error
        return self.weights.estimation(Conjugates(q_hat, q_hat, q_hat), self.digits)[0]


class Trace(NamedTuple):
    """Points of the curve."""

    x: Array
    log_alpha: Array
    error: Array

    @property
    def density(self) -> Array:
        """q̂·ε, which tends to the share of the weights that have a density: 0 for a discrete prior."""
        return np.exp(self.x) * self.error


def solve(equations: Equations, alpha: Array, extras: bool) -> Solution:
    setting, curve, target = equations.setting, Curve(equations), np.log(alpha)
    trace = _traced(curve, target)
    # List every stable solution: the index of its α, its x, and its residual.
    point, x, residual = _crossings(curve, trace, target)
    ends = _ends(curve, trace, target)
    end, at = np.nonzero(~np.isnan(ends))
    point, x, residual = np.append(point, at), np.append(x, ends[end, at]), np.append(residual, 0 * at)
    failed = np.union1d(np.setdiff1d(np.arange(alpha.size), point), point[np.isnan(residual)])
    if failed.size:
        raise setting.failure(alpha[failed], "the error is too small, or the channel too rough, to integrate")
    contested = np.bincount(point)[point] > 1
    energy, needed = np.zeros(x.size), contested | extras
    if needed.any():
        energy[needed] = _free_energy(curve, trace, alpha[point[needed]], x[needed])
    if (undecided := contested & np.isnan(energy)).any():
        raise setting.failure(alpha[point[undecided]], "the free energy cannot choose among its solutions")
    # The posterior lives at the least free energy, but message passing stops at the least q̂.
    best, reached = _least_of_each(point, energy), _least_of_each(point, x)
    every = _solutions(curve, trace, x, residual)
    solution = Solution(*np.array(every)[:, best])._replace(mse_amp=every.mse[reached])
    return solution._replace(free_energy=energy[best], slope=_slope(curve, x[best])) if extras else solution


def _least_of_each(point: Index, key: Array) -> Index:
    """For each α in turn, the index of its solution with the least key."""
    order = np.lexsort((key, point))
    return order[np.diff(point[order], prepend=-1) > 0]


def _traced(curve: Curve, target: Array) -> Trace:
    """The curve on a grid that spans every solution for these ln α, and holds the turns that matter."""
    setting = curve.setting
    trace = curve.at(_first_points(curve, target.min()))
    short = 0.5 if setting.prior.strengths else 0.25  # with a Gaussian prior the curve hardly ever turns
    strides = np.arange(1, 33 if curve.rows.exact else 9)  # fewer at a time where each is costly
    while not _far_enough(curve, trace, target.max()):
        last = trace.x[-1]
        may_turn = TURNS[0] - short < last + np.log(setting.r0) < TURNS[1]
        more = curve.at(last + (short if may_turn else STRIDE) * strides)
        trace = Trace(*map(np.append, trace, more))
    return _with_turns(curve, _trusted(curve, trace), target)


def _first_points(curve: Curve, least: float) -> Array:
    """A grid from an x that is below every solution, up to where the curve can turn."""
    setting, channel = curve.setting, curve.setting.channel
    unit = -np.log(setting.r0)  # the x of a signal of 1
    faint, turning = unit + np.log(FAINT), unit + TURNS[0]
    x = np.array([min(unit + least, unit if setting.prior.strengths else turning)])
    if not (channel.noise or (channel.part.binary and channel.symmetric)):
        x = np.minimum(x, faint)  # such labels may tell nothing to a student who knows nothing
    level = curve.at(x).log_alpha
    while level[0] > least - 1 and x[0] > -LAST:
        lower = x - min(level[0] - least + 2, 20)
        below = curve.at(lower).log_alpha
        if x[0] <= faint and not below[0] < level[0] - 1:  # α has levelled off, at a threshold of learning
            break
        x, level = lower, below
    return np.append(np.arange(x[0], turning - STRIDE, STRIDE), max(x[0], turning))


def _far_enough(curve: Curve, trace: Trace, most: float) -> bool:
    """Whether the curve can be followed no further, or has left the largest ln α for good."""
    x, level, error = (values[-1] for values in trace)
    if not (x < LAST and error > curve.floor and np.isfinite(level)):
        return True
    continuous = np.exp(x) * curve.setting.r0 > STRONG and trace.density[-1] > 1 / STRONG
    return bool(level > max(most, 0) + np.log(FOLD) and (curve.setting.prior.part.mixture or continuous))


def _trusted(curve: Curve, trace: Trace) -> Trace:
    """The trace up to where the quadrature fails, or the error falls below the floor."""
    above = trace.error > curve.floor
    # A discrete prior keeps its first point below the floor, to show that its error has gone.
    gone = np.append(True, above[:-1]) & (trace.density < AGREEMENT)
    good = np.logical_and.accumulate(np.isfinite(trace.log_alpha) & (above | gone))
    return Trace(*(values[good] for values in trace))


def _with_turns(curve: Curve, trace: Trace, target: Array) -> Trace:
    """Move each highest or lowest point of the grid to the true turn, if a target could lie in between."""
    x, level, error = trace
    change = np.diff(level)
    turns = np.flatnonzero((change[:-1] * change[1:] < 0) & (np.abs(np.diff(change)) > SAME)) + 1
    for i in turns:
        if np.abs(target - level[i]).min() < np.abs(change[i - 1 : i + 1]).max():
            sign = np.sign(change[i])  # 1 at a lowest point
            turn = minimize_scalar(
                lambda z, sign=sign: sign * curve.at(np.array([z])).log_alpha[0], bounds=x[[i - 1, i + 1]]
            )
            x[i], level[i] = turn.x, sign * turn.fun
    return Trace(x, level, error)


def _crossings(curve: Curve, trace: Trace, target: Array) -> tuple[Index, Array, Array]:
    """Each upward crossing of the curve is a stable solution."""
    x, level, _ = trace
    crossed = (level[:-1] <= target[:, None]) & (target[:, None] < level[1:])
    point, cell = np.nonzero(crossed & (np.diff(level) > SOLVED))
    if not point.size:
        return point, np.empty(0), np.empty(0)
    goal, low, high = target[point], x[cell], x[cell + 1]
    last_x, last_gap = high.copy(), goal - level[cell + 1]

    def secant(x: Array, index: Index) -> tuple[Array, Array]:
        gap = goal[index] - curve.at(x).log_alpha
        fall = (last_gap[index] - gap) / (x - last_x[index])
        last_x[index], last_gap[index] = x, gap
        return gap, fall

    start = low + (high - low) * (goal - level[cell]) / (level[cell + 1] - level[cell])
    root = newton(secant, start, low, high, SOLVED if curve.rows.exact else 10.0**-ROUGH)
    if curve.rows.exact:
        return point, root, np.where(np.isnan(root), np.nan, np.abs(last_gap))

    def residual(x: Array, goal: Array, digits: float) -> Array:
        return goal[:, None] - curve.at(x, digits).log_alpha

    ladder = curve.setting.ladder
    down, up = curve.at(root + np.array([[-RUN], [RUN]]), ladder[0]).log_alpha
    root, left = refine(residual, goal, root[:, None], (down - up)[:, None, None] / (2 * RUN), ladder)
    return point, root[:, 0], np.where(up > down, left, np.nan)


def _ends(curve: Curve, trace: Trace, target: Array) -> Array:
    """For each α, the x of a solution before the trace and of one past it, or NaN if there is none."""
    ends = np.full((2, target.size), np.nan)
    if not trace.x.size:
        return ends
    ends[0, target < trace.log_alpha[0]] = -np.inf  # q̂ = 0 is stable there, as in phase retrieval
    if (past := target > trace.log_alpha[-1] - SAME).any():  # the error is 0, or too small to act on ψ
        psi, coarser = curve.psi(_near_the_floor(curve), FINE)
        discrete = trace.density[-1] < 10.0**-EXACT
        # A weight with a density needs a row to itself, so the labels must be exact: ψ grows as 1/ε.
        exact_labels = abs(psi / coarser / NEARER - 1) < 1 / NEARER
        if discrete and abs(psi / coarser - 1) < AGREEMENT:  # the noise bounds ψ, so q̂ is finite
            ends[1, past] = target[past] + np.log(psi)
        elif discrete or (exact_labels and abs(np.diff(trace.log_alpha[-2:])[0]) < LEVEL):
            ends[1, past] = np.inf
    return ends


def _near_the_floor(curve: Curve) -> Overlaps:
    return Overlaps.bayes(np.full(2, curve.setting.r0), curve.floor * np.array([1, NEARER]))


def _finite(curve: Curve, trace: Trace, x: Array) -> Array:
    """A q̂ for each solution at which the weight equations can be computed, and have their limit."""
    return np.where(x == -np.inf, VANISHING / curve.setting.r0, np.exp(np.minimum(x, trace.x[-1] + BEYOND)))


def _solutions(curve: Curve, trace: Trace, x: Array, residual: Array) -> Solution:
    setting, q_hat = curve.setting, _finite(curve, trace, x)
    overlaps = curve.posterior(q_hat)
    mse, conjugates = curve.mse(q_hat, overlaps), Conjugates(*[np.exp(x)] * 3)
    solution = Solution.at(overlaps, conjugates, mse=mse, nonzero=np.ones_like(x), residual=residual)
    variance = setting.prior.second_moment - setting.prior.mean**2
    known = setting.r0 * setting.prior.mean**2 / setting.prior.second_moment
    unknown = dict.fromkeys(("chi", "error", "missed"), setting.r0 - known)
    solution = solution.where(x == -np.inf, m=known, q=known, mse=variance, **unknown)
    exact = dict.fromkeys(("m", "q"), setting.r0) | dict.fromkeys(unknown, 0.0)
    return solution.where(x > trace.x[-1] + BEYOND, mse=setting.spectrum.null * variance, **exact)


def _free_energy(curve: Curve, trace: Trace, alpha: Array, x: Array) -> Array:
    """The cost of the rows and of the weights. Once discrete weights are known, they cost their entropy."""
    q_hat = np.minimum(_finite(curve, trace, x), np.exp(trace.x[-1]))
    overlaps = curve.posterior(q_hat)
    weights = curve.weights.cost(Conjugates(q_hat, q_hat, q_hat), curve.digits)
    energy = alpha * curve.rows.cost(curve.floored(overlaps)) + weights - q_hat * overlaps.error / 2
    if np.any(x == np.inf):  # the density of an exact label grows without bound as the error falls
        costs = curve.rows.cost(_near_the_floor(curve))
        energy[x == np.inf] -= np.inf if costs[0] < costs[1] - 0.1 else 0
    return energy


def _slope(curve: Curve, x: Array) -> Array:
    """d ln ε / d ln α along the curve. It is 0 at the ends."""
    slope, inside = np.zeros_like(x), np.isfinite(x)
    if inside.any():
        pair = x[inside] + np.array([[-1], [1]]) * (10 * SHIFT if curve.rows.exact else RUN / 15)
        fall, rise = np.log(curve.mse(np.exp(pair))), curve.at(pair, FINE).log_alpha
        slope[inside] = (fall[1] - fall[0]) / (rise[1] - rise[0])
    return slope
