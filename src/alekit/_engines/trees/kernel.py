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
from alekit._engines.trees.ensemble import FIRST_SET, NAN_RIGHT, SPLIT

F = TypeVar("F", bound=Callable[..., Any])
u64: Any = np.uint64

# The first paths are the rows' own. `earlier` chains the pins that diverged before this one,
# and `latest` is the head of that chain for a pin that diverges from this path next.
# `seen` has bit (pin % 64) set for each pin in the chain.
PATH = np.dtype(
    [
        ("seen", "u8"),
        *((name, "i4") for name in ("row", "pin", "parent", "earlier", "latest")),
    ],
    align=True,
)
NONE = -1
PATHS_AT_ONCE = 256
_TOP_KEY = u64(2**31 - 1)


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
    _strided("f8"),
    _strided("u4"),
    _strided("f8", 2),
    numba.float64,
    _dense(SPLIT),
    _dense("f8", 2),
    numba.int64,
    numba.int64,
    _dense("i4"),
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
            split["children"][0] = places[left[node]]
            split["children"][1] = places[right[node]]


@_inlined
def _key(value: float) -> Any:
    """Return 31 bits that never fall as the value rises."""
    # Adding zero turns -0 into 0.
    bits = np.float32(np.float32(value) + np.float32(0)).view(np.int32)
    return u64((bits ^ ((bits >> 31) & 0x7FFFFFFF)) + 2**31) >> u64(1)


@_compiled(
    *[_strided("f8", 2)] * 2, _dense("i4"), _strided("i2", 2), _dense("f8", 3), _dense("u8", 2)
)
def spread(
    matrix: Array, at_points: Array, owners: Array, pins: Array, cube: Array, ranges: Array
) -> None:
    """Fill `cube` with each cell's value pinned down, pinned up and its own.

    `ranges` gets a key just above all three in its upper half, and the lowest in its lower half.
    """
    for column in range(u64(matrix.shape[1])):
        owner = owners[column]
        for row in range(u64(matrix.shape[0])):
            down = up = own = matrix[row, column]
            if owner >= 0:
                below, above = pins[u64(2 * owner), row], pins[u64(2 * owner + 1), row]
                down = at_points[u64(below), column] if below >= 0 else own
                up = at_points[u64(above), column] if above >= 0 else own
            cube[column, row, 0], cube[column, row, 1], cube[column, row, 2] = down, up, own
            lowest, highest = _key(min(down, up, own)), _key(max(down, up, own)) + u64(1)
            is_odd = np.isnan(down + up + own)
            ranges[column, row] = _TOP_KEY << u64(32) if is_odd else highest << u64(32) | lowest


@_inlined
def _goes_right(value: float, threshold: float, rule: int, sets: Array) -> Any:
    if value != value:
        return rule == NAN_RIGHT if rule < FIRST_SET else sets[rule + 1] != 0
    if rule < FIRST_SET:
        return value > threshold
    if value <= -1 or value >= 32.0 * sets[rule]:
        return False
    code = int(value)
    return (sets[rule + 2 + (code >> 5)] >> (code & 31)) & 1 != 0


@_inlined
def _directions(cube: Array, split: Any, row: Any, sets: Array) -> Any:
    """Return where the row's own value goes, and whether each of its pins goes the other way."""
    column, threshold, rule = split["column"], split["threshold"], split["rule"]
    down, up, own = cube[column, row, 0], cube[column, row, 1], cube[column, row, 2]
    if rule < FIRST_SET and not np.isnan(down + up + own):
        is_right = u64(own > threshold)
        return is_right, u64(down > threshold) ^ is_right, u64(up > threshold) ^ is_right
    is_right = u64(_goes_right(own, threshold, rule, sets))
    down_right, up_right = (
        _goes_right(down, threshold, rule, sets),
        _goes_right(up, threshold, rule, sets),
    )
    return is_right, u64(down_right) ^ is_right, u64(up_right) ^ is_right


@_inlined
def _event(node: Any, is_right: Any, down: Any, up: Any, path: Any) -> Any:
    """Pack that, at this split, the path went this way and these pins the other."""
    return (u64(node) * u64(8) + is_right * u64(4) + down * u64(2) + up) << u64(32) | path


@_inlined
def _sieve(
    ranges: Array, split: Any, rows: Array, start: Any, stop: Any, low: Any, unsure: Any
) -> Any:
    """Sort out the rows whose whole range lies on one side, which is nearly all of them.

    Return where the lists of left, right and unsure rows go on.
    """
    # Adding this sets the top bit of each half of a range whose key is above the threshold's.
    bias = (_TOP_KEY - _key(split["threshold"])) * u64(2**32 + 1)
    bias = bias if split["rule"] < FIRST_SET else u64(2**63)
    high = low + stop - start - u64(1)
    for index in range(start, stop):
        row = rows[index]
        compared = ranges[row] + bias
        may_go_right, is_right = compared >> u64(63), (compared >> u64(31)) & u64(1)
        rows[low] = rows[high] = rows[unsure] = row
        low += u64(1) - may_go_right
        high -= is_right
        unsure += may_go_right - is_right
    return low, high, unsure


@_helper
def _route_rows(
    splits: Array,
    sets: Array,
    root: int,
    cube: Array,
    ranges: Array,
    rows: Array,
    stack: Array,
    nodes: Array,
    events: Array,
) -> int:
    """Send every row to its own leaf. Return the number of events, or -1 if they do not fit.

    A node's rows are a span in one of the first two thirds of `rows`. Its children's go to the
    same span of the other, the left child's from the front and the right child's from the back.
    """
    n_rows = cube.shape[1]
    for row in range(u64(n_rows)):
        rows[row] = row
    stack[0], stack[1], stack[2] = root, 0, n_rows
    top, n_events, first_unsure = u64(3), u64(0), u64(2 * n_rows)
    while top:
        top -= u64(3)
        node, start, count = stack[top], stack[top + u64(1)], stack[top + u64(2)]
        if node < 0:
            for index in range(u64(start), u64(start + count)):
                nodes[rows[index]] = node
            continue
        if np.int64(n_events) + count >= len(events):
            return -1
        split, target = splits[u64(node)], start + n_rows if start < n_rows else start - n_rows
        low, high, unsure = _sieve(
            ranges[split["column"]],
            split,
            rows,
            u64(start),
            u64(start + count),
            u64(target),
            first_unsure,
        )
        for index in range(first_unsure, unsure):
            row = rows[index]
            is_right, down, up = _directions(cube, split, row, sets)
            rows[low] = rows[high] = row
            low += u64(1) - is_right
            high -= is_right
            events[n_events] = _event(node, is_right, down, up, row)
            n_events += down | up
        n_left = np.int64(low) - target
        for child, first, length in ((1, target + n_left, count - n_left), (0, target, n_left)):
            stack[top], stack[top + u64(1)], stack[top + u64(2)] = (
                split["children"][child],
                first,
                length,
            )
            top += u64(3) * u64(length > 0)
    return int(np.int64(n_events))


@_helper
def _branch_off(
    splits: Array,
    owners: Array,
    events: Array,
    paths: Array,
    nodes: Array,
    n_paths: int,
    shares_bits: bool,
) -> int:
    """Start a path wherever a pin diverges for the first time. Return the new number of paths."""
    for event in events:
        split, index = splits[event >> u64(35)], event & u64(0xFFFFFFFF)
        is_right, down, up = (
            (event >> u64(34)) & u64(1),
            (event >> u64(33)) & u64(1),
            (event >> u64(32)) & u64(1),
        )
        parent, leaf, node = paths[index], nodes[index], split["children"][u64(1) - is_right]
        pin = 2 * owners[split["column"]] + 1 - np.int64(down)
        for _ in range(down + up):
            latest, seen, bit = parent["latest"], parent["seen"], u64(1) << u64(pin & 63)
            is_new = (seen & bit) == 0
            if shares_bits and not is_new:
                before = latest
                while before >= 0 and paths[before]["pin"] != pin:
                    before = paths[before]["earlier"]
                is_new = before < 0
            # A repeat starts at its parent's leaf, so it adds nothing. Skipping it would be slower.
            path, nodes[u64(n_paths)] = paths[u64(n_paths)], leaf + (node - leaf) * is_new
            path["row"], path["pin"], path["parent"] = parent["row"], pin, index
            path["earlier"], path["latest"], path["seen"] = latest, latest, seen
            parent["latest"], parent["seen"] = latest + (n_paths - latest) * is_new, seen | bit
            n_paths += 1
            pin += 1
    return n_paths


@_helper
def _follow(
    splits: Array,
    sets: Array,
    cube: Array,
    owners: Array,
    paths: Array,
    nodes: Array,
    start: int,
    stop: int,
    active: Array,
    events: Array,
    n_pins: int,
    with_events: bool,
) -> int:
    """Take these paths to their leaves. Return the number of events, or -1 if they do not fit.

    Many paths advance in turn, one split each, so that their memory loads overlap.
    """
    n_events = u64(0)
    for first in range(start, stop, PATHS_AT_ONCE):
        n_active = u64(0)
        for index in range(u64(first), u64(min(first + PATHS_AT_ONCE, stop))):
            active[n_active] = index
            n_active += u64(nodes[index] >= 0)
        while n_active:
            if n_events + n_active >= u64(len(events)):
                return -1
            for slot in range(n_active):
                number = active[slot]
                path, node = paths[number], u64(nodes[number])
                split, row, pin = splits[node], u64(path["row"]), path["pin"]
                column, threshold, rule = split["column"], split["threshold"], split["rule"]
                # A feature that the path pins is at that pin's side; any other at its own value.
                owner = owners[column]
                side = 2 - (2 - (pin & 1)) * (owner == pin >> 1)
                if n_pins == 2:
                    other = paths[u64(path["parent"])]["pin"]
                    side -= (2 - (other & 1)) * (owner == other >> 1)
                is_right = _goes_right(cube[column, row, u64(side)], threshold, rule, sets)
                if with_events:
                    own, down, up = _directions(cube, split, row, sets)
                    events[n_events] = _event(node, own, down, up, number)
                    n_events += (down | up) & u64(side == 2)
                nodes[number] = split["children"][u64(is_right)]
            # In a loop of its own, this does not make each step above wait for the one before.
            n_going = u64(0)
            for slot in range(n_active):
                active[n_going] = number = active[slot]
                n_going += u64(nodes[number] >= 0)
            n_active = n_going
    return int(np.int64(n_events))


@_inlined
def _add(
    changes: Array, slot: int, sign: int, row: Any, at: Any, leaves: Array, new: int, old: int
) -> None:
    """Add the change from one leaf to another to the outputs from `at` on."""
    if leaves.shape[1] == 1:
        changes[u64(slot), row, at] += sign * (leaves[u64(~new), 0] - leaves[u64(~old), 0])
        return
    for output in range(u64(leaves.shape[1])):
        change = leaves[u64(~new), output] - leaves[u64(~old), output]
        changes[u64(slot), row, at + output] += sign * change


@_helper
def _collect(
    paths: Array,
    nodes: Array,
    n_single: int,
    n_paths: int,
    leaves: Array,
    at: Any,
    slots: Array,
    pair_slots: Array,
    margins: Array,
    changes: Array,
) -> None:
    """Add up one tree's leaves, and clear the rows' chains for the next tree."""
    n_rows = u64(len(margins))
    for output in range(u64(leaves.shape[1])):
        totals, values = margins[:, at + output], leaves[:, output]
        for row in range(n_rows):
            totals[row] += values[u64(~nodes[row])]
    for index in range(n_rows, u64(n_single)):
        path = paths[index]
        row, pin = u64(path["row"]), u64(path["pin"])
        paths[row]["latest"], paths[row]["seen"] = NONE, 0
        _add(changes, slots[pin, 0], slots[pin, 1], row, at, leaves, nodes[index], nodes[row])
        before = path["earlier"] if len(pair_slots) else NONE
        while before >= 0:
            other, before = u64(paths[before]["pin"]), paths[before]["earlier"]
            slot, sign = pair_slots[pin, other, 0], pair_slots[pin, other, 1]
            _add(changes, slot, -sign, row, at, leaves, nodes[index], nodes[row])
    for index in range(u64(n_single), u64(n_paths)):
        path = paths[index]
        row, pin, parent = u64(path["row"]), u64(path["pin"]), u64(path["parent"])
        other = u64(paths[parent]["pin"])
        slot, sign = pair_slots[pin, other, 0], pair_slots[pin, other, 1]
        _add(changes, slot, sign, row, at, leaves, nodes[index], nodes[parent])


@_compiled(
    _dense(SPLIT),
    _dense("u4"),
    _dense("f8", 2),
    _dense("i4"),
    _dense("i4"),
    _dense("f8", 3),
    _dense("u8", 2),
    _dense("i4"),
    _dense("i4", 2),
    _dense("i4", 3),
    _dense("f8", 2),
    _dense("f8", 3),
    _dense("u4"),
    _dense("i8"),
    _dense(PATH),
    _dense("i4"),
    _dense("u8"),
)
def walk(
    splits: Array,
    sets: Array,
    leaves: Array,
    roots: Array,
    first_outputs: Array,
    cube: Array,
    ranges: Array,
    owners: Array,
    slots: Array,
    pair_slots: Array,
    margins: Array,
    changes: Array,
    rows: Array,
    stack: Array,
    paths: Array,
    nodes: Array,
    events: Array,
) -> int:
    """Add each tree's leaves to `margins`, and its pins' changes to their slots of `changes`.

    The last five arguments are scratch space; `nodes` holds where each path is. Return how many
    trees were done before that space ran out.
    """
    n_rows, with_pairs, shares_bits = cube.shape[1], len(pair_slots) > 0, len(slots) > 64
    for row in range(n_rows):
        paths[row]["row"], paths[row]["latest"], paths[row]["seen"] = row, NONE, 0
    for tree in range(len(roots)):
        n_events = _route_rows(splits, sets, roots[tree], cube, ranges, rows, stack, nodes, events)
        n_paths = n_single = n_rows
        for n_pins in range(1, 2 + with_pairs):
            start, again = n_paths, with_pairs and n_pins == 1
            if n_events < 0 or start + 2 * n_events >= len(paths):
                return tree
            found = events[:n_events]
            n_paths = _branch_off(splits, owners, found, paths, nodes, start, shares_bits)
            n_single = n_paths if n_pins == 1 else n_single
            n_events = _follow(
                splits,
                sets,
                cube,
                owners,
                paths,
                nodes,
                start,
                n_paths,
                rows,
                events,
                n_pins,
                again,
            )
        if n_events < 0:
            return tree
        at = u64(first_outputs[tree])
        _collect(paths, nodes, n_single, n_paths, leaves, at, slots, pair_slots, margins, changes)
    return len(roots)
