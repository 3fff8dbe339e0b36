"""The scikit-learn pipeline that prepares a table by its dtypes, and fits it."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import base, compose, impute, linear_model, preprocessing
from sklearn.pipeline import Pipeline, make_pipeline

from superstat._base import Array
from superstat.methods import LogisticLoss, Loss, SquareLoss
from superstat.tables.curve._fits import fit_sets

NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}
DATES = {"date", "datetime", "datetime64", "period"}
TIMES = DATES | {"timedelta", "timedelta64"}


def as_frame(X: Any) -> pd.DataFrame:
    """Any table as a data frame, whose columns have different strings for names."""
    frame = pd.DataFrame(X.toarray() if sparse.issparse(X) else X, copy=False)
    names = pd.Index([str(name) for name in frame.columns])
    return frame.set_axis(names if names.is_unique else list(map(str, range(len(names)))), axis=1)


class AsFrame(base.TransformerMixin, base.BaseEstimator):
    """`as_frame` as a step. A ``FunctionTransformer`` would refuse names that repeat or are not all text."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        return as_frame(X)


def kind(column: pd.Series) -> str:
    """What a column holds, by pandas's name for it, even if its dtype is ``object``."""
    return pd.api.types.infer_dtype(column, skipna=True)


def as_numbers(frame: pd.DataFrame) -> Array:
    """Blanks become NaN, and dates and durations a number of days."""
    values = np.empty(frame.shape, order="F")
    for j, (_, column) in enumerate(frame.items()):
        if (held := kind(column)) in DATES:
            column = column.dt.to_timestamp() if held == "period" else column
            column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        if held in TIMES:
            column = pd.to_timedelta(column) / pd.Timedelta(days=1)
        values[:, j] = column.to_numpy(float, na_value=np.nan)
    return values


def as_text(frame: pd.DataFrame) -> Any:
    """A blank becomes a category like any other."""
    return frame.astype("string").fillna("").to_numpy(object)


def preparation(numbers: list[str], blanks: list[str], text: dict[str, Any], scaled: bool) -> Pipeline:
    """Fill the ``numbers`` with their means, flag the ``blanks``, and one-hot encode the ``text``.

    ``text`` maps a column's name to the categories that get a column each, or to None for all of them.
    """
    read, spell = map(preprocessing.FunctionTransformer, (as_numbers, as_text))
    scaler = preprocessing.StandardScaler() if scaled else "passthrough"
    parts = [
        ("numbers", make_pipeline(read, impute.SimpleImputer(keep_empty_features=True), scaler), numbers),
        ("blanks", make_pipeline(read, impute.MissingIndicator(features="all")), blanks),
    ]
    for k, (name, levels) in enumerate(text.items()):
        categories = [levels] if levels else "auto"
        encoder = preprocessing.OneHotEncoder(categories=categories, handle_unknown="ignore")
        parts.append((f"text{k}", make_pipeline(spell, encoder), [name]))
    columns = compose.ColumnTransformer(parts, sparse_threshold=0)
    return Pipeline([("frame", AsFrame()), ("columns", columns)])


def model(loss: Loss, lam: float, classes: bool, wide: bool) -> Any:
    """scikit-learn's own estimator for this loss, if it has one."""
    if type(loss) is LogisticLoss:
        solver = "newton-cg" if wide else "newton-cholesky"
        return linear_model.LogisticRegression(C=1 / lam, solver=solver, tol=1e-8, max_iter=1000)
    if type(loss) is SquareLoss:
        return (linear_model.RidgeClassifier if classes else linear_model.Ridge)(lam, solver="svd")
    return (LossClassifier if classes else LossRegressor)(loss, lam)


class LossRegressor(base.RegressorMixin, base.BaseEstimator):
    """Minimises Σ loss + alpha ‖θ‖²/2, with an intercept that has no penalty."""

    def __init__(self, loss: Loss, alpha: float) -> None:
        self.loss, self.alpha = loss, alpha

    def fit(self, X: Array, y: Any) -> Self:
        weights, intercepts = fit_sets(X[None], np.asarray(y, float).reshape(1, -1), self.loss, [self.alpha])
        self.coef_, self.intercept_ = weights[0, 0], intercepts[0, 0]
        return self

    def predict(self, X: Array) -> Array:
        return X @ self.coef_ + self.intercept_


class LossClassifier(base.ClassifierMixin, LossRegressor):
    def fit(self, X: Array, y: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        return super().fit(X, 2 * codes - 1)

    def predict(self, X: Array) -> Any:
        return self.classes_[(super().predict(X) > 0).astype(int)]
