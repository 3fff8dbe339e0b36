"""Models with no symmetry and no closed form, against simulations and against models that they equal."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import superstat as ss
from superstat.theory import equations, route
from superstat.theory._records import Conjugates, Overlaps, Setting
from tests.theory import readers

BAYES, LAW, GAUSSIAN = ss.BayesOptimal(), ss.InverseGamma(3), ss.GaussianPrior()
LINEAR, PROBIT, SPARSE = ss.Linear(0.2), ss.Probit(0.2), ss.GaussBernoulliPrior(0.3)
STUDENT, SPECTRUM = ss.Linear(0.2, ss.InverseGamma(1.5)), [0, 0.3, 1, 4]
TWO_SIZES = ss.Empirical([0.5, 2])  # a short rule, for labels that need two nested integrals


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (
            ss.Model(LAW, LINEAR, readers.OffCentre(-1)),
            ss.ERM(ss.SquareLoss(), readers.NonNegativeRidge(0.3)),
        ),
        (ss.Model(LAW, LINEAR, spectrum=SPECTRUM), ss.ERM(ss.HuberLoss(1), readers.Box(0.2, 1))),
        (ss.Model(LAW, LINEAR, readers.OffCentre(1), SPECTRUM), BAYES),
        (ss.Model(LAW, STUDENT, ss.RademacherPrior()), ss.ERM(ss.QuantileLoss(0.8), ss.L1(0.3))),
        (ss.Model(LAW, readers.BiasedProbit(0.1, 0.7)), ss.ERM(readers.CostlyMisses(3), ss.L2(1))),
        (ss.Model(LAW, readers.BiasedProbit(0.1, 0.7)), ss.PosteriorMean(PROBIT, GAUSSIAN)),
        (ss.Model(LAW, ss.Logit(), SPARSE, SPECTRUM), ss.ERM(ss.LogisticLoss(), ss.L1(0.3))),
        (ss.Model(LAW, PROBIT, readers.OffCentre(-1)), ss.ERM(ss.LogisticLoss(), readers.Box(0.5, 2))),
        (ss.Model(LAW, PROBIT), ss.ERM(ss.QuantileLoss(0.3), ss.L2(1))),
        (ss.Model(LAW, readers.Affine(1, shift=1)), ss.ERM(ss.QuantileLoss(0.3), ss.L2(1))),
        (ss.Model(TWO_SIZES, readers.Affine(-2)), ss.Lasso(1)),
        (ss.Model(TWO_SIZES, readers.Censored()), BAYES),
        (ss.Model(TWO_SIZES, readers.Censored()), ss.ERM(ss.HuberLoss(1), ss.L2(1))),
        (ss.Model(TWO_SIZES, ss.PhaseRetrieval(0.1), readers.OffCentre(1)), ss.Ridge(1)),
        (ss.Model(stats.lognorm(1), ss.Logit()), BAYES),
    ],
    ids=repr,
)
def test_theory_matches_simulation(model, method):
    theory, runs = ss.predict(model, method, 2), ss.simulate(model, method, 2, d=200, trials=8)
    pairs = [(theory.mse, runs.errors), (theory.test_error, runs.test_errors)]
    for predicted, measured in pairs + [(theory.train_loss, runs.train_loss)] * method.minimizes:
        assert abs(measured.mean() - predicted) < max(4 * stats.sem(measured[0]), 0.03 * predicted)
    assert not theory.to_frame().isna().any(axis=None)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (ss.Model(LAW, STUDENT, SPARSE, SPECTRUM), ss.ERM(ss.QuantileLoss(0.8), ss.ElasticNet(0.3, 0.1))),
        (ss.Model(LAW, STUDENT), ss.PosteriorMean(ss.Linear(1, ss.InverseGamma(3)), GAUSSIAN)),
        (ss.Model(LAW, ss.Linear(0.2, noise_power=1), ss.RademacherPrior()), ss.Ridge(1)),
        *(
            (ss.Model(LAW, channel, SPARSE), method)
            for channel in (PROBIT, ss.Probit(0), ss.Logit())
            for method in (
                ss.Lasso(0.3),
                ss.ERM(ss.LogisticLoss(), ss.L2(1)),
                ss.ERM(ss.HingeLoss(), ss.L1(1)),
                ss.PosteriorMean(ss.Probit(1), GAUSSIAN),
            )
        ),
    ],
    ids=repr,
)
def test_a_shortcut_gives_what_the_equations_give(model, method):
    setting = Setting.of(model, method)
    m, q, chi = np.array([[0.2, 0.9], [0.3, 7], [0.05, 20]]) * setting.r0
    overlaps = Overlaps(m, q, chi, setting.r0 - 2 * m + q, setting.r0 - m**2 / q)
    _, rows, weights = route.equations(setting)
    assert_allclose(rows.conjugates(overlaps, 9), equations.Rows(setting).conjugates(overlaps, 9), 1e-7)
    hats = Conjugates(*np.array([[0.5, 40], [0.3, 10], [0.7, 38]]))
    assert_allclose(weights.overlaps(hats, 9), equations.Weights(setting).overlaps(hats, 9), 1e-8)


ROUTES = [
    (LINEAR, GAUSSIAN, ss.Ridge(1), "Linear Threshold quadratic"),
    (LINEAR, GAUSSIAN, BAYES, "Linear Threshold quadratic"),
    (LINEAR, SPARSE, ss.Lasso(1), "Linear Threshold general"),
    (STUDENT, GAUSSIAN, ss.ERM(ss.HuberLoss(1), ss.L2(1)), "Clipped Threshold general"),
    (PROBIT, GAUSSIAN, BAYES, "Tabulated Threshold bayes"),
    (STUDENT, SPARSE, BAYES, "Rows Weights bayes"),
    (ss.PhaseRetrieval(0.1), GAUSSIAN, BAYES, "Tabulated Threshold bayes"),
    (PROBIT, GAUSSIAN, ss.Ridge(1), "Linear Threshold general"),
    (ss.Logit(), GAUSSIAN, ss.ERM(ss.HingeLoss(), ss.L2(1)), "Margins Threshold general"),
    (readers.plain(LINEAR), ss.RademacherPrior(), ss.Lasso(1), "Rows Weights general"),
    (PROBIT, GAUSSIAN, ss.ERM(readers.CostlyMisses(3), ss.L2(1)), "Rows Threshold general"),
]


@pytest.mark.parametrize(("channel", "prior", "method", "expected"), ROUTES, ids=repr)
def test_each_case_takes_its_line_of_the_route(channel, prior, method, expected):
    setting = Setting.of(ss.Model(LAW, channel, prior), method)
    rows, weights, solver = (route.choose(job, setting).takes for job in route.ROUTE)
    assert [rows.__name__, weights.__name__, solver.__module__.split(".")[-1]] == expected.split()


def test_a_channel_that_rescales_z_is_a_change_of_units():
    # y = 2z + noise is z plus a quarter of the noise, and so is the loss |y/2 − z|.
    affine, linear = ss.Model(TWO_SIZES, readers.Affine(2)), ss.Model(TWO_SIZES, ss.Linear(0.05))
    assert_allclose(ss.predict(affine, BAYES, 2).mse, ss.predict(linear, BAYES, 2).mse, rtol=1e-6)
    shrunk = ss.predict(affine, ss.ERM(readers.Shrunk(), ss.L2(1)), 2)
    assert_allclose(shrunk.mse, ss.predict(linear, ss.ERM(ss.AbsoluteLoss(), ss.L2(1)), 2).mse, rtol=1e-5)


def test_a_prior_s_mean_is_known_and_costs_nothing():
    moved, centred = ss.Model(LAW, LINEAR, readers.OffCentre(3)), ss.Model(LAW, LINEAR)
    assert_allclose(
        ss.predict(moved, BAYES, [0.1, 30]).mse, ss.predict(centred, BAYES, [0.1, 30]).mse, rtol=1e-7
    )
    assert_allclose(ss.state_evolution(moved, 2, 3), ss.state_evolution(centred, 2, 3), rtol=1e-7)


@pytest.mark.parametrize("method", [BAYES, ss.ERM(ss.LogisticLoss(), ss.L2(1))], ids=repr)
def test_logit_by_a_gauss_hermite_rule(method):
    # Sixty nodes are themselves good to only about four digits on the largest rows.
    law = ss.InverseGamma(1.5)
    own, ours = (ss.predict(ss.Model(law, x), method, 2) for x in (readers.GaussHermiteLogit(), ss.Logit()))
    assert_allclose(own.mse, ours.mse, rtol=1e-4)


@dataclass(frozen=True)
class GrowingProbit(ss.Channel):
    """Noise of variance 0.1·Δ, which makes every law of Δ give the Gaussian problem."""

    binary = True

    def log_z(self, y, omega, V, scale=1.0):
        return ss.Probit(0).log_z(y, omega, V + 0.1 * scale)

    def denoise(self, y, omega, V, scale=1.0):
        return ss.Probit(0).denoise(y, omega, V + 0.1 * scale)

    def sample(self, z, scale, rng):
        return np.sign(z + np.sqrt(0.1 * scale) * rng.standard_normal(len(z)))


class DeclaredGrowingProbit(GrowingProbit):
    noise = ss.Noise(0.1, power=1)


@pytest.mark.parametrize("channel", [GrowingProbit(), DeclaredGrowingProbit()], ids=repr)
def test_probit_noise_that_grows_with_the_scale(channel):
    ss.check(channel)
    grown, gaussian = (
        ss.predict(ss.Model(*parts), BAYES, 2)
        for parts in [(ss.Gamma(2), channel), (ss.Constant(), ss.Probit(0.1))]
    )
    assert_allclose([grown.mse, grown.test_error], [gaussian.mse, gaussian.test_error], rtol=1e-6)


def changed(part, other, *names):
    """A subclass that takes some methods from another part, and inherits the closed forms."""
    members = {name: staticmethod(x) if callable(x := getattr(other, name)) else x for name in names}
    copy = object.__new__(type("Changed", (type(part),), members))
    vars(copy).update(vars(part))
    return copy


CHANNEL, PRIOR = ("log_z", "denoise", "sample"), ("log_z", "denoise", "sample", "second_moment")


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (
            ss.Model(LAW, LINEAR),
            ss.ERM(ss.SquareLoss(), changed(ss.L2(1), readers.NonNegativeRidge(1), "value", "prox")),
        ),
        (
            ss.Model(LAW, LINEAR),
            ss.ERM(ss.SquareLoss(), changed(ss.L2(1), ss.L2(1.001), "value", "prox", "prox_slope")),
        ),
        (
            ss.Model(LAW, LINEAR),
            ss.ERM(changed(ss.SquareLoss(), ss.HuberLoss(30), "value", "prox"), ss.L2(1)),
        ),
        (ss.Model(LAW, LINEAR), ss.ERM(changed(ss.SquareLoss(), ss.HuberLoss(1), "value"), ss.L2(1))),
        (
            ss.Model(LAW, PROBIT),
            ss.ERM(changed(ss.HingeLoss(), readers.CostlyMisses(3), "value", "prox"), ss.L2(1)),
        ),
        (ss.Model(LAW, changed(PROBIT, readers.BiasedProbit(0.2, 0.01), *CHANNEL)), BAYES),
        (ss.Model(LAW, changed(ss.Probit(0.1), GrowingProbit(), *CHANNEL)), BAYES),
        (ss.Model(LAW, changed(LINEAR, STUDENT, *CHANNEL)), ss.Ridge(1)),
        (ss.Model(LAW, changed(LINEAR, STUDENT, "sample")), ss.Ridge(1)),
        (ss.Model(LAW, LINEAR, changed(GAUSSIAN, ss.RademacherPrior(), *PRIOR)), BAYES),
        (ss.Model(changed(LAW, ss.InverseGamma(3.1), "pdf", "sample"), LINEAR), BAYES),
        (ss.Model(ss.Contaminated(0.5, changed(LAW, ss.Gamma(2), "pdf", "sample")), LINEAR), BAYES),
    ],
    ids=repr,
)
def test_a_closed_form_that_no_longer_holds_is_refused(model, method):
    for call in (ss.predict, lambda model, method, _: ss.decay(model, method)):
        with pytest.raises(ValueError, match=r"must .* inherits closed forms"):
            call(model, method, 2)


def test_a_subclass_that_changes_nothing_keeps_its_answer():
    channel, loss, penalty = (changed(x, x) for x in (PROBIT, ss.LogisticLoss(), ss.L1(0.3)))
    own = ss.predict(ss.Model(changed(LAW, LAW), channel, changed(SPARSE, SPARSE)), ss.ERM(loss, penalty), 2)
    ours = ss.predict(ss.Model(LAW, PROBIT, SPARSE), ss.ERM(ss.LogisticLoss(), ss.L1(0.3)), 2)
    assert_allclose(own.mse, ours.mse, rtol=1e-6)


def test_a_penalty_that_is_not_convex_is_refused():
    class Counting(ss.Penalty):
        def value(self, theta):
            return 0.5 * (theta != 0)

        def prox(self, x, step):
            return x * (x**2 > step)

    with pytest.raises(ValueError, match="convex"):
        ss.predict(ss.Model(LAW, LINEAR), ss.ERM(ss.SquareLoss(), Counting()), 2)


def test_a_student_must_allow_the_teacher_s_labels():
    with pytest.raises(ValueError, match="cannot give all the labels"):
        ss.predict(ss.Model(LAW, LINEAR), ss.PosteriorMean(ss.PhaseRetrieval(0.1), GAUSSIAN), 2)


@pytest.mark.parametrize(
    "model",
    [
        ss.Model(LAW, ss.Logit(), spectrum=[0.5, 2]),
        ss.Model(LAW, ss.PhaseRetrieval(0.1)),
        ss.Model(LAW, ss.Probit(1), ss.RademacherPrior()),
    ],
    ids=repr,
)
def test_every_function_takes_the_new_parts(model):
    theory = ss.predict(model, BAYES, 2)
    assert_allclose(ss.state_evolution(model, 2, 120)[-1], theory.mse_amp, rtol=1e-7)
    assert_allclose(ss.free_energy(model, BAYES, 2, q=theory.q, q_hat=theory.q_hat), theory.free_energy, 1e-7)
    down, up = ss.predict(model, BAYES, 2 * np.exp([-1e-3, 1e-3])).mse
    assert_allclose(theory.to_frame().slope, np.log(up / down) / 2e-3, rtol=1e-4)


def test_the_best_logistic_penalty_is_close_to_bayes_on_logit_labels():
    model = ss.Model(LAW, ss.Logit())
    best = ss.tune(model, lambda lam: ss.ERM(ss.LogisticLoss(), ss.L2(lam)), 2)
    assert 1 < best.mse / ss.predict(model, BAYES, 2).mse < 1.002
    assert 0 < best.train_loss < np.log(2)


class MovingThreshold(readers.BiasedProbit):
    """The threshold and the noise grow with the row, which makes every law of Δ give the Gaussian problem."""

    def log_z(self, y, omega, V, scale=1.0):
        return super().log_z(y, omega / np.sqrt(scale), V / scale)

    def denoise(self, y, omega, V, scale=1.0):
        g, slope = super().denoise(y, omega / np.sqrt(scale), V / scale)
        return g / np.sqrt(scale), slope / scale

    def sample(self, z, scale, rng):
        return super().sample(z / np.sqrt(scale), scale, rng)


def test_a_sharp_threshold_is_followed_as_it_moves_with_the_scale():
    moving = ss.predict(ss.Model(LAW, MovingThreshold(1e-4, 1)), BAYES, 1e4)
    fixed = ss.predict(ss.Model(ss.Constant(), readers.BiasedProbit(1e-4, 1)), BAYES, 1e4)
    assert_allclose(moving.mse, fixed.mse, rtol=1e-5)


def test_the_few_weights_that_a_sparse_student_wrongly_zeroes_are_counted():
    student = ss.GaussBernoulliPrior(0.5)
    found = ss.predict(ss.Model(LAW, LINEAR), ss.PosteriorMean(ss.Linear(0.4), student), 1e6)
    variance = found.m_hat**2 + found.q_hat  # of the field h
    h = np.sqrt(found.q_hat) * np.sinh(np.linspace(-12, 12, 200_001))
    miss = student.denoise(h, found.v_hat)[0] - found.m_hat * h / variance
    expected = found.q_hat / variance + np.trapezoid(miss**2 * stats.norm.pdf(h, 0, np.sqrt(variance)), h)
    assert_allclose(found.mse, expected, rtol=1e-6)


def test_a_tiny_angle_survives_beside_a_long_estimate():
    model = ss.Model(ss.Constant(), ss.Probit(0))
    closed, general = (
        ss.predict(model, ss.ERM(ss.HingeLoss(), penalty), 1e6).test_error
        for penalty in (ss.L2(0.01), readers.plain(ss.L2(0.01)))
    )
    assert_allclose(general, closed, rtol=3e-6)


def test_exact_signs_tell_one_nat_about_each_nonzero_weight_for_each_e_fold_of_rows():
    energy = ss.predict(ss.Model(LAW, ss.Probit(0), SPARSE), BAYES, [1e6, 1e7]).free_energy
    assert_allclose(np.diff(energy), SPARSE.density * np.log(10), rtol=1e-4)
