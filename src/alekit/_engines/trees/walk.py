"""Run the kernel: pack a reading, and turn a plan into slots that the kernel fills."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._core.links import STAYS
from alekit._engines.plan import Plan
from alekit._engines.trees.ensemble import SPLIT, Ensemble, Link, Reading
from alekit._engines.trees.loading import load_kernel
from alekit._support.threads import thread_map

_CORNER_VALUES_AT_ONCE = 2**16
_NODES_WORTH_THREADS = 100_000
_PATHS_AT_ONCE, _TRIALS_AT_ONCE, _NODES_SWEPT = 1_024, 4_096, 2_048


def pack(reading: Reading, n_threads: int) -> Ensemble:
    kernel, chunks = load_kernel(), reading.chunks
    first_leaves = np.cumsum([0, *(chunk.n_leaves for chunk in chunks)])
    first_splits = np.cumsum([0, *(len(chunk.left) - chunk.n_leaves for chunk in chunks)])
    splits = np.empty(first_splits[-1], SPLIT)
    leaves = np.empty((first_leaves[-1], chunks[0].values.shape[1]))

    def pack_chunk(index: int) -> Array:
        chunk, places = chunks[index], np.empty(len(chunks[index].left), np.int32)
        dtypes = np.int64, np.int64, np.int64, float, np.uint32, float
        nodes = tuple(map(np.asarray, chunk[:6], dtypes))
        kernel.pack(nodes, (first_splits[index], first_leaves[index]), places, splits, leaves)
        roots: Array = places[chunk.roots]
        return roots

    n_threads = n_threads if len(splits) > _NODES_WORTH_THREADS else 1
    roots = np.concatenate(thread_map(pack_chunk, range(len(chunks)), n_threads))
    leaves *= reading.scale
    first_outputs = np.ascontiguousarray(reading.first_outputs, np.uint32)
    return Ensemble(splits, reading.sets.array(), leaves, roots, first_outputs)


@dataclass(frozen=True)
class Slots:
    """Where the kernel adds each pin's and each pair of pins' change. Slot 0 is discarded.

    Without a link, changes go with their signs straight into the contrasts. With one, each has
    its own slot, and `corners` lists the slots that add up to each corner's margin.
    """

    singles: Array  # (pins, 2): slot and sign
    pairs: Array  # (pins, pins, 2), or empty
    count: int
    corners: Array | None = None  # (corners per contrast, contrasts, slots per corner)
    signs: tuple[int, ...] = ()

    @classmethod
    def of(cls, plan: Plan, linked: bool) -> "Slots":
        n_pins, order = len(plan.pinned_features), max(map(len, plan.terms), default=1)
        singles = np.zeros((n_pins, 2), np.int32)
        pairs = np.zeros((n_pins * (order - 1), n_pins, 2), np.int32)

        def assign(corner: tuple[int, ...], slot: int, sign: int) -> None:
            if len(corner) == 1:
                singles[corner] = slot, sign
            else:
                pairs[corner] = pairs[corner[::-1]] = slot, sign

        if not linked or not plan.contrasts:
            for corner, [(index, sign), *_] in plan.corners.items():
                # Corners with fewer pins cancel.
                if len(corner) == order:
                    assign(corner, index + 1, sign)
            return cls(singles, pairs, len(plan.contrasts) + 1)

        slots: dict[tuple[int, ...], int] = {}
        corners = np.zeros((2**order, len(plan.contrasts), 2**order - 1), np.intp)
        for index, contrast in enumerate(plan.contrasts):
            for position, (corner, _) in enumerate(contrast):
                parts = dict.fromkeys([*((pin,) for pin in corner), corner] if corner else [])
                for column, part in enumerate(parts):
                    corners[position, index, column] = slots.setdefault(part, len(slots) + 1)
        for part, slot in slots.items():
            assign(part, slot, 1)
        return cls(singles, pairs, len(slots) + 1, corners, tuple(s for _, s in plan.contrasts[0]))

    def contrasts(self, margins: Array, changes: Array, link: Link, out: Array) -> None:
        """Apply the link at each corner, and only then take the differences."""
        assert self.corners is not None
        changes[0] = 0
        out[...] = 0
        for part in spans(len(out), _CORNER_VALUES_AT_ONCE // margins.size):
            for slots, sign in zip(self.corners[:, part], self.signs, strict=True):
                corner = changes[slots[:, 0]]
                corner += margins
                for more in slots.T[1:]:
                    corner += changes[more]
                (np.add if sign > 0 else np.subtract)(out[part], link(corner), out=out[part])


def make_block(matrix: Array, at_points: Array, owners: Array, plan: Plan, pins: Array) -> Any:
    """Lay rows out for the kernel. `owners` gives each column's feature in the plan, or UNOWNED."""
    kernel, (n_rows, n_columns) = load_kernel(), matrix.shape
    values = np.empty((n_columns, n_rows + len(at_points)))
    values[:, :n_rows], values[:, n_rows:] = matrix.T, at_points.T
    bounds = [
        (index, own.start, own.stop) for index, own in enumerate([*plan.pins_of.values(), range(0)])
    ]
    pinned = np.where(pins == STAYS, np.arange(n_rows, dtype="u4"), pins.astype("u4") + n_rows)
    ranges = np.empty((n_columns, 2, n_rows), np.float32)
    block = kernel.Block(values, ranges, np.array(bounds, kernel.OWNER)[owners], pinned)
    kernel.find_ranges(block)
    return block


def walk(ensemble: Ensemble, base: Array, block: Any, slots: Slots) -> tuple[Array, Array]:
    """Return the rows' margins (rows, outputs) and their changes (slots, rows, outputs)."""
    kernel, n_rows = load_kernel(), block.ranges.shape[2]
    margins = np.tile(np.asarray(base, float), (n_rows, 1))
    changes = np.zeros((slots.count, *margins.shape))
    totals = kernel.Totals(margins, changes, slots.singles, slots.pairs)
    most_pins = int((block.owners["stop"] - block.owners["first"]).max(initial=1))
    at_once = min(_PATHS_AT_ONCE, -(-_TRIALS_AT_ONCE // most_pins))
    lists = [np.empty(at_once, dtype) for dtype in ("u4", "i4")]
    lists += [np.empty(at_once * most_pins, dtype) for dtype in (kernel.TRIAL, "i4", "u4")]
    top = np.empty(_NODES_SWEPT, np.int32)
    done, room = 0, 8 * n_rows + 2 * len(block.pinned)
    while done < len(ensemble.roots):
        paths = np.empty(room, kernel.PATH)
        own = paths[:n_rows]
        own["feature"], own["latest"], own["seen"] = kernel.NO_FEATURE, kernel.NONE, 0
        nodes, rows = np.empty(room, np.int32), np.arange(room, dtype=np.uint32)
        scratch = kernel.Scratch(paths, nodes, rows, *lists, top)
        done, room = kernel.walk(ensemble, block, totals, scratch, done), 2 * room
    return margins, changes
