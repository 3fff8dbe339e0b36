import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, linprog, minimize
from sklearn import linear_model, svm
from sklearn.datasets import load_diabetes, load_digits

import superstat as ss
from superstat.algorithms import _fit

LOSSES = [ss.SquareLoss(), ss.HuberLoss(0.5), ss.AbsoluteLoss(), ss.LogisticLoss(), ss.HingeLoss()]
PENALTIES = [lambda k: ss.L2(0.3 * k), lambda k: ss.L1(0.3 * k), lambda k: ss.ElasticNet(0.2 * k, 0.1 * k)]
TIGHT = {"fit_intercept": False, "tol": 1e-10, "max_iter": 10**6}


def draw(a=1.5, n=80, d=40, seed=0, binary=False):
    channel = ss.Probit(0.1) if binary else ss.Linear(0.1)
    data = ss.sample(ss.Model(ss.InverseGamma(a), channel), n, d, seed)
    return data.X, data.y


def fit(X, y, loss, penalty):
    return ss.minimize_risk(X, y, ss.ERM(loss, penalty)).coef


@pytest.mark.parametrize("n", [30, 60, 240])
@pytest.mark.parametrize("lam", [1e-6, 0.3])
def test_ridge_is_right_on_every_instance_of_the_heaviest_tail(n, lam, ridge_by_qr):
    for seed in range(25):
        X, y = draw(0.3, n, 60, seed)
        np.testing.assert_allclose(fit(X, y, ss.SquareLoss(), ss.L2(lam)), ridge_by_qr(X, y, lam), atol=1e-7)


def test_ridge_is_right_where_the_gram_matrix_is_rounded_away(ridge_by_qr):
    X, y = draw()
    X[0], y[0] = 1e10 * X[0], 1e10 * y[0]
    exact = ridge_by_qr(X, y, 0.3)
    assert np.abs(np.linalg.lstsq(X.T @ X + 0.3 * np.eye(40), X.T @ y)[0] - exact).max() > 0.1
    np.testing.assert_allclose(ss.minimize_risk(X, y, ss.Ridge(0.3)).coef, exact, atol=1e-8)


@pytest.mark.parametrize("n", [30, 60, 240])
def test_lasso_is_optimal_on_every_instance_of_the_heaviest_tail(n):
    for seed in range(20):
        X, y = draw(0.3, n, 60, seed)
        coef = ss.minimize_risk(X, y, ss.Lasso(0.3)).coef
        # Solve for the residual on the support found, by QR, and check the conditions off the support.
        order, support = np.argsort(-np.abs(X).max(axis=1)), coef != 0
        X, y, size = X[order], y[order], support.sum()
        Q, R = np.linalg.qr(X[:, support], mode="complete")
        pull = np.linalg.solve(R[:size].T, 0.3 * np.sign(coef[support]))
        exact = np.linalg.solve(R[:size], y @ Q[:, :size] - pull)
        np.testing.assert_allclose(coef[support], exact, atol=1e-6)
        residual = Q @ np.append(pull, y @ Q[:, size:])
        assert np.abs(residual @ X).max() < 0.3 * (1 + 1e-4)


@pytest.mark.parametrize("n", [25, 120])
@pytest.mark.parametrize(
    "loss, penalty, peer",
    [
        (ss.SquareLoss(), ss.L2(0.3), lambda n: linear_model.Ridge(0.3, fit_intercept=False)),
        (ss.SquareLoss(), ss.L1(0.3), lambda n: linear_model.Lasso(0.3 / n, **TIGHT)),
        (
            ss.SquareLoss(),
            ss.ElasticNet(0.1, 0.3),
            lambda n: linear_model.ElasticNet(0.4 / n, l1_ratio=0.25, **TIGHT),
        ),
        (ss.AbsoluteLoss(), ss.L2(0.5), lambda n: svm.LinearSVR(C=2, random_state=0, **TIGHT)),
        (
            ss.AbsoluteLoss(),
            ss.L1(0.5),
            lambda n: linear_model.QuantileRegressor(alpha=0.25 / n, fit_intercept=False),
        ),
        (ss.HingeLoss(), ss.L2(0.5), lambda n: svm.LinearSVC(C=2, loss="hinge", random_state=0, **TIGHT)),
        (
            ss.LogisticLoss(),
            ss.L2(0.5),
            lambda n: linear_model.LogisticRegression(C=2, solver="newton-cg", **TIGHT),
        ),
    ],
)
def test_fits_agree_with_scikit_learn(n, loss, penalty, peer):
    X, y = draw(n=n, binary=loss.binary)
    np.testing.assert_allclose(fit(X, y, loss, penalty), peer(n).fit(X, y).coef_.ravel(), atol=1e-6)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
class TestEveryPair:
    def test_no_nearby_point_has_a_lower_risk(self, loss, penalty):
        rng = np.random.default_rng(0)
        for seed, n in enumerate([20, 40, 120]):
            X, y = draw(0.3, n, seed=seed, binary=loss.binary)
            coef = fit(X, y, loss, penalty(1))
            nearby = np.vstack([coef, coef + 1e-3 * np.eye(40), coef - 1e-3 * np.eye(40)])
            nearby = np.vstack([nearby, coef * (1 + 1e-3 * rng.standard_normal((50, 1)))])
            risks = loss.value(y, nearby @ X.T).sum(axis=1) + penalty(1).value(nearby).sum(axis=1)
            assert risks[0] <= risks[1:].min() * (1 + 1e-7)

    def test_repeating_the_rows_and_doubling_the_penalty_changes_nothing(self, loss, penalty):
        X, y = draw(0.8, binary=loss.binary)
        twice = fit(np.vstack([X, X]), np.append(y, y), loss, penalty(2))
        np.testing.assert_allclose(twice, fit(X, y, loss, penalty(1)), atol=1e-7)

    def test_newton_alone_finds_the_same_minimum(self, loss, penalty, monkeypatch):
        X, y = draw(0.5, binary=loss.binary)
        usual, pass_messages = fit(X, y, loss, penalty(1)), _fit.pass_messages
        monkeypatch.setattr(_fit, "pass_messages", lambda problem, *_: pass_messages(problem, 1, None, None))
        np.testing.assert_allclose(fit(X, y, loss, penalty(1)), usual, atol=1e-7)

    def test_a_huge_or_infinite_penalty_gives_zero(self, loss, penalty):
        X, y = draw(binary=loss.binary)
        assert not fit(X, y, loss, penalty(np.inf)).any()
        assert np.abs(fit(X, y, loss, penalty(1e12))).max() < 1e-9


@pytest.mark.parametrize("n", [20, 39, 40, 41, 120])
def test_ridge_without_a_penalty_is_the_pseudo_inverse(n):
    X, y = draw(n=n)
    for rows, labels in ((X, y), (np.hstack([X, X[:, :5]]), y), (np.vstack([X, X]), np.append(y, y + 1))):
        exact = np.linalg.pinv(rows, rtol=1e-12) @ labels
        coef = ss.minimize_risk(rows, labels, ss.Ridge(0)).coef
        assert np.linalg.norm(coef - exact) < 1e-7 * np.linalg.norm(exact)


@pytest.mark.parametrize("loss", LOSSES[:3])
def test_lasso_without_a_penalty_is_basis_pursuit(loss):
    X, y = draw(0.5, n=25)
    parts = linprog(np.ones(80), A_eq=np.hstack([X, -X]), b_eq=y).x
    coef = fit(X, y, loss, ss.L1(0))
    np.testing.assert_allclose(coef, parts[:40] - parts[40:], atol=1e-7)
    assert np.count_nonzero(coef) == 25


def test_basis_pursuit_recovers_a_sparse_teacher():
    data = ss.sample(ss.Model(ss.InverseGamma(0.3), ss.Linear(0), ss.GaussBernoulliPrior(0.1)), 120, 200)
    np.testing.assert_allclose(ss.minimize_risk(data.X, data.y, ss.Lasso(0)).coef, data.theta, atol=1e-8)


def test_hinge_without_a_penalty_is_the_hard_margin():
    X, y = draw(3, n=60, binary=True)
    margins = LinearConstraint(y[:, None] * X, lb=1)
    hard = minimize(lambda w: (w @ w / 2, w), np.zeros(40), jac=True, constraints=margins, tol=1e-12).x
    np.testing.assert_allclose(fit(X, y, ss.HingeLoss(), ss.L2(0)), hard, atol=1e-6)


def test_logistic_without_a_penalty_needs_labels_that_are_not_separable():
    with pytest.raises(ss.ConvergenceError, match="separable"):
        fit(*draw(n=30, binary=True), ss.LogisticLoss(), ss.L2(0))
    X, y = draw(n=400, d=10, binary=True)
    peer = linear_model.LogisticRegression(C=1e15, solver="newton-cg", **TIGHT).fit(X, y)
    np.testing.assert_allclose(fit(X, y, ss.LogisticLoss(), ss.L2(0)), peer.coef_[0], atol=1e-6)


@pytest.mark.parametrize("noise, lam", [(0, 0), (1e-17, 0), (1e-12, 0), (0, 1e-12)])
def test_nearly_exact_labels(noise, lam, ridge_by_qr):
    data = ss.sample(ss.Model(ss.InverseGamma(0.5), ss.Linear(noise)), 75, 50)
    coef = ss.minimize_risk(data.X, data.y, ss.Ridge(lam)).coef
    np.testing.assert_allclose(coef, ridge_by_qr(data.X, data.y, lam), atol=1e-8)


@pytest.mark.parametrize("load", [load_diabetes, load_digits])
@pytest.mark.parametrize("lam", [1e-4, 10])
def test_real_tables_with_means_and_correlations(load, lam, ridge_by_qr):
    X, y = load(return_X_y=True)
    X, y = X[:300] + 1, y[:300]
    exact = ridge_by_qr(X, y, lam)
    assert np.linalg.norm(ss.minimize_risk(X, y, ss.Ridge(lam)).coef - exact) < 1e-6 * np.linalg.norm(exact)


@pytest.mark.parametrize("x, y", [(1e-20, 1), (1e20, 1), (1, 1e20), (1, 1e-20), (1e8, 1e-8)])
def test_units_do_not_matter(x, y):
    rows, labels = draw()
    for method, scaled in ((ss.Ridge(0.3), ss.Ridge(0.3 * x * x)), (ss.Lasso(0.3), ss.Lasso(0.3 * x * y))):
        coef = ss.minimize_risk(x * rows, y * labels, scaled).coef
        np.testing.assert_allclose(coef * x / y, ss.minimize_risk(rows, labels, method).coef, atol=1e-7)


@pytest.mark.parametrize(
    "method", [ss.Ridge(1), ss.Ridge(0), ss.Lasso(1), ss.ERM(ss.AbsoluteLoss(), ss.L2(1))]
)
def test_nothing_to_learn(method):
    assert not ss.minimize_risk(draw()[0], np.zeros(80), method).coef.any()
    assert not ss.minimize_risk(np.zeros((3, 2)), np.ones(3), method).coef.any()


def test_a_readers_parts_need_only_their_proximal_maps():
    class SquaredHinge(ss.Loss):
        binary = True

        def value(self, y, z):
            return np.maximum(1 - y * z, 0) ** 2 / 2

        def prox(self, y, omega, V):
            return omega + y * V * np.maximum(1 - y * omega, 0) / (1 + V)

    class Box(ss.Penalty):
        def value(self, theta):
            return np.where(np.abs(theta) <= 1, theta**2 / 20, np.inf)

        def prox(self, x, step):
            return np.clip(x / (1 + step / 10), -1, 1)

    X, y = draw(binary=True)

    def risk(w):
        slack = np.maximum(1 - y * (X @ w), 0)
        return slack @ slack / 2 + w @ w / 20, w / 10 - y * slack @ X

    peer = minimize(risk, np.zeros(40), jac=True, bounds=[(-1, 1)] * 40, tol=1e-15).x
    assert np.abs(peer).max() == 1
    np.testing.assert_allclose(fit(X, y, SquaredHinge(), Box()), peer, atol=1e-5)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_the_fast_paths_equal_the_proximal_maps(penalty):
    class Loss(ss.Loss):
        value, prox = ss.SquareLoss().value, ss.SquareLoss().prox

    class Penalty(ss.Penalty):
        value, prox = penalty(1).value, penalty(1).prox

    X, y = draw()
    np.testing.assert_allclose(
        fit(X, y, ss.SquareLoss(), penalty(1)), fit(X, y, Loss(), Penalty()), atol=1e-8
    )


def test_a_broken_part_raises_rather_than_returning_nan():
    class Broken(ss.Penalty):
        value = ss.L2(1).value

        def prox(self, x, step):
            return x * np.nan

    with pytest.raises(ValueError, match="prox"):
        fit(*draw(), ss.SquareLoss(), Broken())


def test_a_frame_may_mix_types_of_numbers():
    frame = pd.DataFrame({"flag": [True, False], "count": pd.array([0, 2], dtype="Int64")})
    np.testing.assert_allclose(ss.minimize_risk(frame, [2, 5], ss.Ridge(1)).coef, [1, 2])


def test_bad_methods_and_labels_are_named():
    with pytest.raises(TypeError, match="method must be"):
        ss.minimize_risk(*draw(), ss.BayesOptimal())
    with pytest.raises(ValueError, match="y must hold only -1 and 1 for HingeLoss"):
        fit(*draw(), ss.HingeLoss(), ss.L2(1))
