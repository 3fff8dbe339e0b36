"""Learning from one finite data set: message passing and risk minimisation.

``_gamp`` and ``_risk`` each state their problem as ``_conditions``: two equations, and a certificate that
they hold. ``_fit`` passes ``_messages`` on it, and leaves a convex one that has not settled to Newton's
method in ``_multipliers``. ``_collinearity`` and ``_variances`` deal with a user's own matrix.
"""

from superstat.algorithms._conditions import Data
from superstat.algorithms._design import Design
from superstat.algorithms._fit import Fit
from superstat.algorithms._gamp import gamp, posterior_means
from superstat.algorithms._risk import minimize_risk, minimizers
