"""Penalties on the student's weights."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from superstat._base import Array, Part, within


class Penalty(Part, ABC):
    """A convex penalty on each weight. It need not be even, and is ``inf`` where a constraint is broken.

    A new penalty defines :meth:`value` and :meth:`prox`. The rest is optional, for speed and accuracy.

    Attributes
    ----------
    strengths
        (l1, l2) if the penalty is l1·|θ| + l2·θ²/2. It is optional, and gives closed forms.
    unit
        The same penalty at strength 1. A strength of 0 picks, of the minimisers of the loss, the least in it.
    """

    strengths: Any = None

    @property
    def unit(self) -> "Penalty":
        return L2(1)

    @abstractmethod
    def value(self, theta: Array) -> Array:
        """The penalty on each weight."""

    @abstractmethod
    def prox(self, x: Array, step: Array) -> Array:
        """The θ that minimises the penalty plus (θ − x)²/(2·step)."""

    def prox_slope(self, x: Array, step: Array) -> Array:
        """The derivative of :meth:`prox` by x."""
        shift = 1e-6 * np.abs(x) + 1e-12
        above, below = self.prox(x + shift, step), self.prox(x - shift, step)
        rounding = 1e-15 * (np.abs(x) + np.abs(above))  # at a corner the slope is exactly 0
        return np.where(above - below < rounding, 0, above - below) / (2 * shift)

    def knots(self, step: Array) -> list[Array]:
        """The |x| at which the proximal map has a corner, if they are known."""
        return []


class _Net(Penalty):
    """l1·|θ| + l2·θ²/2. A strength of 0 means the limit from above, and ``inf`` forces θ = 0."""

    def value(self, theta: Array) -> Array:
        l1, l2 = self.strengths
        if np.inf in (l1, l2):
            return np.where(theta == 0, 0.0, np.inf)
        return l1 * np.abs(theta) + l2 * theta**2 / 2

    def prox(self, x: Array, step: Array) -> Array:
        l1, l2 = self.strengths
        return np.sign(x) * np.maximum(np.abs(x) - l1 * step, 0) / (1 + l2 * step)

    def prox_slope(self, x: Array, step: Array) -> Array:
        l1, l2 = self.strengths
        return (np.abs(x) >= l1 * step) / (1 + l2 * step)

    def knots(self, step: Array) -> list[Array]:
        return [self.strengths[0] * step]


@dataclass(frozen=True)
class L2(_Net):
    """λ‖θ‖²/2."""

    lam: float = within("[0, inf]")

    @property
    def strengths(self) -> tuple[float, float]:
        return 0.0, self.lam


@dataclass(frozen=True)
class L1(_Net):
    """λ‖θ‖₁."""

    lam: float = within("[0, inf]")

    @property
    def strengths(self) -> tuple[float, float]:
        return self.lam, 0.0

    @property
    def unit(self) -> Penalty:
        return L1(1)


@dataclass(frozen=True)
class ElasticNet(_Net):
    """``L1(l1)`` plus ``L2(l2)``."""

    l1: float = within("[0, inf]")
    l2: float = within("[0, inf]")

    @property
    def strengths(self) -> tuple[float, float]:
        return self.l1, self.l2
