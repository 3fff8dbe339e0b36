"""The average over one weight: its eigenvalue Λ, its true value θ*, and the noise ξ in its field.

One integral over the field h is enough, since the teacher's prior gives both the density of h and the
posterior of θ* given h.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from superstat._base import Array, Index
from superstat.model._quadrature import integrate, sorted_edges
from superstat.theory._records import Conjugates, Setting
from superstat.theory.accuracy import AGREEMENT, is_one, weighted
from superstat.theory.parts.denoisers import PriorDenoiser

PEAK = np.array([-9, -6, -3.6, -1.7, 0, 1.7, 3.6, 6, 9])  # panel edges that give a Gaussian all its digits
WIDE = (1, 2.5, 5, 9, 16, 30, 80, 400)  # and for a prior that may have a heavy tail, in root mean squares
FIELD_MASS = AGREEMENT / 100  # how far from 1 the mass of the field may be
CANCELLED = 0.01  # a difference this much smaller than its terms has lost two digits
AT_ONCE = 300  # integrals


class Weight(NamedTuple):
    """Weights at the nodes of a quadrature."""

    point: Index  # which of the conjugates it feels
    eigenvalue: Array  # Λ
    h: Array
    curvature: Array  # Λv̂
    truth: Array  # the mean of θ*, given h
    doubt: Array  # and its variance

    def square_error(self, estimate: Array) -> Array:
        """E (θ̂ − θ*)², given h."""
        return (estimate - self.truth) ** 2 + self.doubt


def average_over_weights(setting: Setting, conjugates: Conjugates, terms: Callable, digits: float) -> Array:
    """The mean of each term over the directions with Λ > 0. It is NaN where the quadrature fails."""
    count, seen = conjugates.m_hat.size, 1 - setting.spectrum.null
    batches = np.array_split(range(count), min(count * setting.spectrum.values.size // AT_ONCE + 1, count))
    *means, mass, size = np.hstack([_over_fields(setting, conjugates, at, terms, digits) for at in batches])
    resolved = is_one(mass / seen, digits, FIELD_MASS)
    resolved &= is_one(size / seen / setting.prior.second_moment, digits - 1, 10 * FIELD_MASS)
    return np.where(resolved, means, np.nan).reshape(-1, *conjugates.m_hat.shape)


def missed(
    setting: Setting, conjugates: Conjugates, m: Array, q: Array, error: Array, digits: float
) -> Array:
    """r₀ − m²/q, the error of the best multiple of θ̂. A second pass finds it where rounding would not."""
    if setting.additive or setting.matched:  # the first has no use for it, and in the second m = q
        return error
    gain = np.where(q > 0, m / q, 0)
    result = error - (q - m) * (1 - gain)
    if np.all(result > CANCELLED * np.maximum(error, q)):
        return result

    def terms(weight: Weight) -> list[Array]:
        best = gain.ravel()[weight.point] * setting.denoiser(weight.h, weight.curvature)[0]
        return [weight.eigenvalue * weight.square_error(best)]

    return average_over_weights(setting, conjugates, terms, digits)[0]


def _over_fields(
    setting: Setting, conjugates: Conjugates, points: Index, terms: Callable, digits: float
) -> Array:
    """The terms' means at some points, and then the prior's mass and second moment, as controls."""
    prior, (values, shares, _) = setting.prior, setting.spectrum
    point, eigenvalue = np.repeat(points, values.size), np.tile(values, points.size)
    m_hat, q_hat, v_hat = (x.ravel()[point] * eigenvalue for x in conjugates)

    def integrand(h: Array, weight: Array, index: Index) -> Array:
        at = index[:, None]
        signal, noise = m_hat[at], q_hat[at]
        truth, doubt = prior(h * (signal / noise), signal**2 / noise)
        density = _density(prior, h, signal, noise)
        values = terms(Weight(point[at], eigenvalue[at], h, v_hat[at], truth, doubt))
        return weighted([*values, np.ones(1), truth**2 + doubt], weight * density, density * np.sqrt(noise))

    bulk = _bulk(prior, m_hat, q_hat)
    bends = setting.denoiser.bends(v_hat, np.sqrt(m_hat**2 * prior.second_moment + q_hat))
    limit = np.max(np.abs(bulk), axis=0) * 4
    table = sorted_edges(bulk + bends, -limit, limit)
    totals = integrate(integrand, table, point - points[0], np.tile(shares, points.size), digits)
    return totals.reshape(len(totals), points.size, -1) @ shares


def _density(prior: PriorDenoiser, h: Array, m_hat: Array, q_hat: Array) -> Array:
    """The density of h = m̂θ* + √q̂·ξ."""
    if prior.mixture is None:
        log_z = prior.part.log_z(*np.broadcast_arrays(h * (m_hat / q_hat), m_hat**2 / q_hat))
        return np.exp(log_z - h**2 / (2 * q_hat)) / np.sqrt(2 * np.pi * q_hat)
    density = np.zeros_like(h)
    for share, mean, variance in zip(*prior.mixture, strict=True):
        total = m_hat**2 * variance + q_hat
        density += np.exp((h - m_hat * mean) ** 2 * (-0.5 / total)) * (share / np.sqrt(2 * np.pi * total))
    return density


def _bulk(prior: PriorDenoiser, m_hat: Array, q_hat: Array) -> list[Array]:
    """Panel edges that follow the density of h."""
    if prior.mixture:
        peaks = zip(prior.mixture.means, prior.mixture.variances, strict=True)
        return [m_hat * mean + np.sqrt(m_hat**2 * s + q_hat) * edge for mean, s in peaks for edge in PEAK]
    values, quantiles = prior.landmarks
    points = [*values, *quantiles[:1], *quantiles[-1:]]  # a density may jump at its ends
    edges = [m_hat * value + np.sqrt(q_hat) * edge for value in points for edge in PEAK]
    wide = np.sqrt(m_hat**2 * prior.second_moment + q_hat)
    edges += [sign * wide * edge for edge in WIDE for sign in (-1, 1)]
    return edges + [m_hat * quantile for quantile in quantiles]
