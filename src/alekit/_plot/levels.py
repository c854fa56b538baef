"""Sort and lump a feature's levels for a plot."""

from dataclasses import replace

import numpy as np

from alekit._core.arrays import Array, ratio
from alekit._core.intervals import percentile_interval
from alekit._data.column import objects
from alekit._results.records import TermResult
from alekit._support.checks import check_choice, check_count


def arranged(term: TermResult, sort: str | None, lump: int) -> TermResult:
    check_choice("sort", sort or "effect", ("effect", "count"))
    [axis, *second] = term.axes
    if second or axis.kind == "bins" or (axis.kind == "values" and len(axis.points) > 2):
        return term
    # Two values are drawn as two levels, whatever their type.
    axis = replace(axis, kind="levels")
    counts, order = term.at_cells(term.counts).sum(0), np.arange(len(axis.points))
    if sort is not None:
        effects = np.nan_to_num(term.at_points(term.values)[..., 0]).mean(0)
        order = np.argsort(-(effects if sort == "effect" else counts), kind="stable")
    is_rare = counts[order] < check_count("lump", lump, 0, 10**12)
    if is_rare.sum() > 1:
        return _lumped(term, order[~is_rare], order[is_rare])
    nodes = np.append(order, [-1] * axis.has_missing).astype(np.intp)
    return term.keeping(0, replace(axis, points=axis.points[order]), nodes, nodes)


def _lumped(term: TermResult, kept: Array, rare: Array) -> TermResult:
    """Replace the rare levels by their mean, weighted by their rows."""
    [axis], counts = term.axes, term.counts[:, rare]
    texts = objects([*np.array(axis.texts, object)[kept], f"{len(rare)} rare levels"])
    nodes = np.array([*kept, rare[0], *[-1] * axis.has_missing], np.intp)
    new = term.keeping(0, replace(axis, kind="levels", points=texts), nodes, nodes)

    def mean(values: Array, weights: Array = counts[..., None]) -> Array:
        return ratio((np.nan_to_num(values[..., rare, :]) * weights).sum(-2), weights.sum(-2))

    def with_lump(array: Array, lump: Array | float) -> Array:
        array = array.copy()
        array[..., len(kept), :] = lump
        return array

    if new.interval is not None and (bootstrap := term.about.bootstrap) is not None:
        ends: Array | float = np.nan
        if term.replicates is not None:
            ends = percentile_interval(mean(term.replicates), bootstrap.confidence_level)
        new = replace(new, interval=with_lump(new.interval, ends))
    if new.observed is not None and term.observed is not None:
        weights = term.observed[2][:, rare]
        means = np.array([*mean(term.observed[:2], weights), weights.sum(1)])
        new = replace(new, observed=with_lump(new.observed, means))
    total = with_lump(new.counts[..., None], counts.sum(1, keepdims=True))[..., 0]
    return replace(new, values=with_lump(new.values, mean(term.values)), counts=total)
