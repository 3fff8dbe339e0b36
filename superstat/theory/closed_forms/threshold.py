"""Closed forms for a weight, when the estimate is a soft threshold and the field a mixture of Gaussians."""

import numpy as np
from scipy.special import erfc, gammainc

from superstat._base import Array
from superstat.theory._records import Conjugates, Overlaps, Setting
from superstat.theory.equations import Weights

HIGHEST = 10.0  # past this threshold over √(2S), under 10⁻⁴⁴ of the weights are active
UNRELATED = 1e-3  # below this squared cosine between θ̂ and θ*, r₀ − m²/q is the safer formula


class Field:
    """The field h ~ N(0, S). The last two axes run over Λ and over the Gaussians of the teacher's prior."""

    def __init__(self, setting: Setting, conjugates: Conjugates) -> None:
        assert setting.denoiser.strengths
        (l1, self.l2), teacher, values = setting.denoiser.strengths, setting.prior, setting.spectrum.values
        mixture = (l1 and teacher.part.mixture) or [(1.0, teacher.second_moment)]
        self.shares, self.prior = np.transpose(mixture)
        self.m_hat, self.q_hat, self.v_hat = (x[..., None, None] * values[:, None] for x in conjugates)
        self.curvature, self.excess = self.v_hat + self.l2, (self.m_hat - self.v_hat) - self.l2
        self.S = S = self.m_hat**2 * self.prior + self.q_hat
        self.l1 = np.minimum(l1, HIGHEST * np.sqrt(2 * S.max((-2, -1), keepdims=True)))  # never underflow
        x = self.l1 / np.sqrt(2 * S)
        self.active = erfc(x)  # P(|h| > l1)
        self.first = np.sqrt(2 * S / np.pi) * np.exp(-(x**2)) - self.l1 * self.active  # E (|h| − l1)₊
        self.second = np.maximum(S * self.active - self.l1 * self.first, 0)  # E (|h| − l1)₊²
        self.inside = S * gammainc(1.5, x**2)  # E h² over the weights that are not active

    def error(self, curvature: Array, excess: Array) -> Array:
        """E (θ̂ − θ*)² for θ̂ = soft(h)/curvature, where excess = m̂ − curvature is given exactly."""
        gain = self.m_hat * self.prior / self.S  # E[θ* | h] = gain·h
        tilt = (self.q_hat + self.m_hat * self.prior * excess) / (curvature * self.S)  # 1/curvature − gain
        kept = tilt**2 * self.second - 2 * tilt * gain * self.l1 * self.first
        lost = gain**2 * (self.l1**2 * self.active + self.inside)
        return self.prior * self.q_hat / self.S + kept + lost


class Threshold(Weights):
    """θ̂ = soft(h)/(v̂ + l2), where soft moves h towards 0 by l1."""

    exact = True

    def overlaps(self, conjugates: Conjugates, digits: float) -> Overlaps:
        setting, field = self.setting, Field(self.setting, conjugates)
        weights = np.outer(setting.spectrum.shares * setting.spectrum.values, field.shares).ravel()

        def mean(x: Array) -> Array:
            return x.reshape(*x.shape[:-2], -1) @ weights

        response = field.active / field.curvature
        m, q = mean(field.m_hat * field.prior * response), mean(field.second / field.curvature**2)
        error = missed = mean(field.error(field.curvature, field.excess))
        if not (setting.additive or setting.matched):
            best = field.curvature * (q / m)[..., None, None]  # the best multiple of θ̂ is soft(h)/best
            direct = mean(field.error(best, field.m_hat - best))
            missed = np.where(m**2 < UNRELATED * q * setting.r0, setting.r0 - m**2 / q, direct)
        return Overlaps(m, q, mean(response), error, missed)

    def _seen_estimation(self, conjugates: Conjugates, sign: int, digits: float) -> Array:
        field = Field(self.setting, conjugates._replace(m_hat=sign * conjugates.m_hat))
        terms = np.array([field.error(field.curvature, field.excess), field.active])
        return terms @ field.shares @ self.setting.spectrum.shares
