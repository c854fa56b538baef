"""Run the kernels on trees of any shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.links import STAYS
from alekit._engines.columns import Layout
from alekit._engines.job import Job
from alekit._engines.plan import Plan
from alekit._engines.slots import Slots
from alekit._engines.trees.blocks import Totals, make_block
from alekit._engines.trees.check import SPLITS_PROBED, Probed
from alekit._engines.trees.ensemble import FIRST_SET, SPLIT, Ensemble, Reading
from alekit._engines.trees.loading import load_kernel
from alekit._support.threads import thread_map

_NODES_WORTH_THREADS = 100_000
_PATHS_AT_ONCE, _TRIALS_AT_ONCE, _NODES_SWEPT = 1_024, 4_096, 64
# A walk is quickest on cells that fit the cache, as long as each split still sees some rows.
_CACHED_CELLS, _FEWEST_ROWS, _MOST_CELLS = 2**17, 1_000, 2**20
_DEEPEST_PROBE = 4


@dataclass(frozen=True)
class Walk:
    ensemble: Ensemble
    base: Array

    @classmethod
    def of(cls, reading: Reading, job: Job) -> "Walk":
        kernel, chunks = load_kernel("kernel", job.quiet), reading.chunks
        if job.plan.is_dependence:
            load_kernel("dependence_kernel", job.quiet)
        first_leaves = np.cumsum([0, *(chunk.n_leaves for chunk in chunks)])
        first_splits = np.cumsum([0, *(len(chunk.left) - chunk.n_leaves for chunk in chunks)])
        splits = np.empty(first_splits[-1], SPLIT)
        leaves = np.empty((first_leaves[-1], chunks[0].values.shape[1]))

        def pack(index: int) -> Array:
            chunk, places = chunks[index], np.empty(len(chunks[index].left), np.int32)
            dtypes = np.int64, np.int64, np.int64, float, np.uint32, float
            nodes = tuple(map(np.asarray, chunk[:6], dtypes))
            firsts = first_splits[index], first_leaves[index]
            kernel.pack(nodes, firsts, reading.scale, places, splits, leaves)
            roots: Array = places[chunk.roots]
            return roots

        n_threads = job.n_threads if len(splits) > _NODES_WORTH_THREADS else 1
        roots = np.concatenate(thread_map(pack, range(len(chunks)), n_threads))
        first_outputs = np.ascontiguousarray(reading.first_outputs, np.uint32)
        ensemble = Ensemble(splits, reading.sets.array(), leaves, roots, first_outputs)
        return cls(ensemble, np.asarray(reading.base, float))

    @property
    def width(self) -> int:
        return len(self.base)

    @property
    def steps_per_row(self) -> int:
        return len(self.ensemble.roots)

    def best_rows(self, plan: Plan, n_columns: int) -> int:
        return min(
            max(_FEWEST_ROWS, len(self.ensemble.splits) // len(self.ensemble.roots)),
            max(_CACHED_CELLS // n_columns, _FEWEST_ROWS),
            max(_MOST_CELLS // n_columns, 1),
        )

    def changes(self, layout: Layout, plan: Plan, pins: Array, slots: Slots) -> tuple[Array, Array]:
        if not plan.is_dependence:
            totals = Totals.of(self.base, len(layout.matrix), slots)
            self._walk(make_block(layout, plan, pins), totals)
            return totals.margins, totals.changes
        margins, by_pin = self._spread(make_block(layout, plan, pins[:0]), len(pins))
        for own in plan.pins_of.values():
            for pin in own[1:]:
                by_pin[pin] += by_pin[pin - 1]
        by_pin[pins == STAYS] = 0
        return margins, slots.filled(by_pin)

    def _walk(self, block: Any, totals: Totals) -> None:
        kernel, n_rows = load_kernel("kernel"), len(totals.margins)
        ranges = np.empty((len(block.values), 2, n_rows), np.float32)
        kernel.find_ranges(block, ranges)
        most_pins = int((block.owners["stop"] - block.owners["first"]).max(initial=1))
        at_once = min(_PATHS_AT_ONCE, -(-_TRIALS_AT_ONCE // most_pins))
        lists = [np.empty(at_once, dtype) for dtype in ("u4", "i4")]
        lists += [np.empty(at_once * most_pins, dtype) for dtype in (kernel.TRIAL, "i4", "u4")]
        done, room, top = 0, 8 * n_rows + 2 * len(block.pinned), np.empty(_NODES_SWEPT, np.int32)
        while done < len(self.ensemble.roots):
            paths = np.empty(room, kernel.PATH)
            own = paths[:n_rows]
            own["feature"], own["latest"], own["seen"] = kernel.NO_FEATURE, kernel.NONE, 0
            nodes, rows = np.empty(room, np.int32), np.arange(room, dtype=np.uint32)
            scratch = kernel.Scratch(ranges, paths, nodes, rows, *lists, top)
            done, room = kernel.walk(self.ensemble, block, totals, scratch, done), 2 * room

    def _spread(self, block: Any, n_pins: int) -> tuple[Array, Array]:
        """Return the margins, and what each pin changes beyond the pin before it."""
        kernel, n_rows = load_kernel("dependence_kernel"), block.pinned.shape[1]
        margins, by_pin = np.tile(self.base, (n_rows, 1)), np.zeros((n_pins, n_rows, self.width))
        # Each waiting branch holds a row or a point of its own, so a tree of any depth fits.
        stacks = np.empty((2, n_rows + kernel.POINTS_AT_ONCE + 2), kernel.BRANCH)
        rows, met = np.empty((2, n_rows), np.uint32), np.empty((len(block.owners), 2), np.uint64)
        kernel.spread(self.ensemble, block, margins, by_pin, stacks, rows, met)
        return margins, by_pin

    def some_splits(self, at_points: Array) -> Probed:
        """Return a few splits, each with a grid row that reaches it."""
        ensemble, rng = self.ensemble, np.random.default_rng(0)
        roots = ensemble.roots[ensemble.roots >= 0]
        nodes = rng.choice(roots, SPLITS_PROBED) if len(roots) else roots
        rows = rng.choice(len(at_points), len(nodes))
        for depth in range(_DEEPEST_PROBE):
            splits = ensemble.splits[nodes]
            goes_right = at_points[rows, splits["column"]] > splits["threshold"]
            children = np.where(goes_right, *splits["children"].T[::-1])
            nodes = np.where((children >= 0) & (np.arange(len(nodes)) % 5 > depth), children, nodes)
        splits = ensemble.splits[nodes]
        usable = (splits["rule"] < FIRST_SET) & (np.abs(splits["threshold"]) < 1e38)
        return Probed(rows[usable], splits["column"][usable], splits["threshold"][usable])
