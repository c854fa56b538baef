"""Build a null distribution: set up its draws, run them, and keep a checkpoint."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import statistics_of
from alekit._core.statistics import STATISTICS
from alekit._engines.predict import predict_all
from alekit._inference.draws import ConditionalDraws, Draw, NoiseDraws
from alekit._inference.fingerprint import fingerprint, mismatch
from alekit._inference.ledger import DEFAULT_DRAWS, Ledger
from alekit._inference.observed import Observed
from alekit._inference.parallel import quiet, run_tasks
from alekit._inference.projection import LinearModel
from alekit._inference.refits import Refitter
from alekit._inference.request import Request
from alekit._inference.residuals import fit_distribution
from alekit._inference.samplers import make_samplers
from alekit._inference.study import Study
from alekit._models.adapter import NOISE_COLUMN, SURVIVAL_RESPONSES
from alekit._models.survival import events_and_times
from alekit._results.distribution import FittedDistribution
from alekit._results.loading import load
from alekit._results.null import NullDistribution
from alekit._support.progress import Progress

_CHECKPOINT_SECONDS = 1.0
_PROJECTION_SPEED_UP = 30


@dataclass(frozen=True)
class NullRequest:
    method: str = "conditional"
    speed: str = "fast"
    n_draws: int | None = None
    checkpoint: Path | None = None

    def n_refits(self, n_features: int) -> int:
        draws = self.n_draws or DEFAULT_DRAWS[self.speed]
        return draws * (n_features if self.method == "conditional" else 1)


def build_null(
    study: Study, request: Request, asked: NullRequest, observed: Observed, refitter: Refitter
) -> NullDistribution:
    features = [feature for [feature] in request.terms]
    refitter = refitter.repeated(asked.n_refits(len(features)))
    null = NullDistribution(
        method=asked.method,
        speed=asked.speed,
        seed=request.seed,
        asked_draws=asked.n_draws,
        library=refitter.rows.table.library,
        outputs=tuple(study.predictor.outputs),
        groups=request.groups.labels if request.groups else (),
        fingerprint=fingerprint(study, features, request.groups),
    )
    earlier = _earlier_run(asked.checkpoint, null)
    job: Callable[[Draw], Array]
    with quiet():
        linear = None if study.user_fit else LinearModel.of(study.predictor, refitter.rows)
        if asked.method == "noise":
            null, job = _noise(study, null, refitter, linear)
            own = {}
        else:
            samplers = make_samplers(study.binning, refitter.rows, features)
            projections = {f.name: linear.without(f) for f in features} if linear else {}
            by_name = {feature.name: feature for feature in features}
            job = ConditionalDraws(refitter, request.seed, by_name, samplers, projections)
            determination = {name: sampler.determination for name, sampler in samplers.items()}
            null = replace(
                null, serves={name: name for name in by_name}, determination=determination
            )
            sizes = (statistics_of(term.measures) for term in observed.terms)
            own = dict(zip(by_name, sizes, strict=True))
            linear = linear if all(projections.values()) else None

    keys = list(dict.fromkeys(null.serves.values()))
    ledger = Ledger(keys, asked.speed, asked.n_draws, own, observed.rounding)
    if earlier is not None:
        ledger.replay(earlier)
    seconds_each = refitter.seconds / (_PROJECTION_SPEED_UP if linear else 1)
    null = _run(study, job, ledger, null, asked.checkpoint, seconds_each)
    if isinstance(job, NoiseDraws) and job.projection is None:
        _check_reach(study, job, null, observed.rounding)
    return null


def _arguments(null: NullDistribution) -> dict[str, Any]:
    return {
        "method": null.method,
        "speed": null.speed,
        "n_draws": null.asked_draws,
        "rng": null.seed,
    }


def _earlier_run(checkpoint: Path | None, null: NullDistribution) -> NullDistribution | None:
    if checkpoint is None or not checkpoint.exists():
        return None
    saved, fix = load(checkpoint), "Choose another path, or delete the file to start again."
    if not isinstance(saved, NullDistribution):
        raise ValueError(f"checkpoint {checkpoint} holds effects, not null draws. {fix}")
    problem = mismatch(saved.fingerprint, null.fingerprint) or mismatch(
        null.fingerprint, saved.fingerprint
    )
    for (name, before), now in zip(
        _arguments(saved).items(), _arguments(null).values(), strict=True
    ):
        if before != now:
            problem = f"{name}={before!r}"
    if problem:
        raise ValueError(f"checkpoint {checkpoint} was made with {problem}. {fix}")
    return saved


def _run(
    study: Study,
    job: Callable[[Draw], Array],
    ledger: Ledger,
    null: NullDistribution,
    checkpoint: Path | None,
    seconds_each: float,
) -> NullDistribution:
    shape = (len(null.groups) or 1, len(null.outputs), len(STATISTICS))

    def so_far() -> NullDistribution:
        return replace(
            null,
            draws={
                key: np.reshape([*d.values()], (len(d), *shape)) for key, d in ledger.draws.items()
            },
            numbers={key: np.array([*draws], np.int64) for key, draws in ledger.draws.items()},
            failures=tuple(failure for some in ledger.failures.values() for failure in some),
            complete=not ledger.n_left,
        )

    due, n_received = time.monotonic(), 0
    with Progress("Null refits", ledger.n_left, study.progress) as progress:

        def receive(draw: Draw, result: Any) -> None:
            nonlocal due, n_received
            if ledger.add(draw, result):
                n_received += 1
                progress.total = n_received + ledger.n_left
                progress.advance()
            if checkpoint is not None and (start := time.monotonic()) >= due:
                so_far().save(checkpoint)
                # Saving takes at most about a twentieth of the run.
                due = start + max(_CHECKPOINT_SECONDS, 20 * (time.monotonic() - start))

        try:
            while ledger.n_left:
                run_tasks(
                    job,
                    ledger.pending(),
                    receive,
                    n_jobs=study.n_jobs,
                    expected_seconds=ledger.n_left * seconds_each,
                    picklable=study.predictor.adapter.picklable,
                )
        except KeyboardInterrupt:
            if checkpoint is not None:
                so_far().save(checkpoint)
            raise
    if checkpoint is not None:
        so_far().save(checkpoint)
    return so_far()


def _noise(
    study: Study, null: NullDistribution, refitter: Refitter, linear: LinearModel | None
) -> tuple[NullDistribution, NoiseDraws]:
    if NOISE_COLUMN in refitter.rows.table.names:
        raise ValueError(
            f"method='noise' adds the column {NOISE_COLUMN!r}, which X has. Rename it."
        )
    counts = {name: study.binning.bin_count(name) for name in null.fingerprint.bins}
    several = len(set(counts.values())) > 1
    serves = {
        name: f"{NOISE_COLUMN} ({n} bins)" if several else NOISE_COLUMN
        for name, n in counts.items()
    }
    residuals, distribution = _residuals(study)
    job = NoiseDraws(
        refitter,
        null.seed,
        distribution,
        {serves[name]: count for name, count in counts.items()},
        linear.whole if linear else None,
    )
    return replace(
        null, serves=serves, residuals=residuals, residual_distribution=distribution
    ), job


def _residuals(study: Study) -> tuple[Array | None, FittedDistribution]:
    """Return the residuals and their family; a standard normal if there are none to speak of."""
    rows, standard = (
        study.source.at_hand,
        FittedDistribution("Normal", {"mean": 0.0, "sd": 1.0}, np.nan),
    )
    if study.predictor.response in SURVIVAL_RESPONSES:
        return None, standard
    natural = study.predictor.natural(all_outputs=False)
    if (outcome := natural.observed(rows.y)) is None or natural.response == "raw":
        return None, standard
    residuals = outcome - predict_all(natural, rows.table)
    residuals = (residuals if rows.weights is None else residuals[rows.weights > 0]).T.ravel()
    residuals = residuals[np.isfinite(residuals)]
    if len(residuals) < 5 or residuals.std() <= 1e-7 * np.nanstd(outcome):
        return residuals, standard
    return residuals, fit_distribution(residuals)


def _check_reach(study: Study, job: NoiseDraws, null: NullDistribution, tolerance: float) -> None:
    """Draws that are all zero come from a sparse model, or from one that never saw the column."""
    if any(draws[..., 0].max() > tolerance for draws in null.draws.values()):
        return
    y = study.source.at_hand.y
    outcome, survival = study.predictor.natural().observed(y), events_and_times(y)
    hint = survival[1] if survival else None if outcome is None else outcome[:, -1]
    with quiet():
        if hint is None or not job.reaches_model(hint, tolerance):
            raise ValueError(
                f"The noise column {NOISE_COLUMN!r}, the last of X, never reaches the estimator, "
                "so its null would be all zeros. Pass a fit= that uses every column that it is "
                "given, or use method='conditional'."
            )
