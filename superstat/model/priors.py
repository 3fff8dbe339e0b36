"""Priors: the law of one weight θ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from superstat._base import Array, Part, within


class Prior(Part, ABC):
    """The law of one weight. It need not be symmetric, have mean 0, or have a density.

    A new prior defines the four abstract members below. Message passing and the theory both see it
    through a Gaussian field: Z(b, A) = E exp(bθ − Aθ²/2).

    Attributes
    ----------
    mixture
        ((probability, variance), ...) if the prior is a mixture of centred Gaussians. It is optional, and
        gives closed forms.
    """

    mixture: Any = None

    @property
    @abstractmethod
    def second_moment(self) -> float:
        """E θ², the thesis's r⁰."""

    @abstractmethod
    def log_z(self, b: Array, A: Array) -> Array:
        """ln Z(b, A)."""

    @abstractmethod
    def denoise(self, b: Array, A: Array) -> tuple[Array, Array]:
        """The posterior mean and variance of θ: the first two derivatives of ln Z by b."""

    @abstractmethod
    def sample(self, d: int, rng: np.random.Generator) -> Array:
        """Draw d weights."""


@dataclass(frozen=True)
class GaussianPrior(Prior):
    """θ ~ N(0, ``variance``)."""

    variance: float = within("(0, inf)", default=1.0)

    @property
    def mixture(self) -> tuple[tuple[float, float], ...]:
        return ((1.0, self.variance),)

    @property
    def second_moment(self) -> float:
        return self.variance

    def log_z(self, b: Array, A: Array) -> Array:
        return (b**2 / (A + 1 / self.variance) - np.log1p(A * self.variance)) / 2

    def denoise(self, b: Array, A: Array) -> tuple[Array, Array]:
        variance = np.ones_like(b) / (A + 1 / self.variance)
        return b * variance, variance

    def sample(self, d: int, rng: np.random.Generator) -> Array:
        return np.sqrt(self.variance) * rng.standard_normal(d)


@dataclass(frozen=True)
class GaussBernoulliPrior(Prior):
    """θ ~ N(0, 1) with probability ``density``, and θ = 0 otherwise."""

    density: float = within("(0, 1]")

    @property
    def mixture(self) -> tuple[tuple[float, float], ...]:
        return ((self.density, 1.0), (1 - self.density, 0.0))[: 1 if self.density == 1 else 2]

    @property
    def second_moment(self) -> float:
        return self.density

    def _log_weights(self, b: Array, A: Array) -> tuple[Array, float]:
        """The two terms of Z, in logarithms: θ ≠ 0, then θ = 0."""
        zero = np.log1p(-self.density) if self.density < 1 else -np.inf
        return np.log(self.density) + GaussianPrior().log_z(b, A), zero

    def log_z(self, b: Array, A: Array) -> Array:
        return np.logaddexp(*self._log_weights(b, A))

    def denoise(self, b: Array, A: Array) -> tuple[Array, Array]:
        log_odds = np.subtract(*self._log_weights(b, A))
        mean, active = b / (1 + A), expit(log_odds)
        return active * mean, active * (1 / (1 + A) + expit(-log_odds) * mean**2)

    def sample(self, d: int, rng: np.random.Generator) -> Array:
        return rng.standard_normal(d) * (rng.random(d) < self.density)


@dataclass(frozen=True)
class RademacherPrior(Prior):
    """θ = ±1, with equal chances."""

    @property
    def second_moment(self) -> float:
        return 1.0

    def log_z(self, b: Array, A: Array) -> Array:
        return np.logaddexp(b, -b) - np.log(2) - A / 2

    def denoise(self, b: Array, A: Array) -> tuple[Array, Array]:
        b = b + np.zeros_like(A)
        return np.tanh(b), 4 * expit(2 * b) * expit(-2 * b)  # 1 − tanh², with no cancellation

    def sample(self, d: int, rng: np.random.Generator) -> Array:
        return np.where(rng.random(d) < 0.5, -1.0, 1.0)
