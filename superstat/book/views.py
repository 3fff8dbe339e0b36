"""How the chapters draw a curve for each tail. The curves are the chapter's own: nothing is solved here."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from superstat.plotting import colour, depths

ALPHA = "samples per dimension α = n/d"
ERROR = "estimation error ε"


def tail_name(a: float) -> str:
    """The name of a tail in a legend or a title."""
    return f"a = {a:g}" if a < np.inf else "Gaussian"


def draw_tails(
    ax: Any, x: Any, curves: Mapping[float, Any], points: Mapping[float, Any] | None = None, **settings: Any
) -> None:
    """Draw a line for each tail index a, wider where later lines would hide it.

    ``points`` holds (x, mean, standard error) for each a, and ``settings`` go to ``ax.set``.
    """
    lines = {a: ax.plot(x, y, color=colour(a), label=tail_name(a))[0] for a, y in curves.items()}
    ax.set(**{"xlabel": ALPHA, "ylabel": ERROR} | settings)
    for a, depth in zip(lines, depths(ax, list(lines.values())), strict=True):
        lines[a].set(linewidth=1.5 + 2.2 * depth, zorder=2 - depth / 100)
        if points:
            look = {"color": colour(a), "mfc": "white" if depth else colour(a), "ms": 4 + 3 * depth}
            ax.errorbar(*points[a], fmt="o", lw=1, zorder=3 - depth / 100, **look)


def legend_below(*axes: Any) -> None:
    """Give the figure one legend, with each label of these axes once."""
    found = (zip(*ax.get_legend_handles_labels(), strict=True) for ax in axes)
    entries = {label: line for pairs in found for line, label in pairs}
    columns = len(entries) if len(entries) <= 5 else (len(entries) + 1) // 2
    axes[0].figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def two_views(alpha: Any, curves: Mapping[float, Any], up_to: float = 5) -> None:
    """Draw the curves as the thesis does: on linear axes up to α = ``up_to``, and in full on log axes."""
    import matplotlib.pyplot as plt

    _, (start, whole) = plt.subplots(1, 2, figsize=(7.2, 3.7))
    early = alpha < 1.2 * up_to
    first = {a: errors[early] for a, errors in curves.items()}
    ylim = 0, 1.03 * max(map(np.max, first.values()))
    draw_tails(start, alpha[early], first, title="The first rows, on linear axes", xlim=(0, up_to), ylim=ylim)
    draw_tails(whole, alpha, curves, title="The whole curve, on log axes", xscale="log", yscale="log")
    legend_below(whole)
