"""Fit one of the built-in models, and say how well it predicts rows that it has not seen."""

import warnings
from dataclasses import dataclass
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
from alekit._data.rows import Rows, check_cluster_count, checked_rows
from alekit._measure.scores import scores
from alekit._models.adapter import Training, as_rates
from alekit._models.outputs import Wanted, settle
from alekit._models.registry import adapt
from alekit._support.libraries import require
from alekit._support.messages import note

_FOLDS, _ROWS_FOR_ONE_FOLD = 5, 10_000
_ROWS_PER_TREE = 100_000
_FEWEST_ROWS = 10


def _is_scored_out_of_bag(settings: Settings) -> bool:
    """A row's own cluster is in the bag even when the row is not, and a heavy row always is."""
    per_row = settings.cluster, settings.weights, settings.counts, settings.exposure
    return settings.fit == "forest" and not any(per_row)


def _estimator(settings: Settings, task: str, n_rows: int, coded: list[int]) -> Any:
    """`coded` are the columns that hold levels, if the model takes them as they are."""
    kind, seed, n_jobs = settings.fit, settings.seed, settings.jobs
    forest = {"oob_score": _is_scored_out_of_bag(settings), "random_state": seed, "n_jobs": n_jobs}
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
        loss = {"loss": "poisson"} if settings.exposure else {}
        return cls(
            early_stopping=False, categorical_features=coded or None, random_state=seed, **loss
        )
    if classifies:
        return linear_model.LogisticRegression(max_iter=1_000)
    # A slight penalty copes with one-hot columns, which are collinear.
    rates = linear_model.PoissonRegressor(alpha=1e-8, solver="newton-cholesky")
    return rates if settings.exposure else linear_model.LinearRegression()


@dataclass(frozen=True)
class Fitting:
    settings: Settings
    task: str
    rows: Rows
    unfitted: Pipeline

    @classmethod
    def of(
        cls,
        settings: Settings,
        task: str,
        X: pd.DataFrame,
        y: Array,
        per_row: dict[str, Any],
        categorical: list[str],
    ) -> "Fitting":
        if len(X) < _FEWEST_ROWS:
            raise ValueError(
                f"Fitting a model needs at least {_FEWEST_ROWS} rows with an outcome; there are "
                f"{len(X)}. Choose another --target, or give a saved --model."
            )
        rows = checked_rows(X, {"y": y, **per_row}, ())
        if rows.weights is not None and (settings.fit, task) == ("linear", "survival"):
            raise ValueError(
                "The Cox model takes no --weights or --counts. Use --fit forest or --fit boosting."
            )
        if rows.exposure is not None and y.min() < 0:
            raise ValueError("--exposure needs a --target that is never negative.")
        steps = encoder(X, categorical, settings.fit, task)
        [(_, _, numbers), _] = steps.transformers
        estimator = _estimator(settings, task, len(X), [*range(len(numbers), X.shape[1])])
        return cls(settings, task, rows, Pipeline([("encode", steps), ("model", estimator)]))

    def fitted(self, chosen: slice | Array) -> Pipeline:
        rows = self.rows.take(chosen)
        assert rows.y is not None
        y, weights = as_rates(
            Training(None, rows.y, rows.weights, np.empty(0), 0, exposure=rows.exposure)
        )
        options = {} if weights is None else {"model__sample_weight": weights}
        model = clone(self.unfitted)
        if self.settings.fit == "forest" and len(rows) > _ROWS_PER_TREE:
            model.set_params(model__max_samples=_ROWS_PER_TREE)
        # A Cox model's search overflows on its way to the optimum.
        with np.errstate(over="ignore"):
            model.fit(rows.table.native, y, **options)
        if self.settings.fit == "forest":
            # Threads add up the trees in any order, which would change the last digits.
            model[-1].set_params(n_jobs=None)
        return model

    def validation(self, model: Pipeline) -> tuple[str, dict[str, float]]:
        """Return how the model was scored, and the scores of all held-out predictions together."""
        rows, response = self.rows, "risk" if self.task == "survival" else "auto"
        predictor = settle(Wanted.checked(adapt(model), rows.y, response), rows).natural()
        if _is_scored_out_of_bag(self.settings):
            name = "oob_decision_function_" if self.task == "classification" else "oob_prediction_"
            found = getattr(model[-1], name).reshape(len(rows), -1)
            return "Out-of-bag score", scores(predictor, rows, found)
        if len(folds := self._folds()) == 1:
            note("Fitting it again without a fifth of the rows, to score it on those.")
        with warnings.catch_warnings(action="ignore"):
            each = [self._predictions(train, test, predictor.labels) for train, test in folds]
        tested = rows.take(np.concatenate([test for _, test in folds]))
        how = "Cross-validated score" if len(folds) > 1 else "Held-out score"
        return how, scores(predictor, tested, np.concatenate(each))

    def _folds(self) -> list[tuple[Array, Array]]:
        rows = self.rows
        stratified = (
            self.task == "classification" and pd.Series(rows.y).value_counts().max() >= _FOLDS
        )
        splitter = (StratifiedKFold if stratified else KFold)(
            _FOLDS, shuffle=True, random_state=self.settings.seed
        )
        if rows.clusters is not None:
            check_cluster_count(rows)
            splitter = GroupKFold(_FOLDS)
        with warnings.catch_warnings(action="ignore"):
            folds = list(
                splitter.split(rows.table.native, rows.y if stratified else None, rows.clusters)
            )
        return folds[:1] if len(rows) > _ROWS_FOR_ONE_FOLD else folds

    def _predictions(self, train: Array, test: Array, labels: tuple[Any, ...]) -> Array:
        if self.task == "classification" and pd.Series(self.rows.take(train).y).nunique() < 2:
            return np.full((len(test), len(labels)), np.nan)
        model, X = self.fitted(train), self.rows.table.take(test).native
        if self.task != "classification":
            return np.asarray(model.predict(X))[:, None]
        # A fold may lack a rare class.
        found = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
        return np.asarray(found.reindex(columns=[*labels], fill_value=0.0))
