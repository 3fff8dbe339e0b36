"""The sum or the integral over a label, given a Gaussian belief about z."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from superstat._base import Array, Index
from superstat.model._quadrature import add_up, integrate, panels, sorted_edges
from superstat.theory.accuracy import AGREEMENT, ROUNDING, is_one, weighted
from superstat.theory.parts.scores import ChannelScore

CORE = np.array([0, 1.1, 2, 2.8])  # panel edges for a real label, in asinh of its distance from its centre
TAIL = np.array([3.6, 5, 7, 10, 14, 19, 26, 35, 48])  # and further ones, taken as far as its terms need
DRAWN_AT = ndtri((np.arange(12) + 0.5) / 12)  # of z, at which labels are drawn to see where they lie
OCTAVES = 2.0 ** np.arange(41)  # panel edges for counts. Past 10¹², rounding spoils a formula such as ln y!
MASS = 10 * AGREEMENT  # how far from 1 the chances may add up, since a reader's Z may be a quadrature itself

#: From labels y, the teacher's score at them, and the index of each one's belief: the terms to average.
Terms = Callable[[Array, Array, Index], list[Array]]


class Belief(NamedTuple):
    """A list of Gaussian laws of z, on rows of these scales."""

    mean: Array
    variance: Array
    scale: Array
    group: Index  # those of one group will be added up,
    importance: Array  # with these weights

    def at(self, index: Index) -> tuple[Array, Array, Array]:
        """What a channel takes, as columns."""
        return self.mean[index, None], self.variance[index, None], self.scale[index, None]

    def totals(self, sizes: Array, index: Index) -> Array:
        """For each term and each belief, the weighted sum over its group."""
        return add_up(sizes * self.importance[index], self.group[index], self.group.max() + 1)[:, self.group]


def average_over_labels(
    channel: ChannelScore, mean: Array, variance: Array, scale: Array, terms: Callable, digits: float
) -> Array:
    """E terms(y, index) for each z ~ N(mean, variance). It is NaN where the quadrature fails."""
    every, (values, interval) = np.arange(mean.size), channel.labels
    belief = Belief(mean, variance, scale, every, np.ones(mean.size))

    def summand(y: Array, index: Index) -> Array:
        chance = channel.chance(y[:, None], *belief.at(index))
        return weighted([*terms(y[:, None], index), np.ones(1)], chance, chance)[..., 0]

    parts = [summand(np.full(mean.size, y), every) for y in values]
    if channel.counts:
        parts.append(sum_over_counts(channel, belief, lambda y, index, _: summand(y, index), digits))
    if interval:
        parts.append(RealLabels(channel, belief).integral(lambda y, _, index: terms(y, index), digits, []))
    *means, mass = np.sum(parts, axis=0)
    return np.where(is_one(mass, digits, MASS), means / mass, np.nan)


def _locate(channel: ChannelScore, belief: Belief) -> tuple[Array, Array]:
    """Where a label lies: a centre and a width, both rough."""
    if channel.additive:
        centre, width = channel.residuals(belief.variance, belief.scale)
        return belief.mean + centre, width
    z = belief.mean + np.sqrt(belief.variance) * DRAWN_AT[:, None]
    least, low, centre, high, most = np.sort(channel.draw(z, belief.scale), axis=0)[[0, 1, 6, -2, -1]]
    width = np.where(high > low, (high - low) / 2, most - least)  # many draws may be one censored value
    return centre, np.where(width > 0, width, np.sqrt(belief.variance))


class RealLabels:
    """Labels that have a density, written y = centre + width·sinh(t), which follows a heavy tail."""

    def __init__(self, channel: ChannelScore, belief: Belief) -> None:
        self.channel, self.belief = channel, belief
        self.centre, self.width = _locate(channel, belief)
        self.low, self.high = (self.t(end) for end in channel.labels[1] or ())

    def t(self, y: Array | float) -> Array:
        return np.arcsinh((y - self.centre) / self.width)

    def y(self, t: Array, index: Index | slice = slice(None)) -> Array:
        return self.centre[index, None] + self.width[index, None] * np.sinh(t)

    def edges(self, tail: Array, corners: list[Array], low: Array) -> Array:
        edges = [np.full_like(self.centre, sign * edge) for edge in (*CORE, *tail) for sign in (-1, 1)]
        limits = np.maximum(low, -tail[-1]), np.minimum(self.high, tail[-1])
        return sorted_edges(edges + [self.t(corner) for corner in corners], *limits)

    def integral(self, terms: Terms, digits: float, corners: list[Array], even: bool = False) -> Array:
        """The integral of each term, and then the mass. The terms may be ``even`` about the centre."""
        belief, every = self.belief, np.arange(self.centre.size)
        low = np.maximum(self.low, 0) if even else self.low

        def integrand(t: Array, weight: Array | float, index: Index) -> Array:
            y = self.y(t, index)
            chance, g_star = self.channel.chance(y, *belief.at(index)), self.channel(y, *belief.at(index))[0]
            density = chance * self.width[index, None] * np.cosh(t)
            return weighted([*terms(y, g_star, index), np.ones(1)], weight * density * (1 + even), density)

        def size_at(*points: float) -> Array:
            t = np.tile(points, (every.size, 1))
            inside = (t > low[:, None]) & (t < self.high[:, None])
            return belief.totals(np.where(inside, np.abs(integrand(t, 1.0, every)), 0).sum(-1), every)

        negligible, count = max(10.0 ** -(digits + 1), ROUNDING) * size_at(-1.5, -0.5, 0.5, 1.5), 1
        while (alive := size_at(-TAIL[count - 1], TAIL[count - 1]) > negligible).any() and count < TAIL.size:
            count += 1
        edges = self.edges(TAIL[:count], corners, low)
        return np.where(alive, np.nan, integrate(integrand, edges, belief.group, belief.importance, digits))


def sum_over_counts(
    channel: ChannelScore, belief: Belief, summand: Callable, digits: float, growth: int = 2
) -> Array:
    """Add up summand(y, index, weight) over all whole numbers y that are likely, for each belief.

    The summand holds the chance of y, times terms that grow no faster than y to the power ``growth``.
    The sum is NaN if the largest counts still matter to it.
    """
    assert channel.counts
    (low, high), (centre, width) = channel.counts, _locate(channel, belief)
    every = np.arange(centre.size)
    edges = [np.full_like(centre, sign * edge) for edge in OCTAVES for sign in (-1, 1)]
    edges += [np.round(centre + width * edge) for edge in (-8, -4, -2, -1, 0, 1, 2, 4, 8)]
    table = sorted_edges(edges, max(low, -OCTAVES[-1]), min(high + 1, OCTAVES[-1]))
    table = table[:, np.append(np.diff(table).any(0), True)]
    # The panels go from the first edge that matters to the last.
    size = channel.chance(table, *belief.at(every)) * (1 + np.abs(table)) ** (1 + growth)
    matters = size * (belief.importance * (1 + belief.scale))[:, None] > 10.0 ** -(digits + 1)
    begun, unfinished = matters.cumsum(1) > 0, matters[:, ::-1].cumsum(1)[:, ::-1] > 0
    index, column = np.nonzero(begun[:, 1:] & unfinished[:, :-1] & (np.diff(table) > 0))
    y, weights = _whole_numbers(table[index, column], np.diff(table)[index, column], int(min(digits, 14)) + 3)
    used = weights != 0
    y, weights, index = y[used], weights[used], np.broadcast_to(index[:, None], y.shape)[used]
    terms = weights * summand(y, index, np.abs(weights))
    last, whole = (belief.totals(np.abs(terms) * among, index) for among in (np.abs(y) > OCTAVES[-2], 1))
    return np.where(last > max(10.0**-digits, AGREEMENT) * whole, np.nan, add_up(terms, index, every.size))


def _whole_numbers(first: Array, length: Array, count: int) -> tuple[Array, Array]:
    """For each run of whole numbers, ``count`` of them and their weights, which sum a polynomial exactly.

    They lie near Gauss's nodes. The weights make each of Gram's polynomials but the first sum to 0.
    """
    steps, span = np.arange(count), np.maximum(length, count)[:, None]
    offsets = steps + np.round((span - count) * panels(np.array([0.0, 1.0]), count)[0])
    t = (2 * offsets + 1) / span - 1
    gram = [np.ones_like(t), t]
    for k in range(1, count - 1):
        gram.append(t * gram[k] - k**2 * (1 - (k / span) ** 2) / (4 * k**2 - 1) * gram[k - 1])
    weights = span * np.linalg.solve(np.stack(gram, axis=1), np.eye(count)[0])
    return first[:, None] + offsets, np.where(span > count, weights, steps < length[:, None])
