"""From a file's cells to covariates and labels. Each guess on the way comes with its other readings."""

import re
import shlex
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from superstat.tables.curve._questions import missing_code
from superstat.tables.files._cells import listing, parse, quote
from superstat.tables.files._layout import Layout, find
from superstat.tables.files._rows import FEW_LEVELS, Cells

HEADING = "heading"  # the column that we add to a file in several parts, to say which part a row is in
UNNAMED = re.compile(r"|Unnamed: \d+")  # as pandas and R save their row numbers
PARTS_TRIED = 4  # the largest ones
ID_NAME = re.compile(r"(?i:(.*[ ._-])?id)|.*[a-z]I[Dd]")
ROW_NAME = re.compile(r"(?i)|#|unnamed: \d+|index|idx|row|row.?(names?|num(ber)?)|n[or]\.?")
DATE_NAME = re.compile(r"(?i)(.*[ ._-])?(day|date|datum|datetime|timestamp)")
DATE_RANGES = ((19e6, 21e6), (1e9, 2e9), (1e12, 2e12))  # 20240131, and Unix seconds and milliseconds
DATE_TEXT = re.compile(r"\d+[-./]\w+[-./]\d+|\d:\d\d|\d{4}-\d\d$|[A-Za-z]{3}.* \d{4}")
DAY_AND_MONTH = re.compile(r"\d\d?[-./]\d\d?[-./]\d")
WITH_UNIT = r"^(.*?\d)\s?((?:°|[^\W\d])[^\d\s]*[23]?|)$"


class Flags(NamedTuple):
    """What the user says of a file, by the command's flags. None leaves it to be found out."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None
    label: str | None = None
    groups: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    na: Sequence[str] = ()
    day_first: bool | None = None
    totals: bool | None = None
    part: int | None = None


class Guess(NamedTuple):
    """What we took to be so, the flags that settle it, and a function for each other reading of the file."""

    taken: str
    remedy: str
    others: Sequence[Callable[[], "Reading"]]


class Table(NamedTuple):
    """The arguments of `diagnose`. From a file, X holds numbers and text, with NaN for a blank."""

    X: Any
    y: Any
    groups: Any
    keep: list[str]
    notes: Sequence[str] = ()
    guesses: Sequence[Guess] = ()


class Reading:
    """One reading of a file: its rows and then its columns, as the user says or else by a guess."""

    def __init__(self, frame: pd.DataFrame, layout: Layout, flags: Flags) -> None:
        self.frame, self.layout, self.flags, self.notes = frame, layout, flags, [*layout.notes]
        self.cells = Cells(frame, layout.names, layout.decimal, flags.na)
        self.guesses: list[Guess] = []
        self.rows = self.data_rows()
        self.parts = np.cumsum(np.diff(np.flatnonzero(self.rows), prepend=-2) > 1)  # a gap starts a part
        if (part := flags.part) is not None:
            if part not in self.parts:
                raise ValueError(f"--part must be from 1 to {self.parts.max(initial=1)}, got {part}")
            self.rows[self.rows] = self.parts == part
            self.parts = self.parts[self.parts == part]

    def guess(self, taken: str, remedy: str, *changes: dict[str, Any]) -> None:
        """Record a guess. Each other reading is exactly what the user would get by changing those flags."""
        others = [partial(Reading, self.frame, self.layout, self.flags._replace(**c)) for c in changes]
        self.guesses.append(Guess(taken, remedy, others))
        self.notes.append(f"{taken}.")

    def data_rows(self) -> Any:
        cells, said = self.cells, self.flags.totals
        filled, prose = cells.filled.any(axis=1), cells.prose()
        totals, doubtful = cells.totals(filled & ~prose)
        if said is not None:
            totals, doubtful = (totals | doubtful) & said, np.zeros_like(doubtful)
        if (left := prose | totals).any():
            first = cells.where(left.argmax())
            self.notes.append(f"Left out {left.sum()} row(s) of text or totals, from {first}.")
        if doubtful.any():
            leave = doubtful.sum() <= max(2, 0.02 * filled.sum())  # or else "Average" is likelier a grade
            which = f"{doubtful.sum()} row(s) named like totals, from {cells.where(doubtful.argmax())}"
            remedy = "--totals yes to leave them out, or --totals no"
            self.guess(f"{'Left out' if leave else 'Kept'} {which}", remedy, {"totals": not leave})
            left |= doubtful & leave
        cells.check_one_table(filled & ~left, prose)
        return filled & ~left

    def table(self) -> Table:
        flags, width = self.flags, len(self.layout.names)
        in_parts = 1 < len({*self.parts}) <= len(self.parts) / 3
        given = self.layout.names + [HEADING] * in_parts
        label, groups = (None if name is None else find(given, name) for name in (flags.label, flags.groups))
        dropped, kept = ({find(given, name) for name in names} for names in (flags.drop, flags.keep))
        if kept & {groups, *dropped}:
            raise ValueError("a column given to --keep cannot also be given to --drop or --groups")
        names = [n if n and given.count(n) == 1 else f"column {j + 1}" for j, n in enumerate(given)]
        X = self.covariates(sorted({*range(width), *kept} - {label, groups, *dropped}), kept, names)
        if in_parts and width not in {groups, *kept, *dropped}:
            self.guess_parts(names[width])
        y = None if label is None else self.cells.labels(label, self.rows).rename(names[label])
        grouping = None if groups is None else self.column(groups, names[groups], may_mix=True)
        return Table(X, y, grouping, [names[j] for j in sorted(kept)], self.notes, self.guesses)

    def covariates(self, candidates: list[int], kept: set[int], names: list[str]) -> pd.DataFrame:
        used, suspects, codes = {}, [], defaultdict(list)
        for j in candidates:
            is_id = bool(ID_NAME.fullmatch(name := names[j]))
            column = self.column(j, name, may_mix=is_id, kept=j in kept)
            if column.isna().all() or (column.dtype == object and column.dropna().is_unique):
                if j in kept:
                    raise ValueError(f"--keep cannot use {quote(name)}, in which no value recurs")
                if self.layout.names[j]:
                    self.notes.append(f"Left out {quote(name)}, in which no value recurs.")
            elif j in kept and is_id and 2 * column.nunique() <= len(column):
                used[name] = column.astype("category")  # or else the order of the identifiers would count
            elif j in kept or column.dtype != float:
                used[name] = column
            elif not is_suspect(column, self.layout.names[j]):
                used[name] = column
                if code := missing_code(column.to_numpy()):
                    codes[f"{code:.7g}"].append(name)
            elif UNNAMED.fullmatch(self.layout.names[j]) and column.is_unique:
                self.notes.append(f"Left out {quote(name)}, which numbers the rows.")
            else:
                suspects.append(name)
        if suspects:
            taken = f"Left out {listing(map(quote, suspects))} as row numbers, identifiers or dates"
            remedy = f"{_each('--keep', suspects)} or {_each('--drop', suspects)}, or see --groups"
            self.guess(taken, remedy, {"keep": (*self.flags.keep, *suspects)})
        for blank, found in codes.items():
            taken = f"Took {blank} in {listing(map(quote, found))} for a real value"
            remedy = f"--na={blank} if it marks a blank, or {_each('--keep', found)}"
            self.guess(taken, remedy, {"na": (*self.flags.na, blank)})
        return pd.DataFrame(used, self.frame.index[self.rows])

    def column(self, j: int, name: str, may_mix: bool, kept: bool = False) -> pd.Series:
        if j == len(self.layout.names):
            return pd.Series(self.parts, self.frame.index[self.rows], "category")
        if (cells := self.cells.column(j, self.rows, may_mix).rename(name)).dtype != object:
            return cells
        said = self.flags.day_first
        matters = self.flags.label is not None and not may_mix  # the tail uses no text
        read = partial(interpret, cells, self.layout.decimal, strict=matters and not kept)
        column = read(day_first=bool(said))
        if matters and said is None and column.dtype.kind == "M" and not column.equals(read(day_first=True)):
            self.guess(f"Read {quote(name)} month first", "--day-first yes or no", {"day_first": True})
        return column

    def guess_parts(self, column: str) -> None:
        """Rows under different headings are taken for one table, though each part may have its own law."""
        largest = [{"part": part} for part, _ in Counter(self.parts.tolist()).most_common(PARTS_TRIED)]
        second = self.cells.where(np.flatnonzero(self.rows)[(self.parts > 1).argmax()])
        self.guess(
            f"Pooled {self.parts[-1]} parts under headings or after gaps, the second from {second}",
            f"--part N to read one, or pool them with --drop {column}, --keep {column} or --groups {column}",
            {"keep": (*self.flags.keep, column)},
            *largest,
        )


def _each(flag: str, names: list[str]) -> str:
    return " ".join(f"{flag} {shlex.quote(name)}" for name in names[:5])


def interpret(words: pd.Series, decimal: str, day_first: bool, strict: bool) -> pd.Series:
    """Read text as numbers with one unit, as in "3 kg", or as dates, or else as categories."""
    words = words.str.normalize("NFKC").str.strip()
    parts = words.str.extract(WITH_UNIT)
    numbers, units = parts[0].map(lambda cell: parse(cell, decimal)).astype(float), parts[1].nunique()
    if units == 1 and numbers.count() == words.count():
        return numbers
    # With more units than these they are likelier codes, such as the seat 12A.
    if strict and units <= 3 and numbers.nunique() > FEW_LEVELS and 2 * numbers.count() > words.count():
        mix = " with ".join(map(quote, words.groupby(parts[1].fillna("?")).first().dropna()))
        raise ValueError(f"{quote(words.name)} mixes {mix}; use one unit, or see --na, --drop and --keep")
    if DATE_TEXT.search(first := words.dropna().iloc[0]):
        orders = (day_first, not day_first) if DAY_AND_MONTH.match(first) else (False,)
        with warnings.catch_warnings(action="ignore"):  # that the format is inferred
            readings = [pd.to_datetime(words, errors="coerce", dayfirst=d, utc=True) for d in orders]
        if (dates := max(readings, key=pd.Series.count)).count() > 0.9 * words.count():
            return dates
    return words.astype(object)


def is_suspect(column: pd.Series, name: str) -> bool:
    """Tell whether a column of numbers looks like dates, row numbers or identifiers."""
    known = column.dropna().to_numpy()
    whole, steps = (known % 1 == 0).all(), np.diff(np.sort(known))
    in_range = any(low < known.min() < known.max() < high for low, high in DATE_RANGES)
    dates = (whole and in_range) or (DATE_NAME.fullmatch(name) and known.min() > 1e4)  # a spreadsheet's days
    even = len(known) > 9 and steps.all() and np.isclose(steps, np.median(steps)).mean() > 0.75
    counter = even and (whole or column.is_monotonic_increasing)
    named = whole and (ID_NAME.fullmatch(name) or ROW_NAME.fullmatch(name))
    return bool(dates or counter or named)
