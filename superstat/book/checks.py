"""What a chapter checks, since a reader may change it: its parameters, and what it says of its results."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from superstat._base import inside
from superstat.book.display import in_the_build, say

STANDARD_ERRORS, RELATIVE = 4, 0.03  # a simulated point agrees with the theory if it is within either


def claim(condition: Any, clause: str) -> None:
    """Check something that the text says. If it is untrue, tell the reader, or stop the build.

    The ``condition`` is a truth value, or an array of them that must all hold. The ``clause`` is Markdown
    that completes "it is not true that ...".

    >>> claim(np.diff([0.9, 0.4, 0.1]) < 0, "the error falls as α grows")
    """
    if np.all(condition):
        return
    clause = " ".join(clause.split()).rstrip(".")
    if in_the_build():
        raise AssertionError(f"The chapter claims that {clause}, which is not true at its own parameters.")
    say(
        f"> **In this run it is not true that {clause}.** The text that follows was written for the book's "
        "own parameters and code, and describes their results rather than yours."
    )


def claim_matches(ours: Any, library: Any, name: str, *, rtol: float = 1e-7) -> None:
    """Claim that the chapter's function, called ``name``, gives the values that the library does."""
    claim(np.isclose(ours, library, rtol=rtol, atol=0), f"`{name}` agrees with the library")


def claim_agrees(runs: Any, theory: Any, *, sem: Any = None) -> None:
    """Claim that simulations agree with the theory. The arguments are those of `disagreements`."""
    if misses := disagreements(runs, theory, sem=sem):
        more = f", and {len(misses) - 1} more" if len(misses) > 1 else ""
        claim(
            False,
            f"every simulated point is within {STANDARD_ERRORS} standard errors or {RELATIVE:.0%} of the "
            f"theory, which describes the limit of large $d$ and many trials (`{misses[0]}`{more})",
        )


def disagreements(runs: Any, theory: Any, *, sem: Any = None) -> list[str]:
    """Describe each measured point that is too far from the theory.

    ``runs`` is a simulation, a list of them, or an array of means whose standard errors are ``sem``.
    ``theory`` is a prediction at the same α, a list of them, or an array of values.

    >>> disagreements([1.02, 2.3, 1.05], [1.0, 2.0, 1.0], sem=[0.001, 0.1, 0.01])
    ['point 2: measured 1.05 ± 0.01, predicted 1']
    """
    if sem is None and isinstance(runs, list | tuple):
        return [miss for pair in zip(runs, theory, strict=True) for miss in disagreements(*pair)]
    if hasattr(theory, "mse"):
        if len(theory.alpha) != len(runs.alpha) or not np.allclose(theory.alpha, runs.alpha, rtol=0.01):
            raise ValueError("theory must be predicted at the alpha of the runs")
        theory = theory.mse
    if sem is None:
        mean, sem, names = runs.mean, runs.sem, [f"{runs.model}, alpha = {x:g}" for x in runs.alpha]
    else:
        mean, names = runs, [f"point {i}" for i in range(np.size(runs))]
    mean, sem, theory = (np.ravel(x).astype(float) for x in (mean, sem, theory))
    if not 0 < len(mean) == len(sem) == len(theory):
        raise ValueError("runs, sem and theory must have the same number of points, and at least one")
    allowed = np.maximum(STANDARD_ERRORS * sem, RELATIVE * np.abs(theory))
    misses = np.flatnonzero(~(np.isfinite(allowed) & (np.abs(mean - theory) <= allowed)))
    return [f"{names[i]}: measured {mean[i]:.4g} ± {sem[i]:.2g}, predicted {theory[i]:.4g}" for i in misses]


class BadParameter(ValueError):
    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback."""
        return [str(self)]


def require(condition: Any, sentence: str) -> None:
    """Stop with this sentence, which names the parameters at fault, unless the condition holds."""
    if not condition:
        raise BadParameter(" ".join(sentence.split()))


def check_parameters(values: Mapping[str, Any], /, **domains: str) -> None:
    """Hold each parameter to its interval, before which may stand the words ``list`` and ``whole``.

    >>> check_parameters({"tails": [3], "d": 2.5}, tails="list (0, inf]", d="whole [10, inf)")
    Traceback (most recent call last):
    superstat.book.checks.BadParameter: In this chapter `d` must be a whole number of at least 10, but ...
    """
    for name, domain in domains.items():
        value, interval = values[name], domain.removeprefix("list ").removeprefix("whole ")
        kind, noun = (Integral, "whole number") if "whole" in domain else (Real, "number")
        items, wanted = [value], f"a {noun}"
        if "list" in domain:
            items = list(value) if isinstance(value, list | tuple) else []
            wanted = f"a list of different {noun}s"
        valid = all(isinstance(item, kind) and inside(item, interval) for item in items)
        require(
            valid and len(set(items)) == len(items) > 0,
            f"In this chapter `{name}` must be {wanted} {_in_words(interval)}, but it is {value!r}.",
        )


def _in_words(interval: str) -> str:
    low, high = interval[1:-1].split(", ")
    words = f"of at least {low}" if interval[0] == "[" else f"above {low}"
    if high != "inf":
        words += f" and at most {high}" if interval[-1] == "]" else f" and below {high}"
    return words
