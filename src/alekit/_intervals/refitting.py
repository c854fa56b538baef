"""The refitting bootstrap: intervals, validated scores and coefficient intervals."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._core.estimate import Numbers
from alekit._data.column import objects
from alekit._data.rows import Rows
from alekit._intervals.least_squares import reweighted_replicates
from alekit._intervals.percentile import Intervals
from alekit._intervals.replicate import Replicate, Replicator, natural_scores
from alekit._measure.measure import Estimate
from alekit._measure.question import Question
from alekit._measure.setup import Setup
from alekit._refits.refitter import Refitter, check_failures
from alekit._refits.workers import Raised, run_tasks
from alekit._results.about import Bootstrap, Failure
from alekit._support.limits import MAX_LEVELS
from alekit._support.progress import Progress


def _needed_values(setup: Setup, rows: Rows) -> list[Array]:
    """Return codes of what every refit must have seen, since it will be asked about it."""
    found = []
    for variable in setup.binning.inputs.values():
        column = variable.read(rows.table)
        if not setup.binning.is_numeric(variable.name, column.coding, column.sample(None)):
            found.append(column.floats())
        elif not setup.predictor.adapter.extrapolates:
            values = column.floats()
            found.append(np.sign(values - np.nanmin(values)) + (values == np.nanmax(values)))
    if setup.predictor.classifies and rows.y is not None and rows.y.ndim == 1:
        found.append(rows.y)
    codes = (pd.factorize(values, use_na_sentinel=False)[0] for values in found)
    # Keeping every level of an identifier would keep every row.
    return [c for c in codes if c.max() < min(MAX_LEVELS, len(rows) / 2)]


def refitting_bootstrap(
    asked: Intervals, refitter: Refitter, question: Question, estimates: list[Estimate]
) -> tuple[list[Estimate], Bootstrap]:
    setup, total = refitter.setup, asked.n_replicates
    replicator = Replicator(
        refitter.repeated(total), question, asked.seed, _needed_values(setup, refitter.training)
    )
    done: dict[int, Replicate] = {}
    failures: list[Failure] = []

    with Progress("Bootstrap refits", total, setup.progress) as progress:

        def receive(number: int, result: Any) -> None:
            if isinstance(result, Raised):
                failures.append(Failure(None, number, result.error))
                check_failures(failures, number + 1, total)
            else:
                done[number] = result
            progress.advance()

        for number, result in reweighted_replicates(replicator, total):
            receive(number, result)
        left = [number for number in range(total) if number not in done]
        run_tasks(
            replicator,
            left,
            receive,
            n_jobs=setup.n_jobs,
            expected_seconds=2 * len(left) * refitter.seconds,
            picklable=setup.predictor.adapter.picklable,
        )

    replicates = [done[number] for number in sorted(done)]

    def with_interval(estimate: Estimate, *each: Numbers) -> Estimate:
        joined = Numbers(*map(np.concatenate, zip(*each, strict=True)))
        return asked.add_to(replace(estimate, replicates=joined))

    apparent = natural_scores(setup.predictor, refitter.training)
    apparent.pop("r2", None)  # it is unstable on a few out-of-bag rows
    coefficients = setup.predictor.adapter.coefficients()
    return list(map(with_interval, estimates, *(r.terms for r in replicates))), Bootstrap(
        len(replicates),
        True,
        asked.level,
        tuple(failures),
        _score_columns(asked, apparent, [r.scores for r in replicates]),
        _coefficient_columns(asked, coefficients, [r.coefficients for r in replicates]),
        refitter.splits_rows and refitter.training.counts is None,
    )


def _summaries(asked: Intervals, names: Any, replicates: list[dict[str, float]]) -> Array:
    """Return the mean, low and high of each name, over the replicates that have it."""
    found = np.full((3, len(names)), np.nan)
    for index, name in enumerate(names):
        values = np.array([replicate.get(name, np.nan) for replicate in replicates])
        if len(values := values[np.isfinite(values)]):
            found[:, index] = values.mean(), *asked.ends(values)
    return found


def _score_columns(
    asked: Intervals, apparent: dict[str, float], replicates: list[dict[str, float]]
) -> dict[str, Array]:
    if not apparent:
        return {}
    own = np.array(list(apparent.values()))
    mean, low, high = _summaries(asked, apparent, replicates)
    return {
        "score": objects(list(apparent)),
        "apparent": own,
        "out_of_bag": mean,
        "low": low,
        "high": high,
        "point_632": 0.368 * own + 0.632 * mean,
    }


def _coefficient_columns(
    asked: Intervals, own: dict[str, float], replicates: list[dict[str, float]]
) -> dict[str, Array]:
    if not own:
        return {}
    _, low, high = _summaries(asked, own, replicates)
    estimates = np.array(list(own.values()))
    return {"term": objects(list(own)), "estimate": estimates, "low": low, "high": high}
