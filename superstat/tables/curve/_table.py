"""From a user's X, y and groups to a matrix and its labels, paired row by row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from superstat._base import Array, paired
from superstat.tables.curve._pipeline import NUMBERS, TIMES, as_frame, as_text, kind, preparation
from superstat.tables.files._cells import listing, quote

LEAST_ROWS, LEAST_GROUPS = 10, 3
MOST_DIRECTIONS, MOST_CELLS = 5000, 10**8
Plan = tuple[list[str], list[str], dict[str, Any]]  # the arguments of `preparation`


@dataclass(frozen=True)
class Table:
    """The user's ``frame`` and ``label``, and the same as numbers. Two classes are ±1 in ``y``."""

    frame: pd.DataFrame
    label: pd.Series
    plan: Plan
    X: Array
    names: Any  # for each column of X, the column of the frame that it comes from
    numeric: Any  # which columns of X are not codes for text or for blanks
    y: Array
    classes: bool
    groups: Any  # each row's group, counted from 0
    notes: tuple[str, ...]


def as_table(X: Any, y: Any, groups: Any = None) -> Table:
    """Prepare the table as its estimator will. Only a blank label costs a row."""
    if y is None:
        raise ValueError("y must hold the labels, or name a data frame's column; got None")
    if np.ndim(X) != 2:
        raise ValueError(f"X must be a table of rows and columns, got shape {np.shape(X)}")
    _check_size(np.shape(X)[0], np.shape(X)[1], grows=sparse.issparse(X))
    frame, label, notes = as_frame(X), _column(X, y, "y"), []
    codes = np.arange(len(frame)) if groups is None else _column(X, groups, "groups").factorize()[0]
    frame = frame.drop(columns=frame.columns[[X.columns.get_loc(c) for c in (y, groups) if np.isscalar(c)]])
    if not (known := (label.notna() & ~label.isin([""])).to_numpy()).all():
        notes.append(f"Left out {np.sum(~known)} of the {len(known)} rows, whose label is blank.")
        frame, label, codes = (part[known] for part in (frame, label, codes))
    if len(label) < LEAST_ROWS:
        raise ValueError(" ".join([f"X must have at least {LEAST_ROWS} rows, got {len(label)}.", *notes]))
    if codes.min() < 0:
        raise ValueError(f"groups must name the group of every row, but has {np.sum(codes < 0)} blanks")
    if (codes := pd.factorize(codes)[0]).max() + 1 < LEAST_GROUPS:
        raise ValueError(f"groups must name at least {LEAST_GROUPS} groups, got {codes.max() + 1}")
    plan, names = _plan(frame, codes, notes)
    matrix = preparation(*plan, scaled=False).fit_transform(frame).astype(float, copy=False)
    varies = np.ptp(matrix, axis=0) > 1e-13 * np.abs(matrix).max(axis=0)  # by more than rounding
    if not varies.any():
        raise ValueError("X must have a column that varies, but every column is constant")
    numeric, (values, classes) = np.arange(len(names)) < len(plan[0]), _labels(label)
    matrix, names, numeric = matrix[:, varies], np.array(names)[varies], numeric[varies]
    for name, spread in (("each column of X", np.ptp(matrix, axis=0)), ("y", np.ptp(values))):
        if not 1e-50 < spread.min() <= spread.max() < 1e50:
            raise ValueError(f"{name} must be finite, and vary by between 1e-50 and 1e50: change its units")
    return Table(frame, label, plan, matrix, names, numeric, values, classes, codes, tuple(notes))


def _column(X: Any, values: Any, name: str) -> pd.Series:
    """One value for each row of X, from the name of a column or from a sequence."""
    if np.isscalar(values):
        if list(getattr(X, "columns", [])).count(values) != 1:
            raise ValueError(f"{name} must be a sequence, or name one column of X; got {quote(values)}")
        return X[values]
    values, rows = paired(X, values, name), np.shape(X)[0]
    if np.shape(values) not in ((rows,), (rows, 1)):
        noun, shape = "label" if name == "y" else "value", np.shape(values)
        raise ValueError(f"{name} must have one {noun} for each of the {rows} rows, got shape {shape}")
    column = pd.DataFrame(values if hasattr(values, "shape") else list(values)).iloc[:, 0]
    return column.rename(column.name or name)


def _check_size(rows: int, columns: int, grows: bool, advice: str = "") -> None:
    if min(rows, columns) > MOST_DIRECTIONS or (grows and rows * columns > MOST_CELLS):
        raise ValueError(
            f"X must have at most {MOST_DIRECTIONS} rows or columns and, if it is sparse or holds text, "
            f"{MOST_CELLS:,} cells; got shape {rows, columns}{advice}"
        )


def _plan(frame: pd.DataFrame, groups: Any, notes: list[str]) -> tuple[Plan, list[str]]:
    """Choose each column's preparation. Also name the source of each column that will come out."""
    numbers, blanks, text, sources = [], [], {}, []
    for name, column in frame.items():
        if kind(column) == "complex" or (column.dtype.kind == "f" and np.isinf(column.array).any()):
            raise ValueError(f"the column {quote(name)} must hold finite real numbers, or NaN for a blank")
        if kind(column) in NUMBERS | TIMES:
            numbers.append(name)
            blanks += [name] * column.hasnans
            continue
        words = as_text(column.to_frame())[:, 0]
        spread = pd.Series(groups).groupby(words).nunique()
        # Names and identifiers would get a column each, although none of them ever meets a fresh row.
        shared = spread.index[spread > 1].tolist()
        if not shared:
            notes.append(f"Left out {quote(name)}, since no value of it recurs in another row or group.")
            continue
        text[name] = None if pd.Series(words).isin(shared).mean() > 0.5 else shared
        sources += [name] * len(text[name] or spread)
    if not (names := numbers + blanks + sources):
        raise ValueError(" ".join(["X must have a column that a model can use.", *notes]))
    if text:
        advice = f" once it is encoded. Drop {quote(max(text, key=sources.count))}, or merge its rare values"
        _check_size(len(frame), len(names), True, advice)
    return (numbers, blanks, text), names


def _labels(label: pd.Series) -> tuple[Array, bool]:
    """The labels as numbers about 0, and whether they are two classes."""
    codes, values = label.factorize(sort=True)
    if len(values) == 1:
        raise ValueError("y must vary, but every row has the same label")
    if len(values) == 2:
        if np.bincount(codes).min() < 2:
            raise ValueError("each of the two classes must have at least 2 rows, but one has only 1")
        return 2.0 * codes - 1, True
    if kind(label) not in NUMBERS:
        raise ValueError(
            f"{quote(label.name)} must hold numbers or two classes, got {listing(map(quote, values))}. Ask "
            f"about one class against the rest, as in y == {quote(values[0])}; or, if it is a measurement, "
            "convert it with pd.to_numeric"
        )
    y = label.to_numpy(float)
    return y - np.quantile(y, 0.5, method="lower"), False
