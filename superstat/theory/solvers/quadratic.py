"""The fast path for estimates that are linear in the labels: one equation, in the curvature v̂.

With t = Δχ/(c + Δχ) for a row and s = v̂Λ/(λ + v̂Λ) for a direction, it reads α E t = E s: the rows'
leverages add up to the fit's degrees of freedom. The error then follows from a linear equation.
"""

from typing import Any

import numpy as np

from superstat._base import Array, Mask
from superstat.theory._records import Conjugates, Overlaps, Setting, Solution
from superstat.theory.accuracy import AGREEMENT, EXACT, FAR, ROUNDING, SHIFT, SOLVED
from superstat.theory.averages.scales import average_over_scales
from superstat.theory.equations import Equations
from superstat.theory.solvers.roots import newton

LAST_STEP = 1e-7  # the error after a Newton step is about its square


def solve(equations: Equations, alpha: Array, extras: bool) -> Solution:
    solution = without_costs(equations.setting, alpha, extras)
    return equations.with_costs(alpha, solution) if extras else solution


def without_costs(setting: Setting, alpha: Array, slope: bool) -> Solution:
    """All but the free energy and the training loss, even where the penalty or the noise is 0."""
    solution, stiffness = _regimes(setting, alpha)
    if not slope:
        return solution
    step = 10 * SHIFT * np.clip(stiffness, AGREEMENT, 1)  # it shrinks near the interpolation peak
    down, up = (_regimes(setting, alpha * np.exp(side * step))[0].mse for side in (-1, 1))
    return solution._replace(slope=np.log(up / down) / (2 * step))


def _regimes(setting: Setting, alpha: Array) -> tuple[Solution, Array]:
    """Take the limit c·λ → 0 exactly: the fit interpolates below the rank, and is least squares above."""
    assert setting.score.clip and setting.denoiser.strengths
    c, lam = setting.score.clip.c, setting.denoiser.strengths[1]
    if c * lam > 0:
        return Balance(setting, c, lam).solve(alpha)
    rank = 1 - setting.spectrum.null
    peak = np.abs(alpha - rank) <= (2 * ROUNDING if setting.spectrum.null else 0)
    below = (alpha < rank) & ~peak
    # At the rank itself, everything but the variance is continuous from above.
    above = np.where(below | peak, rank * (1 + 10 * ROUNDING), alpha)
    solution, stiffness = Balance(setting, 1.0, 0.0).solve(above, peak)
    if below.any():
        interpolator, stiffness[below] = Balance(setting, 0.0, 1.0).solve(alpha[below])
        solution = solution.patched(below, interpolator)
    unit = np.where(below, lam, 1 / c if c else np.inf)  # of the curvature that was solved for
    chi = np.where(peak & (lam == 0), np.inf, solution.chi / unit)
    v_hat, q_hat = solution.v_hat * unit, solution.q_hat * unit**2
    solution = solution._replace(chi=chi, m_hat=v_hat, q_hat=q_hat, v_hat=v_hat)
    return solution.where((unit == 0) | (unit == np.inf), m_hat=unit, q_hat=unit, v_hat=unit), stiffness


class Balance:
    """The equation α E t = E s, for a score (y − ω)/(c·Δᵖ + V) and a penalty L2(λ). Here x is ln v̂."""

    def __init__(self, setting: Setting, c: float, lam: float) -> None:
        clip: Any = setting.score.clip
        self.setting, self.c, self.lam, self.power = setting, c, lam, clip.power

    def directions(self, x: Array) -> tuple[Array, Array, Array]:
        """s and 1 − s, for each α and each Λ, and then χ."""
        (values, shares, _), curvature = self.setting.spectrum, np.exp(x)
        stiff = curvature[:, None] * values
        fitted = stiff / (self.lam + stiff)
        return fitted, self.lam / (self.lam + stiff), fitted @ shares / curvature

    def mismatch(self, x: Array, alpha: Array) -> tuple[Array, Array]:
        """ln(α E t / E s), and minus its derivative by x, which is the equation's stiffness."""
        (_, shares, null), c, power = self.setting.spectrum, self.c, self.power
        fitted, shrunk, chi = self.directions(x)
        freedom = fitted @ shares
        low, high = (0, np.inf) if power else (c / chi.max(), c / chi.min())
        # If c = 0 then t = 1 for every row, and one Δ serves for all.
        scale, mass = self.setting.law.rule(low, high, EXACT) if c else (np.ones(1), np.ones(1))
        weight = scale ** (1 - power)  # W, a row's weight in the fit: t = Wχ/(c + Wχ)
        inverse = np.array([chi, np.full_like(chi, c)]).T @ [weight, weight**0]  # c + Wχ, in one pass
        np.reciprocal(inverse, out=inverse)
        leverage, slack = chi * (inverse @ (mass * weight)), c * (inverse @ mass)
        inverse *= inverse
        rows = c * chi * (inverse @ (mass * weight)) / leverage  # d ln E t / d ln χ
        directions = (fitted * shrunk) @ shares / freedom  # d ln E s / d ln v̂
        # Near the peak both sides are almost the rank, and only their small deficits can be compared.
        gap = (alpha - (1 - null)) - alpha * slack + shrunk @ shares
        near = (slack < 0.5) & (np.abs(gap) < freedom / 2)
        mismatch = np.log1p(gap / freedom, out=np.log(alpha * leverage / freedom), where=near)
        return mismatch, rows + directions - rows * directions

    def passed_on(self, chi: Array) -> tuple[Array | float, Array | float]:
        """E t² and E t²·noise/Δ: the share of the error, and the noise, that rows pass on to the weights."""
        law, level, growing = self.setting.law, self.setting.channel.noise_level, self.setting.uses_scale
        noise: Any = self.setting.channel.noise
        if self.c == 0:
            return 1.0, level and level * law.moment(noise.power - 1)

        def kernel(scale: Array, _: Array, chi: Array) -> list[Array]:
            leverage = chi / (self.c * scale ** (self.power - 1) + chi)
            return [leverage * leverage, leverage * scale ** (noise.power - 1) * leverage]

        ends = (0, np.inf) if growing else (self.c / chi.max(), self.c / chi.min())
        share, passed = average_over_scales(law, kernel, [chi], ends, EXACT, growing=growing)
        return np.where(np.abs(np.log(chi / self.c)) < np.log(FAR), share, np.nan), level and level * passed

    def solve(self, alpha: Array, peak: Mask | bool = False) -> tuple[Solution, Array]:
        """The solution, and how stiff the equation is there."""
        (values, shares, null), rho = self.setting.spectrum, self.setting.prior.second_moment
        start = _start(alpha / (1 - null), self.c, self.lam / float(values @ shares))
        x = newton(lambda x, index: self.mismatch(x, alpha[index]), start, -np.inf, np.inf, LAST_STEP)
        (mismatch, stiffness), (fitted, shrunk, chi) = self.mismatch(x, alpha), self.directions(x)
        (share, noise), residual, curvature = self.passed_on(chi), np.abs(mismatch), np.exp(x)
        if (failed := ~(residual < SOLVED * stiffness) | np.isnan(share + noise)).any():
            raise self.setting.failure(alpha[failed], "it needs values of Δ beyond the range of a float")
        noise = np.where(peak & (noise > 0), np.inf, noise)
        freedom, squares = fitted @ shares, fitted**2
        bias = rho * (shrunk**2 @ (shares * values))
        error = (bias + alpha * (squares @ shares) / freedom**2 * noise) / stiffness
        variance = alpha * (noise + error * share) / freedom**2  # q̂/v̂²
        m = rho * (fitted @ (shares * values))
        q = variance * (squares @ shares) + rho * (squares @ (shares * values))
        mse = rho * (null + shrunk**2 @ shares) + variance * (squares @ (shares / values))
        overlaps, nonzero = Overlaps(m, q, chi, error, error), np.full_like(x, 1 - null)
        conjugates = Conjugates(curvature, variance * curvature**2, curvature)
        return Solution.at(overlaps, conjugates, mse, nonzero, residual), stiffness


def _start(alpha: Array, c: float, lam: float) -> Array:
    """ln v̂ for Gaussian covariates, where the equation is a quadratic."""
    b = alpha - 1 - c * lam
    root = np.sqrt(b**2 + 4 * c * lam * alpha)
    return np.log(np.where(b > 0, (b + root) / (2 * c if c else np.nan), 2 * alpha * lam / (root - b)))
