"""What scikit-learn's pipelines do to a table before their estimator sees it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from alekit._support.libraries import comes_from, is_exactly

AFFINE_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
# Each output column of these depends on one input column, and their fit never sees y.
_UNSUPERVISED = (
    *AFFINE_SCALERS,
    "Binarizer", "KBinsDiscretizer", "MissingIndicator", "OneHotEncoder", "OrdinalEncoder",
    "PowerTransformer", "QuantileTransformer", "SimpleImputer", "SplineTransformer",
    "VarianceThreshold",
)  # fmt: skip
_SUPERVISED = (
    "GenericUnivariateSelect", "RFE", "RFECV", "SelectFdr", "SelectFpr", "SelectFromModel",
    "SelectFwe", "SelectKBest", "SelectPercentile", "SequentialFeatureSelector",
    "TargetEncoder",
)  # fmt: skip


def is_pipeline(estimator: Any) -> bool:
    return comes_from(estimator, "sklearn", "Pipeline")


def unsearched(model: Any) -> Any:
    return unsearched(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Look through searches and pipelines; return the transformers and the last estimator."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if not is_pipeline(model):
        return [], model
    # Resamplers act only while fitting, and have no `transform`.
    steps = [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
    inner, final = unwrap(model.steps[-1][1])
    return steps + inner, final


def transform(steps: Sequence[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def leaves(steps: Sequence[Any]) -> Iterator[Any]:
    """Yield the transformers inside any nesting of pipelines, unions and column transformers."""
    for step in steps:
        if is_pipeline(step):
            yield from leaves([inner for _, inner in step.steps])
        elif is_exactly(step, "sklearn", "ColumnTransformer"):
            branches = getattr(step, "transformers_", step.transformers)
            yield from leaves([inner for _, inner, _ in branches])
        elif is_exactly(step, "sklearn", "FeatureUnion"):
            yield from leaves([inner for _, inner in step.transformer_list])
        elif is_exactly(step, "alekit", "AroundNoise"):
            yield from leaves([step.steps])
        elif step is not None and not isinstance(step, str):
            yield step


def mixing_step(steps: Sequence[Any], *, supervised: bool = True) -> Any:
    """Return the first step that is not known to treat each column by itself, or None."""
    known = _UNSUPERVISED + _SUPERVISED if supervised else _UNSUPERVISED
    for step in leaves(steps):
        if is_exactly(step, "sklearn", "FunctionTransformer"):
            fine = step.func is None or isinstance(step.func, np.ufunc)
        else:
            fine = is_exactly(step, "sklearn", *known)
        if not (fine or (supervised and getattr(step, "column_wise", False) is True)):
            return step
    return None


def encoder_categories(steps: Sequence[Any], *, learnt: bool) -> dict[int, Sequence[Any]]:
    """Return the first step's category lists by column: as fitted, or as the user wrote them."""
    if not steps:
        return {}
    first = steps[0]
    branches = [(first, range(getattr(first, "n_features_in_", 0)))]
    if is_exactly(first, "sklearn", "ColumnTransformer"):
        inputs = first._transformer_to_input_indices
        branches = [(branch, inputs[name]) for name, branch, _ in first.transformers_]
    orders: dict[int, Sequence[Any]] = {}
    for branch, positions in branches:
        for step in leaves([branch]):
            lists = getattr(step, "categories_" if learnt else "categories", "auto")
            if not isinstance(lists, str) and len(lists) == len(positions):
                orders |= dict(zip(positions, lists, strict=True))
    return orders
