"""Tell a refit that ran away, as a separated logistic one does, from one that merely differs."""

import numpy as np

from alekit._measure.measure import Measurement
from alekit._measure.setup import Setup

# Solvers leave a separated coefficient at 15 or more, a factor of over three million.
_ON_A_LOG_SCALE = 7.0


def largest_plausible(setup: Setup, measurement: Measurement) -> float:
    """Return the size of effect beyond which a refit counts as failed."""
    predictor, rows = setup.predictor, setup.rows
    given = max(np.nanmax(np.abs(e.numbers.values), initial=0) for e in measurement.estimates)
    if predictor.response in ("proba", "survival", "rmst") or predictor.scale.step:
        return np.inf
    if predictor.is_on_link_scale and predictor.scale.name != "identity":
        return float(3 * given + _ON_A_LOG_SCALE)
    known = (measurement.predictions.of(rows), predictor.as_outputs(rows.y))
    ranges = (np.nanmax(a) - np.nanmin(a) for a in known if a is not None)
    return float(100 * max(given, *ranges)) or np.inf
