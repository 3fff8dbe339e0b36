"""Learning curves on Matplotlib axes, in one palette."""

from superstat.plotting._plot import plot
from superstat.plotting._series import depths
from superstat.plotting._style import colour, method_colour
