"""The solver for any student: a fixed point of one pass through the six equations."""

from functools import partial

import numpy as np

from superstat._base import Array, Mask
from superstat.theory._records import Conjugates, Overlaps, Solution
from superstat.theory.accuracy import EXACT, FAR, FINE, ROUGH, ROUNDING, SAME, SHIFT, SOLVED, VANISHING
from superstat.theory.equations import NO_FIELD, Equations
from superstat.theory.parts.denoisers import PriorDenoiser
from superstat.theory.solvers import roots

EMPTY = 1e-40  # an estimate with fewer nonzero weights than this is 0
DISTINCT = 0.01  # two rough roots that differ by less are one
FLATTEST = 1e-120  # of v̂/√q̂, so that a loss with no curvature on the way to a solution has a logarithm
WILDEST = 600  # a step to a larger |x| has left the range of a float
SIGNAL = 100  # m̂√(r₀/q̂) is followed as a logarithm down to the inverse of this
NAIVE, INFORMED = 0.9, 1e-9  # the two errors, over r₀, from which a search starts
LEAST_LENGTH = 1e-18  # of q/r₀ for a posterior, which may learn nothing from labels that hide the sign


class Search:
    """A search that starts with an error of ``distance``·r₀ from ``sign``·θ*.

    Its unknowns x range over all real numbers: ln(v̂ + offset), ln q̂, and asinh of m̂/√q̂, a logarithm that can
    change sign. The offset hides a v̂ that is too small to matter beside the penalty's or the prior's own
    curvature. In an additive setting they are just ln v̂ and ln q̂, since a tiny error needs m̂ = v̂ exactly.
    """

    def __init__(self, equations: Equations, distance: float = NAIVE, sign: int = 1) -> None:
        self.equations, self.distance, self.sign = equations, distance, sign
        self.setting = setting = equations.setting
        if isinstance(setting.denoiser, PriorDenoiser):
            small = 0.5 / setting.denoiser.second_moment
        else:
            small = (setting.denoiser.strengths or (0, 0))[1] / 10
        self.offset = small / setting.spectrum.values.max()

    def conjugates(self, x: Array) -> Conjugates:
        """The conjugates that x stands for."""
        shifted, q_hat = np.exp(x[:, :2].T)
        if self.setting.additive:
            return Conjugates(shifted, q_hat, shifted)
        v_hat = self._allowed(shifted - self.offset, 10 * ROUNDING * shifted)
        return Conjugates(np.sinh(x[:, 2]) * np.sqrt(q_hat / self.setting.r0) / SIGNAL, q_hat, v_hat)

    def unknowns(self, conjugates: Conjugates) -> Array:
        """The x that stands for the conjugates, with one row for each α."""
        m_hat, q_hat, v_hat = conjugates
        if self.setting.additive:  # of the two, m̂ is the safer, since it needs no slope of the score
            return np.log(np.column_stack([m_hat, q_hat]))
        v_hat = self._allowed(v_hat, FLATTEST * np.sqrt(q_hat))
        signal = np.arcsinh(SIGNAL * m_hat * np.sqrt(self.setting.r0 / q_hat))
        return np.column_stack([np.log(v_hat + self.offset), np.log(q_hat), signal])

    def _allowed(self, v_hat: Array, least: Array) -> Array:
        """A proximal map needs a positive curvature. A posterior with a wrong channel may have any."""
        return np.maximum(v_hat, least) if self.setting.minimizes else v_hat

    def residual(self, x: Array, log_alpha: Array, digits: float = ROUGH) -> Array:
        """By how much one pass moves x. It is NaN where a wild step has left the range of a float."""
        result, sane = np.full_like(x, np.nan), np.all(np.abs(x) < WILDEST, axis=1)
        if sane.any():
            overlaps = self.equations.weights.overlaps(self.conjugates(x[sane]), digits)
            q = overlaps.q + (0 if self.setting.minimizes else LEAST_LENGTH * self.setting.r0)
            # χ is 0 when a corner or a bound of the penalty holds every weight.
            overlaps = overlaps._replace(q=q, chi=np.where(overlaps.chi == 0, 1 / FAR, overlaps.chi))
            usable = np.all([(value > FAR**-2.5) & (value < FAR**1.5) for value in overlaps[1:]], axis=0)
            sane[sane] = usable
        if sane.any():
            result[sane] = self._after(overlaps.pick(usable), log_alpha[sane], digits)
        return result - x

    def start(self, log_alpha: Array) -> Array:
        """The first x for each ln α."""
        setting = self.setting
        chi = error = np.full_like(log_alpha, setting.r0 * self.distance)
        m = q = setting.r0 - error
        if setting.minimizes and setting.denoiser.strengths:  # a fit that can interpolate has χ near 1/λ
            alpha, lam = np.exp(log_alpha), sum(setting.denoiser.strengths)
            chi = (1 + alpha) / lam if setting.score.part.binary else 1 / (lam + np.maximum(alpha - 2, 0))
        if setting.minimizes and setting.channel.part.binary:
            # The loss sets the length of θ̂, so that a typical row has a margin near 1.
            scale, mass = setting.law.rule(1, 1, ROUGH)
            typical = np.exp(mass @ np.log(scale))
            m, q = np.sqrt(m / typical), np.full_like(m, 1 / typical)
        return self._after(Overlaps(self.sign * m, q, chi, error, error), log_alpha, ROUGH)

    def _after(self, overlaps: Overlaps, log_alpha: Array, digits: float) -> Array:
        return self.unknowns(self.equations.rows.conjugates(overlaps, digits).times(np.exp(log_alpha)))


def solve(equations: Equations, alpha: Array, extras: bool) -> Solution:
    setting, search = equations.setting, Search(equations)
    if (empty := _is_empty(search, alpha)).any():
        solution = zero_estimate(equations, alpha, EMPTY, extras).where(empty, m=0, q=0, chi=0)
        return solution if empty.all() else solution.patched(~empty, solve(equations, alpha[~empty], extras))
    x, jacobian = roots.sketch(search.residual, np.log(alpha), search.start)
    best = reached = _solution(search, alpha, x, jacobian, extras)
    if setting.minimizes or (setting.denoiser.strengths and not setting.score.even):  # type: ignore[union-attr]
        return reached
    # This posterior is not log-concave, so another solution may have a lower free energy: one near θ*, or,
    # if the labels hide the sign and the student's prior does not, one near −θ*.
    for sign in (1, -1) if setting.channel.even and not setting.denoiser.even else (1,):  # type: ignore[union-attr]
        informed = Search(equations, INFORMED, sign)
        other, jacobian = roots.sketch(informed.residual, np.log(alpha), informed.start)
        if not np.allclose(other, x, rtol=0, atol=DISTINCT):
            best = _likelier(equations, alpha, best, _solution(informed, alpha, other, jacobian, extras))
    return best._replace(mse_amp=reached.mse)


def _solution(search: Search, alpha: Array, x: Array, jacobian: Array, extras: bool) -> Solution:
    """The accurate solution that a rough one leads to."""
    (setting, _, weights), log_alpha = search.equations, np.log(alpha)
    exact = setting.linear and weights.exact  # all is smooth in Δ, so one fine rule is known to be enough

    def accurate(log_alpha: Array, x: Array, jacobian: Array, ladder: tuple[int, ...]) -> tuple[Array, Array]:
        if exact:
            return roots.polish(partial(search.residual, digits=EXACT), log_alpha, x, jacobian, SOLVED)
        return roots.refine(search.residual, log_alpha, x, jacobian, ladder)

    x, left = accurate(log_alpha, x, jacobian, setting.ladder)
    if (lost := np.isnan(left)).any():  # a rough rule or a spline can miss the root, so start afresh
        finer = partial(search.residual, digits=EXACT if exact else setting.ladder[1])
        again = roots.flow(finer, log_alpha[lost], search.start(log_alpha[lost]))
        x[lost], left[lost] = accurate(log_alpha[lost], *again, setting.ladder[1:])
    if (lost := np.isnan(left)).any():
        raise setting.failure(alpha[lost], "the equations are singular there, or an average does not settle")
    if not setting.additive and (flat := x[:, 0] - x[:, 1] / 2 < np.log(2 * FLATTEST)).any():
        raise setting.failure(alpha[flat], "the risk has no curvature at its minimum")
    conjugates = search.conjugates(x)
    mse, nonzero = weights.estimation(conjugates, FINE)
    solution = Solution.at(weights.overlaps(conjugates, FINE), conjugates, mse, nonzero, left)
    if not extras:
        return solution
    return search.equations.with_costs(alpha, solution)._replace(slope=_slope(search, log_alpha, x))


def _slope(search: Search, log_alpha: Array, x: Array) -> Array:
    """d ln ε / d ln α. Along the curve the residual stays 0, so J·dx + (its change with ln α) = 0."""
    cheap = search.setting.channel.noise and search.setting.score.clip and search.setting.additive
    residual = partial(search.residual, digits=EXACT if cheap else FINE)
    jacobian = np.mean([roots.linearize(residual, x, log_alpha, h)[1] for h in (-SHIFT, SHIFT)], axis=0)
    # At fixed overlaps, α multiplies every conjugate.
    down, up = (search.unknowns(search.conjugates(x).times(np.exp(h))) for h in (-SHIFT, SHIFT))
    motion = roots.times(roots.inverse(-jacobian), (up - down) / (2 * SHIFT))  # dx / d ln α
    run = SHIFT / roots.length(motion)  # in ln α
    moved = (np.nan_to_num(x + side * run[:, None] * motion) for side in (-1, 1))
    down, up = (search.equations.weights.estimation(search.conjugates(each), EXACT)[0] for each in moved)
    return np.log(up / down) / (2 * run)


def _likelier(equations: Equations, alpha: Array, first: Solution, second: Solution) -> Solution:
    """At each α, the solution with the lower free energy."""
    energies = [equations.with_costs(alpha, each).free_energy for each in (first, second)]
    best = Solution(*np.where(energies[1] < energies[0] - SAME, second, first))
    return best.where(np.isnan([*energies, first.mse]).any(0), mse=np.nan)


def zero_estimate(equations: Equations, alpha: Array, small: float, extras: bool) -> Solution:
    """θ̂ = 0, as the limit of an estimate whose overlaps are all ``small``."""
    setting, zero = equations.setting, np.zeros_like(alpha)
    blank = Overlaps.blank(setting.r0, small)
    overlaps, conjugates = Overlaps(*(x + zero for x in blank)), equations.rows.conjugates(blank, FINE)
    mse = zero + setting.prior.second_moment
    solution = Solution.at(overlaps, conjugates.times(alpha), mse=mse, nonzero=zero, residual=zero)
    if not extras:
        return solution
    loss = zero + equations.rows.cost(blank)
    energy = alpha * loss + setting.denoiser.cost(*NO_FIELD)
    return solution._replace(slope=zero, free_energy=energy, train_loss=loss)


def _is_empty(search: Search, alpha: Array) -> Mask:
    """Where the field that the labels make at θ̂ = 0 moves almost no weight off 0."""
    (setting, rows, weights), nowhere = search.equations, np.zeros(alpha.size, bool)
    if setting.denoiser(np.array([VANISHING]), np.ones(1))[0] != 0:
        return nowhere
    # Eight standard deviations of the weaker field at the start may move a weight.
    weak = np.exp(search.start(np.log([alpha.min()]))[:, 1] / 2)
    if np.any(setting.denoiser(np.array([-8, 8]) * weak, np.ones(1))[0] != 0):
        return nowhere
    m_hat, q_hat, _ = rows.conjugates(Overlaps.blank(setting.r0, EMPTY), ROUGH + 1).times(alpha)
    if not np.isfinite([m_hat, q_hat]).all():
        return nowhere
    return weights.estimation(Conjugates(m_hat, q_hat, np.ones_like(alpha)), ROUGH + 1)[1] < EMPTY
