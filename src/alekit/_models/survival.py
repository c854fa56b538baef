"""Survival outcomes and curves, and scikit-survival's models."""

from collections.abc import Callable
from typing import Any

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._data.containers import take_rows
from alekit._models.adapter import SURVIVAL_RESPONSES
from alekit._models.estimators import Estimator
from alekit._models.preprocessing import transform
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


def check_follow_up(times: Array, end: float) -> None:
    if times.max() > end:
        raise ValueError(
            f"times must lie within the model's follow-up, which ends at {end:g}; "
            f"got {times.tolist()}."
        )


def mean_survival(curves: Array, knots: Array, times: Array) -> Array:
    """Return the area under step curves (rows, knots) up to each time. They start at 1."""
    check_follow_up(times, knots[-1])
    widths = np.diff(np.minimum(np.append(knots, np.inf)[:, None], times), axis=0)
    areas: Array = curves @ widths + np.minimum(knots[0], times)
    return areas


def in_parts(function: Callable[[Any], Array], X: Any, n_knots: int) -> Array:
    """Call a function that makes whole curves on few enough rows at a time."""
    parts = spans(X.shape[0], max(_CURVE_VALUES_AT_ONCE // n_knots, 1))
    return np.vstack([function(take_rows(X, part)) for part in parts])


def time_columns(knots: Array, times: Array) -> Array:
    """Return the knot with each time's value. As in scikit-survival, the first starts at 0."""
    check_follow_up(times, knots[-1])
    columns: Array = np.maximum(np.searchsorted(knots, times, "right") - 1, 0)
    return columns


class ScikitSurvival(Estimator):
    def _responses(self) -> tuple[str, ...]:
        final = self.final
        is_cox = getattr(final, "loss", "coxph") == "coxph"
        if is_cox and comes_from(final, "sksurv", *_PROPORTIONAL_HAZARDS):
            self.risk_scale = "log hazard"
        has_curves = (
            hasattr(final, "predict_survival_function")
            and is_cox
            and getattr(final, "fit_baseline_model", True)
            and not getattr(final, "low_memory", False)
        )
        if has_curves:
            return SURVIVAL_RESPONSES
        return ("risk",) if getattr(final, "_predict_risk_score", True) else ("predict",)

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        if times is None:
            return self.model.predict(X)
        knots = self.final.unique_times_
        if response == "rmst":
            return in_parts(
                lambda some: mean_survival(self._curves(some, "survival", knots), knots, times),
                transform(self.steps, X),
                len(knots),
            )
        return self._curves(transform(self.steps, X), response, times)

    def _curves(self, X: Any, response: str, times: Array) -> Array:
        final, knots = self.final, self.final.unique_times_
        columns = time_columns(knots, times)
        if self.risk_scale:
            # One row's curve gives all the others, which saves a Python object per row.
            risk = final.predict(X)
            typical = np.abs(risk - np.median(risk)).argmin(keepdims=True)
            curve = final.predict_cumulative_hazard_function(take_rows(X, typical))[0]
            hazard: Array = np.exp(risk - risk[typical])[:, None] * curve(knots[columns])
            return np.exp(-hazard) if response == "survival" else hazard
        curves = getattr(final, f"predict_{response}_function")
        return in_parts(lambda some: curves(some, return_array=True)[:, columns], X, len(knots))

    def event_times(self) -> Array | None:
        times: Array | None = getattr(self.final, "unique_times_", None)
        return None if times is None else times[getattr(self.final, "is_event_time_", ...)]
