"""Laws of the scale Δ that are made from another law, or from data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from superstat._base import Array, real, reals, within
from superstat.model._quadrature import Profile
from superstat.model.law import Law
from superstat.model.scipy_law import as_law


@dataclass(frozen=True)
class Truncated(Law):
    """``law``, given that Δ ≤ ``upper``."""

    law: Law
    upper: float = within("(0, 1e90]")

    def __post_init__(self) -> None:
        object.__setattr__(self, "law", as_law("law", self.law, "InverseGamma(0.5)"))
        super().__post_init__()
        if self._mass < 1e-4:
            raise ValueError(f"upper must keep at least 0.01% of {self.law}, got {self.upper}")

    @cached_property
    def _mass(self) -> float:
        return self.law.expect(lambda x: x <= self.upper)

    @property
    def support(self) -> tuple[float, float]:
        return self.law.support[0], min(self.law.support[1], self.upper)

    @property
    def point_masses(self) -> dict[float, float]:
        return {x: mass / self._mass for x, mass in self.law.point_masses.items() if x <= self.upper}

    @cached_property
    def _profile(self) -> Profile | None:
        whole, end, mass = self.law._profile, np.log(self.upper), 1 - self._atoms[1].sum()
        if whole is None or mass < 1e-14:
            return None
        centre = min(whole.centre, end)
        width = min(whole.width, 0.4 * mass / np.exp(self._log_density(np.array(centre))))
        return Profile(centre, width, whole.straight, (whole.ends[0], min(whole.ends[1], end)), mass)

    def _log_density(self, u: Array) -> Array:
        return self.law._log_density(u) - np.log(self._mass)

    def pdf(self, x: Array) -> Array:
        return np.where(np.asarray(x) <= self.upper, self.law.pdf(x) / self._mass, 0.0)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        kept, count = [np.empty(0)], 0
        while count < n:
            draws = self.law.sample(4096, rng)  # a fixed size, so that more draws keep the earlier ones
            kept.append(draws[draws <= self.upper])
            count += kept[-1].size
        return np.concatenate(kept)[:n]


@dataclass(frozen=True)
class Contaminated(Law):
    """Δ comes from ``law`` with probability ``fraction``, and is 1 otherwise."""

    fraction: float
    law: Law

    def __post_init__(self) -> None:
        object.__setattr__(self, "fraction", real("fraction", self.fraction, "[0, 1]"))
        object.__setattr__(self, "law", as_law("law", self.law, "InverseGamma(0.8)"))

    @property
    def tail(self) -> tuple[float, float] | None:
        tail = self.law.tail
        return (tail[0], self.fraction * tail[1]) if tail and self.fraction else None

    @property
    def point_masses(self) -> dict[float, float]:
        masses = {value: self.fraction * mass for value, mass in self.law.point_masses.items()}
        return masses | {1.0: masses.get(1.0, 0) + 1 - self.fraction}

    @cached_property
    def _profile(self) -> Profile | None:
        whole = self.law._profile
        return whole._replace(mass=self.fraction * whole.mass) if whole and self.fraction else None

    def _log_density(self, u: Array) -> Array:
        return self.law._log_density(u) + np.log(self.fraction)

    def moment(self, k: float) -> float:
        return 1 - self.fraction + self.fraction * self.law.moment(k) if self.fraction else 1.0

    def pdf(self, x: Array) -> Array:
        return self.fraction * self.law.pdf(x)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        chooser, source = rng.spawn(2)  # two streams, so that more draws keep the earlier ones
        return np.where(chooser.random(n) < self.fraction, self.law.sample(n, source), 1.0)


@dataclass(frozen=True, init=False, repr=False)
class Empirical(Law):
    """Δ is one of ``samples``, each as likely as another."""

    samples: tuple[float, ...]

    def __init__(self, samples: ArrayLike) -> None:
        object.__setattr__(self, "samples", tuple(reals("samples", samples).tolist()))

    def __repr__(self) -> str:
        return f"Empirical(<{len(self.samples)} samples>)"

    @property
    def point_masses(self) -> dict[float, float]:
        values, counts = np.unique(self.samples, return_counts=True)
        return dict(zip(values.tolist(), (counts / len(self.samples)).tolist(), strict=True))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.choice(self._atoms[0], n, p=self._atoms[1])
