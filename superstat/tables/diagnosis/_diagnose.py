"""Diagnose a table: the learning curve of its labels, the tail of its rows, and a test of the theory."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from superstat._base import Array, ConvergenceError, finite, integer, real
from superstat.methods import Ridge
from superstat.tables.curve._curve import learning_curve
from superstat.tables.curve._report import LearningCurve
from superstat.tables.diagnosis._planted import plant
from superstat.tables.diagnosis._report import Diagnosis
from superstat.tables.diagnosis._tail import Tail, measure_tail
from superstat.tables.files._cells import listing, numbered, quote

MAX_COLUMNS = 5000
NOISE_VAR = 0.1
# A difference is material if it reaches this ratio, and if the intervals show that it is not chance.
ERROR_RATIO = 1.1
TAIL_RATIO = 1.5


class Answer(NamedTuple):
    """What one reading finds. In place of the labels' curve or the tail, there may be the error it raised."""

    labels: Any
    tail: Any
    numbers: Any = None  # of which that is the tail
    names: Any = ()
    skipped: Any = ()


def diagnose(
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    independent: bool = False,
    measurement: bool = False,
    keep: Any = (),
    noise_var: float = NOISE_VAR,
    whiten: bool = False,
    alpha: ArrayLike | None = None,
    seed: int = 0,
) -> Diagnosis:
    """Find the learning curve of your labels, fit the tail of your rows, and test the theory on them.

    The test centres X and scales it so that ‖x‖² averages 1. It finds the error of ``Ridge(noise_var)``
    for a planted N(0, 1) teacher: measured on random subsets of the rows, predicted from their own scales
    and spectrum, and predicted for Gaussian rows. Given labels, it is printed only if you set ``alpha``
    or ``noise_var``.

    Parameters
    ----------
    X
        An array, or a data frame, which is taken as it is. The tail is that of the complete rows of its
        numeric columns. It needs 20 such rows, and two for each column; the labels' curve does not.
    y, groups, independent, measurement, keep
        As for `learning_curve`. With groups, the tail's interval counts each group as one row.
    noise_var
        The variance σ² of the noise on the planted labels.
    whiten
        Whether to whiten X for the planted teacher, dropping null directions.
    alpha
        Rows per dimension. By default from 0.5 to 20, or as far as half of the rows go.
    seed
        Chooses the subsets.

    Returns
    -------
    :class:`Diagnosis`

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(5000, 40)) / np.sqrt(rng.gamma(2, size=(5000, 1)))
    >>> found = diagnose(X, alpha=[1, 2])
    >>> round(found.tail_index), found.scale_mixture, list(found.curve)
    (2, True, ['alpha', 'measured', 'predicted', 'gaussian'])
    """
    from superstat.tables.files._table import Table  # it needs pandas, which is slow to import

    noise_var, seed = real("noise_var", noise_var, "[1e-6, 1e6]"), integer("seed", seed, 0)
    if np.ndim(whiten) or whiten not in (True, False):
        raise TypeError(f"whiten must be True or False, got {whiten!r}")
    table = X if isinstance(X, Table) else Table(X, y, groups, [keep] if isinstance(keep, str) else [*keep])
    show_planted = table.y is None or alpha is not None or noise_var != NOISE_VAR

    answer = partial(_answer, seed=seed, independent=independent, measurement=measurement)
    learning, tail, numbers, names, skipped = ours = answer(table)
    _check_guesses(table, ours, answer, show_planted)
    if isinstance(fault := learning or tail, Exception):
        raise type(fault)(" ".join([f"{str(fault).rstrip('.')}.", *table.notes]))

    notes = [*table.notes, *(learning.notes if learning else ())]
    found: dict[str, Any] = {}
    if isinstance(tail, Exception):
        notes.append(f"The tail was not measured: {tail}.")
    else:
        found, remarks = plant(numbers, names, noise_var, whiten, alpha, seed)
        found |= dict(zip(("tail_index", "tail_interval", "sizes", "elliptical"), tail, strict=False))
        notes += [*skipped, *(remarks if show_planted else ()), *tail.notes]
    if table is not X and (left_out := learning.notes if learning else skipped):
        warnings.warn(" ".join(left_out), stacklevel=2)
    rows, columns = (learning.rows, learning.columns) if learning else numbers.shape
    learning = learning and replace(learning, notes=())
    return Diagnosis(rows, columns, learning, tuple(notes), show_planted, Ridge(noise_var), **found)


def _answer(table: Any, seed: int, **declared: Any) -> Answer:
    """Find the labels' curve and the tail. Where one cannot be found, give the reason in its place."""
    labels: Any = None
    if table.y is not None:
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # the notes say the same
                labels = learning_curve(table.X, table.y, groups=table.groups, keep=table.keep, **declared)
        except ValueError as error:
            labels = error
    try:
        numbers, names, notes = _numbers(table)
        groups = table.X[table.groups] if np.isscalar(table.groups) else table.groups
        units = np.inf if groups is None else len({*np.ravel(groups).tolist()})
        tail = measure_tail(numbers, np.random.default_rng(seed), units)
        return Answer(labels, tail, numbers, names, notes)
    except (KeyError, TypeError, ValueError) as error:
        return Answer(labels, error)


def _numbers(table: Any) -> tuple[Array, list[str], list[str]]:
    """Return the complete rows of the numeric columns, their names, and notes on what is left out."""
    X, notes = table.X, []
    if hasattr(X, "iloc") and X.size:
        X = X.drop(columns=[name for name in (table.y, table.groups) if np.isscalar(name)]).infer_objects()
        numeric = np.array([dtype.kind in "biufc" for dtype in X.dtypes], bool)
        if table.y is None and (text := [quote(name) for name in X.columns[~numeric] if name in table.keep]):
            raise ValueError(f"without labels only numbers can be kept, and not {listing(text)}")
        usable = numeric & ((X.notna().mean() > 0.5) | X.columns.isin(table.keep)).to_numpy()
        complete = X.loc[:, usable].notna().all(axis=1).to_numpy()
        if not usable.all():
            notes.append(f"The tail skips text, dates or blanks: {listing(map(quote, X.columns[~usable]))}.")
        if not complete.all():
            worst = quote(X.loc[:, usable].isna().sum().idxmax())
            notes.append(f"The tail leaves out {np.sum(~complete)} row(s) with blanks, chiefly in {worst}.")
        X = X.loc[complete, usable]
        if not X.size:
            raise ValueError("X must have a column of numbers, and rows with no blank in those columns")
    names, X = list(getattr(X, "columns", ())), finite("X", X, 2)
    n, d = X.shape
    if n < (least := max(20, 2 * d)):
        advice = ". Are the samples in the columns? Transpose it" if table.y is None and d > n else ""
        raise ValueError(f"too few rows: {d} numeric columns need {least} with no blank, got {n}{advice}")
    if d > MAX_COLUMNS:
        raise ValueError(f"X must have at most {MAX_COLUMNS} columns, got {d}")
    constant = np.ptp(X, axis=0) <= 1e-13 * np.abs(X).max(axis=0)
    X = np.where(constant, X[0], X)  # or whitening would magnify their rounding
    if not np.ptp(X, axis=0).max() > 1e-100:
        raise ValueError("X must have a column that varies by over 1e-100, but every column is constant")
    return X, names or numbered(d), notes


def _check_guesses(table: Any, ours: Answer, answer: Callable[..., Answer], planted: bool) -> None:
    """A guess about a file stands only if no other reading gives a materially different answer."""
    for guess in table.guesses:
        for read in guess.others:
            try:
                theirs = answer(reading := read().table(), sizes=[len(reading.X)])
            except (ValueError, ConvergenceError):  # a reading that makes no table is no rival
                continue
            change = _labels_differ(ours.labels, theirs.labels)
            if change := change or _tails_differ(ours.tail, theirs.tail, planted):
                raise ValueError(f"{guess.taken}, but another reading {change}; give {guess.remedy}")


def _labels_differ(ours: Any, theirs: Any) -> str:
    if not isinstance(theirs, LearningCurve):
        dependent = isinstance(ours, LearningCurve) and "--groups" in str(theirs)
        return "finds rows that belong together" if dependent else ""
    if not isinstance(ours, LearningCurve):
        return "has an answer where this one has none"
    one, other = ours.now, theirs.now
    ratio = (other.error + 1e-6 * ours.baseline) / (one.error + 1e-6 * ours.baseline)  # both may be 0
    better, worse = ratio < 1 / ERROR_RATIO, ratio > ERROR_RATIO
    if theirs.rows < 0.9 * ours.rows:  # a part of the rows has luck of its own, and should do worse
        material = better and other.high < one.low
    else:  # if the same rows do worse with one more column, that only confirms the guess
        chance = one.low <= other.error <= one.high and other.low <= one.error <= other.high
        chance &= 1 / 2 < ratio < 2  # an open interval would excuse anything
        added = theirs.rows == ours.rows and theirs.columns > ours.columns
        material = (better or (worse and not added)) and not chance
    return f"changes the {ours.metric} from {one.error:.3g} to {other.error:.3g}" if material else ""


def _tails_differ(ours: Any, theirs: Any, planted: bool) -> str:
    if not (isinstance(ours, Tail) and isinstance(theirs, Tail)):
        return ""
    heavy, light = sorted((ours, theirs), key=lambda tail: tail.a)
    if heavy.a * TAIL_RATIO < light.a and heavy.interval[1] < light.interval[0]:
        return f"changes the tail index from {ours.a:.3g} to {theirs.a:.3g}"
    # A few huge rows leave the index alone, but they set the scale of the planted teacher's problem.
    small, large = sorted((ours.sizes.mean(), theirs.sizes.mean()))
    few = 0 < abs(len(ours.sizes) - len(theirs.sizes)) < 0.1 * len(ours.sizes)
    material = planted and few and large > 2 * small
    return f"changes the rows' mean size by a factor of {large / small:.0f}" if material else ""
