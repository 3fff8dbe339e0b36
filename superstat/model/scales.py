"""Laws of the scale Δ, each given by a formula."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln, poch

from superstat._base import Array, real, within
from superstat.model._quadrature import Profile
from superstat.model.law import Law

POINT = 1e-7  # a peak this narrow in ln Δ is a point mass, to 14 digits


class _Peak(Law):
    """A law with one peak, known through the density of ln Δ."""

    _peak: Any  # its Profile

    @cached_property
    def _profile(self) -> Profile | None:
        return self._peak if self._peak.width > POINT else None

    @property
    def point_masses(self) -> dict[float, float]:
        return {} if self._profile else {self.mean: 1.0}

    def pdf(self, x: Array) -> Array:
        x = np.asarray(x, dtype=float)
        if self._profile is None:
            return np.zeros_like(x)
        inside = (x > 0) & (x < np.inf)
        u = np.log(np.where(inside, x, 1))
        return np.where(inside, np.exp(self._log_density(u) - u), 0.0)


def _gamma_moment(shape: float, k: float, rate: float) -> float:
    """E (G/rate)ᵏ for a standard Gamma variable G."""
    with np.errstate(all="ignore"):
        exact = poch(shape, k) / np.power(rate, k) if k > 0 else np.power(rate, -k) / poch(shape + k, -k)
        in_logarithms = np.exp(gammaln(shape + k) - gammaln(shape) - k * np.log(rate))
    return float(exact if 0 < exact < np.inf else in_logarithms)


def _log_gamma_density(u: Array, shape: float) -> Array:
    """The log density of u = ln G, for a Gamma variable G of mean 1."""
    if shape > 300:  # Stirling's series, where the three large terms cancel
        constant = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape) + 1 / (360 * shape**3)
    else:
        constant = shape * np.log(shape) - shape - gammaln(shape)
    return constant - shape * (np.expm1(np.minimum(u, 600)) - u)


@dataclass(frozen=True)
class Constant(_Peak):
    """Δ = ``value`` always: Gaussian covariates."""

    value: float = within("(0, inf)", default=1.0)

    @property
    def _peak(self) -> Profile:
        return Profile(np.log(self.value), 0)

    def moment(self, k: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.power(self.value, k))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return np.full(n, self.value)


@dataclass(frozen=True, init=False, repr=False)
class InverseGamma(_Peak):
    """ρ(Δ) = bᵃ Δ⁻ᵃ⁻¹ exp(−b/Δ) / Γ(a): Student-t covariates with 2a degrees of freedom.

    E Δ is infinite for a tail index a ≤ 1, and a = ``inf`` gives Gaussian covariates. By default b is the
    thesis's: a − 1 for a > 1, so that E Δ = 1, and otherwise 1.

    Examples
    --------
    >>> InverseGamma(3).mean, InverseGamma(0.5).mean
    (1.0, inf)
    """

    a: float
    b: float

    def __init__(self, a: float, b: float | None = None) -> None:
        a = real("a", a, "(0, inf]")
        b = b if b is not None else a - 1 if a > 1 else 1.0
        if a == np.inf and b != np.inf:
            raise ValueError(f"b must be None when a is inf, got {b}: use Constant for another variance")
        object.__setattr__(self, "a", a)
        object.__setattr__(self, "b", real("b", b, "(0, inf)") if a < np.inf else a)

    def __repr__(self) -> str:
        b = "" if self.b == InverseGamma(self.a).b else f", b={self.b}"
        return f"{type(self).__name__}(a={self.a}{b})"

    @property
    def tail(self) -> tuple[float, float] | None:
        if self._profile is None:
            return None
        with np.errstate(over="ignore"):
            return self.a, float(np.exp(self.a * np.log(self.b) - gammaln(self.a + 1)))

    @property
    def _peak(self) -> Profile:
        if self.a == np.inf:
            return Profile(0, 0)
        return Profile(np.log(self.b / self.a), self.a**-0.5, straight=(-np.inf, np.log(self.b)))

    def _log_density(self, u: Array) -> Array:
        return _log_gamma_density(self._peak.centre - u, self.a)

    def moment(self, k: float) -> float:
        if self.a == np.inf:
            return 1.0
        return _gamma_moment(self.a, -k, self.b) if k < self.a else np.inf

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return np.ones(n) if self.a == np.inf else self.b / rng.standard_gamma(self.a, n)


@dataclass(frozen=True)
class Gamma(_Peak):
    """ρ(Δ) ∝ Δᵏ⁻¹ exp(−kΔ), with k = ``shape``. Its mean is 1, and k = 1 gives Laplace covariates."""

    shape: float = within("(0, inf)")

    @property
    def _peak(self) -> Profile:
        return Profile(0, self.shape**-0.5, straight=(-np.log(self.shape), np.inf))

    def _log_density(self, u: Array) -> Array:
        return _log_gamma_density(u, self.shape)

    def moment(self, k: float) -> float:
        return _gamma_moment(self.shape, k, self.shape) if k > -self.shape else np.inf

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.standard_gamma(self.shape, n) / self.shape


@dataclass(frozen=True)
class LogNormal(_Peak):
    """ln Δ is Gaussian, with standard deviation ``sigma`` and the mean that makes E Δ = 1."""

    sigma: float = within("[0, 10]")

    @property
    def _peak(self) -> Profile:
        return Profile(-(self.sigma**2) / 2, self.sigma)

    def _log_density(self, u: Array) -> Array:
        return -(((u - self._peak.centre) / self.sigma) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * self.sigma)

    def moment(self, k: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(k * (k - 1) * self.sigma**2 / 2))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.lognormal(self._peak.centre, self.sigma, n)
