"""The contract of each kind of part: a law, a prior, a channel, a loss and a penalty."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import log_ndtr

from superstat._base import Array
from superstat.contracts._compare import FIELDS, PROBES, WIDTHS, ContractError, averages, same, slope_of
from superstat.methods import Loss, Penalty
from superstat.model import Channel, Law, Linear, Noise, Prior
from superstat.model._quadrature import panels

SCALES = np.array([9.0, 0.2, 1.7])  # a Δ to go with each of the widths


def law_contract(law: Law, rng: np.random.Generator, draws: int) -> None:
    same("pdf must integrate to 1, with the point masses", law.expect(np.ones_like), 1, 1e-8)
    scales = np.asarray(law.sample(draws, rng))
    same("sample(n) must give n values", scales.size, draws, 0)
    inside = np.where(np.isin(scales, law._atoms[0]), scales, np.clip(scales, *law.support))
    same("sample must stay in the support", scales, inside, 0)
    sizes = np.quantile(scales, [0.1, 0.5, 0.9, 0.999]).clip(1e-90, 1e90)
    if law._profile:
        same("expect must use pdf", np.exp(law._log_density(np.log(sizes))), sizes * law.pdf(sizes), 1e-7)
    for size in sizes:
        expected = law.expect(lambda x, size=size: x / (size + x))  # type: ignore[misc]
        averages("expect must match the average over sample", scales / (size + scales), expected)
        nodes, weights = law.rule(size, size)
        same("rule must match expect", weights @ (nodes / (size + nodes)), expected, 1e-9)
    k = min(1, law.tail[0] / 2) if law.tail else 1
    same("moment must match expect", law.moment(k), law.expect(lambda x: x**k), 1e-8)
    if law.tail and law.tail[0] < 10:
        a, c = law.tail
        far = 10.0 ** min(30, 200 / (1 + a))
        same("tail must match pdf", law.pdf(np.array([far])) * far ** (1 + a) / (a * c), 1, 1e-3)


def fingerprint(law: Law) -> tuple:
    """Values that move if the law does, whether through an attribute or through a global variable."""
    centre, width = law._profile[:2] if law._profile else (0, 1)
    u = np.append(centre + width * np.linspace(-3, 3, 13), np.linspace(-40, 40, 17))
    return tuple(law.support), law.tail, dict(law.point_masses), law._log_density(u).tobytes()


def prior_contract(prior: Prior, rng: np.random.Generator, draws: int) -> None:
    unit = np.sqrt(prior.second_moment)
    b, A = np.broadcast_arrays(FIELDS, WIDTHS)

    def in_units(b: Array, A: Array) -> tuple[Array, Array, Array]:
        """ln Z, the mean and the variance, for the weight over its root mean square."""
        mean, variance = prior.denoise(b / unit, A / unit**2)
        return prior.log_z(b / unit, A / unit**2), mean / unit, variance / unit**2

    _, mean, variance = in_units(b, A)
    same("denoise's mean must be the slope of log_z", mean, slope_of(lambda b: in_units(b, A)[0], b))
    same("denoise's variance must be its mean's slope", variance, slope_of(lambda b: in_units(b, A)[1], b))
    rule = "log_z must fall with A at half the posterior's second moment"
    same(rule, slope_of(lambda A: in_units(b, A)[0], A), -(mean**2 + variance) / 2, 1e-4)
    weights = prior.sample(draws, rng) / unit
    averages("second_moment must match sample", (weights * unit) ** 2, prior.second_moment)
    field = FIELDS[1:-2]
    expected = np.exp(in_units(field, np.ones_like(field))[0])[:, 0]
    averages("log_z must match the average over sample", np.exp(field * weights - weights**2 / 2), expected)
    with_noise = in_units(4 * weights, np.full_like(weights, 4))[0] - 2 * weights**2  # of variance 1/4
    _possible(weights, with_noise)
    # Averaged over a field h = θ + ξ, the posterior is the prior again.
    t, dt = panels(np.linspace(-9, 9, 73), 8)
    h = np.sinh(t)
    log_z, mean, variance = in_units(h, np.ones_like(h))
    density = np.nan_to_num(dt * np.cosh(t) * np.exp(log_z - h**2 / 2) / np.sqrt(2 * np.pi), posinf=0)
    second = np.nansum(density * (mean**2 + variance))
    light_tailed = density[np.abs(h) > 15].sum() < 1e-9
    same("second_moment must match denoise", 1, second, 1e-6 if light_tailed else 1e-2)
    if prior.mixture:
        b, A = np.broadcast_arrays(PROBES[np.abs(PROBES) < 1e3, None] / unit, WIDTHS / unit**2)
        terms = [np.log(w) + (b**2 * s / (1 + A * s) - np.log1p(A * s)) / 2 for w, s in prior.mixture]
        own = prior.log_z(b, A)
        same("mixture must match log_z", np.logaddexp.reduce(terms)[own < np.inf], own[own < np.inf], 1e-8)


def channel_contract(channel: Channel, rng: np.random.Generator, draws: int) -> None:
    omega, V, scale = np.broadcast_arrays(FIELDS, WIDTHS, SCALES)
    z = omega + np.sqrt(V) * rng.standard_normal(V.shape)
    y = channel.sample(z.ravel(), scale.ravel(), rng).reshape(V.shape)
    if channel.binary:
        same("sample must give labels ±1", np.abs(y), 1, 0)
        total = np.exp(channel.log_z(y, omega, V, scale)) + np.exp(channel.log_z(-y, omega, V, scale))
        same("log_z must give chances of +1 and −1 that add up to 1", total, 1, 1e-6)
    g, slope = channel.denoise(y, omega, V, scale)
    expected = slope_of(lambda w: channel.log_z(y, w, V, scale), omega)
    same("denoise's first value must be the slope of log_z", g, expected, 1e-4)
    expected = slope_of(lambda w: channel.denoise(y, w, V, scale)[0], omega)
    same("denoise's second value must be the slope of its first", slope, expected, 1e-4)
    expected = slope_of(lambda V: channel.log_z(y, omega, V, scale), V)
    same("log_z must average over a Gaussian z of variance V", expected, (slope + g**2) / 2, 1e-2)
    for width, size in zip(WIDTHS, SCALES, strict=True):
        z = 0.4 + np.sqrt(width) * rng.standard_normal(draws)
        _labels_contract(channel, channel.sample(z, np.full(draws, size), rng), width, size)
    # A closed form of ours is trusted at every size, so the draws must follow it at every size.
    inherited = channel.noise or getattr(channel.log_z, "__module__", "").startswith("superstat.")
    omega = np.resize(PROBES if inherited else FIELDS, draws)
    V, scale = np.full(draws, WIDTHS[0]), np.ones(draws)
    y = channel.sample(omega + np.sqrt(V) * rng.standard_normal(draws), scale, rng)
    _possible(y, channel.log_z(y, omega, V, scale), omega)
    if channel.noise:
        _noise_contract(channel, channel.noise)


def _possible(draws: Array, log_density: Array, centre: Array | float = 0.0) -> None:
    """Raise at a draw that log_z all but rules out. An average would miss one that is rare, however large."""
    distance = np.abs(draws - centre)
    # By Markov's inequality, true draws are this much likelier under a rival density once in 10¹² or so.
    rival = -np.log1p(distance) - 2 * np.log1p(np.log1p(distance))
    if (ruled_out := log_density < rival - 30).any():
        draw = draws[ruled_out][0]
        raise ContractError(f"log_z must allow all that sample draws, but rules out {draw:.6g}")


def _labels_contract(channel: Channel, labels: Array, V: float, scale: float) -> None:
    """Draws at ω = 0.4 fall into three ranges as often as Z says."""

    def chance(y: Array) -> Array:
        ones = np.ones_like(y)
        return np.nan_to_num(np.exp(channel.log_z(y, 0.4 * ones, V * ones, scale * ones)))

    listed, interval = channel.labels
    rule, values = "log_z must match the labels from sample", np.array(listed)
    hint = " (if it does, set label_values or label_range)" * (not channel.binary)
    if values.size:
        averages(rule + hint, labels == values[:20, None], chance(values[:20]))
    spread = labels[~np.isin(labels, values)]
    if interval and spread.size > 100:
        edges = np.quantile(spread[:1000], np.linspace(0.05, 0.95, 31))
        y, dy = panels(edges, 6)
        inside = np.array([(spread > edges[i]) & (spread < edges[i + 10]) for i in (0, 10, 20)])
        inside = np.pad(inside, ((0, 0), (0, labels.size - spread.size)))
        averages(rule + hint, inside, (dy * chance(y)).reshape(3, -1).sum(1))


def _noise_contract(channel: Channel, noise: Noise) -> None:
    if channel.binary and noise.fixed is None:
        raise ContractError("for labels ±1, noise must be one Gaussian")
    omega, V, scale = np.broadcast_arrays(PROBES[..., None], WIDTHS[:, None] ** 3, [1e-6, 0.2, 9, 1e6])
    if channel.binary:
        y = np.ones_like(omega)
        expected = log_ndtr(omega / np.sqrt(V + (noise.fixed or 0) * scale**noise.power))
    else:
        y = omega[::-1] / 1e3 + omega + 0.3
        expected = Linear(noise.variance, noise.law, noise.power).log_z(y, omega, V, scale)
    likely = expected > -25
    same("noise must match log_z", expected[likely], channel.log_z(y, omega, V, scale)[likely], 1e-6)


def stays_finite(channel: Channel) -> None:
    """Message passing can start far from a label, where a probability underflows."""
    y = channel.sample(np.ones(3), SCALES, np.random.default_rng(0))
    far = y, -40 * np.sqrt(WIDTHS) * np.where(y < 0, -1, 1), WIDTHS, SCALES
    with np.errstate(all="ignore"):
        finite = np.isfinite([channel.log_z(*far), *channel.denoise(*far)]).all()
    if not finite:
        rule = "log_z and denoise must be finite 40 standard deviations out"
        raise ContractError(f"{channel}: {rule}: use logarithms")


def loss_contract(loss: Loss, rng: np.random.Generator, draws: int) -> None:
    omega, V = np.broadcast_arrays(FIELDS, WIDTHS)
    for label in (1.0, -1.0) if loss.binary else (1.0, 0.3):
        y = np.full_like(omega, label)
        _prox_contract(lambda z, y=y: loss.value(y, z), partial(loss.prox, y))  # type: ignore[misc]
        g, slope = loss.score(y, omega, V)
        same("score must be (prox − omega)/V", g, (loss.prox(y, omega, V) - omega) / V)
        expected = slope_of(lambda w, y=y: loss.score(y, w, V)[0], omega)  # type: ignore[misc]
        same("score's second value must be its slope", slope, expected, 1e-4)
    if loss.clipped_score:
        c, delta = loss.clipped_score
        below, above = np.broadcast_to(delta, 2)
        y, omega, V = np.broadcast_arrays(PROBES[..., None], np.array([[-0.7], [0], [40]]), WIDTHS)
        clipped = np.clip((y - omega) / (c + V), -below, above)
        same("clipped_score must match prox", clipped, (loss.prox(y, omega, V) - omega) / V, 1e-7)
        fitted = omega + V * clipped
        value = clipped * (y - fitted - c * clipped / 2)
        same("clipped_score must match value", value, loss.value(y, fitted))


def penalty_contract(penalty: Penalty, rng: np.random.Generator, draws: int) -> None:
    _prox_contract(penalty.value, penalty.prox)
    x, step = np.broadcast_arrays(FIELDS, WIDTHS)
    expected = slope_of(lambda x: penalty.prox(x, step), x)
    same("prox_slope must be the slope of prox", penalty.prox_slope(x, step), expected, 1e-4)
    x, step = np.broadcast_arrays(PROBES, WIDTHS)
    if type(penalty).prox_slope is not Penalty.prox_slope:
        expected = Penalty.prox_slope(penalty, x, step)
        same("prox_slope must be the slope of prox", penalty.prox_slope(x, step), expected, 1e-3)
    if penalty.strengths:
        l1, l2 = penalty.strengths
        same("strengths must match value", l1 * np.abs(x) + l2 * x**2 / 2, penalty.value(x), 1e-9)
        shrunk = np.sign(x) * np.maximum(np.abs(x) - l1 * step, 0) / (1 + l2 * step)
        same("strengths must match prox", shrunk, penalty.prox(x, step), 1e-7)


def _prox_contract(value: Callable[[Array], Array], prox: Callable[[Array, Array], Array]) -> None:
    """No neighbour, near or far, may do better than the proximal map. For a convex function that is all."""
    x, step = np.broadcast_arrays(FIELDS, WIDTHS)

    def objective(z: Array) -> Array:
        return value(z) + (z - x) ** 2 / (2 * step)

    found = prox(x, step)
    shifts = np.geomspace(1e-5, 10, 13)
    rivals = np.array([found + shift for shift in (*shifts, *-shifts)] + [0 * x])
    costs = np.nan_to_num([objective(rival) for rival in rivals], nan=np.inf, posinf=np.inf)
    best = np.take_along_axis(rivals, costs.argmin(0)[None], 0)[0]
    least = objective(found) <= costs.min(0) + 1e-12 * (1 + np.abs(costs.min(0)))
    same("prox must minimise value plus the quadratic", found, np.where(least, found, best), 0)
    # A proximal map is that of a convex function exactly if its slope lies between 0 and 1.
    moves = prox(x + 0.37, step) - found
    if not np.all((moves > -1e-6) & (moves < 0.37 + 1e-6)):
        raise ContractError("value must be convex, but prox does not keep a slope between 0 and 1")
