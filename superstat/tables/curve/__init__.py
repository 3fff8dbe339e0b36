"""The learning curve of a table's own labels."""

from superstat.tables.curve import _plot
from superstat.tables.curve._curve import learning_curve
from superstat.tables.curve._report import LearningCurve

__all__ = ["LearningCurve", "learning_curve"]
