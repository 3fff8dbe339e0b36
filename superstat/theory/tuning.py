"""The best hyperparameters at each α."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache, partial
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.optimize import minimize, minimize_scalar

from superstat._base import Array, ConvergenceError, Frame, Mask, instance, reals
from superstat.contracts import ContractError
from superstat.methods import Method
from superstat.model import Model
from superstat.theory._records import Setting
from superstat.theory.generalization import follows_plain_rule
from superstat.theory.parts.scores import ChannelScore
from superstat.theory.prediction import Prediction, predict

BOUND = 60.0  # the search covers each parameter from exp(−BOUND) to exp(BOUND)
EXTREME = 15.0  # a parameter beyond exp(±EXTREME) may be too much for a reader's part
TIE = 1e-10  # errors this close, relatively, count as equal
FLAT = 1e-6  # and these are too close to show which way a valley lies
RIVAL = 0.1  # a valley whose grid point is higher than the best by this, relatively, cannot catch up
ACCURACY = {True: 1e-12, False: 1e-9}  # of the error: if the equations are linear, and if they are not
NUDGE = 0.1  # in ln of a parameter: the step to the neighbours that the optimum must stand out from
# The score is ln of the error. An error of 0 or inf scores ∓EDGE, and these two cases are worse still.
EDGE, FORBIDDEN, UNSOLVED = 690.0, 695.0, 700.0


@dataclass(frozen=True, eq=False, repr=False)
class Tuned(Prediction):
    """What :func:`tune` returns: a :class:`Prediction` at the best parameters for each α.

    Attributes
    ----------
    params
        The best values of each tuned parameter, by name.
    lam
        Those of ``lam``.
    methods
        The best method for each α. ``method`` is the family.
    determined
        False at an α where the error is too flat to tell the best parameters. Those given still have the
        least error, to rounding, but so do others. :func:`tune` then warns.
    """

    params: dict[str, Array]
    methods: tuple[Method, ...]
    determined: Mask

    @property
    def lam(self) -> Array:
        if "lam" not in self.params:
            raise AttributeError(f"lam was not tuned: see params, which has {', '.join(self.params)}")
        return self.params["lam"]

    def _at(self, alpha: Array) -> tuple[dict[str, Array], tuple[Method, ...]]:
        """The best parameters and methods at some of the values of α."""
        matches = np.isclose(alpha[:, None], self.alpha, rtol=1e-9, atol=0)
        if (untuned := alpha[~matches.any(axis=1)]).size:
            raise ValueError(f"alpha must be among the values that were tuned, got {untuned[0]:g}")
        at = matches.argmax(axis=1)
        return {name: x[at] for name, x in self.params.items()}, tuple(self.methods[k] for k in at)

    def _pieces(self) -> list[tuple[Method, Array]]:
        return list(zip(self.methods, self.alpha[:, None], strict=True))

    def _summary(self) -> Frame:
        doubts = {} if self.determined.all() else {"determined": self.determined}
        return super()._summary().assign(**self.params, **doubts)

    def _title(self) -> str:
        return f"Tuned {type(self.methods[0]).__name__} on {self.model}"


def tune(
    model: Model,
    family: Callable[..., Method],
    alpha: ArrayLike,
    *,
    metric: str = "mse",
    over: Sequence[str] = ("lam",),
) -> Tuned:
    """Predict at the parameters that give the least error, at each α.

    The error can have several valleys, so a wide logarithmic grid is scanned before the best ones are
    refined. Where θ̂ = 0 is best, ``lam`` is ``inf``; where no penalty is best, it is 0. Where the error is
    too flat to tell, there is a ``RuntimeWarning``, and ``determined`` is False.

    Parameters
    ----------
    model, alpha
        As in :func:`predict`.
    family
        A function from positive parameters, passed by name, to a method, such as ``Lasso``.
    metric
        ``"mse"`` or ``"test_error"``.
    over
        The names of one, two or three parameters.

    Returns
    -------
    :class:`Tuned`, a prediction that also holds the best parameters for each α.

    Examples
    --------
    >>> import superstat as ss
    >>> ss.tune(ss.Model(ss.InverseGamma(3), ss.Linear(0.1)), ss.Ridge, alpha=[0.5, 2]).lam.round(4)
    array([0.1, 0.1])
    """
    instance("model", model, Model, "Model(InverseGamma(3), Linear(0.1))")
    alpha, over = reals("alpha", alpha), tuple(np.atleast_1d(over).tolist())
    if metric not in ("mse", "test_error"):
        raise ValueError(f"metric must be 'mse' or 'test_error', got {metric!r}")
    if not (all(isinstance(name, str) for name in over) and 1 <= len(set(over)) == len(over) <= 3):
        raise ValueError(f"over must name one, two or three different parameters, got {over}")
    if not callable(family):
        raise TypeError(f"family must be a function that gives a method, such as Lasso, got {family!r}")

    def method(point: ArrayLike) -> Method:
        try:
            return family(**dict(zip(over, np.exp(point).tolist(), strict=True)))
        except TypeError as error:
            raise TypeError(f"family must take the parameters in over, {over}, by name: {error}") from error

    # Under additive noise the plain rule's test error is a constant plus E Δ times an error, which has the
    # same optimum, and is finite even if E Δ is not.
    first = method(np.zeros(len(over)))
    shortcut = metric == "test_error" and ChannelScore(model.channel).additive
    measure = "_error" if shortcut and follows_plain_rule(model, first) else metric

    def score(point: ArrayLike, alpha: Array) -> Array:
        """ln of the error, and NaN at a point with no solution."""
        try:
            student = method(point)
        except ValueError:  # outside the family's range
            return np.full(alpha.size, FORBIDDEN)
        # A reader's formulas need not survive the extremes that the search tries by itself, such as inf.
        extreme = [ContractError] if np.abs(point).max() > EXTREME else []
        with suppress(ConvergenceError, *extreme), np.errstate(divide="ignore"):
            return np.log(getattr(predict(model, student, alpha), measure)).clip(-EDGE, EDGE)
        if alpha.size == 1:
            return np.array([np.nan])
        return np.concatenate([score(point, half) for half in np.array_split(alpha, 2)])  # which α failed?

    grid, table = _scan(score, alpha, len(over))
    searches = [(partial(score, alpha=x[None]), grid, table[..., i]) for i, x in enumerate(alpha)]
    setting, points = Setting.of(model, first), np.array([_best(*search) for search in searches])
    if (failed := np.isnan(points[:, 0])).any():
        raise setting.failure(alpha[failed], "the best parameters are out of reach")
    methods = tuple(method(point) for point in points)
    best = [predict(model, *pair) for pair in zip(methods, alpha, strict=True)]
    columns = {f.name: [getattr(x, f.name) for x in best] for f in fields(Prediction)[2:]}
    arrays = {name: None if x[0] is None else np.concatenate(x) for name, x in columns.items()}
    params = dict(zip(over, np.exp(points.T), strict=True))
    determined = np.array([_determined(setting, points[i], *search) for i, search in enumerate(searches)])
    if not determined.all():
        where = ", ".join(f"{x:g}" for x in alpha[~determined][:5]) + ", ..." * bool(np.sum(~determined) > 5)
        warnings.warn(
            f"the error is too flat to tell the best {' and '.join(over)} at alpha = {where}: "
            "the least error is right, but other values give it too",
            RuntimeWarning,
            stacklevel=2,
        )
    return Tuned(model, family, **arrays, params=params, methods=methods, determined=determined)  # type: ignore[arg-type]


def _determined(
    setting: Setting, point: Array, score: Callable[..., Array], grid: Array, table: Array
) -> bool:
    """Whether the best parameters stand out from their neighbours by more than the error's own accuracy."""
    least, visible = score(point)[0], ACCURACY[setting.linear]
    if point.size == 1 and np.isinf(point[0]):
        # If 0 or inf is truly best, the error leaves it linearly, or faster than any power. If it leaves as
        # a square, that is the side of a valley whose bottom is too shallow to see.
        inward = slice(None, None, 1 if point[0] < 0 else -1)
        logs, rise = grid[inward, 0], table[inward] - least
        seen = np.flatnonzero(rise > 100 * visible)[:2]
        if least == -EDGE or setting.noiseless or seen.size < 2:
            return bool(least == -EDGE or seen.size)
        power = abs(np.diff(np.log(rise[seen]))[0] / np.diff(logs[seen])[0])
        return not np.isclose(power, 2, rtol=0.2)
    steps = NUDGE * np.eye(point.size)[np.isfinite(point)]
    down, up = (np.array([score(point + side * step)[0] for step in steps]) - least for side in (-1, 1))
    # The parabola through the three errors must have its bottom within a fifth of a step of the point.
    return bool(np.all((down + up > visible) & (np.abs(up - down) / 2 < (down + up) / 5)))


def _scan(score: Callable[..., Array], alpha: Array, count: int) -> tuple[Array, Array]:
    """Score a grid for every α at once. Its steps widen away from 1, and it grows as the errors ask."""
    axis = (3 * np.sinh(np.linspace(-1.7, 1.5, {1: 19, 2: 8, 3: 5}[count]))).tolist()
    scored = cache(partial(score, alpha=alpha))
    while True:
        points, shape = list(product(axis, repeat=count)), [len(axis)] * count
        table = np.reshape([scored(point) for point in points], (*shape, -1))
        low, above, third, below, high = (table[(i,) * count] for i in (0, 1, 2, -2, -1))
        least = np.fmin.reduce(table.reshape(-1, alpha.size))
        flat = np.abs(low - high) < FLAT  # the model's scale lies outside the grid
        # While the strongest penalty wins, a valley may hide below, until the error has settled there.
        unsettled = np.ptp([low, above, third], axis=0) > np.abs(low - high) / 20
        hidden = (high < least + TIE) & unsettled & (low < high + 5)  # e⁵ times worse is past any valley
        down = axis[0] > -BOUND and np.any(flat | hidden | (count == 1) & (low < above - TIE))
        up = axis[-1] < BOUND and np.any(flat | (count == 1) & (high < below - TIE))
        if not (down or up):
            return np.reshape(points, (*shape, count)), table
        step = 3 * count**2
        axis = [axis[0] - step] * bool(down) + axis + [axis[-1] + step] * bool(up)


def _best(score: Callable[..., Array], grid: Array, table: Array) -> Array:
    """Refine the lowest valleys of the grid, then see whether 0 or ``inf`` does as well.

    The result is NaN if the optimum could lie among points that have no solution, or beyond the search.
    """

    def value(point: ArrayLike) -> float:
        return float(np.nan_to_num(score(np.atleast_1d(point))[0], nan=UNSOLVED))

    table = np.nan_to_num(table, nan=UNSOLVED)
    lowest = np.argwhere((table == minimum_filter(table, 3, mode="nearest")) & (table < UNSOLVED))
    valleys = sorted(map(tuple, lowest), key=table.__getitem__)
    if not valleys:
        return np.full(grid.shape[-1], np.nan)
    # A plateau is one valley. Only the three deepest are refined.
    depths = np.array([table[i] for i in valleys])
    rivals = np.flatnonzero((np.diff(depths, prepend=-np.inf) > FLAT / 10) & (depths < depths[0] + RIVAL))[:3]
    least, point = min((_descend(value, grid, table, valleys[i]) for i in rivals), key=lambda pair: pair[0])
    for axis, end in product(range(point.size), (np.inf, -np.inf)):
        trial = np.where(np.arange(point.size) == axis, end, point)
        worth_trying = np.isfinite(point[axis]) and (end > 0 or point[axis] < -4)  # 0 is slow to solve
        if worth_trying and (limit := value(trial)) <= least + TIE:
            least, point = limit, trial
    unseen = maximum_filter(table, 3)[valleys[0]] == UNSOLVED or np.abs(point).min() >= BOUND
    return point * np.nan if unseen and np.isfinite(point).all() else point


def _descend(value: Callable[..., float], grid: Array, table: Array, index: tuple) -> tuple[float, Array]:
    start = grid[index]
    if start.size > 1:
        simplex = np.vstack([start, start + 0.8 * np.eye(start.size)])
        options = {"initial_simplex": simplex, "xatol": np.inf, "fatol": ACCURACY[False], "maxfev": 1000}
        bounds = [(-2 * BOUND, 2 * BOUND)] * start.size
        found = minimize(value, start, method="Nelder-Mead", bounds=bounds, options=options)
    elif 0 < index[0] < len(grid) - 1 and np.ptp(table[index[0] - 1 : index[0] + 2]) > TIE:
        found = minimize_scalar(value, bounds=grid[[index[0] - 1, index[0] + 1], 0], options={"xatol": FLAT})
    else:
        return table[index], start
    if not found.success:
        raise ConvergenceError(f"the search for the best parameters did not settle near {np.exp(found.x)}")
    return (found.fun, np.atleast_1d(found.x)) if found.fun < table[index] else (table[index], start)
