"""The one function from a model, rows and terms to estimates."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import SIZES, Numbers, estimate
from alekit._core.links import LEFT_OUT
from alekit._core.percentiles import PercentileScale, SteppedScale
from alekit._core.sample import Sample
from alekit._core.sums import Sums
from alekit._data.rows import Rows
from alekit._data.source import merge_samples
from alekit._engines.additive.straight import Straight
from alekit._engines.choice import choose_engine, fast_engine
from alekit._engines.job import Job
from alekit._engines.plan import Engine, Term, Tick, Unsupported
from alekit._engines.predict import predict_all
from alekit._measure.question import Question
from alekit._measure.setup import Setup
from alekit._measure.summing import Resampling, Summing
from alekit._models.predictor import Predictor
from alekit._support.progress import Progress
from alekit._support.threads import thread_count

_ROUNDING = 1e-12
_TRIAL_ROWS = 6


@dataclass(frozen=True)
class Estimate:
    """One term. Its arrays have a first axis of groups, after any of replicates or of two ends."""

    numbers: Numbers
    occupancy: Array
    left_out: Array
    replicates: Numbers | None = None
    interval: Numbers | None = None


class Predictions:
    """The model's predictions: kept from the first pass, or made again for each partition."""

    def __init__(self, predictor: Predictor, in_memory: bool) -> None:
        self._predictor = predictor
        self.kept: list[Array] | None = [] if in_memory else None

    def of(self, rows: Rows) -> Array:
        if self.kept is None:
            return predict_all(self._predictor, rows)
        if len(self.kept) != 1:
            self.kept[:] = [np.concatenate(self.kept or [predict_all(self._predictor, rows)])]
        return self.kept[0]


@dataclass(frozen=True)
class Yardstick:
    """What effects are held against. Refits share the given model's."""

    scales: Sequence[PercentileScale]
    rounding: float  # an effect below this is the rounding error of predictions


@dataclass(frozen=True)
class Measurement:
    estimates: list[Estimate]
    yardstick: Yardstick
    predictions: Predictions
    engine: str
    engine_reason: str

    def sizes(self, question: Question) -> dict[str, Array]:
        """Return each term's sizes, by the term's name."""
        names = (":".join(feature.name for feature in term) for term in question.terms)
        return {name: e.numbers.sizes for name, e in zip(names, self.estimates, strict=True)}


def measure(
    setup: Setup,
    question: Question,
    resampling: Resampling | None = None,
    yardstick: Yardstick | None = None,
    finish: Callable[[Estimate], Estimate] = lambda found: found,
    wrap: Callable[[Engine], Engine] = lambda engine: engine,
) -> Measurement:
    """Estimate each term. `finish` gets each at once, so it can drop what is too large to keep."""
    source, estimates = setup.source, []
    predictions = Predictions(setup.predictor, source.in_memory)
    with Progress("Measuring", source.n_rows * len(question.terms), setup.progress) as progress:
        tick = progress.advance if source.in_memory else None
        chosen = choose_engine(setup.engine, _job(setup, question, tick))
        summing = Summing(question, wrap(chosen.engine), setup.predictor, resampling)
        all_sums = summing.of_terms(source, None if yardstick else predictions.kept)
        for term, runs in zip(question.terms, all_sums, strict=True):
            sums = next(runs)
            yardstick = yardstick or _yardstick(setup, predictions)
            found = estimate_term(question, term, sums, yardstick)
            more = (estimate_term(question, term, own, yardstick) for own in runs)
            estimates.append(finish(_with_runs(found, more, resampling) if resampling else found))
    assert yardstick is not None
    return Measurement(estimates, yardstick, predictions, chosen.name, chosen.reason)


def _with_runs(first: Estimate, more: Iterable[Estimate], resampling: Resampling) -> Estimate:
    """Join the replicates, without ever holding two copies of them."""
    assert first.replicates is not None
    if len(first.replicates.values) == resampling.n_replicates:
        return first
    joined = Numbers(*(np.empty((resampling.n_replicates, *a.shape)) for a in first.numbers))
    start = 0
    for run in itertools.chain([first], more):
        assert run.replicates is not None
        stop = start + len(run.replicates.values)
        joined.values[start:stop], joined.statistics[start:stop] = run.replicates
        start = stop
    return replace(first, replicates=joined)


def straight_model(setup: Setup, question: Question) -> Straight | None:
    """Return the model's terms, if it is their plain sum."""
    try:
        return Straight.of(fast_engine("additive", _job(setup, question, None)).engine)
    except Unsupported:
        return None


def _job(setup: Setup, question: Question, tick: Tick | None) -> Job:
    rows, plan = setup.rows, question.plan(question.terms)
    # Engines are most likely to go wrong on gaps, so some of the trial rows have them.
    unusual = (
        at.argmax() if feature.grid.has_missing else at.argmin()
        for feature in plan.features
        if (at := rows.positions(feature)).min() == LEFT_OUT or feature.grid.has_missing
    )
    spread = np.linspace(0, len(rows) - 1, _TRIAL_ROWS).astype(int)
    trial = np.unique([*spread, *[*unusual][:_TRIAL_ROWS]])
    return Job(
        setup.predictor,
        plan,
        setup.source.n_rows,
        rows,
        rows.take(trial),
        question.pins(plan, rows, trial),
        setup.repeats,
        thread_count(setup.n_jobs),
        tick,
        quiet=setup.progress is False,
    )


def estimate_term(
    question: Question, term: Term, sums: Sequence[Sums], yardstick: Yardstick
) -> Estimate:
    groups = []
    for grids, own in zip(question.grids(term), sums, strict=True):
        found = estimate(grids, own, yardstick.scales, question.main_effects)
        if question.groups:
            found.values[:, ~grids[0].reached_nodes(own.occupancy[0])] = np.nan
        groups.append(found)
    values, statistics = (np.array(arrays).swapaxes(0, 1) for arrays in zip(*groups, strict=True))
    return Estimate(
        _without_rounding(Numbers(values[0].copy(), statistics[0].copy()), yardstick.rounding),
        np.array([own.occupancy[0] for own in sums]),
        np.array([own.left_out for own in sums]),
        Numbers(values[1:], statistics[1:]) if len(values) > 1 else None,
    )


def _without_rounding(numbers: Numbers, rounding: float) -> Numbers:
    """Make an effect or heterogeneity that is only rounding exactly 0."""
    heterogeneity = numbers.statistics[..., len(SIZES) :]
    # Unlike steps, its errors all have one sign, so they add up over the nodes.
    heterogeneity[heterogeneity <= rounding * numbers.values[0, ..., 0].size] = 0
    if (np.abs(numbers.values) > rounding).any():
        return numbers
    numbers.sizes[...] = 0
    return numbers._replace(values=numbers.values * 0 + 0)


def _yardstick(setup: Setup, predictions: Predictions) -> Yardstick:
    source, own = setup.source, predictions.of(setup.rows)
    task = partial(_outcome_samples, setup.predictor, predictions, source.shrink)
    samples = source.reduce(task, partial(merge_samples, source.shrink))
    scale = SteppedScale if setup.binning.follows_r else PercentileScale
    # One wild prediction must not make every other effect pass for rounding.
    sizes = np.abs(own if setup.rows.weights is None else own[setup.rows.weights > 0])
    sizes = np.sort(sizes[np.isfinite(sizes)])
    largest = float(sizes[: -(len(sizes) // 100) or None].max(initial=0))
    return Yardstick([scale.of(sample) for sample in samples], _ROUNDING * largest)


def _outcome_samples(
    predictor: Predictor, predictions: Predictions, shrink: Callable[[Sample], Sample], rows: Rows
) -> list[Sample]:
    # Observed rates are mostly 0 or far too large, as short exposures make them.
    is_like_y = predictor.response == "predict" and rows.exposure is None
    outcome = predictor.observed(rows) if is_like_y else None
    samples = []
    for column in (predictions.of(rows) if outcome is None else outcome).T:
        kept = np.isfinite(column)
        weights = None if rows.weights is None else rows.weights[kept]
        samples.append(shrink(Sample.of(column[kept], weights)))
    return samples
