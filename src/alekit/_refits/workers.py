"""Run refits through joblib, each on one thread, and hand back their results in order."""

import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from alekit._core.arrays import Array
from alekit._support.libraries import WithSettings
from alekit._support.threads import is_local, one_thread, quiet, silenced

Task = TypeVar("Task")
# Starting worker processes costs about half of this.
_SECONDS_WORTH_WORKERS = 3.0


@dataclass(frozen=True)
class Raised:
    """Stands for the result of a task that raised."""

    error: str


def _attempt(job: Callable[[Task], Any], task: Task) -> tuple[Task, Any]:
    try:
        return task, job(task)
    except Exception as error:
        return task, Raised(f"{type(error).__name__}: {error}")


def _attempt_quietly(job: Callable[[Task], Any], task: Task) -> tuple[Task, Any]:
    with quiet():
        return _attempt(job, task)


_unpacked: dict[str, Any] = {}


def _attempt_packed(token: str, packed: Array, task: Task) -> tuple[Task, Any]:
    """Run in a worker, which unpacks each job once."""
    job = _unpacked.get(token)
    if job is None:
        _unpacked.clear()
        job = _unpacked[token] = pickle.loads(packed.data)
    return _attempt_quietly(job, task)


def _end_with_parent() -> None:
    """Run in each new worker, which would otherwise outlive a parent that is killed."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _pack(job: Any) -> Array | None:
    """Return the job as an array, which joblib shares among its workers without copies."""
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

    job = WithSettings(job)
    backend, _ = joblib.parallel.get_active_backend()
    is_brief = expected_seconds < _SECONDS_WORTH_WORKERS
    with ExitStack() as stack:
        stack.enter_context(silenced())
        if n_jobs == 1 or (
            is_local(backend) and (is_brief or joblib.effective_n_jobs(n_jobs) == 1)
        ):
            stack.enter_context(one_thread())
            results: Any = (_attempt(job, task) for task in tasks)
        elif not picklable or (packed := _pack(job)) is None:
            in_threads = joblib.Parallel(n_jobs, backend="threading", return_as="generator")
            results = in_threads(joblib.delayed(_attempt_quietly)(job, task) for task in tasks)
        else:
            if backend.supports_inner_max_num_threads:
                stack.enter_context(
                    joblib.parallel_config(
                        "loky", inner_max_num_threads=1, initializer=_end_with_parent
                    )
                )
            if client := getattr(backend, "client", None):
                # With a copy on each Dask worker, the job outlives any of them.
                stack.enter_context(joblib.parallel_config("dask", client=client, scatter=[packed]))
            call, token = joblib.delayed(_attempt_packed), uuid.uuid4().hex
            in_workers = joblib.Parallel(n_jobs, return_as="generator")
            results = in_workers(call(token, packed, task) for task in tasks)
        # Closing the generator stops the workers, on Ctrl-C as on any other error.
        for task, result in stack.enter_context(closing(results)):
            receive(task, result)
