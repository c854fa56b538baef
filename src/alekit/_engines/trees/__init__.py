"""The tree walk: readers for each library, one flat ensemble format and one kernel."""

from dataclasses import replace

from alekit._engines.check import check_effects
from alekit._engines.columns import check_column_wise, grid_rows
from alekit._engines.job import Job
from alekit._engines.plan import Engine, Unsupported
from alekit._engines.trees import costs
from alekit._engines.trees.check import check_reading
from alekit._engines.trees.engine import TreeEngine
from alekit._engines.trees.loading import load_kernel
from alekit._engines.trees.readers import Reader, reader_for
from alekit._models.adapter import Adapter
from alekit._models.preprocessing import transform
from alekit._support.threads import one_thread


def reader_of(adapter: Adapter) -> Reader:
    steps, estimator = adapter.unwrapped()
    reader = reader_for(estimator)
    check_column_wise(steps)
    return reader


def check_worth(job: Job) -> None:
    steps, estimator = job.predictor.adapter.unwrapped()
    size = reader_for(estimator).size(estimator)
    if costs.saving_seconds(size, job, bool(steps)) * job.repeats <= costs.WORTH_LOADING_SECONDS:
        raise Unsupported("predicting is quicker for a job this small")


def make(job: Job) -> Engine:
    steps, estimator = job.predictor.adapter.unwrapped()
    reader, grid = reader_for(estimator), grid_rows(job.trial_rows.table, job.plan.features)
    reader.size(estimator)
    load_kernel(job.quiet)
    # On the few rows of the checks, a model's threads cost more than they save.
    with one_thread():
        try:
            reading = reader.read(estimator, job.predictor.as_asked())
            prepared = transform(steps, grid.copy())
            engine = TreeEngine.of(job, reading, grid, prepared)
            check_reading(engine, prepared)
        except Unsupported:
            raise
        except Exception as error:  # a library's format may have changed
            raise Unsupported(f"the model could not be read ({error!r})") from error
        check_effects(engine, job, reading.tolerance)
    return replace(engine, tick=job.tick)
