"""The parameters that make a clone of an estimator the user's fit on other rows."""

import copy
from typing import Any

import numpy as np

from alekit._models.adapter import Training

_SEEDS = ("random_state", "seed")
_THREADS = ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count")
# What the noise column gets in a parameter that has an entry per column.
_OF_NOISE = {"monotonic_cst": 0, "monotone_constraints": 0, "feature_types": "q"}
_OF_NOISE |= {"feature_weights": 1}
_ROWS_FOR_EARLY_STOPPING = 10_000  # of scikit-learn's histogram boosting


def refit_settings(params: dict[str, Any], training: Training) -> dict[str, Any]:
    """Seed every part of an estimator, and keep it quiet and to one thread."""
    settings: dict[str, Any] = {}
    for key, value in params.items():
        name = key.rpartition("__")[2]
        is_seed = name == "random_state" or (name.endswith(_SEEDS) and value is not None)
        if is_seed and _is_reseeded(value, training):
            settings[key] = training.seed
        elif name == "cv" and _is_random(value) and _is_reseeded(value.random_state, training):
            settings[key] = copy.copy(value)
            settings[key].random_state = training.seed
        elif name in _THREADS and value is not None:
            settings[key] = 1
        elif name == "early_stopping" and value == "auto" and not training.control:
            settings[key] = training.n_original > _ROWS_FOR_EARLY_STOPPING
        elif name == "oob_score" or (name == "verbose" and value and value > 0):
            settings[key] = False if name == "oob_score" else 0
        elif training.noise and isinstance(value, list | tuple | np.ndarray):
            if name in _OF_NOISE:
                settings[key] = (tuple if isinstance(value, tuple) else list)(
                    [*value, _OF_NOISE[name]]
                )
            elif name == "categorical_features" and np.asarray(value).dtype == bool:
                settings[key] = [*value, False]
    return settings


def splits_rows(params: dict[str, Any]) -> bool:
    """Tell whether any part of an estimator holds rows out while it is fitted."""
    for key, value in params.items():
        path, _, name = key.rpartition("__")
        if name == "cv" and not (isinstance(value, str) and value == "prefit"):
            return True
        if name in ("early_stopping", "probability") and value in (True, "auto"):
            return True
        stops_by_default = f"{path}__early_stopping".removeprefix("__") not in params
        if name == "n_iter_no_change" and value is not None and stops_by_default:
            return True
    return False


def _is_reseeded(seed: Any, training: Training) -> bool:
    return not (training.control and isinstance(seed, int))


def _is_random(splitter: Any) -> bool:
    return hasattr(splitter, "random_state") and bool(getattr(splitter, "shuffle", True))
