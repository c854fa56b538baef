"""Measure the given model: its effects, the outcome's scale, and how much the curves explain."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from alekit._core.accumulate import interpolate
from alekit._core.arrays import Array, ratio, some_rows
from alekit._core.estimate import estimate, statistics_of
from alekit._core.sample import Sample
from alekit._core.statistics import STATISTICS, PercentileScale
from alekit._core.sums import Moments, Sums, Weighting, moments
from alekit._data.source import Partition
from alekit._engines.dependence import Dependence
from alekit._engines.measure import Measurement
from alekit._engines.plan import Plan, Term, features_of
from alekit._engines.predict import PredictEngine, predict_all
from alekit._inference.poisson import poisson_draws
from alekit._inference.request import Request
from alekit._inference.scores import check_class_order, scores
from alekit._inference.study import Study
from alekit._inference.workload import check_result_size, warn_if_slow
from alekit._models.predictor import Predictor
from alekit._support.progress import Progress

_ROWS_SCORED = 100_000
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Measured:
    """One term. The intervals have a first axis of (low, high)."""

    values: Array  # (groups, *points, outputs)
    measures: Array  # (groups, outputs, MEASURES)
    occupancy: Array
    left_out: Array
    values_interval: Array | None = None
    measures_interval: Array | None = None

    def without_noise(self, rounding: float) -> "Measured":
        """Return the term with an effect or heterogeneity that is only rounding as exactly 0."""
        # Heterogeneity is scaled up by the number of cells.
        limits = np.append(np.zeros(len(STATISTICS)), rounding * max(self.occupancy[0].size, 1))
        measures = np.where(np.abs(self.measures) <= limits, 0.0, self.measures)
        if (np.abs(self.values) > rounding).any():
            return replace(self, measures=measures)
        statistics_of(measures)[...] = 0
        return replace(self, values=self.values * 0 + 0, measures=measures)


@dataclass(frozen=True)
class Observed:
    terms: list[Measured]
    scales: list[PercentileScale]
    r_squared: Array | None
    score: dict[str, float]
    rounding: float  # an effect below this is the rounding error of predictions
    engine: str
    engine_reason: str


class _Predictions:
    """The model's predictions: kept from the first pass, or made again for each partition."""

    def __init__(self, study: Study) -> None:
        self._predictor = study.predictor
        self.kept: list[Array] | None = [] if study.in_memory else None

    def of(self, rows: Partition) -> Array:
        if self.kept is None:
            return predict_all(self._predictor, rows.table)
        if len(self.kept) != 1:
            self.kept[:] = [np.concatenate(self.kept or [predict_all(self._predictor, rows.table)])]
        return self.kept[0]


def observe(study: Study, request: Request) -> Observed:
    source, predictor = study.source, study.predictor
    plan, predictions = Plan(features_of(request.terms), request.terms), _Predictions(study)
    if not study.in_memory:
        # Workers get copies of the predictor, so it must know its outputs before they do.
        predictor(source.at_hand.table.take(slice(2)).copy())
    check_result_size(predictor, request.terms, request.groups, request.n_replicates, request.refit)

    with Progress("Measuring", source.n_rows * len(request.terms), study.progress) as progress:
        tick = progress.advance if study.in_memory else None
        if request.kind == "partial_dependence":
            name, reason = "predict", "partial dependence moves every row to every grid point"
            each = (Dependence(PredictEngine(predictor, tick), f) for f in plan.features)
            all_sums: Iterator[Sums] = (source.reduce(task, Sums.merge) for task in each)
        else:
            engine, reason = study.choice.make(predictor, plan, source.at_hand, source.n_rows)
            name = engine.name
            if request.kind == "interactions" and name == "predict":
                warn_if_slow(predictor, plan, source, request.all_pairs)
            measurement = Measurement(
                replace(engine, tick=tick),
                max(len(predictor.columns), 1),
                request.groups,
                partial(poisson_draws, request) if request.n_fixed_replicates else None,
                request.n_fixed_replicates,
            )
            all_sums = _passes(study, measurement, plan, predictions)

        terms, scales = [], None
        for term, sums in zip(request.terms, all_sums, strict=True):
            scales = scales or _scales(study, predictions)
            terms.append(_measured(request, term, sums, scales))
    assert scales is not None

    rows, own = source.at_hand, predictions.of(source.at_hand)
    every = some_rows(len(rows), _ROWS_SCORED)
    rounding = _ROUNDING * float(np.abs(own).max(where=np.isfinite(own), initial=0))
    terms = [term.without_noise(rounding) for term in terms]
    y, weights = (None if array is None else array[every] for array in (rows.y, rows.weights))
    check_class_order(predictor, y, own[every])
    return Observed(
        terms,
        scales,
        None if request.kind == "interactions" else _explained(study, request, terms, predictions),
        scores(predictor, y, own[every], weights),
        rounding,
        name,
        reason,
    )


def _passes(
    study: Study, measurement: Measurement, plan: Plan, predictions: _Predictions
) -> Iterator[Sums]:
    keep = predictions.kept
    for terms in measurement.passes(plan.terms, study.source.n_rows):
        yield from measurement.run(study.source, Plan(plan.features, terms), keep)
        keep = None


def _measured(request: Request, term: Term, sums: Sums, scales: list[PercentileScale]) -> Measured:
    found = estimate([feature.grid for feature in term], sums, scales, request.main_effects)
    arrays = found.values, found.measures
    intervals = [request.interval(a[1:]) for a in arrays if request.n_fixed_replicates]
    values, measures, occupancy = (array[0].copy() for array in (*arrays, sums.occupancy))
    return Measured(values, measures, occupancy, sums.left_out, *intervals)


def _scales(study: Study, predictions: _Predictions) -> list[PercentileScale]:
    task = partial(_outcome_samples, study.predictor, predictions, study.source.shrink)
    samples = study.source.reduce(task, partial(_merged_samples, study.source.shrink))
    return [PercentileScale.of(sample) for sample in samples]


Shrink = Callable[[Sample], Sample]


def _outcome_samples(
    predictor: Predictor, predictions: _Predictions, shrink: Shrink, rows: Partition
) -> list[Sample]:
    is_on_y_scale = predictor.response == "predict"
    outcome = predictor.observed(rows.y) if is_on_y_scale else None
    samples = []
    for column in (predictions.of(rows) if outcome is None else outcome).T:
        kept = np.isfinite(column)
        weights = None if rows.weights is None else rows.weights[kept]
        samples.append(shrink(Sample.of(column[kept], weights)))
    return samples


def _merged_samples(shrink: Shrink, first: list[Sample], second: list[Sample]) -> list[Sample]:
    return [shrink(a.merge(b)) for a, b in zip(first, second, strict=True)]


def _explained(
    study: Study, request: Request, terms: list[Measured], predictions: _Predictions
) -> Array:
    """Return the R-squared of the summed curves against the predictions, per output."""

    def spreads(rows: Partition) -> Moments:
        own = predictions.of(rows)
        groups = rows.positions(request.groups.feature) if request.groups else None
        residuals = own.copy()
        for [feature], term in zip(request.terms, terms, strict=True):
            if feature.grid.n_steps:
                numbers = feature.coordinates(rows.table) if feature.grid.numeric else None
                curves, positions = np.nan_to_num(term.values), rows.positions(feature)
                residuals -= interpolate(feature.grid, curves, positions, numbers, groups)
        both = np.hstack([own, residuals])
        kept = np.isfinite(own).all(1)
        both[~kept] = 0
        n_groups = len(request.groups.labels) if request.groups else 1
        return moments(
            [np.where(kept, 0, -1)], [1], both, Weighting(rows.weights, groups, n_groups)
        )

    # Each group's curves are centred by themselves, so variance is taken within groups.
    total, left = np.split(study.source.reduce(spreads, Moments.merge).spread.sum((0, 1, 2)), 2)
    result: Array = 1 - ratio(left, total)
    return result
