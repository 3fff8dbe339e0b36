"""When an average can be trusted. A tolerance that serves a single file is named at the top of that file."""

from collections.abc import Callable, Sequence

import numpy as np

from superstat._base import Array, Mask

# The digits that are asked of a quadrature.
ROUGH = 3  # on the way to a solution
FINE = 9  # for a quantity that is computed once from a solution, and must add nothing to its error
EXACT = 12  # where the rule is cheap and known to converge, so that no finer one checks it
LADDER = (5, 7, 10, 14, 22, 40, 80, 160, 290)  # elsewhere, tried in turn until two in a row agree

# Relative differences.
AGREEMENT = 1e-6  # between two rules of the ladder, which leaves the five digits that we promise
SAME = 1e-9  # between two formulas for one number, each of which may lose some digits to rounding
SOLVED = 1e-10  # between the two sides of an equation whose averages are exact
NEGLIGIBLE = 1e-11  # the share of an average that may be left out
ROUNDING = 1e-16  # of one operation
SHIFT = 1e-5  # of a central difference: the cube root of the rounding balances its two errors

# Sizes.
VANISHING = 1e-30  # stands for 0 where a formula needs a positive number. Its square root is below rounding.
TINY = 1e-300  # keeps a logarithm or a quotient finite
FAR = 1e99  # a rule's nodes stop at this Δ and at its inverse, so that Δ³ is still a float


def weighted(terms: list[Array], mass: Array, density: Array) -> Array:
    """The terms times their mass. A formula may fail where the ``density`` is too small to matter."""
    result = np.empty((len(terms), *mass.shape))
    for term, out in zip(terms, result, strict=True):
        np.multiply(term, mass, out=out)
    if not np.isfinite(result.sum()):
        result[~np.isfinite(result) & ~(density > ROUNDING)] = 0
    return result


def is_one(control: Array, digits: float, least: float) -> Mask:
    """Whether an integral that should be 1 is within two digits of those asked for, or within ``least``."""
    return np.abs(control - 1) < max(10.0 ** (2 - digits), least)


def settled(average: Callable[[float], Array], floor: float = 0, ladder: Sequence[int] = LADDER) -> Array:
    """Repeat an average on finer rules until two agree, relatively or to the ``floor``. Else it is NaN."""
    before = average(ladder[0])
    for digits in ladder[1:]:
        result = average(digits)
        agreed = (result == before) | (np.abs(result - before) <= AGREEMENT * np.abs(result) + floor)
        if np.all(agreed | np.isnan(result) & (digits > FINE)):  # no finer rule mends a divergence
            break
        before = result
    return np.where(agreed, result, np.nan)
