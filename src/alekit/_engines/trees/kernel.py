"""The tree walk, compiled by Numba.

Pinning a feature changes a row's leaf only if the pin *diverges*: at some split on the row's
path it goes the other way. So for each tree:

1. send all rows to their own leaves, noting the splits where a pin diverges;
2. start a *path* on the other side of each pin's first divergence, and follow it to its leaf;
3. for pairs, do the same once more with the divergences of other pins along those paths.

With f(p) the leaf under pin p, a pin's change is f(p) - f(). If p diverges before q, the pair's
change is [f(p, q) - f(p)] - [f(q) - f()], and each bracket is zero unless its path exists.

The hot loops avoid branches that depend on the data, and index with unsigned integers, for
which Numba emits no check for negative indices.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from alekit._core.arrays import Array
from alekit._engines.trees.ensemble import FIRST_SET, NAN_LEFT, NAN_RIGHT, SPLIT

F = TypeVar("F", bound=Callable[..., Any])
u64: Any = np.uint64

# The first paths are the rows' own. `earlier` chains the pins that diverged before this one,
# and `latest` is the head of that chain for a pin that diverges from this path next.
PATH = np.dtype(
    [(name, "i4") for name in ("row", "pin", "parent", "node", "earlier", "latest")], align=True
)
NONE = -2  # no pin, no path; as a pin it halves to -1, which no column's owner is
PATHS_AT_ONCE = 256


def _compiled(*signature: Any) -> Callable[[F], F]:
    """Compile now, for this one signature. Left alone, Numba compiles again for each layout."""

    def decorate(function: F) -> F:
        try:
            return cast(F, numba.njit([signature], nogil=True, cache=True)(function))
        except RuntimeError:  # there is no writable folder for the cache
            return cast(F, numba.njit([signature], nogil=True)(function))

    return decorate


def _dense(dtype: Any, n_axes: int = 1) -> Any:
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), n_axes, "C")


def _strided(dtype: Any, n_axes: int = 1) -> Any:
    return _dense(dtype, n_axes).copy(layout="A", readonly=True)


def _inlined(function: F) -> F:
    return cast(F, numba.njit(forceinline=True, _nrt=False)(function))


def _helper(function: F) -> F:
    # Helpers allocate nothing, so they can do without reference counts.
    return cast(F, numba.njit(_nrt=False)(function))


@_compiled(
    *[_strided("i8")] * 3,
    *(_strided("f8"), _strided("u4"), _strided("f8", 2), numba.float64),
    *(_dense(SPLIT), _dense("f8", 2), numba.int64, numba.int64, _dense("i4")),
)
def pack(
    left: Array,
    right: Array,
    column: Array,
    threshold: Array,
    rule: Array,
    values: Array,
    scale: float,
    splits: Array,
    leaves: Array,
    first_split: int,
    first_leaf: int,
    places: Array,
) -> None:
    """Copy a library's nodes into `splits` and `leaves`; `places` gets each node's new index."""
    n_splits, n_leaves = first_split, first_leaf
    for node in range(len(left)):
        is_leaf = left[node] < 0
        places[node] = ~n_leaves if is_leaf else n_splits
        n_leaves += is_leaf
        n_splits += not is_leaf
    for node in range(len(left)):
        if places[node] < 0:
            for output in range(values.shape[1]):
                leaves[~places[node], output] = values[node, output] * scale
        else:
            split = splits[places[node]]
            split["threshold"] = threshold[node]
            split["column"] = column[node]
            split["rule"] = rule[node]
            split["left"] = places[left[node]]
            split["right"] = places[right[node]]


@_compiled(*[_strided("f8", 2)] * 2, _dense("i4"), _strided("i2", 2), _dense("f8", 3))
def spread(matrix: Array, at_points: Array, owners: Array, pins: Array, cube: Array) -> bool:
    """Fill `cube` with each cell's value pinned down, up and its own. Return if any is NaN."""
    has_nan = False
    for column in range(matrix.shape[1]):
        owner = owners[column]
        for row in range(matrix.shape[0]):
            own = matrix[row, column]
            cube[column, row, 2] = own
            for side in range(2):
                point = pins[2 * owner + side, row] if owner >= 0 else -1
                value = at_points[point, column] if point >= 0 else own
                cube[column, row, side] = value
                has_nan |= (value != value) | (own != own)
    return has_nan


@_inlined
def _goes_right(value: float, threshold: float, rule: int, sets: Array) -> Any:
    if rule < FIRST_SET:
        return (value > threshold) | ((rule == NAN_RIGHT) & (value != value))
    if value != value:
        return sets[rule + 1] != 0
    if value <= -1 or value >= 32.0 * sets[rule]:
        return False
    code = int(value)
    return (sets[rule + 2 + (code >> 5)] >> (code & 31)) & 1 != 0


@_inlined
def _directions(
    cube: Array, column: Any, row: Any, threshold: float, rule: int, sets: Array
) -> Any:
    """Return where the row's own value goes, and whether either pin goes the other way."""
    own = _goes_right(cube[column, row, 2], threshold, rule, sets)
    down = _goes_right(cube[column, row, 0], threshold, rule, sets)
    up = _goes_right(cube[column, row, 1], threshold, rule, sets)
    return u64(own), u64((down != own) | (up != own))


@_inlined
def _partition(
    cube: Array, split: Any, rule: int, sets: Array, rows: Array, span: Any, events: Array, tag: Any
) -> Any:
    """Copy a span of rows to its twin, left ones first. Return the counts of those and of events."""
    start, target, count, n_events = span
    column, threshold = split["column"], split["threshold"]
    low, high = target, target + count - u64(1)
    for index in range(start, start + count):
        row = rows[index]
        right, diverges = _directions(cube, column, row, threshold, rule, sets)
        rows[low] = rows[high] = row
        low += u64(1) - right
        high -= right
        events[n_events] = tag | row
        n_events += diverges
    return np.int64(low - target), n_events


@_helper
def _route_rows(
    splits: Array,
    sets: Array,
    root: int,
    cube: Array,
    has_nan: bool,
    rows: Array,
    stack: Array,
    paths: Array,
    events: Array,
) -> int:
    """Send every row to its own leaf. Return the number of events, or -1 if they do not fit."""
    n_rows = cube.shape[1]
    for row in range(n_rows):
        rows[row] = row
    stack[0, 0], stack[0, 1], stack[0, 2] = root, 0, n_rows
    depth, n_events = 1, u64(0)
    while depth:
        depth -= 1
        node, start, count = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        if node < 0:
            for index in range(u64(start), u64(start + count)):
                path = paths[rows[index]]
                path["node"], path["latest"] = node, NONE
            continue
        if np.int64(n_events) + count >= len(events):
            return -1
        split, tag = splits[node], u64(node) << u64(32)
        target = start + n_rows if start < n_rows else start - n_rows
        span, rule = (u64(start), u64(target), u64(count), n_events), split["rule"]
        # A constant rule lets the compiler drop the tests for NaN and categories.
        if rule < (NAN_RIGHT if has_nan else FIRST_SET):
            n_left, n_events = _partition(cube, split, NAN_LEFT, sets, rows, span, events, tag)
        else:
            n_left, n_events = _partition(cube, split, rule, sets, rows, span, events, tag)
        stack[depth, 0], stack[depth, 1] = split["right"], target + n_left
        stack[depth, 2] = count - n_left
        depth += n_left < count
        stack[depth, 0], stack[depth, 1], stack[depth, 2] = split["left"], target, n_left
        depth += n_left > 0
    return int(np.int64(n_events))


@_helper
def _branch_off(
    splits: Array,
    sets: Array,
    cube: Array,
    owners: Array,
    events: Array,
    paths: Array,
    n_paths: int,
) -> int:
    """Start a path wherever a pin diverges for the first time. Return the new number of paths."""
    for event in events:
        split, index = splits[event >> u64(32)], event & u64(0xFFFFFFFF)
        parent = paths[index]
        column, row = split["column"], u64(parent["row"])
        threshold, rule = split["threshold"], split["rule"]
        own = _goes_right(cube[column, row, 2], threshold, rule, sets)
        down = _goes_right(cube[column, row, 0], threshold, rule, sets) != own
        up = _goes_right(cube[column, row, 1], threshold, rule, sets) != own
        for side in range(not down, 1 + up):
            pin, before = 2 * owners[column] + side, parent["latest"]
            while before >= 0 and paths[u64(before)]["pin"] != pin:
                before = paths[u64(before)]["earlier"]
            path = paths[u64(n_paths)]
            path["row"], path["pin"], path["parent"] = row, pin, index
            path["node"] = split["left"] if own else split["right"]
            path["earlier"] = path["latest"] = parent["latest"]
            parent["latest"] = n_paths if before < 0 else parent["latest"]
            n_paths += before < 0
    return n_paths


@_helper
def _follow(
    splits: Array,
    sets: Array,
    cube: Array,
    owners: Array,
    paths: Array,
    start: int,
    stop: int,
    active: Array,
    events: Array,
    with_events: bool,
) -> int:
    """Take these paths to their leaves. Return the number of events, or -1 if they do not fit.

    Many paths advance in turn, one split each, so that their memory loads overlap.
    """
    n_events = u64(0)
    for first in range(start, stop, PATHS_AT_ONCE):
        n_active = u64(0)
        for index in range(first, min(first + PATHS_AT_ONCE, stop)):
            active[n_active] = index
            n_active += u64(paths[u64(index)]["node"] >= 0)
        while n_active:
            if n_events + n_active >= len(events):
                return -1
            n_going = u64(0)
            for slot in range(n_active):
                number = active[slot]
                path = paths[number]
                node, row, pin = u64(path["node"]), u64(path["row"]), path["pin"]
                split = splits[node]
                column, threshold, rule = split["column"], split["threshold"], split["rule"]
                owner, other = owners[column], paths[u64(path["parent"])]["pin"]
                side = other & 1 if owner == other >> 1 else 2
                side = pin & 1 if owner == pin >> 1 else side
                right = _goes_right(cube[column, row, u64(side)], threshold, rule, sets)
                if with_events:
                    events[n_events] = node << u64(32) | number
                    _, diverges = _directions(cube, column, row, threshold, rule, sets)
                    n_events += diverges & u64(side == 2)
                child = split["left"] + (split["right"] - split["left"]) * right
                path["node"], active[n_going] = child, number
                n_going += u64(child >= 0)
            n_active = n_going
    return int(np.int64(n_events))


@_inlined
def _add(
    changes: Array, slot: Any, sign: int, path: Any, before: Any, leaves: Array, at: Any
) -> None:
    """Add the change from `before`'s leaf to `path`'s. `slot` is (index, sign), index 0 for none."""
    index, row = u64(slot[0]), u64(path["row"])
    new, old = u64(~path["node"]), u64(~before["node"])
    for output in range(u64(leaves.shape[1])):
        changes[index, row, at + output] += (
            sign * slot[1] * (leaves[new, output] - leaves[old, output])
        )


@_helper
def _collect(
    paths: Array,
    n_single: int,
    n_paths: int,
    leaves: Array,
    first_output: int,
    slots: Array,
    pair_slots: Array,
    margins: Array,
    changes: Array,
) -> None:
    n_rows, at = u64(len(margins)), u64(first_output)
    if leaves.shape[1] == 1:
        for row in range(n_rows):
            margins[row, at] += leaves[u64(~paths[row]["node"]), 0]
    else:
        for row in range(n_rows):
            for output in range(u64(leaves.shape[1])):
                margins[row, at + output] += leaves[u64(~paths[row]["node"]), output]
    for index in range(n_rows, u64(n_single)):
        path = paths[index]
        own, pin = paths[u64(path["row"])], u64(path["pin"])
        _add(changes, (slots[pin, 0], slots[pin, 1]), 1, path, own, leaves, at)
        before = path["earlier"] if len(pair_slots) else NONE
        while before >= 0:
            other = u64(paths[before]["pin"])
            slot = pair_slots[pin, other, 0], pair_slots[pin, other, 1]
            _add(changes, slot, -1, path, own, leaves, at)
            before = paths[before]["earlier"]
    for index in range(u64(n_single), u64(n_paths)):
        path = paths[index]
        parent = paths[u64(path["parent"])]
        pin, other = u64(path["pin"]), u64(parent["pin"])
        slot = pair_slots[pin, other, 0], pair_slots[pin, other, 1]
        _add(changes, slot, 1, path, parent, leaves, at)


@_compiled(
    *(_dense(SPLIT), _dense("u4"), _dense("f8", 2), _dense("i4"), _dense("i4"), _dense("f8", 3)),
    *(numba.boolean, _dense("i4"), _dense("i4", 2), _dense("i4", 3), _dense("f8", 2)),
    *(_dense("f8", 3), _dense("u4"), _dense("i8", 2), _dense(PATH), _dense("u8")),
)
def walk(
    splits: Array,
    sets: Array,
    leaves: Array,
    roots: Array,
    first_outputs: Array,
    cube: Array,
    has_nan: bool,
    owners: Array,
    slots: Array,
    pair_slots: Array,
    margins: Array,
    changes: Array,
    rows: Array,
    stack: Array,
    paths: Array,
    events: Array,
) -> int:
    """Add each tree's leaves to `margins`, and its pins' changes to their slots of `changes`.

    The last four arguments are scratch space. Return how many trees were done before `paths`
    or `events` ran out of room.
    """
    n_rows, with_pairs = cube.shape[1], len(pair_slots) > 0
    for row in range(n_rows):
        paths[row]["row"], paths[row]["pin"] = row, NONE
    for tree in range(len(roots)):
        n_events = _route_rows(splits, sets, roots[tree], cube, has_nan, rows, stack, paths, events)
        n_paths = n_single = n_rows
        for n_pins in range(1, 2 + with_pairs):
            start = n_paths
            if n_events < 0 or start + 2 * n_events >= len(paths):
                return tree
            n_paths = _branch_off(splits, sets, cube, owners, events[:n_events], paths, start)
            n_single = n_paths if n_pins == 1 else n_single
            again = with_pairs and n_pins == 1
            n_events = _follow(
                splits, sets, cube, owners, paths, start, n_paths, rows, events, again
            )
        if n_events < 0:
            return tree
        first = first_outputs[tree]
        _collect(paths, n_single, n_paths, leaves, first, slots, pair_slots, margins, changes)
    return len(roots)
