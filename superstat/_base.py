"""Errors, argument checks, and what every result shares."""

import textwrap
from contextlib import suppress
from dataclasses import MISSING, field, fields
from functools import partial
from html import escape
from numbers import Integral, Real
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import matplotlib.axes
    import pandas as pd

Array = NDArray[np.float64]
Index: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Axes: TypeAlias = "matplotlib.axes.Axes"
Frame: TypeAlias = "pd.DataFrame"
Block = tuple[str, str]  # a part of a result as it is shown: in plain text, and in HTML
_SHORT = 25  # a table of so many rows is shown whole


class ConvergenceError(RuntimeError):
    """No solution was found to the required accuracy. The message names the point."""


def inside(value: Any, interval: str) -> Any:
    """Whether a number, or each of an array, lies in an interval written like ``"(0, inf]"``."""
    low, high = (float(end) for end in interval[1:-1].split(","))
    above = value >= low if interval[0] == "[" else value > low
    return above & (value <= high if interval[-1] == "]" else value < high)


def real(name: str, value: Any, interval: str) -> float:
    """Return ``value`` as a float if it lies in the interval."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number in {interval}, got {value!r}")
    if not inside(value, interval):
        raise ValueError(f"{name} must be in {interval}, got {value}")
    return float(value)


def _array(wanted: str, values: ArrayLike) -> NDArray:
    """Return ``values`` as an array, unless that would lose a mask or cannot be done."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise ValueError(f"{wanted}, got masked entries")
    try:
        return np.asarray(values)
    except ValueError:
        raise ValueError(f"{wanted}, got a ragged sequence") from None


def reals(name: str, values: ArrayLike, interval: str = "(0, inf)") -> Array:
    """Return a number or a sequence of numbers as a new, non-empty 1-D array within an interval."""
    wanted = f"{name} must be a number or a flat, non-empty sequence of numbers in {interval}"
    array = np.atleast_1d(_array(wanted, values))
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{wanted}, got {values!r:.60}")
    if array.ndim != 1 or array.size == 0:
        raise ValueError(f"{wanted}, got shape {array.shape}")
    if (outside := ~inside(array, interval)).any():
        raise ValueError(f"{name} must be in {interval}, got {array[outside][0]}")
    return array.astype(float)


def finite(name: str, values: ArrayLike, ndim: int) -> Array:
    """Return a non-empty array of real numbers whose squares do not overflow, without copying it."""
    wanted = f"{name} must be a non-empty {ndim}-D array of numbers in (-1e100, 1e100)"
    array = _array(wanted, values)
    if array.dtype == object and array.ndim:  # as from a frame whose columns differ in type
        with suppress(TypeError, ValueError):
            array = array.astype(float)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{wanted}, got {type(values).__name__} of {array.dtype}")
    if array.ndim != ndim or array.size == 0:
        raise ValueError(f"{wanted}, got shape {array.shape}")
    if not -1e100 < float(array.min()) <= float(array.max()) < 1e100:
        first = tuple(np.argwhere(~(np.abs(array, dtype=float) < 1e100))[0])
        raise ValueError(f"{wanted}, got {array[first]} in row {first[0]}")
    return array.astype(float, copy=False)


def paired(X: Any, values: Any, name: str = "y") -> Any:
    """Return ``values``, one for each row of X, in the order of those rows.

    Two pandas objects are paired by their index. Anything else has only its positions to go by, and is
    returned as it is.
    """
    if not (hasattr(X, "iloc") and hasattr(values, "iloc")) or values.index.equals(X.index):
        return values
    rows, labelled = X.index.to_flat_index(), values.index.to_flat_index()
    if not labelled.is_unique:
        problem = f"that of {name} differs from that of X, and repeats some rows"
    elif len(missing := rows[~rows.isin(labelled)]):
        problem = f"{name} lacks {len(missing)} of the rows of X, such as {missing.tolist()[0]!r}"
    else:
        return values.iloc[labelled.get_indexer(rows)]
    raise ValueError(
        f"X and {name} cannot be paired by their index: {problem}. "
        f"Give both the same index, or pass {name}.to_numpy() to pair them by position"
    )


def integer(name: str, value: Any, least: int) -> int:
    """Return ``value`` as an int if it is a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer of at least {least}, got {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, got {value}")
    return int(value)


def instance(name: str, value: Any, kind: type, example: str) -> None:
    """Raise unless ``value`` is a part of the given kind."""
    if not isinstance(value, kind):
        got = f"the class {value.__name__}: call it" if isinstance(value, type) else f"{value!r:.60}"
        article = "an" if kind.__name__[0] in "AEIOU" else "a"
        raise TypeError(f"{name} must be {article} {kind.__name__}, such as {example}, got {got}")


def within(interval: str, default: Any = MISSING) -> Any:
    """A field of a `Part`, whose number must lie in this interval."""
    return field(default=default, metadata={"interval": interval})


class Part:
    """A law, channel, prior, loss or penalty. As a dataclass, it checks the fields made by `within`."""

    def __post_init__(self: Any) -> None:
        for each in fields(self):
            if interval := each.metadata.get("interval"):
                object.__setattr__(self, each.name, real(each.name, getattr(self, each.name), interval))


def frame(columns: dict[str, Any]) -> Frame:
    """Return a data frame of the columns that are not None. pandas is slow to import, so it waits."""
    import pandas as pd

    return pd.DataFrame({name: values for name, values in columns.items() if values is not None})


def paragraph(text: str) -> Block:
    plain = 'class="tex2jax_ignore mathjax_ignore"'  # or MathJax would read a column's name as TeX
    return textwrap.fill(text, 72, break_on_hyphens=False), f"<p {plain}>{escape(text)}</p>"


def titled(title: str, table: Frame, rows: int | None = None) -> Block:
    options = {"index": False, "max_rows": rows, "float_format": "{:.4g}".format}
    html = f"<p><code>{escape(title)}</code></p>\n{table.to_html(border=0, **options)}"
    return f"{title}\n{table.to_string(**options)}", html


class Tabular:
    """A result that shows as a small table."""

    model: Any
    method: Any
    _abscissa = "samples per dimension α = n/d"

    def to_frame(self) -> Frame:
        """The result as a pandas data frame."""
        raise NotImplementedError

    def _summary(self) -> Frame:
        """The columns worth a glance."""
        return self.to_frame()

    def _title(self) -> str:
        return f"{type(self).__name__} of {self.method} on {self.model}"

    def _blocks(self) -> list[Block]:
        table = self._summary()
        return [titled(self._title(), table, 10 if len(table) > _SHORT else None)]

    def __repr__(self) -> str:
        return "\n\n".join(text for text, _ in self._blocks())

    def _repr_html_(self) -> str:
        return "\n".join(html for _, html in self._blocks())

    def __getstate__(self) -> dict[str, Any]:
        """A tuned result's ``method`` is its family, which may be a lambda: that is stored by value."""
        from joblib import wrap_non_picklable_objects

        if isinstance(family := vars(self).get("method"), FunctionType | partial):
            return vars(self) | {"method": wrap_non_picklable_objects(family, keep_wrapper=False)}
        return vars(self)
