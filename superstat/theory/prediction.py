"""Learning curves in the limit of many rows and many weights."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from superstat._base import Array, ConvergenceError, Frame, Tabular, frame, integer, real, reals
from superstat.methods import BayesOptimal, Method
from superstat.model import Model
from superstat.theory import route
from superstat.theory._records import Overlaps, Setting, Solution
from superstat.theory.accuracy import FAR, FINE, VANISHING
from superstat.theory.generalization import on_fresh_rows
from superstat.theory.limits import solve
from superstat.theory.solvers.bayes import FAINT, Curve

OVERLAPS = ("m", "q", "r", "chi", "m_hat", "q_hat", "v_hat", "r_hat", "chi_hat")


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Tabular):
    """What :func:`predict` returns. Each array has one value for each α.

    Attributes
    ----------
    model, method, alpha
        What was asked.
    mse
        The estimation error ε = ‖θ̂ − θ*‖²/d. If the labels hide the sign of θ*, it is for the better sign.
    mse_amp
        For a posterior mean, the error that message passing reaches from no knowledge. Otherwise None.
    test_error
        On a fresh noisy label: the mean squared error, which may be ``inf``, or the error rate.
        A minimiser predicts θ̂·x, its sign, or its size if real labels hide the sign of z. A Bayesian
        predicts the label's mean under its own channel, or for labels ±1 the likelier one.
    train_loss
        For a minimiser, the mean loss of a training row, without the penalty. Otherwise None.
    slope
        d ln ε / d ln α. It is 0 where ε is 0 or ``inf``.
    free_energy
        Per weight. For a minimiser it is the least risk over d.
    nonzero
        The fraction of the weights that are not zero.
    residual
        By how much one more undamped pass through the equations would move the solution, relatively.
    m, q, r, chi
        θ̂·θ*/d and ‖θ̂‖²/d; for a posterior, E‖θ‖²/d and χ = r − q; for a minimiser, r = q and the
        susceptibility χ. With a spectrum they weigh each direction by its Λ, which ``mse`` never does.
    m_hat, q_hat, v_hat
        The conjugates of the six equations. A weight feels the field m̂θ* + √q̂·ξ, with the curvature v̂.
    r_hat, chi_hat
        The same in the thesis's terms: r̂ = v̂ − q̂ for a posterior and r̂ = v̂ for a minimiser, whose
        m̂, r̂ and χ̂ are the thesis's M̂, R̂ and χ̂. Always χ̂ = q̂.
    """

    model: Model
    method: Any
    alpha: Array
    mse: Array
    mse_amp: Array | None
    nonzero: Array
    residual: Array
    m: Array
    q: Array
    r: Array
    chi: Array
    m_hat: Array
    q_hat: Array
    v_hat: Array
    r_hat: Array
    chi_hat: Array
    _error: Array
    _missed: Array

    @cached_property
    def test_error(self) -> Array:
        length = self.model.prior.second_moment * np.mean(self.model.spectrum or 1)
        along = np.sign(self.m) * np.sqrt(np.maximum(length - self._missed, 0))
        pieces, state = self._pieces(), np.array([self.q, self._error, along, self._missed, self.chi])
        parts = zip(pieces, np.split(state, len(pieces), axis=1), strict=True)
        return np.concatenate([on_fresh_rows(self.model, method, *part) for (method, _), part in parts])

    @property
    def train_loss(self) -> Array | None:
        return self._extra("train_loss") if self.mse_amp is None else None

    @property
    def slope(self) -> Array:
        return self._extra("slope")

    @property
    def free_energy(self) -> Array:
        return self._extra("free_energy")

    def _extra(self, name: str) -> Array:
        """What costs more than the curve and is seldom wanted."""
        pieces = [setting.accurate(alpha, name, getattr(at, name)) for setting, alpha, at in self._solved]
        return np.concatenate(pieces)

    @cached_property
    def _solved(self) -> list[tuple[Setting, Array, Solution]]:
        settings = [(Setting.of(self.model, method), alpha) for method, alpha in self._pieces()]
        return [(setting, alpha, solve(setting, alpha, extras=True)) for setting, alpha in settings]

    def _pieces(self) -> list[tuple[Method, Array]]:
        """The methods along the curve, each with its values of α."""
        return [(self.method, self.alpha)]

    def to_frame(self) -> Frame:
        """One row for each α."""
        more = ("test_error", "mse_amp", "slope", "nonzero", "free_energy", *OVERLAPS, "residual")
        columns = {name: getattr(self, name) for name in (*more, "train_loss")}
        return self._summary().assign(**{name: x for name, x in columns.items() if x is not None})

    def _summary(self) -> Frame:
        table = frame({"alpha": self.alpha, "mse": self.mse})
        with suppress(ConvergenceError):  # showing a result must not fail over what nobody asked for
            table["test_error"] = self.test_error
        return table


def predict(model: Model, method: Method, alpha: ArrayLike) -> Prediction:
    """The errors and overlaps of a method, as n and d grow with α = n/d fixed.

    Parameters
    ----------
    model
        The teacher and its data.
    method
        The student.
    alpha
        A positive number or a sequence of them, in any order.

    Returns
    -------
    :class:`Prediction`
        Arrays with one value for each α: ``mse``, the estimation error ‖θ̂ − θ*‖²/d; ``test_error``; the
        overlaps and their conjugates; and more. Its ``to_frame()`` gives them all as a table.

    Raises
    ------
    ConvergenceError
        If a point cannot be solved accurately. None is dropped.

    Examples
    --------
    >>> import superstat as ss
    >>> model = ss.Model(ss.InverseGamma(3), ss.Linear(noise_var=0.1))
    >>> ss.predict(model, ss.BayesOptimal(), alpha=[0.5, 2]).mse.round(4)
    array([0.5956, 0.1017])
    """
    setting, alpha = Setting.of(model, method), reals("alpha", alpha)
    found = solve(setting, alpha)
    with np.errstate(invalid="ignore"):
        excess = np.where(setting.matched | (found.v_hat == found.q_hat), 0.0, found.v_hat - found.q_hat)
    sign = np.where(setting.channel.even & (found.m < 0), -1, 1)  # report on −θ̂ where that is the nearer
    return Prediction(
        model,
        method,
        alpha,
        mse=found.mse,
        mse_amp=None if setting.minimizes else found.mse_amp,
        nonzero=found.nonzero,
        residual=found.residual,
        m=sign * found.m,
        q=found.q,
        r=found.q + (0 if setting.minimizes else found.chi),
        chi=found.chi,
        m_hat=sign * found.m_hat,
        q_hat=found.q_hat,
        v_hat=found.v_hat,
        r_hat=found.v_hat.copy() if setting.minimizes else excess,
        chi_hat=found.q_hat.copy(),
        _error=found.error,
        _missed=found.missed,
    )


def state_evolution(model: Model, alpha: float, steps: int) -> Array:
    """The error that Bayes-optimal GAMP should have after 0, 1, ..., ``steps`` undamped steps.

    It starts from the prior's mean. If the labels hide the sign of θ*, that can be a fixed point, so it
    starts from a vanishing overlap, of 10⁻⁹.

    Returns
    -------
    numpy.ndarray
        The ``steps`` + 1 estimation errors.

    Examples
    --------
    >>> import superstat as ss
    >>> ss.state_evolution(ss.Model(ss.Constant(), ss.Linear(0.1)), alpha=2, steps=2).round(4)
    array([1.    , 0.3548, 0.1853])
    """
    setting = Setting.of(model, BayesOptimal())
    alpha, steps = real("alpha", alpha, "(0, inf)"), integer("steps", steps, 0)
    with np.errstate(all="ignore"):
        curve, prior = Curve(route.equations(setting)), setting.prior
        variance = prior.second_moment - prior.mean**2
        error = np.array([setting.r0 * variance / prior.second_moment])
        q = setting.r0 - error + setting.r0 * (FAINT if model.channel.even else VANISHING)
        errors, overlaps = [variance], Overlaps.bayes(q, error)
        while len(errors) <= steps and overlaps.error[0] > curve.floor:
            q_hat = alpha * curve.psi(overlaps, FINE) + FAR**-2
            overlaps = curve.posterior(q_hat)
            if not np.isfinite(overlaps.error[0]):
                raise setting.failure(np.array([alpha]), f"step {len(errors)} is beyond the quadrature")
            errors.append(curve.mse(q_hat, overlaps)[0])
    return np.pad(errors, (0, steps + 1 - len(errors)), constant_values=setting.spectrum.null * variance)
