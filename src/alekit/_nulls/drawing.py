"""Draw a null distribution, and keep a checkpoint of it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import SIZES
from alekit._measure.question import Question
from alekit._nulls.conditional import ConditionalNull
from alekit._nulls.fingerprint import fingerprint, mismatch
from alekit._nulls.noise import NoiseNull
from alekit._nulls.null import Null
from alekit._nulls.tally import DEFAULT_DRAWS, Draw, Tally
from alekit._refits.least_squares import LinearFit
from alekit._refits.refitter import Refitter
from alekit._refits.workers import run_tasks
from alekit._results.null import Draws
from alekit._storage.files import read_record, write_record
from alekit._support.progress import Progress
from alekit._support.threads import quiet

METHODS: dict[str, Callable[..., Null]] = {"conditional": ConditionalNull.of, "noise": NoiseNull.of}
_CHECKPOINT_SECONDS = 1.0
_PROJECTION_SPEED_UP = 30


@dataclass(frozen=True)
class Drawing:
    """The arguments of `null_distribution`."""

    method: str
    speed: str
    n_draws: int | None
    checkpoint: Path | None
    seed: int


def draw_null(
    asked: Drawing, refitter: Refitter, question: Question, observed: Mapping[str, Array]
) -> Draws:
    setup, n_keys = refitter.setup, len(question.terms) if asked.method == "conditional" else 1
    if any(rows.clusters is not None for rows in refitter.row_sets):
        raise ValueError(
            "A null distribution redraws rows one by one, so with clusters its p-values would be "
            "too small. Use effects(p_values=True), which allows for them."
        )
    refitter = refitter.repeated(n_keys * (asked.n_draws or DEFAULT_DRAWS[asked.speed]))
    draws = Draws(
        method=asked.method,
        speed=asked.speed,
        seed=asked.seed,
        asked_draws=asked.n_draws,
        library=setup.rows.table.library,
        outputs=setup.predictor.outputs,
        groups=question.groups.labels if question.groups else (),
        fingerprint=fingerprint(setup, question),
    )
    earlier = _earlier_run(asked.checkpoint, draws)
    with quiet():
        linear = None if question.groups else LinearFit.of(refitter, question)
        null = METHODS[asked.method](refitter, question, asked.seed, linear)
    draws = null.described(draws)

    tally = Tally(draws, observed, refitter.yardstick.rounding, null.is_projected)
    if earlier is not None:
        tally.replay(earlier)
    draws = _run(refitter, null, tally, draws, asked.checkpoint)
    with quiet():
        null.check(draws)
    return draws


def _arguments(draws: Draws) -> dict[str, Any]:
    values = draws.method, draws.speed, draws.asked_draws, draws.seed
    return dict(zip(("method", "speed", "n_draws", "rng"), values, strict=True))


def _earlier_run(checkpoint: Path | None, draws: Draws) -> Draws | None:
    if checkpoint is None or not checkpoint.exists():
        return None
    saved, fix = read_record(checkpoint), "Choose another path, or delete the file to start again."
    if not isinstance(saved, Draws):
        raise ValueError(f"checkpoint {checkpoint} holds effects, not null draws. {fix}")
    before, now = saved.fingerprint, draws.fingerprint
    problem = mismatch(before, now) or mismatch(now, before)
    for name, value in _arguments(saved).items():
        if value != _arguments(draws)[name]:
            problem = f"{name}={value!r}"
    if problem:
        raise ValueError(f"checkpoint {checkpoint} was made with {problem}. {fix}")
    return saved


def _one_draw(null: Null, draw: Draw) -> Any:
    return null.draw(*draw)


def _run(
    refitter: Refitter, null: Null, tally: Tally, draws: Draws, checkpoint: Path | None
) -> Draws:
    setup, shape = refitter.setup, (len(draws.groups) or 1, len(draws.outputs), len(SIZES))
    seconds_each = refitter.seconds / (_PROJECTION_SPEED_UP if null.is_projected else 1)

    def so_far() -> Draws:
        found = replace(
            draws,
            sizes={
                key: np.reshape([*d.values()], (len(d), *shape)) for key, d in tally.draws.items()
            },
            numbers={key: np.array([*own], np.int64) for key, own in tally.draws.items()},
            failures=tuple(failure for some in tally.failures.values() for failure in some),
            complete=not tally.n_left,
        )
        if checkpoint is not None:
            write_record(checkpoint, found)
        return found

    due, n_received = time.monotonic(), 0
    with Progress("Null refits", tally.n_left, setup.progress) as progress:

        def receive(draw: Draw, result: Any) -> None:
            nonlocal due, n_received
            if tally.add(draw, result):
                n_received += 1
                progress.total = n_received + tally.n_left
                progress.advance()
            if checkpoint is not None and (start := time.monotonic()) >= due:
                so_far()
                # Saving takes at most about a twentieth of the run.
                due = start + max(_CHECKPOINT_SECONDS, 20 * (time.monotonic() - start))

        try:
            while tally.n_left:
                run_tasks(
                    partial(_one_draw, null),
                    tally.pending(),
                    receive,
                    n_jobs=setup.n_jobs,
                    expected_seconds=tally.n_left * seconds_each,
                    picklable=setup.predictor.adapter.picklable,
                )
        except KeyboardInterrupt:
            so_far()
            raise
    return so_far()
