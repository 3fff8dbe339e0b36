"""ψ = q̂/α = E Δ g*², all that a Bayes-optimal student needs of a row: Δ times its Fisher information.

For these channels the average over the label depends on one ratio alone, and is tabulated once.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import log_ndtr

from superstat._base import Array
from superstat.contracts import closed_form
from superstat.theory._records import Overlaps
from superstat.theory.accuracy import EXACT
from superstat.theory.averages.scales import average_closed_form
from superstat.theory.equations import Rows


class Tabulated(Rows):
    """The sign of z plus Gaussian noise, or a built-in channel that has tables of its own."""

    exact = True

    def information(self, overlaps: Overlaps, digits: float) -> Array:
        return self._average(closed_form(self.setting.channel.part, "_information") or self._probit, overlaps)

    def cost(self, overlaps: Overlaps) -> Array:
        entropy = closed_form(self.setting.channel.part, "_entropy")
        if entropy and np.array_equal(overlaps.chi, overlaps.error):  # away from a solution it is no entropy
            return self._average(entropy, overlaps)
        return super().cost(overlaps)

    def _average(self, table: Callable, overlaps: Overlaps) -> Array:
        return average_closed_form(self.setting, lambda x, at: [table(x, at.q, at.error)], overlaps, EXACT)[0]

    def _probit(self, scale: Array, q: Array, error: Array) -> Array:
        doubt = (self.noise.fixed or 0) * scale ** (self.noise.power - 1) + error
        inverse = 1 / (doubt + q)
        t, total = 2 * q * inverse - 1, np.zeros_like(doubt)
        for coefficient in probit_shape().coef[::-1]:  # Horner's rule, in place
            total *= t
            total += coefficient
        return total * np.sqrt(inverse / doubt)


@cache
def probit_shape() -> Polynomial:
    """G(t²) = E H(tξ)/√(2π) with H = φ/(Φ(1 − Φ)), which is all that is left of the average over ω."""
    xi = np.arange(-9, 9.1, 0.25)

    def exact(t2: Array) -> Array:
        x = np.sqrt(t2)[:, None] * xi
        return np.exp(-(x**2 + xi**2) / 2 - log_ndtr(x) - log_ndtr(-x)).sum(1) * 0.25 / (2 * np.pi) ** 1.5

    return Chebyshev.interpolate(exact, 18, [0, 1]).convert(domain=[0, 1], kind=Polynomial)
