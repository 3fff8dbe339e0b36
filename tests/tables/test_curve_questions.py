"""`learning_curve` stops where its answer depends on what the table leaves open, and nowhere else."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn import datasets
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import superstat as ss
from tests.tables.chapter import real_tables

rng = np.random.default_rng


def frame(X, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns)


def visits(r, counts=(40,) * 30, spread=0.3):
    """Subjects who are seen many times. The columns say nothing about a new subject's label."""
    who = np.repeat(np.arange(len(counts)), counts)
    X = r.normal(size=(len(counts), 12))[who] + spread * r.normal(size=(len(who), 12))
    return X, r.normal(size=len(counts))[who] + 0.2 * r.normal(size=len(who)), who


def dependent(r):
    X, y, who = visits(r)
    yield "visits", X, y
    yield "visits, two classes", X, y > 0
    order = r.permutation(len(y))
    yield "shuffled visits", X[order], y[order]
    X, y, who = (part[order] for part in visits(r, spread=0.8))
    yield "a numeric identifier", np.c_[X, who], y
    yield "a text identifier", frame(X, who=who.astype(str).astype(object) + "s"), y
    yield "an identifier in the index", frame(X).set_axis(who), y
    yield "a named identifier", frame(r.normal(size=X.shape), patient_id=pd.Categorical(who)), y
    X, y = r.normal(size=(30, 30)), np.arange(30) % 2
    yield "copies", np.tile(X, (2, 1)), np.tile(y, 2)
    yield "copies of flags", np.tile(X > 0, (2, 1)), np.tile(y, 2)
    yield "near copies", np.tile(X, (3, 1)) + 0.02 * r.normal(size=(90, 30)), np.tile(y, 3)
    walks, order = r.normal(size=(500, 9)).cumsum(axis=0), r.permutation(500)
    yield "random walks", walks[:, :8], walks[:, 8]
    yield "walks beside their time", np.c_[np.arange(500), walks[:, :8]], walks[:, 8]
    dated = frame(walks[:, :8], day=pd.date_range("2020", periods=500))
    yield "shuffled walks with dates", dated.iloc[order], walks[order, 8]
    series = signal.lfilter([1], [1, -0.9], r.normal(size=(400, 16)), axis=0)
    yield "autocorrelated series", series[:, 1:], series[:, 0]
    yield "two walks", walks[:, :2], walks[:, 8]
    yield "four subjects", *visits(r, (60,) * 4)[:2]
    X, y, _ = (part[order[order < 300]] for part in visits(r, (50,) * 6))
    yield "six shuffled subjects", X, y
    for name, counts in {"even": (12,) * 30, "unequal": range(3, 28)}.items():
        _, y, who = visits(r, counts)
        table, order = frame(r.normal(size=(len(y), 3)), tag=[f"K{k}" for k in who]), r.permutation(len(y))
        yield f"{name} runs of a code", table, y
        table = table if name == "even" else table.assign(born=r.normal(size=30)[who])
        yield f"{name} counts of a shuffled code", table.iloc[order], y[order]


def ordinary(r):
    X, noise, t = r.normal(size=(400, 5)), 0.3 * r.normal(size=400), np.linspace(0, 3, 400)
    X = X[np.argsort(X[:, 0])]
    yield "sorted by a column with a curved effect", X, X[:, 0] ** 2 + X[:, 1] + noise
    yield "a polynomial on a grid", np.c_[t, t**2, t**3], np.sin(3 * t) + noise
    yield "a trend in time", frame(X, day=pd.date_range("2020", periods=400)), t + X[:, 1] + noise
    yield "three flags", (flags := X[:, 1:4] > 0), (flags[:, 0] ^ flags[:, 1]) + noise
    yield "rare flags", (flags := r.random((400, 40)) < 0.03), flags.sum(axis=1) + noise
    k, effect = np.sort(r.integers(0, 60, 400)), r.normal(size=60)
    yield "sorted categories", frame(X[:, 1:], kind=pd.Categorical(k)), effect[k] + noise
    yield "sorted one-hot columns", np.eye(60)[k], effect[k] + noise
    yield "a count", X, r.poisson(np.exp(X[:, 1] / 2))
    yield "a rating", X, np.rint(3 + X[:, 1] + noise).clip(1, 5).astype(int)
    yield "a code that does not matter", np.c_[X, np.where(noise > 0.6, -999, t)[::-1]], X[:, 1] + noise[::-1]
    for name, shares in {"equal": np.ones(60), "mostly rare": 1 / np.arange(1, 61) ** 1.2}.items():
        k = r.choice(60, 400, p=shares / shares.sum())
        yield f"{name} categories as codes", frame(X, kind=[f"c{j}" for j in k]), effect[k] + noise
    yield (
        "rare codes, sorted",
        frame(X[:, 1:], kind=[f"c{j}" for j in np.sort(k)]),
        effect[np.sort(k)] + noise,
    )
    yield (
        "two factors behind many columns",
        X[:, 1:3] @ r.normal(size=(2, 20)),
        X[:, 1] ** 2 + X[:, 2] + noise,
    )
    for name, (X, y) in real_tables().items():
        yield name, X, y
        yield f"{name}, sorted", X[order := np.argsort(y, kind="stable")], y[order]


def cases(tables):
    return pytest.mark.parametrize(("X", "y"), [pytest.param(X, y, id=name) for name, X, y in tables])


@cases(dependent(rng(0)))
def test_dependent_rows_stop_the_call(X, y):
    with pytest.raises(ValueError, match=r"groups= \(--groups.*independent=True \(--independent"):
        ss.learning_curve(X, y)


def test_copied_rows_are_called_copies():
    X, y = rng(0).normal(size=(40, 30)), np.arange(40) % 2
    with pytest.raises(ValueError, match="rows are copies"):
        ss.learning_curve(np.tile(X, (2, 1)), np.tile(y, 2))


@cases(ordinary(rng(0)))
def test_ordinary_tables_are_not_stopped(X, y, request):
    curve = ss.learning_curve(X, y, sizes=len(y), measurement="digits: value" in request.node.name)
    assert curve.now.error < 1.05 * curve.baseline


@pytest.mark.parametrize("load", [datasets.load_diabetes, datasets.load_breast_cancer])
def test_sorting_independent_rows_changes_nothing(load):
    X, y = load(return_X_y=True)
    orders = map(np.argsort, (np.arange(len(y)), y, X[:, 2]))
    errors = [ss.learning_curve(X[p], y[p], sizes=len(y)).now.error for p in orders]
    assert errors == pytest.approx([errors[0]] * 3, rel=1e-3)


@pytest.mark.parametrize("counts", [(40,) * 30, range(2, 40, 2), (60,) * 4], ids=["even", "unequal", "few"])
def test_groups_leave_the_training_set_together(counts):
    X, y, who = visits(rng(0), counts)
    table = frame(X, who=who)
    curve = ss.learning_curve(table, y, ss.Ridge(300), len(y), groups="who")
    guesses = cross_val_predict(curve.estimator, table, y, groups=who, cv=LeaveOneGroupOut())
    assert curve.now.error == pytest.approx(np.mean((guesses - y) ** 2), rel=1e-6)
    assert curve.groups == len(counts) and not curve.beats_baseline
    assert ss.learning_curve(X, y, sizes=len(y), independent=True).now.error < 0.8 * curve.now.error


def test_the_curve_with_groups_follows_fresh_subjects_within_the_table_and_past_it():
    def draw(subjects):
        X, y, who = visits(r, (10,) * subjects)
        return X, y + X[:, 0], who

    r = rng(0)
    X, y, _ = draw(2000)
    fits = ([Ridge(30).fit(*draw(subjects)[:2]) for _ in range(30)] for subjects in (30, 60, 120))
    truth = [np.mean([np.mean((fit.predict(X) - y) ** 2) for fit in size]) for size in fits]
    tables = (draw(60) for _ in range(15))
    curves = [ss.learning_curve(X, y, ss.Ridge(30), [300, 600, 1200], groups=who) for X, y, who in tables]
    assert np.mean([curve.test_error for curve in curves], axis=0) == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine, datasets.load_digits])
@pytest.mark.parametrize("dtype", [int, float])
def test_numbered_classes_stop_the_call(load, dtype):
    X, y = load(return_X_y=True)
    y = y.astype(dtype)
    with pytest.raises(ValueError, match=r"one class against the rest.*measurement=True \(--measurement"):
        ss.learning_curve(X, y)
    assert ss.learning_curve(X, y, sizes=len(y), measurement=True).beats_baseline


@pytest.mark.parametrize("dtype", ["uint8", "float32", "Int64", "Float64", "category", object, str])
@pytest.mark.parametrize("method", [None, ss.Ridge(1), ss.HuberLoss(1)])
def test_three_numbered_classes_stop_the_call_in_any_dtype_and_under_any_method(dtype, method):
    X, y = datasets.load_iris(return_X_y=True)
    with pytest.raises(ValueError, match="one class against the rest"):
        ss.learning_curve(X, pd.Series(y).astype(dtype), method)


TABLE = frame(rng(0).normal(size=(300, 2)), y=lambda t: t.x0 + t.x1 + 0.3 * rng(1).normal(size=300))
DAYS = pd.Timestamp("2020") + pd.to_timedelta((300 * TABLE.x1).round(), "D")


@pytest.mark.parametrize(
    ("name", "column", "cause"),
    [
        ("x1", TABLE.x1.mask(TABLE.index == 5, -999), "--na=-999"),
        ("x1", TABLE.x1.mask(TABLE.index % 9 == 0, 9999), "--na=9999"),
        ("y", TABLE.y.mask(TABLE.index == 5, -99), "--na=-99"),
        ("x1", TABLE.x1.map("${:.1f}".format).mask(TABLE.index % 2 == 0, TABLE.x1.map(str)), "to_numeric"),
        ("x1", DAYS.dt.strftime("%Y-%m-%d"), "to_datetime"),
    ],
)
def test_a_column_that_may_be_misread_stops_the_call_unless_it_is_kept(name, column, cause):
    table = TABLE.assign(**{name: column})
    with pytest.raises(ValueError, match=f'{cause}.*--keep "{name}"'):
        ss.learning_curve(table, "y")
    assert ss.learning_curve(table, "y", sizes=300, keep=[name]).now.error > 0.2  # the noise is 0.09
