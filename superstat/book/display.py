"""Prose, tables and figures as cell outputs, which read the same in the HTML and in a notebook."""

import base64
import html
import inspect
import io
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Mapping
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path
from typing import Any

PIXELS_PER_INCH = 96  # on the page; the file has twice as many, for dense screens


def say(text: str) -> None:
    """Show Markdown prose that holds computed numbers. The built page shows the prose and not the call."""
    display(_markdown(text))


def number(value: float, digits: int = 3) -> str:
    r"""Round to significant digits, as TeX to go between dollar signs.

    >>> print(number(0.084), number(1234.5), number(-2.5e-7, 2), number(float("inf")))
    0.0840 1230 -2.5 \times 10^{-7} \infty
    """
    if math.isnan(value):
        raise ValueError("value must be a number, not NaN")
    if math.isinf(value):
        return r"\infty" if value > 0 else r"-\infty"
    if value == 0:
        return "0"
    rounded = f"{value:.{digits - 1}e}"
    mantissa, exponent = rounded.split("e")
    if -4 < int(exponent) < 5:
        return f"{float(rounded):.{max(digits - 1 - int(exponent), 0)}f}"
    return rf"{mantissa} \times 10^{{{int(exponent)}}}"


def listed(values: Iterable[float]) -> str:
    r"""Write parameters as they were typed, as TeX to go between dollar signs.

    >>> print(listed([0.5, 3, float("inf")]))
    0.5, 3, \infty
    """
    return ", ".join(f"{value:g}" if math.isfinite(value) else number(value) for value in values)


def table(data: Any, caption: str = "", *, digits: int = 3, formats: Mapping[Any, str] | None = None) -> None:
    """Show a table whose headings and entries may hold Markdown and TeX.

    ``data`` is anything that ``pandas.DataFrame`` takes. Its index is shown if it has a name, and None and
    NaN are blank. Floats get so many significant ``digits``, or their column's format, such as ``".1%"``.
    """
    import pandas as pd

    frame = pd.DataFrame(data)
    if any(frame.index.names):
        frame = frame.reset_index()
    specs = [(formats or {}).get(name) for name in frame.columns]
    rows = [[str(name) for name in frame.columns]]
    rows.append(["--:" if dtype.kind in "iuf" else ":--" for dtype in frame.dtypes])
    for row in frame.itertuples(index=False):
        cells = zip(row, specs, strict=True)
        rows.append(["" if pd.isna(x) else _entry(x, digits, spec) for x, spec in cells])
    say("\n".join("| " + " | ".join(entry.replace("|", r"\|") for entry in row) + " |" for row in rows))
    if caption:
        display(_markdown(caption), {"caption": True})


def show(caption: str, *, alt: str) -> None:
    """Show the current figure above a Markdown caption. ``alt`` describes it to those who cannot see it."""
    import matplotlib.pyplot as plt

    if not plt.get_fignums():
        raise ValueError("there is no figure to show: draw it in the cell that calls show()")
    figure, alt = plt.gcf(), " ".join(alt.split())
    width = round(figure.get_figwidth() * PIXELS_PER_INCH)
    display({"image/png": png(figure), "text/plain": alt}, {"image/png": {"width": width, "alt": alt}})
    plt.close(figure)
    display(_markdown(caption), {"caption": True})


def timings(name: str) -> tuple[list[dict[str, Any]], str]:
    """The one thing that the build does not compute: the rows of a benchmark, and the machine that ran it."""
    entry = json.loads((files(__package__) / "timings.json").read_text("utf-8"))[name]
    return entry["rows"], entry["machine"]


def in_the_build() -> bool:
    """Whether nbval is running the page for the book, rather than a reader."""
    return os.environ.get("SUPERSTAT_STRICT") == "1"


def png(figure: Any, **options: Any) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=2 * PIXELS_PER_INCH, **options)
    return base64.b64encode(file.getvalue()).decode()


def _entry(value: Any, digits: int, spec: str | None) -> str:
    if not isinstance(value, Real) or isinstance(value, Integral):
        return " ".join(str(value).split())
    tex = format(value, spec) if spec and math.isfinite(value) else number(float(value), digits)
    return f"${tex}$" if "\\" in tex else tex.replace("-", "−")


def _markdown(text: str) -> dict[str, str]:
    """Only Sphinx can draw a box, or follow a link to one of the book's labels. A notebook gets the words."""
    text = inspect.cleandoc(text)
    if not in_the_build():
        text = re.sub(r"\[([^\[\]]*)\]\((?:[\w-]+\.md|(?=#))(?:#[\w.-]+)?\)", r"\1", text)
        text = re.sub(r"^:::\{admonition\} (.*)\n(?::\w+:.*\n)*", r"**\1**\n\n", text, flags=re.MULTILINE)
        text = re.sub(r"^:::$", "", text, flags=re.MULTILINE)
    return {"text/markdown": text}


def display(data: dict[str, str], metadata: dict[str, Any] | None = None) -> None:
    """Send an output to the notebook, given by MIME type."""
    import IPython.display

    IPython.display.display(data, metadata=metadata, raw=True)


def prepare_notebook() -> None:
    """Set the book's Matplotlib style and define ``%%solution``. Outside IPython, do nothing."""
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        import matplotlib.style

        matplotlib.style.use(Path(__file__).with_name("book.mplstyle"))
        shell.register_magic_function(solution, "cell")


def solution(_line: str, code: str) -> None:
    """Run a cell, and show its outputs in a closed fold, so that Run All gives no answer away."""
    from IPython import get_ipython
    from IPython.utils.capture import capture_output

    with capture_output(stderr=False) as captured:
        get_ipython().ex(code)
    outputs = [{"text/plain": captured.stdout}] if captured.stdout else []
    display({"text/markdown": folded_answer(outputs + [output.data for output in captured.outputs])})


def folded_answer(outputs: list[dict[str, Any]]) -> str:
    """Join outputs, each given by MIME type, into Markdown that shows them only when it is clicked."""
    parts = []
    for data in outputs:
        if "image/png" in data:
            alt = html.escape(data.get("text/plain", ""))
            parts.append(f'<img width="620" alt="{alt}" src="data:image/png;base64,{data["image/png"]}">')
        elif "text/markdown" in data:
            parts.append(data["text/markdown"])
        else:
            parts.append(f"```text\n{data['text/plain'].rstrip()}\n```")
    return "\n\n".join(["<details><summary>Show the answer</summary>", *parts, "</details>"])
