"""How the error falls at large α, in closed form."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import beta

from superstat._base import Frame, Tabular, frame
from superstat.contracts import PROBES
from superstat.methods import BayesOptimal, Method
from superstat.model import Constant, Model
from superstat.theory import route
from superstat.theory._records import Overlaps, Setting
from superstat.theory.accuracy import AGREEMENT, EXACT, VANISHING, settled
from superstat.theory.closed_forms.information import probit_shape
from superstat.theory.parts.scores import agree

Rate = tuple[float, float, float]
CONVERGED = 1e-4  # a constant that moves by less between two tiny errors has reached its limit


@dataclass(frozen=True, repr=False)
class Decay(Tabular):
    """What :func:`decay` returns: ε ≈ prefactor × α^(−exponent) × (ln α)^(log_power)."""

    model: Model
    method: Method
    prefactor: float
    exponent: float
    log_power: float

    def to_frame(self) -> Frame:
        """The three numbers, in one row."""
        return frame({name: [getattr(self, name)] for name in ("prefactor", "exponent", "log_power")})


def decay(model: Model, method: Method = BayesOptimal()) -> Decay:
    """The leading term of the estimation error as α → ∞.

    Returns
    -------
    :class:`Decay`
        The prefactor, the exponent and the power of the logarithm.

    Raises
    ------
    ValueError
        If the error does not tend to 0 as a power, or its law is not known here. The ``slope`` of a
        prediction measures the exponent in any case.

    Examples
    --------
    >>> import superstat as ss
    >>> law = ss.decay(ss.Model(ss.InverseGamma(0.5), ss.Linear(0.1)))
    >>> round(law.prefactor, 4), law.exponent, law.log_power
    (0.0318, 2.0, 0.0)
    """
    setting = Setting.of(model, method)
    if np.inf in (setting.denoiser.strengths or ()):
        return Decay(model, method, setting.prior.second_moment, 0.0, 0.0)
    with np.errstate(all="ignore"):
        rate = _rate(setting)
    if isinstance(rate, str):
        raise ValueError(f"no decay law for {setting.name}: {rate}")
    spectrum = np.array(model.spectrum or 1.0)
    return Decay(model, method, float(rate[0] * np.mean(1 / spectrum)), float(rate[1]), float(rate[2]))


def _rate(setting: Setting) -> Rate | str:
    """The law of the error as the rows see it, or the reason why there is none."""
    noise, count = setting.channel.noise, _count(setting)
    if setting.spectrum.null:
        return "the error stays in the spectrum's null directions"
    if isinstance(count, str):
        return count
    if setting.noiseless:
        return "without noise the error is 0, or only the penalty's bias"
    if setting.additive:
        return (_least_squares if setting.linear else _robust)(setting, count)
    if setting.matched and noise and not noise.power:
        return _probit(setting, count)
    if setting.matched or _maximum_likelihood(setting):
        return _efficient(setting, count)
    return "on such labels it is known only for the true likelihood, as in Bayes probit or the logistic MLE"


def _maximum_likelihood(setting: Setting) -> bool:
    """Whether the loss on labels ±1 is the teacher's own −ln P(y | z)."""
    if not (setting.minimizes and setting.channel.part.binary) or setting.uses_scale:
        return False
    rows = np.broadcast_arrays([-1.0, 1.0], PROBES, VANISHING, 1.0)
    return agree(setting.score.cost(*rows), setting.channel.cost(*rows), AGREEMENT)


def _count(setting: Setting) -> float | str:
    """The share of the weights that must be measured: all, unless a sparse posterior rules the others out."""
    denoiser: Any = setting.denoiser
    if setting.minimizes:
        # A constraint can hold a weight on its boundary, or away from its true value, for ever.
        free = np.isfinite(denoiser.part.value(PROBES)).all()
        return 1.0 if free else "it is not known under a constraint"
    if denoiser.strengths:
        return 1.0
    if not (denoiser.mixture and denoiser is setting.prior):
        return "it is known only for a Gaussian prior, or a matched mixture of Gaussians"
    shares, _, variances = denoiser.mixture
    return shares[variances > 0].sum() or "with a discrete prior the error falls faster than any power"


def _least_squares(setting: Setting, count: float) -> Rate | str:
    """From α E t = count, where t = Wχ/(1 + Wχ) and W = Δ^(1 − p) is a row's weight in the fit."""
    law, noise = setting.law, setting.channel.noise
    assert noise and setting.score.clip
    level, assumed = setting.channel.noise_level, setting.score.clip.power
    if level == np.inf:
        return "the noise has no variance, so the error is infinite"
    mean, loud = law.moment(1 - assumed), law.moment(1 + noise.power - 2 * assumed)
    if max(mean, loud) < np.inf:
        return count * level * loud / mean**2, 1, 0
    if law.tail is None or assumed >= 1:
        return "it depends on the rows with the smallest Δ, or on a tail that the law does not declare"
    a, c = law.tail[0] / (1 - assumed), law.tail[1]  # the tail of W
    p = (noise.power - assumed) / (1 - assumed)  # the noise that the student does not expect grows as Wᵖ
    if p == 0 and a == 1:
        return count * level / c, 1, -1
    if not 0 <= p < 1 + a or a in (1, 1 + p):
        return "the noise grows too fast with Δ, or at a borderline rate"
    unit = count / mean if a > 1 else (count * np.sin(np.pi * a) / (c * np.pi * a)) ** (1 / a)  # χ at α = 1
    prefactor = level * c * a * beta(1 + p - a, 1 + a - p) * unit ** (1 + a - p) / (count * min(a, 1))
    return prefactor, (1 + a - p) / min(a, 1) - 1, 0


def _robust(setting: Setting, count: float) -> Rate | str:
    """The sandwich formula of classical statistics, from the row equations at a vanishing error."""
    if setting.law.mean == np.inf or setting.uses_scale:
        return "for this loss or noise it is known only if E Δ is finite and the noise does not grow with Δ"
    tiny, rows = 10.0 ** -np.array([EXACT, EXACT + 2]), route.equations(replace(setting, law=Constant())).rows
    hats = rows.conjugates(Overlaps.bayes(tiny, tiny), EXACT)
    coarse, fine = count * hats.q_hat / hats.m_hat**2 / setting.law.mean
    if not abs(coarse / fine - 1) < CONVERGED:
        return "the noise has no finite Fisher information"
    return fine, 1, 0


def _efficient(setting: Setting, count: float) -> Rate | str:
    """The Cramér–Rao bound, ε = count/(αψ) with ψ the information of a row when θ* is known."""
    channel, tail = setting.channel, setting.law.tail
    if tail and tail[0] <= (0.5 if channel.part.binary else 1):
        return "for this channel it is known only if the tail leaves the Fisher information finite"
    bayes = replace(setting, score=channel, denoiser=setting.prior, minimizes=False)
    # What is left of ψ falls only as a power of the error, which may be small.
    errors = setting.r0 * channel.least_error ** np.array([0.75, 0.9])
    psi = partial(route.equations(bayes).rows.information, Overlaps.bayes(np.full(2, setting.r0), errors))
    coarse, fine = settled(psi, ladder=bayes.ladder)
    if not abs(coarse / fine - 1) < CONVERGED:
        return "the labels have no finite Fisher information"
    return count / fine, 1, 0


def _probit(setting: Setting, count: float) -> Rate | str:
    """From q̂ε = count, with q̂ = α E Δ G / √((σ² + Δε)(σ² + Δρ))."""
    assert setting.channel.noise
    law, rho, noise = setting.law, setting.r0, setting.channel.noise.fixed or 0
    shape = probit_shape()
    unit = count * np.sqrt(rho) / shape(1.0)
    if noise == 0:
        return unit**2, 2, 0
    if law.moment(0.5) < np.inf:
        fisher = law.expect(lambda x: x * shape(rho / (rho + noise / x)) / np.sqrt(noise * (noise + x * rho)))
        return count / fisher, 1, 0
    if law.tail is None:
        return "it depends on a tail that the law does not declare"
    a, c = law.tail
    if a == 0.5:
        return 2 * unit * np.sqrt(noise) / c, 1, -1
    return (unit * noise**a / (c * a * beta(0.5 - a, a))) ** (1 / (a + 0.5)), 1 / (a + 0.5), 0
