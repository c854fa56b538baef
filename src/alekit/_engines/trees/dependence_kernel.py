"""Partial dependence of trees, compiled by Numba.

Here a pin puts every row at the same grid point, so rows and points can both travel as sets. The
rows go down their own ways. Where they first meet a split of some feature, they also go on with
all of that feature's points: its splits then divide the points, and all others divide the rows.

A leaf is reached by runs of neighbouring points. It adds its value where a run starts and takes
it away where the run ends, and a running sum then gives each point's change.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from alekit._core.arrays import Array
from alekit._engines.trees.blocks import Block
from alekit._engines.trees.compiling import dense, entry, inlined, step
from alekit._engines.trees.ensemble import FIRST_SET, Ensemble
from alekit._engines.trees.signatures import BLOCK, ENSEMBLE, goes_right

u64: Any = np.uint64
POINTS_AT_ONCE = 63
# A node, its span in the list of rows, and a bit for each point that travels with them.
BRANCH = np.dtype([("node", "i8"), ("start", "u8"), ("stop", "u8"), ("points", "u8")])


@inlined
def _push(stack: Array, top: Any, node: int, start: Any, stop: Any, points: Any) -> Any:
    branch = stack[top]
    branch["node"], branch["start"], branch["stop"], branch["points"] = node, start, stop, points
    return top + u64((start < stop) & (points != u64(0)))


@step
def _divide(split: Any, sets: Array, values: Array, rows: Array, start: Any, stop: Any) -> Any:
    """Put the rows that go left first, and return where the others start."""
    middle, n_right, threshold = start, u64(0), split["threshold"]
    for index in range(start, stop):
        row = rows[0, index]
        is_right = values[row] > threshold
        if split["rule"] >= FIRST_SET or values[row] != values[row]:
            is_right = goes_right(values[row], split, sets)
        rows[0, middle] = rows[1, n_right] = row
        middle, n_right = middle + u64(not is_right), n_right + u64(is_right)
    for index in range(n_right):
        rows[0, middle + index] = rows[1, index]
    return middle


@step
def _add(to: Array, at: Any, sign: float, leaf: Array, rows: Array, start: Any, stop: Any) -> None:
    for output in range(u64(len(leaf))):
        for index in range(start, stop):
            to[rows[0, index], at + output] += sign * leaf[output]


@step
def _fan_out(
    ensemble: Ensemble,
    at: Any,
    block: Block,
    owner: Any,
    origin: Any,
    by_pin: Array,
    stack: Array,
    rows: Array,
) -> None:
    """Take the rows of `origin` down from its node, with each of the owner's points."""
    splits, sets, leaves, _, _ = ensemble
    for first in range(u64(owner["first"]), u64(owner["stop"]), u64(POINTS_AT_ONCE)):
        n_points = min(u64(owner["stop"]) - u64(first), u64(POINTS_AT_ONCE))
        place = u64(rows.shape[1]) + u64(first) - u64(owner["first"])
        everything = (u64(1) << n_points) - u64(1)
        top = _push(stack, u64(0), origin["node"], origin["start"], origin["stop"], everything)
        while top:
            top -= u64(1)
            node, points = stack[top]["node"], stack[top]["points"]
            start, stop = stack[top]["start"], stack[top]["stop"]
            if node < 0:
                ends = points ^ points << u64(1)
                while ends:
                    bit = u64(trailing_zeros(ends))
                    pin, ends = u64(first) + bit, ends & (ends - u64(1))
                    if pin < u64(owner["stop"]):
                        sign = 1.0 if points >> bit & u64(1) else -1.0
                        _add(by_pin[pin], at, sign, leaves[u64(~node)], rows, start, stop)
                continue
            split = splits[u64(node)]
            values = block.values[split["column"]]
            left, right = split["children"][0], split["children"][1]
            if block.owners[split["column"]]["feature"] == owner["feature"]:
                those = u64(0)
                for bit in range(n_points):
                    those |= u64(goes_right(values[place + bit], split, sets)) << bit
                top = _push(stack, top, right, start, stop, points & those)
                top = _push(stack, top, left, start, stop, points & ~those)
            else:
                middle = _divide(split, sets, values, rows, start, stop)
                top = _push(stack, top, right, middle, stop, points)
                top = _push(stack, top, left, start, middle, points)


@entry(
    ENSEMBLE,
    BLOCK,
    dense("f8", 2),
    dense("f8", 3),
    dense(BRANCH, 2),
    dense("u4", 2),
    dense("u8", 2),
)
def spread(
    ensemble: Ensemble,
    block: Block,
    margins: Array,
    by_pin: Array,
    stacks: Array,
    rows: Array,
    met: Array,
) -> None:
    """Add up the margins, and each pin's change to them.

    `met` lists the features on the way to a node: the first pin of each, and where the rows end
    that have fanned out with it.
    """
    splits, sets, leaves, roots, first_outputs = ensemble
    n_rows, stack = u64(len(margins)), stacks[0]
    for tree in range(len(roots)):
        for row in range(n_rows):
            rows[0, row] = row
        at, n_met = u64(first_outputs[tree]), 0
        top = _push(stack, u64(0), roots[tree], u64(0), n_rows, u64(1))
        while top:
            top -= u64(1)
            node, start, stop = stack[top]["node"], stack[top]["start"], stack[top]["stop"]
            while n_met and met[n_met - 1, 1] <= start:
                n_met -= 1
            if node < 0:
                _add(margins, at, 1.0, leaves[u64(~node)], rows, start, stop)
                for index in range(n_met):
                    _add(by_pin[met[index, 0]], at, -1.0, leaves[u64(~node)], rows, start, stop)
                continue
            split = splits[u64(node)]
            owner = block.owners[split["column"]]
            is_new = owner["first"] < owner["stop"]
            for index in range(n_met):
                is_new &= met[index, 0] != u64(owner["first"])
            if is_new:
                met[n_met, 0], met[n_met, 1], n_met = owner["first"], stop, n_met + 1
                _fan_out(ensemble, at, block, owner, stack[top], by_pin, stacks[1], rows)
            middle = _divide(split, sets, block.values[split["column"]], rows, start, stop)
            top = _push(stack, top, split["children"][1], middle, stop, u64(1))
            top = _push(stack, top, split["children"][0], start, middle, u64(1))
