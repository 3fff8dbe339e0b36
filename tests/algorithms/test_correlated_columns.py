"""GAMP assumes independent entries. Where they are not, its answer is right, absent or refused."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

import superstat as ss
from superstat.algorithms._collinearity import dependence

LINEAR, SPARSE = ss.Linear(0.1), ss.GaussBernoulliPrior(0.3)


def instance(n, d, correlation=0.99, sources=1, channel=LINEAR):
    """Column 0 has this correlation with the sum of the next few."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n, d)) / np.sqrt(d)
    shared = X[:, 1 : 1 + sources].sum(axis=1) / np.sqrt(sources)
    X[:, 0] = correlation * shared + np.sqrt(1 - correlation**2) * X[:, 0]
    return X, channel.sample(X @ rng.normal(size=d), np.ones(n), rng)


@pytest.mark.parametrize("n", [120, 150, 300])
@pytest.mark.parametrize("correlation", [0, 0.6, 0.99])
def test_gaussian_variances_are_exact(n, correlation):
    X, y = instance(n, 150, correlation)
    exact = np.linalg.inv(X.T @ X / 0.1 + np.eye(150)).diagonal()
    np.testing.assert_allclose(ss.gamp(X, y, LINEAR).variance, exact, rtol=1e-9)


@pytest.mark.parametrize("n", [8, 30])
def test_variances_keep_their_digits_beside_huge_rows(n):
    mpmath = pytest.importorskip("mpmath")
    X, y = instance(n, 12)
    X[:3] *= 1e9
    with mpmath.workdps(50):
        B = mpmath.matrix(X)
        inverse = (10 * B.T * B + mpmath.eye(12)) ** -1
    exact = [float(inverse[j, j]) for j in range(12)]
    np.testing.assert_allclose(ss.gamp(X, y, LINEAR).variance, exact, rtol=1e-6)


def test_heavy_tailed_noise_has_variances_only_on_independent_columns():
    channel = ss.Linear(0.1, ss.InverseGamma(1.5))
    assert ss.gamp(*instance(300, 150, 0, channel=channel), channel).variance is not None
    assert ss.gamp(*instance(300, 150, channel=channel), channel).variance is None


@pytest.mark.parametrize("prior", [SPARSE, ss.RademacherPrior()])
@pytest.mark.parametrize(
    "data, cause",
    [
        (instance(300, 150), "columns 0 and 1 of X have a correlation of 0.99"),
        (instance(60, 400, -0.9), "columns 0 and 1"),
        (instance(300, 150, 0.6), "columns 0 and 1"),
        (instance(300, 150, 0.9, sources=20), "column 0 of X is correlated with a combination"),
        ((instance(300, 150, 0)[0] + 0.02, np.ones(300)), "not centred"),
        (load_diabetes(return_X_y=True), "correlation"),
    ],
)
def test_other_priors_refuse_correlated_columns(data, cause, prior):
    with pytest.raises(ValueError, match=cause):
        ss.gamp(*data, LINEAR, prior)


def test_a_correlation_that_few_rows_cannot_prove_still_withholds_the_variances():
    assert ss.gamp(*instance(12, 4, 0.85), ss.Linear(1), SPARSE).variance is None


def test_a_correlation_too_small_to_matter_is_allowed():
    assert dependence(instance(50_000, 10, 0.05)[0]) is None


@pytest.mark.parametrize("a", [0.3, 1.1, np.inf])
@pytest.mark.parametrize("spectrum", [None, [0, 1e-4, 1, 100]])
def test_independent_entries_pass_whatever_their_scales(a, spectrum):
    model = ss.Model(ss.InverseGamma(a), LINEAR, spectrum=spectrum)
    for n, d in [(1, 5), (3, 2), (500, 3), (10, 200), (40, 40), (41, 40), (200, 100)]:
        assert not any(dependence(ss.sample(model, n, d, trial=trial).X) for trial in range(10))
