"""Fit one of the built-in models, and say how well it predicts rows that it has not seen."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline

from alekit._cli.encoders import encoder, is_text
from alekit._cli.messages import note
from alekit._core.arrays import Array
from alekit._inference.scores import scores
from alekit._models.predictor import Predictor
from alekit._models.registry import adapt
from alekit._support.libraries import require

_FOLDS, _ROWS_FOR_ONE_FOLD = 5, 10_000
_ROWS_PER_TREE = 100_000
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Fitted:
    model: Any
    score_kind: str
    scores: dict[str, float]


def usable_columns(X: pd.DataFrame, protected: list[str]) -> list[str]:
    """Return the columns to fit on, without empty ones, identifiers and free text.

    They are sorted, so that the order of a file's columns does not change a seeded model.
    """
    kept = []
    for name in sorted(X, key=str.casefold):
        reason = _unusable(name, X[name].dropna())
        if reason and name not in protected:
            note(f"Left out {name!r}: {reason}. Name it in --features to keep it.")
        else:
            kept.append(name)
    if not kept:
        raise ValueError("No column is left to predict from.")
    return kept


def _unusable(name: str, values: pd.Series) -> str | None:
    if not len(values):
        return "it is empty"
    n_distinct = values.astype(str).nunique() if values.dtype == object else values.nunique()
    if is_text(values):
        many = n_distinct > 1_000 or (n_distinct > 15 and 2 * n_distinct > len(values))
        return (
            f"its {n_distinct:,} different texts look like identifiers or free text"
            if many
            else None
        )
    if values.dtype.kind not in "fiu" or n_distinct < 15 or (values % 1).any():
        return None
    is_named_id = re.search(r"(?i:(^|[\W_])(id|uuid|index|rownames?)$)|[a-z]I[dD]$", name)
    is_row_number = (
        n_distinct == len(values)
        and values.is_monotonic_increasing
        and values.iloc[0] <= 1
        and values.diff().median() == 1
    )
    return "it looks like an identifier" if is_named_id or is_row_number else None


def _estimator(kind: str, task: str, n_rows: int, seed: int, n_jobs: int) -> Any:
    forest: dict[str, Any] = {"oob_score": True, "random_state": seed, "n_jobs": n_jobs}
    forest["max_samples"] = _ROWS_PER_TREE / n_rows if n_rows > _ROWS_PER_TREE else None
    if task == "survival":
        trees = require("sksurv.ensemble", "survival", "Fitting a survival model")
        if kind == "forest":
            return trees.RandomSurvivalForest(min_samples_leaf=max(10, n_rows // 500), **forest)
        if kind == "boosting":
            return trees.GradientBoostingSurvivalAnalysis(random_state=seed)
        # A slight penalty copes with one-hot columns, which are collinear.
        return require("sksurv.linear_model", "survival", "Fitting Cox").CoxPHSurvivalAnalysis(0.01)
    classifies = task == "classification"
    if kind == "forest":
        cls = ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor
        return cls(max_features=0.5, min_samples_leaf=2, **forest)
    if kind == "boosting":
        cls = (
            ensemble.HistGradientBoostingClassifier
            if classifies
            else ensemble.HistGradientBoostingRegressor
        )
        return cls(early_stopping=False, random_state=seed)
    return (
        linear_model.LogisticRegression(max_iter=1_000)
        if classifies
        else linear_model.LinearRegression()
    )


def fit_model(
    kind: str,
    task: str,
    X: pd.DataFrame,
    y: Array,
    weights: Array | None,
    categorical: list[str],
    seed: int,
    n_jobs: int,
) -> Fitted:
    if len(X) < _FEWEST_ROWS:
        raise ValueError(f"Fitting a model needs at least {_FEWEST_ROWS} rows; there are {len(X)}.")
    if weights is not None and (kind, task) == ("linear", "survival"):
        raise ValueError("The Cox model takes no --weights. Use --fit forest or --fit boosting.")
    steps = encoder(
        X, categorical, impute=kind == "linear" or task == "survival", scale=kind == "linear"
    )
    model = Pipeline([("encode", steps), ("model", _estimator(kind, task, len(X), seed, n_jobs))])

    def fitted(rows: Any) -> Any:
        options = {} if weights is None else {"model__sample_weight": weights[rows]}
        return clone(model).fit(X.iloc[rows], y[rows], **options)

    def scored(whole: Any, rows: Any, predictions: Array | None = None) -> dict[str, float]:
        response = "risk" if task == "survival" else "auto"
        predictor = Predictor(adapt(whole), response, None, None, y, []).natural()
        predictions = (
            predictor(X.iloc[rows]) if predictions is None else predictions.reshape(len(X), -1)
        )
        if not predictor.labels:
            predictor.learn(1)
        return scores(predictor, y[rows], predictions, None if weights is None else weights[rows])

    everything = slice(None)
    final = fitted(everything)
    if kind == "forest":
        # Threads add up the trees in any order, which would change the last digits between runs.
        forest = final[-1].set_params(n_jobs=None)
        out_of_bag = (
            forest.oob_decision_function_ if task == "classification" else forest.oob_prediction_
        )
        return Fitted(final, "Out-of-bag score", scored(final, everything, out_of_bag))

    stratified = task == "classification" and pd.Series(y).value_counts().max() >= _FOLDS
    splitter = (StratifiedKFold if stratified else KFold)(_FOLDS, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        folds = list(splitter.split(X, y if stratified else None))[
            : 1 if len(X) > _ROWS_FOR_ONE_FOLD else None
        ]
        found = pd.DataFrame([scored(fitted(train), test) for train, test in folds])
    how = "Cross-validated score" if len(folds) > 1 else "Held-out score"
    return Fitted(final, how, found.mean().to_dict())
