"""Estimators in scikit-learn's style: bare, in pipelines, or found by a search."""

import copy
import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.containers import take_rows
from alekit._models.adapter import Adapter, LeastSquares, Training, as_rates, refusal, repeated_rows
from alekit._models.preprocessing import (
    encoder_categories,
    is_pipeline,
    leaves,
    mixing_step,
    transform,
    unsearched,
    unwrap,
)
from alekit._models.refit_settings import refit_settings, splits_rows
from alekit._models.verify import several_labels
from alekit._support.libraries import comes_from, is_exactly


class Estimator(Adapter):
    """Subclasses override the hooks that concern `final`, the estimator behind any pipeline."""

    fit_call = "sklearn.base.clone(model).fit(X, y)"
    _offset_option = ""  # the argument of `fit` that takes an offset

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.steps, self.final = unwrap(model)
        if not self._is_fitted():
            raise ValueError(f"This {self.name} is not fitted. Call model.fit(X, y) first.")
        classes = getattr(self.final, "classes_", None)
        if classes is not None and len(classes):
            if np.ndim(classes[0]) or self._has_several_labels():
                raise several_labels(self.name)
            self.classes = np.asarray(classes).tolist()
        self.responses = self._responses()

    @cached_property
    def splits_rows(self) -> bool:  # type: ignore[override]
        if not self.refittable:
            return False
        params = self._unfitted(self.model).get_params()
        if not getattr(self.final, "do_early_stopping_", True):
            params[_path_to_final(unsearched(self.model)) + "early_stopping"] = False
        return splits_rows(params)

    @property
    def _was_tuned(self) -> bool:  # type: ignore[override]
        parts = [self.model, *(step for _, step in getattr(self.model, "steps", ()))]
        stops = (getattr(self.final, name, 0) for name in ("best_iteration", "best_iteration_"))
        return any(hasattr(part, "best_estimator_") for part in parts) or any(stops)

    @property
    def name(self) -> str:
        return type(self.final).__name__

    @property
    def refittable(self) -> bool:
        # A frozen estimator ignores its refits, which would pass for a model without uncertainty.
        parts = (self.final, getattr(self.final, "estimator", None))
        is_frozen = any(comes_from(part, "sklearn", "FrozenEstimator") for part in parts)
        return hasattr(self.model, "get_params") and hasattr(self.model, "fit") and not is_frozen

    def unwrapped(self) -> tuple[list[Any], Any]:
        return self.steps, self.final

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        if response == "raw":
            return self._raw(transform(self.steps, X))
        return self.model.predict_proba(X) if response == "proba" else self.model.predict(X)

    def refit(self, training: Training) -> Adapter:
        model = self._unfitted(self.model)
        model.set_params(**refit_settings(model.get_params(), training))
        if training.noise:
            from alekit._models.noise_bypass import with_bypass

            model = with_bypass(model)
        X, y, weights = training.X, training.y, training.sample_weight
        options = self._fit_options()
        if not self.takes_offset:
            y, weights = as_rates(training)
        elif training.total_offset is not None:
            options[self._offset_option] = training.total_offset
        if weights is not None and _takes_weights(self.final.fit):
            options["sample_weight"] = weights
        elif weights is not None:
            rows = repeated_rows(weights, self.name)
            X, y = take_rows(X, rows), y[rows]
        model.fit(X, y, **_routed(model, options))
        return type(self)(model)

    def fitted_names(self) -> set[str]:
        return set(map(str, getattr(self.model, "feature_names_in_", ())))

    def level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        # Lists that an encoder found by itself are merely sorted, and say nothing about order.
        return (
            encoder_categories(self.steps, learnt=False)
            if self.steps
            else self._own_level_orders(X)
        )

    def _coded_columns(self) -> Sequence[int]:
        return () if self.steps else self._own_coded_columns()

    def _own_coded_columns(self) -> Sequence[int]:
        flags = getattr(self.final, "is_categorical_", None)
        return () if flags is None else np.flatnonzero(flags).tolist()

    def coefficients(self) -> dict[str, float]:
        if not hasattr(self.final, "coef_"):
            return {}
        coef = self.final.coef_
        slopes = np.atleast_2d(coef.toarray() if hasattr(coef, "toarray") else coef)
        try:
            names = list(self._input_names())
        except (AttributeError, TypeError, ValueError):
            names = []
        if len(names) != slopes.shape[1]:
            names = [f"x{j}" for j in range(slopes.shape[1])]
        if getattr(self.final, "fit_intercept", False):
            intercepts = np.broadcast_to(self.final.intercept_, len(slopes))
            names, slopes = ["intercept", *names], np.column_stack([intercepts, slopes])
        outputs = self.classes or range(len(slopes))
        return {
            f"{name} [{output}]" if len(slopes) > 1 else name: float(value)
            for output, row in zip(outputs, slopes, strict=False)
            for name, value in zip(names, row, strict=True)
        }

    def _least_squares(self, weights: Array | None) -> LeastSquares | None:
        final = self.final
        if not is_exactly(final, "sklearn", "LinearRegression") or final.positive:
            return None
        if self.steps and (mixing_step(self.steps, supervised=False) or not final.fit_intercept):
            return None
        steps = list(leaves(self.steps))
        standardises = any(is_exactly(step, "sklearn", "StandardScaler") for step in steps)
        return LeastSquares(weights, final.fit_intercept, all(map(_is_rigid, steps)), standardises)

    def _vouched_width(self) -> int | None:
        is_known = type(self.final).__module__.startswith(_REPEATABLE)
        return self._width() if is_known and mixing_step(self.steps) is None else None

    def _width(self) -> int | None:
        final = self.final
        if self.classes is not None:
            return len(self.classes)
        if comes_from(final, "sklearn", "LinearModel"):
            return len(np.atleast_2d(final.coef_))
        is_single = comes_from(final, "sklearn", "BaseHistGradientBoosting")
        return 1 if is_single else getattr(final, "n_outputs_", None)

    def _predicted_labels(self, X: Any) -> Array | None:
        return np.asarray(self.model.predict(X)) if hasattr(self.model, "predict") else None

    def _has_several_labels(self) -> bool:
        """Ask the models that are not tried on rows."""
        kind = getattr(getattr(self.final, "_label_binarizer", None), "y_type_", "")
        return kind.startswith("multilabel")

    def _input_names(self) -> Any:
        names = None
        for step in self.steps:
            names = step.get_feature_names_out(names)
        return self.final.feature_names_in_ if names is None else names

    def _is_fitted(self) -> bool:
        # Users' own estimators need not mark themselves as fitted in scikit-learn's way.
        if type(self.final).__module__.partition(".")[0] not in _CHECKABLE:
            return True
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(self.final)
        except NotFittedError:
            return False
        return True

    def _responses(self) -> tuple[str, ...]:
        raw = ("raw",) if self._has_raw() else ()
        if hasattr(self.model, "predict_proba"):
            return ("proba", *raw)
        if self.classes is None:
            return ("predict", *raw)
        if not raw:
            if self._has_votes():
                why = "its scores compare pairs of classes"
                raise refusal(self.name, why, "model.decision_function(X)[:, 0]")
            raise TypeError(
                f"{self.name} gives only labels, which have no effect size. Wrap it in "
                "sklearn.calibration.CalibratedClassifierCV to get probabilities."
            )
        return raw

    def _has_raw(self) -> bool:
        has_method = any(hasattr(self.final, method) for method in _RAW_METHODS)
        return has_method and not self._has_votes()

    def _has_votes(self) -> bool:
        is_paired = getattr(self.final, "decision_function_shape", None) == "ovo"
        return is_paired and len(self.classes or ()) > 2

    def _raw(self, X: Any) -> Any:
        name = next(method for method in _RAW_METHODS if hasattr(self.final, method))
        if name == "_raw_predict" and comes_from(
            self.final, "sklearn", "GradientBoostingRegressor"
        ):
            return self.final.predict(X)
        return getattr(self.final, name)(X)

    def _unfitted(self, model: Any) -> Any:
        from sklearn.base import clone

        if hasattr(model, "best_estimator_"):
            return self._unfitted(model.best_estimator_)
        if not is_pipeline(model):
            return self._unfitted_final()
        *steps, (name, last) = model.steps
        fresh = copy.copy(model)
        fresh.steps = [(n, clone(step, safe=False)) for n, step in steps]
        fresh.steps.append((name, self._unfitted(last)))
        return fresh.set_params(memory=None, verbose=False)

    def _unfitted_final(self) -> Any:
        from sklearn.base import clone

        return clone(self.final)

    def _fit_options(self) -> dict[str, Any]:
        return {}

    def _own_level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        return {}


_CHECKABLE = ("sklearn", "sksurv", "lightgbm", "xgboost")
# Trying these on a few rows first would tell nothing new, and would slow small jobs by a third.
_REPEATABLE = (
    "sklearn.linear_model", "sklearn.tree", "sklearn.ensemble._forest", "sklearn.ensemble._hist",
    "lightgbm", "xgboost",
)  # fmt: skip
# Regressors with a link have no public method for its scale.
_RAW_METHODS = ("decision_function", "_linear_predictor", "_raw_predict")


def _is_rigid(step: Any) -> bool:
    """Tell whether a step's columns span the same, whichever rows with all levels it learns on."""
    if is_exactly(step, "sklearn", "OneHotEncoder"):
        return step.min_frequency is None and step.max_categories is None
    return is_exactly(step, "sklearn", "FunctionTransformer", "StandardScaler")


def _takes_weights(fit: Any) -> bool:
    parameters = inspect.signature(fit).parameters
    passes_on = comes_from(
        fit.__self__, "sklearn", "TransformedTargetRegressor", "_BaseComposition"
    )
    return "sample_weight" in parameters or passes_on


def _routed(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options of the final estimator's fit, as any pipeline around it wants them."""
    import sklearn

    if not (options and is_pipeline(model) and sklearn.get_config()["enable_metadata_routing"]):
        return {_path_to_final(model) + key: value for key, value in options.items()}
    if hasattr(final := unwrap(model)[1], "set_fit_request"):
        final.set_fit_request(**dict.fromkeys(options, True))
    return options


def _path_to_final(model: Any) -> str:
    if not is_pipeline(model):
        return ""
    name, last = model.steps[-1]
    return f"{name}__{_path_to_final(last)}"
