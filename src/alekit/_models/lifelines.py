"""lifelines' regressions."""

import copy
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._models.adapter import (
    NOISE_COLUMN,
    SURVIVAL_RESPONSES,
    TIMED_RESPONSES,
    Adapter,
    Training,
    refusal,
)
from alekit._models.formulas import formula_names
from alekit._models.survival import (
    check_follow_up,
    events_and_times,
    in_parts,
    mean_survival,
    survival_outcome,
)
from alekit._support.checks import as_list
from alekit._support.libraries import comes_from

_POINTS_INTEGRATED = 201
_LARGEST_LOG_HAZARD = 10  # per standard deviation
# lifelines forgets a fit's options. Where its defaults fail, these reach the same optimum.
_CAREFUL_STEPS = {"step_size": 0.25, "max_steps": 2_000}


class Lifelines(Adapter):
    responses: tuple[str, ...] = SURVIVAL_RESPONSES
    picklable = False
    fit_call = "type(model)().fit(X.assign(time=y['time'], event=y['event']), 'time', 'event')"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not comes_from(model, "lifelines", "CoxPHFitter", "ParametricRegressionFitter"):
            why = "it is neither Cox's model nor a parametric regression"
            raise refusal(self.name, why, "model.predict_survival_function(X).loc[[time]].T")
        if not hasattr(model, "params_"):
            raise ValueError(f"This {self.name} is not a fitted regression. Call model.fit first.")
        self._is_cox = comes_from(model, "lifelines", "CoxPHFitter")
        is_aft = comes_from(model, "lifelines", "ParametericAFTRegressionFitter")
        self._has_steps = self._is_cox and model.baseline_estimation_method == "breslow"
        self.risk_scale = "log hazard" if self._is_cox else "minus log median time"
        if not (self._is_cox or is_aft):
            self.responses = TIMED_RESPONSES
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
        duration = getattr(model, "duration_col", None)
        if y is None and duration in X and model._censoring_type.value == "right":
            event = X[model.event_col] if model.event_col in X else np.ones(len(X))
            y = survival_outcome(X[duration], event)
        self._row_data = X[[name for name in self._row_columns().values() if name in X]]
        bounds = (getattr(model, f"{side}_bound_col", None) for side in ("lower", "upper"))
        outcome = [duration, model.event_col, *bounds, *self._row_data]
        return X.drop(columns=outcome, errors="ignore"), y

    @property
    def refittable(self) -> bool:
        """The others take a formula per parameter, and censoring other than on the right bounds."""
        is_right_censored = self.model._censoring_type.value == "right"
        return is_right_censored and "risk" in self.responses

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
        if times is None and self._has_steps:
            return model.predict_log_partial_hazard(X)[X.index]
        if times is None and self._is_cox:
            return np.log(self._hazard(X, np.median(model.durations, keepdims=True)))
        if times is None:
            return -np.log(model.predict_median(X))
        if self._has_steps:
            check_follow_up(times, np.max(model.durations))
        if response == "rmst":
            return self._mean_survival(X, times)
        hazard = self._hazard(X, times)
        return np.exp(-hazard) if response == "survival" else hazard

    def _hazard(self, X: Any, times: Array) -> Array:
        # A stratified model sorts both its rows and its times.
        ordered, places = np.unique(times, return_inverse=True)
        found = self.model.predict_cumulative_hazard(X, times=ordered)[X.index]
        return np.asarray(found.to_numpy().T[:, places])

    def _mean_survival(self, X: Any, times: Array) -> Array:
        from scipy.integrate import simpson

        if self._has_steps:
            knots = np.unique(self.model.durations).astype(float)
            return in_parts(
                lambda some: mean_survival(np.exp(-self._hazard(some, knots)), knots, times),
                X,
                len(knots),
            )
        # Squaring crowds the points near 0, where a hazard may be steep.
        shares = np.linspace(0, 1, _POINTS_INTEGRATED)

        def areas(some: Any) -> Array:
            curves = (np.exp(-self._hazard(some, end * shares**2 + 1e-12)) for end in times)
            return np.asarray(
                np.transpose([simpson(2 * shares * c, x=shares) for c in curves]) * times
            )

        return in_parts(areas, X, _POINTS_INTEGRATED)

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
        if not self._has_steps:
            return Lifelines(copy.copy(model).fit(frame, duration, event, **options))
        for steps in ({}, _CAREFUL_STEPS):
            with suppress(ValueError):
                refit = copy.copy(model).fit(frame, duration, event, fit_options=steps, **options)
                if _is_at_optimum(refit):
                    return Lifelines(refit)
        raise RuntimeError("the refit did not converge")

    def coefficients(self) -> dict[str, float]:
        return {
            ": ".join(key) if isinstance(key, tuple) else str(key): float(value)
            for key, value in self.model.params_.items()
        }

    def event_times(self) -> Array | None:
        return np.compress(
            np.asarray(self.model.event_observed, bool), np.asarray(self.model.durations)
        )


def _is_at_optimum(cox: Any) -> bool:
    """lifelines only warns when its steps overshoot, and that leaves it far from any optimum."""
    spread = (cox.params_.abs() * cox._norm_std).max()
    return bool(cox.log_likelihood_ >= cox._ll_null_ and spread < _LARGEST_LOG_HAZARD)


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
