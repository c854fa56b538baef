"""Run the kernel: pack a reading, and turn a plan into slots that the kernel fills."""

from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._engines.plan import Plan
from alekit._engines.trees import kernel
from alekit._engines.trees.ensemble import SPLIT, Ensemble, Link, Reading
from alekit._support.threads import thread_map

_CORNER_VALUES_AT_ONCE = 2**16
_NODES_WORTH_THREADS = 100_000


def pack(reading: Reading, n_threads: int) -> Ensemble:
    chunks = reading.chunks
    first_leaves = np.cumsum([0, *(chunk.n_leaves for chunk in chunks)])
    first_splits = np.cumsum([0, *(len(chunk.left) - chunk.n_leaves for chunk in chunks)])
    splits = np.empty(first_splits[-1], SPLIT)
    leaves = np.empty((first_leaves[-1], chunks[0].values.shape[1]))

    def pack_chunk(index: int) -> Array:
        chunk = chunks[index]
        places = np.empty(len(chunk.left), np.int32)
        kernel.pack(
            np.asarray(chunk.left, np.int64),
            np.asarray(chunk.right, np.int64),
            np.asarray(chunk.column, np.int64),
            np.asarray(chunk.threshold, float),
            np.asarray(chunk.rule, np.uint32),
            np.asarray(chunk.values, float),
            reading.scale,
            splits,
            leaves,
            first_splits[index],
            first_leaves[index],
            places,
        )
        roots: Array = places[chunk.roots]
        return roots

    n_threads = n_threads if len(splits) > _NODES_WORTH_THREADS else 1
    roots = np.concatenate(thread_map(pack_chunk, range(len(chunks)), n_threads))
    first_outputs = np.ascontiguousarray(reading.first_outputs, np.int32)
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
        n_pins, order = 2 * len(plan.features), max(map(len, plan.terms), default=1)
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


def walk(
    ensemble: Ensemble,
    base: Array,
    matrix: Array,
    at_points: Array,
    owners: Array,
    pins: Array,
    slots: Slots,
) -> tuple[Array, Array]:
    """Return the rows' margins (rows, outputs) and their changes (slots, rows, outputs)."""
    n_rows, n_columns = matrix.shape
    cube, ranges = np.empty((n_columns, n_rows, 3)), np.empty((n_columns, n_rows), np.uint64)
    kernel.spread(matrix, at_points, owners, pins, cube, ranges)
    margins = np.tile(np.asarray(base, float), (n_rows, 1))
    changes = np.zeros((slots.count, *margins.shape))
    rows = np.empty(3 * n_rows + kernel.PATHS_AT_ONCE, np.uint32)
    # Each waiting branch holds a row of its own, so a tree of any depth fits.
    stack = np.empty(3 * (n_rows + 2), np.int64)
    splits, sets, leaves, roots, first_outputs = ensemble
    done, room = 0, 8 * n_rows + 2 * kernel.PATHS_AT_ONCE
    while done < len(roots):
        done += kernel.walk(
            splits,
            sets,
            leaves,
            roots[done:],
            first_outputs[done:],
            cube,
            ranges,
            owners,
            slots.singles,
            slots.pairs,
            margins,
            changes,
            rows,
            stack,
            np.empty(room, kernel.PATH),
            np.empty(room, np.int32),
            np.empty(room, np.uint64),
        )
        room *= 2
    return margins, changes
