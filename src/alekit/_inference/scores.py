"""How well predictions match the outcome."""

import numpy as np

from alekit._core.arrays import Array, some_rows
from alekit._core.sample import Sample
from alekit._models.predictor import Predictor
from alekit._models.survival import events_and_times
from alekit._support.checks import listing

_CONCORDANCE_ROWS = 2_000


def scores(
    predictor: Predictor, y: Array | None, predictions: Array, weights: Array | None
) -> dict[str, float]:
    """Return the scores that suit the response, averaged over outputs; NaN where undefined."""
    if (outcome := events_and_times(y)) is not None:
        falls_with_risk = predictor.response in ("survival", "predict")
        risk = predictions[:, predictions.shape[1] // 2] * (-1 if falls_with_risk else 1)
        return {"concordance": _concordance(*outcome, risk, weights)}
    observed = predictor.observed(y)
    if observed is None or (predictor.response == "raw" and not predictor.classifies):
        return {}
    weights = np.ones(len(observed)) if weights is None else weights
    kept = np.isfinite(observed + predictions).all(1) & (weights > 0)
    if not kept.all():
        observed, predictions, weights = observed[kept], predictions[kept], weights[kept]
    weights = weights / weights.sum()

    if not predictor.classifies:
        errors, variance = observed - predictions, weights @ (observed - weights @ observed) ** 2
        squared = weights @ errors**2
        found = {
            "r2": np.mean(1 - squared / np.where(variance > 0, variance, np.nan)),
            "mae": np.mean(weights @ np.abs(errors)),
            "rmse": np.mean(np.sqrt(squared)),
        }
    else:
        areas = [_auc(*pair, weights) for pair in zip(observed.T, predictions.T, strict=True)]
        found = {"auc": np.mean([a for a in areas if not np.isnan(a)] or np.nan)}
        if predictor.response == "proba" and len(predictor.columns) == len(predictor.labels):
            found["log_loss"] = -weights @ np.log(
                np.maximum((observed * predictions).sum(1), 1e-15)
            )
    return {name: float(value) if kept.any() else np.nan for name, value in found.items()}


def _auc(flags: Array, predictions: Array, weights: Array) -> float:
    if flags.all() or not flags.any():
        return np.nan
    uniform = weights.min() == weights.max()
    cases, others = (
        Sample.of(predictions[rows], None if uniform else weights[rows])
        for rows in (flags > 0, flags == 0)
    )
    beaten = sum(others.weight_below(cases.values, inclusive=ties) for ties in (False, True)) / 2
    return float(np.average(beaten, weights=cases.weights) / others.total)


def _concordance(event: Array, time: Array, risk: Array, weights: Array | None) -> float:
    """Harrell's C, on a sample of the rows if there are many."""
    rows = some_rows(len(time), _CONCORDANCE_ROWS)
    event, time, risk = event[rows], time[rows], risk[rows]
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    outlives = (time[event, None] < time) | ((time[event, None] == time) & ~event)
    pair_weights = outlives * weights[event, None] * weights
    if not pair_weights.any():
        return np.nan
    return float(np.average(np.sign(risk[event, None] - risk), weights=pair_weights) + 1) / 2


def check_class_order(predictor: Predictor, y: Array | None, predictions: Array) -> None:
    """Raise if the names that y lent to a model's unnamed classes are plainly the wrong ones."""
    if not predictor.names_classes_by_y or (flags := predictor.observed(y)) is None:
        return
    kept = np.isfinite(flags + predictions).all(1)
    for label, own, predicted in zip(
        predictor.outputs, flags[kept].T, predictions[kept].T, strict=True
    ):
        # Three standard errors below a coin toss.
        limit = 0.5 - 3 * np.sqrt((1 / max(own.sum(), 1) + 1 / max((1 - own).sum(), 1)) / 12)
        if _auc(own, predicted, np.ones(len(own))) < limit:
            raise ValueError(
                f"The model does not name its classes, and they are not y's in sorted order "
                f"({listing(predictor.labels)}): its output for {label!r} is lower where y is "
                f"{label!r}. Give y as the numbers that the model was trained on."
            )
