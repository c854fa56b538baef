"""How well predictions match the outcome."""

import numpy as np

from alekit._core.arrays import Array, some_rows
from alekit._data.rows import Rows
from alekit._models.predictor import Predictor
from alekit._models.survival import events_and_times
from alekit._support.checks import listing

_CONCORDANCE_ROWS = 2_000


def scores(predictor: Predictor, rows: Rows, predictions: Array) -> dict[str, float]:
    """Return the scores that suit the response, averaged over outputs; NaN where undefined."""
    if (outcome := events_and_times(rows.y)) is not None:
        risk = predictions[:, predictions.shape[1] // 2] * (-1 if predictor.falls_with_risk else 1)
        return {"concordance": _concordance(*outcome, risk, rows.weights)}
    observed = predictor.observed(rows)
    if observed is None or (predictor.is_on_link_scale and not predictor.classifies):
        return {}
    weights = np.ones(len(observed)) if rows.weights is None else rows.weights
    weights = weights if rows.exposure is None else weights * rows.exposure
    kept = np.isfinite(observed + predictions).all(1) & (weights > 0)
    if not kept.all():
        observed, predictions, weights = observed[kept], predictions[kept], weights[kept]
    if len(observed) < 2:
        return {}

    def score(name: str, *arrays: Array) -> float:
        from sklearn import metrics

        return float(getattr(metrics, name)(*arrays, sample_weight=weights))

    if not predictor.classifies:
        found = errors(observed, predictions, weights)
        if (
            rows.exposure is not None
            and predictions.shape[1] == 1
            and predictions.min() > 0 <= observed.min()
        ):
            return {
                "poisson_deviance": score("mean_poisson_deviance", observed, predictions)
            } | found
        return found
    pairs = zip(observed.T, predictions.T, strict=True)
    areas = [score("roc_auc_score", *pair) for pair in pairs if np.ptp(pair[0])]
    found = {"auc": float(np.mean(areas or np.nan))}
    if predictor.response == "proba" and len(predictor.columns) == len(predictor.labels):
        # scikit-learn's own log loss warns about probabilities that were added up in 32 bits.
        of_truth = np.maximum((observed * predictions).sum(1), 1e-15)
        found["log_loss"] = float(np.average(-np.log(of_truth), weights=weights))
    return found


def errors(observed: Array, predictions: Array, weights: Array) -> dict[str, float]:
    """Return R-squared and the mean errors. A bootstrap cannot afford scikit-learn's checks."""
    shares, residuals = weights / weights.sum(), observed - predictions
    squares, spread = shares @ residuals**2, shares @ (observed - shares @ observed) ** 2
    return {
        "r2": float(np.mean(1 - squares / spread)) if np.ptp(observed, axis=0).all() else np.nan,
        "mae": float(np.mean(shares @ np.abs(residuals))),
        "rmse": float(np.sqrt(squares).mean()),
    }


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
    if not predictor.names_classes_by_y or (flags := predictor.as_outputs(y)) is None:
        return
    from sklearn.metrics import roc_auc_score

    kept = np.isfinite(flags + predictions).all(1)
    for label, own, predicted in zip(
        predictor.outputs, flags[kept].T, predictions[kept].T, strict=True
    ):
        # Three standard errors below a coin toss.
        limit = 0.5 - 3 * np.sqrt((1 / max(own.sum(), 1) + 1 / max((1 - own).sum(), 1)) / 12)
        if np.ptp(own) and roc_auc_score(own, predicted) < limit:
            raise ValueError(
                f"The model does not name its classes, and they are not y's in sorted order "
                f"({listing(predictor.labels)}): its output for {label!r} is lower where y is "
                f"{label!r}. Give y as the numbers that the model was trained on."
            )
