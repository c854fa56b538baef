"""How well predictions match the outcome."""

import numpy as np

from alekit._core.arrays import Array
from alekit._core.sample import Sample
from alekit._models.predictor import Predictor
from alekit._models.survival import events_and_times

_CONCORDANCE_ROWS = 2_000


def scores(
    predictor: Predictor, y: Array | None, predictions: Array, weights: Array | None
) -> dict[str, float]:
    """Return the scores that suit the response, averaged over outputs; NaN where undefined."""
    if (outcome := events_and_times(y)) is not None:
        falls_with_risk = predictor.response in ("survival", "predict")
        risk = predictions[:, predictions.shape[1] // 2] * (-1 if falls_with_risk else 1)
        return {"concordance": _concordance(*outcome, risk)}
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


def _concordance(event: Array, time: Array, risk: Array) -> float:
    """Harrell's C, on evenly spaced rows if there are many."""
    every = slice(None, None, max(-(-len(time) // _CONCORDANCE_ROWS), 1))
    event, time, risk = event[every], time[every], risk[every]
    outlives = (time[event, None] < time) | ((time[event, None] == time) & ~event)
    if not outlives.any():
        return np.nan
    return float((np.sign(risk[event, None] - risk)[outlives].mean() + 1) / 2)
