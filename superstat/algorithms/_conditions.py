"""The equations that every fit solves, and the certificate that they hold."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from superstat._base import Array
from superstat.algorithms._design import Design

Map = Callable[[Array, Array], tuple[Array, Array]]
Callback = Callable[[Array], object] | None
_NEAREST = 1e-5  # a teacher that is nearer than this, relatively, would ask for digits that rounding takes


class Data(NamedTuple):
    """A design, its labels and its rows' Δ; how closely to fit them; and what an error calls them."""

    design: Design
    y: Array
    scales: Array
    tolerance: float = 1e-10
    name: str = "these data"
    #: The weights that the fit will be compared with. A tiny distance to them tightens the tolerance.
    teacher: Array | None = None
    #: If the columns have been rescaled: what each weight is divided by before it is penalised.
    units: Array | float = 1.0


class Iterate(NamedTuple):
    """Where a solver stopped: weights θ, row scores g, the pull s of the prior or penalty, and the error."""

    theta: Array
    g: Array
    s: Array
    variance: Array | None
    n_iter: int
    error: float


@dataclass(frozen=True)
class Conditions:
    """Find weights θ and row scores g such that Xθ = p and Xᵀg = s.

    ``score(ω, V)`` returns g and dg/dω, and with them p = ω + Vg. ``estimate(b, A)`` returns θ and dθ/db,
    and with them s = b − Aθ. In risk minimisation these are proximal maps, so that g ∈ −∂ℓ(p) and
    s ∈ ∂r(θ) whatever V and A are, and the two equations are the conditions for a minimum. In Bayesian
    inference they are denoisers, and the equations are those of GAMP's fixed point.
    """

    data: Data
    score: Map
    estimate: Map
    #: The prior's variance, if the variances are part of the answer and not mere step sizes.
    prior_variance: float | None = None
    #: Whether the equations describe the minimum of a convex function, which Newton's method can find.
    convex: bool = True
    #: The step from which to extrapolate. With a single fixed point, that can start early.
    mix_from: int | None = None
    #: With no penalty: how far each row of Xθ is from a minimum of its own loss.
    misfit: Callable[[Array], Array] | None = None
    #: Whether the loss falls for ever without reaching a minimum, as the logistic loss does.
    fades: bool = False
    #: Each row's noise variance, if the score is that of Gaussian noise.
    noise: Array | None = None
    #: The first θ and g, if they are not 0.
    start: tuple[Array, Array] | None = None
    #: Whether θ = 0 is a fixed point whatever the labels. An error cannot then be relative to θ alone.
    even: bool = False

    @property
    def design(self) -> Design:
        return self.data.design

    @property
    def tolerance(self) -> float:
        return self.data.tolerance

    def size(self, theta: Array) -> float:
        """Return the norm of θ, with each weight counted by the size of its column."""
        return sqrt(len(theta) * (theta * theta @ self.design.shares))

    def force(self, g: Array) -> float:
        """Return the norm that Xᵀg would have if its terms did not cancel."""
        return sqrt(g * g @ self.design.norms)

    def row_error(self, gap: Array, theta: Array) -> float:
        """Return the relative change in the rows of X that would close a gap in Xθ = p (in y, if θ = 0)."""
        size = max(self.size(theta), sqrt(len(theta) * (self.prior_variance or 0)) if self.even else 0)
        size = size or ratio(sqrt(len(theta) * self.data.y @ self.data.y), sqrt(self.design.norms.sum()))
        # Summed rather than averaged over rows beyond d, since the heaviest d of them can fix θ alone.
        return ratio(sqrt(gap * gap @ self.design.inverse_norms * max(len(theta) / len(gap), 1)), size)

    def column_error(self, gap: Array, force: float) -> float:
        """Return the relative change in the rows of X that would close a gap in Xᵀg = s."""
        return ratio(sqrt(gap / self.design.shares @ gap / len(gap)), force)

    def strictness(self, theta: Array) -> float:
        """Return the factor that makes a row error relative to the distance from the teacher, if smaller."""
        if self.data.teacher is None:
            return 1.0
        sign = -1 if self.even and theta @ self.data.teacher < 0 else 1
        return 1 / min(ratio(self.size(theta - sign * self.data.teacher), self.size(theta)) + _NEAREST, 1.0)

    def error(self, row_error: float, column_error: float, z: Array, theta: Array) -> float:
        """Return the certificate: a backward error, which depends on no step size, damping or unit."""
        strictness = self.strictness(theta)
        error = max(strictness * row_error, column_error)
        if self.misfit is None:
            return error
        # Where every row is fitted exactly, g = 0 certifies the minimum, and has no scale to compare with.
        return min(error, strictness * self.row_error(self.misfit(z), theta))


def gaussian_score(y: Array, noise: Array | float, omega: Array, V: Array) -> tuple[Array, Array]:
    """The score of Gaussian noise, or of the square loss: a fast path for both."""
    dg = -1 / (noise + V)
    return (omega - y) * dg, dg


def net_estimate(l1: float, l2: Array | float, b: Array, A: Array) -> tuple[Array, Array]:
    """The estimate under the penalty l1·|θ| + l2·θ²/2: a fast path, for a Gaussian prior too."""
    variance = 1 / (A + l2)
    if not l1:
        return b * variance, variance
    kept = b - np.minimum(np.maximum(b, -l1), l1)
    return kept * variance, (kept != 0) * variance


def ratio(gap: float, scale: float) -> float:
    """Return gap/scale, with 0/0 = 0, and inf for whatever is not a number."""
    if gap == 0:
        return 0.0
    return gap / scale if 0 < scale < inf and gap < inf else inf
