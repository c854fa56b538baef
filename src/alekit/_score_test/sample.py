"""The rows that the test runs on."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.rows import Rows, concatenated
from alekit._data.source import Source
from alekit._models.predictor import Predictor
from alekit._score_test.outcome import outcome_matrix

MOST_ROWS = 200_000


def rows_to_test(source: Source, predictor: Predictor, seed: int) -> tuple[Rows, bool]:
    """Return the usable rows, each as often as its count, and whether they are only a sample."""
    outcome_matrix(predictor, source.at_hand.y)
    if lacking := predictor.adapter._lacks:
        raise ValueError(
            f"This model was fitted with its rows' {lacking}, so p-values need that for these "
            f"rows too. Pass {lacking}=."
        )
    total = source.reduce(lambda rows: float(_usable_counts(predictor, rows).sum()), _added)
    share = min(MOST_ROWS / max(total, 1), 1)

    def sampled(rows: Rows) -> list[Rows]:
        counts = _usable_counts(predictor, rows)
        if share < 1:
            counts = np.random.default_rng([seed, rows.partition]).binomial(counts, share)
        if (counts == 1).all():
            return [rows]
        return [rows.take(np.repeat(np.arange(len(rows)), counts))]

    parts = source.reduce(sampled, _added)
    rows = parts[0] if len(parts) == 1 else concatenated(parts)
    if rows.counts is not None:
        assert rows.weights is not None
        rows = replace(rows, weights=rows.weights / rows.counts, counts=None)
    return with_numbered_clusters(rows), share < 1


def with_numbered_clusters(rows: Rows) -> Rows:
    return rows if rows.clusters is None else replace(rows, clusters=pd.factorize(rows.clusters)[0])


def _added(first: Any, second: Any) -> Any:
    return first + second


def _usable_counts(predictor: Predictor, rows: Rows) -> Array:
    usable = np.isfinite(outcome_matrix(predictor, rows.y)).all(1)
    usable &= True if rows.weights is None else rows.weights > 0
    return np.where(usable, 1 if rows.counts is None else rows.counts, 0).astype(np.int64)
