"""XGBoost, LightGBM and CatBoost: their scikit-learn wrappers and their native boosters."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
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


def xgboost_level_orders(booster: Any) -> dict[int, Sequence[Any]]:
    if "c" not in (booster.feature_types or ()):
        return {}
    return xgboost_categories(xgboost_learner(booster))


class XGBoostBooster(Adapter):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._objective = json.loads(model.save_config())["learner"]["objective"]["name"]
        if self._objective in ("binary:logitraw", "binary:hinge"):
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


class XGBoostEstimator(Estimator):
    def _has_raw(self) -> bool:
        return True

    def _raw(self, X: Any) -> Any:
        return self.final.predict(X, output_margin=True)

    def _width(self) -> int | None:
        sizes = json.loads(self.final.get_booster().save_config())["learner"]["learner_model_param"]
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
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        objective = model.dump_model(num_iteration=1).get("objective", "")
        classifies = objective.startswith(("binary", "multiclass"))
        self.responses = ("proba" if classifies else "predict", "raw")

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        return self.model.predict(X, raw_score=response == "raw")

    def level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        return lightgbm_categories(self.model, X)

    def fitted_names(self) -> set[str]:
        return set(self.model.feature_name())


class LightGBMEstimator(Estimator):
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
        shadowing = [key for key in given if key in ("num_threads", "nthread", "seed", "verbosity")]
        model.set_params(**dict.fromkeys(stopping + shadowing), n_jobs=1, verbose=-1)
        if given.get("seed") is not None:
            model.set_params(random_state=given["seed"])
        if self.final.best_iteration_:
            model.set_params(n_estimators=self.final.best_iteration_)
        return model

    def _fit_options(self) -> dict[str, Any]:
        columns = self.final.booster_.params.get("categorical_column")
        return {"categorical_feature": list(columns)} if columns else {}

    def _own_level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        return lightgbm_categories(self.final.booster_, X)


class CatBoostEstimator(Estimator):
    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        if response == "proba" and not hasattr(self.model, "predict_proba"):
            return self.model.predict(X, prediction_type="Probability")
        return super().predict(X, response, times)

    def fitted_names(self) -> set[str]:
        return super().fitted_names() if self.steps else set(self.final.feature_names_ or ())

    def _is_fitted(self) -> bool:
        return bool(self.final.is_fitted())

    def _responses(self) -> tuple[str, ...]:
        return ("predict" if self.classes is None else "proba", "raw")

    def _raw(self, X: Any) -> Any:
        return self.final.predict(X, prediction_type="RawFormulaVal")

    def _unfitted_final(self) -> Any:
        used = self.final.get_all_params()
        params = {k: v for k, v in self.final.get_params().items() if k not in _CATBOOST_REPLACED}
        params |= {
            "iterations": self.final.tree_count_,
            "learning_rate": used["learning_rate"],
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


# Settings, with their synonyms, that a refit sets afresh or has no validation set for.
_CATBOOST_REPLACED = (
    "iterations", "n_estimators", "num_boost_round", "num_trees", "eta", "random_seed",
    "verbose", "silent", "verbose_eval", "cat_features", "text_features", "use_best_model",
    "early_stopping_rounds", "od_type", "od_wait", "od_pval",
)  # fmt: skip
