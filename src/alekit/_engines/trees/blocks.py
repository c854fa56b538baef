"""What every kernel is given: a block of rows with their pins, and the totals to add to."""

from typing import NamedTuple

import numpy as np

from alekit._core.arrays import Array
from alekit._core.links import STAYS
from alekit._engines.columns import Layout
from alekit._engines.plan import Plan
from alekit._engines.slots import Slots

# The feature that moves a column, and its pins: from `first` up to `stop`.
OWNER = np.dtype([("feature", "u4"), ("first", "u4"), ("stop", "u4")])


class Block(NamedTuple):
    values: Array  # (columns, rows and then grid points)
    owners: Array  # (columns,) OWNER
    pinned: Array  # (pins, rows): where in `values` the pin puts the row


class Totals(NamedTuple):
    margins: Array  # (rows, outputs)
    changes: Array  # (slots, rows, outputs)
    slots: Array  # (pins, 2): the slot and sign of a pin's change
    pair_slots: Array  # (pins, pins, 2), or empty without pairs

    @classmethod
    def of(cls, base: Array, n_rows: int, slots: Slots) -> "Totals":
        margins = np.tile(base, (n_rows, 1))
        return cls(margins, np.zeros((slots.count, *margins.shape)), slots.singles, slots.pairs)


def make_block(layout: Layout, plan: Plan, pins: Array) -> Block:
    n_rows, n_columns = layout.matrix.shape
    values = np.empty((n_columns, n_rows + len(layout.at_points)))
    values[:, :n_rows], values[:, n_rows:] = layout.matrix.T, layout.at_points.T
    each = enumerate([*plan.pins_of.values(), range(0)])
    owners = np.array([(index, own.start, own.stop) for index, own in each], OWNER)
    pinned = np.where(pins == STAYS, np.arange(n_rows, dtype="u4"), pins.astype("u4") + n_rows)
    return Block(values, owners[layout.owners], pinned)
