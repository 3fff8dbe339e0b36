"""The average over one row: its scale Δ, the student's prediction ω, and its label y.

Given Δ, ω is N(0, Δq), and the teacher's z is (m/q)·ω plus a Gaussian of variance Δ·(r₀ − m²/q).
So the label has the law Z(y) of the teacher's channel at that mean and variance.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from superstat._base import Array, ConvergenceError, Index
from superstat.contracts import built_in
from superstat.model._quadrature import integrate, sorted_edges
from superstat.theory._records import Overlaps, Setting
from superstat.theory.accuracy import FINE, is_one, weighted
from superstat.theory.averages.labels import MASS, TAIL, Belief, RealLabels, sum_over_counts
from superstat.theory.averages.scales import average_over_scales, reach
from superstat.theory.parts.features import BELL, STEP, moving_corners

FARTHEST = 14  # standard deviations of ω, past which even a corner that is a loss's only curvature is lost
ROW_PAIRS = 400  # of a point and a Δ, at a time
APART = 1e-10  # two corners of a score this close still have six digits between them
READERS_APART = 1e-8  # a score that is a difference of nearby numbers, or of real labels, needs more room


class Row(NamedTuple):
    """Rows at the nodes of a quadrature."""

    scale: Array  # Δ
    y: Array
    omega: Array
    V: Array  # Δχ
    teacher_score: Array  # g*, at the teacher's own mean and variance of z


Terms = Callable[[Row], list[Array]]


class Pairs(NamedTuple):
    """Each point of the state with each Δ, in one flat list."""

    point: Index
    importance: Array  # the weight of this Δ
    scale: Array
    V: Array
    spread: Array  # of ω
    gain: Array  # the teacher's mean of z is gain·ω
    doubt: Array  # and this is its variance
    miss: Array  # the variance of z − ω

    @classmethod
    def of(cls, scale: Array, weights: Array, *overlaps: Array) -> "Pairs":
        point = np.arange(overlaps[0].size)[:, None]
        flat = (x.ravel() for x in np.broadcast_arrays(point, weights, scale, *overlaps))
        point, weights, scale, m, q, chi, error, missed = flat
        V, spread = scale * chi, np.sqrt(scale * q)
        return cls(point, weights, scale, V, spread, m / q, scale * missed, scale * error)

    def pick(self, index: Index) -> "Pairs":
        return Pairs(self.point[index], *(x[index] for x in self[1:]))


def average_over_pairs(
    setting: Setting, overlaps: Overlaps, means: Callable, digits: float, size: int, growing: bool = False
) -> Array:
    """The average over Δ of means(pairs), which are some terms' integrals for each of the pairs."""

    def kernel(scale: Array, weights: Array, *state: Array) -> Array:
        return means(Pairs.of(scale, weights, *state)).reshape(-1, state[0].size, scale.size)

    ends, growing = reach(setting, overlaps), growing or setting.uses_scale
    return average_over_scales(setting.law, kernel, overlaps, ends, digits, size=size, growing=growing)


def average_over_rows(
    setting: Setting, overlaps: Overlaps, terms: Terms, digits: float, growing: bool = False
) -> Array:
    """The mean of each term, at each point of the overlaps. It is NaN where the quadrature fails.

    The terms may be ``growing`` with Δ or with the label, as a squared error does.
    """
    channel, (values, interval) = setting.channel, setting.channel.labels

    def given_scale(pairs: Pairs) -> Array:
        if setting.additive:  # only y − ω matters, so move ω to 0 and give z the variance of z − ω
            return _over_real_labels(setting, terms, digits, pairs._replace(doubt=pairs.miss), 0 * pairs.V)
        if channel.symmetric and setting.score.symmetric and values:
            return 2 * _at_one_label(setting, terms, digits, pairs, 1.0)
        parts = [_at_one_label(setting, terms, digits, pairs, y) for y in values]
        if channel.counts:  # a Bayes-optimal student's terms grow at most as the count does
            parts.append(_over_counts(setting, terms, digits, pairs, 1 + (growing or not setting.matched)))
        if interval:
            parts.append(_over_predictions(setting, terms, digits, pairs))
        return np.sum(parts, axis=0)

    size, powers = 1 if setting.nested else ROW_PAIRS, growing or bool(interval and not setting.additive)
    *means, mass = average_over_pairs(setting, overlaps, given_scale, digits, size, powers)
    return np.where(is_one(mass, digits, MASS), means, np.nan)


def require_summable(setting: Setting, squares: bool) -> None:
    """Refuse at once counts that are too large to add up, or whose ``squares`` are, if those are needed."""
    if not (channel := setting.channel).counts:
        return
    scale, mass = setting.law.rule(0, np.inf, FINE)
    belief = Belief(0 * scale, scale * setting.r0, scale, np.zeros(scale.size, int), mass)

    def summand(y: Array, index: Index, _: Array) -> Array:
        return np.nan_to_num(channel.chance(y[:, None], *belief.at(index))[:, 0]) * [y**0, y**2]

    chance, square = sum_over_counts(channel, belief, summand, FINE) @ mass
    if np.isnan(chance) or (np.isnan(square) and squares):
        moment = "mean" if np.isnan(chance) else "variance, which a squared error needs,"
        raise ConvergenceError(
            f"no solution for {setting.name}: on these rows the counts' {moment} is infinite, or rests on "
            "counts above 1e12. Use a law of Δ with a lighter tail, or a link that grows more slowly"
        )


def representable(setting: Setting, V: Array) -> Array:
    """A V for which a loss's corner at 1 − V is exactly a float, and is apart from one at 1."""
    least = APART if built_in(setting.score.part) else READERS_APART
    return np.where(V < 1, 1 - (1 - np.maximum(V, least)), V) if setting.minimizes else V


def _gaussian(omega: Array, spread: Array) -> Array:
    return np.exp(omega**2 * (-0.5 / spread**2)) / (np.sqrt(2 * np.pi) * spread)


def _at_one_label(setting: Setting, terms: Terms, digits: float, pairs: Pairs, y: float) -> Array:
    """Integrate over ω, for a label that has a probability of its own."""
    pairs = pairs._replace(V=representable(setting, pairs.V))
    edges = [pairs.spread * edge for edge in BELL]
    edges += [bend / pairs.gain for bend in setting.channel.bends(y, pairs.doubt, pairs.scale)]
    if not setting.matched:
        edges += setting.score.bends(y, pairs.V, pairs.scale)
    return _at_labels(setting, terms, digits, pairs, np.full_like(pairs.V, y), edges)


def _over_counts(setting: Setting, terms: Terms, digits: float, pairs: Pairs, growth: int) -> Array:
    """Sum over the counts, and inside that integrate over ω."""
    variance = pairs.doubt + (pairs.gain * pairs.spread) ** 2  # of z
    belief = Belief(0 * variance, variance, pairs.scale, pairs.point, pairs.importance)

    def summand(y: Array, index: Index, weight: Array) -> Array:
        at = pairs.pick(index)
        at = at._replace(importance=at.importance * weight, V=representable(setting, at.V))
        # A large count confines ω to a narrow peak, whose mean and variance follow from the channel's score.
        g, slope = setting.channel(y, 0 * y, variance[index], at.scale)
        covariance = at.gain * at.spread**2  # of ω and z
        least = at.spread**2 * at.doubt / variance[index]  # the variance of ω given z itself
        width = np.sqrt(np.fmax(at.spread**2 + covariance**2 * slope, least))
        edges = [covariance * g + width * edge for edge in BELL]
        if setting.score.additive:
            edges += [y + bend for bend in setting.score.bends(0.0, at.V, at.scale)]
        return _at_labels(setting, terms, digits, at, y, edges)

    return sum_over_counts(setting.channel, belief, summand, digits, growth)


def _at_labels(setting: Setting, terms: Terms, digits: float, pairs: Pairs, y: Array, edges: list) -> Array:
    """Integrate over ω, with one label for each pair. The last term is that label's probability."""
    channel = setting.channel

    def integrand(omega: Array, weight: Array, index: Index) -> Array:
        at, label = pairs.pick(index[:, None]), y[index, None] + np.zeros_like(omega)
        given = label, at.gain * omega, at.doubt, at.scale
        density, g_star = channel.chance(*given) * _gaussian(omega, at.spread), channel(*given)[0]
        # Stein's identity makes the mean of this 0, unless the panels have missed a step of the channel.
        control = (g_star * (at.gain * at.spread) - omega / at.spread) * np.tanh(y[index, None])
        values = terms(Row(at.scale, label, omega, at.V, g_star))
        return weighted([*values, 1 + control], weight * density, density * at.spread)

    limits = [-FARTHEST * pairs.spread, FARTHEST * pairs.spread]
    return integrate(integrand, sorted_edges(edges + limits, *limits), pairs.point, pairs.importance, digits)


def _over_predictions(setting: Setting, terms: Terms, digits: float, pairs: Pairs) -> Array:
    """Integrate over ω, and inside that over a label that has a density."""

    def integrand(omega: Array, weight: Array, index: Index) -> Array:
        at = pairs.pick(np.repeat(index, omega.shape[1]))
        mass = weight.ravel() * _gaussian(omega.ravel(), at.spread)
        at = at._replace(importance=at.importance * mass)
        return (mass * _over_real_labels(setting, terms, digits, at, omega.ravel())).reshape(-1, *omega.shape)

    edges = [pairs.spread * edge for edge in BELL]
    edges += [np.sqrt(pairs.doubt) * edge / pairs.gain for edge in STEP[1:-1]]  # a link often bends at 0
    for y in setting.channel.labels[0]:
        edges += [bend / pairs.gain for bend in setting.channel.bends(y, pairs.doubt, pairs.scale)]
    for end in filter(np.isfinite, setting.channel.labels[1] or ()):  # a corner may meet the labels' edge
        edges += [] if setting.matched else setting.score.bends(end, pairs.V, pairs.scale)
    limit = min(BELL[-1], 2.3 * np.sqrt(digits + 1)) * pairs.spread  # where the Gaussian has lost the digits
    return integrate(integrand, sorted_edges(edges, -limit, limit), pairs.point, pairs.importance, digits)


def _over_real_labels(setting: Setting, terms: Terms, digits: float, pairs: Pairs, omega: Array) -> Array:
    """Integrate over a label that has a density, given ω. The last term is the mass."""
    score, V, mean = setting.score, pairs.V, np.where(omega == 0, 0, pairs.gain * omega)
    belief = Belief(mean, pairs.doubt, pairs.scale, pairs.point, pairs.importance)
    labels = RealLabels(setting.channel, belief)
    if setting.minimizes and not setting.additive:  # the slope needs the score's corners kept apart
        least, typical = READERS_APART * labels.width, labels.centre + labels.width * np.array([[-3], [3]])
        size = np.abs(score(typical, omega, np.maximum(V, least), pairs.scale)[0]).max(0)
        V = np.maximum(V, least / np.maximum(size, np.minimum(labels.width, 1)))

    def at_labels(y: Array, g_star: Array, index: Index) -> list[Array]:
        return terms(Row(pairs.scale[index, None], y, omega[index, None] + 0 * y, V[index, None], g_star))

    corners = []
    if score.additive and not setting.matched:
        corners = [omega - bend for bend in score.bends(0.0, V, pairs.scale)]
    elif setting.minimizes:  # this loss has other corners for each label
        columns = omega[:, None], V[:, None], pairs.scale[:, None]
        grid = labels.edges(TAIL[:3], [], labels.low)
        corners = list(labels.y(moving_corners(lambda t: score(labels.y(t), *columns), grid)).T)
    even = setting.additive and setting.channel.symmetric and score.symmetric
    return labels.integral(at_labels, digits, corners, even)
