"""What the equations take and give: a setting, and its order parameters, with one value for each α."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from superstat._base import Array, ConvergenceError, Index, Mask, instance
from superstat.contracts import verify
from superstat.methods import Method
from superstat.model import Law, Model
from superstat.model._quadrature import compress
from superstat.theory.accuracy import EXACT, LADDER
from superstat.theory.parts.denoisers import PenaltyDenoiser, PriorDenoiser
from superstat.theory.parts.scores import ChannelScore, LossScore


class Spectrum(NamedTuple):
    """The law of Λ, as a short quadrature rule for its positive values."""

    values: Array
    shares: Array
    null: float  # the share of the directions with Λ = 0, which no row sees

    @classmethod
    def of(cls, model: Model) -> "Spectrum":
        if model.spectrum is None:
            return cls(np.ones(1), np.ones(1), 0.0)
        spectrum = np.array(model.spectrum)
        values, counts = np.unique(spectrum[spectrum > 0], return_counts=True)
        return cls(*compress(values, counts / spectrum.size, EXACT), float(np.mean(spectrum == 0)))


@dataclass(frozen=True)
class Setting:
    """The first four fields are the teacher's, and the next three the student's."""

    law: Law
    channel: ChannelScore
    prior: PriorDenoiser
    spectrum: Spectrum
    score: LossScore | ChannelScore
    denoiser: PenaltyDenoiser | PriorDenoiser
    minimizes: bool
    name: str

    @classmethod
    def of(cls, model: Model, method: Method) -> "Setting":
        """Verify each part, and adapt it."""
        instance("model", model, Model, "Model(InverseGamma(3), Linear(0.1))")
        instance("method", method, Method, "BayesOptimal() or Ridge(0.3)")
        method.check(model)
        on_labels, on_weights = method.student(model)
        verify(model.scale, model.channel, model.prior, on_labels, on_weights)
        channel, prior = ChannelScore(model.channel), PriorDenoiser(model.prior)
        score: LossScore | ChannelScore
        denoiser: PenaltyDenoiser | PriorDenoiser
        if method.minimizes:
            score, denoiser, cuts = LossScore(on_labels), PenaltyDenoiser(on_weights), channel.scale_cuts
        else:
            score = channel if _same(on_labels, model.channel) else ChannelScore(on_labels)
            denoiser = prior if _same(on_weights, model.prior) else PriorDenoiser(on_weights)
            cuts = channel.scale_cuts + score.scale_cuts
            if not score.explains(channel):
                raise ValueError(f"{on_labels} cannot give all the labels that {model.channel} gives")
        law, name = model.scale._cut_at(cuts) if cuts else model.scale, f"{method} on {model}"
        return cls(law, channel, prior, Spectrum.of(model), score, denoiser, method.minimizes, name)

    @cached_property
    def r0(self) -> float:
        """E Λθ*², the teacher's squared length as the rows see it."""
        return self.prior.second_moment * float(self.spectrum.values @ self.spectrum.shares)

    @cached_property
    def matched(self) -> bool:
        """Whether the student is Bayes-optimal."""
        return self.score is self.channel and self.denoiser is self.prior

    @cached_property
    def additive(self) -> bool:
        """Whether teacher and student both see a row through its residual y − ω alone. Then m̂ = v̂."""
        return self.channel.additive and self.score.additive

    @property
    def linear_score(self) -> bool:
        """Whether the student's score is linear in y − ω, as for the square loss."""
        return bool(self.score.clip and self.score.clip.below == self.score.clip.above == np.inf)

    @property
    def linear(self) -> bool:
        """Whether such a student has labels that are z plus a mixture of Gaussians."""
        return self.linear_score and self.additive and self.channel.noise is not None

    @property
    def noiseless(self) -> bool:
        """Whether each label is z itself."""
        return self.channel.additive and self.channel.noise_level == 0

    @property
    def uses_scale(self) -> bool:
        """Whether the labels or the score depend on Δ itself."""
        return bool(self.channel.scale_range or self.score.scale_range)

    @property
    def nested(self) -> bool:
        """Whether each Δ needs one integral inside another, or inside a long sum."""
        return bool(self.channel.counts or (self.channel.labels[1] and not self.additive))

    @property
    def ladder(self) -> tuple[int, ...]:
        """The rules that are worth their time, which bounds how long a failure takes."""
        return LADDER[:4] if self.nested else LADDER[:6] if self.channel.scale_range else LADDER

    def accurate(self, alpha: Array, name: str, values: Array) -> Array:
        """Return the values, unless some are NaN."""
        if np.isnan(values).any():
            raise self.failure(alpha[np.isnan(values)], f"its {name} cannot be computed accurately")
        return values

    def failure(self, alpha: Array, why: str) -> ConvergenceError:
        more = f" and {alpha.size - 1} more" if alpha.size > 1 else ""
        channel = self.channel.part
        if self.channel.counts:
            why += ". The channel's log_z must stay accurate at large counts and at a large V"
        elif not (channel.binary or channel.noise or channel.label_range or channel.label_values is not None):
            why += ". The channel's labels were read from draws: try setting label_range or label_values"
        return ConvergenceError(f"no solution for {self.name} at alpha = {alpha[0]:.12g}{more}: {why}")


def _same(first: object, second: object) -> bool:
    """Whether two parts are equal. A subclass may inherit an equality that overlooks its own attributes."""
    return first is second or (first == second and repr(vars(first)) == repr(vars(second)))


class Overlaps(NamedTuple):
    """The estimate θ̂ against the teacher θ*, as the rows see it: each direction is weighted by its Λ."""

    m: Array  # θ̂·θ*/d
    q: Array  # ‖θ̂‖²/d
    chi: Array  # the susceptibility, which for a posterior is its variance
    error: Array  # r₀ − 2m + q, computed without cancellation
    missed: Array  # r₀ − m²/q, likewise: the part of θ* that no multiple of θ̂ explains

    @classmethod
    def bayes(cls, q: Array, error: Array) -> "Overlaps":
        """Those of a Bayes-optimal student, for whom m = q and χ is the error."""
        return cls(q, q, error, error, error)

    @classmethod
    def blank(cls, r0: float, small: float, chi: float | None = None) -> "Overlaps":
        """One point at which θ̂ is nearly 0, with m, q and by default χ all ``small``."""
        return cls(*np.array([[small], [small], [chi or small], [r0], [r0]]))

    def pick(self, index: Index) -> "Overlaps":
        return Overlaps(*(x[index] for x in self))


class Conjugates(NamedTuple):
    """The field on one weight is h = m̂·θ* + √q̂·ξ, with the curvature v̂."""

    m_hat: Array
    q_hat: Array
    v_hat: Array

    def times(self, alpha: Array) -> "Conjugates":
        return Conjugates(*(alpha * x for x in self))


class Solution(NamedTuple):
    """A solution of the six equations. The last three fields are NaN unless they were asked for."""

    m: Array
    q: Array
    chi: Array
    error: Array
    missed: Array
    m_hat: Array
    q_hat: Array
    v_hat: Array
    mse: Array
    mse_amp: Array
    nonzero: Array
    residual: Array
    slope: Array
    free_energy: Array
    train_loss: Array

    @classmethod
    def at(
        cls, overlaps: Overlaps, hat: Conjugates, mse: Array, nonzero: Array, residual: Array
    ) -> "Solution":
        unknown = np.full_like(mse, np.nan)
        return cls(*overlaps, *hat, mse, mse, nonzero, residual, unknown, unknown, unknown)

    def where(self, mask: ArrayLike, **values: ArrayLike) -> "Solution":
        """A copy in which some fields take other values at the masked points."""
        return self._replace(**{name: np.where(mask, x, getattr(self, name)) for name, x in values.items()})

    def patched(self, mask: Mask, other: "Solution") -> "Solution":
        """A copy in which the masked points are those of ``other``, which holds only them."""
        table = np.array(self)
        table[:, mask] = other
        return Solution(*table)
