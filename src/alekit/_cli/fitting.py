"""Fit one of the built-in models, and say how well it predicts rows that it has not seen."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline

from alekit._cli.encoders import encoder
from alekit._cli.settings import Settings
from alekit._core.arrays import Array
from alekit._data.rows import check_cluster_count, checked_rows
from alekit._measure.scores import scores
from alekit._models.outputs import Wanted, settle
from alekit._models.registry import adapt
from alekit._support.libraries import require

_FOLDS, _ROWS_FOR_ONE_FOLD = 5, 10_000
_ROWS_PER_TREE = 100_000
_FEWEST_ROWS = 10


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
    settings: Settings,
    task: str,
    X: pd.DataFrame,
    y: Array,
    per_row: dict[str, Any],
    categorical: list[str],
) -> tuple[Any, tuple[str, dict[str, float]]]:
    """Return the model, with how it was scored and its scores."""
    kind, seed, n_jobs = settings.fit, settings.seed, settings.jobs
    if len(X) < _FEWEST_ROWS:
        raise ValueError(f"Fitting a model needs at least {_FEWEST_ROWS} rows; there are {len(X)}.")
    data = checked_rows(X, {"y": y, **per_row}, ())
    weights = data.weights
    if weights is not None and (kind, task) == ("linear", "survival"):
        raise ValueError(
            "The Cox model takes no --weights or --counts. Use --fit forest or --fit boosting."
        )
    steps = encoder(
        X, categorical, impute=kind == "linear" or task == "survival", scale=kind == "linear"
    )
    model = Pipeline([("encode", steps), ("model", _estimator(kind, task, len(X), seed, n_jobs))])

    def fitted(rows: Any) -> Any:
        options = {} if weights is None else {"model__sample_weight": weights[rows]}
        return clone(model).fit(X.iloc[rows], y[rows], **options)

    def scored(whole: Any, rows: Any, predictions: Array | None = None) -> dict[str, float]:
        response = "risk" if task == "survival" else "auto"
        predictor = settle(Wanted.checked(adapt(whole), y, response), data).natural()
        own = data.take(rows)
        found = predictor(own) if predictions is None else predictions.reshape(len(X), -1)
        return scores(predictor, own, found)

    everything = slice(None)
    # A Cox model's search overflows on its way to the optimum.
    with np.errstate(over="ignore"):
        final = fitted(everything)
    if kind == "forest":
        # Threads add up the trees in any order, which would change the last digits between runs.
        forest = final[-1].set_params(n_jobs=None)
    # A row's own cluster is in the bag even when the row is not.
    if kind == "forest" and data.clusters is None:
        out_of_bag = (
            forest.oob_decision_function_ if task == "classification" else forest.oob_prediction_
        )
        return final, ("Out-of-bag score", scored(final, everything, out_of_bag))

    stratified = task == "classification" and pd.Series(y).value_counts().max() >= _FOLDS
    splitter = (StratifiedKFold if stratified else KFold)(_FOLDS, shuffle=True, random_state=seed)
    if data.clusters is not None:
        check_cluster_count(data)
        splitter = GroupKFold(_FOLDS)
    with warnings.catch_warnings(action="ignore"):
        folds = list(splitter.split(X, y if stratified else None, data.clusters))[
            : 1 if len(X) > _ROWS_FOR_ONE_FOLD else None
        ]
        found = pd.DataFrame([scored(fitted(train), test) for train, test in folds])
    how = "Cross-validated score" if len(folds) > 1 else "Held-out score"
    return final, (how, found.mean().to_dict())
