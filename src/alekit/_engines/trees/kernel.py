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

1. `_sweep` takes all rows through the top of the tree, up to where a pin may diverge.
2. `_follow_paths` takes them on to their leaves, and starts a path where a pin first diverges. It
   then follows those paths. For pairs, it starts a further path where a pin of another feature
   diverges from one of them (b=5 from a=2), and follows these too.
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
from alekit._engines.trees.blocks import Block, Totals
from alekit._engines.trees.compiling import bundle, dense, entry, inlined, step, strided
from alekit._engines.trees.ensemble import FIRST_SET, SPLIT, Ensemble
from alekit._engines.trees.signatures import BLOCK, ENSEMBLE, TOTALS, goes_right

u64: Any = np.uint64
i32: Any = np.int32
i64: Any = np.int64
NONE, NO_ROOM, NO_FEATURE = -1, -1, 2**32 - 1

PATH = np.dtype(
    [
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
TRIAL = np.dtype([("parent", "u4"), ("feature", "u4"), ("at", "u4"), ("node", "i4")])


class Scratch(NamedTuple):
    # (columns, 2, rows): the lowest and highest of a row's own and pinned values, in 32 bits.
    # They are NaN if the row has a missing value, as no comparison then holds.
    ranges: Array
    paths: Array  # PATH; the first are the rows' own
    nodes: Array  # where each path is
    rows: Array  # and whose it is
    active: Array  # the paths that are not at a leaf yet
    marks: Array  # for each of them, the split that its row's range spans, or NONE
    trials: Array  # TRIAL
    pins: Array  # for each trial, the pin if it diverges, or NONE
    kept: Array
    top: Array  # the nodes that a sweep has reached


@inlined
def _has_left(paths: Array, path: Any, pin: Any, n_pins: int) -> Any:
    """Tell whether the pin has diverged from this path before."""
    may_have = path["seen"] >> (pin & u64(63)) & u64(1) != u64(0)
    if n_pins <= 64 or not may_have:
        return may_have
    before = path["latest"]
    while before >= 0 and paths[before]["pin"] != pin:
        before = paths[before]["earlier"]
    return before >= 0


@inlined
def _kept(marks: Array, count: Any, out: Array) -> Any:
    """List the places of the marks that are not NONE, and return how many there are."""
    n_kept = u64(0)
    for place in range(count):
        out[n_kept] = place
        n_kept += u64(marks[place] != NONE)
    return n_kept


@step
def _warm(splits: Array, leaves: Array, tree: int, start: int, stop: int) -> Any:
    """Read a tree from end to end, which brings it into the cache far sooner than its paths do."""
    total = 0.0
    for node in range(u64(max(start, 0)), u64(max(stop, 0)), u64(2)):
        total += splits[node]["column"] + leaves[min(node + u64(tree), u64(len(leaves) - 1)), 0]
    return total > 0


@step
def _sweep(splits: Array, root: int, scratch: Scratch) -> None:
    """Take all rows through the top of a tree, as far as their whole range goes one way.

    A pass over all rows per split is vectorised, and so beats a step per row while splits are few.
    """
    spots, top = scratch.nodes[: scratch.ranges.shape[2]], scratch.top
    for row in range(u64(len(spots))):
        spots[row] = 0
    top[0], place, count = root, 0, 1
    while place < count and count + 2 <= len(top):
        if top[place] >= 0:
            split = splits[top[place]]
            top[count], top[count + 1] = split["children"][0], split["children"][1]
            lowest, highest = scratch.ranges[split["column"], 0], scratch.ranges[split["column"], 1]
            threshold = np.float32(split["threshold"])
            for row in range(u64(len(spots))):
                spot, is_right = spots[row], lowest[row] > threshold
                moves = (spot == i32(place)) & (is_right | (highest[row] < threshold))
                spots[row] = i32(count + is_right) if moves else spot
            count += 2
        place += 1
    for row in range(u64(len(spots))):
        spots[row] = top[np.uint32(spots[row])]


@inlined
def _under_pin(path: Any, feature: Any, otherwise: Any) -> Any:
    """Return where in `values` the path's pin puts the row, if it is a pin of this feature."""
    return otherwise + (u64(path["at"]) - otherwise) * u64(path["feature"] == feature)


@inlined
def _move(number: Any, split: Any, sets: Array, depth: int, block: Block, scratch: Scratch) -> Any:
    """Take a path past a split by its own value. Return whether it goes right."""
    path, column = scratch.paths[number], split["column"]
    feature = block.owners[column]["feature"]
    at = _under_pin(path, feature, u64(scratch.rows[number]))
    if depth > 1:
        at = _under_pin(scratch.paths[path["parent"]], feature, at)
    is_right = goes_right(block.values[column, at], split, sets)
    scratch.nodes[number] = split["children"][u64(is_right)]
    return is_right


@inlined
def _guess(splits: Array, n_active: Any, ranges: Array, scratch: Scratch) -> Any:
    """Move each active path on by its row's range. Return how many ranges span their split."""
    for slot in range(n_active):
        number = scratch.active[slot]
        node, row = scratch.nodes[number], scratch.rows[number]
        split = splits[u64(node)]
        column, threshold = split["column"], np.float32(split["threshold"])
        is_right, is_left = ranges[column, 0, row] > threshold, ranges[column, 1, row] < threshold
        scratch.nodes[number] = split["children"][u64(is_right)]
        scratch.marks[slot] = node | -i32(is_left | is_right)
    return _kept(scratch.marks, n_active, scratch.kept)


@inlined
def _settle(
    splits: Array, sets: Array, n_unsure: Any, depth: int, block: Block, scratch: Scratch
) -> Any:
    """Put the guesses right, and try each pin at these splits. Return the number of trials."""
    paths, n_trials = scratch.paths, u64(0)
    for index in range(n_unsure):
        slot = scratch.kept[index]
        number, split = scratch.active[slot], splits[u64(scratch.marks[slot])]
        path, row, column = paths[number], u64(scratch.rows[number]), split["column"]
        owner, is_right = block.owners[column], _move(number, split, sets, depth, block, scratch)
        # Written as `for`, this short loop would be unrolled, and slower.
        pin = u64(owner["first"])
        while pin < u64(owner["stop"]) and path["feature"] != owner["feature"]:
            trial, at = scratch.trials[n_trials], u64(block.pinned[pin, row])
            differs = goes_right(block.values[column, at], split, sets) != is_right
            starts = differs & (not _has_left(paths, path, pin, len(block.pinned)))
            trial["parent"], trial["feature"], trial["at"] = number, owner["feature"], at
            trial["node"] = split["children"][u64(not is_right)]
            scratch.pins[n_trials] = i32(pin) | -i32(not starts)
            pin, n_trials = pin + u64(1), n_trials + u64(1)
    return n_trials


@inlined
def _start_paths(n_new: Any, n_paths: Any, scratch: Scratch) -> None:
    for index in range(n_new):
        number, place = n_paths + index, scratch.kept[index]
        trial, pin = scratch.trials[place], u64(scratch.pins[place])
        path, parent = scratch.paths[number], scratch.paths[trial["parent"]]
        scratch.nodes[number], scratch.rows[number] = trial["node"], scratch.rows[trial["parent"]]
        path["pin"], path["parent"] = pin, trial["parent"]
        path["feature"], path["at"] = trial["feature"], trial["at"]
        path["earlier"] = path["latest"] = parent["latest"]
        path["seen"] = parent["seen"]
        parent["latest"], parent["seen"] = number, parent["seen"] | u64(1) << (pin & u64(63))


@step
def _follow_paths(
    splits: Array,
    sets: Array,
    start: int,
    stop: int,
    depth: int,
    branch: bool,
    block: Block,
    scratch: Scratch,
) -> Any:
    """Take these paths, which have `depth` pins, to their leaves.

    Return the number of paths, or NO_ROOM. Many advance in turn, so that their loads overlap.
    """
    nodes, active, n_paths = scratch.nodes, scratch.active, u64(stop)
    for first in range(start, stop, len(active)):
        n_active = u64(0)
        for index in range(u64(first), u64(min(first + len(active), stop))):
            active[n_active] = index
            n_active += u64(nodes[index] >= 0)
        while n_active:
            if branch:
                n_unsure = _guess(splits, n_active, scratch.ranges, scratch)
                n_trials = _settle(splits, sets, n_unsure, depth, block, scratch)
                n_new = _kept(scratch.pins, n_trials, scratch.kept)
                if n_paths + n_new > u64(len(nodes)):
                    return NO_ROOM
                _start_paths(n_new, n_paths, scratch)
                n_paths += n_new
            else:
                for slot in range(n_active):
                    number = active[slot]
                    _move(number, splits[u64(nodes[number])], sets, depth, block, scratch)
            # In a loop of its own, this does not make each step above wait for the one before.
            n_listed, n_active = n_active, u64(0)
            for slot in range(n_listed):
                active[n_active] = number = active[slot]
                n_active += u64(nodes[number] >= 0)
    return i64(n_paths)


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
        row, pin, leaf = scratch.rows[index], paths[index]["pin"], nodes[index]
        paths[row]["latest"], paths[row]["seen"] = NONE, 0
        _add_change(changes, slots[pin, 0], slots[pin, 1], row, at, leaves, leaf, nodes[row])
        before = paths[index]["earlier"] if len(pair_slots) else NONE
        while before >= 0:
            other, before = paths[before]["pin"], paths[before]["earlier"]
            slot, sign = pair_slots[pin, other, 0], pair_slots[pin, other, 1]
            _add_change(changes, slot, -sign, row, at, leaves, leaf, nodes[row])
    for index in range(u64(n_single), u64(n_paths)):
        row, pin, parent = scratch.rows[index], paths[index]["pin"], paths[index]["parent"]
        other = paths[parent]["pin"]
        slot, sign = pair_slots[pin, other, 0], pair_slots[pin, other, 1]
        _add_change(changes, slot, sign, row, at, leaves, nodes[index], nodes[parent])


@entry(
    ENSEMBLE,
    BLOCK,
    TOTALS,
    bundle(
        Scratch,
        dense("f4", 3),
        dense(PATH),
        dense("i4"),
        dense("u4"),
        dense("u4"),
        dense("i4"),
        dense(TRIAL),
        dense("i4"),
        dense("u4"),
        dense("i4"),
    ),
    numba.int64,
)
def walk(ensemble: Ensemble, block: Block, totals: Totals, scratch: Scratch, first: int) -> int:
    """Add the trees from `first` on to `totals`. Return the first that `scratch` cannot hold."""
    splits, sets, leaves, roots, first_outputs = ensemble
    n_rows, with_pairs = len(totals.margins), len(totals.pair_slots) > 0
    for tree in range(first, len(roots)):
        end = roots[tree + 1] if tree + 1 < len(roots) else len(splits)
        if end - roots[tree] < 16 * n_rows:
            scratch.top[0] = _warm(splits, leaves, tree, roots[tree], end)
        _sweep(splits, roots[tree], scratch)
        # Plain zeros would be literals, for which Numba compiles each step once more.
        start, depth, n_single, n_paths = i64(0), i64(0), n_rows, n_rows
        while start < n_paths:
            stop, branch = n_paths, depth <= with_pairs
            n_paths = _follow_paths(splits, sets, start, stop, depth, branch, block, scratch)
            start, depth, n_single = stop, depth + 1, n_single if depth else n_paths
        if n_paths == NO_ROOM:
            return tree
        _add_leaves(leaves, u64(first_outputs[tree]), n_single, n_paths, totals, scratch)
    return len(roots)


@entry(BLOCK, dense("f4", 3))
def find_ranges(block: Block, ranges: Array) -> None:
    values, owners, pinned = block
    for column in range(u64(len(values))):
        for row in range(u64(ranges.shape[2])):
            lowest = highest = total = values[column, row]
            for pin in range(u64(owners[column]["first"]), u64(owners[column]["stop"])):
                value = values[column, pinned[pin, row]]
                lowest = value if value < lowest else lowest
                highest = value if value > highest else highest
                total += value
            ranges[column, 0, row] = lowest if total == total else total
            ranges[column, 1, row] = highest if total == total else total


@entry(
    numba.types.Tuple([*[strided("i8")] * 3, strided("f8"), strided("u4"), strided("f8", 2)]),
    numba.types.UniTuple(numba.int64, 2),
    numba.float64,
    dense("i4"),
    dense(SPLIT),
    dense("f8", 2),
)
def pack(
    nodes: Any, firsts: tuple[int, int], scale: float, places: Array, splits: Array, leaves: Array
) -> None:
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
                leaves[~places[node], output] = scale * values[node, output]
        else:
            split = splits[places[node]]
            split["threshold"] = threshold[node] if rule[node] < FIRST_SET else np.nan
            split["column"], split["rule"] = column[node], rule[node]
            split["children"][0], split["children"][1] = places[left[node]], places[right[node]]
