"""The error on a fresh row and its noisy label, from the overlaps.

Given ω = θ̂·x, a minimiser follows the plain rule: it predicts ω, its sign for labels ±1, or its size if real
labels hide the sign of z. A Bayesian asks its own channel, which for most channels comes to the same.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy.optimize.elementwise import find_root

from superstat._base import Array, ConvergenceError, Index
from superstat.contracts import closed_form
from superstat.methods import Method, Ridge
from superstat.model import Model
from superstat.model._quadrature import integrate, sorted_edges
from superstat.theory._records import Overlaps, Setting
from superstat.theory.accuracy import EXACT, ROUNDING, VANISHING, settled, weighted
from superstat.theory.averages.labels import average_over_labels
from superstat.theory.averages.rows import Pairs, average_over_pairs, require_summable
from superstat.theory.averages.scales import average_over_scales
from superstat.theory.parts.features import BELL, STEP
from superstat.theory.parts.scores import ChannelScore

FLOOR = 10.0**-EXACT  # a test error need not be known more closely than this
SHORTEST = VANISHING**2  # a squared length that stands for 0 where it must divide


def on_fresh_rows(
    model: Model, method: Any, q: Array, error: Array, along: Array, missed: Array, chi: Array
) -> Array:
    """The test error. θ* has the length ``along`` θ̂, and the squared length ``missed`` across it."""
    channel, law, noise = model.channel, model.scale, model.channel.noise
    with np.errstate(all="ignore"):
        if not has_closed_form(model, method):
            result = _by_quadrature(model, method, q, error, along, missed, chi)
        elif noise and not channel.binary:
            floor = noise.variance and ChannelScore(channel).noise_level * law.moment(noise.power)
            result = floor + np.where(error > 0, law.mean, 0) * error
        else:
            result = _wrong_signs(model, along, missed)
    if np.isnan(result).any():
        raise ConvergenceError(f"the test error of {method} on {model} cannot be computed accurately")
    return result


def has_closed_form(model: Model, method: Any) -> bool:
    """Whether the test error needs no quadrature over a row's prediction or label, which can take seconds."""
    gaussian = model.channel.noise or closed_form(model.channel, "_sign_noise")
    return bool(gaussian) and follows_plain_rule(model, method)


def follows_plain_rule(model: Model, method: Any) -> bool:
    """Whether the student is known to predict as a minimiser would."""
    if not isinstance(method, Method) or method.minimizes:
        return True
    assumed = ChannelScore(method.student(model)[0])
    return bool(assumed.noise or assumed.sign_noise() or (assumed.additive and assumed.symmetric))


def _wrong_signs(model: Model, along: Array, missed: Array) -> Array:
    """Under Gaussian noise, or a mixture, the error rate is an angle over π."""
    noise = model.channel.noise
    mixture = ([noise.fixed], [1]) if noise else closed_form(model.channel, "_sign_noise")()
    (variances, shares), power = np.array(mixture), noise.power if noise else 0

    def kernel(scale: Array, _: Array, along: Array, missed: Array) -> list[Array]:
        across = np.sqrt(variances * scale[:, None] ** (power - 1) + missed[..., None])
        return [np.arctan2(across, along[..., None]) @ shares / np.pi]

    scales = (variances @ shares or 1) / np.maximum(np.append(missed, missed + along**2), SHORTEST)
    ends = (0, np.inf) if power else (scales.min(), scales.max())
    return average_over_scales(model.scale, kernel, [along, missed], ends, EXACT + 2, growing=bool(power))[0]


def _by_quadrature(
    model: Model, method: Any, q: Array, error: Array, along: Array, missed: Array, chi: Array
) -> Array:
    """Any student's error, on any channel."""
    plain, binary = follows_plain_rule(model, method), model.channel.binary
    setting, endless = Setting.of(model, Ridge(1) if plain else method), q == np.inf
    require_summable(setting, squares=True)
    q = np.where(endless, 1, np.maximum(q, SHORTEST))  # of an endless θ̂, only the direction is needed
    error, missed = np.where(np.isinf([error, missed]), 1, [error, missed])
    m = np.where(error == 0, q, along * np.sqrt(q))
    if setting.additive:  # only z − ω matters, so take it to be independent of ω
        m, missed = q, error
    overlaps = Overlaps(m, q, np.ones_like(q) if plain else chi, error, missed)

    def average(digits: float) -> Array:
        means = partial(_given_scale, setting, digits)
        return average_over_pairs(setting, overlaps, means, digits, size=50, growing=not binary)[0]

    def error_rate(k: int, scale: Array) -> Array:
        scales, at = np.unique(np.clip(scale, ROUNDING, 1 / ROUNDING), return_inverse=True)
        pairs = Pairs.of(scales, np.ones(1), *(x[k] for x in overlaps))
        return _given_scale(setting, EXACT + 2, pairs._replace(point=np.arange(scales.size)))[at]

    result = settled(average, FLOOR, setting.ladder)
    if binary:  # where a boundary vanishes there is a kink in Δ, which needs the law's slow, adaptive rule
        for k in np.flatnonzero(np.isnan(result)).tolist():
            result[k] = setting.law.expect(partial(error_rate, k))
        return result
    if (failed := np.isnan(result)).any() and setting.channel.additive:
        # Only noise with no variance defeats the plain rule's average, and it makes any rule's infinite.
        endless |= failed if plain else np.isinf(_by_quadrature(model, None, q, error, along, missed, chi))
    return np.where(endless, np.inf, result)


def _given_scale(setting: Setting, digits: float, pairs: Pairs) -> Array:
    """Integrate the student's loss over t = ω/√(Δq), which is standard normal."""
    teacher, student, binary = setting.channel, setting.score, setting.channel.part.binary
    point, importance, scale, V, spread, gain, doubt, _ = pairs

    def guess(t: Array, at: Index) -> Array:
        omega = spread[at] * t
        if isinstance(student, ChannelScore):  # it believes that z is N(ω, V), and gives the label's mean
            return _label_moments(student, omega, V[at], scale[at], digits)[0]
        return np.abs(omega) if teacher.even and not binary else omega

    def loss(t: Array, at: Index) -> Array:
        z = gain[at] * spread[at] * t
        if binary:
            wrong = np.where(guess(t, at) > 0, -1.0, 1.0)
            return teacher.chance(wrong, z, np.maximum(doubt, ROUNDING * scale)[at], scale[at])
        mean, variance = _label_moments(teacher, z, doubt[at], scale[at], digits)
        return variance + (mean - guess(t, at)) ** 2

    def integrand(t: Array, weight: Array, index: Index) -> Array:
        at, density = index[:, None], np.exp(-(t**2) / 2) / np.sqrt(2 * np.pi)
        return weighted([loss(t, at)], weight * density, density * (importance[at] if teacher.counts else 1))

    if setting.additive:  # the loss is the same at every t
        return loss(np.zeros_like(scale), np.arange(scale.size))
    edges = [np.full_like(scale, edge) for edge in BELL]
    for channel, variance, unit in ((teacher, doubt, gain * spread), (student, V, spread)):
        if channel.part.binary:
            edges += [bend / unit for bend in channel.bends(1.0, variance, scale)]
        else:  # a link often bends at 0
            edges += [np.sqrt(variance) * edge / unit for edge in STEP[2:-2]]
    table = sorted_edges(edges, BELL[0], BELL[-1])
    if binary:  # the loss jumps where the guess changes sign, so a panel must end there
        positive = guess(table, np.arange(scale.size)[:, None]) > 0
        at, left = np.nonzero(positive[:, 1:] != positive[:, :-1])
        jumps = table[:, 1:].copy()
        root = find_root(lambda t, k: guess(t, k.astype(int)), (table[at, left], jumps[at, left]), args=(at,))
        jumps[at, left] = root.x
        table = np.sort(np.hstack([table, jumps]))
    return integrate(integrand, table, point, importance, digits)[0]


def _label_moments(
    channel: ChannelScore, mean: Array, variance: Array, scale: Array, digits: float
) -> tuple[Array, Array]:
    """The mean and the variance of the label, when z is Gaussian with this mean and variance."""
    if own := closed_form(channel.part, "_label_moments"):
        return own(mean, variance)
    mean, variance, scale = np.broadcast_arrays(mean, np.maximum(variance, ROUNDING * scale), scale)
    if channel.part.binary:
        up, down = (channel.chance(np.full_like(mean, y), mean, variance, scale) for y in (1, -1))
        return up - down, 4 * up * down
    centre = channel.draw(mean, scale).ravel()  # moments about a likely label do not cancel

    def powers(y: Array, index: Index) -> list[Array]:
        return [y - centre[index, None], (y - centre[index, None]) ** 2]

    belief = mean.ravel(), variance.ravel(), scale.ravel()
    shift, square = average_over_labels(channel, *belief, powers, digits)
    return (centre + shift).reshape(mean.shape), (square - shift**2).reshape(mean.shape)
