"""The tails of a table's rows, and a test of the theory on them."""

from superstat.tables.diagnosis import _plot
from superstat.tables.diagnosis._diagnose import diagnose
from superstat.tables.diagnosis._report import Diagnosis

__all__ = ["Diagnosis", "diagnose"]
