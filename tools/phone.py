"""A second drawing of a figure, narrow enough for its labels to be read on a phone."""

from typing import Any

WIDTH = 4.3  # inches
PANEL_HEIGHT = 3.1
SIDES = ("left", "center", "right")


def add_narrow(message: dict[str, Any]) -> dict[str, Any]:
    """A kernel's display hook: give a figure from ``show``, which is still open, its second drawing."""
    metadata = message["content"].get("metadata", {})
    if "alt" in metadata.get("image/png", {}):
        # Not sooner, or they would be imported for a page that does not import them itself.
        import matplotlib.pyplot as plt

        from superstat.book.display import png

        restack(plt.gcf())
        metadata["narrow"] = png(plt.gcf(), bbox_inches="tight")
    return message


def restack(figure: Any) -> None:
    """Narrow the figure, and put panels that stood side by side one above the other."""
    panels = [ax for ax in figure.axes if ax.get_subplotspec() and ax.get_label() != "<colorbar>"]
    places = list(dict.fromkeys(ax.get_subplotspec() for ax in panels))  # twin axes share a place
    height = figure.get_figheight()
    if not any(ax.get_xlabel() or ax.get_ylabel() for ax in panels):  # a picture keeps its shape
        height *= WIDTH / figure.get_figwidth()
    elif any(place.get_gridspec().ncols > 1 for place in places):
        _require_titles(panels, places)
        grid = figure.add_gridspec(len(places), 1)
        for ax in panels:
            _label_in_full(ax, panels)
        for ax in panels:
            ax.set_subplotspec(grid[places.index(ax.get_subplotspec())])
        height = PANEL_HEIGHT * len(places)
    # A legend's own handles have lost the markers of error bars, so take those of the axes where we can.
    drawn = {label: one for ax in panels for one, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    for legend in list(figure.legends):
        entries = [text.get_text() for text in legend.get_texts()]
        columns = 1 if max(map(len, entries)) > 20 else 2
        handles = list(map(drawn.get, entries, legend.legend_handles))
        figure.legend(handles, entries, loc="outside lower center", ncols=columns)
        legend.remove()
        height += 0.2 * len(entries) / columns
    figure.set_size_inches(WIDTH, height)


def _require_titles(panels: list[Any], places: list[Any]) -> None:
    """Once stacked, a panel cannot be known by its row or its column."""
    titles = {
        "".join(ax.get_title(side) for ax in panels if ax.get_subplotspec() == place for side in SIDES)
        for place in places
    }
    if "" in titles or len(titles) < len(places):
        raise ValueError("a phone stacks these panels, so each needs a title of its own, unlike the others'")


def _label_in_full(ax: Any, panels: list[Any]) -> None:
    """Give a panel the labels that it borrowed from a neighbour in its row or its column."""
    if ax.yaxis.get_label_position() == "right":
        return
    place = ax.get_subplotspec()
    row = [other.get_ylabel() for other in panels if other.get_subplotspec().rowspan == place.rowspan]
    column = [other.get_xlabel() for other in panels if other.get_subplotspec().colspan == place.colspan]
    ax.set(ylabel=ax.get_ylabel() or row[0], xlabel=ax.get_xlabel() or column[-1])
    ax.tick_params(labelleft=True, labelbottom=True)
