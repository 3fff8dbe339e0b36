"""Take the limits of no noise, no penalty and an infinite penalty, which no solver reaches."""

from dataclasses import replace

import numpy as np

from superstat._base import Array
from superstat.methods import ElasticNet, HingeLoss, SquareLoss
from superstat.model import Linear
from superstat.theory import route
from superstat.theory._records import Conjugates, Overlaps, Setting, Solution
from superstat.theory.accuracy import AGREEMENT, FINE
from superstat.theory.parts.denoisers import PenaltyDenoiser
from superstat.theory.parts.scores import ChannelScore, LossScore
from superstat.theory.solvers import general, quadratic

SMALL = (1e-18, 1e-27)  # a limit is read from the solutions at these two values of what vanishes
SETTLED, TREND = 0.02, 1.01  # between the two, a field has settled within this share, or moves by this factor
CLEAR_TREND = 10  # the factor for the error, which must otherwise settle to all the digits that we promise
ORTHOGONAL = 1e-7  # a cosine between θ̂ and θ* that is only rounding
WIDE_MARGIN = 30  # a loss that ever reaches 0 has done so by this yz
BATCH = 2000  # values of α at a time, which bounds the memory
REQUIRED = ("mse", "mse_amp", *Overlaps._fields, *Conjugates._fields, "nonzero", "residual")


def solve(setting: Setting, alpha: Array, extras: bool = False) -> Solution:
    """The solution at each α. With ``extras`` it has its slope, free energy and training loss too."""
    with np.errstate(all="ignore"):  # a wild step may overflow; what is returned is checked below
        parts = [_solve(setting, alpha[i : i + BATCH], extras) for i in range(0, alpha.size, BATCH)]
    solution = Solution(*np.hstack(parts))
    for name in REQUIRED:
        setting.accurate(alpha, name, getattr(solution, name))
    return solution.where((solution.mse == 0) | (solution.mse == np.inf), slope=0) if extras else solution


def _solve(setting: Setting, alpha: Array, extras: bool) -> Solution:
    if np.inf in (setting.denoiser.strengths or ()):
        softened = ((route.equations(_softened(setting, small)), small) for small in SMALL)
        return _limit(*(general.zero_estimate(each, alpha, small**1.5, extras) for each, small in softened))
    if (soft := _softened(setting, SMALL[0])) is setting:
        return route.solve(setting, alpha, extras)
    if route.linear_estimate(soft):  # the limit is known exactly, but for the costs
        solution = quadratic.without_costs(setting, alpha, extras)
        costs = _softly(setting, alpha, extras) if extras else solution
        return solution._replace(free_energy=costs.free_energy, train_loss=costs.train_loss)
    if setting.matched:  # exact recovery is an end of its curve
        return route.solve(setting, alpha, extras)
    if setting.score.part.binary and setting.denoiser.strengths == (0, 0):
        return _unpenalised_classifier(setting, alpha, extras)
    square = (alpha == 1 - setting.spectrum.null) & _interpolates(setting)
    solution = _softly(setting, np.where(square, 2, alpha), extras)
    return _peak(setting, square, solution) if square.any() else solution


def _softly(setting: Setting, alpha: Array, extras: bool) -> Solution:
    return _limit(*(route.solve(_softened(setting, small), alpha, extras) for small in SMALL))


def _unbounded_noise(setting: Setting) -> bool:
    """Whether noise of infinite variance meets a student who takes every residual in full."""
    return setting.linear and setting.channel.noise_level == np.inf


def _softened(setting: Setting, small: float) -> Setting:
    """The setting with each zero strength or variance set to ``small``, and an infinite one to 1/small."""
    changes: dict = {}
    clip, denoiser = setting.score.clip, setting.denoiser
    if isinstance(denoiser, PenaltyDenoiser) and denoiser.strengths == (0, 0):
        l1, l2 = denoiser.part.unit.strengths or (0, 1)  # those from which it vanishes
        changes["denoiser"] = PenaltyDenoiser(ElasticNet(small * l1, small * l2))
    if not setting.minimizes and clip and clip.c == 0:
        changes["score"] = ChannelScore(Linear(small**2))
    if setting.noiseless and not (setting.minimizes and clip and clip.c > 0):
        changes["channel"] = ChannelScore(Linear(small**2))  # exact recovery is then a solution at infinity
    elif _unbounded_noise(setting):
        changes["channel"] = ChannelScore(Linear(1 / small))
    return replace(setting, **changes) if changes else setting


def _limit(near: Solution, nearer: Solution) -> Solution:
    """Each field has settled, is vanishing or is diverging. It is NaN if that is not yet clear."""

    def field(name: str, before: Array, value: Array) -> Array:
        if name in ("slope", "residual"):
            return value
        tolerance, trend = (AGREEMENT, CLEAR_TREND) if name in ("mse", "mse_amp") else (SETTLED, TREND)
        growth = np.abs(value / before)
        settled = (value == before) | (np.abs(growth - 1) < tolerance)
        if name == "m":  # an overlap that is 0 by symmetry has no trend
            settled |= np.abs(value) < ORTHOGONAL * np.sqrt(nearer.q * nearer.missed)
        return np.select([settled, growth > trend, growth < 1 / trend], [value, value * np.inf, 0], np.nan)

    limit = Solution(*map(field, Solution._fields, near, nearer))
    # An error that falls but is still as large as θ̂ has jumped between two solutions, and is not vanishing.
    return limit.where((limit.mse == 0) & (nearer.mse > SETTLED * nearer.q), mse=np.nan)


def _interpolates(setting: Setting) -> bool:
    """Whether the estimate solves Xθ = y when X is square, since nothing holds it back."""
    if not setting.minimizes:
        exact_labels = setting.score.clip and setting.score.clip.c == 0
        return bool(exact_labels and getattr(setting.denoiser.part, "mixture", None))
    l1, l2 = setting.denoiser.strengths or (1, 1)
    return setting.score.additive and l2 == 0 and (l1 == 0 or _unbounded_noise(setting))


def _peak(setting: Setting, square: Array, solution: Solution) -> Solution:
    """Put in the points at which X is square. They were solved at α = 2, which without noise is the same."""
    if setting.minimizes:
        solution = solution.where(square, chi=np.inf, m_hat=0, q_hat=0, v_hat=0)
    if setting.noiseless:
        return solution
    # The solution of Xθ = y has an infinite variance, and the mean of least squares.
    least_squares = replace(setting, score=LossScore(SquareLoss()), minimizes=True)
    start = Overlaps.blank(setting.r0, SMALL[0], chi=1 / SMALL[1])
    hats = route.equations(least_squares).rows.conjugates(start, FINE)
    infinite = dict.fromkeys(("mse", "mse_amp", "error", "q", "chi"), np.inf)
    zero = dict.fromkeys(("m_hat", "q_hat", "v_hat", "residual", "slope", "free_energy", "train_loss"), 0)
    m, nonzero = setting.r0 * hats.m_hat / hats.v_hat, 1 - setting.spectrum.null
    return solution.where(square, **infinite, **zero, m=m, missed=setting.r0, nonzero=nonzero)


def _unpenalised_classifier(setting: Setting, alpha: Array, extras: bool) -> Solution:
    """On separable labels, a loss that never reaches 0 sends θ̂ to infinity along the widest margin."""
    solution, labels, ones = _softly(setting, alpha, extras), np.array([1.0, -1.0]), np.ones(2)
    endless = solution.v_hat == 0  # the risk has no curvature left
    if not endless.any() or np.all(setting.score.cost(labels, WIDE_MARGIN * labels, ones, ones) == 0):
        return solution
    hinge = _softly(replace(setting, score=LossScore(HingeLoss())), alpha[endless], False)  # points that way
    widest = solution.patched(endless, hinge)
    infinite = dict.fromkeys(("mse", "mse_amp", "error", "q"), np.inf)
    m = np.where(widest.m**2 > (10 * ORTHOGONAL) ** 2 * widest.q * setting.r0, widest.m * np.inf, 0)
    return solution.where(endless, **infinite, m=m, missed=widest.missed, nonzero=widest.nonzero)
