"""A faster rule for a margin loss, when the label is the sign of z plus a mixture of Gaussian noises."""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy.special import ndtr

from superstat._base import Array, Index
from superstat.model._quadrature import UNDERFLOW, add_up, panel_order, panels, sorted_edges
from superstat.theory._records import Conjugates, Overlaps
from superstat.theory.averages.rows import Pairs, average_over_pairs, representable
from superstat.theory.equations import Rows

SIGN_PAIRS, PANELS = 1000, 768  # pairs of a point and a Δ, and panels, that stay in the processor's cache
NARROWEST = 1e-5  # the least spread of ω, over V, that survives rounding in ω = fitted value − V·g


class Margins(Rows):
    """For a built-in loss of the margin yω, on panels that are placed in advance and need no halving.

    By symmetry, the label +1 gives half of each average.
    """

    def conjugates(self, overlaps: Overlaps, digits: float) -> Conjugates:
        if not np.all(overlaps.m > 0):  # the panels suit an estimate that points towards the teacher
            return super().conjugates(overlaps, digits)
        means = partial(self._given_scale, digits)
        return Conjugates(*average_over_pairs(self.setting, overlaps, means, digits, SIGN_PAIRS))

    def _given_scale(self, digits: float, pairs: Pairs) -> Array:
        """The three terms of the row equations, integrated over ω."""
        loss: Any = self.setting.score.part
        noise: Any = self.setting.channel.sign_noise(digits)
        spread, gain, doubt, V = pairs.spread, pairs.gain, pairs.doubt, representable(self.setting, pairs.V)
        far = min(2.15 * np.sqrt(digits + 2), 9)  # standard deviations past which a Gaussian is negligible
        edges = _teacher_edges(noise, spread, gain, doubt, far, digits) + loss._margin_edges(V, spread, far)
        # If the loss allows it, integrate over the fitted value, from which ω follows with no proximal map.
        by_fitted = hasattr(loss, "_at_fitted") and np.all(spread > NARROWEST * np.minimum(V, 1))
        if by_fitted:
            ends = _fitted_edges(loss.prox(np.ones(1), np.array(edges), V), loss._fitted_bends(V))
        else:
            ends = sorted_edges(edges + loss.knots(V), edges[0], edges[-1])
        nodes, weights, running = _rule(panel_order(digits + 0.5))

        def integrals(row: Index, column: Index) -> list[Array]:
            """Over some panels, which run along the last axis because NumPy is fastest there."""
            width = ends[row, column + 1] - ends[row, column]
            x = ends[row, column] + width * nodes[:, None]
            if by_fitted:
                omega, g, curvature = loss._at_fitted(x, V[row])
                stretch = 1 + V[row] * curvature  # dω/dx, which also turns −∂g/∂ω into the curvature
            else:
                g, slope = loss.score(np.ones(1), x, V[row])
                omega, curvature, stretch = x, -slope, 1.0
            # The label's chance Z is the integral of its rise Z·g*, which is far cheaper than Φ at each node.
            at_edge, rise = _teacher(noise, omega * gain[row], doubt[row])
            rise *= stretch
            chance = at_edge + (running @ rise) * (width * gain[row])
            density = np.exp(omega * omega * (-0.5 / spread[row] ** 2))
            chance *= density
            terms = rise * density * g, chance * stretch * g * g, chance * curvature  # of m̂, q̂ and v̂
            return [weights @ term * width for term in terms]

        row, column = np.nonzero(np.diff(ends) > 0)
        blocks = (slice(i, i + PANELS) for i in range(0, row.size or 1, PANELS))
        sums = add_up(np.hstack([integrals(row[at], column[at]) for at in blocks]), row, V.size)
        return sums * (pairs.scale * np.sqrt(2 / np.pi) / spread)


@cache
def _rule(count: int) -> tuple[Array, Array, Array]:
    """0 and the Gauss nodes on [0, 1], their weights, and the matrix that integrates from 0 up to each."""
    nodes, weights = panels(np.array([0.0, 1.0]), count)
    lagrange = np.linalg.inv(legendre.legvander(2 * nodes - 1, count - 1))
    running = legendre.legvander(2 * nodes - 1, count) @ legendre.legint(lagrange, lbnd=-1) / 2
    return np.append(0, nodes), np.append(0, weights), np.pad(running, (1, 0))


def _teacher_edges(
    noise: tuple[Array, Array], spread: Array, gain: Array, doubt: Array, far: float, digits: float
) -> list[Array]:
    """Edges in ω around its Gaussian and the teacher's step. Below the first, the label +1 is negligible."""
    variances, shares = noise
    step = np.sqrt(doubt + variances @ shares) / gain  # the width of the step
    longest = np.sqrt(doubt + min(variances[-1], 2 * digits * (variances @ shares))) / gain  # of its tail
    low, narrow = -far * np.minimum(spread, longest), np.minimum(step, spread)
    edges = [low, -2.5 * narrow, 0 * narrow, 2.5 * narrow, far * narrow]
    edges.append(np.where(step < spread / 2, 3 * spread, low))  # a wider Gaussian needs an edge of its own
    if variances.size > 1:  # a mixture has longer tails
        edges += [-5.5 * step, 11 * step]
    return edges


def _fitted_edges(fitted: Array, bends: list[Array]) -> Array:
    """Sorted edges, from the fitted values at the edges in ω, and the loss's own bends."""
    # Between the second edge and ω = 0, a wide Gaussian may fall over just the first few of many e-folds.
    wide = [np.where(fitted[1] + 2 * past < fitted[2], fitted[1] + past, np.nan) for past in (1.5, 4)]
    return sorted_edges([*fitted, *wide, *bends], fitted[0], fitted[-1])


def _teacher(noise: tuple[Array, Array], mean: Array, doubt: Array) -> tuple[Array, Array]:
    """The chance of the label +1 at each panel's left edge, and at every node its slope in the mean of z."""
    variances, shares = noise
    sharpness = 1 / np.sqrt(doubt + variances[:, None])
    bells = (-0.5 * sharpness**2)[:, None] * mean**2
    np.exp(np.maximum(bells, UNDERFLOW + 10, out=bells), out=bells)  # an underflow is slow
    heights = shares[:, None] / np.sqrt(2 * np.pi) * sharpness
    return shares @ ndtr(mean[0] * sharpness), np.einsum("kp,knp->np", heights, bells)
