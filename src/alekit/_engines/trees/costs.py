"""Rough running times of both engines, from sizes alone, so that the choice is repeatable."""

import math
import os
import sys
from pathlib import Path

from alekit._engines.plan import Plan
from alekit._engines.predict import batch_rows
from alekit._engines.trees.ensemble import Size

_KERNEL = "alekit._engines.trees.kernel"
_LOAD_SECONDS = 0.35
COMPILE_SECONDS = 4.0
_PREDICT_PER_CELL = 2e-9
_TRANSFORM_PER_CELL = 2e-8
_TRANSFORM_PER_CALL = 2e-3
_WALK_PER_STEP = 2.5e-9
_WALK_SET_UP = 2e-3
_ROWS_CHECKED = 250


def startup_seconds() -> float:
    """Return how long the first walk in this process would wait for its kernel."""
    if _KERNEL in sys.modules:
        return 0.0
    source = Path(__file__).with_name("kernel.py")
    index = f"kernel.walk-*.py{sys.version_info.major}{sys.version_info.minor}.nbi"
    # Numba caches beside the source, or in a folder of the user's if that is read-only.
    folders = [os.environ.get("NUMBA_CACHE_DIR"), Path.home() / ".cache" / "numba"]
    files = [*source.parent.glob(f"__pycache__/{index}")]
    files += [
        file for folder in folders if folder for file in Path(folder).glob(f"trees_*/{index}")
    ]
    is_cached = any(file.stat().st_mtime >= source.stat().st_mtime for file in files)
    return _LOAD_SECONDS if is_cached else COMPILE_SECONDS


def saving_seconds(
    size: Size, plan: Plan, n_rows: int, n_columns: int, has_steps: bool, n_threads: int
) -> float:
    """Return how much sooner a warm walk would finish than the predict engine."""
    steps = size.n_trees * max(math.log2(size.n_nodes / max(size.n_trees, 1) + 1), 1)
    per_row = steps * size.predict_per_step / (n_threads if size.threaded else 1)
    per_row += n_columns * _PREDICT_PER_CELL
    transform_row = has_steps * n_columns * _TRANSFORM_PER_CELL
    transform_call = has_steps * _TRANSFORM_PER_CALL

    per_call = size.predict_per_call + size.starting_threads + transform_call
    n_predictions = n_rows * max(len(plan.corners), 1)
    predicting = n_predictions * (per_row + transform_row)
    predicting += math.ceil(n_predictions / batch_rows(n_columns)) * per_call

    walking = _WALK_SET_UP + size.reading + 4 * transform_call
    walking += n_rows * (steps * _WALK_PER_STEP / n_threads + transform_row)
    # The two checks run on one thread, so they do not wait for the model's own.
    walking += _ROWS_CHECKED * steps * size.predict_per_step + 2 * size.predict_per_call
    return predicting - walking
