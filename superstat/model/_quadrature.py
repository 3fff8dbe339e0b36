"""Quadrature: adaptive panels, and rules for averages over a positive scale, built in u = ln Δ."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from superstat._base import Array, ConvergenceError, Index

LOG_CAP = 230.0  # |ln Δ| at which nodes stop, so that Δ³ is still a float; their weights go on
UNDERFLOW = -690.0  # the logarithm of nearly the least float
BLOCK = 4096  # panels at a time, which bounds the memory

#: From nodes x and weights dx, both (panels, nodes), and each panel's row: the terms, times their weights.
Integrand = Callable[[Array, Array, Index], Array]
Range = tuple[float, float]


class Profile(NamedTuple):
    """Where the density of ln Δ lives."""

    centre: float
    width: float  # of the peak
    straight: Range = (-np.inf, np.inf)  # the density is a power of Δ outside these
    ends: Range = (-np.inf, np.inf)  # of the support
    mass: float = 1.0


@cache
def _legendre(order: int) -> tuple[Array, Array]:
    nodes, weights = legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def panels(edges: Array, order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights between sorted edges, along the last axis."""
    nodes, weights = _legendre(order)
    widths = np.diff(edges)[..., None]
    shape = (*edges.shape[:-1], -1)
    return (edges[..., :-1, None] + widths * nodes).reshape(shape), (widths * weights).reshape(shape)


def sorted_edges(edges: list[Array], low: Array | float, high: Array | float) -> Array:
    """Turn a list of edges into one sorted row for each integral, between two limits. NaN is no edge."""
    return np.sort(np.fmin(np.fmax(edges, low), high).T)


def panel_order(digits: float) -> int:
    """The nodes in one panel. Past 40 digits a finer rule is wanted only in Δ."""
    return int(min(0.6 * digits + 3.8, 27))


def integrate(
    integrand: Integrand, edges: Array, group: Index, importance: Array, digits: float, jumps: bool = False
) -> Array:
    """Integrate each term along each row of sorted ``edges``, halving the panels that are too coarse.

    The rows of one ``group`` will be added up, each times its ``importance``, and only that sum needs the
    ``digits``. Whether it got them is for the caller to judge, by asking again for more. But if the terms may
    have ``jumps`` between the edges, the halving goes on for longer, and raises if that is not enough.
    """
    row, column = np.nonzero(np.diff(edges) > 0)
    left, width = edges[row, column, None], np.diff(edges)[row, column, None]
    nodes, weights, polynomials = _panel_rule(panel_order(digits), jumps)
    most_halvings, most_panels = (60, 100_000) if jumps else (30, 4 * row.size + 300)
    totals = allowed = np.zeros(1)
    for halvings in range(most_halvings + 1):
        blocks = (slice(i, i + BLOCK) for i in range(0, row.size or 1, BLOCK))
        terms = (integrand(left[at] + width[at] * nodes, width[at] * weights, row[at]) for at in blocks)
        sums, last, before = np.moveaxis(np.hstack([term @ polynomials for term in terms]), -1, 0)
        tail = np.abs(last) + np.abs(before)
        size = np.abs(sums) + tail + np.exp(UNDERFLOW)
        if halvings == 0:  # rounding allows 13 digits
            allowed = 10.0 ** -min(digits, 13) * add_up(size * importance[row], group[row], group.max() + 1)
        # If the last Legendre coefficients are a fraction r of a smooth panel, its error is about r².
        error = tail if jumps else tail * (tail / size)
        coarse = np.any(error * importance[row] > allowed[:, group[row]], axis=0)
        if halvings == most_halvings or coarse.sum() >= most_panels:
            if jumps:
                raise ConvergenceError("the average over Δ does not settle: f must be piecewise smooth")
            coarse[:] = False
        totals = totals + add_up(np.where(coarse, 0, sums), row, len(edges))
        if not coarse.any():
            break
        left, half, row = left[coarse], width[coarse] / 2, np.tile(row[coarse], 2)
        left, width = np.vstack([left, left + half]), np.vstack([half, half])
    return totals


def add_up(terms: Array, index: Index, count: int) -> Array:
    """For each term, the sum of the values that share an index."""
    return np.array([np.bincount(index, term, count) for term in terms], dtype=float)


@cache
def _panel_rule(count: int, closed: bool) -> tuple[Array, Array, Array]:
    """Nodes and weights on [0, 1], and there the Legendre polynomials of degree 0 and of the last two."""
    nodes, weights = _legendre(count)
    if closed:  # Lobatto's rule has a node at each end, so it sees a jump that is too near one for Gauss's
        last = legendre.Legendre.basis(count - 1, domain=[0, 1])
        nodes = np.concatenate([[1e-13], last.deriv().roots(), [1 - 1e-13]])
        weights = np.linalg.solve(legendre.legvander(2 * nodes - 1, count - 1).T, np.eye(count)[0])
    degrees = np.array([0, count - 1, count - 2])
    return nodes, weights, legendre.legvander(2 * nodes - 1, count - 1)[:, degrees] * np.sqrt(degrees + 1)


def extent(log_density: Callable[[Array], Array], profile: Profile) -> Range:
    """The interval of u outside which the density underflows."""
    offsets = min(profile.width, 1) * 1.15 ** np.arange(150)
    u = np.clip(profile.centre + np.concatenate([-offsets[::-1], [0], offsets]), *profile.ends)
    alive = np.flatnonzero(log_density(u) > UNDERFLOW)
    return u[max(alive[0] - 1, 0)], u[min(alive[-1] + 1, u.size - 1)]


def grid(profile: Profile, span: Range, reach: Range, digits: float, cuts: Sequence) -> tuple[Array, Array]:
    """Nodes u and weights du over ``span``, for a kernel that is a power of Δ outside ``reach``.

    The trapezoid rule converges geometrically on the whole line. Where both the density and the kernel
    are powers, the nodes spread out exponentially, so that no tail is ever cut off.
    """
    left = max(min(profile.straight[0], reach[0]) - 2, span[0] - 40)
    right = min(max(profile.straight[1], reach[1]) + 2, span[1] + 40)
    if cuts or np.isfinite(profile.ends).any():  # an edge or a jump spoils the trapezoid rule
        start, stop = max(left, span[0]), min(right, span[1])
        count = int(np.ceil((stop - start) / min(2, 3 * profile.width)))
        far = 2.0 ** np.arange(1, 40)
        edges = np.concatenate([start - far, np.linspace(start, stop, max(count, 1) + 1), stop + far, cuts])
        return panels(np.unique(np.clip(edges, *span)), int(digits) + 2)
    step = 1 / np.hypot((digits + 1.5) / 3.9, np.sqrt(digits + 1) / 2.6 / profile.width)
    start = max(span[0], left - np.log(2 + max(left - span[0], 0)))
    stop = min(span[1], right + np.log(2 + max(span[1] - right, 0)))
    first, last = np.floor((start - profile.centre) / step), np.ceil((stop - profile.centre) / step)
    t = profile.centre + step * np.arange(first, last + 1)
    up, down = np.exp(t - right), np.exp(left - t)
    return t + up - down, step * (1 + up + down)


def compress(values: Array, weights: Array, digits: float, cuts: Sequence[float] = ()) -> tuple[Array, Array]:
    """Replace many atoms by the Gauss rule of their own distribution, in panels of u that span no cut."""
    order = int(digits) + 2
    if values.size <= order:
        return values, weights
    u = np.log(values)
    near_cut = 1e-9 * np.array([[-1], [1]]) + cuts  # an atom on a cut is a panel of its own
    panel = (u - u[0]) // 2 + np.searchsorted(np.sort(near_cut, None), u)
    starts = np.flatnonzero(np.diff(panel)) + 1
    parts = np.split(np.array([u, weights]), starts, axis=1)
    nodes, weights = np.hstack([_gauss_rule(nodes, shares, order) for nodes, shares in parts])
    return np.exp(nodes), weights


def _gauss_rule(u: Array, weights: Array, order: int) -> tuple[Array, Array]:
    """Golub and Welsch's construction: the eigenvalues of u, among the polynomials below this degree."""
    if u.size <= order:
        return u, weights
    polynomials = legendre.legvander(2 * (u - u[0]) / (np.ptp(u) or 1) - 1, order - 1)
    basis = np.linalg.qr(np.sqrt(weights)[:, None] * polynomials).Q
    nodes, vectors = np.linalg.eigh((basis.T * u) @ basis)
    return nodes, weights.sum() * vectors[0] ** 2
