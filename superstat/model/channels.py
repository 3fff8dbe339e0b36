"""Channels: the law of a label y, given the teacher's field z = θ*·x."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr

from superstat._base import Array, Part, within
from superstat.model.law import Law
from superstat.model.scales import Constant
from superstat.model.scipy_law import as_law


class Noise(NamedTuple):
    """Gaussian noise of variance ``variance`` × s × Δ^``power``, with s drawn from ``law``."""

    variance: float
    law: Law = Constant()
    power: float = 0.0

    @property
    def fixed(self) -> float | None:
        """``variance`` × s if s never varies, else None."""
        if self.variance == 0:
            return 0.0
        values = self.law._atoms[0]
        constant = self.law._profile is None and values[0] == values[-1]
        return self.variance * values[0] if constant else None


class Channel(Part, ABC):
    """The law P(y | z) of a label.

    A new channel defines the three abstract methods below. Message passing and the theory both see it
    through a Gaussian field: Z(y, ω, V) = E P(y | z) over z ~ N(ω, V). The argument ``scale`` is each
    row's Δ, for a channel whose noise depends on it.

    No symmetry is assumed. Z is a probability at a label that has one of its own, and a density elsewhere.

    Attributes
    ----------
    binary
        Whether labels are ±1.
    label_values, label_range
        Where other labels lie: those with a probability of their own, and the (low, high) of those with a
        density. Both are read from draws unless they are set. Counts need neither, however large they get.
    noise
        Optional, for closed forms: a :class:`Noise`, if y is z plus a mixture of Gaussians,
        or the sign of z plus one Gaussian.
    """

    binary: ClassVar[bool] = False
    label_values: ClassVar[Sequence[float] | None] = None
    label_range: ClassVar[tuple[float, float] | None] = None
    noise: Any = None

    @abstractmethod
    def log_z(self, y: Array, omega: Array, V: Array, scale: Array | float = 1.0) -> Array:
        """ln Z(y, ω, V)."""

    @abstractmethod
    def denoise(self, y: Array, omega: Array, V: Array, scale: Array | float = 1.0) -> tuple[Array, Array]:
        """The first two derivatives of ln Z by ω: the thesis's f_out, and its slope."""

    @abstractmethod
    def sample(self, z: Array, scale: Array, rng: np.random.Generator) -> Array:
        """Draw a label for each z."""

    @property
    def labels(self) -> tuple[tuple[float, ...], tuple[float, float] | None]:
        """The labels that have a probability of their own, and the range of the others, if there are any."""
        if self.binary:
            return (1.0, -1.0), None
        declared = () if self.label_values is None else tuple(map(float, self.label_values))
        if self.noise or self.label_range:
            return declared, self.label_range or (-np.inf, np.inf)
        rng = np.random.default_rng(0)
        y = self.sample(rng.standard_normal(3000) * np.repeat([0.3, 1, 3], 1000), np.ones(3000), rng)
        seen, counts = np.unique(y, return_counts=True)
        values = declared or tuple(map(float, seen[(counts > 1) | (counts.mean() > 10)]))
        others = y[~np.isin(y, values)]
        if np.all(others == np.round(others)):
            return values, None
        ends = (*values, 0.0)  # a density can stop at 0, or at a label where it is censored
        low = max((end for end in ends if end <= others.min()), default=-np.inf)
        return values, (low, min((end for end in ends if end >= others.max()), default=np.inf))

    @property
    def even(self) -> bool:
        """Whether z and −z give the same labels, so that θ* can be learnt only up to its sign."""
        z, ones = np.geomspace(0.03, 30, 12), np.ones(12)
        y = self.sample(z, ones, np.random.default_rng(0))
        return bool(np.allclose(self.log_z(y, z, z * z, ones), self.log_z(y, -z, z * z, ones), 1e-9, 1e-9))

    def gaussian_noise(self, scale: Array) -> Array | None:
        """Each row's noise variance if y is z plus Gaussian noise, else None."""
        noise = self.noise
        if self.binary or noise is None or noise.fixed is None:
            return None
        return noise.fixed * np.asarray(scale) ** noise.power


def _mixture(square: Array, precision: Array, weights: Array) -> list[Array]:
    """ln Z, and the precision's posterior mean and variance, under a mixture of Gaussians with these weights.

    Each row has several squared residuals (index k), and a precision for each Gaussian (index s).
    """
    least = precision.min(1, keepdims=True)  # measured from the widest Gaussian, no exponent is positive
    terms = np.exp(np.einsum("nk,ns->nks", square, (least - precision) / 2))
    weights = weights * np.sqrt(precision / least)
    powers = np.array([weights, weights * precision, weights * precision**2])
    total, first, second = (terms @ powers.transpose(1, 2, 0)).transpose(2, 0, 1)
    log_z, mean = np.log(total) + (np.log(least / (2 * np.pi)) - square * least) / 2, first / total
    return [log_z, mean, second / total - mean**2]


@dataclass(frozen=True, repr=False)
class Linear(Channel):
    """y = z + noise, of variance ``noise_var`` × s × Δ^``noise_power``.

    ``noise_var`` is the thesis's σ². Each label draws its own s from the law ``noise_scale``, so that an
    inverse-Gamma law gives Student-t noise. ``noise_power`` runs from 0, as in the thesis, to 2.
    """

    noise_var: float = within("[0, inf)")
    noise_scale: Law = Constant()
    noise_power: float = within("[0, 2]", default=0.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "noise_scale", as_law("noise_scale", self.noise_scale, "InverseGamma(1.5)"))

    def __repr__(self) -> str:
        scale = "" if self.noise_scale == Constant() else f", noise_scale={self.noise_scale}"
        power = f", noise_power={self.noise_power}" if self.noise_power else ""
        return f"{type(self).__name__}(noise_var={self.noise_var}{scale}{power})"

    @property
    def noise(self) -> Noise:
        return Noise(self.noise_var, self.noise_scale, self.noise_power)

    def _posterior(self, r: Array, V: Array, scale: Array | float) -> tuple[Array, Array, Array]:
        """ln Z, and the mean and variance of the precision 1/(V + noise), given the residual r."""
        growth = np.asarray(scale) ** self.noise_power
        if self.noise.fixed is not None:
            precision = 1 / (V + self.noise.fixed * growth)
            log_z = (np.log(precision / (2 * np.pi)) - r**2 * precision) / 2
            return log_z, precision * np.ones_like(r), np.zeros_like(r)
        return self._over_noise_scales(r, *np.broadcast_arrays(V, self.noise_var * growth))

    def _over_noise_scales(self, r: Array, V: Array, unit: Array) -> tuple[Array, Array, Array]:
        """The same for noise of variance ``unit`` × s, laid out in rows of residuals that share one V."""
        shape = np.broadcast_shapes(np.shape(r), V.shape)
        rows = (*shape[:-1], 1) if V.shape[-1:] == (1,) else shape
        V, unit = (np.broadcast_to(x, rows).reshape(-1, 1) for x in (V, unit))
        square = np.broadcast_to(r**2, shape).reshape(len(V), shape[-1] if rows != shape else 1)
        # A residual needs values of s up to its own size, so only the outliers pay for a long rule.
        needed = np.clip(np.nan_to_num((V + square) / unit).max(1), 1, 1e100)
        reaches, result = 4 * np.ceil(np.log(needed) / 4), np.empty((3, *square.shape))
        for reach in np.unique(reaches):
            at = np.flatnonzero(reaches == reach)
            s, weights = self.noise_scale._noise_rule(np.min(V[at] / unit[at]), reach)
            pieces = min(at.size * square.shape[1] * s.size // 100_000 + 1, at.size)  # each fits a cache
            for part in np.array_split(at, pieces):
                result[:, part] = _mixture(square[part], 1 / (V[part] + unit[part] * s), weights)
        return result[0].reshape(shape), result[1].reshape(shape), result[2].reshape(shape)

    def log_z(self, y: Array, omega: Array, V: Array, scale: Array | float = 1.0) -> Array:
        return self._posterior(np.subtract(y, omega), V, scale)[0]

    def denoise(self, y: Array, omega: Array, V: Array, scale: Array | float = 1.0) -> tuple[Array, Array]:
        r = np.subtract(y, omega)
        _, precision, spread = self._posterior(r, V, scale)
        return r * precision, r**2 * spread - precision

    def sample(self, z: Array, scale: Array, rng: np.random.Generator) -> Array:
        gaussian, source = rng.spawn(2)  # two streams, so that more rows keep the earlier ones
        variance = self.noise_var * self.noise_scale.sample(len(z), source) * scale**self.noise_power
        return z + np.sqrt(variance) * gaussian.standard_normal(len(z))


@dataclass(frozen=True)
class Probit(Channel):
    """y = sign(z + noise), with Gaussian noise of variance ``noise_var``, the thesis's σ²."""

    noise_var: float = within("[0, inf)")
    binary: ClassVar[bool] = True

    @property
    def noise(self) -> Noise:
        return Noise(self.noise_var)

    def log_z(self, y: Array, omega: Array, V: Array, scale: Array | float = 1.0) -> Array:
        return log_ndtr(y * omega / np.sqrt(V + self.noise_var))

    def denoise(self, y: Array, omega: Array, V: Array, scale: Array | float = 1.0) -> tuple[Array, Array]:
        spread = np.sqrt(V + self.noise_var)
        margin = y * omega / spread
        hazard = np.sqrt(2 / np.pi) / erfcx(-margin / np.sqrt(2))  # φ/Φ, finite at any margin
        curvature = hazard * (hazard + margin)
        if np.any(margin < -300):  # there the sum cancels, so take its series
            far = 1 / np.minimum(margin, -300.0) ** 2
            curvature = np.where(margin < -300, 1 - far + 6 * far**2, curvature)
        return y * hazard / spread, -curvature / spread**2

    def sample(self, z: Array, scale: Array, rng: np.random.Generator) -> Array:
        return np.where(z + np.sqrt(self.noise_var) * rng.standard_normal(len(z)) < 0, -1.0, 1.0)
