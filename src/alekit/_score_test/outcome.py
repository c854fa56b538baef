"""The outcome, and its fit to the controls alone: least squares, logistic, Poisson or Cox."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alekit._controls.controls import Controls
from alekit._controls.span import Span
from alekit._core.arrays import Array, ratio
from alekit._data.rows import Rows
from alekit._models.predictor import Predictor
from alekit._models.survival import events_and_times

_MOST_STEPS, _LONGEST_STEP, _CONVERGED = 12, 2.0, 2.0
_SMALLEST_VARIANCE = 1e-9


class Fit(NamedTuple):
    residuals: Array
    span: Span  # weighted by each row's weight times its variance
    linear: Array


@dataclass(frozen=True, eq=False)
class Outcome:
    family: str  # "normal", "binary", "counts" or "survival"
    values: Array  # for survival, the event flags
    weights: Array
    exposure: Array
    times: tuple[Array, Array] | None = None  # of entry and of exit

    @cached_property
    def target(self) -> tuple[Array]:
        """What controls are chosen to predict."""
        if self.family == "survival":
            return (self.values - self._expected(np.zeros(len(self.values))),)
        if self.family == "counts":
            # Unlike the rate itself, this lets no row with little exposure dominate.
            expected = self.exposure * self.values.sum() / self.exposure.sum()
            return ((self.values - expected) / np.sqrt(self.exposure),)
        return (self.values,)

    @cached_property
    def room(self) -> int:
        """How many controls the data can bear."""
        n_rows, n_events = len(self.values), np.count_nonzero(self.values)
        if self.family == "binary":
            n_events = min(n_events, n_rows - n_events)
        return max(int(min(n_rows, np.inf if self.family == "normal" else n_events)) // 3, 1)

    def on_its_own_scale(self) -> "Outcome":
        """Return the outcome for questions about sums of probabilities or rates, not their logs."""
        if self.family == "survival":
            return self
        weights = self.weights * self.exposure if np.ptp(self.exposure) else self.weights
        rates = self.values / self.exposure
        return Outcome("normal", rates, weights, np.ones(len(rates)))

    def fit(self, controls: Controls, start: Fit | None = None) -> Fit:
        if self.family == "normal":
            span = controls.span(self.weights)
            [left] = span.residuals(self.values[None])
            return Fit(left, span, self.values - left)
        # Iteratively reweighted least squares. Separated rows lose their weight, and do no harm.
        linear = np.full(len(self.values), self._intercept()) if start is None else start.linear
        for _ in range(_MOST_STEPS):
            expected = self._expected(linear)
            variances = expected * (1 - expected) if self.family == "binary" else expected
            variances = np.maximum(variances, _SMALLEST_VARIANCE * variances.max())
            span = controls.span(self.weights * variances)
            working = (self.values - expected) / variances
            [left] = span.residuals((linear + working)[None])
            step = np.clip(working - left, -_LONGEST_STEP, _LONGEST_STEP)
            linear = linear + step
            # The residuals already allow for this step. What they miss is of its second order,
            # and this bounds it in squared z. Only a column on the very same rows comes near that.
            if (step**2 / 2) ** 2 @ span.weights < _CONVERGED * left**2 @ span.weights / len(left):
                break
        return Fit(left * variances, span, linear)

    def _intercept(self) -> float:
        mean = self.weights @ self.values / (self.weights @ self.exposure)
        return float(np.log(mean / (1 - mean) if self.family == "binary" else mean))

    def _expected(self, linear: Array) -> Array:
        if self.family == "binary":
            return np.asarray(1 / (1 + np.exp(-linear)))
        risk = np.exp(linear)
        return np.asarray(risk * (self.exposure if self.times is None else self._baseline(risk)))

    def _baseline(self, risk: Array) -> Array:
        """Return Breslow's cumulative hazard over each row's time at risk."""
        entries, exits, n_times = self._time_codes
        weighted = risk * self.weights
        leaving = np.bincount(exits, weighted, n_times) - np.bincount(entries, weighted, n_times)
        at_risk = np.cumsum(leaving[::-1])[::-1]
        hazard = np.cumsum(ratio(np.bincount(exits, self.values * self.weights, n_times), at_risk))
        result: Array = hazard[exits] - hazard[entries]
        return result

    @cached_property
    def _time_codes(self) -> tuple[Array, Array, int]:
        assert self.times is not None
        distinct, codes = np.unique(np.concatenate(self.times), return_inverse=True)
        return codes[: len(self.values)], codes[len(self.values) :], len(distinct)


def outcome_matrix(predictor: Predictor, y: Array | None) -> Array:
    """Return y with a column per explained output, or with the survival times; NaN if missing."""
    if y is None:
        raise ValueError(
            "p-values ask whether a feature tells anything about the outcome, so they need y. "
            "Pass Explainer(model, X, y), with y on the scale that the model predicts."
        )
    if (survival := events_and_times(y)) is not None:
        return survival[1][:, None]
    if (observed := predictor.as_outputs(y)) is None:
        raise ValueError(
            f"p-values need y as the model predicts it, but y (shape {y.shape}, {y.dtype}) does "
            f"not match its {len(predictor.labels)} outputs. Pass numbers with a column per "
            "output, class labels, or for survival a record array of event and time."
        )
    return observed


def with_known_offset(rows: Rows, link: str | None) -> Rows:
    """Turn an offset into an exposure, or take it off y, where the link allows that."""
    if rows.offset is None or rows.y is None or rows.y.ndim > 1 or link not in ("log", "identity"):
        return rows
    if link == "identity":
        return replace(rows, y=rows.y - rows.offset, offset=None)
    exposure = np.exp(rows.offset) * (1 if rows.exposure is None else rows.exposure)
    return replace(rows, exposure=exposure, offset=None)


def outcomes(predictor: Predictor, rows: Rows, weights: Array, link: str | None) -> list[Outcome]:
    """Return one outcome per explained output, or one for all survival times."""
    ones = np.ones(len(rows))
    plain = Outcome("normal", ones, weights, ones if rows.exposure is None else rows.exposure)
    if (survival := events_and_times(rows.y)) is not None:
        entries = np.full(len(rows), -np.inf) if rows.entry is None else rows.entry
        return [
            replace(
                plain, family="survival", values=survival[0] * 1.0, times=(entries, survival[1])
            )
        ]
    found = []
    for values in outcome_matrix(predictor, rows.y).T:
        family = _family(values, link, rows.exposure is not None)
        own = replace(plain, family=family, values=values)
        found.append(own.on_its_own_scale() if family == "normal" else own)
    return found


def _family(values: Array, link: str | None, has_exposure: bool) -> str:
    if values.min() < 0 or values.min() == values.max():
        return "normal"
    if has_exposure or link == "log":
        return "counts"
    if np.isin(values, (0, 1)).all() or (link == "logit" and values.max() <= 1):
        return "binary"
    looks_counted = (
        not (values % 1).any() and values.min() == 0 and values.mean() > np.median(values)
    )
    return "counts" if looks_counted and link != "identity" else "normal"
