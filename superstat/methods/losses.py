"""Losses ℓ(y, z), where z = θ·x is the student's prediction."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from superstat._base import Array, Part, within


class Loss(Part, ABC):
    """A loss that is convex in the prediction z. No symmetry is assumed.

    A new loss defines :meth:`value` and :meth:`prox`. The rest is optional, for speed and accuracy.

    Attributes
    ----------
    binary
        Whether it needs labels ±1.
    clipped_score
        (c, δ) if the score is (y − ω)/(c + V), clipped to ±δ, which gives closed forms. For unequal
        limits, δ is the pair of their sizes, the lower one first.
    """

    binary: ClassVar[bool] = False
    clipped_score: Any = None

    @abstractmethod
    def value(self, y: Array, z: Array) -> Array:
        """ℓ(y, z)."""

    @abstractmethod
    def prox(self, y: Array, omega: Array, V: Array) -> Array:
        """The z that minimises ℓ(y, z) + (z − ω)²/(2V)."""

    def score(self, y: Array, omega: Array, V: Array) -> tuple[Array, Array]:
        """(prox − ω)/V, which is the thesis's f_out, and its derivative by ω."""
        y, omega, V = np.broadcast_arrays(y, omega, V)
        move, least = self.prox(y, omega, V) - omega, 1e-9 * (np.abs(y) + np.abs(omega))
        if np.any(lost := (np.abs(move) < least) & (V < 1e-3)):
            # Rounding would swallow so small a move. The score tends to a limit, which a larger V gives too.
            g = np.abs(self.prox(y, omega, np.ones_like(V)) - omega)
            V = np.where(lost & (g > least), np.maximum(V, least / np.maximum(g, 1e-300)), V)
            move = self.prox(y, omega, V) - omega
        # The slope is −1/(V + 1/ℓ″) at the fitted value. A small V would hide ℓ″ in rounding, and blur two
        # corners into one, so ℓ″ is read from the map of a wider V, where that has the same fitted value.
        g, wide, step = move / V, np.maximum(V, 1e-2), 1e-6 * (1 + np.abs(y - omega))
        start = omega - (wide - V) * g
        rise = self.prox(y, start + step, wide) - self.prox(y, start - step, wide)
        rounding = 1e-15 * (np.abs(y) + np.abs(start))  # the map's slope is often exactly 0 or 1
        follows = np.select([rise < rounding, rise > 2 * step - rounding], [0.0, 1.0], rise / (2 * step))
        return g, (follows - 1) / (V + (wide - V) * follows)

    def knots(self, V: Array) -> list[Array]:
        """The ω at which the proximal map for y = 1 has a corner or a sharp bend, if they are known."""
        return []


class _Clipped(Loss):
    """A loss of r = y − z that is r²/(2c) near 0, and has a constant slope far from it on each side."""

    @property
    def _shape(self) -> tuple[float, float, float]:
        """c, and the least and the greatest score."""
        c, delta = self.clipped_score
        return (c, -delta[0], delta[1]) if isinstance(delta, tuple) else (c, -delta, delta)

    def value(self, y: Array, z: Array) -> Array:
        (c, low, high), r = self._shape, y - z
        slope = np.clip(r / c, low, high) if c else np.where(r < 0, low, high)
        return slope * (r - c * slope / 2)

    def prox(self, y: Array, omega: Array, V: Array) -> Array:
        c, (g, slope) = self._shape[0], self.score(y, omega, V)
        # On a long row ω is huge, and ω + Vg would lose a fitted value that is near y in rounding.
        return np.where((slope < 0) & (c < V), y - c * g, omega + V * g)

    def score(self, y: Array, omega: Array, V: Array) -> tuple[Array, Array]:
        c, low, high = self._shape
        g = (y - omega) / (c + V)
        return np.clip(g, low, high), np.where((g > low) & (g < high), -1 / (c + V), 0.0)

    def knots(self, V: Array) -> list[Array]:
        c, low, high = self._shape
        return [1 - high * (c + V), 1 - low * (c + V)] if high < np.inf else []


@dataclass(frozen=True)
class SquareLoss(_Clipped):
    """ℓ = (y − z)²/2."""

    clipped_score = (1.0, np.inf)


@dataclass(frozen=True)
class HuberLoss(_Clipped):
    """ℓ = r²/2 for r = |y − z| ≤ δ, and δ(r − δ/2) beyond."""

    delta: float = within("(0, inf]")

    @property
    def clipped_score(self) -> tuple[float, float]:
        return 1.0, self.delta


@dataclass(frozen=True)
class AbsoluteLoss(_Clipped):
    """ℓ = |y − z|."""

    clipped_score = (0.0, 1.0)


@dataclass(frozen=True)
class QuantileLoss(_Clipped):
    """ℓ = max(τr, (τ − 1)r) for r = y − z, whose minimiser is the quantile τ = ``tau`` of the labels."""

    tau: float = within("(0, 1)")

    @property
    def clipped_score(self) -> tuple[float, tuple[float, float]]:
        return 0.0, (1 - self.tau, self.tau)


@dataclass(frozen=True)
class HingeLoss(Loss):
    """ℓ = max(0, 1 − yz), for labels ±1."""

    binary: ClassVar[bool] = True

    def value(self, y: Array, z: Array) -> Array:
        return np.maximum(0, 1 - y * z)

    def prox(self, y: Array, omega: Array, V: Array) -> Array:
        return y * np.clip(1, y * omega, y * omega + V)

    def score(self, y: Array, omega: Array, V: Array) -> tuple[Array, Array]:
        g = (1 - y * omega) / V
        return y * np.clip(g, 0, 1), np.where((g > 0) & (g < 1), -1 / V, 0.0)

    def knots(self, V: Array) -> list[Array]:
        return [1 - V, np.ones_like(V)]

    def _margin_edges(self, V: Array, spread: Array, far: float) -> list[Array]:
        # The score ends at 1, and that corner can be the only curvature even when it is far out in the tail.
        return [far * spread, 11 * spread, np.minimum(1, 18 * spread)]


@dataclass(frozen=True)
class LogisticLoss(Loss):
    """ℓ = ln(1 + exp(−yz)), for labels ±1."""

    binary: ClassVar[bool] = True

    def value(self, y: Array, z: Array) -> Array:
        return np.logaddexp(0, -y * z)

    def prox(self, y: Array, omega: Array, V: Array) -> Array:
        return y * self._margin(y * omega, V)

    def score(self, y: Array, omega: Array, V: Array) -> tuple[Array, Array]:
        odds = np.exp(np.clip(self._margin(y * omega, V), -300, 300))
        g = 1 / (1 + odds)
        curvature = g * g * odds
        return y * g, -curvature / (1 + V * curvature)

    def knots(self, V: Array) -> list[Array]:
        # The images of evenly spread margins, since the loss bends over a few units of the margin.
        far = np.log1p(V)
        margins = [np.maximum(far - back, 0) for back in (-28, -12, -4, 0, 2.5, 5, 8, 12)]
        return [p - V / (1 + np.exp(p)) for margin in margins for p in (margin, -margin)]

    def _margin_edges(self, V: Array, spread: Array, far: float) -> list[Array]:
        # Past ln V the score falls as exp(−ω).
        return [np.minimum(far * spread, np.log1p(V) + far**2 / 2)]

    def _at_fitted(self, fitted: Array, V: Array) -> tuple[Array, Array, Array]:
        """For the label +1, with no proximal map: the ω that has this fitted value, its score, and ℓ″."""
        odds = np.exp(np.minimum(fitted, 300))
        g = 1 / (1 + odds)
        return fitted - V * g, g, odds * g * g

    def _fitted_bends(self, V: Array) -> list[Array]:
        """Fitted values around ±ln V, where ω turns exponential in them. NaN is none."""
        turn = np.log1p(V)
        bends = [np.where(turn + shift > 1, turn + shift, np.nan) for shift in (-9, -3.5, -0.5, 2, 6)]
        return [*bends, *(-bend for bend in bends), 0 * V]

    @staticmethod
    def _margin(w: Array, V: Array) -> Array:
        """Solve p − w = V/(1 + eᵖ), on the side p ≥ 0 to which a symmetry maps every w."""
        mirrored = w < -V / 2
        w = np.where(mirrored, -w - V, w)
        log_v = np.log(V)
        x = log_v - w
        soft = np.maximum(x, 0) + np.log1p(np.exp(-np.minimum(np.abs(x), 40)))
        lambert = soft * (1 - np.log1p(soft) / (2 + soft))  # W(eˣ) to 2%, which solves p − w = V/eᵖ
        p = np.where(lambert > 1, log_v - np.log(lambert), w + lambert)
        for _ in range(3):  # Halley's method triples the digits of a start that is within ln 2
            g = 1 / (1 + np.exp(np.minimum(p, 300)))
            bend = V * g * (1 - g)
            step = (p - w - V * g) / (1 + bend)
            p = p - step / (1 + step * (0.5 - g) * bend / (1 + bend))
        return np.where(mirrored, -p, p)
