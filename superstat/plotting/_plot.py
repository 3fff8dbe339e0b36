"""Turn results into curves, and draw them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence, ValuesView
from functools import partial, singledispatch
from typing import Any

import numpy as np

from superstat._base import Array, Axes, instance
from superstat.experiments import Simulation
from superstat.plotting._names import TRAITS, differences, plain, traits, wrapped
from superstat.plotting._series import Series, assign_looks, on_axes, uncover
from superstat.plotting._style import AXIS_NAMES, ERROR_BARS, MARKER_SIZE, split_keywords
from superstat.theory import Prediction

# Draws one result, given its label and the keywords of a line, and returns the series still to be painted.
Drawing = Callable[[Axes, str | None, dict[str, Any]], list[Series]]
_LOGARITHMIC = (30, 50)  # the ratio of the largest value to the least from which α, and y, get a log axis


def plot(
    *results: Any,
    y: str = "mse",
    labels: Sequence[str | None] | None = None,
    ax: Axes | None = None,
    colour_by: str | None = None,
    **keywords: Any,
) -> Axes:
    """Draw results against α: theory as lines, simulations as points with one standard error.

    Colour shows what is compared: the method if there are several, and otherwise the law of Δ. Dashes and
    markers stand for everything else. A line that runs under another gets open markers, or is widened. Theory
    and simulation of one model and method share a legend entry, also across calls on the same axes. An axis
    that spans a wide range becomes logarithmic. An infinite value is a triangle on the edge of the axes.

    Parameters
    ----------
    *results
        What `predict`, `tune`, `simulate`, `sweep` or `diagnose` returned, or lists of those. Results of
        `learning_curve` are drawn against the number of rows, and share axes only with each other.
    y : str
        The field to draw, such as "mse", "test_error", "slope", "nonzero" or "lam". A diagnosis has "mse".
        A table's curve has "test_error", which is its default, "best_error" and "best_lam".
    labels : list of str, optional
        One for each result, or for each legend entry. As in Matplotlib, ``$...$`` is TeX.
        None keeps the automatic label, which names what differs between the results; "" hides the entry.
    ax : matplotlib.axes.Axes, optional
        Where to draw. A new figure by default.
    colour_by : {"scale", "method", "channel", "prior", "spectrum"}, optional
        What colour stands for, if not the usual. "scale" is the law of Δ.
    **keywords
        Matplotlib's own: those of a line, such as ``color``, ``ls``, ``marker`` and ``label``, for all that
        this call draws, and those of the axes, such as ``title``, ``xlim`` and ``yscale``.

    Returns
    -------
    Matplotlib's ``Axes``. In a script, ``plt.show()`` then opens the figure.

    Examples
    --------
    >>> import superstat as ss
    >>> models = [ss.Model(ss.InverseGamma(a), ss.Linear(0.1)) for a in (1.1, float("inf"))]
    >>> ax = ss.plot([ss.predict(model, ss.Ridge(0.3), [0.5, 1, 2]) for model in models])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['a = 1.1', 'Gaussian']
    """
    import matplotlib.pyplot as plt

    if not (flat := list(_flatten(results))):
        raise ValueError("results must hold at least one prediction, simulation or diagnosis")
    if colour_by not in (None, *TRAITS):
        raise ValueError(f"colour_by must be one of {', '.join(TRAITS)}, got {colour_by!r}")
    instance("y", y, str, "'mse'")
    labels = keywords.pop("label", labels)
    style, of_axes = split_keywords(keywords)
    drawings, names = [drawing(result, y) for result in flat], _one_label_each(flat, labels)
    if len({result._abscissa for result in flat}) > 1:
        raise TypeError("a table's curve runs over rows and other results over α: draw them on separate axes")

    ax, touched = plt.subplots(layout="constrained")[1] if ax is None else ax, []
    instance("ax", ax, plt.Axes, "plt.gca()")
    for draw, label in zip(drawings, names, strict=True):
        touched += draw(ax, label, style)
    if on_axes(ax):
        assign_looks(on_axes(ax), touched, colour_by)
        ax.set(ylabel=AXIS_NAMES.get(y, y.replace("_", " ")))
        _choose_scales(ax)
    ax.set(**{"xlabel": flat[0]._abscissa} | of_axes)
    uncover(ax)
    _legend(ax)
    return ax


@singledispatch
def drawing(result: Any, y: str) -> Drawing:
    """Return what draws this result. Results from a higher layer register their own."""
    if not isinstance(result, Prediction | Simulation):
        raise TypeError(f"results must be predictions, simulations or diagnoses, got {type(result).__name__}")
    return partial(_draw_result, result, _values(result, y))


def _draw_result(result: Any, values: Any, ax: Axes, label: str | None, style: Any) -> list[Series]:
    """Add a line or points to the series on the axes that they complete, or else to a new one."""
    kind = "points" if isinstance(result, Simulation) else "line"
    method = getattr(result, "methods", [result.method])[0]  # a tuned result's are all of one kind
    new = Series(traits(result), result.model, method, label, getattr(result, "d", None), style)
    series = next((old for old in on_axes(ax) if kind not in old.artists and old.absorb(new)), new)
    draw_series(ax, series, kind, result.alpha, *values)
    return [series]


def _flatten(results: Any) -> Iterator[Any]:
    for result in results:
        if isinstance(result, list | tuple | Iterator | ValuesView):
            yield from _flatten(result)
        else:
            yield result


def _values(result: Any, y: str) -> tuple[Array, Array | None]:
    """Return the values of ``y`` along α and, if they are measured, their standard errors."""
    name = {"mse": "errors", "test_error": "test_errors"}.get(y, y) if isinstance(result, Simulation) else y
    found = getattr(result, "params", {}).get(name, getattr(result, name, None))
    if isinstance(found, np.ndarray):
        trials = found.reshape(len(found), -1)
        count = trials.shape[1]
        with np.errstate(invalid="ignore"):  # an infinite mean has no error bar
            return trials.mean(axis=1), trials.std(axis=1, ddof=1) / np.sqrt(count) if count > 1 else None
    raise ValueError(f"y must be a field that this {type(result).__name__} has, such as 'mse'; got {y!r}")


def _one_label_each(results: list[Any], labels: Sequence[str | None] | None) -> list[str | None]:
    if labels is None:
        return [None] * len(results)
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        labels = [labels]
    given = [None if text is None else str(text) for text in labels]
    if len(given) == len(results):
        return given
    keys = [tuple(traits(x).values()) if isinstance(x, Prediction | Simulation) else id(x) for x in results]
    entries = list(dict.fromkeys(keys))
    if len(given) != len(entries):
        raise ValueError(
            f"labels must have one item for each result ({len(results)}) or for each legend entry "
            f"({len(entries)}), got {len(given)}"
        )
    return [given[entries.index(key)] for key in keys]


def draw_series(ax: Axes, series: Series, kind: str, alpha: Any, values: Any, sem: Any = None) -> None:
    """Give a series its "line" or its "points", in black until it is painted."""
    order = np.argsort(alpha)
    alpha, values = np.asarray(alpha)[order], np.asarray(values)[order]
    finite = np.isfinite(values)
    shown = np.where(finite, values, np.nan)
    look: dict[str, Any] = {"color": "black", "markersize": MARKER_SIZE}
    if kind == "points":
        bars = None if sem is None else np.where(finite, np.asarray(sem)[order], 0)
        of_bars = {name: series.given.get(name, usual) for name, usual in ERROR_BARS.items()}
        artist, caps, stems = ax.errorbar(alpha, shown, bars, fmt="o", zorder=3, **of_bars, **look)
        series.extras += [*caps, *stems]
    else:
        # A value with no finite neighbour would be a line of no length.
        padded = np.pad(finite, 1)
        alone = np.flatnonzero(finite & ~padded[:-2] & ~padded[2:]).tolist()
        (artist,) = ax.plot(alpha, shown, marker="x" if alone else "", markevery=alone, **look)
    for sign, edge, arrow in ((1, 1, "^"), (-1, 0, "v")):
        if (off := alpha[values == sign * np.inf]).size:
            look |= {"transform": ax.get_xaxis_transform(), "clip_on": False, "markerfacecolor": "white"}
            off = off[:: 1 + off.size // 25]  # more arrows would touch
            series.extras += ax.plot(off, np.full(off.size, edge), arrow, **look)
    artist.series = series
    series.artists[kind] = artist
    series.finite |= bool(finite.any())


def _choose_scales(ax: Axes) -> None:
    points = np.concatenate([line.get_xydata() for s in on_axes(ax) for line in s.artists.values()])
    for values, span, set_scale in zip(points.T, _LOGARITHMIC, (ax.set_xscale, ax.set_yscale), strict=True):
        values = values[np.isfinite(values)]
        if values.size and values.min() > 0 and values.max() >= span * values.min():
            set_scale("log")


def _legend(ax: Axes) -> None:
    present = on_axes(ax)
    named = [series for series in present if series.model]
    automatic = differences([s.traits | ({"d": f"d = {s.d}"} if s.d else {}) for s in named])
    for series in present:
        text = plain(wrapped(automatic[named.index(series)])) if series.label is None else series.label
        series.finish(text + " (infinite)" if text and not series.finite else text)
    keys = [line for line in ax.lines if line.get_gid() == "key"]
    entries = zip(*ax.get_legend_handles_labels(), strict=True)
    if shown := sorted(entries, key=lambda entry: entry[0] in keys):  # those that explain a style come last
        ax.legend(*zip(*shown, strict=True), ncols=1 + len(shown) // 9, handlelength=2.6)
