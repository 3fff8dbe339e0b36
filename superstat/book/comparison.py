"""The figure that sets tuned methods against the Bayes error."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import stats
from scipy.interpolate import PchipInterpolator

from superstat._base import Array
from superstat.plotting import method_colour
from superstat.theory import Prediction, Tuned, predict

MEASURED = {"mse": "errors", "test_error": "test_errors"}
NAMES = {"mse": "estimation error ε", "test_error": "error rate"}
# The dashes, marker and its size for each method in turn. The last one lets the one before it show through.
LOOKS = (("-", ".", 5), ("-", "^", 5), ("-", "s", 6.5), ((0, (2.5, 2.5)), "D", 3.5))
HOW_TO_READ = """Lines are theory, and points are simulations with their standard errors. The wide grey line
is the Bayes error, whose points are GAMP. The axis of the excess is linear below 1% and logarithmic above."""
Cases = Mapping[Any, Mapping[str, Any]]  # results by case, and then by method, starting with "Bayes"


def rows_with(a: float) -> str:
    return "Gaussian rows" if a == np.inf else f"rows with a = {a:g}"


def filled_in(theory: Prediction, alpha: Array, y: str = "mse") -> Array:
    """Solve for the error ``y`` at values of α that lie between those of ``theory``.

    Tuning is slow, so the best parameters are interpolated. The error is flat at its minimum, and hardly
    notices.
    """
    if not isinstance(theory, Tuned):
        return np.asarray(getattr(predict(theory.model, theory.method, alpha), y))
    values = np.array(list(theory.params.values())).T
    smooth = np.isfinite(values).all(axis=1)
    smooth &= smooth.sum() > 1
    # An infinite parameter cannot be interpolated, so its method competes at every α.
    others = [method for method, skip in zip(theory.methods, smooth, strict=True) if not skip]
    errors = [getattr(predict(theory.model, method, alpha), y) for method in others]
    if smooth.any():
        known = np.log(theory.alpha[smooth])
        between = PchipInterpolator(known, values[smooth])(np.log(alpha).clip(known[0], known[-1])).clip(0)
        family: Any = theory.method
        methods = [family(**dict(zip(theory.params, row, strict=True))) for row in between.tolist()]
        points = [predict(theory.model, *pair) for pair in zip(methods, alpha, strict=True)]
        errors.append(np.concatenate([getattr(point, y) for point in points]))
    return np.asarray(np.min(errors, axis=0))


def ratio_of_means(errors: Array, baseline: Array) -> tuple[Array, Array]:
    """Divide two mean errors measured on the same instances, and give the ratio's standard error."""
    ratio = errors.mean(axis=1) / baseline.mean(axis=1)
    return ratio, stats.sem(errors - ratio[:, None] * baseline, axis=1) / baseline.mean(axis=1)


def plot_against_bayes(theory: Cases, runs: Cases, title: Callable[[Any], str], y: str = "mse") -> None:
    """Draw two panels for each case: the learning curves of ``y``, and their excess over the Bayes error."""
    import matplotlib.pyplot as plt
    from matplotlib import ticker

    figure, axes = plt.subplots(len(theory), 2, figsize=(7.2, 0.4 + 2.9 * len(theory)), squeeze=False)
    for (learning, excess), (case, results) in zip(axes, theory.items(), strict=True):
        alpha = np.geomspace(results["Bayes"].alpha[0], results["Bayes"].alpha[-1], 40)
        curves = {name: filled_in(result, alpha, y) for name, result in results.items()}
        baseline = getattr(runs[case]["Bayes"], MEASURED[y])
        for (name, result), (dashes, marker, size) in zip(results.items(), LOOKS, strict=False):
            shade = method_colour(result.methods[0] if isinstance(result, Tuned) else result.method)
            run = runs[case][name]
            errors = getattr(run, MEASURED[y])
            line: dict[str, Any] = {"color": shade, "linestyle": dashes}
            points = {"color": shade, "fmt": marker, "mfc": "none", "ms": size, "elinewidth": 1, "zorder": 3}
            if name == "Bayes":  # wide and pale, so that it still shows under a method that reaches it
                line |= {"linewidth": 6, "alpha": 0.25, "solid_capstyle": "butt"}
            else:
                ratio, sem = ratio_of_means(errors, baseline)
                excess.errorbar(run.alpha, ratio - 1, sem, **points)
                excess.plot(alpha, curves[name] / curves["Bayes"] - 1, **line)
            learning.errorbar(run.alpha, errors.mean(axis=1), stats.sem(errors, axis=1), **points)
            learning.plot(alpha, curves[name], label=name, **line)
        learning.set(ylabel=NAMES[y], title=f"Errors, {title(case)}")
        if np.ptp(np.log10(curves["Bayes"])) > 1:
            learning.set_yscale("log")
            learning.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        learning.yaxis.set_minor_formatter(ticker.NullFormatter())
        learning.yaxis.set_major_formatter("{x:g}")
        excess.set_yscale("symlog", linthresh=0.01, linscale=0.5)  # a measured excess can be negative
        excess.yaxis.set_major_locator(ticker.SymmetricalLogLocator(base=10, linthresh=0.01, subs=(1, 3)))
        excess.yaxis.set_major_formatter("{x:.0%}")
        excess.set(ylabel="excess over Bayes", title=f"Excess, {title(case)}")
        excess.autoscale_view()
        for ax in (learning, excess):
            ax.set(xlabel="samples per dimension α = n/d", xscale="log")
            ax.xaxis.set(major_locator=ticker.LogLocator(subs=(1, 2, 5)), minor_locator=ticker.NullLocator())
            ax.xaxis.set_major_formatter("{x:g}")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), ncols=4, loc="outside lower center")
