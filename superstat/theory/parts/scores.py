"""A loss and a channel give the equations the same thing: a row's score g, and its slope."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from superstat._base import Array, ConvergenceError
from superstat.contracts import FIELDS, PROBES, WIDTHS, built_in, closed_form
from superstat.methods import Loss
from superstat.model import Channel, Noise
from superstat.theory.accuracy import AGREEMENT, EXACT, SAME, SHIFT, VANISHING
from superstat.theory.parts import features
from superstat.theory.parts.features import BELL, BLUR, STEP

TRIALS = 4000  # random points at which a loss is tested for a symmetry, since it may bend between any few
MILD = 20  # a |z| at which any channel can draw labels, even if their mean is exp(z)
LOG_SCALES = np.arange(-24, 40, 1 / 32)  # where a channel is searched for changes with Δ
WIDEST = 1e6  # a change that goes on past this Δ, or below its inverse, is taken to have no end
UNKNOWN_LEVELS = (1e-3, 1e3)  # a generous range for the squared sizes of z that matter to a real label
LEAST_ERROR = 1e-18  # of ε/r₀, since a quadrature must resolve √ε beside a step at any z
OUR_LEAST_ERROR = 1e-90  # with a step at 0, or none, only the reach of the rule for Δ limits it
STEEP = 0.3  # a step in ln Δ that is narrower than this needs panels of its own


class Clip(NamedTuple):
    """The score is (y − ω)/(c·Δᵖ + V), clipped to [−below, above]."""

    c: float
    below: float = np.inf
    above: float = np.inf
    power: float = 0.0


def agree(first: Array, second: Array, tolerance: Array | float = SAME) -> bool:
    """Whether two arrays are equal to rounding, wherever either is a number."""
    return bool(np.isclose(first, second, rtol=2 * tolerance, atol=tolerance, equal_nan=True).all())


@dataclass(frozen=True, eq=False)
class LossScore:
    """A minimiser's score, g = (prox − ω)/V."""

    part: Loss
    _corners: dict = field(default_factory=dict)  # those found so far, for each label
    scale_range = ()  # a loss cannot depend on Δ

    def __call__(self, y: Array, omega: Array, V: Array, scale: Array) -> tuple[Array, Array]:
        return self.part.score(*np.broadcast_arrays(y, omega, V))

    def cost(self, y: Array, omega: Array, V: Array, scale: Array) -> Array:
        """The loss at the row's fitted value."""
        y, omega, V = np.broadcast_arrays(y, omega, V)
        return self.part.value(y, self.part.prox(y, omega, V))

    @cached_property
    def clip(self) -> Clip | None:
        if not self.part.clipped_score:
            return None
        c, delta = self.part.clipped_score
        return Clip(c, *(delta if isinstance(delta, tuple) else (delta, delta)))

    @cached_property
    def additive(self) -> bool:
        """Whether the loss is a function of y − z."""
        if self.part.binary or self.clip:
            return not self.part.binary
        rng = np.random.default_rng(0)
        sizes = np.exp(rng.logistic(0, 1.5, (2, TRIALS)).clip(-14, 14)) * rng.choice([-1, 1], (2, TRIALS))
        y, z = np.hstack([sizes, np.round(sizes), [sizes.sum(0), sizes[1]]])
        ones, tolerance = np.ones_like(y), SAME + BLUR * np.abs(z)
        values = self.part.value(y, z), self.part.value(y - z, 0 * z)
        moves = self.part.prox(y, z, ones) - z, self.part.prox(y - z, 0 * z, ones)
        return agree(*values, tolerance) and agree(*moves, tolerance + AGREEMENT / 10)

    @cached_property
    def symmetric(self) -> bool:
        """Whether the loss is known to stay the same when y and z both change sign."""
        return self.clip.below == self.clip.above if self.clip else built_in(self.part)

    @cached_property
    def levels(self) -> list[float]:
        """The squared sizes of y − ω, and the values of V, at which the score changes its form."""
        limits = [self.clip.below, self.clip.above] if self.clip else []
        return [1.0, *(limit**2 for limit in limits if limit < np.inf)]

    def bends(self, y: float, V: Array, scale: Array) -> list[Array]:
        """The ω at which the score of a label has a corner or a sharp bend."""
        knots = self.part.knots(V)
        if self.additive:
            knots = [knot + (y - 1) for knot in knots]
        elif y != 1:
            knots = [-knot for knot in knots if y == -1 and self.symmetric]
        if built_in(self.part):
            return knots
        if y not in self._corners:
            self._corners[y] = features.corners(lambda x: self.part.prox(0 * x + y, x, np.ones_like(x)))
        return knots + [z + V * s for z, s in self._corners[y]]


@dataclass(frozen=True, eq=False)
class ChannelScore:
    """The score of a posterior, or of the teacher: g = ∂ ln Z/∂ω."""

    part: Channel
    _found: dict = field(default_factory=dict)  # the results of searches, for each label and scale

    def __call__(self, y: Array, omega: Array, V: Array, scale: Array) -> tuple[Array, Array]:
        return self.part.denoise(*self._shaped(y, omega, V, scale))

    def cost(self, y: Array, omega: Array, V: Array, scale: Array) -> Array:
        """−ln Z, the surprise at the row's label."""
        return -self.part.log_z(*self._shaped(y, omega, V, scale))

    def chance(self, y: Any, omega: Array, V: Any, scale: Any) -> Array:
        """Z, the probability or the density of a label."""
        return np.exp(-self.cost(y, omega, V, scale))

    def _shaped(self, *arrays: Array) -> tuple[Array, ...]:
        """A reader's channel may count on arguments of one shape. Ours are faster without."""
        return arrays if built_in(self.part) else np.broadcast_arrays(*arrays)

    @cached_property
    def noise(self) -> Noise | None:
        return self.part.noise

    @property
    def noise_level(self) -> float:
        """The variance of the declared noise at Δ = 1, and NaN if there is none."""
        return self.noise.variance and self.noise.variance * self.noise.law.mean if self.noise else np.nan

    @property
    def least_error(self) -> float:
        return OUR_LEAST_ERROR if self.noise or built_in(self.part) else LEAST_ERROR

    def sign_noise(self, digits: float = EXACT + 2) -> tuple[Array, Array] | None:
        """If y is the sign of z plus a mixture of Gaussians that ignores Δ: their variances and shares."""
        if self.noise and self.part.binary and not self.scale_range:
            return np.array([self.noise.fixed]), np.ones(1)
        own = closed_form(self.part, "_sign_noise")
        return own and own(min(int(digits), EXACT + 2))

    def draw(self, z: Array, scale: Array | float) -> Array:
        """A label for each z, the same at every call, to see roughly where labels lie."""
        scales, rng = np.broadcast_to(scale, z.shape).flatten(), np.random.default_rng(0)
        with suppress(ValueError):  # NumPy draws no count above 10¹⁹
            return np.reshape(self.part.sample(z.ravel(), scales, rng), z.shape).astype(float)
        return np.reshape(self.part.sample(z.ravel().clip(-MILD, MILD), scales, rng), z.shape).astype(float)

    @cached_property
    def counts(self) -> tuple[float, float] | None:
        """For whole numbers that go on without end: their range, less an end, which is a label of its own."""
        if self.part.binary or self._listed[1]:
            return None
        near, far = (self.draw(np.linspace(-size, size, TRIALS), 1.0) for size in (MILD / 2, MILD))
        if np.any(far != far.round()) or np.isin(far, self._listed[0]).all():
            return None
        low = -np.inf if far.min() < min(near.min(), 0) else far.min() + 1
        high = np.inf if far.max() > near.max() else far.max() - 1
        return (low, high) if np.isinf([low, high]).any() else None

    @cached_property
    def _listed(self) -> tuple[tuple[float, ...], tuple[float, float] | None]:
        return self.part.labels

    @cached_property
    def labels(self) -> tuple[tuple[float, ...], tuple[float, float] | None]:
        """Beside the counts: the labels that have a probability of their own, and the range of the others."""
        if not self.counts:
            return self._listed
        return tuple(filter(np.isfinite, (self.counts[0] - 1, self.counts[1] + 1))), None

    def explains(self, teacher: "ChannelScore") -> bool:
        """Whether every label of the teacher is possible under this channel."""
        (own, interval), (values, needed) = self.labels, teacher.labels
        low, high = interval or self.counts or (np.inf, -np.inf)
        ends = (*values, *(teacher.counts or ()), *(needed or ()))
        return all(y in own or low <= y <= high for y in ends) and (needed is None or interval is not None)

    @cached_property
    def clip(self) -> Clip | None:
        if self.part.binary or self.noise is None or self.noise.fixed is None:
            return None
        return Clip(self.noise.fixed, power=self.noise.power if self.noise.fixed else 0.0)

    @cached_property
    def _examples(self) -> tuple[Array, Array, Array, Array]:
        """Likely labels, with their ω, V and Δ, at which to test a symmetry."""
        omega = PROBES if self.labels == ((), (-np.inf, np.inf)) else PROBES[np.abs(PROBES[:, 0]) < MILD]
        scales = np.append([3.0, 0.1, 40], np.exp(np.add.outer(self.scale_cuts, [-SHIFT, SHIFT])))
        grid = np.broadcast_arrays(omega, np.resize(WIDTHS, scales.size), scales)
        omega, V, scale = (x.ravel() for x in grid)
        z = omega + np.sqrt(V) * np.random.default_rng(1).standard_normal(V.size)
        return self.draw(z, scale), omega, V, scale

    @cached_property
    def additive(self) -> bool:
        """Whether a label is z plus noise."""
        if self.labels != ((), (-np.inf, np.inf)) or self.noise:
            return not self.part.binary and self.noise is not None
        y, omega, V, scale = self._examples
        moved = self.cost(y - omega, 0 * omega, V, scale)
        return agree(self.cost(y, omega, V, scale), moved, SAME + 10 * BLUR * np.abs(omega))

    @cached_property
    def symmetric(self) -> bool:
        """Whether Z stays the same when y and ω both change sign."""
        if self.noise or not (self.part.binary or self.additive):
            return self.noise is not None
        y, omega, V, scale = self._examples
        return agree(self.cost(y, omega, V, scale), self.cost(-y, -omega, V, scale))

    def _along_scales(self, log_scale: Array) -> Array:
        """A number between 0 and 1 that changes whenever Δ changes the law of a few likely labels."""
        omega = np.append(FIELDS, [-MILD / 2, MILD / 2])
        cost = self.cost(self.draw(omega, 1.0), omega, WIDTHS[1:2], np.exp(log_scale)[..., None])
        return np.nan_to_num(expit(cost / 5), nan=1).mean(-1)

    @cached_property
    def scale_range(self) -> tuple[float, ...]:
        """The range of Δ within which the labels depend on Δ itself, if they do."""
        if self.noise or built_in(self.part):
            return (0, np.inf) if self.noise and self.noise.variance and self.noise.power else ()
        changes = np.flatnonzero(np.diff(self._along_scales(LOG_SCALES)))
        if not changes.size:
            return ()
        low, high = np.exp(LOG_SCALES[[changes[0], changes[-1] + 1]])
        return low if low > 1 / WIDEST else 0, high if high < WIDEST else np.inf

    @cached_property
    def scale_cuts(self) -> tuple[float, ...]:
        """The ln Δ at which the labels' law jumps or has a corner, and those around a steep change."""
        if self.noise or not self.scale_range:
            return ()
        cuts = features.breaks(self._along_scales, LOG_SCALES[::8])
        if cuts is None:
            raise ConvergenceError(f"{self.part} must change abruptly at no more than {features.MOST} scales")
        middles, widths = features.steps(self._along_scales, LOG_SCALES)
        steep = (widths > 0) & (widths < STEEP)
        return (*cuts, *(middles[steep, None] + widths[steep, None] * STEP).ravel())

    @cached_property
    def levels(self) -> list[float]:
        """The squared sizes of z at which the labels change their law."""
        if self.noise:
            return [self.noise.variance] if self.noise.variance else []
        if self.labels[1] or not self.labels[0]:
            return list(UNKNOWN_LEVELS)
        sizes = np.concatenate([np.concatenate(self._steps(y, 1.0)) for y in self.labels[0]])
        return (sizes[sizes != 0] ** 2).tolist()

    @cached_property
    def even(self) -> bool:
        """Whether the labels hide the sign of z."""
        return self.noise is None and self.part.even

    def bends(self, y: float, V: Array, scale: Array) -> list[Array]:
        """The ω around which the chance of a label changes quickly."""
        if self.clip:
            return []
        if self.additive:
            centre, width = self.residuals(V, scale)
            return [y - centre + width * edge for edge in STEP]
        if self.noise:
            width = np.sqrt(V + (self.noise.fixed or 0) * scale**self.noise.power)
            return [width * edge for edge in BELL]
        if y not in self.labels[0]:
            return []
        steps = self._moving_steps(y, scale) if self.scale_range else zip(*self._steps(y, 1.0), strict=True)
        return [middle + np.sqrt(V + width**2) * edge for middle, width in steps for edge in STEP]

    def _moving_steps(self, y: float, scale: Array) -> list[list[Array]]:
        """The middle and width of each step at each Δ, interpolated as powers between a few values of Δ."""
        grid = np.union1d(LOG_SCALES[LOG_SCALES % 4 == 0], np.add.outer(self.scale_cuts, [-SAME, SAME]))
        found = [np.array(self._steps(y, np.exp(u))) for u in grid]
        count = max(each.shape[1] for each in found)
        logs = np.arcsinh(np.array([each[:, np.arange(count) % each.shape[1]] for each in found]) / VANISHING)
        return [[np.sinh(np.interp(np.log(scale), grid, x)) * VANISHING for x in step] for step in logs.T]

    def residuals(self, V: Array, scale: Array) -> tuple[Array, Array]:
        """For labels that are z plus noise: the middle of y − ω, and its width."""
        scales, at = np.unique(scale if self.scale_range else np.ones_like(scale), return_inverse=True)
        middle, width = np.transpose([self._noise_quantiles(size) for size in scales])
        return middle[at], np.sqrt(V + width[at] ** 2)

    def _noise_quantiles(self, scale: float) -> tuple[float, float]:
        if scale not in self._found:
            noise = self.draw(np.zeros(TRIALS // 10), scale)
            low, middle, high = np.quantile(noise, [0.25, 0.5, 0.75])
            self._found[scale] = 0.0 if self.symmetric else middle, (high - low) / 1.35  # as for a Gaussian
        return self._found[scale]

    def _steps(self, y: float, scale: float) -> tuple[Array, Array]:
        """The middle and width of each step in the chance of a label, as a function of z."""
        if noise := self.sign_noise():
            return np.zeros(1), np.sqrt([noise[0] @ noise[1]])
        if (y, scale) not in self._found:
            grid = np.union1d(features.LINE, np.arange(-5, 5, 1 / 14))  # finer where steps are likely
            found = features.steps(lambda z: self.chance(y, z, VANISHING, scale), grid)
            self._found[y, scale] = found if found[0].size else (np.zeros(1), np.ones(1))
        return self._found[y, scale]
