"""What the pages use to show and to check their numbers."""

from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import superstat as ss
from superstat.book import check_parameters, claim, claim_agrees, claim_matches, number, say, table
from superstat.book.checks import BadParameter, disagreements
from superstat.book.comparison import filled_in, ratio_of_means
from superstat.book.thesis import FINITE_MEAN, redrawn
from tools.phone import restack


@pytest.mark.parametrize(
    ("value", "tex"),
    [
        (0.9996, "1.00"),
        (99960, r"1.00 \times 10^{5}"),
        (0.00099996, "0.00100"),
        (-0.0, "0"),
        (-12.34, "-12.3"),
    ],
)
def test_a_number_keeps_three_digits_across_a_power_of_ten(value, tex):
    assert number(value) == tex


@pytest.fixture
def shown(monkeypatch):
    shown = []
    monkeypatch.setattr("IPython.display.display", lambda data, **_: shown.append(data["text/markdown"]))
    return shown


def test_a_false_claim_tells_a_reader_so_and_goes_on(shown):
    claim([True, True], "all is well")
    claim_agrees([1.0], [1.01], sem=[0.01])
    assert shown == []
    claim([True, False], "the error falls")
    claim_agrees([2.0], [1.0], sem=[0.01])
    claim_matches([1e-20], [2e-20], "ridge_error")
    assert "it is not true that the error falls." in shown[0] and "rather than yours" in shown[0]
    assert "measured 2 ± 0.01, predicted 1" in shown[1]
    assert "`ridge_error` agrees with the library" in shown[2]


@pytest.mark.parametrize(
    ("value", "domain", "wanted"),
    [
        (0, "(0, inf)", "a number above 0"),
        (-1, "[0, 10]", "a number of at least 0 and at most 10"),
        (np.inf, "[0, inf)", "a number of at least 0"),
        (np.nan, "[0, 1)", "a number of at least 0 and below 1"),
        ("1", "(0, inf)", "a number above 0"),
        (2.5, "whole [2, inf)", "a whole number of at least 2"),
        (3, "list (0, inf]", "a list of different numbers above 0"),
        ([], "list (0, inf]", "a list of different numbers above 0"),
        ([3, 3], "list (0, inf]", "a list of different numbers above 0"),
        ([3, 0], "list (0, inf]", "a list of different numbers above 0"),
    ],
)
def test_a_bad_parameter_stops_the_chapter_with_one_sentence(value, domain, wanted):
    check_parameters({"x": 0, "y": [3, np.inf], "n": 2}, x="[0, 1)", y="list (0, inf]", n="whole [2, inf)")
    with pytest.raises(BadParameter) as stop:
        check_parameters({"x": value}, x=domain)
    assert stop.value._render_traceback_() == [f"In this chapter `x` must be {wanted}, but it is {value!r}."]


def test_a_notebook_gets_the_words_of_a_box_and_of_a_link_into_the_book(shown):
    say(":::{admonition} Verdict\n:class: tip\n[This](#label), [that](ridge.md) or [it](lasso.ipynb).\n:::")
    assert shown[0].strip() == "**Verdict**\n\nThis, that or [it](lasso.ipynb)."


def test_a_figure_is_the_thesiss_only_at_its_values():
    values = {"noise_var": 0.1, "lam": 0.3, "tails": FINITE_MEAN[::-1]}
    assert "Figure 6" in redrawn(6, **values)
    for change in ({"noise_var": 0.7}, {"lam": 1}, {"tails": [3]}):
        assert redrawn(6, **values | change) == ""


def test_a_tuned_curve_is_filled_in_between_its_points():
    model = ss.Model(ss.Constant(), ss.Linear(0.1))
    coarse, fine = (ss.tune(model, ss.Lasso, x) for x in ([1, 2, 4, 8], [1.5, 3]))
    np.testing.assert_allclose(filled_in(coarse, fine.alpha), fine.mse, rtol=2e-3)


def test_errors_in_proportion_have_a_ratio_without_scatter():
    assert ratio_of_means(np.array([[2.0, 6.0]]), np.array([[1.0, 3.0]])) == (2, 0)


def test_a_table_keeps_integers_blanks_and_bars(shown):
    table({"d": [1000, 25], "a": [np.inf, 1.005], "gap": [-0.5, None], "x": ["|x|", "y"]}, formats={"a": "g"})
    assert shown[0].splitlines()[2:] == [r"| 1000 | $\infty$ | −0.500 | \|x\| |", "| 25 | 1.005 |  | y |"]


@pytest.mark.parametrize(
    ("mean", "sem"), [(1.031, 0.001), (0.59, 0.1), (np.nan, 0.1), (1, np.nan), (5, np.inf)]
)
def test_a_point_beyond_both_margins_does_not_agree(mean, sem):
    (miss,) = disagreements([1, mean], [1, 1], sem=[0.1, sem])
    assert miss.startswith("point 1")


def test_theory_at_other_alphas_is_refused():
    runs = SimpleNamespace(alpha=[1, 2], mean=[1, 1], sem=[1, 1])
    with pytest.raises(ValueError, match="alpha"):
        disagreements(runs, SimpleNamespace(alpha=[1, 3], mse=[1, 1]))


def test_a_phone_gets_panels_one_above_the_other_with_their_labels_and_markers():
    figure = Figure(layout="constrained")
    first, second = figure.subplots(1, 2, sharey=True)
    first.errorbar([1], [1], [0.1], fmt="s", label="measured")
    first.set_ylabel("error")
    figure.legend()
    first.set_title("Ridge")
    for title in ("", "Ridge"):
        second.set_title(title)
        with pytest.raises(ValueError, match="a title of its own"):
            restack(figure)
    second.set_title("Lasso")
    restack(figure)
    figure.draw_without_rendering()
    assert second.get_position().y1 < first.get_position().y0 and second.get_ylabel() == "error"
    assert "s" in [line.get_marker() for line in figure.legends[0].findobj(Line2D)]
