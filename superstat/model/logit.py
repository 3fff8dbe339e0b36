"""The logistic channel, as a mixture of probit channels."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.special import erfcx

from superstat._base import Array
from superstat.model._quadrature import _gauss_rule
from superstat.model.channels import Channel


@cache
def logistic_variances(order: int = 14) -> tuple[Array, Array]:
    """Variances v and their probabilities, such that 1/(1 + e⁻ᶻ) = E Φ(z/√v).

    Logistic noise is Gaussian noise whose variance has the density Σ (−1)ᵏ⁺¹ k² exp(−k²v/2). This is the
    Gauss rule of that density, in ln v.
    """
    log_v, k = np.arange(-1.8, 5, 0.02), np.arange(1, 40)[:, None]
    density = np.sum((-1.0) ** (k + 1) * k**2 * np.exp(log_v - k**2 * np.exp(log_v) / 2), axis=0)
    nodes, weights = _gauss_rule(log_v, density / density.sum(), order)
    return np.exp(nodes), weights


@dataclass(frozen=True)
class Logit(Channel):
    """Labels ±1 with P(y | z) = 1/(1 + exp(−yz)): the model behind logistic regression."""

    binary: ClassVar[bool] = True
    _sign_noise = staticmethod(logistic_variances)

    def log_z(self, y: Array, omega: Array, V: Array, scale: Array | float = 1.0) -> Array:
        return _log_z_and_slopes(y * omega, V)[0]

    def denoise(self, y: Array, omega: Array, V: Array, scale: Array | float = 1.0) -> tuple[Array, Array]:
        _, slope, curvature = _log_z_and_slopes(y * omega, V)
        return y * slope, curvature

    def sample(self, z: Array, scale: Array, rng: np.random.Generator) -> Array:
        return np.where(z + rng.logistic(size=len(z)) < 0, -1.0, 1.0)


def _log_z_and_slopes(margin: Array, V: Array) -> tuple[Array, Array, Array]:
    """ln Z and its first two derivatives by the margin w = yω."""
    # A few Gaussians cannot follow the exponential tail, but Z(w) = exp(w + V/2)·Z(−w − V) avoids it.
    mirrored = margin < -V / 2
    w = np.where(mirrored, -margin - V, margin)
    variances, weights = logistic_variances()
    widest = V + variances[-1]
    tail = first = second = 0.0  # Z(−|w|), Z′ and −Z″/w, each over the widest Gaussian's exp(exponent)
    for variance, weight in zip(variances, weights, strict=True):
        precision = 1 / (V + variance)
        term = weight * np.exp(w * w * ((variance - variances[-1]) * precision / widest / 2))
        tail = tail + term * erfcx(np.abs(w) * np.sqrt(precision / 2)) / 2
        term *= np.sqrt(precision / (2 * np.pi))
        first, second = first + term, second + term * precision
    exponent = -w * w / widest / 2
    size = np.exp(exponent)
    log_z = np.where(w < 0, exponent + np.log(tail), np.log1p(-size * tail))
    inverse = np.where(w < 0, 1 / tail, size / (1 - size * tail))
    slope = first * inverse
    # Far on the wrong side the two terms cancel, and the curvature is that of the Gaussian field alone.
    curvature = np.where((w < 0) & (exponent < -2e7), -1 / widest, -w * second * inverse - slope**2)
    return np.where(mirrored, margin + V / 2 + log_z, log_z), np.where(mirrored, 1 - slope, slope), curvature
