"""The six equations, and the other averages over one row and over one weight.

They are the stationary point of (17)–(18) in the thesis, and hold for any channel, prior, loss and penalty.
A closed form is a subclass that gives the same numbers faster, and ``route.py`` says which case takes which.
Without a spectrum, Λ = 1.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from superstat._base import Array
from superstat.theory._records import Conjugates, Overlaps, Setting, Solution
from superstat.theory.accuracy import EXACT, FAR, VANISHING, settled
from superstat.theory.averages.rows import Row, average_over_rows
from superstat.theory.averages.weights import Weight, average_over_weights, missed

NO_FIELD = np.zeros(1), np.full(1, VANISHING)  # h and the curvature, for a weight that no row sees


class Rows:
    """Averages over one row, by quadrature."""

    exact = False  # whether one rule of EXACT digits is known to be enough

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.clip: Any = setting.score.clip  # the route gives a closed form only a setting that has these
        self.noise: Any = setting.channel.noise

    def conjugates(self, overlaps: Overlaps, digits: float) -> Conjugates:
        """The row equations: from (m, q, χ) to (m̂, q̂, v̂)/α.

        The row has a scale Δ, a label y, and a prediction ω of variance
        V = Δχ from all the other rows. Gaussian integration by parts writes
        E ∂g/∂z as E g·g*, where g* is the teacher's own score.
        """

        def terms(row: Row) -> list[Array]:
            g, dg = self.setting.score(row.y, row.omega, row.V, row.scale)
            return [
                row.scale * g * row.teacher_score,  # m̂ = α E Δ ∂g/∂z
                row.scale * g**2,  # q̂ = α E Δ g²
                -row.scale * dg,  # v̂ = −α E Δ ∂g/∂ω
            ]

        return Conjugates(*average_over_rows(self.setting, overlaps, terms, digits))

    def information(self, overlaps: Overlaps, digits: float) -> Array:
        """ψ = E Δ g*², to which all three row equations reduce for a Bayes-optimal student."""

        def terms(row: Row) -> list[Array]:
            return [row.scale * row.teacher_score**2]

        return average_over_rows(self.setting, overlaps, terms, digits)[0]

    def cost(self, overlaps: Overlaps) -> Array:
        """The mean loss of a training row, or the mean −ln Z of its label under a posterior."""

        def terms(row: Row) -> list[Array]:
            return [self.setting.score.cost(row.y, row.omega, row.V, row.scale)]

        average = partial(average_over_rows, self.setting, overlaps, terms)
        return settled(average, floor=10.0**-EXACT, ladder=self.setting.ladder)[0]


@dataclass(frozen=True)
class Weights:
    """Averages over one weight, by quadrature."""

    setting: Setting
    exact = False

    def overlaps(self, conjugates: Conjugates, digits: float) -> Overlaps:
        """The weight equations: from (m̂, q̂, v̂) to (m, q, χ).

        The weight feels the field h = Λm̂·θ* + √(Λq̂)·ξ, with the curvature
        Λv̂. The error r₀ − 2m + q is averaged directly, because that
        difference loses a small error in rounding.
        """

        def terms(weight: Weight) -> list[Array]:
            theta, dtheta = self.setting.denoiser(weight.h, weight.curvature)
            return [
                weight.eigenvalue * weight.truth * theta,  # m = E Λ θ*θ̂
                weight.eigenvalue * theta**2,  # q = E Λ θ̂²
                weight.eigenvalue * dtheta,  # χ = E Λ ∂θ̂/∂h
                weight.eigenvalue * weight.square_error(theta),  # E Λ (θ̂ − θ*)²
            ]

        m, q, chi, error = average_over_weights(self.setting, conjugates, terms, digits)
        return Overlaps(m, q, chi, error, missed(self.setting, conjugates, m, q, error, digits))

    def estimation(self, conjugates: Conjugates, digits: float) -> tuple[Array, Array]:
        """The estimation error and the share of nonzero weights, over all directions alike."""
        setting, prior, null = self.setting, self.setting.prior, self.setting.spectrum.null
        unseen = setting.denoiser(*NO_FIELD)[0] if null else 0  # it stays where it costs least
        errors = []
        # If the labels hide the sign of θ*, the error is that of θ̂ or of −θ̂, whichever is nearer.
        for sign in (1, -1) if setting.channel.even and not setting.matched else (1,):
            error, nonzero = self._seen_estimation(conjugates, sign, digits)
            errors.append(error + null * (prior.second_moment - 2 * sign * unseen * prior.mean + unseen**2))
        return np.min(errors, axis=0), nonzero + null * (unseen != 0)

    def cost(self, conjugates: Conjugates, digits: float) -> Array:
        """The mean penalty on a weight, or the mean divergence of its posterior from the student's prior."""
        denoiser, null = self.setting.denoiser, self.setting.spectrum.null

        def terms(weight: Weight) -> list[Array]:
            return [denoiser.cost(weight.h, weight.curvature)]

        seen = average_over_weights(self.setting, conjugates, terms, digits)[0]
        return seen + (null and null * denoiser.cost(*NO_FIELD))

    def _seen_estimation(self, conjugates: Conjugates, sign: int, digits: float) -> Array:
        def terms(weight: Weight) -> list[Array]:
            theta = sign * self.setting.denoiser(weight.h, weight.curvature)[0]
            return [weight.square_error(theta), 1.0 * (theta != 0) if self.setting.minimizes else np.ones(1)]

        return average_over_weights(self.setting, conjugates, terms, digits)


class Equations(NamedTuple):
    """A setting, with the averages that its route has chosen."""

    setting: Setting
    rows: Rows
    weights: Weights

    def with_costs(self, alpha: Array, at: Solution) -> Solution:
        """Add the free energy and the training loss to a solution.

        There the large terms of the potential cancel. What is left is the cost of the rows and of the
        weights, which for a minimiser is its risk, less q̂χ/2 for a posterior.
        """
        q, chi, error, missed = np.maximum([at.q, at.chi, at.error, at.missed], FAR**-2)  # θ̂ may be 0
        rows = self.rows.cost(Overlaps(at.m, q, chi, error, missed))
        energy = alpha * rows + self.weights.cost(Conjugates(at.m_hat, at.q_hat, at.v_hat), EXACT)
        if self.setting.minimizes:
            return at._replace(free_energy=energy, train_loss=rows)
        return at._replace(free_energy=energy - at.q_hat * at.chi / 2)
