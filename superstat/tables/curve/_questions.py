"""Stop where a table can be read in two ways, if the other way would give another answer.

The label may number classes, a column may hold a code for a blank, and rows may belong together.
"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, sparse, stats
from scipy.cluster import hierarchy
from sklearn import metrics

from superstat._base import Array
from superstat.methods import SquareLoss
from superstat.tables.curve._estimates import standard_errors
from superstat.tables.curve._fits import folds, held_out
from superstat.tables.curve._leverage import Rows
from superstat.tables.curve._pipeline import DATES, NUMBERS, TIMES, as_numbers, kind
from superstat.tables.curve._table import Table
from superstat.tables.files._cells import quote

CODE = re.compile(r"-1|-9|-?9+[789](\.9+)?|-?(777+|888+)")  # the usual ways to write a blank as a number
MATERIAL = 1.1  # a ratio of errors
UNITS = "id|subj|subject|patient|participant|person|individual|animal|student|user|customer|client|device"
IDENTIFIER = re.compile(rf"(?i:(.*[ ._-])?({UNITS})([ ._-]?(id|no|number|name|code))?)|.*[a-z]I[Dd]")
BLOCKS = 10
FEW = 12  # values, as of months: so few are a category, however evenly they come


def _trial_fit(table: Table, X: Array, scaled: Any) -> Array:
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
        residuals = _left_out(W := _trial_fit(table, table.X, table.numeric), members)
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
    before = _left_out(_trial_fit(table, table.X, table.numeric), table.y) ** 2
    after = _left_out(_trial_fit(table, X, scaled), table.y) ** 2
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


class Suspect(NamedTuple):
    """Rows to hold out together, in ``parts``, and the ratio of errors at which that is ``material``."""

    cause: str
    parts: list[Any]
    ignored: Any = False  # the columns that the trial fit does without
    material: float = 1.15
    persistence: float = 0  # for a series, the correlation that neighbours' residuals must also have


def refuse_dependent_rows(table: Table) -> None:
    """Stop at the first way of grouping the rows that makes a trial fit materially worse."""
    X = (table.X - table.X.mean(axis=0)) / table.X.std(axis=0)
    columns = {f"the column {quote(name)}": column for name, column in table.frame.items()}
    for k in range(table.frame.index.nlevels):
        columns[f"the index (level {k})"] = table.frame.index.get_level_values(k).to_series()
    # Copies come first, since they make any column look like an identifier.
    suspects = _copies(table, X), _identifiers(table, X, columns), _clusters(X), _series(table, X, columns)
    for suspect in chain(*suspects):
        if (ratio := _ratio(table, suspect)) > suspect.material:
            raise ValueError(
                f"{suspect.cause}, and holding them out together makes a trial fit's error {ratio:.1f} times "
                "as large. Say which rows belong together, such as one subject's or one month's, with "
                "groups= (--groups COLUMN). If fresh rows will resemble these just as closely, pass "
                "independent=True (--independent)"
            )


def _ratio(table: Table, suspect: Suspect) -> float:
    """The error on the suspect's parts over that on random parts, or 1 if chance could explain it."""
    y, parts, used = table.y, suspect.parts, np.ones(len(table.names), bool) ^ suspect.ignored
    if not used.any() or len(parts) < 3:
        return 1
    W, rng = _trial_fit(table, table.X[:, used], table.numeric[used]), np.random.default_rng(0)
    own = y - W @ (y @ W)

    def residuals(parts: list[Any]) -> Array:
        found = held_out(W, y, parts)
        for part in parts:  # any category with an effect shifts the intercept, which shows no dependence
            found[part] -= own[part].sum() / (len(y) - len(part))
        return found

    together, orders = residuals(parts), [rng.permutation(len(y)) for _ in range(3)]
    apart = np.mean([residuals([order[part] for part in parts]) ** 2 for order in orders], axis=0)
    alike = _persistence(together[np.concatenate(parts), None])[0] >= suspect.persistence
    clear = alike and standard_errors(together**2 - apart, table.groups) > 2.5
    return float(np.mean(together**2) / (apart.mean() + 1e-8 * y.var())) if clear else 1


def _identifiers(table: Table, X: Array, columns: dict[str, pd.Series]) -> list[Suspect]:
    """The columns whose values repeat, and that look like identifiers or go with alike rows."""
    N, found, numeric = len(X), [], np.flatnonzero(table.numeric)[:200]  # enough to see a likeness
    X, names = X[:, numeric], table.names[numeric]
    for name, column in columns.items():
        groups = column.factorize(use_na_sentinel=False)[0]
        sizes, own = np.bincount(groups), names == str(column.name)
        cause = f"rows share their value of {name}"
        if len(sizes) < 0.9 * N and (IDENTIFIER.fullmatch(str(column.name)) or _enrolled(column, groups)):
            found.append((np.inf, Suspect(cause, folds(groups, 20))))
        elif 5 <= len(sizes) < 0.9 * N and sizes.max() < 0.4 * N:
            sums = sparse.csr_array((np.ones(N), (groups, np.arange(N)))) @ X
            between = 1 - (N - (1 / sizes) @ sums**2) / (N - len(sizes))  # a share of each column's variance
            if own.any():  # a measurement goes with other columns too: by correlation, and a little more
                between -= (X[:, own.argmax()] @ X / N) ** 2 + 0.15
            if (likeness := np.sum(between.clip(0)[~own] ** 2)) > max(0.5, own.any() * len(own) / 25):
                # An ordinary category would be missed in a fit that uses it, so the trial does without it,
                # unless its many values each fix another column, as a subject fixes a year of birth.
                ignored = (table.names == str(column.name)) & (len(sizes) <= FEW or between.max() < 0.999)
                found.append((likeness, Suspect(cause, folds(groups, 20), ignored)))
    return [suspect for _, suspect in sorted(found, key=lambda pair: -pair[0])[:3]]


def _enrolled(column: pd.Series, groups: Any) -> bool:
    """Whether text has many values that were given their rows, where a category is drawn for each row.

    The signs are counts more even than chance allows, or codes that come in runs and of which none is common.
    """
    sizes = np.bincount(groups)
    if kind(column) in NUMBERS | TIMES or len(sizes) <= FEW:
        return False
    runs = np.count_nonzero(np.diff(groups)) < len(sizes) and sizes.std() < sizes.mean()
    coded = column.astype("string").str.contains(r"\D\d").all()
    even = stats.chisquare(sizes - 1).pvalue > 0.999  # a value's first row is no matter of chance
    return bool(even or (runs and coded))


def _copies(table: Table, X: Array) -> Iterator[Suspect]:
    """Rows that are equal more often than chance allows."""
    N, rng = len(X), np.random.default_rng(0)
    terms = X * rng.normal(size=X.shape[1])  # their sum is a row's fingerprint
    if (groups := pd.factorize(terms.sum(axis=1))[0]).max() < 0.95 * N:
        # Shuffling each of the user's columns shows how many rows would differ by chance.
        orders = {name: rng.permutation(N) for name in table.names}
        different = len(np.unique(sum(terms[orders[name], j] for j, name in enumerate(table.names))))
        if different > max(N / 2, 1.1 * groups.max()):
            yield Suspect("some rows are copies of others", folds(groups, 20))


def _clusters(X: Array) -> Iterator[Suspect]:
    """Five or more clusters that, by Ward's method, are far costlier to merge than they were to form."""
    X = X[:, [len(np.unique(column)) > min(10, len(X) / 4) for column in X[:: 1 + len(X) // 1000].T]]
    if X.shape[1] < 2:
        return
    # Clusters matter only if there are few for each column, and then a sample finds most of them.
    sample = X[np.random.default_rng(0).permutation(len(X))[: np.clip(8 * X.shape[1], 600, 4000)]]
    tree = hierarchy.ward(metrics.euclidean_distances(sample)[np.triu_indices(len(sample), 1)])
    costs = tree[len(sample) // 10 : -3, 2]
    # Chance makes larger jumps in the cost when there are few clusters left, or few dimensions.
    chance = np.maximum(1 + 6 / np.arange(len(costs) + 3, 4, -1), max(1.15, 10 ** (1 / X.shape[1])))
    jumps = costs[1:] / (costs[:-1] + 1e-2 * costs[-1] + 1e-300) / chance
    clusters = hierarchy.fcluster(tree, costs[jumps.argmax()], "distance") - 1
    if jumps.max() > 1 and np.bincount(clusters).max() < 0.3 * len(sample):  # not one cluster and outliers
        parts = folds(clusters[metrics.pairwise_distances_argmin(X, sample)], 20)
        yield Suspect("the rows fall into tight clusters, as repeated visits do", parts, material=1.3)


def _series(table: Table, X: Array, columns: dict[str, pd.Series]) -> Iterator[Suspect]:
    """Blocks of neighbours, in the table's own order and in that of each column of dates."""
    both, place = np.column_stack([X, table.y]), np.arange(len(X))
    steps = np.diff(both, axis=0)
    keys = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0) | (np.count_nonzero(steps, axis=0) <= 2)
    rest = X[:, table.numeric & ~keys[:-1]]
    if keys.any():  # sorting makes neighbours alike too, so take out what the sorted columns explain
        trends = np.column_stack([both[:, keys], np.abs(place[:, None] / len(X) - np.linspace(0, 1, BLOCKS))])
        rest = rest - trends @ np.linalg.lstsq(trends, rest)[0]
    if _persistence(rest).sum() > 0.5:
        cause = "neighbouring rows resemble each other, as in a time series or in repeated visits"
        # Long blocks show slow drifts. A sorted label needs short ones, lest a part take a whole class.
        for count, least in [(5 * BLOCKS, 0.2)] if keys[-1] else [(BLOCKS, 0.2), (4, 0.6)]:
            block = place * count // len(X) % BLOCKS
            parts = [np.flatnonzero(block == k) for k in np.unique(block)]
            yield Suspect(cause, parts, keys[:-1], 1.3 if keys.any() else 1.2, least)
    for name, column in columns.items():
        if kind(column) in DATES and column.nunique() >= BLOCKS:
            parts = np.array_split(np.argsort(column.factorize(sort=True)[0], kind="stable"), BLOCKS)
            yield Suspect(f"rows that are close in {name} resemble each other", parts, False, 1.2, 0.2)


def _persistence(A: Array) -> Array:
    """Each column's correlation from one row to the next, or 0 where chance could explain it."""
    A = A - A.mean(axis=0)
    found = np.sum(A[1:] * A[:-1], axis=0) / np.maximum(np.sum(A**2, axis=0), 1e-300)
    return found * (found > max(3 / np.sqrt(len(A)), 0.2))
