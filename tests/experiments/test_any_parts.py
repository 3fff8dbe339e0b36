"""Simulations of parts with no symmetry, against a dense quadrature of the six equations.

The expected errors were computed apart from the package, to 10⁻⁶.
"""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import nnls
from scipy.special import expit
from sklearn.linear_model import QuantileRegressor

import superstat as ss
from superstat.book import disagreements
from tests.theory.readers import BiasedProbit, NonNegativeRidge

SPECTRUM = np.geomspace(0.1, 10, 8)
BAYES = ss.BayesOptimal()


@dataclass(frozen=True)
class ZeroOrOne(ss.Prior):
    second_moment = 0.5

    def log_z(self, b, A):
        return np.logaddexp(0, b - A / 2) - np.log(2)

    def denoise(self, b, A):
        return expit(b - A / 2), expit(b - A / 2) * expit(A / 2 - b)

    def sample(self, d, rng):
        return rng.integers(2, size=d)


def model(a, channel, prior=ss.GaussianPrior(), spectrum=None):
    return ss.Model(ss.InverseGamma(a), channel, prior, spectrum)


@pytest.mark.parametrize(
    ("teacher", "method", "alpha", "mse"),
    [
        (model(1.5, ss.Linear(0.2)), ss.ERM(ss.SquareLoss(), NonNegativeRidge(0.1)), 1.3, 0.92584533),
        (model(0.8, ss.Linear(0.5)), ss.ERM(ss.QuantileLoss(0.9), ss.L2(1)), 2, 0.33277246),
        (model(3, ss.Linear(0.2), spectrum=SPECTRUM), ss.ERM(ss.HuberLoss(0.5), ss.L1(0.1)), 0.6, 0.7481592),
        (model(1.5, ss.Probit(0.5), spectrum=SPECTRUM), BAYES, 2, 0.60631939),
        (model(3, BiasedProbit(0.5, 2)), BAYES, 5, 0.5650992),
        (model(0.8, ss.Linear(0.2), ZeroOrOne()), BAYES, 0.45, 0.17518398),
        (model(3, ss.Linear(0.2), ss.RademacherPrior()), BAYES, 0.3, 0.77182118),
        (model(0.8, ss.PhaseRetrieval(0.5)), BAYES, 2.5, 0.22884294),
        (model(3, ss.PhaseRetrieval(0.5)), BAYES, 8, 0.1379204),
    ],
)
def test_simulation_meets_the_reference(teacher, method, alpha, mse):
    assert not disagreements(ss.simulate(teacher, method, alpha, d=240, trials=12), [mse])


@pytest.mark.parametrize("spectrum", [SPECTRUM, [0, 1, 3]])
@pytest.mark.parametrize("prior", [ss.GaussBernoulliPrior(0.3), ss.RademacherPrior(), ZeroOrOne()])
@pytest.mark.parametrize(
    "channel", [ss.Linear(0.3), ss.Logit(), ss.PhaseRetrieval(0.1), BiasedProbit(0.2, 1)]
)
def test_with_a_spectrum_the_posterior_mean_knows_its_own_error(channel, prior, spectrum):
    """The Nishimori identity m = q holds only for the true posterior mean."""
    runs = ss.simulate(model(1.5, channel, prior, spectrum), BAYES, 3, d=120, trials=6)
    assert runs.q.mean() > 0.1
    assert not disagreements(
        [runs.m.mean()], [runs.q.mean()], sem=[np.std(runs.m - runs.q, ddof=1) / np.sqrt(6)]
    )


def test_constrained_and_quantile_fits_agree_with_other_solvers():
    data = ss.sample(model(1.5, ss.Linear(0.2)), 80, 40)
    fit = ss.minimize_risk(data.X, data.y, ss.ERM(ss.SquareLoss(), NonNegativeRidge(0)))
    np.testing.assert_allclose(fit.coef, nnls(data.X, data.y)[0], atol=1e-7)
    peer = QuantileRegressor(quantile=0.8, alpha=0.2 / 80, fit_intercept=False).fit(data.X, data.y)
    fit = ss.minimize_risk(data.X, data.y, ss.ERM(ss.QuantileLoss(0.8), ss.L1(0.2)))
    np.testing.assert_allclose(fit.coef, peer.coef_, atol=1e-7)


def test_phase_retrieval_is_exact_up_to_the_sign_and_blind_below_its_threshold():
    runs = ss.simulate(model(0.5, ss.PhaseRetrieval(0)), BAYES, [0.1, 2], d=150, trials=6)
    assert runs.q[0].max() < 1e-10 and runs.errors[1].max() < 1e-15
    with pytest.raises(ValueError, match="y must hold labels that PhaseRetrieval"):
        ss.gamp(np.eye(2), [1, -1], ss.PhaseRetrieval(0.1))


@pytest.mark.parametrize("channel", [ss.Probit(0), ss.Linear(0)])
def test_weights_of_one_are_recovered_exactly_without_noise(channel):
    runs = ss.simulate(model(0.8, channel, ss.RademacherPrior()), BAYES, 2.5, d=150, trials=40)
    assert runs.errors.max() < 1e-12


def test_an_inherited_closed_form_that_no_longer_holds_is_refused():
    class Positive(ss.L2):
        value, prox = NonNegativeRidge.value, NonNegativeRidge.prox

    class Shifted(ss.Linear):
        def denoise(self, y, omega, V, scale=1.0):
            return super().denoise(y - 1, omega, V, scale)

    teacher, method = model(3, ss.Linear(0.1)), ss.ERM(ss.SquareLoss(), Positive(1))
    data = ss.sample(teacher, 20, 10)
    for call in (
        lambda: ss.minimize_risk(data.X, data.y, method),
        lambda: ss.simulate(teacher, method, 2, d=10, trials=1),
        lambda: ss.gamp(data.X, data.y, Shifted(0.1)),
    ):
        with pytest.raises(ValueError, match="inherits closed forms"):
            call()


@pytest.mark.parametrize(
    ("teacher", "method"),
    [
        (model(3, ss.Logit(), spectrum=SPECTRUM), ss.ERM(ss.LogisticLoss(), ss.L1(0.3))),
        (model(3, BiasedProbit(0.2, 1), ZeroOrOne(), SPECTRUM), ss.ERM(ss.HingeLoss(), NonNegativeRidge(1))),
        (model(3, ss.Linear(0.2), ZeroOrOne(), SPECTRUM), ss.ERM(ss.QuantileLoss(0.8), ss.L2(1))),
        (model(3, BiasedProbit(0.2, 1)), BAYES),
        (model(3, ss.PhaseRetrieval(0.1), ZeroOrOne()), BAYES),
        (model(3, ss.PhaseRetrieval(0.1)), BAYES),
        (model(3, ss.PhaseRetrieval(0.1)), ss.Ridge(1)),
        (ss.Model(stats.invgamma(3), ss.Logit()), BAYES),
    ],
)
def test_every_measure_agrees_with_the_theory(teacher, method):
    runs, theory = ss.simulate(teacher, method, 3, d=200, trials=30), ss.predict(teacher, method, 3)
    pairs = [(runs.errors, theory.mse), (runs.test_errors, theory.test_error)]
    for measured, predicted in pairs + [(runs.train_loss, theory.train_loss)] * method.minimizes:
        assert not disagreements(measured.mean(axis=1), predicted, sem=stats.sem(measured, axis=1))
