"""Run the kernel for symmetric trees."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from alekit._core.arrays import Array
from alekit._engines.columns import Layout
from alekit._engines.job import Job
from alekit._engines.plan import Plan
from alekit._engines.slots import Link, Slots
from alekit._engines.trees.blocks import Totals, make_block
from alekit._engines.trees.check import SPLITS_PROBED, Probed
from alekit._engines.trees.loading import load_kernel

# A level's inputs, and where its table starts; PLAIN if it only compares one with a border.
LEVEL = np.dtype([("first", "i8"), ("stop", "i8"), ("table", "i8")])
# A digit of the index into a table: whether a value is above the border, or a category's code.
INPUT = np.dtype([("column", "u4"), ("border", "f4"), ("stride", "u4")])
PLAIN = -1
PER_WORD = 4  # rows whose leaves are compared at once
_CACHED_VALUES, _FEWEST_ROWS = 2**16, 256


class Symmetric(NamedTuple):
    first_levels: Array  # of each tree, and then the end
    levels: Array  # LEVEL, from the lowest bit of a leaf's number
    inputs: Array  # INPUT; a category has the border NaN
    tables: Array
    first_leaves: Array
    leaves: Array


class Scratch(NamedTuple):
    variants: Array  # each column as it is, and then under each pin of its owner
    first_variants: Array
    leaves: Array  # each row's leaf under each pin that a tree reads, under two, and under none
    words: Array  # the same memory
    keys: Array
    met: Array  # (2, pins): the pins that a tree reads, and the last tree that read each


@dataclass(frozen=True)
class SymmetricReading:
    trees: Symmetric
    base: Array
    encode: Callable[[Any], Array]
    link: Link | None
    accepts_nan = True
    tolerance = 1e-9


@dataclass(frozen=True)
class SymmetricWalk:
    trees: Symmetric
    base: Array

    @classmethod
    def of(cls, reading: SymmetricReading, job: Job) -> "SymmetricWalk":
        load_kernel("symmetric_kernel", job.quiet)
        return cls(reading.trees, reading.base)

    @property
    def width(self) -> int:
        return len(self.base)

    @property
    def steps_per_row(self) -> int:
        return len(self.trees.first_leaves)

    def best_rows(self, plan: Plan, n_columns: int) -> int:
        return max(_CACHED_VALUES // (n_columns + len(plan.pinned_features)), _FEWEST_ROWS)

    def changes(self, layout: Layout, plan: Plan, pins: Array, slots: Slots) -> tuple[Array, Array]:
        n_rows, n_pins = len(layout.matrix), len(pins)
        rows = np.arange(n_rows + -n_rows % PER_WORD) % n_rows
        block = make_block(layout._replace(matrix=layout.matrix[rows]), plan, pins.take(rows, 1))
        totals = Totals.of(self.base, len(rows), slots)
        counts = (block.owners["stop"] - block.owners["first"] + 1).astype(np.int64)
        leaves = np.empty((n_pins + 2, len(rows)), np.uint16)
        scratch = Scratch(
            np.empty((counts.sum(), len(rows)), np.float32),
            np.cumsum(counts) - counts,
            leaves,
            leaves.view(np.uint64),
            np.empty(len(rows), np.uint32),
            np.full((2, n_pins), -1),
        )
        load_kernel("symmetric_kernel").walk(self.trees, block, totals, scratch)
        return totals.margins[:n_rows], totals.changes[:, :n_rows]

    def some_splits(self, at_points: Array) -> Probed:
        rng, inputs = np.random.default_rng(0), self.trees.inputs
        inputs = rng.permutation(inputs[np.abs(inputs["border"]) < 1e38])[:SPLITS_PROBED]
        rows = rng.choice(len(at_points), len(inputs))
        return Probed(rows, inputs["column"], inputs["border"].astype(float))
