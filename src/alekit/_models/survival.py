"""scikit-survival and lifelines."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array, spans
from alekit._data.containers import take_rows
from alekit._models.adapter import NOISE_COLUMN, SURVIVAL_RESPONSES, Adapter, Training
from alekit._models.estimators import Estimator
from alekit._models.formulas import formula_names
from alekit._models.preprocessing import transform
from alekit._support.checks import as_list
from alekit._support.libraries import comes_from

_CURVE_VALUES_AT_ONCE = 2**22
_PROPORTIONAL_HAZARDS = (
    "CoxPHSurvivalAnalysis", "CoxnetSurvivalAnalysis", "GradientBoostingSurvivalAnalysis",
    "ComponentwiseGradientBoostingSurvivalAnalysis",
)  # fmt: skip


def survival_outcome(time: Any, event: Any) -> Array:
    """Return times and event flags as scikit-survival's record array."""
    y = np.empty(len(time), [("event", bool), ("time", float)])
    y["event"], y["time"] = np.asarray(event), np.asarray(time)
    return y


def events_and_times(y: Array | None) -> tuple[Array, Array] | None:
    if y is None or y.dtype.names is None or len(y.dtype.names) != 2:
        return None
    event, time = y.dtype.names
    return y[event].astype(bool), y[time].astype(float)


def time_columns(knots: Array, times: Array) -> Array:
    """Return the knot with each time's value. As in scikit-survival, the first starts at 0."""
    if times.max() > knots[-1]:
        raise ValueError(
            f"times must lie within the model's follow-up, which ends at {knots[-1]:g}; "
            f"got {times.tolist()}."
        )
    columns: Array = np.maximum(np.searchsorted(knots, times, "right") - 1, 0)
    return columns


class ScikitSurvival(Estimator):
    def _responses(self) -> tuple[str, ...]:
        final = self.final
        has_curves = (
            hasattr(final, "predict_survival_function")
            and getattr(final, "loss", "coxph") == "coxph"
            and getattr(final, "fit_baseline_model", True)
            and not getattr(final, "low_memory", False)
        )
        if has_curves:
            return SURVIVAL_RESPONSES
        return ("risk",) if getattr(final, "_predict_risk_score", True) else ("predict",)

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        if times is None:
            return self.model.predict(X)
        X, final = transform(self.steps, X), self.final
        knots = final.unique_times_
        columns = time_columns(knots, times)
        if comes_from(final, "sksurv", *_PROPORTIONAL_HAZARDS):
            # One row's curve gives all the others, which saves a Python object per row.
            risk = final.predict(X)
            typical = np.abs(risk - np.median(risk)).argmin(keepdims=True)
            curve = final.predict_cumulative_hazard_function(take_rows(X, typical))[0]
            hazard = np.exp(risk - risk[typical])[:, None] * curve(knots[columns])
            return np.exp(-hazard) if response == "survival" else hazard
        curves = getattr(final, f"predict_{response}_function")
        parts = spans(X.shape[0], _CURVE_VALUES_AT_ONCE // len(knots))
        return np.vstack([curves(take_rows(X, p), return_array=True)[:, columns] for p in parts])

    def event_times(self) -> Array | None:
        times: Array | None = getattr(self.final, "unique_times_", None)
        return None if times is None else times[getattr(self.final, "is_event_time_", ...)]


class Lifelines(Adapter):
    responses = SURVIVAL_RESPONSES
    picklable = False

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not hasattr(model, "params_"):
            raise ValueError(f"This {self.name} is not a fitted regression. Call model.fit first.")
        self._is_cox = comes_from(model, "lifelines", "CoxPHFitter")
        self._formulas = _lifelines_formulas(model)
        self.extrapolates = not any("bs(" in formula for formula in self._formulas.values())

    def input_names(self) -> set[str] | None:
        if "formula" not in self._formulas:
            return None
        strata = getattr(self.model, "strata", None) or []
        return set(as_list(strata)).union(*map(formula_names, self._formulas.values()))

    def training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Take the outcome from X's duration and event columns, which are not features."""
        model = self.model
        if not isinstance(X, pd.DataFrame):
            raise TypeError("A lifelines model needs X: the pandas frame that it was fitted on.")
        if y is None and model.duration_col in X:
            event = X[model.event_col] if model.event_col in X else np.ones(len(X))
            y = survival_outcome(X[model.duration_col], event)
        self._row_data = X[[name for name in self._row_columns().values() if name in X]]
        outcome = [model.duration_col, model.event_col, *self._row_data]
        return X.drop(columns=outcome, errors="ignore"), y

    def fitted_names(self) -> set[str]:
        return self.input_names() or set(map(str, self._covariates()))

    def _covariates(self) -> list[Any]:
        names = self.model.params_.index.get_level_values(-1)
        return [*names, *as_list(getattr(self.model, "strata", None) or [])]

    def row_data(self, X: Any, given: dict[str, Any]) -> dict[str, Any]:
        keys = {"weights_col": "sample_weight", "cluster_col": "cluster", "entry_col": "entry"}
        own = {keys[k]: name for k, name in self._row_columns().items() if name in self._row_data}
        if given["counts"] is not None:
            own.pop("sample_weight", None)
        chosen = own | {key: values for key, values in given.items() if values is not None}
        return {
            key: self._row_data[values]
            if isinstance(values, str) and values in self._row_data
            else values
            for key, values in chosen.items()
        }

    def _row_columns(self) -> dict[str, str]:
        options = ("weights_col", "cluster_col", "entry_col")
        return {key: name for key in options if (name := getattr(self.model, key, None))}

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        model = self.model
        if times is None and self._is_cox:
            return model.predict_log_partial_hazard(X)[X.index]
        if times is None:
            return -np.log(model.predict_median(X))
        hazard = model.predict_cumulative_hazard(X, times=times)[X.index].to_numpy().T
        return np.exp(-hazard) if response == "survival" else hazard

    def refit(self, training: Training) -> Adapter:
        model, outcome = self.model, events_and_times(training.y)
        if outcome is None:
            raise TypeError(
                "To refit a lifelines model, X must hold its duration and event columns."
            )
        duration, event = model.duration_col, model.event_col or "event"
        frame = training.X.assign(**{duration: outcome[1], event: outcome[0]})
        options: dict[str, Any] = self._row_columns()
        for name in options.values():
            frame[name] = self._row_data[name].to_numpy()[training.rows]
        if training.counts is not None:
            frame[options.setdefault("weights_col", "_weight")] = training.sample_weight
        if "cluster_col" in options and training.cluster is not None:
            frame[options["cluster_col"]] = training.cluster
        options |= self._formulas
        if training.noise and "formula" in options:
            options["formula"] += f" + {NOISE_COLUMN}"
        if self._is_cox:
            options["strata"] = model.strata
        return Lifelines(copy.copy(model).fit(frame, duration, event, **options))

    def coefficients(self) -> dict[str, float]:
        return {
            ": ".join(key) if isinstance(key, tuple) else str(key): float(value)
            for key, value in self.model.params_.items()
        }

    def event_times(self) -> Array | None:
        return np.compress(
            np.asarray(self.model.event_observed, bool), np.asarray(self.model.durations)
        )


def _lifelines_formulas(model: Any) -> dict[str, str]:
    """Return the formulas that the model was given, by their arguments of `fit`."""
    model = getattr(model, "_model", model)
    parameters = {
        "formula": getattr(model, "_primary_parameter_name", "beta_"),
        "ancillary": getattr(model, "_ancillary_parameter_name", None),
    }
    specs = {key: model.regressors.mappings.get(name) for key, name in parameters.items()}
    formulas = {key: str(spec.formula) for key, spec in specs.items() if hasattr(spec, "formula")}
    return {key: formula for key, formula in formulas.items() if formula != "1"}
