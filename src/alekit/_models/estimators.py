"""Estimators in scikit-learn's style: bare, in pipelines, or found by a search."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.containers import take_rows, with_codes
from alekit._models.adapter import Adapter, LeastSquares, Training, repeated_rows
from alekit._models.preprocessing import (
    encoder_categories,
    is_pipeline,
    mixing_step,
    transform,
    unwrap,
)
from alekit._support.libraries import comes_from, is_exactly


class Estimator(Adapter):
    """Subclasses override the hooks that concern `final`, the estimator behind any pipeline."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.steps, self.final = unwrap(model)
        if not self._is_fitted():
            raise ValueError(f"This {self.name} is not fitted. Call model.fit(X, y) first.")
        classes = getattr(self.final, "classes_", None)
        if classes is not None and len(classes):
            if np.ndim(classes[0]):
                raise TypeError(
                    "This classifier has several targets. Explain one at a time with a "
                    "function, such as: lambda X: model.predict_proba(X)[0]"
                )
            self.classes = np.asarray(classes).tolist()
        self.responses = self._responses()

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
        model.set_params(**_refit_settings(model.get_params(), training))
        if training.noise:
            from alekit._models.noise_bypass import with_bypass

            model = with_bypass(model)
        X, y, weights = training.X, training.y, training.sample_weight
        options = self._fit_options()
        if weights is not None and _takes_weights(self.final.fit):
            options["sample_weight"] = weights
        elif weights is not None:
            rows = repeated_rows(weights, self.name)
            X, y = take_rows(X, rows), y[rows]
        model.fit(X, y, **{_path_to_final(model) + key: value for key, value in options.items()})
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

        def design(X: Any) -> Array:
            matrix = with_codes(transform(self.steps, X), {})
            return np.column_stack([np.ones((len(matrix), int(final.fit_intercept))), matrix])

        return LeastSquares(design, weights)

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
            raise TypeError(
                f"{self.name} gives only labels, which have no effect size. Wrap it in "
                "sklearn.calibration.CalibratedClassifierCV to get probabilities."
            )
        return raw

    def _has_raw(self) -> bool:
        return any(hasattr(self.final, method) for method in _RAW_METHODS)

    def _raw(self, X: Any) -> Any:
        return next(getattr(self.final, m) for m in _RAW_METHODS if hasattr(self.final, m))(X)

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


def _refit_settings(params: dict[str, Any], training: Training) -> dict[str, Any]:
    """Seed every part of an estimator, and keep it quiet and to one thread."""
    settings: dict[str, Any] = {}
    for key, value in params.items():
        match key.rpartition("__")[2]:
            case "random_state" if not (training.control and isinstance(value, int)):
                settings[key] = training.seed
            case "n_jobs" if value is not None:
                settings[key] = 1
            case "monotonic_cst" | "monotone_constraints" if training.noise and np.ndim(value) == 1:
                settings[key] = [*value, 0] if key.endswith("_cst") else (*value, 0)
            case "oob_score":
                settings[key] = False
            case "verbose" if value and value > 0:
                settings[key] = 0
    return settings


def _takes_weights(fit: Any) -> bool:
    parameters = inspect.signature(fit).parameters
    passes_on = comes_from(
        fit.__self__, "sklearn", "TransformedTargetRegressor", "_BaseComposition"
    )
    return "sample_weight" in parameters or passes_on


def _path_to_final(model: Any) -> str:
    if not is_pipeline(model):
        return ""
    name, last = model.steps[-1]
    return f"{name}__{_path_to_final(last)}"
