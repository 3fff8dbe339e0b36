"""How a call gets its answer: which case takes which averages and which solver.

For each of the three jobs, the first line of the table whose case applies is taken. The last line of a job
serves every case, and those above it only give the same answer faster.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from superstat._base import Array
from superstat.contracts import closed_form
from superstat.theory._records import Setting, Solution
from superstat.theory.averages.rows import require_summable
from superstat.theory.closed_forms.clipped import Clipped, Linear
from superstat.theory.closed_forms.information import Tabulated
from superstat.theory.closed_forms.signs import Margins
from superstat.theory.closed_forms.threshold import Threshold
from superstat.theory.equations import Equations, Rows, Weights
from superstat.theory.solvers import bayes, general, quadratic


class Choice(NamedTuple):
    """One line of the table: a case in words and as a test, and the code that it takes."""

    case: str
    applies: Callable[[Setting], object]
    takes: Any


def _linear(s: Setting) -> object:
    return s.linear or (s.linear_score and s.channel.sign_noise())


def _clipped(s: Setting) -> object:
    clip = s.score.clip
    return s.additive and s.channel.noise and clip and max(clip.below, clip.above) < np.inf


def _tabulated(s: Setting) -> object:
    probit = s.channel.noise and s.channel.part.binary
    return s.matched and (probit or closed_form(s.channel.part, "_information"))


def _margins(s: Setting) -> object:
    return s.channel.sign_noise() and closed_form(s.score.part, "_margin_edges")


def _soft_threshold(s: Setting) -> object:
    """With no threshold the estimate is linear, and any prior acts through its second moment alone."""
    return s.denoiser.strengths and (s.denoiser.strengths[0] == 0 or s.prior.part.mixture)


def linear_estimate(s: Setting) -> object:
    return s.linear and s.denoiser.strengths and s.denoiser.strengths[0] == 0


ROUTE = {
    "rows": [
        Choice("z plus noise or its sign, and a linear score", _linear, Linear),
        Choice("z plus noise, and a score that is linear up to a clip", _clipped, Clipped),
        Choice("Bayes-optimal, on probit labels or phase retrieval", _tabulated, Tabulated),
        Choice("signs, and the logistic or hinge loss", _margins, Margins),
        Choice("any other", lambda s: True, Rows),
    ],
    "weights": [
        Choice("a soft threshold or a linear map, in a Gaussian field", _soft_threshold, Threshold),
        Choice("any other", lambda s: True, Weights),
    ],
    "solver": [
        Choice("an estimate that is linear in the labels", linear_estimate, quadratic.solve),
        Choice("Bayes-optimal", lambda s: s.matched, bayes.solve),
        Choice("any other", lambda s: True, general.solve),
    ],
}


def choose(job: str, setting: Setting) -> Choice:
    return next(choice for choice in ROUTE[job] if choice.applies(setting))


def equations(setting: Setting) -> Equations:
    """The six equations of a setting, with the fastest averages that it allows."""
    require_summable(setting, squares=setting.linear_score)
    rows, weights = choose("rows", setting).takes, choose("weights", setting).takes
    return Equations(setting, rows(setting), weights(setting))


def solve(setting: Setting, alpha: Array, extras: bool) -> Solution:
    """The solution at each α. With ``extras`` it has its slope, free energy and training loss too."""
    return choose("solver", setting).takes(equations(setting), alpha, extras)
