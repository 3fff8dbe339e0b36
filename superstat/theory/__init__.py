"""The limit d → ∞: the replica-symmetric equations and what follows from them.

``predict`` hands its setting to ``limits.py``, which takes any limit of zero or infinity. That calls
``route.py``, whose table chooses the averages and the solver. Read that table first, then ``equations.py``.

- ``parts/`` turns a channel or a loss into a score, and a prior or a penalty into a denoiser.
- ``averages/`` integrates over a row or a weight, and ``closed_forms/`` does so faster for common parts.
- ``solvers/`` finds the solutions.
"""

from superstat.theory.energy import free_energy
from superstat.theory.prediction import Prediction, predict, state_evolution
from superstat.theory.rates import Decay, decay
from superstat.theory.tuning import Tuned, tune
