"""A guess about a file stands only if no other reading of the file gives a materially different answer."""

from collections.abc import Callable
from typing import Any, NamedTuple

from superstat._base import ConvergenceError
from superstat.tables.curve._report import LearningCurve
from superstat.tables.diagnosis._tail import Tail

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


def check_guesses(table: Any, ours: Answer, answer: Callable[..., Answer], planted: bool) -> None:
    """Answer each other reading of the file, and stop at the first that differs from ``ours``."""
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
