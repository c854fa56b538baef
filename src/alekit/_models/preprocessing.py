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
_OTHER_MODULES = (
    "category_encoders.",
    *(f"feature_engine.{name}." for name in (
        "creation.cyclical_features", "datetime", "discretisation", "encoding", "imputation",
        "outliers", "scaling", "selection", "transformation",
    )),
)  # fmt: skip
# They add up columns, draw at random or drop rows.
_NOT_THESE = (
    "DatetimeSubtraction", "DropMissingData", "HashingEncoder", "NestedCVWrapper", "OutlierTrimmer",
    "PolynomialWrapper", "RandomSampleImputer",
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
    return next((step for step in leaves(steps) if not _is_column_wise(step, supervised)), None)


def _is_column_wise(step: Any, supervised: bool) -> bool:
    if is_exactly(step, "sklearn", "FunctionTransformer"):
        return step.func is None or isinstance(step.func, np.ufunc)
    if not supervised:
        return is_exactly(step, "sklearn", *_UNSUPERVISED)
    return (
        is_exactly(step, "sklearn", *_UNSUPERVISED, *_SUPERVISED)
        or getattr(step, "column_wise", False) is True
        or (
            type(step).__module__.startswith(_OTHER_MODULES)
            and type(step).__name__ not in _NOT_THESE
        )
    )


def mixed_inputs(steps: Sequence[Any]) -> set[int] | None:
    """Return the columns that the steps may mix with others; None if that could be any."""
    if mixing_step(steps) is None:
        return set()
    if mixing_step(steps[1:]) or not is_exactly(steps[0], "sklearn", "ColumnTransformer"):
        return None
    inputs = steps[0]._transformer_to_input_indices
    branches = (inputs[name] for name, step, _ in steps[0].transformers_ if mixing_step([step]))
    return {position for columns in branches if len(columns) > 1 for position in columns}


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
