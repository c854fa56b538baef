"""The tree walk, compiled by Numba.

A *pin* puts one feature of a row at a grid point. That changes the row's leaf only if the pin
*diverges*: at some split on the row's way it goes to the other side. Take the row a = 4, b = 7,
with a pinned down to 2 or up to 6, and b pinned down to 5 or up to 9:

                     a > 3            the row goes right, but pin a=2 goes left:
                   /       \\          a path for a=2 starts at "b > 6"
              b > 6         b > 8     the row goes left, but pin b=9 goes right:
              /   \\         /   \\     a path for b=9 starts at the leaf 40
            10     20     30     40
             :      :      :      :
      a=2, b=5    a=2   the row  b=9

Pins a=6 and b=5 never leave the row's way, and cost nothing. So for each tree:

1. `_route_rows` sends all rows to their own leaves, and starts a path where a pin first diverges.
2. `_follow_paths` takes those paths to their leaves. For pairs, it starts a further path where a
   pin of another feature diverges from one of them (b=5 from a=2), and then follows these too.
3. `_add_leaves` adds up the changes. With f(p) the leaf under pin p, a pin's change is f(p) - f().
   If p diverges before q, the pair's change is [f(p, q) - f(p)] - [f(q) - f()], and each bracket
   is zero unless its path exists: for a=2 with b=9, that is 0 - (40 - 30).

The hot loops avoid branches that depend on the data: they write an entry in any case, and count it
only if it is wanted. They index with unsigned integers, which Numba does not check for a sign.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from alekit._core.arrays import Array
from alekit._engines.trees.compiling import bundle, dense, entry, inlined, step, strided
from alekit._engines.trees.ensemble import FIRST_SET, NAN_RIGHT, SPLIT, Ensemble

u64: Any = np.uint64
NONE, NO_ROOM = -1, -1
PATHS_AT_ONCE = 256

# The feature that moves a column, and its pins: from `first` up to `stop`.
OWNER = np.dtype([("feature", "u4"), ("first", "u4"), ("stop", "u4")])
# Rounded to 32 bits. NaN if the row has a missing value, as no comparison then holds.
RANGE = np.dtype([("lowest", "f4"), ("highest", "f4")])
PATH = np.dtype(
    [
        ("row", "u4"),
        ("pin", "u4"),
        ("feature", "u4"),
        ("at", "u4"),  # where in `values` the pin puts the row
        ("parent", "u4"),  # the path that it diverged from
        # A list links the pins that left the row's way before: this path's, and its next child's.
        ("earlier", "i4"),
        ("latest", "i4"),
        ("seen", "u8"),  # has bit (pin % 64) set for each pin in the list from `latest`
    ],
    align=True,
)


class Block(NamedTuple):
    values: Array  # (columns, rows and then grid points)
    ranges: Array  # (columns, rows): the RANGE of a row's own and pinned values
    owners: Array  # (columns,) OWNER
    pinned: Array  # (pins, rows): where in `values` the pin puts the row


class Totals(NamedTuple):
    margins: Array  # (rows, outputs)
    changes: Array  # (slots, rows, outputs)
    slots: Array  # (pins, 2): the slot and sign of a pin's change
    pair_slots: Array  # (pins, pins, 2), or empty without pairs


class Scratch(NamedTuple):
    paths: Array  # PATH; the first are the rows' own
    nodes: Array  # where each path is
    lists: Array  # of rows or paths
    stack: Array


_BLOCK = bundle(Block, dense("f8", 2), dense(RANGE, 2), dense(OWNER), dense("u4", 2))


@inlined
def _goes_right(value: float, split: Any, sets: Array) -> Any:
    rule = split["rule"]
    if value != value:
        return rule == NAN_RIGHT if rule < FIRST_SET else sets[rule + 1] != 0
    if rule < FIRST_SET:
        return value > split["threshold"]
    if value <= -1 or value >= 32.0 * sets[rule]:
        return False
    code = int(value)
    return (sets[rule + 2 + (code >> 5)] >> (code & 31)) & 1 != 0


@inlined
def _branch_off(
    split: Any, is_right: Any, origin: Any, sets: Array, block: Block, scratch: Scratch, count: Any
) -> Any:
    """Start a path for each pin that first leaves the path `origin` here. Return the new count."""
    paths, column = scratch.paths, split["column"]
    parent, owner = paths[origin], block.owners[column]
    row = parent["row"]
    # Written as `for`, this short loop would be unrolled, and slower.
    pin = u64(owner["first"])
    while pin < u64(owner["stop"]):
        at = block.pinned[pin, row]
        value = block.values[column, at]
        latest, seen, bit = parent["latest"], parent["seen"], u64(1) << (pin & u64(63))
        is_first = seen & bit == u64(0)
        if len(block.pinned) > 64 and not is_first:
            before = latest
            while before >= 0 and paths[before]["pin"] != pin:
                before = paths[before]["earlier"]
            is_first = before < 0
        starts = u64(is_first) & (u64(_goes_right(value, split, sets)) ^ u64(is_right))
        path, scratch.nodes[count] = paths[count], split["children"][u64(not is_right)]
        path["row"], path["pin"], path["parent"] = row, pin, origin
        path["feature"], path["at"] = owner["feature"], at
        path["earlier"], path["latest"], path["seen"] = latest, latest, seen
        parent["latest"] = latest ^ ((np.int64(count) ^ latest) & -np.int64(starts))
        parent["seen"] = seen | starts << (pin & u64(63))
        count += starts
        pin += u64(1)
    return count


@inlined
def _rounded_threshold(split: Any) -> Any:
    return np.float32(split["threshold"] if split["rule"] < FIRST_SET else np.nan)


@inlined
def _sieve(ranges: Array, split: Any, rows: Array, span: Any, low: Any, unsure: Any) -> Any:
    """Sort out the rows whose whole range lies on one side, which is nearly all of them.

    Return where the lists of left, right and unsure rows go on.
    """
    threshold = _rounded_threshold(split)
    high = low + span[1] - span[0] - u64(1)
    for index in range(span[0], span[1]):
        row = rows[index]
        is_left = u64(ranges[row]["highest"] < threshold)
        is_right = u64(ranges[row]["lowest"] > threshold)
        rows[low] = rows[high] = rows[unsure] = row
        low += is_left
        high -= is_right
        unsure += u64(1) - is_left - is_right
    return low, high, unsure


@step
def _route_rows(splits: Array, sets: Array, root: int, block: Block, scratch: Scratch) -> Any:
    """Send every row to its own leaf. Return the number of paths, or NO_ROOM.

    A node's rows are a span in one of the first two thirds of `rows`. Its children's go to the
    same span of the other, the left child's from the front and the right child's from the back.
    """
    n_rows, rows, stack = block.ranges.shape[1], scratch.lists, scratch.stack
    for row in range(u64(n_rows)):
        rows[row] = row
    stack[0, 0], stack[0, 1], stack[0, 2] = root, 0, n_rows
    top, n_paths, first_unsure = u64(1), u64(n_rows), u64(2 * n_rows)
    while top:
        top -= u64(1)
        node, start, length = stack[top, 0], stack[top, 1], stack[top, 2]
        span = u64(start), u64(start + length)
        if node < 0:
            for index in range(span[0], span[1]):
                scratch.nodes[rows[index]] = node
            continue
        split, target = splits[u64(node)], start + n_rows if start < n_rows else start - n_rows
        column = split["column"]
        low, high, unsure = _sieve(
            block.ranges[column], split, rows, span, u64(target), first_unsure
        )
        n_pins = u64(block.owners[column]["stop"] - block.owners[column]["first"])
        if n_paths + (unsure - first_unsure) * n_pins >= u64(len(scratch.paths)):
            return NO_ROOM
        for index in range(first_unsure, unsure):
            row = rows[index]
            is_right = _goes_right(block.values[column, row], split, sets)
            rows[low] = rows[high] = row
            low += u64(not is_right)
            high -= u64(is_right)
            n_paths = _branch_off(split, is_right, u64(row), sets, block, scratch, n_paths)
        n_left = np.int64(low) - target
        for side, first, size in ((1, target + n_left, length - n_left), (0, target, n_left)):
            stack[top, 0], stack[top, 1], stack[top, 2] = split["children"][side], first, size
            top += u64(size > 0)
    return np.int64(n_paths)


@inlined
def _under_pin(path: Any, feature: Any, otherwise: Any) -> Any:
    """Return where in `values` the path's pin puts the row, if it is a pin of this feature."""
    return otherwise + (u64(path["at"]) - otherwise) * u64(path["feature"] == feature)


@inlined
def _is_unsure(span: Any, split: Any) -> Any:
    threshold = _rounded_threshold(split)
    return not ((span["highest"] < threshold) | (span["lowest"] > threshold))


@step
def _follow_paths(
    splits: Array, sets: Array, start: int, stop: int, branch: bool, block: Block, scratch: Scratch
) -> Any:
    """Take these paths to their leaves. Return the number of paths, or NO_ROOM.

    Many paths advance in turn, one split each, so that their memory loads overlap.
    """
    paths, nodes, active = scratch.paths, scratch.nodes, scratch.lists
    n_paths, has_two_pins = u64(stop), start > block.ranges.shape[1]
    for first in range(start, stop, PATHS_AT_ONCE):
        n_active = u64(min(PATHS_AT_ONCE, stop - first))
        for slot in range(n_active):
            active[slot] = u64(first) + slot
        while n_active:
            # In a loop of its own, this does not make each step below wait for the one before.
            n_listed, n_active = n_active, u64(0)
            for slot in range(n_listed):
                active[n_active] = number = active[slot]
                n_active += u64(nodes[number] >= 0)
            for slot in range(n_active):
                number = active[slot]
                path, split = paths[number], splits[u64(nodes[number])]
                column, row = split["column"], u64(path["row"])
                feature = block.owners[column]["feature"]
                at = _under_pin(path, feature, row)
                if has_two_pins:
                    at = _under_pin(paths[path["parent"]], feature, at)
                is_right = _goes_right(block.values[column, at], split, sets)
                nodes[number] = split["children"][u64(is_right)]
                if branch and _is_unsure(block.ranges[column, row], split) & (
                    path["feature"] != feature
                ):
                    if n_paths + u64(len(block.pinned)) >= u64(len(paths)):
                        return NO_ROOM
                    n_paths = _branch_off(
                        split, is_right, u64(number), sets, block, scratch, n_paths
                    )
    return np.int64(n_paths)


@inlined
def _add_change(
    changes: Array, slot: int, sign: int, row: Any, at: Any, leaves: Array, new: int, old: int
) -> None:
    """Add the change from one leaf to another to the outputs from `at` on."""
    # A loop that the compiler cannot count is not vectorised, which would slow a lone output.
    output = u64(0)
    while True:
        change = leaves[u64(~new), output] - leaves[u64(~old), output]
        changes[u64(slot), row, at + output] += sign * change
        output += u64(1)
        if output >= u64(leaves.shape[1]):
            return


@step
def _add_leaves(
    leaves: Array, at: Any, n_single: int, n_paths: int, totals: Totals, scratch: Scratch
) -> None:
    """Add up one tree's leaves, and clear the rows' lists of pins for the next tree."""
    margins, changes, slots, pair_slots = totals
    paths, nodes, n_rows = scratch.paths, scratch.nodes, u64(len(margins))
    for output in range(u64(leaves.shape[1])):
        for row in range(n_rows):
            margins[row, at + output] += leaves[u64(~nodes[row]), output]
    for index in range(n_rows, u64(n_single)):
        row, pin, leaf = paths[index]["row"], paths[index]["pin"], nodes[index]
        paths[row]["latest"], paths[row]["seen"] = NONE, 0
        _add_change(changes, slots[pin, 0], slots[pin, 1], row, at, leaves, leaf, nodes[row])
        before = paths[index]["earlier"] if len(pair_slots) else NONE
        while before >= 0:
            other, before = paths[before]["pin"], paths[before]["earlier"]
            slot, sign = pair_slots[pin, other, 0], pair_slots[pin, other, 1]
            _add_change(changes, slot, -sign, row, at, leaves, leaf, nodes[row])
    for index in range(u64(n_single), u64(n_paths)):
        row, pin, parent = paths[index]["row"], paths[index]["pin"], paths[index]["parent"]
        other = paths[parent]["pin"]
        slot, sign = pair_slots[pin, other, 0], pair_slots[pin, other, 1]
        _add_change(changes, slot, sign, row, at, leaves, nodes[index], nodes[parent])


@entry(
    bundle(Ensemble, dense(SPLIT), dense("u4"), dense("f8", 2), dense("i4"), dense("u4")),
    _BLOCK,
    bundle(Totals, dense("f8", 2), dense("f8", 3), dense("i4", 2), dense("i4", 3)),
    bundle(Scratch, dense(PATH), dense("i4"), dense("u4"), dense("i8", 2)),
    numba.int64,
)
def walk(ensemble: Ensemble, block: Block, totals: Totals, scratch: Scratch, first: int) -> int:
    """Add the trees from `first` on to `totals`. Return the first that `scratch` cannot hold."""
    splits, sets, leaves, roots, first_outputs = ensemble
    n_rows, with_pairs = len(totals.margins), len(totals.pair_slots) > 0
    for tree in range(first, len(roots)):
        n_paths = n_single = _route_rows(splits, sets, roots[tree], block, scratch)
        start = n_rows
        while start < n_paths:
            stop, branch = n_paths, with_pairs and start == n_rows
            n_paths = _follow_paths(splits, sets, start, stop, branch, block, scratch)
            start = stop
        if n_paths == NO_ROOM:
            return tree
        _add_leaves(leaves, u64(first_outputs[tree]), n_single, n_paths, totals, scratch)
    return len(roots)


@entry(_BLOCK)
def find_ranges(block: Block) -> None:
    values, ranges, owners, pinned = block
    for column in range(u64(len(values))):
        for row in range(u64(ranges.shape[1])):
            lowest = highest = total = values[column, row]
            for pin in range(u64(owners[column]["first"]), u64(owners[column]["stop"])):
                value = values[column, pinned[pin, row]]
                lowest = value if value < lowest else lowest
                highest = value if value > highest else highest
                total += value
            found = ranges[column, row]
            found["lowest"] = lowest if total == total else total
            found["highest"] = highest if total == total else total


@entry(
    numba.types.Tuple([*[strided("i8")] * 3, strided("f8"), strided("u4"), strided("f8", 2)]),
    numba.types.UniTuple(numba.int64, 2),
    dense("i4"),
    dense(SPLIT),
    dense("f8", 2),
)
def pack(nodes: Any, firsts: tuple[int, int], places: Array, splits: Array, leaves: Array) -> None:
    """Copy a library's nodes into `splits` and `leaves`; `places` gets each node's new index."""
    left, right, column, threshold, rule, values = nodes
    n_splits, n_leaves = firsts
    for node in range(len(left)):
        is_leaf = left[node] < 0
        places[node] = ~n_leaves if is_leaf else n_splits
        n_leaves += is_leaf
        n_splits += not is_leaf
    for node in range(len(left)):
        if places[node] < 0:
            for output in range(values.shape[1]):
                leaves[~places[node], output] = values[node, output]
        else:
            split = splits[places[node]]
            split["threshold"], split["column"] = threshold[node], column[node]
            split["rule"] = rule[node]
            split["children"][0], split["children"][1] = places[left[node]], places[right[node]]
