"""A learning curve that has been measured."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from superstat._base import Array, ConvergenceError, Frame, Tabular, frame
from superstat.model import Model
from superstat.theory.generalization import has_closed_form, on_fresh_rows


class Measures(NamedTuple):
    """What is kept of one fit, or arrays of that. Those with no comment are fields of a Simulation."""

    errors: Any
    m: Any
    q: Any
    nonzero: Any
    weighted_error: Any  # ``errors``, with each direction weighted by its Λ
    missed: Any  # the same for the best multiple of θ̂
    train_loss: Any = 0.0
    chi: Any = 0.0  # a posterior's variance, weighted likewise
    intercept: Any = 0.0  # an estimator's
    held_out: Any = np.nan  # an estimator's test error, where no formula gives it


def measure(model: Model, theta: Array, coef: Array, **others: float) -> Measures:
    """Compare an estimate with the teacher."""
    if coef @ theta < 0 and model.channel.even:  # the labels say nothing of the global sign
        coef = -coef
    weights, squares = model.eigenvalues(len(theta)) / len(theta), (coef - theta) ** 2
    m, q, error = np.array([coef * theta, coef**2, squares]) @ weights
    missed = (coef * (q and m / q) - theta) ** 2 @ weights
    return Measures(squares.mean(), m, q, np.mean(coef != 0), error, missed, **others)


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Tabular):
    """A learning curve measured at finite size. The measures have a row for each α, a column for each trial.

    Attributes
    ----------
    alpha, d
        Each instance has d columns, and α·d rows to the nearest whole number.
    errors
        ‖θ̂ − θ*‖²/d.
    test_errors
        The mean squared error, or the error rate, of the student's predictions of fresh noisy labels, as in
        :class:`Prediction`. It is computed when first read, and only then can it raise.
    m, q
        The overlaps θ̂·Λθ*/d and θ̂·Λθ̂/d.
    nonzero
        The fraction of θ̂ that is not exactly 0.
    train_loss
        For a minimiser of ours, the mean loss of a training row, without the penalty. Otherwise None.
    methods, params
        The method at each α and, after :func:`tune`, its tuned parameters, as in :class:`Tuned`.
    mean, sem
        The mean of ``errors`` at each α, and its standard error (``inf`` after a single trial).
    """

    model: Model
    method: Any
    alpha: Array
    d: int
    errors: Array
    m: Array
    q: Array
    nonzero: Array
    train_loss: Array | None
    methods: tuple[Any, ...]
    params: dict[str, Array]
    _measures: Measures

    @cached_property
    def test_errors(self) -> Array:
        rows = zip(self.methods, np.swapaxes(self._measures, 0, 1), strict=True)
        return np.array([_test_errors(self.model, method, Measures(*row)) for method, row in rows])

    @property
    def mean(self) -> Array:
        return self.errors.mean(axis=1)

    @property
    def sem(self) -> Array:
        trials = self.errors.shape[1]
        return self.errors.std(axis=1, ddof=1) / np.sqrt(trials) if trials > 1 else self.mean + np.inf

    def to_frame(self) -> Frame:
        """One row for each α, with the means over trials. A test error that cannot be had is left out."""
        table = self._table(with_test_error=True)
        return table if self.train_loss is None else table.assign(train_loss=self.train_loss.mean(axis=1))

    def _summary(self) -> Frame:
        return self._table(with_test_error=has_closed_form(self.model, self.methods[0]))

    def _table(self, with_test_error: bool) -> Frame:
        columns = {"alpha": self.alpha, "mse": self.mean, "sem": self.sem}
        if with_test_error:
            with suppress(ConvergenceError):
                columns["test_error"] = self.test_errors.mean(axis=1)
        columns |= {name: getattr(self, name).mean(axis=1) for name in ("m", "q", "nonzero")}
        return frame(columns | self.params)

    def _title(self) -> str:
        method = f"tuned {type(self.methods[0]).__name__}" if self.params else self.method
        return f"Simulation of {method} on {self.model}"


def _test_errors(model: Model, method: Any, fits: Measures) -> Array:
    errors, exact = fits.held_out.copy(), np.isnan(fits.held_out)
    along = fits.m / np.sqrt(np.where(fits.q > 0, fits.q, 1))
    if exact.any():
        state = np.array([fits.q, fits.weighted_error, along, fits.missed, fits.chi])[:, exact]
        errors[exact] = on_fresh_rows(model, method, *state) + fits.intercept[exact] ** 2
    if not (exact.all() or model.channel.binary):
        # A sample's mean is always finite, but if the guess 0 has an infinite error, so has a bounded rule.
        zero, rho = np.zeros(1), np.max(along**2 + fits.missed, keepdims=True)
        if on_fresh_rows(model, method, q=zero, error=rho, along=zero, missed=rho, chi=zero) == np.inf:
            errors[~exact] = np.inf
    return errors
