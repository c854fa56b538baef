"""Models that are a sum of one term per feature, which they need only at the grid points."""

from collections.abc import Sequence

import numpy as np

from alekit._data.table import Table
from alekit._engines.additive.coefficients import Coefficients
from alekit._engines.additive.readers import dense, reader_for
from alekit._engines.columns import Columns
from alekit._engines.job import Job
from alekit._engines.margins import Part
from alekit._engines.members import Member
from alekit._engines.plan import Unsupported
from alekit._models.links import INVERSES, link_between
from alekit._models.preprocessing import mixed_inputs, mixing_step, transform

_TOLERANCES = 1e-11, 2e-5  # of a model that computes in 64 bits, and in 32
_TELLING_RANGE = 1e-3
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
    terms, link = Coefficients(linear.slopes, linear.intercept), "identity"
    if member.response != "raw" and "raw" in member.adapter.responses:
        matrix = columns.at_points
        answer = member.answer(prepared) if linear.natural is None else linear.natural(matrix)
        if np.ptp(answer, axis=0).max() < _TELLING_RANGE:
            # Where the answers are all alike, as they are for copies of an outlier, any link fits.
            rows = job.trial_rows.table
            matrix, answer = (
                columns.matrix(rows),
                member.answer(transform(member.steps, rows.copy())),
            )
        link = link_between(terms.of(matrix), answer.reshape(len(matrix), -1)) or ""
        if link not in INVERSES:
            raise Unsupported("the model's link is unknown")
    tolerance = _TOLERANCES[linear.is_single]
    return Part(columns, terms, None if link == "identity" else INVERSES[link], tolerance)
