"""How much of the model the curves explain, and which of them mostly undo each other."""

import itertools
from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array, ratio, strongest_first
from alekit._core.links import LEFT_OUT
from alekit._core.sums import Moments, Weighting, moments
from alekit._data.rows import Rows
from alekit._measure.measure import Measurement
from alekit._measure.question import Question
from alekit._measure.setup import Setup

_CURVES_COMPARED = 6
# Two curves cancel if each has this share of the predictions' variance, and their sum has less
# than that share of their own two.
_LARGE, _LEFT_OVER = 0.25, 0.25


@dataclass(frozen=True)
class Explained:
    r_squared: Array  # of the summed curves against the predictions, per output
    cancelling: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class _Spreads:
    predictions_and_residuals: Moments
    products: Array  # (outputs, strongest curves, strongest curves)

    def merge(self, other: "_Spreads") -> "_Spreads":
        both = self.predictions_and_residuals.merge(other.predictions_and_residuals)
        return _Spreads(both, self.products + other.products)


def explained(setup: Setup, question: Question, measurement: Measurement) -> Explained:
    features = [feature for [feature] in question.terms]
    curves = [found.numbers.values for found in measurement.estimates]
    if question.groups:
        curves = list(map(np.nan_to_num, curves))
    sizes = np.array([found.numbers.sizes[..., 0].max() for found in measurement.estimates])
    strongest, predictions = strongest_first(sizes)[:_CURVES_COMPARED], measurement.predictions

    def spreads(rows: Rows) -> _Spreads:
        own, members = predictions.of(rows), question.members(rows, slice(None))
        residuals, at_rows = own.copy(), np.zeros((len(strongest), *own.shape))
        for index in np.flatnonzero(sizes):
            feature, places = features[index], (strongest == index).nonzero()[0]
            cells = rows.positions(feature)
            numbers = feature.coordinates(rows.table) if feature.grid.numeric else cells
            for curve, group in zip(curves[index], members, strict=True):
                values = feature.grid.at_rows(curve, cells[group], numbers[group])
                residuals[group] -= values
                for place in places:
                    at_rows[place, group] = values
        groups = rows.positions(question.groups.feature) if question.groups else 0
        kept = np.asarray(np.isfinite(own).all(1))
        both = np.where(kept[:, None], np.hstack([own, residuals]), 0)
        cells = np.where(kept, groups, LEFT_OUT)
        by_output = at_rows.transpose(2, 0, 1)
        weighted = by_output if rows.weights is None else by_output * rows.weights
        return _Spreads(
            moments([cells], [question.n_groups], both, Weighting(rows.weights)),
            weighted @ by_output.swapaxes(1, 2),
        )

    found = setup.source.reduce(spreads, _Spreads.merge)
    # Each group's curves are centred by themselves, so variance is taken within groups.
    total, left = np.split(found.predictions_and_residuals.spread.sum((0, 1)), 2)
    cancelling = []
    for i, j in itertools.combinations(range(len(strongest)), 2):
        first, second, shared = (found.products[:, a, b] for a, b in ((i, i), (j, j), (i, j)))
        are_large = np.minimum(first, second) > _LARGE * total
        if (are_large & (first + second + 2 * shared < _LEFT_OVER * (first + second))).any():
            cancelling.append((features[strongest[i]].name, features[strongest[j]].name))
    return Explained(1 - ratio(left, total), tuple(cancelling))
