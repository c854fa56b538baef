"""The refitting bootstrap: intervals, validated scores and coefficient intervals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.column import objects
from alekit._data.source import Partition
from alekit._engines.predict import predict_all
from alekit._inference.observed import Measured, Observed
from alekit._inference.parallel import Raised, run_tasks
from alekit._inference.refits import Refitter, check_failures, stream
from alekit._inference.request import Request
from alekit._inference.scores import scores
from alekit._inference.study import Study
from alekit._models.predictor import Predictor
from alekit._results.about import Bootstrap, Failure
from alekit._support.limits import MAX_LEVELS
from alekit._support.progress import Progress


class _Replicate(NamedTuple):
    values: list[Array]
    measures: list[Array]
    scores: dict[str, float]
    coefficients: dict[str, float]


@dataclass(frozen=True)
class _Job:
    refitter: Refitter
    request: Request
    level_codes: list[Array]

    def __call__(self, number: int) -> _Replicate:
        refitter, request, table = self.refitter, self.request, self.refitter.rows.table
        rng = stream(request.seed, "bootstrap", number)
        drawn = self._resample(rng)
        times_drawn = np.bincount(drawn, minlength=len(table))
        model = refitter.refit(table, rng, drawn)

        def counts(_: Partition) -> Callable[[slice], Array]:
            return lambda part: times_drawn[part, None]

        # All rows are measured, so that replicate 0 can fill the bins that replicate 1 missed.
        found = refitter.estimates(
            model,
            table,
            request.terms,
            counts,
            request.main_effects,
        )
        return _Replicate(
            [term.values[1] for term in found],
            [term.measures[1] for term in found],
            self.scores(model, np.flatnonzero(times_drawn == 0)),
            model.adapter.coefficients(),
        )

    def _resample(self, rng: np.random.Generator) -> Array:
        """Draw rows, then add one for each level or class that was missed.

        A model that never saw a level could not be asked about it.
        """
        n_rows = len(self.refitter.rows)
        drawn = rng.integers(n_rows, size=n_rows)
        for codes in self.level_codes:
            lacking = np.flatnonzero(
                np.bincount(codes[drawn], minlength=codes.max() + 1)[codes] == 0
            )
            if len(lacking):
                lacking = rng.permutation(lacking)
                drawn = np.append(drawn, lacking[np.unique(codes[lacking], return_index=True)[1]])
        return drawn

    def scores(self, model: Predictor, chosen: Array) -> dict[str, float]:
        rows, natural = self.refitter.rows, model.natural()
        if not len(chosen) or rows.y is None:
            return {}
        weights = None if rows.weights is None else rows.weights[chosen]
        return scores(
            natural, rows.y[chosen], predict_all(natural, rows.table.take(chosen)), weights
        )


def _level_codes(study: Study) -> list[Array]:
    rows, found = study.source.at_hand, []
    for variable in study.binning.inputs.values():
        column = variable.read(rows.table)
        if not study.binning.is_numeric(variable.name, column.coding, column.sample(None)):
            found.append(column.floats())
        elif not study.predictor.adapter.extrapolates:
            values = column.floats()
            found.append(np.sign(values - np.nanmin(values)) + (values == np.nanmax(values)))
    if study.predictor.classifies and rows.y is not None and rows.y.ndim == 1:
        found.append(rows.y)
    codes = (pd.factorize(values, use_na_sentinel=False)[0] for values in found)
    # Keeping every level of an identifier would keep every row.
    return [c for c in codes if c.max() < min(MAX_LEVELS, len(rows) / 2)]


def refitting_bootstrap(
    study: Study, request: Request, observed: Observed, refitter: Refitter
) -> tuple[list[Measured], Bootstrap]:
    total = request.n_replicates
    job = _Job(refitter.repeated(total), request, _level_codes(study))
    replicates: list[_Replicate] = []
    failures: list[Failure] = []

    with Progress("Bootstrap refits", total, study.progress) as progress:

        def receive(number: int, result: Any) -> None:
            if isinstance(result, Raised):
                failures.append(Failure(None, number, result.error))
                check_failures(failures, number + 1, total)
            else:
                replicates.append(result)
            progress.advance()

        run_tasks(
            job,
            range(total),
            receive,
            n_jobs=study.n_jobs,
            expected_seconds=2 * total * refitter.seconds,
            picklable=study.predictor.adapter.picklable,
        )

    terms = [
        replace(
            term,
            values_interval=request.interval(np.array([r.values[i] for r in replicates])),
            measures_interval=request.interval(np.array([r.measures[i] for r in replicates])),
        )
        for i, term in enumerate(observed.terms)
    ]
    apparent = job.scores(study.predictor, np.arange(len(refitter.rows)))
    apparent.pop("r2", None)  # it is unstable on a few out-of-bag rows
    coefficients = study.predictor.adapter.coefficients()
    return terms, Bootstrap(
        len(replicates),
        True,
        request.confidence_level,
        tuple(failures),
        _score_columns(request, apparent, [r.scores for r in replicates]),
        _coefficient_columns(request, coefficients, [r.coefficients for r in replicates]),
    )


def _summaries(request: Request, names: Any, replicates: list[dict[str, float]]) -> Array:
    """Return the mean, low and high of each name, over the replicates that have it."""
    found = np.full((3, len(names)), np.nan)
    for index, name in enumerate(names):
        values = np.array([replicate.get(name, np.nan) for replicate in replicates])
        if len(values := values[np.isfinite(values)]):
            found[:, index] = values.mean(), *request.interval(values)
    return found


def _score_columns(
    request: Request, apparent: dict[str, float], replicates: list[dict[str, float]]
) -> dict[str, Array]:
    if not apparent:
        return {}
    own = np.array(list(apparent.values()))
    mean, low, high = _summaries(request, apparent, replicates)
    return {
        "score": objects(list(apparent)),
        "apparent": own,
        "out_of_bag": mean,
        "low": low,
        "high": high,
        "point_632": 0.368 * own + 0.632 * mean,
    }


def _coefficient_columns(
    request: Request, own: dict[str, float], replicates: list[dict[str, float]]
) -> dict[str, Array]:
    if not own:
        return {}
    _, low, high = _summaries(request, own, replicates)
    estimates = np.array(list(own.values()))
    return {"term": objects(list(own)), "estimate": estimates, "low": low, "high": high}
