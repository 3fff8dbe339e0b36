"""`learning_curve` against random subsets of real tables, and its forecasts against rows that were hidden."""

from functools import cache

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import superstat as ss
from tests.tables.chapter import real_tables, subset_errors

TABLES = real_tables()


def method(name, lam=1):
    return ss.ERM(ss.LogisticLoss() if name.endswith("?") else ss.SquareLoss(), ss.L2(lam))


@cache
def measured(name, n, lam=1):
    """The mean over subsets, and its standard error. Small subsets vary most, and are the cheapest."""
    errors = subset_errors(*TABLES[name], lam, n, trials=400 if n < 20 else 150 if n < 200 else 30)
    return errors.mean(), errors.std() / np.sqrt(errors.size)


@pytest.mark.parametrize(
    ("name", "student"),
    [("diabetes: progress", Ridge(3)), ("cancer: benign?", LogisticRegression(C=1 / 3, tol=1e-8))],
)
def test_the_subsets_are_fitted_as_scikit_learn_fits_them(name, student):
    X, y = TABLES[name]
    train, test = np.split(np.random.default_rng(40).permutation(len(y)), [40])
    guess = student.fit(X[train], y[train]).predict(X[test])
    error = np.mean(guess != y[test]) if name.endswith("?") else np.mean((guess - y[test]) ** 2)
    assert subset_errors(X, y, 3, 40, trials=1) == pytest.approx(error)


@pytest.mark.parametrize("name", TABLES)
def test_within_five_percent_of_random_subsets_from_half_a_row_a_column(name):
    X, y = TABLES[name]
    sizes = [n for a in (0.5, 5) if (n := max(round(a * X.shape[1]), 3)) < 0.8 * len(y)]
    curve = ss.learning_curve(X, y, method(name), sizes)
    for n, predicted in zip(sizes, curve.test_error, strict=True):
        mean, sem = measured(name, n)
        assert abs(predicted - mean) < 0.05 * mean + 2 * sem, n


@pytest.mark.parametrize("name", ["diabetes: progress"])
def test_the_huber_loss_is_within_five_percent_too(name):
    X, y = TABLES[name]
    delta, rng = 0.5 * np.std(y - Ridge(0.1).fit(X, y).predict(X)), np.random.default_rng(0)
    A, penalty = np.column_stack([X, np.ones(len(y))]), np.diag([0.1] * X.shape[1] + [0])

    def error(n):  # by reweighted least squares
        train, test = np.split(rng.permutation(len(y)), [n])
        B, weights = A[train], np.ones(n)
        for _ in range(25):
            theta = np.linalg.solve((B.T * weights) @ B + penalty, B.T @ (weights * y[train]))
            weights = delta / np.maximum(np.abs(y[train] - B @ theta), delta)
        return np.mean((y - A @ theta)[test] ** 2)

    curve = ss.learning_curve(X, y, ss.ERM(ss.HuberLoss(delta), ss.L2(0.1)), [40, 150])
    subsets = [np.mean([error(n) for _ in range(200)]) for n in curve.sizes]
    assert curve.test_error == pytest.approx(subsets, rel=0.05)


@pytest.mark.parametrize("name", ["diabetes: progress", "flower: centre pixel", "cancer: benign?"])
def test_no_other_lambda_does_much_better_on_the_subsets(name):
    curve = ss.learning_curve(*TABLES[name], sizes=[24, 100])
    for n, lam in zip(curve.sizes, curve.best_lam, strict=True):
        errors = [measured(name, n, lam * factor)[0] for factor in (1, 0.05, 0.3, 3, 20)]
        assert errors[0] < 1.05 * min(errors)


def test_rare_pixels_under_a_weak_penalty_are_measured():
    X, y = TABLES["digits: value"]
    X = X[:, X.any(axis=0)] / X.std(axis=0)[X.any(axis=0)]
    curve = ss.learning_curve(X, y, ss.Ridge(0.01), 600)
    assert curve.measured.all()  # the equations alone give nearly twice this
    assert curve.test_error == pytest.approx(subset_errors(X, y, 0.01, 600, 300).mean(), rel=0.05)


def test_forecasts_at_the_best_lambda_cover_the_error_that_the_best_lambda_reaches():
    rng, covered, bounded = np.random.default_rng(0), [], []
    for name in (name for name, (_, y) in TABLES.items() if len(y) > 400):
        X, y = TABLES[name]
        shown = len(y) // 5
        truth = min(measured(name, 4 * shown, lam)[0] for lam in (0.01, 0.1, 1, 10))
        for _ in range(6):
            rows = rng.permutation(len(y))[:shown]
            curve = ss.learning_curve(X[rows], y[rows], method(name).loss, 4 * shown)
            covered.append(curve.low[0] < truth < curve.high[0])
            bounded.append(curve.high[0] < np.inf)
    assert np.mean(covered) >= 0.8 and np.mean(bounded) >= 0.8


@pytest.mark.parametrize("name", ["cancer: mean radius", "china: centre pixel", "digits: value"])
def test_the_forecast_gain_is_right_on_average(name):
    X, y = TABLES[name]
    rng, sizes = np.random.default_rng(0), [len(y) // 10, len(y) // 10 * 4]
    samples = (rng.permutation(len(y))[: sizes[0]] for _ in range(20))
    now, then = np.sum(
        [ss.learning_curve(X[k], y[k], ss.Ridge(1), sizes).test_error for k in samples], axis=0
    )
    gain = 1 - measured(name, sizes[1])[0] / measured(name, sizes[0])[0]
    assert 1 - then / now == pytest.approx(gain, rel=0.25)
