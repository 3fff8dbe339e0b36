"""Posterior means, by message passing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator, eigsh

from superstat._base import Array, finite, instance, integer, paired, real
from superstat.algorithms._collinearity import dependence, rotate, well_conditioned
from superstat.algorithms._conditions import Conditions, Data, Map, gaussian_score, net_estimate
from superstat.algorithms._design import Design
from superstat.algorithms._fit import Fit, certified, checked, run_solvers
from superstat.algorithms._variances import posterior_variances
from superstat.contracts import verify
from superstat.methods import PosteriorMean
from superstat.model import Channel, GaussianPrior, Prior

# The step from which to extrapolate: early where there is one fixed point, and late where it might choose.
_MIX_EARLY, _MIX_LATE = 30, 2000
_CENTRED = 1e-4  # a prior's squared mean, over its variance, that is too small to lead away from θ = 0
_OVERLAP = 0.2  # the share of ‖θ*‖² that a spectral guess is taken to explain; the messages soon correct it


def gamp(
    X: ArrayLike,
    y: ArrayLike,
    channel: Channel,
    prior: Prior = GaussianPrior(),
    *,
    callback: Callable[[Array], object] | None = None,
    damping: float | None = None,
    max_iter: int | None = None,
    scales: ArrayLike | None = None,
) -> Fit:
    """Estimate the posterior mean of θ by generalized approximate message passing.

    This is the thesis's Algorithm 1, with a variance for each row. With Gaussian noise and a Gaussian
    prior the result is the exact posterior mean, for any X. Otherwise it is right for large matrices of
    independent, centred entries, whatever the scales of their rows and columns. If the labels hide
    the sign of z, as in phase retrieval, it starts from a spectral estimate and finds θ up to its sign.

    Under a Gaussian prior the variances come from inverting the posterior's precision matrix, so they hold
    for correlated columns too. Under any other prior, or if the likelihood is not log-concave, they are
    GAMP's own, and are None if two columns share half their variance or the entries look dependent.

    Parameters
    ----------
    X, y
        The covariates (n × d) and the labels.
    channel, prior
        What the student assumes about the labels and the weights.
    callback
        Called with the weights after each step.
    damping
        The share of the last step's values that each step keeps, in [0, 1). With 0 the steps follow
        :func:`state_evolution`. By default it starts at 0, and rises when progress stops.
    max_iter
        The most steps to take, 10 000 by default. If neither this nor ``damping`` is given, Newton's method
        finishes a Gaussian problem on which message passing fails.
    scales
        Each row's Δ, for a channel whose noise depends on it. By default it is ‖xᵢ‖².

    Returns
    -------
    :class:`Fit`, with the means in ``coef`` and the variances in ``variance``.

    Raises
    ------
    ValueError
        If the prior is not Gaussian and the columns of X are correlated, or not centred.
    ConvergenceError
        If the undamped fixed-point equations do not come to hold to 10⁻¹⁰.

    Examples
    --------
    >>> import superstat as ss
    >>> model = ss.Model(ss.InverseGamma(1.1), ss.Linear(0.1))
    >>> data = ss.sample(model, n=200, d=100, seed=0)
    >>> fit = ss.gamp(data.X, data.y, model.channel)
    >>> np.allclose(fit.coef, np.linalg.solve(data.X.T @ data.X + 0.1 * np.eye(100), data.X.T @ data.y))
    True
    """
    instance("channel", channel, Channel, "Linear(0.1)")
    instance("prior", prior, Prior, "GaussianPrior()")
    verify(channel, prior)
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of the weights, or None, got {callback!r:.60}")
    damping = None if damping is None else real("damping", damping, "[0, 1)")
    max_iter = None if max_iter is None else integer("max_iter", max_iter, 1)
    design, y = checked(X, y, channel)
    scales = design.safe_norms if scales is None else finite("scales", paired(X, scales, "scales"), 1)
    if len(scales) != len(y) or scales.min() <= 0:
        raise ValueError(f"scales must hold a number in (0, inf) for each of the {len(y)} rows of X")
    with np.errstate(all="ignore"):
        impossible = ~np.isfinite(channel.log_z(y, 0 * y, 1 + y**2, scales))
    if impossible.any():
        raise ValueError(f"y must hold labels that {channel} can give, got {y[impossible][0]:g}")

    student, data = PosteriorMean(channel, prior), Data(design, y, scales)
    problem, precision = _conditions(data, channel, prior), _gaussian_precision(prior)
    if precision is None and (reason := dependence(design.base)):
        raise ValueError(
            f"{reason}, and under {prior} GAMP is right only for independent, centred entries. "
            "A Gaussian prior, or minimize_risk with Lasso or ElasticNet, does not need them"
        )
    if damping is not None or max_iter is not None:
        problem = replace(problem, convex=False)
    if problem.convex and not well_conditioned(design):
        rotated, turn_back = rotate(data)
        report = callback and (lambda w: callback(turn_back(w)))
        point = run_solvers([_conditions(rotated, channel, prior)], callback=report)[0]
        point = point._replace(theta=turn_back(point.theta))
    else:
        point = run_solvers([problem], max_iter, damping, callback)[0]
    fit = certified(student, problem, point)
    return replace(fit, variance=posterior_variances(problem, point, precision))


def posterior_means(datasets: Sequence[Data], students: Sequence[PosteriorMean]) -> list[Fit]:
    """Fit each student to its data set, with GAMP's own variances. The designs must share their rows."""
    problems = [_conditions(data, s.channel, s.prior) for data, s in zip(datasets, students, strict=True)]
    return [certified(*solved) for solved in zip(students, problems, run_solvers(problems), strict=True)]


def _gaussian_precision(prior: Prior) -> float | None:
    return 1 / prior.second_moment if len(prior.mixture or ()) == 1 else None


def _conditions(data: Data, channel: Channel, prior: Prior) -> Conditions:
    noise, precision = channel.gaussian_noise(data.scales), _gaussian_precision(prior)
    if noise is None:
        score = partial(channel.denoise, data.y, scale=data.scales)
    else:
        score = partial(gaussian_score, data.y, noise)
    if precision and noise is not None:
        estimate = partial(net_estimate, 0, precision / data.units**2)
        return Conditions(data, score, estimate, prior.second_moment * np.mean(data.units**2), noise=noise)

    # Before any label is read, the estimate is the prior's mean.
    n, d = data.design.base.shape
    mean = 0.0 if prior.mixture else float(prior.denoise(np.zeros(1), np.full(1, 1e-12))[0][0])
    variance = max(prior.second_moment - mean**2, 1e-12 * prior.second_moment)
    start, even = (np.full(d, mean), np.zeros(n)), channel.even
    if even and mean**2 < _CENTRED * variance:  # the messages would never leave θ = 0
        theta, g = _spectral_start(data.design, score, variance)
        # A prior that is skewed, though centred, prefers one of the two signs.
        A = np.full(d, 1 / variance)
        sign = -1 if np.sum(prior.log_z(-theta * A, A) - prior.log_z(theta * A, A)) > 1e-9 * d else 1
        start = sign * theta, sign * g
    mix_from = _MIX_EARLY if precision and not even else _MIX_LATE
    problem = Conditions(data, score, prior.denoise, variance, convex=False, noise=noise)
    return replace(problem, mix_from=mix_from, start=start, even=even)


def _spectral_start(design: Design, score: Map, second_moment: float) -> tuple[Array, Array]:
    """Return weights along the top eigenvector of Σ Tᵢ xᵢxᵢᵀ/‖xᵢ‖², and the scores that go with them.

    Tᵢ = 1 − E[z²]/E[z² | yᵢ] makes this the direction in which GAMP's fixed point θ = 0 is least stable.
    """
    d, V = len(design.shares), second_moment * design.safe_norms
    excess = V * score(0 * V, V)[1]  # E[z² | y]/E[z²] − 1
    T, unit = excess / (excess + 1.05), np.sqrt(design.shares * d)  # a label near 0 must not weigh infinitely

    def product(v: Array) -> Array:
        return design.transposed_times(T * design.inverse_norms * design.times(v / unit)) / unit

    seen, direction = design.shares > 1e-99, np.ones(d)
    guess = np.where(seen, np.cos(np.arange(d)), 0.0)  # any fixed vector, so that the result is repeatable
    if d > 1 and product(guess).any():
        matrix = LinearOperator((d, d), product, dtype=float)
        direction = eigsh(matrix, 1, which="LA", v0=guess, tol=1e-6)[1][:, 0]
    theta = np.sqrt(_OVERLAP * second_moment * d) * seen * direction / unit
    return theta, T * design.times(theta) / V
