"""`learning_curve` where the equations fail: rare columns, heavy tails, and labels that hold no noise."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import Ridge

import superstat as ss
from tests.tables.chapter import subset_errors

rng = np.random.default_rng


def houses(seed, n=1500):
    r = rng(seed)
    floor, cellar, plot = r.normal(1500, 500, n), r.normal(1000, 400, n), r.lognormal(9.1, 0.5, n)
    grades = r.normal(size=(n, 12))
    extras = (r.random((n, 2)) < [0.03, 0.005]) * r.lognormal([6.5, 6], [1.3, 0.4], (n, 2))
    y = 80 * floor + 60 * cellar + grades[:, :2] @ [25e3, 15e3] + 30e3 * r.normal(size=n)
    return np.c_[floor, cellar, plot, grades, extras], y


def categories(r, n):
    """100 categories, a few common and most rare. The labels are exactly linear, with noise 0.09."""
    effect, p = rng(3).normal(size=100), 1 / np.arange(1, 101) ** 1.2
    k = r.choice(100, n, p=p / p.sum())
    return np.eye(100)[k], effect[k] + 0.3 * r.normal(size=n)


@pytest.mark.parametrize("seed", [0, 2])
def test_no_fixed_penalty_beats_the_best(seed):
    best, fixed = (
        ss.learning_curve(*houses(seed), method, [23]).test_error[0] for method in (None, ss.Ridge(3e5))
    )
    assert best < 1.1 * fixed


def test_rare_columns_under_a_weak_penalty():
    X, y = categories(rng(0), 500)
    found = ss.learning_curve(X, y, ss.Ridge(1e-6), [100]).test_error[0]
    assert found == pytest.approx(subset_errors(X, y, 1e-6, 100, 200).mean(), rel=0.1)


def test_huber_on_labels_in_dollars():
    r = rng(0)
    X = r.normal(size=(200, 5))
    y = 2e5 + X @ (3e4 * np.arange(1, 6)) + 3e4 * r.normal(size=200)
    assert ss.learning_curve(X, y, ss.HuberLoss(300), [100]).test_error[0] < 1.3e9


def test_the_limit_with_rare_categories():
    limits = [ss.learning_curve(*categories(rng(seed), 500), sizes=[500]).unlimited for seed in range(10)]
    assert np.mean([x.low <= 0.09 <= x.high for x in limits]) >= 0.7


def test_the_interval_under_heavy_tails():
    theta, r = rng(9).normal(size=10), rng(5)

    def draw(n):
        X = r.normal(size=(n, 10)) / np.sqrt(r.gamma(1.5, size=(n, 1)))
        return X, np.tanh(X @ theta / 3) + 0.3 * r.normal(size=n)

    X, y = draw(200_000)
    xy, yy = X.T @ y / len(y), np.mean(y**2)  # E xxᵀ is exactly 2I, which a sample would miss
    fits = [Ridge(10).fit(*draw(200)) for _ in range(100)]
    truth = np.mean([2 * f.coef_ @ f.coef_ - 2 * f.coef_ @ xy + f.intercept_**2 + yy for f in fits])
    found = [ss.learning_curve(*draw(200), ss.Ridge(10), [200]).now for _ in range(60)]
    assert np.mean([x.low <= truth <= x.high for x in found]) >= 0.75


def test_a_skewed_label_does_not_hide_a_signal():
    X, y = datasets.load_diabetes(return_X_y=True)
    assert "does not show" not in " ".join(ss.learning_curve(X, np.exp(y / 40), sizes=442).summary)


def test_twice_the_rows_teach_the_rare_categories():
    X, y = categories(rng(0), 20_000)
    now, then = (subset_errors(X, y, 0.1, n, 20).mean() for n in (500, 1000))
    curves = [ss.learning_curve(*categories(rng(seed), 500), ss.Ridge(0.1), 500) for seed in range(10)]
    assert np.mean([c.doubled.error / c.now.error for c in curves]) == pytest.approx(then / now, abs=0.07)


def test_the_interval_is_tight_on_gaussian_rows_and_covers():
    tables = (rng(seed).normal(size=(400, 6)) for seed in range(60))
    found = [ss.learning_curve(X[:, 1:], X.sum(axis=1), ss.Ridge(0), 400).now for X in tables]
    truth = (1 + 1 / 400) * 398 / 393
    assert np.mean([x.low < truth < x.high for x in found]) >= 0.8
    assert np.median([x.high / x.low for x in found]) < 1.3  # the noise's own sampling error gives 1.26


def test_the_interval_is_open_if_one_row_causes_most_of_the_error():
    X = rng(0).normal(size=(200, 4))
    curve = ss.learning_curve(X[:, 1:], X.sum(axis=1) + 50 * (np.arange(200) == 7), sizes=200)
    assert curve.now.high == np.inf and "no upper end" in curve.summary[0]


def test_a_label_that_is_an_exact_function_names_its_columns():
    r, n = rng(0), 700
    X = np.c_[r.random((n, 4)), r.random(n) < 0.03, r.integers(1, 13, n), r.integers(0, 3000, (n, 2))]
    total = X[:, -1] + X[:, -2]
    assert 'exact function of "6", "7"' in ss.learning_curve(X, total, sizes=n).summary[0]
    assert ss.learning_curve(X, X[:, 2] > 0.5, sizes=n).exact == ("2",)
    assert not ss.learning_curve(X, total + r.normal(size=n), sizes=n).exact
