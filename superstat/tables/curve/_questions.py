"""Stop where a table can be read in two ways, if the other way would give another answer."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from superstat._base import Array
from superstat.methods import SquareLoss
from superstat.tables.curve._leverage import Rows
from superstat.tables.curve._pipeline import NUMBERS, as_numbers, kind
from superstat.tables.curve._table import Table
from superstat.tables.files._cells import quote

CODE = re.compile(r"-1|-9|-?9+[789](\.9+)?|-?(777+|888+)")  # the usual ways to write a blank as a number
MATERIAL = 1.1  # a ratio of errors


def trial_fit(table: Table, X: Array, scaled: Any) -> Array:
    """A quick stand-in for any student: ridge at its best λ, as the W for which its hat matrix is WWᵀ."""
    rows = Rows(X, table.y, SquareLoss(), False, table.groups, scaled)
    kept = 1 / (1 + np.outer(rows.stiffness, np.geomspace(rows.least_lam, rows.most_lam, 30)))
    residuals = (table.y[:, None] - rows.Z @ (kept.T * (table.y @ rows.Z)).T) / (1 - rows.squares @ kept)
    return rows.Z * np.sqrt(kept[:, np.sum(residuals**2, axis=0).argmin()])


def _left_out(W: Array, y: Array) -> Array:
    """The leave-one-out residuals of a label, or of each column of labels."""
    return ((y - W @ (W.T @ y)).T / (1 - np.vecdot(W, W))).T


def refuse_numbered_classes(table: Table, most: int) -> None:
    """Stop if the label has three whole values, or up to ``most`` that the columns put in another order."""
    values, codes = np.unique(table.y, return_inverse=True)
    if not 3 <= len(values) <= min(most, max(len(codes) / 4, 3)) or (values % 1).any():
        return
    if len(values) > 3:  # find the numbering that a linear model predicts best
        members = np.eye(len(values))[codes, 1:]
        residuals = _left_out(W := trial_fit(table, table.X, table.numeric), members)
        shares, numberings = linalg.eigh(np.cov(residuals.T), np.cov(members.T))
        gain = _left_out(W, table.y).var() / table.y.var() - shares[0]
        agreement = abs(np.corrcoef(members @ numberings[:, 0], table.y)[0, 1])
        if gain < 0.05 + 2 * len(values) / len(codes) or agreement > 0.9:
            return
    raise ValueError(
        f"{quote(table.label.name)} has only {len(values)} whole values, which may number classes, and the "
        f"answer would depend on that numbering. Ask about one class against the rest, as in y == "
        f"{table.label.min():g}. If it is a measurement or a count, pass measurement=True (--measurement)"
    )


def refuse_misread_columns(table: Table, keep: set[str]) -> None:
    """Stop if a code such as -999 stands for a blank, or text for numbers, and it matters."""
    label, y = str(table.label.name), table.y if table.classes else table.label.to_numpy(float)
    code = None if label in keep else missing_code(y)
    if code and (y.var() > MATERIAL * y[y != code].var() or _matters(table, table.X, y != code)):
        raise ValueError(_about_a_code(label, code))
    X, causes = table.X.copy(), list[str]()
    for name, column in table.frame.items():  # read them all at once, since one such column can hide another
        if name in keep:
            continue
        if kind(column) in NUMBERS and (code := missing_code(values := as_numbers(column.to_frame())[:, 0])):
            X[:, np.flatnonzero(table.names == name)[0]] = _filled(np.where(values == code, np.nan, values))
            X, causes = np.column_stack([X, values == code]), [*causes, _about_a_code(name, code)]
        elif kind(column) in ("string", "mixed", "mixed-integer") and (read := _read(column)) is not None:
            X = np.column_stack([X, _filled(read)])
            causes.append(
                f"{quote(name)} is text that reads as numbers or dates. Convert it with pd.to_numeric or "
                f"pd.to_datetime (for a file, see --na and --decimal). If it names categories, {_keep(name)}"
            )
    if causes and _matters(table, X):
        raise ValueError(". ".join(causes[:5]))


def _matters(table: Table, X: Array, rows: Any = slice(None)) -> bool:
    """Whether the error is materially lower with these columns, or on these rows."""
    scaled = np.append(table.numeric, [True] * (X.shape[1] - len(table.numeric))).astype(bool)
    before = _left_out(trial_fit(table, table.X, table.numeric), table.y) ** 2
    after = _left_out(trial_fit(table, X, scaled), table.y) ** 2
    return bool(before.mean() > MATERIAL * after[rows].mean())


def missing_code(values: Array) -> float | None:
    """The least or the greatest value, if it looks like a code and lies far from all others."""
    known = values[~np.isnan(values)]
    for value in (known.min(initial=np.inf), known.max(initial=-np.inf)):
        rest = np.unique(known[known != value]) if CODE.fullmatch(f"{value:.7g}") else known[:0]
        if rest.size > 1 and np.abs(rest - value).min() > max(rest.std(), 2):
            return float(value)
    return None


def _read(column: pd.Series) -> Array | None:
    """The numbers or the dates that a column of text spells, if most of it does."""
    words = column.astype("string")
    read = pd.to_numeric(words.str.replace(r"[\s,%$€£]", "", regex=True), errors="coerce")
    if (dated := words.str.match(r"\d+[-/.]\w+[-/.]\d+", na=False)).mean() > 0.5:
        read = pd.to_datetime(words.where(dated), errors="coerce", format="mixed", utc=True)
    values = as_numbers(read.to_frame())[:, 0]
    known = values[np.isfinite(values)]
    return values if known.size > words.count() / 2 and np.ptp(known) else None


def _filled(values: Array) -> Array:
    return np.where(known := np.isfinite(values), values, values[known].mean())


def _keep(name: str) -> str:
    return f"pass keep=[{quote(name)}] (--keep {quote(name)})"


def _about_a_code(name: str, code: float) -> str:
    return (
        f"{quote(name)} holds {code:.7g}, far from its other values, and the answer depends on it. If it "
        f"marks a blank, replace it by NaN (--na={code:.7g}). If it is a real value, {_keep(name)}"
    )
