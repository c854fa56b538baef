"""Put the curves of two results on one grid and one scale, or say why they cannot be."""

from dataclasses import replace

import numpy as np

from alekit._core.arrays import Array
from alekit._results.about import About
from alekit._results.contrasts import line_weights
from alekit._results.records import Axis, TermResult


def check_comparable(first: About, second: About) -> None:
    if "interactions" in (first.kind, second.kind):
        raise ValueError("Only curves can be compared, not interactions().")
    # The name of a regression's one output is only that of y, if it was given.
    is_unnamed = len(first.outputs) == len(second.outputs) == 1 and not first.classifies
    is_unnamed &= first.response in ("predict", "raw", "log", "risk")
    if first.unit != second.unit or not (is_unnamed or first.outputs == second.outputs):
        raise ValueError(
            f"These effects are on different scales: the {first.scale(first.outputs[0])}, and the "
            f"{second.scale(second.outputs[0])}. Give both Explainers the same response, target, "
            "times, y and exposure."
        )
    if first.groups != second.groups:
        raise ValueError("These effects have different groups. Give both the same by=.")


def aligned(term: TermResult, like: TermResult) -> TermResult:
    """Return a curve at another's nodes, and NaN at those that it does not reach."""
    weights = _node_weights(term.axes[0], like.axes[0])

    def moved(array: Array) -> Array:
        is_unknown = ((weights != 0) @ np.isnan(array)) | ~weights.any(1, keepdims=True)
        return np.where(is_unknown, np.nan, weights @ np.nan_to_num(array))

    return replace(
        term,
        axes=like.axes,
        values=moved(term.values),
        counts=like.counts,
        interval=None if term.interval is None else moved(term.interval),
        replicates=None if term.replicates is None else moved(term.replicates),
        observed=None,
    )


def _node_weights(own: Axis, wanted: Axis) -> Array:
    weights = np.zeros([len(axis.points) + axis.has_missing for axis in (wanted, own)])
    if "levels" in (own.kind, wanted.kind):
        between = np.array(wanted.texts, object)[:, None] == np.array(own.texts, object)
    else:
        is_inside = (wanted.points >= own.points[0]) & (wanted.points <= own.points[-1])
        between = line_weights(own.points, wanted.points) * is_inside[:, None]
    if not between.any():
        raise ValueError(
            f"The two curves of {own.name!r} share no values. Use the same X for both."
        )
    weights[: len(wanted.points), : len(own.points)] = between
    if own.has_missing and wanted.has_missing:
        weights[-1, -1] = 1
    return weights
