"""The outcome's and the predictions' means in each of a feature's cells."""

import numpy as np

from alekit._core.arrays import Array, ratio
from alekit._data.rows import Rows
from alekit._engines.predict import predict_all
from alekit._measure.measure import Measurement
from alekit._measure.question import Question
from alekit._measure.setup import Setup
from alekit._models.links import INVERSES
from alekit._models.survival import events_and_times


def observed_means(
    setup: Setup, question: Question, measurement: Measurement
) -> list[Array | None]:
    """Return each term's (observed, predicted and weight, groups, cells, outputs), if y allows."""
    rows, natural = setup.rows, setup.predictor.natural(all_outputs=False)
    survival, times = events_and_times(rows.y), natural.times
    if natural.response == "survival" and survival and times is not None and rows.entry is None:
        outcome = np.broadcast_to(survival[1][:, None], (len(rows), len(times)))
    elif natural.response == "raw" or (found := natural.observed(rows)) is None:
        return [None] * len(question.terms)
    else:
        outcome = found
    predicted = _natural_predictions(setup, measurement)
    weights = np.isfinite(outcome + predicted).all(1) * 1.0
    for factor in (rows.weights, rows.exposure):
        weights = weights if factor is None else weights * factor
    columns = [*(np.nan_to_num(np.hstack([outcome, predicted])).T * weights), weights]
    groups = None if question.groups is None else rows.positions(question.groups.feature)

    means: list[Array | None] = []
    for [feature] in question.terms:
        cells, shape = rows.positions(feature), (question.n_groups, feature.grid.n_cells)
        # Rows that are left out go to a first cell, which is dropped.
        codes = cells.astype(np.intp) + 1
        if groups is not None:
            codes = np.where((cells < 0) | (groups < 0), 0, groups * np.intp(shape[1]) + codes)
        *sums, total = (np.bincount(codes, c, shape[0] * shape[1] + 1)[1:] for c in columns)
        own = np.where(total > 0, ratio(np.array(sums), total), np.nan).reshape(2, -1, len(total))
        if survival and times is not None:
            own[0] = _kaplan_meier(rows, codes, weights, len(total), times[list(natural.columns)])
        own = np.concatenate([own, np.broadcast_to(total, own[:1].shape)])
        means.append(np.moveaxis(own, 1, 2).reshape(3, *shape, -1))
    return means


def _natural_predictions(setup: Setup, measurement: Measurement) -> Array:
    predictor, kept = setup.predictor, measurement.predictions.of(setup.rows)
    if not predictor.is_on_link_scale:
        return kept
    if (link := predictor.scale.step or predictor.scale.link) in ("identity", "log", "logit"):
        return INVERSES[link](kept)
    return predict_all(predictor.natural(all_outputs=False), setup.rows)


def _kaplan_meier(rows: Rows, codes: Array, weights: Array, n_cells: int, times: Array) -> Array:
    """Return (times, cells); NaN past a cell's last follow-up, if any rows were left."""
    outcome = events_and_times(rows.y)
    assert outcome is not None
    events, exits = outcome
    order = np.lexsort([~events, exits, codes])
    order = order[weights[order] > 0]
    found = np.full((len(times), n_cells), np.nan)
    for cell, own in enumerate(
        np.split(order, codes[order].searchsorted(np.arange(n_cells) + 1))[1:]
    ):
        if len(own):
            at_risk = np.cumsum(weights[own][::-1])[::-1]
            curve = np.append(1, np.cumprod(1 - events[own] * weights[own] / at_risk))
            values = curve[exits[own].searchsorted(times, "right")]
            found[:, cell] = np.where((times > exits[own[-1]]) & (values > 0), np.nan, values)
    return found
