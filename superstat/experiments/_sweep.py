"""Learning curves measured over many trials."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from superstat._base import Array, instance, integer, reals
from superstat.algorithms import Data, Design, minimizers, posterior_means
from superstat.contracts import verify
from superstat.experiments._cache import Cache
from superstat.experiments._estimators import check_estimator, fit_estimator
from superstat.experiments._machine import one_thread, progress, require_memory
from superstat.experiments._sample import Streams, columns
from superstat.experiments._simulation import Measures, Simulation, measure
from superstat.methods import ERM, Method, PosteriorMean
from superstat.model import Model
from superstat.theory import Tuned

_LONG = 10**8  # a trial whose matrices have so many entries in all takes a second or more
_TOLERANCE = 1e-7  # a measured error then has six digits or more, of which its standard error leaves three
_VECTORS = 16  # of length n, and as many of length d, that one fit holds
_SMALL = 2**22  # entries that are never worth saving


class Work(NamedTuple):
    """All that a sweep's trials have in common. The ``sizes`` are rising numbers of rows."""

    models: Sequence[Model]
    method: Any
    sizes: Sequence[int]
    d: int
    seed: int

    def __str__(self) -> str:
        return f"d = {self.d} and alpha = {self.sizes[-1] / self.d:g}"


def simulate(
    model: Any,
    method: Any = None,
    alpha: ArrayLike | None = None,
    *,
    d: int,
    trials: int,
    seed: int = 0,
    n_jobs: int = 1,
    cache: str | os.PathLike[str] | None = None,
) -> Simulation:
    """Measure a learning curve: draw instances of a model, learn from each, and compare with the teacher.

    Every fit is certified, and no instance is dropped. Within a trial, a larger α adds rows to those of a
    smaller one, so the points of a curve are correlated.

    Parameters
    ----------
    model
        What to draw from. Or the result of :func:`tune` alone, which holds a model, methods and α.
    method
        A posterior mean, found by :func:`gamp`; a risk, minimised by :func:`minimize_risk`; any
        scikit-learn estimator; or the result of :func:`tune`, which gives each α its own method.
    alpha
        The ratios n/d. After :func:`tune` they must be among its own, and are all of those by default.
    d, trials
        The number of columns, and of independent instances at each α. More trials keep the earlier ones.
    seed
        It fixes the instances. Any number of workers then gives the same bits, except with Apple's
        Accelerate, whose threads cannot be limited.
    n_jobs
        The number of joblib workers, each on one thread; -1 uses every core.
    cache
        A folder that keeps finished trials, so that interrupted work resumes. By default it is the
        environment variable ``SUPERSTAT_CACHE``, and nothing is kept if that is not set.

    Returns
    -------
    :class:`Simulation`, with the errors of every trial at each α.

    Examples
    --------
    >>> import superstat as ss
    >>> model = ss.Model(ss.InverseGamma(3), ss.Linear(0.1))
    >>> ss.simulate(model, ss.BayesOptimal(), alpha=[0.5, 2], d=200, trials=10).mean.round(1)
    array([0.6, 0.1])
    >>> ss.simulate(ss.tune(model, ss.Ridge, [0.5, 2]), d=200, trials=10).mean.round(1)
    array([0.6, 0.1])
    """
    if isinstance(model, Tuned) and method is None:
        model, method = model.model, model
    instance("model", model, Model, "Model(InverseGamma(3), Linear(0.1))")
    return sweep([model], method, alpha, d=d, trials=trials, seed=seed, n_jobs=n_jobs, cache=cache)[0]


def sweep(
    models: Iterable[Model],
    method: Any,
    alpha: ArrayLike | None = None,
    *,
    d: int,
    trials: int,
    seed: int = 0,
    n_jobs: int = 1,
    cache: str | os.PathLike[str] | None = None,
) -> list[Simulation]:
    """Run :func:`simulate` on several models, with the same results, but several times faster.

    The models share each trial's Gaussian matrix and its products, so their curves are correlated.

    Returns
    -------
    A list with a :class:`Simulation` for each model.

    Examples
    --------
    >>> import superstat as ss
    >>> models = [ss.Model(ss.InverseGamma(a), ss.Linear(0.1)) for a in (1.1, 3)]
    >>> [runs.mean.round(1) for runs in ss.sweep(models, ss.Ridge(0.1), alpha=2, d=200, trials=10)]
    [array([0.3]), array([0.1])]
    """
    tuned = isinstance(method, Tuned)
    if alpha is None and not tuned:
        raise TypeError("alpha must be given, unless the method is a result of tune")
    alpha = reals("alpha", method.alpha if alpha is None else alpha)
    params, methods = method._at(alpha) if tuned else ({}, (method,) * len(alpha))
    models = _checked_models(models, methods[0])
    d, trials, seed = integer("d", d, 1), integer("trials", trials, 1), integer("seed", seed, 0)
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a positive integer, or -1 for every core, got {n_jobs!r}")
    rows = [round(min(ratio * d, 1e30)) for ratio in alpha.tolist()]
    if min(rows) < 1:
        raise ValueError(f"alpha must be above 0.5/d = {0.5 / d:g}, to give a row, got {alpha.min()}")
    require_memory(24 * len(models) * len(rows) * len(Measures._fields) * trials, f"{trials} trials")

    # A tuned result has a method of its own for each α. The seed gives them all the same draws.
    parts = [(best, [n]) for best, n in zip(methods, rows, strict=True)] if tuned else [(method, rows)]
    tables = []
    for student, wanted in parts:
        sizes = sorted(set(wanted))
        table = _run_trials(Work(models, student, sizes, d, seed), trials, n_jobs, cache)
        tables.append(table[:, :, np.searchsorted(sizes, wanted)])
    family, results = method.method if tuned else method, []
    for model, table in zip(models, np.concatenate(tables, axis=2), strict=True):
        found = Measures(*table)
        train_loss = found.train_loss if isinstance(methods[0], ERM) else None
        shown = found.errors, found.m, found.q, found.nonzero, train_loss
        results.append(Simulation(model, family, alpha, d, *shown, methods, params, found))
    return results


def _checked_models(models: Any, method: Any) -> list[Model]:
    if not isinstance(models, Iterable):
        raise TypeError(f"models must be a list of models (simulate takes a single one), got {models!r:.60}")
    if not (models := list(models)):
        raise ValueError("models must hold at least one model, got none")
    for model in models:
        instance("each of models", model, Model, "Model(InverseGamma(3), Linear(0.1))")
        if isinstance(method, Method):
            method.check(model)
        else:
            check_estimator(method, model)
    # A fast path, or the formula for the test error, trusts what a part says of itself.
    parts = [part for model in models for part in (model.scale, model.channel, model.prior)]
    verify(*parts, *(method.student(models[0]) if isinstance(method, Method) else ()))
    return models


def _run_trials(work: Work, trials: int, n_jobs: int, cache: Any) -> Array:
    """Return models × measures × sizes × trials, from the cache or from workers whose results it stores."""
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend

    (models, method, sizes, d, _), store = work, Cache(cache, *work)
    results = {trial: found for trial in range(trials) if (found := store.read(trial)) is not None}
    if missing := [trial for trial in range(trials) if trial not in results]:
        # A trial checks its own memory where it runs, but cannot know of those that start beside it.
        if n_jobs != 1 and (workers := min(effective_n_jobs(n_jobs), len(missing))) > 1:
            require_memory(workers * trial_bytes(sizes[-1], d, method), f"{work} on {workers} workers")
        tasks = (delayed(run_trial)(work, trial) for trial in missing)
        bar = progress(trials, len(results), long=len(models) * sum(sizes) * d > _LONG)
        streaming = get_active_backend()[0].supports_return_generator  # multiprocessing's is not
        parallel = Parallel(n_jobs, return_as="generator_unordered" if streaming else "list")
        with bar, one_thread(new_libraries=not isinstance(method, Method)):  # for workers that are threads
            for trial, found in parallel(tasks):
                store.write(trial, found)
                results[trial] = found
                bar.update()
    shape = (len(models), len(sizes), len(Measures._fields))
    return np.stack([results[trial].reshape(shape).swapaxes(1, 2) for trial in range(trials)], axis=-1)


def trial_bytes(n: int, d: int, method: Any) -> int:
    """Bound a trial's memory: Z in two precisions, the fits in progress, and Newton's matrices."""
    if not isinstance(method, Method):
        return 8 * 4 * max(n, 4 * d) * (d + 8)
    return 8 * (3 * n * d // 2 + max(n * d, _SMALL, _VECTORS * (n + d)) + min(d * d, 3 * n * d) + 2**19)


def run_trial(work: Work, trial: int) -> tuple[int, Array]:
    """Return the trial's number, and its measures in one row: model by model, size by size."""
    models, method, sizes, d, seed = work
    require_memory(trial_bytes(sizes[-1], d, method), str(work))
    learn = _fit if isinstance(method, Method) else fit_estimator
    with one_thread(new_libraries=learn is fit_estimator):
        found = list(learn(models, method, sizes, d, Streams(seed, trial)))
    return trial, np.ravel(found)


def _fit(models: Sequence[Model], method: Any, sizes: Sequence[int], d: int, streams: Streams) -> Iterator:
    """Yield the measures of each model at each size, fitting as many at once as will fit."""
    Z = streams.gaussian_rows(sizes[-1], d)
    single = Z.astype(np.float32)

    def tasks() -> Iterator[tuple[Model, Array, Data]]:
        designs: dict[Any, list[Design]] = {}
        for model in models:
            theta, scales, y = streams.dress(model, Z)
            if model.spectrum not in designs:
                nested = Design.nested(Z, columns(model, d), sizes, gaussian=True, single=single)
                designs = {model.spectrum: nested}
            for n, shared in zip(sizes, designs[model.spectrum], strict=True):
                name = f"{model} at alpha = {n / d:g}, seed {streams.seed}, trial {streams.trial}"
                design = shared.scaled(np.sqrt(scales[:n]))
                yield model, theta, Data(design, y[:n], scales[:n], _TOLERANCE, name, theta)

    waiting, at_once = tasks(), max(1, int(max(Z.size, _SMALL) / _VECTORS / (np.mean(sizes) + d)))
    while batch := list(islice(waiting, at_once)):
        datasets = [data for _, _, data in batch]
        if method.minimizes:
            fits = minimizers(datasets, method)
        else:
            fits = posterior_means(datasets, [PosteriorMean(*method.student(model)) for model, *_ in batch])
        for (model, theta, data), fit in zip(batch, fits, strict=True):
            chi = 0.0 if fit.variance is None else float(fit.variance @ data.design.column**2)
            yield measure(model, theta, fit.coef, train_loss=fit.train_loss or 0.0, chi=chi)
