"""What a diagnosis holds, and how it is put into words."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from superstat._base import Block, Tabular, paragraph
from superstat.methods import Ridge
from superstat.tables.curve._report import LearningCurve
from superstat.tables.diagnosis._tail import LIGHT

CLOSE = 0.1  # a prediction within this fraction of the measurement describes it


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Tabular):
    """What `diagnose` found. Printing it gives the `summary` and the curves.

    If the tail could not be measured, a note says why, and the attributes from ``model`` on are None.

    Attributes
    ----------
    rows, columns
        How many the labels' curve used or, without labels, the tail.
    learning
        Given labels, what `learning_curve` finds for them.
    notes
        What was left out, and what else to bear in mind.
    show_planted, method
        Whether the summary speaks of the planted teacher, and its student, ``Ridge(noise_var)``.
    model, d
        The rows' own scales and spectrum, and the dimension in α = n/d.
    tail_index, tail_interval
        The inverse-Gamma a that fits the rows' sizes, ``inf`` for Gaussian rows, and its 95% interval.
    sizes, elliptical
        Each row's squared distance from the centre, over the median one; and whether the rows' directions
        pass for those of a scale mixture.
    curve, sem
        ``alpha``, and the error ε ``measured``, ``predicted`` and in ``gaussian`` theory; and the standard
        error of ``measured``.
    extra_rows, flat
        At each α, the rows used over the rows with which Gaussian theory reaches the same error; and
        whether the curve is too flat there for that ratio to mean anything.
    """

    rows: int
    columns: int
    learning: LearningCurve | None
    notes: tuple[str, ...]
    show_planted: bool
    method: Ridge
    model: Any = None
    d: Any = None
    tail_index: Any = None
    tail_interval: Any = None
    sizes: Any = None
    elliptical: Any = None
    curve: Any = None
    sem: Any = None
    extra_rows: Any = None
    flat: Any = None

    @property
    def gap(self) -> float:
        """The largest relative gap between the predicted and the measured error."""
        return float((self.to_frame().predicted / self.curve.measured - 1).abs().max())

    @property
    def scale_mixture(self) -> bool:
        """Whether the rows look like a scale mixture, or at least learn like one (to 10%)."""
        return self.elliptical or self.gap <= CLOSE

    @property
    def summary(self) -> list[str]:
        """The findings in plain words, a paragraph each, first about the labels and then the rows."""
        return [*(self.learning.summary if self.learning else []), *self._about_the_rows()]

    def _about_the_rows(self) -> list[str]:
        parts = [self._tails, self._mixture, self._cost] if self.show_planted else [self._tails]
        return [part() for part in parts if self.model]

    def _tails(self) -> str:
        a, (low, high) = self.tail_index, self.tail_interval
        start = "The rows" if self.learning else f"The {self.rows} rows of {self.columns} columns"
        if high == math.inf:
            fitting = f"any index from a = {low:.2g} up fits them"
            if low > LIGHT:
                return f"{start} have tails no heavier than a Gaussian's (a = ∞): {fitting}."
            return f"{start} cannot tell how heavy their tails are: {fitting}."
        lacks = "variance" if high <= 1 else "fourth moment"
        verdict = f" Such a law has no {lacks}." if high <= 2 else ""
        return (
            f"{start} have tails of index a = {a:.2f} (95% interval {low:.2f} to {high:.2f}), "
            f"like a Student-t with {2 * a:.1f} degrees of freedom.{verdict}"
        )

    def _mixture(self) -> str:
        gap = f"{math.ceil(100 * self.gap)}%"
        if self.gap <= CLOSE:
            return f"A scale mixture describes the rows: the prediction is within {gap}."
        verdict = "needs more rows and columns to describe" if self.elliptical else "does not describe"
        return f"A scale mixture {verdict} the rows, and misses by up to {gap}. Trust the measured curve."

    def _cost(self) -> str:
        if self.flat.all():
            return "The planted teacher's curve is too flat to say what the tails cost in rows."
        worst = np.where(self.flat, -1, np.abs(np.log(self.extra_rows))).argmax()
        factor, n = self.extra_rows[worst], self.curve.alpha[worst] * self.d
        caveat = " With so few columns even Gaussian rows depart from it." if self.d < 10 else ""
        if abs(factor - 1) <= CLOSE:
            return f"A planted teacher takes about as many rows as Gaussian theory says, within {CLOSE:.0%}."
        return (
            f"A planted teacher takes up to {factor:.1f} times as many rows as Gaussian theory says: {n:.0f} "
            f"instead of {n / factor:.0f}, for an error of {self.curve.measured[worst]:.2g}.{caveat}"
        )

    def to_frame(self) -> Any:
        """The planted teacher's curve."""
        if self.model is None:
            raise ValueError(self.notes[-1])
        return self.curve.copy()

    def _title(self) -> str:
        return f"Error of {self.method} for a planted teacher"

    def _blocks(self) -> list[Block]:
        labels = self.learning._blocks() if self.learning else []
        planted = super()._blocks() if self.show_planted and self.model else []
        return [*labels, *map(paragraph, (*self._about_the_rows(), *self.notes)), *planted]
