"""What GAMP and risk minimisation share: the data's checks, the order of solvers, and the result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from superstat._base import Array, ConvergenceError, Frame, Tabular, finite, frame, paired
from superstat.algorithms._conditions import Callback, Conditions, Iterate
from superstat.algorithms._design import Design, run_together
from superstat.algorithms._messages import pass_messages
from superstat.algorithms._multipliers import finish


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Tabular):
    """The weights learnt from one data set.

    Attributes
    ----------
    method
        How they were learnt. There is no teacher, so ``model`` is None.
    coef
        The weights θ̂.
    variance
        The posterior variance of each weight, the thesis's ĉ. It is None for a minimum of the risk, and
        where :func:`gamp` cannot vouch for it.
    n_iter
        The number of steps taken.
    residual
        The certificate: ``coef`` solves its equations exactly once the rows of X change by this fraction.
    train_loss
        For a minimum of the risk, the mean loss of a row, without the penalty. Otherwise None.
    """

    method: Any
    coef: Array
    variance: Array | None
    n_iter: int
    residual: float
    train_loss: float | None = None
    model: None = field(default=None, init=False)

    def to_frame(self) -> Frame:
        """One row for each weight."""
        return frame({"coef": self.coef, "variance": self.variance})

    def _title(self) -> str:
        return f"Fit of {self.method}"


def checked(X: ArrayLike, y: ArrayLike, reader: Any) -> tuple[Design, Array]:
    """Return a user's data as a design and labels, if they suit the loss or channel that reads them."""
    X, y = finite("X", X, 2), finite("y", paired(X, y), 1)
    if len(y) != len(X):
        raise ValueError(f"y must have one label for each of the {len(X)} rows of X, got {len(y)}")
    if reader.binary and (np.abs(y) != 1).any():
        raise ValueError(f"y must hold only -1 and 1 for {reader}, got {y[np.abs(y) != 1][0]:g}")
    return Design.of(X), y


def run_solvers(
    problems: Sequence[Conditions],
    max_iter: int | None = None,
    damping: float | None = None,
    callback: Callback = None,
) -> list[Iterate]:
    """Pass messages on all problems together; Newton's method then finishes the convex ones that are left."""
    designs = [problem.design for problem in problems]
    with np.errstate(all="ignore"):  # a diverging solver notices, and starts again
        points = run_together(designs, [pass_messages(p, max_iter, damping, callback) for p in problems])
        return [
            finish(problem, point) if problem.convex and point.error > problem.tolerance else point
            for problem, point in zip(problems, points, strict=True)
        ]


def certified(method: Any, problem: Conditions, point: Iterate, advice: str = "") -> Fit:
    """Return the point as a fit if its certificate holds, and raise otherwise."""
    if not point.error <= problem.tolerance:
        n, d = problem.design.base.shape
        raise ConvergenceError(
            f"{method} did not converge on {problem.data.name} (n = {n}, d = {d}): "
            f"after {point.n_iter} steps its equations hold to {point.error:.0e}, "
            f"not {problem.tolerance:.0e}.{advice}"
        )
    coef = point.theta + 0.0  # which turns −0 into 0
    return Fit(method, coef, None if method.minimizes else point.variance, point.n_iter, point.error)
