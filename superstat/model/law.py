"""What a law of the scale Δ is, and how to average over one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from superstat._base import Array, ConvergenceError, Part, reals
from superstat.model._quadrature import LOG_CAP, Profile, compress, extent, grid, integrate


class Law(Part, ABC):
    """The law ρ(Δ) of a positive scale.

    A new law defines :meth:`pdf` and :meth:`sample`, and gets its averages from this class. If its density
    jumps at the ends of a range, it sets ``support``. If it has a power-law tail, it sets ``tail``. If
    some values have a probability of their own, it sets ``point_masses``, and :meth:`pdf` holds the rest.

    Attributes
    ----------
    support
        The range of Δ, inside which the density is smooth.
    tail
        (a, c) if P(Δ > x) tends to c·x⁻ᵃ, and None for a lighter tail.
    point_masses
        {value: probability}. A law that has nothing else needs no :meth:`pdf`.
    """

    # A subclass may give these as values or as properties, which only the type Any allows.
    support: Any = (0.0, np.inf)
    tail: Any = None
    point_masses: Any = MappingProxyType({})
    _cuts: tuple[float, ...] = ()

    def pdf(self, x: Array) -> Array:
        """The density at an array of Δ. Point masses, if any, are not in it."""
        return np.zeros(np.shape(x))

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Draw n values of Δ."""

    @property
    def mean(self) -> float:
        """E Δ, which may be ``inf``."""
        return self.moment(1)

    def moment(self, k: float) -> float:
        """E Δᵏ, which may be ``inf``."""
        return np.inf if self.tail and k >= self.tail[0] else self.expect(lambda x: x**k)

    def expect(self, f: Callable[[Array], ArrayLike]) -> float:
        """E f(Δ), by adaptive quadrature and with no cut-off.

        Examples
        --------
        >>> import superstat as ss
        >>> round(ss.InverseGamma(3, b=2).expect(lambda x: x), 12)
        1.0
        """
        try:
            with np.errstate(all="ignore"):
                f(np.ones(2))
        except (TypeError, ValueError):  # it takes one number at a time
            f = np.vectorize(f, otypes=[float])
        values, weights = self._atoms
        total = np.sum(weights * np.asarray(f(values))) if values.size else 0.0
        if self._profile is not None:
            total += self._integrate(f, self._profile)
        if np.isnan(total):
            raise ValueError(f"f must have an average under {self}, but it gave NaN")
        return float(total)

    def rule(self, low: float, high: float, digits: float = 14, growth: float = 2) -> tuple[Array, Array]:
        """Nodes and weights for the averages that the solvers need.

        They give ``digits`` digits of E f(Δ) if f is smooth in ln Δ, bends only within [low, high],
        and from the law's peak outward grows no faster than Δ^±``growth``, and not at all past that range.
        """
        low, high = (math.log(min(1e100, max(1e-100, x))) for x in (low, high))
        key = ((4 * math.floor(low / 4), 2 * math.ceil(high / 2)), digits, growth)
        if key not in self._rules:
            self._rules[key] = self._new_rule(*key)
        return self._rules[key]

    def _cut_at(self, cuts: tuple[float, ...]) -> "Law":
        """The same law, with rules for an f that may change abruptly at these values of ln Δ."""
        other = copy(self)
        vars(other)["_cuts"] = cuts
        return other

    def _noise_rule(self, low: float, log_high: float) -> tuple[Array, Array]:
        """A rule over a Gaussian's variance, given a draw whose square is up to exp(log_high)."""
        if (key := ("digits", log_high)) not in self._rules:
            # Under a light tail an outlier pins the variance to a narrow range, which needs close nodes.
            u = np.linspace(min(self._profile.centre if self._profile else 0, log_high - 1), log_high, 200)
            with np.errstate(all="ignore"):
                fall = -np.gradient(self._log_density(u), u) if self._profile else 0 * u
                curvature = (np.gradient(fall, u) + fall)[np.exp(log_high - u) > fall]
            self._rules[key] = float(np.clip(4.5 * np.sqrt(np.nanmax(curvature, initial=0)), 9, 290))
        return self.rule(low, np.exp(log_high), self._rules[key], growth=100)

    @cached_property
    def _rules(self) -> dict[Any, Any]:
        return {}

    def _new_rule(self, reach: tuple[float, float], digits: float, growth: float) -> tuple[Array, Array]:
        nodes, weights = compress(*self._atoms, digits, self._cuts)
        profile = self._profile
        if profile is None:
            return nodes, weights
        if abs(profile.centre) > LOG_CAP - 50:
            raise ValueError(f"the typical Δ must be between 1e-78 and 1e78, but is not for {self}")
        for refinement in (1, 2, 4, 8):  # until the rule gets the total mass right
            u, du = grid(profile, self._span, reach, digits * refinement, self._cuts)
            mass = du * np.exp(self._log_density(u))
            if abs(mass.sum() / profile.mass - 1) < max(10.0**-digits, 1e-14 / profile.width, 1e-11):
                break
        else:
            raise ConvergenceError(
                f"the pdf of {self} must be smooth inside its support and integrate to 1, "
                f"but its sum is {mass.sum() / profile.mass:.12g}"
            )
        mass *= profile.mass / mass.sum()
        # Drop the nodes that stay negligible however f weights them. ``gain`` bounds ln f there, relative to
        # the peak: f grows as a power up to the end of its reach, and never faster than the density falls.
        within = np.clip(u, min(reach[0], profile.centre), max(reach[1], profile.centre))
        gain = np.maximum(growth * (within - profile.centre), min(growth, 3) * (profile.centre - within))
        gain = np.minimum(gain, np.maximum(np.log(profile.mass) - self._log_density(within), 0))
        keep = mass * np.exp(np.minimum(gain, 690)) > profile.mass * 10.0 ** -(digits + 1.5)
        u = np.clip(u[keep], -LOG_CAP, LOG_CAP)
        return np.concatenate([nodes, np.exp(u)]), np.concatenate([weights, mass[keep]])

    @cached_property
    def _atoms(self) -> tuple[Array, Array]:
        """The point masses: their sorted values and their probabilities."""
        masses = self.point_masses
        if not isinstance(masses, Mapping):
            raise TypeError(f"point_masses must be a dictionary {{value: probability}}, got {masses!r:.60}")
        if not masses:
            return np.empty(0), np.empty(0)
        values = reals("each value in point_masses", list(masses))
        weights = reals("each probability in point_masses", list(masses.values()), "[0, inf)")
        if weights.sum() > 1 + 1e-9:
            raise ValueError(f"the point_masses of {self} must add up to at most 1, got {weights.sum():g}")
        order = np.argsort(values)
        order = order[weights[order] > 0]
        return values[order], weights[order]

    def _log_density(self, u: Array) -> Array:
        """The logarithm of the density of u = ln Δ."""
        with np.errstate(all="ignore"):
            density = self.pdf(np.exp(np.clip(u, -LOG_CAP, LOG_CAP)))
            return np.where((np.abs(u) <= LOG_CAP) & (density > 0), np.log(density) + u, -np.inf)

    @cached_property
    def _profile(self) -> Profile | None:
        """Where the density lives, or None if there are only point masses."""
        mass = 1 - self._atoms[1].sum()
        if mass < 1e-9:
            return None
        with np.errstate(divide="ignore"):
            ends = np.log(self.support)
        u = np.linspace(max(ends[0], -LOG_CAP), min(ends[1], LOG_CAP), 200_001)[1:-1]
        log_density = self._log_density(u)
        if not np.isfinite(log_density.max()):
            raise ValueError(
                f"the pdf of {self} must be finite, and positive somewhere in its support, "
                "unless its point_masses add up to 1"
            )
        width = 0.4 * mass / np.exp(log_density.max())
        return Profile(u[log_density.argmax()], width, ends=(ends[0], ends[1]), mass=mass)

    @cached_property
    def _span(self) -> tuple[float, float]:
        assert self._profile is not None
        return extent(self._log_density, self._profile)

    def _integrate(self, f: Callable[[Array], ArrayLike], profile: Profile) -> float:
        def integrand(u: Array) -> Array:
            with np.errstate(all="ignore"):
                density = np.exp(self._log_density(u))
                return np.where(density > 0, density * np.asarray(f(np.exp(u))), 0.0)

        def terms(u: Array, du: Array, _: object) -> Array:
            return du * integrand(u.ravel()).reshape(1, *u.shape)

        start, stop = np.clip(self._span, -LOG_CAP, LOG_CAP)
        near = np.clip(profile.centre + profile.width * np.arange(-8, 9), start, stop)
        edges = np.union1d(np.linspace(start, stop, 200), near)[None]
        with np.errstate(all="ignore"):
            total = integrate(terms, edges, np.zeros(1, int), np.ones(1), digits=16, jumps=True).item()
        for end, inward in ((-LOG_CAP, 8), (LOG_CAP, -8)):  # what is left out there is a geometric series
            outer, inner = integrand(np.array([end, end + inward]))
            if end in (start, stop) and outer != 0:
                rate = np.log(inner / outer) / 8 if np.isfinite(outer) else 0
                total += outer / rate if rate > 1e-9 else outer * np.inf
        return total

    def __getstate__(self) -> dict[str, Any]:
        # Leave out all that is cached: equal laws then pickle alike, and a copy can be cut elsewhere.
        cached = {name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}
