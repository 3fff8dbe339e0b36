"""What a table's learning curve holds, and how it is put into words."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from superstat._base import Array, Block, Frame, Index, Mask, Tabular, frame, paragraph, titled
from superstat.methods import LogisticLoss, Loss, SquareLoss
from superstat.tables.files._cells import listing, quote

LEVEL = 0.9  # the coverage that the intervals aim for


class Estimate(NamedTuple):
    """One point of the curve, and the ``doubt`` that leaves its interval open, if there is one."""

    error: float
    low: float
    high: float
    best_lam: float
    best_error: float
    doubt: str = ""
    measured: bool = False
    scaled: bool = False


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurve(Tabular):
    """What `learning_curve` found. Printing it gives the `summary` and the curve.

    Attributes
    ----------
    sizes
        The numbers of training rows.
    test_error
        At each size, the error on fresh rows, averaged over training sets.
    low, high
        A 90% interval for it, which allows for the table being a sample. Where the table cannot bound
        the error, it is open on that side: ``low`` is 0, or ``high`` is infinite (1 for an error rate).
    best_lam, best_error
        At each size the best λ, and the error there.
    measured
        At each size, whether the error comes from real subsets, because the equations do not hold.
    scaled
        At each size, whether the numeric columns are standardised. If not, λ is in the units of X.
    estimator
        The unfitted scikit-learn pipeline, preparation and λ included, whose error is ``now``.
    method
        The method as given, or the loss alone if λ is the best one for each size.
    metric
        "mean squared error" or "error rate".
    rows, columns, groups
        How many were used. ``groups`` is None if the rows are independent.
    baseline, beats_baseline
        The error of predicting the mean label or the commoner class, and whether a paired test on the
        table's rows shows that the best λ does better.
    exact
        The columns of which the label is an exact function, if it is one.
    now, doubled, unlimited
        The ``error``, ``low`` and ``high`` with the table's rows, twice as many, and no limit on them.
    limit, limit_low, limit_high
        Those of ``unlimited``: the error that a linear model approaches, and its 90% interval. If
        ``limit_low`` is 0 the table cannot tell, and ``limit`` is only the least error that it can vouch for.
    doubts
        For each size at which the interval is open, the reason.
    notes
        What was left out of the table.
    """

    sizes: Index
    test_error: Array
    low: Array
    high: Array
    best_lam: Array
    best_error: Array
    measured: Mask
    scaled: Mask
    method: Any
    estimator: Any
    metric: str
    rows: int
    columns: int
    groups: int | None
    baseline: float
    beats_baseline: bool
    exact: tuple[str, ...]
    now: Estimate
    doubled: Estimate
    unlimited: Estimate
    limit: float
    limit_low: float
    limit_high: float
    doubts: dict[int, str]
    notes: tuple[str, ...]
    _abscissa = "training rows n"

    @property
    def forecast(self) -> Mask:
        """Which sizes are past the table's own."""
        return self.sizes > self.rows

    @property
    def student(self) -> str:
        """The method in words."""
        loss = self.method if isinstance(self.method, Loss) else self.method.loss
        names = {SquareLoss: "ridge regression", LogisticLoss: "logistic regression"}
        name = names.get(type(loss), str(loss))
        return f"{name} at " + ("its best λ" if loss is self.method else f"λ = {self.method.penalty.lam:.3g}")

    @property
    def summary(self) -> list[str]:
        """The findings in plain words, a paragraph each."""
        at = {why: listing(n for n in self.doubts if self.doubts[n] == why) for why in self.doubts.values()}
        doubts = [f"At {ns} rows the table cannot bound the error: {why}." for why, ns in at.items()]
        if self.exact:
            advice = "Drop any column that was used to compute it, and ask again."
            columns = listing(map(quote, self.exact))
            return [f"The label is an exact function of {columns}. {advice}", self._today()]
        return [self._today(), f"{self._doubling()} {self._no_limit()}", *doubts]

    def _shown(self, error: float) -> str:
        return f"{error:.1%}" if self.metric == "error rate" else f"{float(f'{error:.3g}'):g}"

    def _ranged(self, estimate: Estimate) -> str:
        error, low, high = map(self._shown, estimate[:3])
        ends = f"{low} to {high}" if np.isfinite(estimate.high) else f"from {low}, with no upper end"
        return f"{error} ({LEVEL:.0%} interval {ends})"

    def _today(self) -> str:
        now, classes = self.now, self.metric == "error rate"
        rows = f"{self.rows} rows" + (f" of {self.groups} groups" if self.groups else "")
        fresh = "rows of new groups" if self.groups else "fresh rows"
        text = (
            f"Trained on all {rows}, {self.student} has {'an' if classes else 'a'} {self.metric} "
            f"of {self._ranged(now)} on {fresh}. Always predicting the "
            f"{'commoner class' if classes else 'mean label'} gives {self._shown(self.baseline)}."
        )
        gives = "" if now.best_error == now.error else f", which gives {self._shown(now.best_error)}"
        units = ", for standardised columns" if now.scaled else ""
        text += f" The best λ is {float(f'{now.best_lam:.2g}'):g}{units}{gives}."
        if not self.beats_baseline:
            text += " The table does not show that a linear model does better than that constant guess."
        return text

    def _doubling(self) -> str:
        if self.doubled.doubt:
            return "The table cannot tell what twice the rows would buy."
        gain = 1 - self.doubled.error / self.now.error if self.now.error else 0
        change = f"{'lower' if gain > 0 else 'raise'} the error by about {abs(gain):.0%} of its value, to"
        change = "change the error by less than 1% of its value, to" if abs(gain) < 0.01 else change
        return f"Twice the {'groups' if self.groups else 'rows'} would {change} {self._ranged(self.doubled)}."

    def _no_limit(self) -> str:
        if doubt := self.unlimited.doubt:
            bound = f": it may be anything up to {self._shown(self.limit_high)}" * (self.limit_high < np.inf)
            return f"The table cannot tell what unlimited rows would reach, since {doubt}{bound}."
        return f"With unlimited rows a linear model would approach {self._ranged(self.unlimited)}."

    def to_frame(self) -> Frame:
        """The curve, with one row for each size."""
        names = ("test_error", "low", "high", "best_lam", "best_error", "forecast", "measured", "scaled")
        return frame({"size": self.sizes} | {name: getattr(self, name) for name in names})

    def _blocks(self) -> list[Block]:
        table = titled(f"{self.metric.capitalize()} of {self.student}", self.to_frame())
        return [*map(paragraph, (*self.summary, *self.notes)), table]
