"""The curves on a pair of axes, and the looks that tell them apart."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from superstat._base import Axes
from superstat.plotting._names import in_legend, tail_index
from superstat.plotting._style import DASHES, ERROR_BARS, MARKER_SIZE, MARKERS, SPARE, colour, method_colour

NEAR = 0.01  # of the axes' height: about a line's width
RIM = 1.8  # in points: by how much a covered line, or its marker, is wider than the one on top of it


@dataclass(eq=False)
class Series:
    """One legend entry: a line, points, or both. Its artists carry it, so that a later call can join it."""

    traits: dict[str, str]
    model: Any
    method: Any
    label: str | None
    d: int | None = None
    given: dict[str, Any] = field(default_factory=dict)  # the caller's keywords, which outrank our choices
    colour: str = "none"
    style: int = 0
    artists: dict[str, Any] = field(default_factory=dict)  # under "line" and "points"
    extras: list[Any] = field(default_factory=list)  # error bars, and the arrows that stand for infinity
    finite: bool = False

    def absorb(self, other: "Series") -> bool:
        """Take on another series of the same model and method, unless the caller has told them apart."""
        if self.traits != other.traits or _law(self) != _law(other):
            return False
        if any(a and b and a != b for a, b in ((self.label, other.label), (self.given, other.given))):
            return False
        if not self.label and other.label is not None:
            self.label = other.label
        self.d, self.given = self.d or other.d, self.given or other.given
        return True

    def paint(self, shade: str, style: int) -> None:
        """Give every artist this colour, and the dashes or marker with this number."""
        self.colour, self.style = shade, style
        shade, alpha = self.given.get("color", shade), self.given.get("alpha")
        for artist in [*self.artists.values(), *self.extras]:
            artist.set(color=shade, alpha=alpha)
            if hasattr(artist, "set_markeredgecolor"):  # the stems of error bars have no markers
                artist.set_markeredgecolor(shade)
        if line := self.artists.get("line"):
            line.set_linestyle(DASHES[style % len(DASHES)])
        if points := self.artists.get("points"):
            points.set_marker(MARKERS[style % len(MARKERS)])

    def finish(self, label: str) -> None:
        """Apply the caller's keywords, and put one of the artists in the legend."""
        line, points = self.artists.get("line"), self.artists.get("points")
        given = {name: value for name, value in self.given.items() if name not in ERROR_BARS}
        if line and "marker" in given:
            line.set_markevery(None)
        self.artists["line" if line else "points"].set(**given, label=in_legend(label))
        if line and points:  # the line stands for both, and shows its marker in the legend alone
            points.set(**given | {"linestyle": "none", "label": "_points"})
            line.set(marker=points.get_marker(), markerfacecolor=points.get_markerfacecolor(), markevery=[])


def on_axes(ax: Axes) -> list[Series]:
    return list(dict.fromkeys(series for line in ax.lines if (series := getattr(line, "series", None))))


def unused_colour(used: list[str]) -> str:
    return min(SPARE, key=used.count)


def assign_looks(present: list[Series], new: list[Series], colour_by: str | None) -> None:
    """Colour the series by what the axes compare, and leave dashes and markers for all the rest."""
    results = [series for series in present if series.model]
    varying = (key for key in ("method", "scale") if len({s.traits[key] for s in results}) > 1)
    key = colour_by or next(varying, "")
    groups = [_law(s) if key == "scale" else s.traits[key] if key else s for s in results]
    others = [series.traits | {key: ""} for series in results]
    styles = [rest for index, rest in enumerate(others) if rest not in others[:index]]
    colours = [series.colour for series in present if not series.model]  # those of a diagnosis stand
    taken: list[tuple[str, int]] = []
    for series, group, rest in zip(results, groups, others, strict=True):
        if (first := groups.index(group)) < len(taken):
            shade = taken[first][0]
        else:
            usual = _usual_colour(series, key)
            shade = usual if usual and usual not in colours else unused_colour(colours)
            colours.append(shade)
        style = styles.index(rest)
        while (shade, style) in taken:  # the same model and method, at another d for instance
            style += 1
        taken.append((shade, style))
        # A series whose look stands is left alone, since the user may have restyled it.
        if series in new or (series.colour, series.style) != (shade, style):
            series.paint(shade, style)


def _law(series: Series) -> Any:
    """What tells the law of Δ from others, whose names may be the same."""
    return tail_index(series.model.scale) or series.model.scale


def _usual_colour(series: Series, key: str) -> str | None:
    if key == "method":
        return method_colour(series.method)
    a = tail_index(series.model.scale)
    return None if a is None else colour(a)


def uncover(ax: Axes) -> None:
    """Make a line that mostly runs under later ones stand out: by open markers, or by its width."""
    drawn = [series.artists for series in on_axes(ax) if "line" in series.artists]
    for index, depth in enumerate(depths(ax, [artists["line"] for artists in drawn], wider=0.8)):
        line, points = drawn[index]["line"], drawn[index].get("points")
        if depth and points:  # markers on the line would pass for measurements
            line.set(linewidth=1.6 + RIM * depth, solid_capstyle="butt")
            points.set(markerfacecolor="white", markersize=MARKER_SIZE + 1.6 * RIM * depth)
        elif depth:
            marker, first = MARKERS[index % len(MARKERS)], 0.02 + 0.033 * (index % 4)
            line.set(marker=marker, markevery=(first, 0.13), markersize=6, markerfacecolor="none")


def depths(ax: Axes, lines: list[Any], wider: float = 0) -> list[int]:
    """How many layers of later lines cover most of each line. A layer reaches ``wider``·NEAR further."""
    ax.autoscale_view()
    page, paths = ax.transScale + ax.transLimits, [line.get_xydata() for line in lines]
    x = page.inverted().transform(np.linspace((0.05, 0.5), (0.95, 0.5), 100))[:, 0]  # evenly across the axes
    heights = np.array([np.interp(x, xy[:, 0], page.transform(xy)[:, 1], np.nan, np.nan) for xy in paths])
    found = np.zeros(len(lines), int)
    for i in reversed(range(len(lines))):
        near = np.abs(heights - heights[i]) < NEAR * (1 + wider * found[:, None])
        shared = near.sum(axis=1)
        found[i] = 1 + found[i + 1 :][shared[i + 1 :] > 0.7 * shared[i]].max(initial=-1)
    return found.tolist()
