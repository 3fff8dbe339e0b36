"""A reader's parts where a shortcut, a search or rounding could mislead the solver."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import quad

import superstat as ss
from superstat.theory.parts.scores import LossScore
from tests.theory import readers
from tests.theory.readers import plain

LAW, LINEAR = ss.InverseGamma(3), ss.Linear(0.1)
MODEL = ss.Model(LAW, LINEAR)


@dataclass(frozen=True)
class Anchored(ss.Penalty):
    """λ|θ − 1|."""

    lam: float

    def value(self, theta):
        return self.lam * np.abs(theta - 1)

    def prox(self, x, step):
        return x - np.clip(x - 1, -self.lam * step, self.lam * step)


@pytest.mark.parametrize(("low", "high"), [(-0.5, 1), (-0.3, 0.2), (-1, 1.01)])
def test_a_lopsided_box_has_the_error_of_its_own_clip(low, high):
    theory = ss.predict(MODEL, ss.ERM(ss.SquareLoss(), readers.Box(low, high)), 4)
    m_hat, q_hat, curvature = theory.m_hat[0], theory.q_hat[0], theory.r_hat[0] + 0.1
    S = m_hat**2 + q_hat

    def error(h):
        return ((np.clip(h / curvature, low, high) - m_hat * h / S) ** 2 + q_hat / S) * stats.norm.pdf(
            h, 0, S**0.5
        )

    expected = quad(error, -9 * S**0.5, 9 * S**0.5, points=[low * curvature, high * curvature])[0]
    assert_allclose(theory.mse, expected, rtol=1e-6)


def test_a_loss_that_treats_a_narrow_band_of_labels_apart_is_not_a_function_of_the_residual():
    class Banded(ss.Loss):
        def value(self, y, z):
            return (1 + (np.abs(y - 0.55) < 0.05)) * (y - z) ** 2 / 2

        def prox(self, y, omega, V):
            return ss.SquareLoss().prox(y, omega, V * (1 + (np.abs(y - 0.55) < 0.05)))

    assert not LossScore(Banded()).additive
    assert LossScore(plain(ss.QuantileLoss(0.3))).additive


@pytest.mark.parametrize(
    "method",
    [
        ss.ERM(ss.SquareLoss(), readers.NonNegativeRidge(1)),
        ss.PosteriorMean(ss.PhaseRetrieval(0.1), readers.OffCentre(1)),
    ],
    ids=repr,
)
def test_labels_that_hide_the_sign_cannot_tell_a_teacher_from_its_mirror_image(method):
    facing, opposed = (
        ss.predict(ss.Model(ss.Constant(), ss.PhaseRetrieval(0.1), readers.OffCentre(mean)), method, 2)
        for mean in (1, -1)
    )
    assert_allclose([opposed.mse, opposed.m], [facing.mse, facing.m], rtol=1e-5)


@pytest.mark.parametrize("penalty", [readers.NonNegativeRidge, Anchored])
def test_tune_takes_a_penalty_that_has_no_meaning_at_an_infinite_strength(penalty):
    best = ss.tune(MODEL, lambda lam: ss.ERM(ss.SquareLoss(), penalty(lam)), 2)
    for factor in (0.9, 1.1):
        assert best.mse < ss.predict(MODEL, ss.ERM(ss.SquareLoss(), penalty(factor * best.lam[0])), 2).mse


def test_tune_still_reports_a_penalty_that_is_wrong_at_ordinary_strengths():
    class Forgetful(readers.NonNegativeRidge):
        def prox(self, x, step):
            return np.maximum(x, 0) / (1 + step)

    with pytest.raises(ValueError, match="prox must minimise"):
        ss.tune(MODEL, lambda lam: ss.ERM(ss.SquareLoss(), Forgetful(lam)), 2)


@pytest.mark.parametrize("V", [1e-8, 1e-5, 1, 1e3])
@pytest.mark.parametrize("loss", [ss.LogisticLoss(), ss.HingeLoss(), ss.QuantileLoss(0.8)], ids=repr)
def test_the_default_slope_of_a_score_is_accurate_at_any_variance(loss, V):
    omega = np.append(np.linspace(-2.1, 2.1, 8), 1 - V * np.array([0.01, 0.5, 0.7]))
    y, V = np.ones_like(omega), np.full_like(omega, V)
    assert_allclose(plain(loss).score(y, omega, V)[1], loss.score(y, omega, V)[1], rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("lam", [2, 4, 8, 30])
@pytest.mark.parametrize(
    ("channel", "loss"),
    [(ss.Probit(0.1), ss.LogisticLoss()), (readers.Affine(2, shift=1), ss.QuantileLoss(0.8))],
    ids=repr,
)
def test_a_penalty_that_holds_nearly_every_weight_at_its_corner(channel, loss, lam):
    model = ss.Model(ss.Constant(), channel)
    for penalty, held in ((ss.L1(lam), 1), (Anchored(lam), 2)):
        own, ours = (ss.predict(model, ss.ERM(x, penalty), 0.5) for x in (plain(loss), loss))
        assert_allclose(own.mse, ours.mse, rtol=1e-6)
        assert_allclose(own.mse, held, rtol=1e-3)


class Clipped(ss.Linear):
    def sample(self, z, scale, rng):
        return np.clip(super().sample(z, scale, rng), -40, 40)


class Outlying(ss.Linear):
    def sample(self, z, scale, rng):
        return super().sample(z, scale, rng) + 10 * (rng.random(len(z)) < 0.001)


class Flipping(ss.Probit):
    def sample(self, z, scale, rng):
        return super().sample(z, scale, rng) * np.where(rng.random(len(z)) < 0.001, -1, 1)


class Spiky(ss.GaussianPrior):
    def sample(self, d, rng):
        return super().sample(d, rng) + 12 * (rng.random(d) < 0.0003)


@pytest.mark.parametrize(
    "parts", [[Clipped(0.1)], [Outlying(0.1)], [Flipping(0.01)], [LINEAR, Spiky()]], ids=repr
)
def test_rare_or_distant_draws_that_the_density_rules_out_are_refused(parts):
    with pytest.raises(ValueError, match=f"{type(parts[-1]).__name__}.* must allow all that sample draws"):
        ss.predict(ss.Model(LAW, *parts), ss.Ridge(1), 2)


def test_a_law_that_changes_after_its_first_use_is_refused():
    means = [1.0]

    class Exponential(ss.Law):
        def pdf(self, x):
            return np.exp(-x / means[0]) / means[0]

        def sample(self, n, rng):
            return rng.exponential(means[0], n)

    model = ss.Model(Exponential(), LINEAR)
    expected = ss.predict(ss.Model(ss.Gamma(1), LINEAR), ss.Ridge(1), 2).mse
    for _ in range(2):
        assert_allclose(ss.predict(model, ss.Ridge(1), 2).mse, expected, rtol=1e-8)
    means[0] = 5.0
    with pytest.raises(ValueError, match="has changed since it was first used"):
        ss.predict(model, ss.Ridge(1), 2)


class Squashed(ss.Channel):
    """y = tanh(z + noise), which tells as much as z + noise does."""

    def log_z(self, y, omega, V, scale=1.0):
        return LINEAR.log_z(np.arctanh(y), omega, V) - np.log1p(-y * y)

    def denoise(self, y, omega, V, scale=1.0):
        return LINEAR.denoise(np.arctanh(y), omega, V)

    def sample(self, z, scale, rng):
        return np.tanh(LINEAR.sample(z, scale, rng))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # arctanh, outside the labels' range
def test_a_channel_that_must_say_where_its_labels_lie_is_told_so():
    with pytest.raises(ss.ConvergenceError, match="label_range or label_values"):
        ss.predict(ss.Model(ss.Constant(9), Squashed()), ss.BayesOptimal(), 2)
    declared = type("Declared", (Squashed,), {"label_range": (-1, 1)})()
    own, ours = (
        ss.predict(ss.Model(ss.Constant(9), x), ss.BayesOptimal(), 2).mse for x in (declared, LINEAR)
    )
    assert_allclose(own, ours, rtol=1e-5)
