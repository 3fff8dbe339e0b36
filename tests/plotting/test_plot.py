"""What ``plot`` draws, and what it calls it."""

import dataclasses
import io
import itertools
import math
import pickle

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy import stats

import superstat as ss
from superstat.plotting import colour, method_colour

ALPHA = [0.5, 1, 2]
MODELS = [ss.Model(ss.InverseGamma(a), ss.Linear(0.1)) for a in (1.1, math.inf)]


def plot(*results, **options):
    return ss.plot(*results, **({"ax": Figure().subplots()} | options))


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_theory_is_a_line_and_simulation_points_with_one_standard_error():
    theory = ss.predict(MODELS[0], ss.Ridge(0.3), [2, 0.5, 1])
    runs = ss.simulate(MODELS[0], ss.Ridge(0.3), ALPHA, d=20, trials=4)
    ax = plot(theory, runs)
    points, _, (bars,) = ax.containers[0]
    np.testing.assert_array_equal(ax.lines[0].get_xydata().T, [ALPHA, theory.mse[[1, 2, 0]]])
    np.testing.assert_allclose(points.get_ydata(), runs.mean)
    np.testing.assert_allclose([np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()], runs.sem)
    assert points.get_color() == ax.lines[0].get_color() == colour(1.1)
    assert legend(ax) == ["a = 1.1, ridge λ = 0.3"]


def test_a_sweep_joins_curves_that_are_already_there():
    ax = plot([ss.predict(model, ss.Ridge(0.3), ALPHA) for model in MODELS])
    plot(ss.sweep(MODELS, ss.Ridge(0.3), ALPHA, d=20, trials=2), ax=ax)
    assert legend(ax) == ["a = 1.1", "Gaussian"]


def test_colour_tells_methods_apart_unless_it_is_asked_to_tell_laws_apart():
    methods = (ss.BayesOptimal(), ss.Lasso(1))
    curves = [ss.predict(model, method, ALPHA) for model in MODELS for method in methods]
    ax = plot(curves)
    assert [(line.get_linestyle(), line.get_color()) for line in ax.lines] == list(
        itertools.product(["-", "--"], map(method_colour, methods))
    )
    assert legend(ax)[:2] == ["a = 1.1, Bayes-optimal", "a = 1.1, lasso λ = 1"]
    assert [
        (line.get_color(), line.get_linestyle()) for line in plot(curves, colour_by="scale").lines
    ] == list(itertools.product([colour(1.1), colour(math.inf)], ["-", "--"]))


def test_no_two_methods_share_a_colour_even_across_calls():
    ax = plot(ss.simulate(MODELS[1], ss.Ridge(1), ALPHA, d=10, trials=2))
    for method in (ss.Ridge(1), ss.Ridge(3), ss.Lasso(1), ss.BayesOptimal()):
        plot(ss.predict(MODELS[1], method, ALPHA), ax=ax)
    colours = [line.get_color() for line in ax.get_legend().get_lines()]
    points, caps, _ = ax.containers[0]
    assert len(set(colours)) == 4
    assert colours[0] == points.get_color() == caps[0].get_markeredgecolor() == method_colour(ss.Ridge(1))


def test_tails_outside_the_palette_have_colours_of_their_own():
    assert len({colour(a) for a in (0.7, 2.5, 4)}) == 3 and colour(0.7) == colour(0.7)


def test_only_a_line_that_runs_under_another_gets_open_markers():
    models = [ss.Model(ss.InverseGamma(a), ss.Linear(0.1)) for a in (1.1, 10, math.inf)]
    ax = plot([ss.predict(model, ss.Ridge(0.3), np.geomspace(0.01, 1000, 50)) for model in models])
    assert [line.get_markerfacecolor() == "none" for line in ax.lines] == [False, True, False]


def test_a_line_that_is_infinite_at_one_point_can_still_be_covered():
    curves = [ss.predict(model, ss.Ridge(0), np.arange(1, 20) / 10) for model in (MODELS[1], MODELS[1])]
    lines = plot(curves, labels=["a", "b"]).get_legend().get_lines()
    assert [line.get_markerfacecolor() == "none" for line in lines] == [True, False]


def test_a_tuned_result_shows_its_penalty():
    ax = plot(ss.tune(MODELS[0], ss.Ridge, ALPHA), y="lam")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 0.1, rtol=1e-3)
    assert legend(ax) == ["a = 1.1, tuned ridge"]


def test_tuned_families_are_told_apart_by_what_they_hold_fixed():
    families = [lambda lam, delta=delta: ss.ERM(ss.HuberLoss(delta), ss.L2(lam)) for delta in (0.5, 2)]
    ax = plot([ss.tune(MODELS[1], family, 2) for family in families])
    assert legend(ax) == ["tuned Huber loss δ = 0.5, L2", "tuned Huber loss δ = 2, L2"]


def test_a_readers_law_with_a_parameter_called_a_is_not_taken_for_ours():
    @dataclasses.dataclass(frozen=True)
    class Own(ss.Gamma):
        a: float

    ax = plot(ss.predict(ss.Model(Own(2, 3), ss.Linear(0.1)), ss.Ridge(1), ALPHA))
    assert legend(ax) == ["Own shape = 2, a = 3, ridge λ = 1"]
    assert ax.lines[0].get_color() != colour(3)


def test_a_long_label_is_not_broken_inside_a_setting():
    model = ss.Model(ss.Contaminated(0.1, ss.InverseGamma(0.8)), ss.Linear(0.1))
    ax = plot(ss.predict(model, ss.ERM(ss.HuberLoss(0.5), ss.L2(1)), 1))
    assert legend(ax) == ["contaminated fraction = 0.1, a = 0.8, Huber loss\nδ = 0.5, L2 λ = 1"]


def test_an_infinite_curve_is_not_left_out_quietly():
    ax = plot(ss.predict(ss.Model(ss.InverseGamma(0.5), ss.Linear(0.1)), ss.Ridge(1), ALPHA), y="test_error")
    assert legend(ax)[0].endswith("(infinite)")


def test_a_diagnosis_shows_its_three_curves():
    found = ss.diagnose(np.random.default_rng(0).laplace(size=(300, 10)), alpha=ALPHA)
    ax = plot(found)
    for line in (line for line in ax.lines if not line.get_label().startswith("_")):
        np.testing.assert_array_equal(line.get_ydata(), found.curve[line.get_label().split()[0].lower()])
    assert legend(ax) == ["measured", "predicted", "Gaussian theory"]


def width_in_legend(ax):
    ax.figure.savefig(io.BytesIO())
    return ax.get_legend().get_texts()[0].get_window_extent().width


def test_a_callers_label_is_tex():
    theory = ss.predict(MODELS[0], ss.Ridge(1), ALPHA)
    tex, letters = (plot(theory, labels=[text]) for text in (r"$\lambda$", "lam"))
    assert legend(tex) == [r"$\lambda$"] and width_in_legend(tex) < width_in_legend(letters)
    assert legend(plot(theory, label="_first"))[0].endswith("_first")


def test_an_automatic_label_stays_text():
    Odd = type(r"$\notacommand$", (ss.Gamma,), {})
    ax = plot(ss.predict(ss.Model(Odd(2), ss.Linear(0.1)), ss.Ridge(1), ALPHA))
    assert width_in_legend(ax) > 0 and "notacommand" in legend(ax)[0]


def test_matplotlibs_keywords_style_one_call_and_outlast_the_next():
    theory, runs = (
        ss.predict(MODELS[0], ss.Ridge(1), ALPHA),
        ss.simulate(MODELS[0], ss.Ridge(1), ALPHA, d=10, trials=2),
    )
    ax = plot(theory, runs, c="red", ls=":", lw=3, marker="s", alpha=0.5, capsize=5, title="T", yscale="log")
    plot(ss.predict(MODELS[0], ss.Lasso(1), ALPHA), ax=ax, marker="^")
    line, (points, caps, _), later = ax.lines[0], ax.containers[0], ax.lines[-1]
    assert (line.get_linestyle(), line.get_linewidth(), line.get_markevery()) == (":", 3, [])
    assert (points.get_linestyle(), points.get_marker(), caps[0].get_markersize()) == ("None", "s", 10)
    assert {(x.get_color(), x.get_alpha()) for x in (line, points, *caps)} == {("red", 0.5)}
    assert (later.get_color(), later.get_marker()) == (method_colour(ss.Lasso(1)), "^")
    assert later.get_markevery() is None and (ax.get_title(), ax.get_yscale()) == ("T", "log")


def test_curves_that_coincide_with_their_points_all_show():
    models = [ss.Model(ss.InverseGamma(a), ss.Probit(0.1)) for a in (3, 10, math.inf)]
    theory = [ss.predict(model, ss.BayesOptimal(), np.linspace(0.1, 4, 9)) for model in models]
    ax = plot(theory, ss.sweep(models, ss.BayesOptimal(), ALPHA, d=10, trials=2))
    assert np.all(np.diff([line.get_linewidth() for line in ax.lines[:3]]) < -1.5)
    assert np.all(np.diff([points.get_markersize() for points, _, _ in ax.containers]) < -1.5)


def test_scipys_laws_have_their_own_names_and_colours():
    models = [ss.Model(stats.gamma(shape), ss.Linear(0.1)) for shape in (1, 5)]
    ax = plot([ss.predict(model, ss.Ridge(1), ALPHA) for model in models])
    assert legend(ax) == ["gamma(1)", "gamma(5)"] and ax.lines[0].get_color() != ax.lines[1].get_color()


def test_a_family_that_is_a_lambda_survives_pickling():
    best = ss.tune(MODELS[0], lambda lam: ss.Ridge(2 * lam), ALPHA)
    best.to_frame()  # what it then remembers must be stored too
    for result in (best, ss.simulate(best, d=10, trials=2)):
        again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
        assert again.to_frame().equals(result.to_frame()) and again.method(lam=1) == ss.Ridge(2)
        assert legend(plot(again)) == ["a = 1.1, tuned ridge"]


def test_bad_arguments_are_named():
    theory = ss.predict(MODELS[0], ss.Ridge(1), ALPHA)
    for results, options, name in [
        ((), {}, "results"),
        (([1],), {}, "results"),
        ((ss.decay(MODELS[0]),), {}, "results"),
        ((ss.sample(MODELS[0], 5, 5),), {"y": "y"}, "results"),
        ((theory,), {"colour_by": "x"}, "colour_by must"),
        ((theory,), {"colour": "red"}, "colour is no keyword"),
        ((theory,), {"y": "x"}, "y must"),
        ((theory,), {"y": ["mse"]}, "y must"),
        ((ss.tune(MODELS[0], ss.Ridge, 1),), {"y": "methods"}, "y must"),
        ((theory,), {"ax": Figure().subplots(1, 2)}, "ax must"),
    ]:
        with pytest.raises((ValueError, TypeError), match=name):
            plot(*results, **options)
    with pytest.raises(ValueError, match="labels"):
        plot(theory, labels=["a", "b"])


# Full-severity matrices in linear RGB, from Machado, Oliveira and Fernandes (2009).
VISION = {
    "typical": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("matrix", VISION.values(), ids=VISION)
def test_colour_blind_readers_can_tell_the_tails_apart(matrix):
    rgb = np.array([to_rgb(colour(a)) for a in (0.3, 0.5, 0.8, 1.005, 1.1, 2, 3, 10, math.inf)])
    seen = (np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4) @ np.transpose(matrix)).clip(
        0, 1
    )
    xyz = seen @ np.transpose([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]])
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    assert min(math.dist(*pair) for pair in itertools.combinations(lab, 2)) > 15  # about 2 is just noticeable
