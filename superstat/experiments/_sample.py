"""Random instances. Every stored result depends on the order of the draws here."""

from dataclasses import dataclass, field

import numpy as np

from superstat._base import Array, Frame, Tabular, frame, instance, integer
from superstat.experiments._machine import require_memory
from superstat.model import Model

_BLOCK = 2048  # parts draw whole blocks, so that more rows keep the earlier ones however a part draws


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Tabular):
    """One instance of a model.

    It holds the covariates ``X`` (n × d), their labels ``y``, the teacher's weights ``theta``, and each
    row's Δ in ``scales``.
    """

    model: Model
    X: Array
    y: Array
    theta: Array
    scales: Array
    method: None = field(default=None, init=False)

    def to_frame(self) -> Frame:
        """One row for each example: its label, its Δ and its covariates."""
        return frame({"y": self.y, "scale": self.scales} | {f"x{j}": x for j, x in enumerate(self.X.T)})

    def _summary(self) -> Frame:
        return frame({"y": self.y, "scale": self.scales})

    def _title(self) -> str:
        return "Sample of {} rows and {} columns from {}".format(*self.X.shape, self.model)


@dataclass(frozen=True)
class Streams:
    """The random numbers of one trial. Each use has its own stream, which starts afresh for every model."""

    seed: int
    trial: int
    held_out: bool = False

    def rng(self, use: str) -> np.random.Generator:
        index = ("teacher", "rows", "scales", "labels", "estimator").index(use)
        key = (self.trial, index, self.held_out and use != "teacher")
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=tuple(map(int, key))))

    def gaussian_rows(self, n: int, d: int) -> Array:
        """Return the standard Gaussian matrix Z that all models share."""
        return self.rng("rows").standard_normal((n, d))

    def dress(self, model: Model, Z: Array) -> tuple[Array, Array, Array]:
        """Return the teacher, the scales and the labels that a model gives to the rows of Z."""
        n, d = Z.shape
        blocks = -(-n // _BLOCK)
        theta = model.prior.sample(d, self.rng("teacher"))
        rng = self.rng("scales")
        with np.errstate(divide="ignore", over="ignore"):  # refused below
            scales = np.array([model.scale.sample(_BLOCK, rng) for _ in range(blocks)], dtype=float)
        if not 0 <= scales.flat[:n].min() <= scales.flat[:n].max() < 1e200:
            raise ValueError(f"scale must draw each Δ in [0, 1e200), but {model.scale} does not")
        z = np.zeros_like(scales)
        z.flat[:n] = np.sqrt(scales.flat[:n]) * (Z @ (columns(model, d) * theta))
        rng = self.rng("labels")
        y = [model.channel.sample(*block, rng) for block in zip(z, scales, strict=True)]
        return theta, scales.flat[:n], np.array(y, dtype=float).flat[:n]

    def sample(self, model: Model, n: int, d: int) -> Sample:
        X = self.gaussian_rows(n, d)
        theta, scales, y = self.dress(model, X)
        X *= np.sqrt(scales)[:, None]
        X *= columns(model, d)
        return Sample(model, X, y, theta, scales)


def columns(model: Model, d: int) -> Array:
    """Return the factors √(Λ/d) of the columns."""
    return np.sqrt(model.eigenvalues(d) / d)


def sample(model: Model, n: int, d: int, seed: int = 0, *, trial: int = 0) -> Sample:
    """Draw a teacher with d weights, and n labelled rows x = √(Δ/d)·Λ^½·z.

    The instance is the one that :func:`simulate` uses in this ``trial``, with this ``seed``. More rows keep
    the earlier ones, and models drawn with one seed share z.

    Returns
    -------
    :class:`Sample`, with ``X``, ``y`` and the teacher ``theta``.

    Examples
    --------
    >>> import superstat as ss
    >>> data = ss.sample(ss.Model(ss.InverseGamma(3), ss.Linear(0)), n=50, d=10, seed=0)
    >>> data.X.shape, np.allclose(data.y, data.X @ data.theta)
    ((50, 10), True)
    """
    instance("model", model, Model, "Model(InverseGamma(3), Linear(0.1))")
    n, d = integer("n", n, 1), integer("d", d, 1)
    streams = Streams(integer("seed", seed, 0), integer("trial", trial, 0))
    require_memory(8 * n * (d + 8) + 32 * d, f"n = {n} rows of d = {d}")
    return streams.sample(model, n, d)
