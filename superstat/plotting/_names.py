"""Readable names for models and methods, and legend labels that say only what differs."""

import dataclasses
import math
import numbers
import re
import textwrap
from typing import Any

from superstat.contracts import built_in
from superstat.methods import Lasso, Ridge
from superstat.model import Constant, InverseGamma
from superstat.model.scipy_law import SciPyLaw

# Any other part of ours is called by the words of its class.
PARTS = {
    "BayesOptimal": "Bayes-optimal",
    "PosteriorMean": "posterior mean assuming",
    "HuberLoss": "Huber loss",
    "RademacherPrior": "weights ±1",
    "GaussianPrior": "Gaussian prior",
    "GaussBernoulliPrior": "sparse prior",
    "InverseGamma": "inverse Gamma",
    "LogNormal": "log-normal",
    "Empirical": "measured scales",
    "ERM": "",
} | {name: name for name in ("Gamma", "L1", "L2")}
TRAITS = ("scale", "method", "channel", "prior", "spectrum")
SYMBOLS = {
    "tau": "τ",
    "lam": "λ",
    "noise_var": "σ²",
    "delta": "δ",
    "l1": "λ₁",
    "l2": "λ₂",
    "value": "Δ",
    "upper": "Δ ≤",
}


def tail_index(law: Any) -> float | None:
    """Return a for the thesis's laws (inverse Gamma at its default b, or Gaussian), else None."""
    if type(law) is InverseGamma and math.isclose(law.b, InverseGamma(law.a).b):
        return law.a
    return math.inf if isinstance(law, Constant) and law.value == 1 else None


def describe(part: Any) -> str:
    """Name a law, channel, prior, method or estimator, with the settings that are not its defaults."""
    if (a := tail_index(part)) is not None:
        return "Gaussian" if a == math.inf else f"a = {a:g}"
    if not dataclasses.is_dataclass(part) or isinstance(part, SciPyLaw):
        return " ".join(str(part).split())
    kind = type(part).__name__
    if built_in(part):
        kind = PARTS.get(kind, re.sub(r"\B(?=[A-Z])", " ", kind).lower())
    if type(part) in (Ridge, Lasso):
        return f"{kind} λ = {part.lam:g}"  # type: ignore[union-attr]
    settings = []
    for field in dataclasses.fields(part):
        value = getattr(part, field.name)
        name = SYMBOLS.get(field.name, field.name.replace("_", " "))
        if isinstance(value, numbers.Real) and value != field.default:
            settings.append(f"{name} = {float(value):g}".replace("≤ =", "≤"))
        elif dataclasses.is_dataclass(value) and value != field.default:
            settings.append(f"{'noise ' * (field.name == 'noise_scale')}{describe(value)}")
    return f"{kind} {', '.join(settings)}".strip()


def _method(result: Any) -> str:
    if not getattr(result, "params", None):
        return describe(result.method)
    # A tuned result has one method for each α: name the family, with only the values that it holds fixed.
    examples = (result.method(**dict.fromkeys(result.params, value)) for value in (0.3, 0.7))
    one, other = (describe(method).split(", ") for method in examples)
    return "tuned " + ", ".join(clause if clause in other else clause.rsplit(" ", 3)[0] for clause in one)


def traits(result: Any) -> dict[str, str]:
    """Describe each thing that can tell one curve from another."""
    model, spectrum = result.model, result.model.spectrum
    return {
        "scale": describe(model.scale),
        "spectrum": f"spectrum {min(spectrum):.3g} to {max(spectrum):.3g}" if spectrum else "uncorrelated",
        "channel": describe(model.channel),
        "prior": describe(model.prior),
        "method": _method(result),
    }


def differences(curves: list[dict[str, str]]) -> list[str]:
    """Label each curve by the traits in which the curves differ; a lone curve by its law and method."""
    keys = dict.fromkeys(key for curve in curves for key in curve)
    values = {key: {curve[key] for curve in curves if key in curve} for key in keys}
    shown = [key for key in keys if len(values[key]) > 1] or ["scale", "method"]
    if len({text.split()[0] for text in values.get("channel", ())}) == 1:  # "σ² = 0.1" is enough
        curves = [curve | {"channel": curve.get("channel", "").partition(" ")[2]} for curve in curves]
    return [", ".join(curve[key] for key in shown if curve.get(key)) for curve in curves]


def wrapped(label: str) -> str:
    """Break a long label into lines, but never inside "δ = 1"."""
    return textwrap.fill(label.replace(" = ", "\0=\0"), 50, break_on_hyphens=False).replace("\0", " ")


def plain(text: str) -> str:
    """Keep Matplotlib from reading TeX in a text that was not written for it, such as a column's name."""
    return text.replace("$", r"\$")


def in_legend(label: str) -> str:
    """Matplotlib hides a label that starts with an underscore. We hide only the empty one."""
    return "\u200b" + label if label.startswith("_") else label or "_hidden"
