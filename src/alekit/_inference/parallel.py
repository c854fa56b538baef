"""Run refits through joblib, each on one thread, and hand back their results in order."""

import pickle
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from alekit._core.arrays import Array
from alekit._support.threads import native_pools

Task = TypeVar("Task")
# Starting worker processes costs about half of this.
_SECONDS_WORTH_WORKERS = 3.0


@dataclass(frozen=True)
class Raised:
    """Stands for the result of a task that raised."""

    error: str


class _Quiet:
    """Silences the warnings that each of a thousand refits would repeat, and limits their threads.

    Both settings are global, so the first thread in sets them and the last one out restores them.
    """

    _lock = threading.Lock()
    _users = 0
    _stack = ExitStack()

    @classmethod
    @contextmanager
    def context(cls) -> Iterator[None]:
        with cls._lock:
            cls._users += 1
            if cls._users == 1:
                cls._stack.enter_context(warnings.catch_warnings(action="ignore"))
                cls._stack.enter_context(native_pools("blas").limit(limits=1))
        try:
            # OpenMP's limit belongs to the calling thread.
            with native_pools("openmp").limit(limits=1):
                yield
        finally:
            with cls._lock:
                cls._users -= 1
                if cls._users == 0:
                    cls._stack.close()


quiet = _Quiet.context


def _attempt(job: Callable[[Task], Any], task: Task) -> tuple[Task, Any]:
    try:
        return task, job(task)
    except Exception as error:
        return task, Raised(f"{type(error).__name__}: {error}")


_unpacked: dict[str, Any] = {}


def _attempt_packed(token: str, packed: Array, task: Task) -> tuple[Task, Any]:
    """Run in a worker, which unpacks each job once."""
    job = _unpacked.get(token)
    if job is None:
        _unpacked.clear()
        job = _unpacked[token] = pickle.loads(packed.data)
    with quiet():
        return _attempt(job, task)


def _pack(job: Any) -> Array | None:
    """Return the job as an array, which joblib and Dask send to each worker only once."""
    import cloudpickle

    try:
        return np.frombuffer(cloudpickle.dumps(job), np.uint8)
    except (pickle.PicklingError, TypeError, NotImplementedError):
        return None


def run_tasks(
    job: Callable[[Task], Any],
    tasks: Iterable[Task],
    receive: Callable[[Task, Any], None],
    *,
    n_jobs: int,
    expected_seconds: float,
    picklable: bool,
) -> None:
    """Pass each task and its result, or `Raised`, to `receive`. `tasks` is read as work goes on."""
    import joblib

    backend, _ = joblib.parallel.get_active_backend()
    is_local = type(backend).__module__ == "joblib._parallel_backends"
    is_brief = is_local and expected_seconds < _SECONDS_WORTH_WORKERS
    with ExitStack() as stack:
        stack.enter_context(quiet())
        if is_brief or n_jobs == 1 or (is_local and joblib.effective_n_jobs(n_jobs) == 1):
            results: Any = (_attempt(job, task) for task in tasks)
        elif not picklable or (packed := _pack(job)) is None:
            in_threads = joblib.Parallel(n_jobs, backend="threading", return_as="generator")
            results = in_threads(joblib.delayed(_attempt)(job, task) for task in tasks)
        else:
            if backend.supports_inner_max_num_threads:
                stack.enter_context(joblib.parallel_config("loky", inner_max_num_threads=1))
            call, token = joblib.delayed(_attempt_packed), uuid.uuid4().hex
            in_workers = joblib.Parallel(n_jobs, return_as="generator")
            results = in_workers(call(token, packed, task) for task in tasks)
        # Closing the generator stops the workers, on Ctrl-C as on any other error.
        for task, result in stack.enter_context(closing(results)):
            receive(task, result)
