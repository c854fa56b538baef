"""Freeze estimates, intervals and tests into a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from alekit._core.arrays import Array, some_rows, strongest_first
from alekit._core.estimate import STATISTICS
from alekit._data.feature import Feature
from alekit._measure.explained import explained
from alekit._measure.measure import Estimate, Measurement
from alekit._measure.observed import observed_means
from alekit._measure.question import Question
from alekit._measure.scores import check_class_order, scores
from alekit._measure.setup import Setup
from alekit._models.survival import events_and_times
from alekit._results.about import About
from alekit._results.effects import Effects
from alekit._results.records import Axis, Result, TermResult, TermTest
from alekit._results.tables import label_column
from alekit._version import __version__

_ROWS_SCORED = 100_000
_LITTLE_EXPLAINED, _UNEVEN_NAMED = 0.5, 3


def assemble(
    setup: Setup,
    question: Question,
    measurement: Measurement,
    tests: Sequence[TermTest] = (),
    **details: Any,
) -> Effects:
    """`details` are the fields of `About` that the measurement does not give."""
    about, r_squared = _about(setup, question, measurement, details), None
    if question.kind != "interactions":
        found = explained(setup, question, measurement)
        r_squared, about = found.r_squared, replace(about, cancelling=found.cancelling)
        if r_squared.min() < _LITTLE_EXPLAINED and _has_every_feature(setup, question):
            about = replace(about, uneven=_most_uneven(question, measurement))
    axes = {f: replace(_axis(f, question), label=about.labels.get(f.name)) for f in question.seen}
    means = observed_means(setup, question, measurement) if question.kind == "effects" else []
    terms = (
        _term(about, tuple(axes[f] for f in term), estimate, test, own, setup.rows.weights is None)
        for term, estimate, test, own in zip(
            question.terms,
            measurement.estimates,
            tests or [TermTest()] * len(question.terms),
            means or [None] * len(question.terms),
            strict=True,
        )
    )
    return Effects(Result(about, tuple(terms), r_squared))


def _about(
    setup: Setup, question: Question, measurement: Measurement, details: dict[str, Any]
) -> About:
    predictor, rows, groups = setup.predictor, setup.rows, question.groups
    score, scales = {}, measurement.yardstick.scales
    if rows.y is not None:
        chosen = (
            slice(0, len(rows)) if len(rows) <= _ROWS_SCORED else some_rows(len(rows), _ROWS_SCORED)
        )
        some, predictions = rows.take(chosen), measurement.predictions.of(rows)[chosen]
        check_class_order(predictor, some.y, predictions)
        score = scores(predictor, some, predictions)
    if question.kind == "interactions":
        details["settings"] = details["settings"] | {"main_effects": question.main_effects}
    is_signed = predictor.is_on_link_scale
    return About(
        kind=question.kind,
        model=predictor.adapter.name,
        n_rows=setup.source.n_rows,
        n_columns=len(rows.table.labels),
        library=rows.table.library,
        response=predictor.response,
        classifies=predictor.classifies,
        outputs=predictor.outputs,
        scale_name=predictor.scale.name or ("log" if predictor.response == "log" else None),
        per_exposure=rows.exposure is not None or predictor.adapter._is_rate,
        medians=tuple(scale.median for scale in scales),
        means=tuple(scale.mean for scale in scales),
        floors=tuple(-np.inf if is_signed or scale.lowest < 0 else 0.0 for scale in scales),
        score=score,
        engine=measurement.engine,
        engine_reason=measurement.engine_reason,
        version=__version__,
        outcome=predictor.outcome_name,
        by=groups.feature.name if groups else None,
        groups=groups.labels if groups else (),
        n_events=_event_count(setup),
        is_held_out=setup.train is not None,
        **details,
    )


def _event_count(setup: Setup) -> int | None:
    rows = setup.rows
    if not setup.source.in_memory or (outcome := events_and_times(rows.y)) is None:
        return None
    return int(outcome[0].sum() if rows.counts is None else outcome[0] @ rows.counts)


def _has_every_feature(setup: Setup, question: Question) -> bool:
    covered = [*question.seen, *([question.groups.feature] if question.groups else [])]
    return setup.binning.inputs.keys() <= {feature.name for feature in covered}


def _most_uneven(question: Question, measurement: Measurement) -> tuple[str, ...]:
    """Name the features whose local effects differ most between rows."""
    column = STATISTICS.index("heterogeneity")
    sizes = np.array(
        [found.numbers.statistics[..., column].max() for found in measurement.estimates]
    )
    chosen = strongest_first(sizes)[:_UNEVEN_NAMED]
    return tuple(question.terms[i][0].name for i in chosen if sizes[i] > sizes.max() / 3)


def _axis(feature: Feature, question: Question) -> Axis:
    coding, labels, grid = feature.coding, feature.labels, feature.grid
    zone = coding.timezone and str(coding.timezone)
    if grid.numeric:
        seen = question.seen[feature] if question.groups else ()
        rug, *group_rugs = (coding.labels(own.rug) for own in (feature, *seen))
        quartiles = None if feature.quartiles is None else coding.labels(feature.quartiles)
        middles = None if grid.places is None else grid.middles
        return Axis(
            feature.name,
            "bins",
            labels,
            rug,
            zone,
            grid.has_missing,
            middles,
            (*group_rugs,),
            quartiles,
        )
    if coding.levels is not None:
        kind, labels = "levels", label_column(labels.tolist())
    else:
        kind = "values" if (feature.points[1:] > feature.points[:-1]).all() else "levels"
    return Axis(feature.name, kind, labels, np.empty(0), zone, grid.has_missing)


def _term(
    about: About,
    axes: tuple[Axis, ...],
    estimate: Estimate,
    test: TermTest,
    observed: Array | None,
    whole_counts: bool,
) -> TermResult:
    (values, measured), interval = estimate.numbers, estimate.interval
    statistics = {name: measured[..., i] for i, name in enumerate(STATISTICS)}
    for i, name in enumerate(STATISTICS if interval else ()):
        assert interval is not None
        statistics[f"{name}_low"], statistics[f"{name}_high"] = interval.statistics[..., i]
    counts = estimate.occupancy.astype(np.int64 if whole_counts else float)
    with_gaps = counts.copy()
    with_gaps[(slice(None), *(slice(axis.n_cells) for axis in axes))] = 0
    n_missing = estimate.left_out.astype(counts.dtype) + with_gaps.reshape(len(counts), -1).sum(1)
    term = TermResult(
        about,
        axes,
        values,
        counts,
        n_missing,
        statistics | test.p_values,
        None if interval is None else interval.values,
        test.bands,
        test.thresholds,
        None if estimate.replicates is None else estimate.replicates.values,
        observed,
    )
    for index, axis in enumerate(axes):
        # The model could not predict for these gaps, so their rows were left out after all.
        if axis.has_missing and not counts.take(-1, index + 1).any():
            nodes, cells = np.arange(len(axis.points)), np.arange(axis.n_cells)
            term = term.keeping(index, replace(axis, has_missing=False), nodes, cells)
    return term
