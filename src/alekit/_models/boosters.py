"""XGBoost, LightGBM and CatBoost: their scikit-learn wrappers and their native boosters."""

import copy
import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array, some_rows
from alekit._data.rows import Rows
from alekit._models.adapter import Adapter
from alekit._models.estimators import Estimator
from alekit._support import ubjson


def native_booster(model: Any) -> Any:
    """Return the booster in an XGBoost or LightGBM wrapper, and any other model as it is."""
    if hasattr(model, "get_booster"):
        return model.get_booster()
    return getattr(model, "booster_", model)


def xgboost_learner(booster: Any) -> Any:
    return ubjson.decode(bytes(booster.save_raw("ubj")))["learner"]


def xgboost_trees(learner: Any) -> Any:
    """Return the section on trees, which DART keeps one level further down."""
    return learner["gradient_booster"].get("gbtree", learner["gradient_booster"])


def xgboost_categories(learner: Any) -> dict[int, Sequence[Any]]:
    """Return each categorical column's training levels."""
    model = xgboost_trees(learner)["model"]
    found: dict[int, Sequence[Any]] = {}
    for position, coding in enumerate(model.get("cats", {}).get("enc", [])):
        levels = np.asarray(coding["values"]).tolist()
        if "offsets" in coding:
            text = bytes(int(byte) % 256 for byte in levels)
            levels = [text[a:b].decode(errors="replace") for a, b in pairwise(coding["offsets"])]
        if levels:
            found[position] = levels
    return found


def lightgbm_categories(booster: Any, X: Any) -> dict[int, Sequence[Any]]:
    """Return the training levels of each pandas category column, as LightGBM matches them."""
    if not isinstance(X, pd.DataFrame) or not booster.pandas_categorical:
        return {}
    positions = [j for j, dtype in enumerate(X.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    return dict(zip(positions, booster.pandas_categorical, strict=False))


def _lightgbm_coded(booster: Any) -> list[int]:
    # A booster from a file has the setting under another name.
    found = booster.params.get("categorical_column") or booster.params.get("categorical_feature")
    return [j for j in found if isinstance(j, int)] if isinstance(found, list) else []


def xgboost_level_orders(booster: Any) -> dict[int, Sequence[Any]]:
    if "c" not in (booster.feature_types or ()):
        return {}
    return xgboost_categories(xgboost_learner(booster))


def _objective(booster: Any) -> str:
    return str(json.loads(booster.save_config())["learner"]["objective"]["name"])


def _without_intercept(adapter: Adapter, rows: Rows) -> Adapter:
    """XGBoost uses a `base_margin` in place of its intercept, which it otherwise adds."""
    if rows.offset is None and rows.exposure is None:
        return adapter
    bare = type(adapter)(copy.deepcopy(adapter.model))
    booster = native_booster(bare.unwrapped()[1])
    objective = _objective(booster)
    neutral = 1.0 if objective in _XGBOOST_LOGS else 0.5 if objective.endswith("logistic") else 0.0
    booster.set_param("base_score", neutral)
    if rows.exposure is not None and rows.offset is None and rows.y is not None:
        some = rows.take(some_rows(len(rows), 20_000))
        totals = (
            a.predict(some.table.copy(), "predict", None) @ some.exposure for a in (adapter, bare)
        )
        with_it, without = np.abs(np.log(np.array([*totals]) / max(np.asarray(some.y).sum(), 1)))
        if with_it < 0.1 and without > 0.7:
            raise ValueError(
                "This XGBoost model matches y only with its intercept, so it was not fitted with "
                "base_margin=log(exposure). If it was fitted to rates, pass y / exposure as y, and "
                "the exposure as sample_weight."
            )
    return bare


def _is_like_y(objective: str) -> bool:
    return not objective.startswith(("rank", "survival", "lambdarank"))


class XGBoostBooster(Adapter):
    takes_offset = True
    fit_call = "xgboost.train(params, xgboost.DMatrix(X, y))"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._objective = _objective(model)
        self._was_tuned, self.predicts_y = (
            hasattr(model, "best_iteration"),
            _is_like_y(self._objective),
        )
        if self._objective in _XGBOOST_MARGINS:
            self.responses = ("raw",)
        else:
            classifies = self._objective.startswith(("binary:", "multi:"))
            self.responses = ("proba" if classifies else "predict", "raw")

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        import xgboost
        from scipy.special import softmax

        data = xgboost.DMatrix(X, enable_categorical=True)
        if response == "proba" and self._objective == "multi:softmax":
            return softmax(self.model.predict(data, output_margin=True), axis=1)
        return self.model.predict(data, output_margin=response == "raw")

    def level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        return xgboost_level_orders(self.model)

    def fitted_names(self) -> set[str]:
        return set(self.model.feature_names or ())

    def _for_rows(self, rows: Rows) -> Adapter:
        return _without_intercept(self, rows)


class XGBoostEstimator(Estimator):
    takes_offset, _offset_option = True, "base_margin"

    def _responses(self) -> tuple[str, ...]:
        objective = self.final.objective
        self.predicts_y = _is_like_y(str(objective))
        return ("raw",) if objective in _XGBOOST_MARGINS else super()._responses()

    def _has_several_labels(self) -> bool:
        return int(self._sizes()["num_target"]) > 1

    def _for_rows(self, rows: Rows) -> Adapter:
        return _without_intercept(self, rows)

    def _sizes(self) -> Any:
        return json.loads(self.final.get_booster().save_config())["learner"]["learner_model_param"]

    def _has_raw(self) -> bool:
        return True

    def _raw(self, X: Any) -> Any:
        return self.final.predict(X, output_margin=True)

    def _width(self) -> int | None:
        sizes = self._sizes()
        return (
            super()._width()
            if int(sizes["num_class"]) or self.classes
            else int(sizes["num_target"])
        )

    def _unfitted_final(self) -> Any:
        # A refit has no validation set, so it takes the rounds that early stopping chose.
        model = super()._unfitted_final()
        model.set_params(n_jobs=1, early_stopping_rounds=None, callbacks=None)
        if hasattr(self.final, "best_iteration"):
            model.set_params(n_estimators=self.final.best_iteration + 1)
        return model

    def _own_level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        return xgboost_level_orders(self.final.get_booster())


class LightGBMBooster(Adapter):
    takes_offset = True
    fit_call = "lightgbm.train(params, lightgbm.Dataset(X, y))"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        objective = model.dump_model(num_iteration=1).get("objective", "")
        self._was_tuned, self.predicts_y = model.best_iteration > 0, _is_like_y(objective)
        classifies = objective.startswith(("binary", "multiclass"))
        self.responses = ("proba" if classifies else "predict", "raw")

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        return self.model.predict(X, raw_score=response == "raw")

    def level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        return lightgbm_categories(self.model, X)

    def _coded_columns(self) -> Sequence[int]:
        return _lightgbm_coded(self.model)

    def fitted_names(self) -> set[str]:
        return set(self.model.feature_name())

    def _positional_names(self) -> list[str]:
        return list(self.model.feature_name())


class LightGBMEstimator(Estimator):
    takes_offset, _offset_option = True, "init_score"

    def _responses(self) -> tuple[str, ...]:
        objective = self.final.objective_
        self.predicts_y = _is_like_y(str(objective))
        # With an objective of the user's own, `predict_proba` returns margins.
        return ("raw",) if callable(objective) and self.classes else super()._responses()

    def _positional_names(self) -> list[str]:
        return [] if self.steps else list(self.final.booster_.feature_name())

    def _predicted_labels(self, X: Any) -> Array | None:
        return None if callable(self.final.objective_) else super()._predicted_labels(X)

    def _has_raw(self) -> bool:
        return True

    def _raw(self, X: Any) -> Any:
        return self.final.predict(X, raw_score=True)

    def _width(self) -> int | None:
        return super()._width() or int(self.final.booster_.num_model_per_iteration())

    def _unfitted_final(self) -> Any:
        model = super()._unfitted_final()
        given = model.get_params()
        stopping = [key for key in given if key.startswith(("early_stopping", "n_iter_no_change"))]
        shadowing = ["verbosity"] * ("verbosity" in given)
        model.set_params(**dict.fromkeys(stopping + shadowing), n_jobs=1, verbose=-1)
        if best := self.final.best_iteration_:
            model.set_params(**dict.fromkeys(given.keys() & _LIGHTGBM_ROUNDS, best))
        return model

    def _fit_options(self) -> dict[str, Any]:
        columns = self.final.booster_.params.get("categorical_column")
        return {"categorical_feature": list(columns)} if columns else {}

    def _own_level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        return lightgbm_categories(self.final.booster_, X)

    def _own_coded_columns(self) -> Sequence[int]:
        return _lightgbm_coded(self.final.booster_)


class CatBoostEstimator(Estimator):
    takes_offset, _offset_option = True, "baseline"

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        if response == "proba" and not hasattr(self.model, "predict_proba"):
            return self.model.predict(X, prediction_type="Probability")
        return super().predict(X, response, times)

    def fitted_names(self) -> set[str]:
        return super().fitted_names() if self.steps else set(self.final.feature_names_ or ())

    def _is_fitted(self) -> bool:
        return bool(self.final.is_fitted())

    def _own_coded_columns(self) -> Sequence[int]:
        return list(self.final.get_cat_feature_indices())

    def _responses(self) -> tuple[str, ...]:
        return ("predict" if self.classes is None else "proba", "raw")

    def _raw(self, X: Any) -> Any:
        return self.final.predict(X, prediction_type="RawFormulaVal")

    def _unfitted_final(self) -> Any:
        used = self.final.get_all_params()
        params = {k: v for k, v in self.final.get_params().items() if k not in _CATBOOST_REPLACED}
        params |= {
            "iterations": self.final.tree_count_,
            **{name: used[name] for name in _CATBOOST_BY_ROUNDS if name in used},
            "random_state": int(used["random_seed"]),
            "thread_count": 1,
            "logging_level": "Silent",
            "allow_writing_files": False,
        }
        is_native = type(self.final).__name__ == "CatBoost"
        return type(self.final)(params) if is_native else type(self.final)(**params)

    def _fit_options(self) -> dict[str, Any]:
        return {
            "cat_features": self.final.get_cat_feature_indices() or None,
            "text_features": self.final.get_text_feature_indices() or None,
        }


_XGBOOST_MARGINS = ("binary:logitraw", "binary:hinge")
_XGBOOST_LOGS = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_LIGHTGBM_ROUNDS = (
    "n_estimators",
    "num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round",
    "num_rounds", "nrounds", "num_boost_round", "max_iter",
)  # fmt: skip
# CatBoost's defaults for these depend on the rounds that were asked for, or on the rows.
_CATBOOST_BY_ROUNDS = (
    "learning_rate", "leaf_estimation_iterations", "max_ctr_complexity", "boosting_type",
)  # fmt: skip
# Settings, with their synonyms, that a refit sets afresh or has no validation set for.
_CATBOOST_REPLACED = (
    "iterations", "n_estimators", "num_boost_round", "num_trees", "eta", "random_seed",
    "verbose", "silent", "verbose_eval", "cat_features", "text_features", "use_best_model",
    "early_stopping_rounds", "od_type", "od_wait", "od_pval",
)  # fmt: skip
