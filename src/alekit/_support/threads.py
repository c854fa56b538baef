"""Spread work that releases the GIL over threads.

Each call owns its threads, so calls from several threads or after a fork share no state.
"""

import functools
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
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


@functools.cache
def thread_count(n_jobs: int) -> int:
    """Return how many threads `n_jobs` stands for, counting negatives as joblib does."""
    import joblib

    cores: int = joblib.cpu_count()
    return min(n_jobs, cores) if n_jobs > 0 else max(cores + 1 + n_jobs, 1)


def native_pools(api: str) -> Any:
    """Return the loaded "blas" or "openmp" libraries, whose `limit` caps their threads."""
    return _native_pools(api, len(sys.modules))


@functools.lru_cache(maxsize=2)
def _native_pools(api: str, n_modules: int) -> Any:
    # Finding them takes milliseconds, and only an import can load another.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=api)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the calling thread's OpenMP and joblib work to that thread."""
    import joblib

    with native_pools("openmp").limit(limits=1), joblib.parallel_config("sequential"):
        yield


class _Shared:
    """Global settings, which the first thread in makes and the last one out undoes."""

    lock = threading.Lock()
    users = 0
    undo = ExitStack()


@contextmanager
def silenced() -> Iterator[None]:
    with _Shared.lock:
        _Shared.users += 1
        if _Shared.users == 1:
            _Shared.undo.enter_context(warnings.catch_warnings(action="ignore"))
            _Shared.undo.enter_context(native_pools("blas").limit(limits=1))
    try:
        yield
    finally:
        with _Shared.lock:
            _Shared.users -= 1
            if _Shared.users == 0:
                _Shared.undo.close()


@contextmanager
def quiet() -> Iterator[None]:
    """Silence the warnings that each of many fits would repeat, and keep it to one thread.

    That avoids oversubscribing the cores, and fixes the order in which sums are added up.
    """
    with silenced(), one_thread():
        yield


class Once:
    """Keeps results by key. A thread waits for one that another thread is making."""

    def __init__(self) -> None:
        self._locks: dict[Any, threading.Lock] = {}
        self._results: dict[Any, Any] = {}

    def get(self, key: Any, make: Callable[[], R]) -> R:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = make()
        result: R = self._results[key]
        return result


def is_local(backend: Any) -> bool:
    return type(backend).__module__ == "joblib._parallel_backends"


@contextmanager
def off_the_cluster() -> Iterator[None]:
    """Keep a joblib cluster, which is meant for refits, out of the given model's own predict."""
    import joblib

    backend, _ = joblib.parallel.get_active_backend()
    with nullcontext() if is_local(backend) else joblib.parallel_config("loky", n_jobs=1):
        yield


def thread_map(function: Callable[[T], R], items: Sequence[T], n_threads: int) -> list[R]:
    if n_threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    results: dict[int, R] = {}
    waiting = iter(list(enumerate(items)))

    def work() -> None:
        try:
            for index, item in waiting:
                results[index] = function(item)
        finally:
            deque(waiting, maxlen=0)  # after an error or Ctrl-C, the other threads take no more

    # The caller works too: it already has a core, while a new thread may wait for one.
    with ThreadPoolExecutor(n_threads - 1) as pool:
        helpers = [pool.submit(work) for _ in range(min(n_threads, len(items)) - 1)]
        work()
        for helper in helpers:
            helper.result()
    return [results[index] for index in range(len(items))]
