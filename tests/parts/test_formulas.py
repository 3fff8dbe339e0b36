"""Parts against direct quadrature, direct minimisation and closed forms."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, log_expit, softmax

import superstat as ss


@pytest.mark.parametrize("V", [1e-6, 0.1, 1, 30, 1e4])
@pytest.mark.parametrize("omega", [-200, -15, -2, 0, 0.3, 9, 40])
def test_logit_matches_dense_quadrature(omega, V):
    peak = ss.LogisticLoss().prox(np.ones(1), np.array([omega]), np.array([V]))
    z = peak + np.sqrt(V) * np.linspace(-12, 12, 12001)
    terms = log_expit(z) + stats.norm.logpdf(z, omega, np.sqrt(V)) + np.log(0.002 * np.sqrt(V))
    posterior, s = softmax(terms), expit(-z)
    g = posterior @ s
    for y in (np.ones(1), -np.ones(1)):
        found = ss.Logit().log_z(y, y * omega, V), *ss.Logit().denoise(y, y * omega, V)
        expected = np.logaddexp.reduce(terms), y[0] * g, posterior @ ((s - g) ** 2 - s * (1 - s))
        np.testing.assert_allclose(np.ravel(found), expected, rtol=0, atol=5e-9)


@pytest.mark.parametrize("V", [1e14, 1e100])
def test_logit_on_a_long_row_is_noiseless_probit(V):
    omega, y = np.sqrt(V) * np.array([-1e4, -40, -1, 0, 3]), np.ones(5)
    np.testing.assert_allclose(ss.Logit().log_z(y, omega, V), ss.Probit(0).log_z(y, omega, V), rtol=1e-7)
    np.testing.assert_allclose(ss.Logit().denoise(y, omega, V), ss.Probit(0).denoise(y, omega, V), rtol=1e-6)


def test_phase_retrieval_is_the_folded_normal():
    channel, y, omega = ss.PhaseRetrieval(0.3), np.array([0.1, 1, 4]), np.array([-2, 0.5, 3])

    def log_z(omega):
        return stats.foldnorm.logpdf(y, np.abs(omega) / 0.8, scale=0.8)

    g, slope = channel.denoise(y, omega, 0.34)
    below, at, above = (log_z(omega + h) for h in (-1e-4, 0, 1e-4))
    np.testing.assert_allclose(channel.log_z(y, omega, 0.34), at)
    np.testing.assert_allclose([g, slope], [(above - below) / 2e-4, (above - 2 * at + below) / 1e-8], 1e-5)
    assert channel.even and not any(other.even for other in (ss.Logit(), ss.Linear(1e3), ss.Probit(0)))


def test_quantile_prox_is_the_minimiser():
    loss, z = ss.QuantileLoss(0.8), np.linspace(-6, 6, 120_001)[:, None]
    omega = np.array([-3, -0.2, 1.1, 4])
    best = z[np.argmin(loss.value(1, z) + (z - omega) ** 2 / 4, axis=0), 0]
    np.testing.assert_allclose(loss.prox(np.ones(4), omega, 2), best, atol=1e-4)
    np.testing.assert_allclose(loss.score(1, omega, 2), ss.Loss.score(loss, 1, omega, 2), atol=1e-8)


def ridge_error(law):
    return ss.predict(ss.Model(law, ss.Linear(0.1)), ss.Ridge(0.3), [0.5, 2, 100]).mse


@pytest.mark.parametrize(
    ("frozen", "ours"),
    [
        *((stats.invgamma(a), ss.InverseGamma(a, b=1)) for a in (0.05, 1, 2)),
        (stats.gamma(0.3, scale=1 / 0.3), ss.Gamma(0.3)),
        (stats.lognorm(2, scale=np.exp(-2)), ss.LogNormal(2)),
        (stats.randint(1, 4), ss.Empirical([1, 2, 3])),
        (stats.rv_discrete(values=([0.5, 4], [0.75, 0.25]))(), ss.Empirical([0.5, 0.5, 0.5, 4])),
    ],
)
def test_a_scipy_distribution_gives_what_our_law_gives(frozen, ours):
    law = ss.Model(frozen, ss.Linear(0.1)).scale
    np.testing.assert_allclose(ridge_error(frozen), ridge_error(ours), rtol=1e-9)
    assert law.mean == pytest.approx(ours.mean)
    assert law.tail == (ours.tail and pytest.approx(ours.tail))
    assert ss.Truncated(frozen, 3).mean == pytest.approx(ss.Truncated(ours, 3).mean)
    ss.check(law)


@pytest.mark.parametrize(
    "frozen", [stats.beta(0.5, 0.5), stats.triang(0.3), stats.loglaplace(2), stats.gamma(0.5, loc=1)]
)
def test_a_scipy_density_may_have_corners_and_poles(frozen):
    law = ss.Model(frozen, ss.Linear(0.1)).scale
    nodes, weights = law.rule(1, 1)
    expected = integrate.quad(lambda p: 1 / (1 + frozen.ppf(p)), 0, 1, points=[0.3, 0.5], epsabs=1e-11)[0]
    assert weights @ (1 / (1 + nodes)) == pytest.approx(expected, rel=1e-8)
    assert law.mean == pytest.approx(frozen.mean(), rel=1e-7)


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        (stats.norm(), "must be positive"),
        (stats.poisson(2), "must be positive"),
        (stats.invgamma(-1), "valid number"),
        (stats.invgamma([1, 2]), "one valid number"),
        (stats.invgamma, "given its parameters"),
    ],
)
def test_an_unsuitable_scipy_distribution_is_refused(scale, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ss.Model(scale, ss.Linear(0.1))


def test_a_law_may_have_point_masses_beside_its_density():
    class Mostly(ss.Law):
        @property
        def point_masses(self):
            return {1: 0.7}

        def pdf(self, x):
            return 0.3 * np.exp(-x)

        def sample(self, n, rng):
            return np.where(rng.random(n) < 0.7, 1, rng.exponential(size=n))

    ss.check(Mostly())
    np.testing.assert_allclose(ridge_error(Mostly()), ridge_error(ss.Contaminated(0.3, ss.Gamma(1))), 1e-9)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (lambda: ss.SquareLoss().value(np.array([3.0]), 1.0), 2),
        (lambda: ss.HuberLoss(1).value(np.array([0.5, 3.0]), 0.0), [0.125, 2.5]),
        (lambda: ss.AbsoluteLoss().value(np.array([0.5, -3.0]), 0.0), [0.5, 3]),
        (lambda: ss.QuantileLoss(0.9).value(np.array([1.0, -1.0]), 0.0), [0.9, 0.1]),
        (lambda: ss.HingeLoss().value(np.array([1.0, -1.0]), 2.0), [0, 3]),
        (lambda: ss.LogisticLoss().value(-1.0, np.log(3)), np.log(4)),
        (lambda: [ss.Ridge(3).penalty.value(-2.0), ss.Lasso(5).penalty.value(-2.0)], [6, 10]),
        (lambda: ss.ElasticNet(l1=1, l2=3).value(2.0), 8),
        (lambda: ss.Linear(0.1).denoise(np.array(2.0), 1.0, 0.4), [2, -2]),
        (lambda: ss.GaussianPrior().denoise(np.array(3.0), 1.0), [1.5, 0.5]),
        (lambda: [ss.GaussBernoulliPrior(0.2).second_moment, ss.RademacherPrior().second_moment], [0.2, 1]),
        (lambda: [ss.Contaminated(0.1, ss.Constant(11)).mean, ss.Empirical([1, 2, 6]).mean], [2, 3]),
        (lambda: [ss.Gamma(2).moment(2), ss.LogNormal(1).moment(2)], [1.5, np.e]),
        (lambda: ss.Truncated(ss.Gamma(1), 2).mean, 1 - 2 / np.expm1(2)),
    ],
)
def test_a_part_has_the_formula_that_its_docstring_gives(found, expected):
    np.testing.assert_allclose(found(), expected, rtol=1e-10)


@pytest.mark.parametrize(
    "samples",
    [
        1e60 * (1 + 2e-16 * np.arange(40)),  # so close that their logarithms are equal
        np.outer([1, 3], 1 + 1e-9 * np.arange(100)).ravel(),
        np.random.default_rng(0).lognormal(0, 4, 5000),
    ],
)
def test_many_values_are_replaced_by_a_short_rule_with_the_same_averages(samples):
    nodes, weights = ss.Empirical(samples).rule(1, 1, digits=12)
    assert nodes.size < samples.size / 2
    for size in np.quantile(samples, [0, 0.5, 1]):
        assert weights @ (1 / (size + nodes)) == pytest.approx(
            np.mean(1 / (size + samples)), rel=1e-11, abs=0
        )
