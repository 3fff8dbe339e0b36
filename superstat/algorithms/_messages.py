"""Generalized approximate message passing, with a variance for each row."""

from math import inf, isfinite, sqrt
from typing import Any

import numpy as np

from superstat.algorithms._anderson import AndersonMixer
from superstat.algorithms._conditions import Callback, Conditions, Iterate, ratio
from superstat.algorithms._design import Solver

_MOST_STEPS = 10_000
_ROUNDING = 1e-13  # a posterior narrower than this, relative to θ, is a point
_PROGRESS = 0.95  # a gap must fall to this share of its record to count as progress
_PATIENCE = 12.0  # undamped steps without progress before the damping rises
_SLOWEST, _SLOWEST_CONVEX = 0.05, 0.3  # the least pace, or 1 − damping; Newton's method beats a slow one
_SINGLE_GAIN = 1e-5  # how far the gap can fall on single-precision products before an exact one is due
_STRIDE, _NEAR = 4, 8  # a certificate costs half a step: take every 4th until within 8 times the goal


def pass_messages(
    problem: Conditions, max_iter: int | None, damping: float | None, callback: Callback
) -> Solver:
    """Iterate until the certificate holds or hope is lost, and return the best Iterate met.

    With ``damping=None`` the steps are undamped, which is fastest, until they stop making progress. Then
    the damping rises, and a run that has diverged starts again. A problem that is not convex has no other
    solver to turn to, so its last resort is Anderson's mixing.
    """
    n, d = problem.design.base.shape
    newton_cost = min(d, 4 * n) + 30  # in steps
    last_step = max_iter or (newton_cost if problem.convex else _MOST_STEPS)
    pace = 1 - (damping or 0.0)
    slowest = pace if damping is not None else _SLOWEST_CONVEX if problem.convex else _SLOWEST
    best = Iterate(np.zeros(d), np.zeros(n), np.zeros(d), None, 0, inf)
    run, record, record_step, patience = _Run(problem, callback), inf, 0, _PATIENCE

    for step in range(last_step + 1):
        yield from run.visit_rows()
        if run.near_goal or step % _STRIDE == 0 or step == last_step:
            point, gap = run.certify(step)
            best = min(best, point, key=lambda found: found.error)
            if gap < _PROGRESS * record:
                record, record_step = gap, step
            overflowed = step > 0 and not isfinite(gap)
            stalled = damping is None and (step - record_step) * pace > patience
            if overflowed or stalled:
                if pace <= slowest and (overflowed or problem.convex):
                    break
                record, record_step, patience = gap, step, 1.3 * patience
                if gap > 1:  # diverged: start again at half the pace
                    pace, record, run = max(pace / 2, slowest), inf, _Run(problem, callback)
                    yield from run.visit_rows()
                elif problem.convex or pace > 0.5:  # go on more slowly
                    pace = max(0.7 * pace, slowest)
                else:  # the messages circle a fixed point: extrapolate to it, or let them roam again
                    if run.mixer and problem.even:  # near their threshold these wander, unless well damped
                        pace = max(0.7 * pace, 3 * _SLOWEST)
                    run.mixer = None if run.mixer else AndersonMixer(run.scales())
        if best.error <= problem.tolerance or step == last_step:
            break
        if step == problem.mix_from and damping is None:  # noiseless labels ±1 fix ‖θ‖ very slowly
            run.mixer = run.mixer or AndersonMixer(run.scales())
        run.visit_weights(pace)
    return best._replace(n_iter=step)


class _Run:
    """The messages of one run. The new ones come straight from the maps; the others are damped averages.

    The variances are Vᵢ = χ‖xᵢ‖² for the rows, and 1/Aⱼ with Aⱼ = precision × shareⱼ for the weights.
    """

    def __init__(self, problem: Conditions, callback: Callback) -> None:
        self.problem, self.design, self.callback = problem, problem.design, callback
        self.bayesian = problem.prior_variance is not None
        n, d = self.design.base.shape
        self.theta = self.new_theta = self.change = self.u = self.new_u = self.b = self.A = np.zeros(d)
        self.z = self.g = self.new_g = np.zeros(n)
        if problem.start:
            self.theta, self.g = problem.start
            self.new_theta = self.change = self.theta
        self.variance = np.full(d, problem.prior_variance or 1.0)
        self.chi, self.drift, self.precision = float(self.variance[0]), inf, 0.0
        # Where several fixed points may exist, single precision must not choose among them.
        self.single_allowed = self.single = problem.convex and self.design.single is not None
        self.near_goal, self.exact_gap = False, 1.0
        self.mixer: AndersonMixer | None = None

    def scales(self) -> list[Any]:
        """Return factors that give θ, g, u (which follows from g) and the two log variances one unit."""
        d, design = len(self.theta), self.design
        return [np.sqrt(d * design.shares), self.chi * np.sqrt(design.norms), 0.0, sqrt(d * self.chi)]

    def visit_rows(self) -> Solver:
        """Update z = Xθ, the scores g and u = Xᵀg. Each ``yield`` asks for a product: see ``Solver``.

        In single precision only a product's change is computed, so that its rounding shrinks with the steps.
        """
        if self.single:
            self.z = self.z + (yield self.change, True)
        else:
            self.z = yield self.new_theta, False
        self.V, last_g = self.chi * self.design.safe_norms, self.new_g
        self.new_g, self.dg = self.problem.score(self.z - self.V * self.g, self.V)
        if self.single:
            self.new_u = self.new_u + (yield self.new_g - last_g, True)
        else:
            self.new_u = yield self.new_g, False

    def visit_weights(self, pace: float) -> None:
        """Update θ and the variances. Damping (Vila et al., arXiv:1412.2005) spares the θ in z = Xθ."""
        curvature = -float(self.dg @ self.design.norms)
        if not self.precision:  # the first step has nothing to be damped with
            pace = 1.0
            self.precision = curvature if curvature > 0 else max(self.problem.force(self.new_g) ** 2, 1e-100)
        # Heavy-tailed noise, or a loss with corners, can leave the rows with no curvature. The precision then
        # falls by a bounded factor, as χ does below when a sparse penalty has set every weight to 0.
        enough = curvature > (0 if self.bayesian else 0.1 * self.precision)
        self.precision = _damp(self.precision, curvature if enough else 0.3 * self.precision, pace)
        self.g, self.u = _damp(self.g, self.new_g, pace), _damp(self.u, self.new_u, pace)
        self.theta, last_theta = _damp(self.theta, self.new_theta, pace), self.new_theta
        if self.mixer:
            messages = [self.theta, self.g, self.u, np.log([self.chi, self.precision])]
            self.theta, self.g, self.u, logs = self.mixer.mix(messages)
            self.chi, self.precision = np.exp(logs)
        self.A = self.precision * self.design.shares
        self.b = self.A * self.theta + self.u
        self.new_theta, self.variance = self.problem.estimate(self.b, self.A)
        self.change = self.new_theta - last_theta
        chi = max(float(self.variance @ self.design.shares), 1e-100, 0 if self.bayesian else 0.1 * self.chi)
        self.chi, self.drift = _damp(self.chi, chi, pace), abs(sqrt(chi) - sqrt(self.chi))
        if self.callback is not None:
            self.callback(self.new_theta.copy())

    def certify(self, step: int) -> tuple[Iterate, float]:
        """Return the point with its certificate, and the gap in Xθ = p alone, which measures progress."""
        problem, d, s = self.problem, len(self.b), self.b - self.A * self.new_theta
        blur = _ROUNDING / problem.tolerance * problem.size(self.new_theta) if self.bayesian else 0.0
        gap = problem.row_error(self.V * (self.new_g - self.g), self.new_theta)
        force = max(problem.force(self.new_g), sqrt(d / self.chi) if problem.even else 0)
        column_error = problem.column_error(self.new_u - s, force + blur * self.precision / d)
        error = problem.error(gap, column_error, self.z, self.new_theta)
        if self.bayesian:
            # The variances must have settled too: both gaps are measured by what they do to the spread √χ.
            lag = abs(max(-float(self.dg @ self.design.norms), 0) - self.precision) * self.chi / d
            spread = sqrt(self.chi)
            error = max(error, ratio(self.drift + spread * lag / 2, spread + blur / sqrt(d)))
            error = 0.0 if self.recovered() else error
        reported = max(error, 2 * problem.tolerance) if self.single else error  # only exact products certify
        self.choose_precision(error, gap)
        return Iterate(self.new_theta, self.new_g, s, self.variance, step, reported), gap

    def choose_precision(self, error: float, gap: float) -> None:
        """Ask for exact products when the certificate is in reach, or single precision has given its all."""
        if not self.single:
            self.exact_gap = min(gap, 1.0)
        floor, tolerance = _SINGLE_GAIN * self.exact_gap, self.problem.tolerance
        self.single = self.single_allowed and error > tolerance and gap > floor
        self.near_goal = error < _NEAR * tolerance or (self.single_allowed and gap < _NEAR * floor)

    def recovered(self) -> bool:
        """Whether the posterior is a point at which every row's score is 0, as a discrete prior allows.

        That is a fixed point at infinite precision. The messages cannot rest there: such rows have no
        curvature, so the posterior would open again, and then close, for ever.
        """
        if self.variance.max() > _ROUNDING * (self.problem.prior_variance or 0):
            return False
        return not self.problem.score(self.z, 1e-100 * self.design.safe_norms)[0].any()


def _damp(old: Any, new: Any, pace: float) -> Any:
    return new if pace == 1 else old + pace * (new - old)
