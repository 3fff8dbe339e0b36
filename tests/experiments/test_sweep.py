import gc
import tracemalloc
from types import SimpleNamespace

import joblib
import numpy as np
import pytest

import superstat as ss
from superstat.algorithms import Design
from superstat.book import disagreements
from superstat.experiments import _machine, _sweep

LINEAR, PROBIT, STUDENT = ss.Linear(0.1), ss.Probit(0.1), ss.Linear(0.1, ss.InverseGamma(2))
GAUSSIAN, SPARSE = ss.GaussianPrior(), ss.GaussBernoulliPrior(0.3)
MODEL = ss.Model(ss.InverseGamma(1.1), LINEAR)
SMALL = {"alpha": [0.5, 2], "d": 40, "trials": 4}


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.delenv("SUPERSTAT_CACHE", raising=False)


@pytest.mark.parametrize(
    "channel, prior, spectrum, method",
    [
        (LINEAR, GAUSSIAN, None, ss.BayesOptimal()),
        (PROBIT, GAUSSIAN, None, ss.BayesOptimal()),
        (STUDENT, GAUSSIAN, None, ss.BayesOptimal()),
        (LINEAR, SPARSE, None, ss.BayesOptimal()),
        (ss.Linear(0.1, noise_power=1), GAUSSIAN, None, ss.BayesOptimal()),
        (LINEAR, SPARSE, None, ss.PosteriorMean(ss.Linear(0.5), GAUSSIAN)),
        (LINEAR, GAUSSIAN, (0.2, 1, 3, 4), ss.BayesOptimal()),
        (LINEAR, GAUSSIAN, (0, 1, 3, 4), ss.Ridge(0.3)),
        (LINEAR, GAUSSIAN, None, ss.Ridge(0)),
        (PROBIT, GAUSSIAN, None, ss.Ridge(0.3)),
        (LINEAR, SPARSE, None, ss.Lasso(0.3)),
        (LINEAR, SPARSE, None, ss.ERM(ss.SquareLoss(), ss.ElasticNet(0.1, 0.1))),
        (STUDENT, GAUSSIAN, None, ss.ERM(ss.HuberLoss(0.5), ss.L2(0.3))),
        (STUDENT, GAUSSIAN, None, ss.ERM(ss.AbsoluteLoss(), ss.L2(1))),
        (PROBIT, GAUSSIAN, None, ss.ERM(ss.LogisticLoss(), ss.L2(0.3))),
        (PROBIT, GAUSSIAN, None, ss.ERM(ss.HingeLoss(), ss.L2(0.3))),
    ],
)
def test_simulation_agrees_with_theory(channel, prior, spectrum, method):
    model = ss.Model(ss.InverseGamma(1.5), channel, prior, spectrum)
    runs, theory = ss.simulate(model, method, [0.5, 2], d=160, trials=16), ss.predict(model, method, [0.5, 2])
    assert not disagreements(runs, theory)
    for measured, predicted in (
        (runs.test_errors, theory.test_error),
        (runs.m, theory.m),
        (runs.q, theory.q),
    ):
        assert not disagreements(measured.mean(axis=1), predicted, sem=measured.std(axis=1, ddof=1) / 4)


@pytest.mark.parametrize("method", [ss.BayesOptimal(), ss.Ridge(0.3), ss.Lasso(0.3), ss.Ridge(0)])
def test_a_sweep_equals_separate_fits_of_its_instances(method):
    models = [ss.Model(ss.InverseGamma(a), LINEAR) for a in (0.3, 1.1, np.inf)]
    models += [ss.Model(ss.Gamma(2), PROBIT, SPARSE, spectrum=[1, 2])]
    for runs in ss.sweep(models, method, [2, 0.5, 1.3, 2], d=50, trials=2, seed=7):
        for (k, trial), error in np.ndenumerate(runs.errors):
            data = ss.sample(runs.model, round(50 * runs.alpha[k]), 50, seed=7, trial=trial)
            if method.minimizes:
                coef = ss.minimize_risk(data.X, data.y, method).coef
            else:
                coef = ss.gamp(data.X, data.y, *method.student(runs.model)).coef
            assert error == pytest.approx(np.mean((coef - data.theta) ** 2), rel=1e-5)
            assert runs.nonzero[k, trial] == np.mean(coef != 0)


@pytest.mark.parametrize("method", [ss.BayesOptimal(), ss.Ridge(0.1)])
@pytest.mark.parametrize("a", [0.2, 0.3, 0.5])
def test_tiny_errors_keep_their_digits(method, a, ridge_by_qr):
    model = ss.Model(ss.InverseGamma(a), LINEAR)
    runs = ss.simulate(model, method, [16, 500], d=20, trials=3)
    for (k, trial), error in np.ndenumerate(runs.errors):
        data = ss.sample(model, round(20 * runs.alpha[k]), 20, trial=trial)
        exact = np.sqrt(np.mean((ridge_by_qr(data.X, data.y, 0.1) - data.theta) ** 2))
        # The certificate stops at a backward error of 1e-12, which the conditioning multiplies a little.
        assert np.sqrt(error) == pytest.approx(exact, rel=1e-6, abs=1e-11)


@pytest.mark.parametrize(
    "method",
    [ss.Ridge(0.3), ss.Ridge(0), ss.Lasso(0), ss.Lasso(np.inf), ss.ERM(ss.QuantileLoss(0.9), ss.L2(0.3))],
)
def test_the_training_loss_is_the_mean_loss_of_the_rows(method):
    runs = ss.simulate(MODEL, method, **SMALL)
    for (k, trial), measured in np.ndenumerate(runs.train_loss):
        data = ss.sample(MODEL, round(40 * runs.alpha[k]), 40, trial=trial)
        z = data.X @ ss.minimize_risk(data.X, data.y, method).coef
        assert measured == pytest.approx(method.loss.value(data.y, z).mean(), rel=1e-5, abs=1e-7)
    assert ss.simulate(MODEL, ss.BayesOptimal(), **SMALL).train_loss is None


def test_a_tuned_result_is_simulated_with_each_alphas_own_method():
    best = ss.tune(MODEL, ss.Lasso, [2, 0.5])
    runs = ss.simulate(best, d=40, trials=3)
    for k, (method, alpha) in enumerate(zip(best.methods, best.alpha, strict=True)):
        alone = ss.simulate(MODEL, method, alpha, d=40, trials=3)
        assert np.array_equal(runs.errors[k], alone.errors[0])
        assert np.array_equal(runs.train_loss[k], alone.train_loss[0])
    assert np.array_equal(ss.simulate(MODEL, best, 0.5, d=40, trials=3).errors, runs.errors[1:])
    assert runs.to_frame().lam.tolist() == best.lam.tolist() and "tuned Lasso" in repr(runs)
    with pytest.raises(ValueError, match="among the values that were tuned, got 3"):
        ss.simulate(MODEL, best, [2, 3], d=40, trials=3)


def test_fitting_in_several_batches_changes_nothing(monkeypatch):
    together = ss.sweep([MODEL, MODEL], ss.Lasso(0.3), **SMALL)
    monkeypatch.setattr(_sweep, "_SMALL", 1)
    for runs, expected in zip(ss.sweep([MODEL, MODEL], ss.Lasso(0.3), **SMALL), together, strict=True):
        np.testing.assert_allclose(runs.errors, expected.errors, rtol=1e-6)


def test_more_trials_keep_the_earlier_ones_and_the_seed_matters():
    few, many = (ss.simulate(MODEL, ss.Ridge(0.3), [1, 2], d=30, trials=trials) for trials in (2, 5))
    assert np.array_equal(few.errors, many.errors[:, :2])
    assert not np.isin(
        ss.simulate(MODEL, ss.Ridge(0.3), [1, 2], d=30, trials=5, seed=1).errors, many.errors
    ).any()


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_any_number_of_workers_gives_the_same_bits(backend):
    alone = ss.simulate(MODEL, ss.Lasso(0.3), **SMALL)
    with joblib.parallel_config(backend=backend):
        assert np.array_equal(ss.simulate(MODEL, ss.Lasso(0.3), **SMALL, n_jobs=2).errors, alone.errors)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_same_call_runs_on_a_dask_cluster(workers, tmp_path):
    distributed = pytest.importorskip("distributed")
    alone = ss.simulate(MODEL, ss.BayesOptimal(), **SMALL)
    options = {"n_workers": workers, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            spread = ss.simulate(MODEL, ss.BayesOptimal(), **SMALL, cache=tmp_path)
        executed = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert executed > 0 or workers == 1  # joblib runs the work of a single thread here
    assert np.array_equal(spread.errors, alone.errors)
    assert len(list(tmp_path.rglob("*.trial"))) == 4


def test_long_work_shows_a_bar_unless_it_is_turned_off(capsys, monkeypatch):
    monkeypatch.delenv("SUPERSTAT_PROGRESS", raising=False)
    monkeypatch.setattr(_machine, "_QUIET_SECONDS", 0)
    ss.simulate(MODEL, ss.Ridge(1), **SMALL)
    assert capsys.readouterr() == ("", "")  # standard error is not a terminal
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr(_machine, "_QUIET_SECONDS", 1000)
    ss.simulate(MODEL, ss.Ridge(1), **SMALL)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(_machine, "_QUIET_SECONDS", 0)
    ss.simulate(MODEL, ss.Ridge(1), **SMALL)
    out, err = capsys.readouterr()
    assert not out and "/4" in err and "trial" in err
    monkeypatch.setenv("SUPERSTAT_PROGRESS", "0")
    ss.simulate(MODEL, ss.Ridge(1), **SMALL)
    assert capsys.readouterr() == ("", "")


@pytest.mark.slow
def test_a_notebook_gets_a_widget(monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.delenv("SUPERSTAT_PROGRESS", raising=False)
    code = """import superstat as ss
ss.experiments._machine._QUIET_SECONDS = 1e-6
runs = ss.simulate(ss.Model(ss.Constant(), ss.Linear(0.1)), ss.Ridge(1), 2, d=300, trials=20)"""
    notebook = nbclient.execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]))
    [output] = notebook.cells[0].outputs
    assert "application/vnd.jupyter.widget-view+json" in output.data


@pytest.mark.parametrize(
    "method, alpha, d",
    [(ss.BayesOptimal(), [1, 4], 500), (ss.Lasso(0), [0.7], 150), (ss.Ridge(1), [0.01], 5000)],
)
def test_memory_stays_within_what_the_guard_expects(method, alpha, d, monkeypatch):
    monkeypatch.setattr(_sweep, "_SMALL", 2**18)
    ss.simulate(MODEL, method, 1, d=5, trials=1)
    tracemalloc.start()
    ss.sweep([MODEL] * 2, method, alpha, d=d, trials=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    n = round(alpha[-1] * d)
    assert 8 * n * d < peak < _sweep.trial_bytes(n, d, method)


def test_a_finished_trial_frees_its_matrices_at_once():
    gc.collect()
    gc.disable()
    try:
        ss.simulate(MODEL, ss.ERM(ss.AbsoluteLoss(), ss.L1(1)), **SMALL)
        assert not any(type(thing) is Design for thing in gc.get_objects())
    finally:
        gc.enable()


def test_a_size_that_cannot_fit_is_refused_with_its_memory(monkeypatch):
    with pytest.raises(ValueError, match=r"d = 1000000 and alpha = 4 would need about \S+ GB of memory"):
        ss.simulate(MODEL, ss.Ridge(1), [1, 4], d=10**6, trials=1)
    with pytest.raises(ValueError, match="GB of memory"):
        ss.simulate(MODEL, ss.Ridge(1), 1e308, d=10, trials=1)
    with pytest.raises(ValueError, match="trials would need"):
        ss.simulate(MODEL, ss.Ridge(1), 1, d=10, trials=10**13)
    memory = SimpleNamespace(available=1.5 * _sweep.trial_bytes(80, 40, ss.Ridge(1)))
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    ss.simulate(MODEL, ss.Ridge(1), **SMALL)
    with pytest.raises(ValueError, match="on 2 workers"):
        ss.simulate(MODEL, ss.Ridge(1), **SMALL, n_jobs=2)


def test_a_failed_fit_names_its_instance():
    model, method = ss.Model(ss.Constant(), PROBIT), ss.ERM(ss.LogisticLoss(), ss.L2(0))
    with pytest.raises(ss.ConvergenceError, match=r"alpha = 0\.5, seed 3, trial 0"):
        ss.simulate(model, method, 0.5, d=10, trials=2, seed=3)


def test_the_summary_of_a_simulation():
    runs = ss.simulate(MODEL, ss.Lasso(np.inf), **SMALL)
    norms = [np.mean(ss.sample(MODEL, 1, 40, trial=trial).theta ** 2) for trial in range(4)]
    frame = runs.to_frame()
    assert frame.columns.tolist() == ["alpha", "mse", "sem", "test_error", "m", "q", "nonzero", "train_loss"]
    expected = [2, np.mean(norms), np.std(norms, ddof=1) / 2, np.mean(norms) + 0.1, 0, 0, 0]
    assert frame.iloc[1, :-1].tolist() == pytest.approx(expected)
    assert ss.simulate(MODEL, ss.Ridge(1), 1, d=1, trials=1).sem.tolist() == [np.inf]


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"models": MODEL}, TypeError, "models must be a list"),
        ({"models": []}, ValueError, "models"),
        ({"models": [LINEAR]}, TypeError, "models"),
        ({"method": "ridge"}, TypeError, "method must"),
        ({"method": ss.BayesOptimal}, TypeError, "method must"),
        ({"method": ss.ERM(ss.HingeLoss(), ss.L2(1))}, ValueError, "needs labels ±1"),
        ({"alpha": [1, -1]}, ValueError, "alpha"),
        ({"alpha": np.ma.masked_equal([1, 2], 2)}, ValueError, "alpha .* masked"),
        ({"alpha": None}, TypeError, "alpha must be given"),
        ({"alpha": 0.01}, ValueError, "alpha must be above"),
        ({"d": 0}, ValueError, "d must"),
        ({"trials": 2.0}, TypeError, "trials"),
        ({"seed": None}, TypeError, "seed"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"n_jobs": 1.5}, ValueError, "n_jobs must be a positive integer"),
        ({"models": [ss.Model(ss.InverseGamma(1e-3), ss.Linear(1))]}, ValueError, "scale must draw"),
        ({"cache": True}, TypeError, "cache"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    with pytest.raises(error, match=message):
        ss.sweep(**{"models": [MODEL], "method": ss.Ridge(1)} | SMALL | change)
