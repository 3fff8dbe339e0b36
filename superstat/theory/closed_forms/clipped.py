"""Closed forms for a row, when the score is linear in y − ω, or linear up to a clip."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import erf, erfc

from superstat._base import Array
from superstat.model._quadrature import UNDERFLOW
from superstat.theory._records import Conjugates, Overlaps
from superstat.theory.accuracy import EXACT
from superstat.theory.averages.scales import PAIRS, average_closed_form, reach
from superstat.theory.equations import Rows

SERIES = 0.01  # below this limit over √(2·variance), a closed form cancels and two terms of its series do


class Linear(Rows):
    """The score (y − ω)/(c·Δᵖ + V) needs only two moments of the labels."""

    exact = True

    def conjugates(self, overlaps: Overlaps, digits: float) -> Conjugates:
        def terms(scale: Array, at: Overlaps) -> list[Array]:
            curvature, gain, variance = self._moments(scale, at)
            return [curvature * gain, curvature * variance * curvature, curvature]

        digits = digits if self.setting.additive else max(digits, EXACT)
        return Conjugates(*average_closed_form(self.setting, terms, overlaps, digits))

    def information(self, overlaps: Overlaps, digits: float) -> Array:
        return self.conjugates(overlaps, EXACT).q_hat

    def cost(self, overlaps: Overlaps) -> Array:
        def terms(scale: Array, at: Overlaps) -> list[Array]:
            curvature, _, variance = self._moments(scale, at)
            if self.setting.minimizes:
                return [self.clip.c * curvature * variance * (curvature / scale) / 2]
            return [(variance * curvature - np.log(curvature / (2 * np.pi * scale))) / 2]

        return average_closed_form(self.setting, terms, overlaps, EXACT)[0]

    def _moments(self, scale: Array, at: Overlaps) -> tuple[Array, Array | float, Array]:
        """Δ times the score's slope, E ∂y/∂z, and E (y − ω)²/Δ."""
        channel: Any = self.setting.channel
        curvature = 1 / (self.clip.c * scale ** (self.clip.power - 1) + at.chi)
        if channel.additive:
            return curvature, 1.0, channel.noise_level * scale ** (self.noise.power - 1) + at.error
        noises, shares = channel.sign_noise()
        gain = np.sqrt(2 / np.pi / (noises + (scale * (at.missed + at.m**2 / at.q))[..., None])) @ shares
        return curvature, gain, 1 / scale - 2 * at.m * gain + at.q


class Clipped(Rows):
    """Given Δ and the noise's own scale s, the residual r is Gaussian, which leaves error functions."""

    def conjugates(self, overlaps: Overlaps, digits: float) -> Conjugates:
        s, shares = self._rule(overlaps, digits)

        def terms(delta: float, scale: Array, chi: Array, variance: Array) -> list[Array]:
            slope = 1 / (self.clip.c + scale * chi)
            chance, square, _ = _inside(delta / slope, variance)
            mean_square = square @ shares * slope * slope + delta**2 * ((1 - chance) @ shares)
            return [scale * slope * (chance @ shares), scale * mean_square]

        v_hat, q_hat = self._average(terms, overlaps, s, digits)
        return Conjugates(v_hat, q_hat, v_hat)

    def cost(self, overlaps: Overlaps) -> Array:
        """The loss is c·g²/2 where the score is not clipped, and δ(|r| − δV − δc/2) where it is."""
        s, shares = self._rule(overlaps, EXACT)
        # E |r| grows with s past the reach of the rule, and the law's own moment has all of it.
        unreached = self.noise.law.moment(0.5) - np.sqrt(s) @ shares if s.size > 1 else 0

        def terms(delta: float, scale: Array, chi: Array, variance: Array) -> list[Array]:
            V, limit = scale * chi, delta * (self.clip.c + scale * chi)
            beyond = np.sqrt(2 / np.pi * self.noise.variance * scale**self.noise.power) * unreached
            _, square, bell = _inside(limit, variance)
            outside = erfc(limit[..., None] / np.sqrt(2 * variance)) @ shares
            size = np.where(outside > 0, (np.sqrt(variance / 2) * bell) @ shares, 0) + beyond  # of |r| there
            within = self.clip.c * (square @ shares) / (self.clip.c + V) ** 2 / 2
            return [within + delta * (size - delta * (V + self.clip.c / 2) * outside)]

        return self._average(terms, overlaps, s, EXACT)[0]

    def _average(self, terms: Callable, overlaps: Overlaps, s: Array, digits: float) -> Array:
        """E terms(δ, Δ, χ, the variances of r). Under symmetric noise, each limit δ of the clip has half."""

        def both_sides(scale: Array, at: Overlaps) -> Array:
            noise, limits = self.noise.variance * scale**self.noise.power, {self.clip.below, self.clip.above}
            variance = noise[:, None] * s + (scale * at.error)[..., None]
            return np.mean([terms(delta, scale, at.chi, variance) for delta in limits], axis=0)

        return average_closed_form(self.setting, both_sides, overlaps, digits, size=PAIRS // s.size)

    def _rule(self, overlaps: Overlaps, digits: float) -> tuple[Array, Array]:
        """A rule for s, which matters until the noise outweighs the clip and the error on any likely row."""
        if self.noise.fixed is not None:
            return np.array([self.noise.law.mean if self.noise.variance else 0.0]), np.ones(1)
        ends = reach(self.setting, overlaps)
        nodes, weights = self.setting.law.rule(*ends, digits)
        top = min(ends[1], nodes[weights > 10.0 ** (-digits / 2)].max())
        (narrow, wide), c = sorted([self.clip.below, self.clip.above]), self.clip.c
        low = min(np.nanmin(overlaps.error), (narrow * (c + np.nanmin(overlaps.chi))) ** 2)
        high = max(top * np.nanmax(overlaps.error), (wide * (c + top * np.nanmax(overlaps.chi))) ** 2)
        return self.noise.law.rule(low / self.noise.variance, high / self.noise.variance, digits)


def _inside(limit: Array, variance: Array) -> tuple[Array, Array, Array]:
    """For r ~ N(0, variance): P(|r| < limit), E r² over that event, and the slope of erf at the limit."""
    x = limit[..., None] / np.sqrt(2 * variance)
    chance, bell = erf(x), np.exp(np.maximum(-(x**2), UNDERFLOW)) * (2 / np.sqrt(np.pi))
    square = variance * np.where(x < SERIES, bell * x**3 * (2 / 3 + x**2 * 4 / 15), chance - x * bell)
    return chance, square, bell
