"""Rough running times of both engines, from the job's sizes alone, so that the choice is too."""

import math

from alekit._engines.job import Job
from alekit._engines.predict import batch_rows
from alekit._engines.trees.ensemble import Size

# A new process waits about four times this for the kernel, and seldom for one job alone. Compiling
# it is a cost of the installation, not of a job.
WORTH_LOADING_SECONDS = 0.05
# A fixed number, as the machine and `n_jobs` must not change a result either.
_THREADS = 2
_PREDICT_PER_CELL = 2e-9
_TRANSFORM_PER_CELL = 2e-8
_TRANSFORM_PER_CALL = 2e-3
_WALK_SET_UP = 2e-3
_ROWS_CHECKED = 250


def saving_seconds(size: Size, job: Job, has_steps: bool) -> float:
    """Return how much sooner a loaded walk would finish than the predict engine."""
    n_columns, n_threads = len(job.trial_rows.table.labels), _THREADS if job.repeats == 1 else 1
    steps = size.n_trees * max(math.log2(size.n_nodes / max(size.n_trees, 1) + 1), 1)
    per_row = steps * size.predict_per_step / (n_threads if size.threaded else 1)
    per_row += n_columns * _PREDICT_PER_CELL
    transform_row = has_steps * n_columns * _TRANSFORM_PER_CELL
    transform_call = has_steps * _TRANSFORM_PER_CALL

    per_call = size.predict_per_call + size.starting_threads + transform_call
    n_predictions = job.n_rows * max(len(job.plan.corners), 1)
    predicting = n_predictions * (per_row + transform_row)
    predicting += math.ceil(n_predictions / batch_rows(job.trial_rows)) * per_call

    walking = _WALK_SET_UP + size.reading + 4 * transform_call
    walking += job.n_rows * (steps * size.walk_per_step / n_threads + transform_row)
    # The two checks run on one thread, so they do not wait for the model's own.
    walking += _ROWS_CHECKED * steps * size.predict_per_step + 2 * size.predict_per_call
    return predicting - walking
