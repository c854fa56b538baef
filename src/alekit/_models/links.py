"""Which link a model has, as its own answers show."""

from dataclasses import replace

import numpy as np

from alekit._core.arrays import some_rows
from alekit._data.rows import Rows
from alekit._models.functions import Function
from alekit._models.predictor import Predictor
from alekit._support.threads import one_thread

_ROWS_TRIED = 16


def link_of(predictor: Predictor, rows: Rows) -> str | None:
    """Return "identity", "log" or "logit"; None if it has another, or does not tell."""
    if predictor.classifies:
        return "logit"
    responses = predictor.adapter.responses
    if isinstance(predictor.adapter, Function) or not {"predict", "raw"} <= {*responses}:
        return None
    some = rows.take(some_rows(len(rows), _ROWS_TRIED))
    with one_thread(), np.errstate(all="ignore"):
        raw, mean = (replace(predictor, response=name)(some) for name in ("raw", "predict"))
        inverses = {"identity": raw, "log": np.exp(raw), "logit": 1 / (1 + np.exp(-raw))}
    matches = (name for name, found in inverses.items() if np.allclose(found, mean, 1e-4, 0, True))
    return next(matches, None)
