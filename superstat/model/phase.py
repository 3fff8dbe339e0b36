"""The channel of phase retrieval, and what its labels tell a Bayes-optimal student."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import expit, ndtr

from superstat._base import Array, within
from superstat.model._quadrature import panels
from superstat.model.channels import Channel

LOG_X = 3 * np.sinh(np.linspace(-3.2, 3.8, 200))  # a table's points: beyond them it is level, to rounding


@dataclass(frozen=True)
class PhaseRetrieval(Channel):
    """y = |z + noise|, with Gaussian noise of variance ``noise_var``.

    The labels cannot tell θ* from −θ*, so errors are measured up to that global sign.
    """

    noise_var: float = within("[0, inf)")
    label_range: ClassVar[tuple[float, float]] = (0.0, np.inf)

    def log_z(self, y: Array, omega: Array, V: Array, scale: Array | float = 1.0) -> Array:
        variance = V + self.noise_var
        either_sign = np.logaddexp(-((y - omega) ** 2) / (2 * variance), -((y + omega) ** 2) / (2 * variance))
        return np.where(y >= 0, either_sign - np.log(2 * np.pi * variance) / 2, -np.inf)

    def denoise(self, y: Array, omega: Array, V: Array, scale: Array | float = 1.0) -> tuple[Array, Array]:
        variance = V + self.noise_var
        evidence = y * omega / variance  # half the log odds that the lost sign was +
        doubt = 4 * expit(2 * evidence) * expit(-2 * evidence)  # 1 − tanh², with no cancellation
        return (y * np.tanh(evidence) - omega) / variance, (y**2 * doubt / variance - 1) / variance

    def sample(self, z: Array, scale: Array, rng: np.random.Generator) -> Array:
        return np.abs(z + np.sqrt(self.noise_var) * rng.standard_normal(len(z)))

    def _information(self, scale: Array, q: Array, error: Array) -> Array:
        """Δ·E g². The noise merges with the doubt about z, which leaves only x = Δq/(σ² + Δε)."""
        doubt = self.noise_var / scale + error
        return _look_up(q / doubt, _information_shape) * q / (doubt + q) / doubt

    def _entropy(self, scale: Array, q: Array, error: Array) -> Array:
        """−E ln Z: the entropy of z plus noise, less that of its sign."""
        doubt = self.noise_var / scale + error
        sign = _look_up(q / doubt, _lost_sign) / np.sqrt(1 + q / doubt)
        return (1 + np.log(2 * np.pi * scale * doubt)) / 2 - sign

    def _label_moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The mean and the variance of a folded normal law, written so that nothing cancels."""
        size, width = np.abs(mean), np.sqrt(variance + self.noise_var)
        bell = np.exp(-((size / width) ** 2) / 2) / np.sqrt(2 * np.pi)
        excess = np.where(width > 0, 2 * (width * bell - size * ndtr(-size / width)), 0)
        return size + excess, width**2 - excess * (2 * size + excess)


def _folded(x: Array) -> tuple[Array, Array, Array]:
    """Nodes ω ~ N(0, x) and ξ ~ N(0, 1), and their weights. The label is |ω + ξ|."""
    spread, edges = np.sqrt(x)[:, None], np.array([0, 0.5, 1, 2, 3, 4.5, 6, 8.5])
    omega, mass = panels(np.sort(np.hstack([spread * edges, np.minimum(spread, 1) * edges[2:]])), 8)
    xi = np.arange(-7, 7.1, 0.2)
    weights = (mass * np.exp(-((omega / spread) ** 2) / 2) / spread)[..., None] * np.exp(-(xi**2) / 2)
    return omega[..., None], xi, weights * 0.2 / np.pi


def _information_shape(x: Array) -> Array:
    omega, xi, weights = _folded(x)
    sign = np.tanh((omega + xi) * omega)  # the posterior mean of the lost sign
    return (1 + 1 / x) * np.sum(weights * (xi * sign - omega * (1 - sign)) ** 2, axis=(1, 2))


def _lost_sign(x: Array) -> Array:
    """The entropy of the lost sign, in units that make it level off."""
    omega, xi, weights = _folded(x)
    return np.sqrt(1 + x) * np.sum(weights * np.logaddexp(0, -2 * (omega + xi) * omega), axis=(1, 2))


def _look_up(x: Array, shape: Callable) -> Array:
    """A function of x that levels off at both ends, read from a table."""
    return table(shape)(np.clip(np.log(x), LOG_X[0], LOG_X[-1]))


@cache
def table(shape: Callable) -> Callable:
    return make_interp_spline(LOG_X, shape(np.exp(LOG_X)), k=9)
