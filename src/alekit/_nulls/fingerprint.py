"""Tell whether a null distribution was made for this model, data, bins and scale."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array, some_rows
from alekit._data.feature import Feature
from alekit._data.rows import Rows
from alekit._engines.predict import predict_all
from alekit._measure.question import Question
from alekit._measure.setup import Setup
from alekit._results.null import Draws, Fingerprint
from alekit._support.checks import listing

_ROWS_PREDICTED = 256


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(
            part.astype("<f8").tobytes() if is_array else str(part).encode(errors="replace")
        )
        digest.update(b"\0")
    return digest.hexdigest()


def _column_parts(values: Array) -> list[Any]:
    if values.dtype.names:
        return [part for name in values.dtype.names for part in _column_parts(values[name])]
    if values.dtype.kind in "biuf":
        return [values]
    codes, levels = pd.factorize(values.ravel())
    return [codes, [str(level) for level in levels]]


def _data_digest(rows: Rows) -> str:
    digests = []
    for position, name in enumerate(rows.table.names):
        try:
            column = rows.table.column(position)
        except TypeError:  # neither numbers nor levels, so not a feature
            continue
        levels = [str(level) for level in column.coding.levels or ()]
        digests.append(_digest(name, np.nan_to_num(column.floats(), nan=np.inf), levels))
    others = (None if a is None else _digest(*_column_parts(a)) for a in (rows.y, rows.weights))
    return _digest(*digests, *others)


def _bins_digest(feature: Feature, setup: Setup) -> str:
    grid, binning = feature.grid, setup.binning
    chain = "both" if binning.both_steps else "upper"
    steps = "bins" if grid.numeric else chain if grid.is_chain else "links"
    return _digest(feature.points, steps, feature.variable.columns)


def fingerprint(setup: Setup, question: Question) -> Fingerprint:
    rows, predictor, groups = setup.rows, setup.predictor, question.groups
    cells = [] if rows.groups is None else [rows.groups]
    return Fingerprint(
        predictor.adapter.name,
        predict_all(predictor, rows.take(some_rows(len(rows), _ROWS_PREDICTED))),
        _data_digest(rows) + ("" if setup.train is None else _data_digest(setup.train)),
        f"{predictor.response} of {listing(predictor.outputs, limit=10_000)}",
        ""
        if groups is None
        else _digest(groups.feature.name, _bins_digest(groups.feature, setup), *cells),
        {feature.name: _bins_digest(feature, setup) for feature in question.seen},
        "r" if setup.binning.follows_r else "rows",
    )


def check_reusable(draws: Draws, setup: Setup, question: Question) -> None:
    if not draws.complete:
        raise ValueError(
            "p_values is the checkpoint of an unfinished run. Finish it with "
            "null_distribution(..., checkpoint=path)."
        )
    if not setup.source.in_memory:
        raise ValueError("A null distribution needs X in memory, not in Dask. Pass X.compute().")
    if problem := mismatch(draws.fingerprint, fingerprint(setup, question)):
        raise ValueError(
            f"p_values: this null distribution was made for {problem}. Make a new one with "
            "this Explainer's null_distribution()."
        )


def mismatch(saved: Fingerprint, current: Fingerprint) -> str | None:
    """Return what differs, in words."""
    if saved.data != current.data:
        return "other data (X, y or sample_weight differ)"
    if saved.scale != current.scale:
        return f"another scale ({saved.scale}, not {current.scale})"
    tolerance = 1e-6 * np.nanmax(np.abs(saved.predictions), initial=0)
    if not np.allclose(saved.predictions, current.predictions, 0, tolerance, equal_nan=True):
        return f"another model (a {saved.model} that predicts differently)"
    if saved.convention != current.convention:
        return f"another convention (pass convention={saved.convention!r} to use it)"
    if saved.groups != current.groups:
        return "other groups (by= differs)"
    if lacking := [name for name in current.bins if name not in saved.bins]:
        return f"other features (it has no draws for {listing(lacking)})"
    if changed := [name for name, digest in current.bins.items() if saved.bins[name] != digest]:
        return f"other bins or levels of {listing(changed)}"
    return None
