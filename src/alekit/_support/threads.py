"""Spread work that releases the GIL over threads.

Each call owns its threads, so calls from several threads or after a fork share no state.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def check_jobs(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all; got {n_jobs!r}.")
    return int(n_jobs)


def thread_count(n_jobs: int) -> int:
    """Return how many threads `n_jobs` stands for, counting negatives as joblib does."""
    import joblib

    cores: int = joblib.cpu_count()
    return min(n_jobs, cores) if n_jobs > 0 else max(cores + 1 + n_jobs, 1)


def thread_map(function: Callable[[T], R], items: Sequence[T], n_threads: int) -> list[R]:
    if n_threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min(n_threads, len(items))) as pool:
        return list(pool.map(function, items))
