"""The average over a row's scale Δ, which is cut off at neither end."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from superstat._base import Array, Mask
from superstat.model import Law
from superstat.theory._records import Overlaps, Setting
from superstat.theory.accuracy import AGREEMENT, EXACT, FAR, NEGLIGIBLE, ROUGH

PAIRS = 10_000  # of a point and a Δ at a time, for terms in closed form
OUT = np.array([30, 45, 60])  # how far past the reach, in ln Δ, a term is probed for its power
USUAL = 1e3  # nested integrals cost too much to follow a channel's own changes past this Δ and its inverse
#: From Δ, its weights, and the state as columns: a list of terms, each of shape (points, Δ).
Kernel = Callable[..., Sequence[Array] | Array]


def reach(setting: Setting, overlaps: Overlaps) -> tuple[float, float]:
    """The range of Δ outside which a row's terms are powers of Δ."""
    channel, score = setting.channel, setting.score
    _, q, chi, error, missed = overlaps
    spread = error if setting.additive else q + missed  # the variance of y − ω, or of ω, over Δ
    variances = [chi, spread] if setting.additive else [chi, spread, missed]
    levels = [*channel.levels, *score.levels] or [1.0]
    scales: Any = [level / variance for level in (min(levels), max(levels)) for variance in variances]
    if setting.minimizes and not setting.linear_score:
        # A loss of slope δ fits a row exactly once δV outgrows the residual.
        scales += [spread / (level * chi**2) for level in (min(score.levels), max(score.levels))]
    own = np.array([*channel.scale_range, *score.scale_range])
    scales = np.append(scales, own.clip(1 / USUAL, USUAL) if setting.nested else own)
    return np.fmin.reduce(scales, initial=np.inf), np.fmax.reduce(scales, initial=0)


def average_closed_form(
    setting: Setting, terms: Callable, overlaps: Overlaps, digits: float, size: int = PAIRS
) -> Array:
    """E terms(Δ, overlaps), for a row's terms that have been averaged over all but Δ."""

    def kernel(scale: Array, _: Array, *state: Array) -> list[Array]:
        return terms(scale, Overlaps(*state))

    ends, growing = reach(setting, overlaps), setting.uses_scale
    return average_over_scales(setting.law, kernel, overlaps, ends, digits, size=size, growing=growing)


def average_over_scales(
    law: Law,
    kernel: Kernel,
    state: Sequence[Array],
    reach: tuple[float, float],
    digits: float,
    *,
    size: int = PAIRS,
    growing: bool = False,
) -> Array:
    """E kernel(Δ) for each term and each point of the state, about ``size`` pairs of point and Δ at a time.

    Past the ``reach`` a term is taken to be bounded, unless it may be ``growing`` as a power of Δ.
    The average is NaN where it needs a Δ that no float holds, which the solvers report.
    """
    nodes, weights = law.rule(*reach, digits)
    far = (nodes > FAR) & (reach[1] > FAR) | (nodes < 1 / FAR) & (reach[0] < 1 / FAR)
    if growing := growing and law._profile is not None:
        ends = np.log([min(reach[0], 1), max(reach[1], 1)]).clip(OUT[-1] - np.log(FAR), np.log(FAR) - OUT[-1])
        probes = np.exp(ends[:, None] + np.outer([-1, 1], OUT)).ravel()
        nodes, weights, far = np.append(nodes, probes), np.pad(weights, (0, 6)), np.pad(far, (0, 6))
    points, results = max(size // nodes.size, 1), []
    for start in range(0, state[0].size, points):
        terms = kernel(nodes, weights, *(x.ravel()[start : start + points, None] for x in state))
        if growing:
            mean = np.array([_with_powers(law, term, nodes, weights, far) for term in terms])
        else:
            mean = np.array([term @ weights for term in terms])
            if far.any() and digits > ROUGH:
                mean[np.abs(np.asarray(terms)[..., far] @ weights[far]) > NEGLIGIBLE * np.abs(mean)] = np.nan
        results.append(mean)
    return np.concatenate(results, axis=-1).reshape(-1, *state[0].shape)


def _with_powers(law: Law, term: Array, nodes: Array, weights: Array, far: Mask) -> Array:
    """Average a term that may grow as C·Δᵏ towards an end, where the last six nodes probe it.

    Such an average can converge too slowly for any rule. So the power is averaged by the law's own moment,
    which may be infinite, and the rule takes the rest.
    """
    mean = term[:, :-6] @ weights[:-6]
    for side, at in ((-1, slice(-6, -3)), (1, slice(-3, None))):
        powers = np.diff(np.log(np.abs(term[:, at]))) / np.diff(np.log(nodes[at]))
        pure = np.abs(powers[:, 0] - powers[:, 1]) < AGREEMENT
        end = far & (side * np.log(nodes) > 0)
        mean[~pure & (np.abs(term[:, end] @ weights[end]) > NEGLIGIBLE * np.abs(mean))] = np.nan
        powers = np.where(pure, powers[:, 1].round(8), 0)
        for k in np.unique(powers[side * powers > 0]):
            moment = law.moment(k)
            missing = moment - nodes[:-6] ** k @ weights[:-6]
            if abs(missing) > 10.0 ** -(EXACT + 2) * moment or moment == np.inf:
                mean[powers == k] += term[powers == k, at][:, -1] / nodes[at][-1] ** k * missing
    return mean
