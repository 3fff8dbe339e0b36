"""A penalty and a prior give the equations the same thing: a weight's estimate θ̂(h, v̂), and its slope."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, logsumexp

from superstat._base import Array
from superstat.contracts import PROBES, built_in
from superstat.methods import Penalty
from superstat.model import Prior
from superstat.theory.parts import features
from superstat.theory.parts.scores import agree

SWITCH = np.array([-30, -12, -4, 0, 4, 12, 30])  # panel edges in the log odds between two values of a weight
SPARSE = np.array([1, 2, 3, 4, 5, 6.5, 9, 14])  # a sparse posterior switches at a few times the field's noise
DRAWS = 20_000  # from a prior, to see where its weights lie
MOST_VALUES = 64  # that may have a probability of their own
QUANTILES = (0, 0.003, 0.05, 0.25, 0.5, 0.75, 0.95, 0.997, 1)  # of its other draws, at which panels end


@dataclass(frozen=True, eq=False)
class PenaltyDenoiser:
    """A minimiser's estimate, the proximal map of h/v̂."""

    part: Penalty

    def __call__(self, h: Array, curvature: Array) -> tuple[Array, Array]:
        x, step = np.broadcast_arrays(h / curvature, 1 / curvature)
        return self.part.prox(x, step), self.part.prox_slope(x, step) * step

    def cost(self, h: Array, curvature: Array) -> Array:
        """The penalty on the estimate."""
        return self.part.value(self(h, curvature)[0])

    @cached_property
    def strengths(self) -> tuple[float, float] | None:
        """(l1, l2) if the estimate is a soft threshold at l1, shrunk by l2."""
        return self.part.strengths

    def bends(self, curvature: Array, spread: Array) -> list[Array]:
        """The h at which the estimate has a corner, and a little past it, for fields of this ``spread``."""
        knots = [sign * curvature * knot for knot in self.part.knots(1 / curvature) for sign in (-1, 1)]
        knots += [curvature * z + s for z, s in self._corners]
        # A threshold far out in the tail may be all that lets a weight through.
        return [knot + np.sign(knot) * spread * past for knot in knots for past in (0, 0.7, 3)]

    @cached_property
    def _corners(self) -> list[tuple[float, float]]:
        return [] if built_in(self.part) else features.corners(lambda x: self.part.prox(x, np.ones_like(x)))


class Mixture(NamedTuple):
    """A prior made of Gaussians. One of variance 0 is a single value."""

    shares: Array
    means: Array
    variances: Array

    def posterior(self, h: Array, A: Array) -> tuple[Array, Array, Array]:
        """Along a new first axis: each Gaussian's term of ln Z, and its posterior mean and variance."""
        share, mean, variance = (x.reshape(-1, *[1] * max(h.ndim, A.ndim)) for x in self)
        shrink = 1 / (1 + A * variance)
        exponent = shrink * (variance * h**2 / 2 + mean * (h - A * mean / 2))
        return np.log(share * np.sqrt(shrink)) + exponent, shrink * (mean + variance * h), shrink * variance


@dataclass(frozen=True, eq=False)
class PriorDenoiser:
    """A posterior mean and variance, the student's or the teacher's."""

    part: Prior

    def __call__(self, h: Array, curvature: Array) -> tuple[Array, Array]:
        if built_in(self.part) or self.mixture is None:
            return self.part.denoise(*np.broadcast_arrays(h, curvature))
        # A reader's variance may be a difference, which is mere rounding where the posterior is sharp.
        terms, means, variances = self.mixture.posterior(h, curvature)
        chances = np.exp(log_softmax(terms, axis=0))
        mean = np.sum(chances * means, axis=0)
        return mean, np.sum(chances * (variances + (means - mean) ** 2), axis=0)

    def cost(self, h: Array, curvature: Array) -> Array:
        """The Kullback–Leibler divergence of the posterior from the prior."""
        if self.mixture is None:
            mean, variance = self(h, curvature)
            log_z = self.part.log_z(*np.broadcast_arrays(h, curvature))
            return h * mean - curvature * (mean**2 + variance) / 2 - log_z
        share, mean, variance = (x.reshape(-1, *[1] * h.ndim) for x in self.mixture)
        log_chance = log_softmax(self.mixture.posterior(h, curvature)[0], axis=0)
        shrink = 1 / (1 + curvature * variance)
        moved = variance * (shrink * (h - curvature * mean)) ** 2
        narrowed = -np.log(shrink) - curvature * variance * shrink
        return np.sum(np.exp(log_chance) * (log_chance - np.log(share) + (moved + narrowed) / 2), axis=0)

    @cached_property
    def second_moment(self) -> float:
        return self.part.second_moment

    @cached_property
    def mean(self) -> float:
        if self.even:
            return 0.0
        return float(self(np.zeros(1), np.full(1, features.BLUR / self.second_moment))[0][0])

    @cached_property
    def mixture(self) -> Mixture | None:
        """The prior as a mixture, if it declares itself one, or if it takes only a few values."""
        if self.part.mixture:
            shares, variances = np.transpose(self.part.mixture)
            return Mixture(shares, 0 * shares, variances)
        values = self.landmarks[0]
        if values.size == 0 or self.landmarks[1].size:
            return None
        # A field that is sharp enough to see one value alone gives that value's probability.
        A = np.full(values.size, (10 / np.diff(values, append=np.inf).min()) ** 2)
        mixture = Mixture(np.exp(self.part.log_z(A * values, A) - A * values**2 / 2), values, 0 * values)
        b, A = self._fields
        log_z = logsumexp(mixture.posterior(b, A)[0], axis=0)
        return mixture if agree(log_z, self.part.log_z(b, A)) else None

    @cached_property
    def landmarks(self) -> tuple[Array, Array]:
        """From draws: the values that have a probability of their own, and some quantiles of the rest."""
        values, counts = np.unique(self.part.sample(DRAWS, np.random.default_rng(0)), return_counts=True)
        repeated = (counts > 1) & (np.sum(counts > 1) <= MOST_VALUES)
        rest = values[~repeated]
        return values[repeated].astype(float), np.quantile(rest, QUANTILES) if rest.size else rest

    @cached_property
    def strengths(self) -> tuple[float, float] | None:
        """(0, l2) if the prior is one centred Gaussian, whose estimate is that of the penalty L2(l2)."""
        declared = self.part.mixture
        return (0.0, 1 / declared[0][1]) if declared and len(declared) == 1 else None

    @cached_property
    def even(self) -> bool:
        b, A = self._fields
        return bool(self.part.mixture) or agree(self.part.log_z(b, A), self.part.log_z(-b, A))

    @cached_property
    def _fields(self) -> tuple[Array, ...]:
        b = PROBES[np.abs(PROBES[:, 0]) < 30] / np.sqrt(self.second_moment)
        return np.broadcast_arrays(b, np.array([0.1, 3, 30]) / self.second_moment)

    def bends(self, curvature: Array, spread: Array) -> list[Array]:
        """The h around which the estimate changes quickly."""
        if self.strengths:
            return []
        values = self.mixture.means[self.mixture.variances == 0] if self.mixture else self.landmarks[0]
        if self.mixture and values.size == self.mixture.means.size:
            middles, gaps = (values[1:] + values[:-1]) / 2, np.diff(values)
            pairs = zip(middles, gaps, strict=True)
            return [curvature * middle + odds / gap for middle, gap in pairs for odds in SWITCH]
        noise, edges = np.sqrt(np.abs(curvature) + 1 / self.second_moment), (*SPARSE, *-SPARSE)
        return [curvature * value + noise * edge for value in np.union1d(values, [0]) for edge in edges]
