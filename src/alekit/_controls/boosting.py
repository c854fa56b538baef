"""Cross-fitted boosted predictions, which catch the shapes that a few selected terms miss."""

from collections.abc import Sequence

import numpy as np

from alekit._controls.coded import Coded
from alekit._core.arrays import Array

_FOLDS, _ROUNDS, _LEAVES, _RATE = 3, 30, 15, 0.25
_BINS = 100
_MOST_TRAINING_ROWS = 40_000


def make_folds(n_rows: int, clusters: Array | None) -> Array:
    """Return each row's fold. They follow no seed, so that a verdict cannot either."""
    units = np.arange(n_rows) if clusters is None else clusters
    result: Array = np.random.default_rng(0).permutation(units.max() + 1)[units] % _FOLDS
    return result


def cross_fitted(features: Sequence[Coded], target: Array, weights: Array, folds: Array) -> Array:
    """Return each row's prediction from the other folds."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    predictions = np.zeros(len(target))
    if not features:
        return predictions
    inputs = np.column_stack([_binned(feature) for feature in features])
    is_category = [not feature.ordered and len(feature.counts) > 2 for feature in features]
    model = HistGradientBoostingRegressor(
        learning_rate=_RATE,
        max_iter=_ROUNDS,
        max_leaf_nodes=_LEAVES,
        min_samples_leaf=int(np.clip(len(target) // 40, 5, 20)),
        categorical_features=is_category if any(is_category) else None,
        max_bins=_BINS + 2,
        early_stopping=False,
        random_state=0,
    )
    for fold in range(_FOLDS):
        training = np.flatnonzero(folds != fold)
        training = training[:: -(-len(training) // _MOST_TRAINING_ROWS)]
        own_weights = weights[training] / weights.mean() if np.ptp(weights) else None
        model.fit(inputs[training], target[training], sample_weight=own_weights)
        predictions[folds == fold] = model.predict(inputs[folds == fold])
    return predictions


def _binned(feature: Coded) -> Array:
    """Return so few distinct values that no fit need look for quantiles, and no gaps."""
    if not feature.ordered or len(feature.counts) <= _BINS:
        return np.minimum(feature.codes, _BINS).astype(float)
    return np.where(feature.codes < 0, -1, np.floor(feature.rank * _BINS))
