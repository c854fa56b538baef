"""Models that are a sum of one term per feature, which they need only at the grid points."""

from collections.abc import Sequence

from alekit._data.table import Table
from alekit._engines.additive.readers import dense, reader_for
from alekit._engines.additive.terms import Terms
from alekit._engines.columns import Columns
from alekit._engines.job import Job
from alekit._engines.margins import Part
from alekit._engines.members import Member
from alekit._engines.plan import Unsupported
from alekit._models.links import INVERSES, link_between
from alekit._models.preprocessing import mixed_inputs, mixing_step, transform

_TOLERANCE = 1e-11
# Below this many predicted cells, predicting takes less time than the self-check.
_CELLS_WORTH_IT = 300_000


def serves(member: Member) -> bool:
    return reader_for(member) is not None


def check_worth(members: Sequence[Member], job: Job) -> None:
    n_columns = len(job.trial_rows.table.labels)
    if job.n_rows * len(job.plan.corners) * n_columns < _CELLS_WORTH_IT:
        raise Unsupported("predicting is quicker for a job this small")


def read(member: Member, job: Job, grid: Table) -> Part:
    reader, mixed = reader_for(member), mixed_inputs(member.steps)
    assert reader is not None
    if mixed is None:
        # Trying every pin on the steps would take as long as predicting.
        name = type(mixing_step(member.steps)).__name__
        raise Unsupported(f"{name} is not known to treat columns one by one")
    prepared = transform(member.steps, grid.copy())
    linear = reader(member, prepared)
    if linear.mixed and member.steps:
        raise Unsupported("the model has interactions of columns that other steps made")
    columns = Columns.of(
        [*member.steps, *linear.steps],
        dense,
        job.plan.features,
        transform(linear.steps, prepared),
        mixed | linear.mixed,
    ).knowing(grid)
    terms, link = Terms(linear.slopes, linear.intercept), "identity"
    if member.response != "raw" and "raw" in member.adapter.responses:
        points = columns.at_points
        answer = member.answer(prepared) if linear.natural is None else linear.natural(points)
        found = link_between(terms.of(points), answer.reshape(len(points), -1))
        if (link := found or "") not in INVERSES:
            raise Unsupported("the model's link is unknown")
    return Part(columns, terms, None if link == "identity" else INVERSES[link], _TOLERANCE)
