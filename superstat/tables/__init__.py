"""A user's table: reading it (``files``), its learning ``curve``, and the ``diagnosis`` of its tails."""

from superstat.tables import _plot
from superstat.tables.curve._curve import learning_curve
from superstat.tables.curve._report import LearningCurve
from superstat.tables.diagnosis._diagnose import diagnose
from superstat.tables.diagnosis._report import Diagnosis
