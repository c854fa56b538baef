"""Tree models: a reader for each library, and kernels that take all pins through the trees."""

from collections.abc import Sequence

from alekit._data.table import Table
from alekit._engines.columns import Columns
from alekit._engines.job import Job
from alekit._engines.margins import Part
from alekit._engines.members import Member
from alekit._engines.plan import Unsupported
from alekit._engines.trees import costs
from alekit._engines.trees.check import check_reading
from alekit._engines.trees.ensemble import Reading
from alekit._engines.trees.readers import reader_for
from alekit._engines.trees.symmetric import SymmetricWalk
from alekit._engines.trees.walk import Walk
from alekit._models.preprocessing import mixed_inputs, transform

__all__ = ["check_worth", "read", "reader_for"]


def check_worth(members: Sequence[Member], job: Job) -> None:
    saving = sum(
        costs.saving_seconds(reader.size(member.estimator), job, bool(member.steps))
        for member in members
        if (reader := reader_for(member.estimator))
    )
    if saving * job.repeats <= costs.WORTH_LOADING_SECONDS:
        raise Unsupported("predicting is quicker for a job this small")


def read(member: Member, job: Job, grid: Table) -> Part:
    reader = reader_for(member.estimator)
    assert reader is not None
    reader.size(member.estimator)  # it refuses the kinds that cannot be read
    prepared = transform(member.steps, grid.copy())
    reading = reader.read(member, job)
    walk = Walk.of(reading, job) if isinstance(reading, Reading) else SymmetricWalk.of(reading, job)
    features, mixed = job.plan.features, mixed_inputs(member.steps)
    columns = Columns.of(member.steps, reading.encode, features, prepared, mixed).knowing(grid)
    part = Part(columns, walk, reading.link, reading.tolerance)
    check_reading(member, part, prepared, walk.some_splits(columns.at_points), reading.accepts_nan)
    return part
