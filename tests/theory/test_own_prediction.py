"""A Bayesian's test error is that of its own prediction, which need not be θ̂·x or its sign."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

import superstat as ss
from superstat.experiments import _simulation
from tests.theory.readers import Affine, BiasedProbit, Censored, plain

BAYES, THRESHOLD = ss.BayesOptimal(), BiasedProbit(0.05, 1)


@dataclass(frozen=True)
class Door(ss.Channel):
    """y = 1 if |z + noise − 0.3| < 1, so that there are two boundaries, and none for a large row."""

    binary = True

    def log_z(self, y, omega, V, scale=1.0):
        far, s = np.abs(omega - 0.3), np.sqrt(V + 0.1)
        inner, outer = stats.norm.logcdf((1 - far) / s), stats.norm.logcdf((-1 - far) / s)
        inside = inner + np.log(-np.expm1(outer - inner) + 1e-300)
        return np.where(y > 0, inside, np.logaddexp(outer, stats.norm.logcdf((far - 1) / s)))

    def denoise(self, y, omega, V, scale=1.0):
        s, log_z = np.sqrt(V + 0.1), self.log_z(y, omega, V)
        low, high = (-0.7 - omega) / s, (1.3 - omega) / s
        a, b = (y * np.exp(stats.norm.logpdf(t) - log_z) / s for t in (low, high))
        return a - b, (low * a - high * b) / s - (a - b) ** 2

    def sample(self, z, scale, rng):
        return np.where(np.abs(z + np.sqrt(0.1) * rng.standard_normal(len(z)) - 0.3) < 1, 1.0, -1.0)


def censored_mean(omega, V):
    s = np.sqrt(V + 0.2)
    return omega * ndtr(omega / s) + s * stats.norm.pdf(omega / s)


def door_guess(omega, V):
    return np.where(Door().log_z(np.ones(1), omega, V) > np.log(0.5), 1, -1)


def folded_mean(omega, V):
    s = np.sqrt(V + 0.1)
    return omega * (2 * ndtr(omega / s) - 1) + 2 * s * stats.norm.pdf(omega / s)


# The teacher's channel, the student's, and the student's prediction from ω and V.
RULES = [
    (THRESHOLD, THRESHOLD, lambda omega, V: np.sign(omega - 1)),
    (THRESHOLD, ss.Probit(0.5), lambda omega, V: np.sign(omega)),
    (ss.Probit(0.1), BiasedProbit(0.5, 0.4), lambda omega, V: np.sign(omega - 0.4)),
    (Door(), Door(), door_guess),
    (Affine(2, 1), Affine(2, 1), lambda omega, V: 2 * omega + 1),
    (ss.Linear(0.1), Affine(1, 0.5), lambda omega, V: omega + 0.5),
    (Censored(), Censored(), censored_mean),
    (ss.PhaseRetrieval(0.1), ss.PhaseRetrieval(0.1), folded_mean),
]


def losses(channel, y, guess):
    return y != guess if channel.binary else (y - guess) ** 2


def test_a_threshold_against_its_integral():
    theory = ss.predict(ss.Model(ss.Constant(), THRESHOLD), BAYES, 10)
    omega = np.sqrt(theory.q) * stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)
    assert theory.test_error == pytest.approx(ndtr(-np.abs(omega - 1) / np.sqrt(theory.mse + 0.05)).mean())


@pytest.mark.parametrize("a", [3, 0.8])
def test_an_affine_channel_against_its_closed_form(a):
    model = ss.Model(ss.InverseGamma(a), Affine(2, 1))
    theory = ss.predict(model, BAYES, 2)
    assert theory.test_error == pytest.approx(0.2 + 4 * model.scale.mean * theory.mse)


@pytest.mark.parametrize("variance", [0.05, 30])
def test_a_wrong_offset_adds_its_square_however_the_estimate_is_shrunk(variance):
    student = ss.PosteriorMean(Affine(1, 0.5), ss.GaussianPrior(variance))
    theory = ss.predict(ss.Model(ss.InverseGamma(3), ss.Linear(2)), student, [0.5, 1.2])
    assert theory.test_error == pytest.approx(2 + 0.5**2 + theory.mse)


def test_the_closed_form_of_phase_retrieval_against_the_quadrature():
    channel = ss.PhaseRetrieval(0.1)
    ours, general = (
        ss.predict(ss.Model(ss.Constant(), x), BAYES, [0.2, 3]) for x in (channel, plain(channel))
    )
    np.testing.assert_allclose(ours.test_error, general.test_error, rtol=1e-5)
    assert ours.test_error[0] == pytest.approx(1.1 * (1 - 2 / np.pi))  # the variance of a label
    exact = ss.predict(ss.Model(ss.InverseGamma(0.8), ss.PhaseRetrieval(0)), BAYES, [0.7, 2])
    assert exact.test_error.tolist() == [np.inf, 0]


@pytest.mark.parametrize("teacher, assumed, rule", RULES)
def test_theory_and_simulation_against_fresh_labels(teacher, assumed, rule):
    law = ss.InverseGamma(4) if teacher.binary else ss.Empirical([0.5, 2])
    model, student = ss.Model(law, teacher), ss.PosteriorMean(assumed, ss.GaussianPrior())
    runs, data = ss.simulate(model, student, 4, d=30, trials=1), ss.sample(model, 100_000, 30)
    fit = ss.gamp(data.X[:120], data.y[:120], assumed)
    guess = rule(data.X[120:] @ fit.coef, data.scales[120:] * fit.variance.mean())
    found = losses(teacher, data.y[120:], guess)
    assert abs(runs.test_errors[0, 0] - found.mean()) < 4 * stats.sem(found)

    theory, rng = ss.predict(model, student, 4), np.random.default_rng(0)
    pair = rng.multivariate_normal([0, 0], [[1, *theory.m], [*theory.m, *theory.q]], 100_000)
    z, omega = pair.T * np.sqrt(data.scales)
    found = losses(teacher, teacher.sample(z, data.scales, rng), rule(omega, data.scales * theory.chi))
    assert abs(theory.test_error[0] - found.mean()) < 4 * stats.sem(found)


def test_a_simulation_does_not_fail_over_a_test_error_that_nobody_asked_for(monkeypatch):
    def fail(*args, **kwargs):
        raise ss.ConvergenceError("the test error cannot be computed")

    monkeypatch.setattr(_simulation, "on_fresh_rows", fail)
    runs = ss.simulate(ss.Model(ss.Constant(), ss.Linear(0.1)), BAYES, 2, d=10, trials=2)
    assert "test_error" not in repr(runs) and "test_error" not in runs.to_frame() and runs.mean < 1
    with pytest.raises(ss.ConvergenceError):
        runs.test_errors.mean()
