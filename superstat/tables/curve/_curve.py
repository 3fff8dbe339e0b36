"""The learning curve of a table with its real labels, within the table's size and past it."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from superstat._base import reals
from superstat.methods import ERM, L2, LogisticLoss, Loss, Ridge, SquareLoss
from superstat.tables.curve._estimates import Estimates
from superstat.tables.curve._leverage import Rows
from superstat.tables.curve._report import LearningCurve


def learning_curve(
    X: Any,
    y: Any = None,
    method: Any = None,
    sizes: ArrayLike | None = None,
    *,
    groups: Any = None,
    independent: bool = False,
    measurement: bool = False,
    keep: Iterable[Any] = (),
) -> LearningCurve:
    """Predict the error on fresh rows after training on each number of rows, and find the best λ for each.

    The student minimises Σ loss + λ‖θ‖²/2, with an intercept that has no penalty. So λ is ``alpha`` in
    scikit-learn's ``Ridge``, and ``1/C`` in its ``LogisticRegression``. Up to the table's size the curve is
    the mean over random subsets, found from equations and checked on real subsets. Past it, the curve is a
    forecast. Fresh rows must come from the same source.

    Parameters
    ----------
    X
        An array, a sparse matrix or a data frame, with at least 10 rows. Text and categories are one-hot
        encoded, dates become days, and a blank is filled with its column's mean and flagged.
    y
        One label for each row, or the name of a frame's column. Two distinct values of any kind are two
        classes, and the error is the error rate. Otherwise it is the mean squared error. A series is paired
        with a frame by their index. A row whose label is blank is left out, with a warning.
    method
        ``Ridge(lam)``, or ``ERM(loss, L2(lam))`` with a loss that has no corner, such as ``LogisticLoss()``
        or ``HuberLoss(delta)``. A loss alone takes the best λ for each size, and standardises the numeric
        columns where that does better. The default is ``LogisticLoss()`` for two classes and
        ``SquareLoss()`` otherwise.
    sizes
        Numbers of training rows, from 2 up, which are rounded. By default they run to four times the table.
    groups
        Each row's group, or the name of a frame's column. A group's rows leave the training set together,
        and a fresh row is one of a new group.
    independent
        Declares the rows independent, even if some are copies, share an identifier or follow a series.
    measurement
        Declares that a label with a few whole values does not number classes.
    keep
        The names of columns to take as they are, although they hold -999 or text that reads as numbers.

    Returns
    -------
    LearningCurve
        With one value for each size, a summary in words, and the pipeline as ``estimator``.

    Raises
    ------
    ValueError
        If the answer depends on something that the table leaves open. The message names the argument that
        settles it.
    ConvergenceError
        If a fit has no minimum that can be found.

    Examples
    --------
    >>> import superstat as ss
    >>> from sklearn.datasets import load_diabetes
    >>> curve = learning_curve(*load_diabetes(return_X_y=True), ss.Ridge(0.1), [50, 442, 2000])
    >>> curve.test_error.round(-1), curve.forecast
    (array([3510., 3000., 2950.]), array([False, False,  True]))
    """
    # These need pandas and scikit-learn, which are slow to import.
    from superstat.tables.curve import _pipeline, _questions, _table

    loss, lam = _loss_and_lam(method)
    sizes = None if sizes is None else np.rint(reals("sizes", sizes, "[2, 1e15]")).astype(int)
    table = _table.as_table(X, y, groups)
    if loss and loss.binary and not table.classes:
        raise ValueError(f"{loss} needs two classes, but y has {len(np.unique(table.y))} different values")
    if table.notes:
        warnings.warn(" ".join(table.notes), stacklevel=2)
    loss = loss or (LogisticLoss() if table.classes else SquareLoss())
    with threadpool_limits(1):  # NumPy's threads and SciPy's would fight over the many small products
        _questions.refuse_misread_columns(table, {keep} if isinstance(keep, str) else set(map(str, keep)))
        if not measurement:  # whoever chooses a regression for ten or more values means them as amounts
            _questions.refuse_numbered_classes(table, most=30 if method is None else 9)
        if groups is None and not independent:
            _questions.refuse_dependent_rows(table)
        # Standardising changes nothing if it would stretch every column alike.
        stretch = np.where(table.numeric, table.X.std(axis=0), 1)
        units = [False, table.numeric] if lam is None and stretch.max() > 1.2 * stretch.min() else [False]
        curve = Estimates([Rows(table.X, table.y, loss, table.classes, table.groups, u) for u in units], lam)
        rows, N = curve.rows, len(table.y)
        sizes = _default_sizes(rows) if sizes is None else sizes
        found = {n: curve.at(n) for n in sorted({*sizes.tolist(), N, 2 * N})}
        unlimited, (baseline, beats_baseline) = curve.limit(), curve.constant()
    estimator = _pipeline.preparation(*table.plan, scaled=found[N].scaled)
    chosen, wide = rows.usable(found[N].best_lam if lam is None else lam), table.X.shape[1] > N
    estimator.steps.append(("model", _pipeline.model(loss, chosen, table.classes, wide)))
    points = [found[n] for n in sizes.tolist()]
    fields = ("low", "high", "best_lam", "best_error", "measured", "scaled")
    columns: dict[str, Any] = {name: np.array([getattr(point, name) for point in points]) for name in fields}
    return LearningCurve(
        sizes=sizes,
        test_error=np.array([point.error for point in points]),
        **columns,
        method=loss if lam is None else method,
        estimator=estimator,
        metric="error rate" if table.classes else "mean squared error",
        rows=N,
        columns=len(table.plan[0]) + len(table.plan[2]),
        groups=int(table.groups.max()) + 1 if rows.grouped else None,
        baseline=baseline,
        beats_baseline=beats_baseline,
        exact=_exact(rows, table.names),
        now=found[N],
        doubled=found[2 * N],
        unlimited=unlimited,
        limit=unlimited.error,
        limit_low=unlimited.low,
        limit_high=unlimited.high,
        doubts={n: estimate.doubt for n, estimate in found.items() if estimate.doubt},
        notes=table.notes,
    )


def _loss_and_lam(method: Any) -> tuple[Loss | None, float | None]:
    if method is None or method is Ridge:  # the class stands for every λ, as it does in `tune`
        return method and SquareLoss(), None
    if not isinstance(method, ERM | Loss):
        raise TypeError(f"method must be Ridge(lam), ERM(loss, L2(lam)), a loss or None, got {method!r:.60}")
    if isinstance(method, ERM) and type(method.penalty) is not L2:
        raise ValueError(f"the penalty must be L2, as the equations hold for no other; got {method.penalty}")
    loss = method.loss if isinstance(method, ERM) else method
    tiny = np.full(1, 1e-12)
    for omega in (np.ones(1), *loss.knots(tiny)):
        left, right = (loss.score(np.ones(1), omega + side * 1e-7, tiny)[0] for side in (-1, 1))
        if abs(left - right) > 1e-2:
            raise ValueError(
                f"the loss must have no corner, since leave-one-out needs its curvature; got {loss}. "
                f"Try {'LogisticLoss()' if loss.binary else 'HuberLoss(delta)'}."
            )
    return loss, vars(method.penalty)["lam"] if isinstance(method, ERM) else None


def _exact(rows: Rows, names: Any) -> tuple[str, ...]:
    """The columns of which the label is a linear function, or the one that splits the classes, if any."""
    X, y = rows.X, rows.y - rows.y.mean()
    if rows.classes and rows.N * rows.rarer >= 10:
        below, above = X[y < 0], X[y > 0]
        splits = (below.max(axis=0) < above.min(axis=0)) | (above.max(axis=0) < below.min(axis=0))
        if splits.any():
            return (str(names[splits.argmax()]),)
    different = len(np.unique(rows.lengths)) if rows.grouped else rows.N  # a group may be copies of one row
    if rows.Z.shape[1] > different - 5 or np.std(y - rows.Z @ (y @ rows.Z)) > 1e-5 * y.std():
        return ()
    weights = np.linalg.lstsq(X / X.std(axis=0), y, rcond=1e-9)[0]
    return tuple(dict.fromkeys(names[np.abs(weights) > 1e-4 * y.std()].tolist()))


def _default_sizes(rows: Rows) -> Any:
    """Halve 4N down to half a row a column, two groups, or five rows of the rarer class."""
    least = max(5 / rows.rarer, rows.Z.shape[1] / 2, 2 * rows.N / (rows.groups.max() + 1), rows.N / 512)
    sizes = np.rint(rows.N * 2.0 ** np.arange(-9, 3)).astype(int)
    return sizes[sizes >= max(int(min(least, rows.N / 4)), 2)]
