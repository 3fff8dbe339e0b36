"""Teach `plot` a table's results: its learning curve against the rows, and its diagnosis against α."""

import math
from functools import partial
from typing import Any

import numpy as np

from superstat._base import Axes
from superstat.plotting import colour
from superstat.plotting._names import in_legend, plain
from superstat.plotting._plot import Drawing, draw_series, drawing
from superstat.plotting._series import Series, on_axes, unused_colour
from superstat.tables.curve._report import LearningCurve
from superstat.tables.diagnosis._report import Diagnosis

ALIASES = {"mse": "test_error", "lam": "best_lam"}  # "mse" is the default of `plot`
KEY = "#555555"  # for legend entries that explain a style, whatever its colour


@drawing.register(LearningCurve)
def _curve_drawing(curve: LearningCurve, y: str) -> Drawing:
    if (y := ALIASES.get(y, y)) not in ("test_error", "best_error", "best_lam"):
        raise ValueError(f"y must be 'test_error', 'best_error' or 'best_lam' for a table's curve, got {y!r}")
    return partial(_draw_curve, curve, y)


def _draw_curve(curve: LearningCurve, field: str, ax: Axes, label: str | None, style: Any) -> list[Series]:
    """A solid line within the table and a dashed one past it, with the interval and the limit."""

    def key(text: str, **look: Any) -> None:
        if text not in ax.get_legend_handles_labels()[1]:
            ax.plot([], [], color=KEY, label=text, gid="key", **look)

    colour = style.get("color", unused_colour([str(line.get_color()) for line in ax.lines]))
    n, order = np.unique(curve.sizes, return_index=True)
    values, low, high = (getattr(curve, column)[order] for column in (field, "low", "high"))
    within = int(np.count_nonzero(n <= curve.rows))
    look: dict[str, Any] = {"color": colour, "marker": "x" * (within == 1 or len(n) == 1)} | style
    name = plain(curve.student) if label is None else label
    ax.plot(n[:within], values[:within], label=in_legend(name), **look)
    if within < len(n):
        past = slice(max(within - 1, 0), None)
        look["linestyle"] = "--"
        ax.plot(n[past], values[past], **look)
        key("forecast", ls="--")
    if field == "test_error":
        known = np.isfinite(high)
        ax.fill_between(n, low, np.where(known, high, low), where=known, color=colour, alpha=0.15, lw=0)
        key("90% interval", lw=8, alpha=0.2, solid_capstyle="butt")
        if (doubted := np.isin(n, list(curve.doubts))).any():
            ax.plot(n[doubted], values[doubted], "o", color=colour, markerfacecolor="white", markersize=5)
            key("interval left open", ls="", marker="o", markerfacecolor="white", markersize=5)
    if field != "best_lam" and not curve.unlimited.doubt:
        ax.axhline(curve.limit, color=colour, ls=":", lw=1.2)
        key("unlimited rows", ls=":", lw=1.2)
    shown = "best penalty λ" if field == "best_lam" else curve.metric
    ax.set(xscale="log", ylabel=shown if ax.get_ylabel() in ("", shown) else "test error")
    if values.min() > 0 and (field == "best_lam" or values.max() > 10 * values.min()):
        ax.set_yscale("log")
    return []


@drawing.register(Diagnosis)
def _diagnosis_drawing(diagnosis: Diagnosis, y: str) -> Drawing:
    if y not in ("mse", "measured"):
        raise ValueError(f"y must be 'mse' for a diagnosis, got {y!r}")
    return partial(_draw_diagnosis, diagnosis)


def _draw_diagnosis(diagnosis: Diagnosis, ax: Axes, label: str | None, given: Any) -> list[Series]:
    curve, present = diagnosis.to_frame(), on_axes(ax)
    own = unused_colour([series.colour for series in present])

    def draw(name: str, shade: str, style: int, kind: str, *values: Any) -> None:
        text = "" if label == "" else f"{label}: {name}" if label else name
        series = Series({}, None, None, text, given=given)
        draw_series(ax, series, kind, curve.alpha, *values)
        series.paint(shade, style)

    draw("measured", own, 0, "points", curve.measured, diagnosis.sem.measured)
    draw("predicted", own, 0, "line", curve.predicted)
    # Black stands for Gaussian rows, unless there are others to tell them from.
    draw("Gaussian theory", own if present else colour(math.inf), 1, "line", curve.gaussian)
    return []
