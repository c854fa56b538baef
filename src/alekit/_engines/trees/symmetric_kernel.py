"""CatBoost's symmetric trees, compiled by Numba.

All the nodes of a level split alike, so a row's leaf is a number with one bit per level. A pin
changes only the bits of the levels that read its feature, and each is a vectorised pass.

A level may read several columns, as a statistic of a combination of categories does. Their values
then index a table that holds the bit.
"""

from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._engines.trees.blocks import Block, Totals
from alekit._engines.trees.compiling import bundle, dense, entry, inlined, step
from alekit._engines.trees.signatures import BLOCK, TOTALS
from alekit._engines.trees.symmetric import INPUT, LEVEL, PER_WORD, PLAIN, Scratch, Symmetric

u16: Any = np.uint16
u64: Any = np.uint64
NO_PIN = -1


@inlined
def _moves(owner: Any, pin: int) -> Any:
    return (owner["first"] <= pin) & (pin < owner["stop"])


@step
def _number_leaves(
    model: Symmetric, tree: int, pin: int, other: int, out: Array, block: Block, scratch: Scratch
) -> None:
    """Write each row's leaf under both pins. With a pin, the rows' own leaves must be known."""
    n_rows, keys, own = u64(block.pinned.shape[1]), scratch.keys, scratch.leaves[-1]
    for row in range(n_rows):
        out[row] = own[row] if pin != NO_PIN else 0
    for index in range(model.first_levels[tree], model.first_levels[tree + 1]):
        level, bit = model.levels[index], u16(1 << (index - model.first_levels[tree]))
        is_moved = pin == NO_PIN
        for place in range(level["first"], level["stop"]):
            owner = block.owners[model.inputs[place]["column"]]
            is_moved |= _moves(owner, pin) | _moves(owner, other)
        for place in range(level["first"], level["stop"] if is_moved else 0):
            given = model.inputs[place]
            owner, variant = block.owners[given["column"]], scratch.first_variants[given["column"]]
            if _moves(owner, pin) or _moves(owner, other):
                variant += 1 + (pin if _moves(owner, pin) else other) - owner["first"]
            values, border, stride = scratch.variants[variant], given["border"], given["stride"]
            if level["table"] == PLAIN:
                for row in range(n_rows):
                    out[row] = out[row] | bit if values[row] > border else out[row] & ~bit
                continue
            keeps = np.uint32(place > level["first"])
            for row in range(n_rows):
                digit = (
                    np.int32(values[row]) if border != border else np.int32(values[row] > border)
                )
                keys[row] = keys[row] * keeps + stride * np.uint32(digit)
        if is_moved and level["table"] != PLAIN:
            table = model.tables[level["table"] :]
            for row in range(n_rows):
                out[row] = out[row] & ~bit | bit * table[keys[row]]


@step
def _add(changes: Array, sign: int, leaves: Array, corners: Any, scratch: Scratch) -> None:
    """Add (a - b) - (c - d) of the leaves in these rows of `scratch.leaves`, where it is not 0."""
    a, b, c, d = corners
    words, numbers, n_kept, is_pair = scratch.words, scratch.leaves, u64(0), c != d
    for word in range(u64(words.shape[1])):
        differs = words[a, word] != words[b, word]
        if is_pair:
            differs |= words[c, word] != words[d, word]
            differs &= (words[a, word] != words[c, word]) | (words[b, word] != words[d, word])
        scratch.keys[n_kept] = word
        n_kept += u64(differs)
    for output in range(u64(leaves.shape[1])):
        for index in range(n_kept):
            first = u64(scratch.keys[index]) * u64(PER_WORD)
            for shift in range(u64(PER_WORD)):
                row = first + shift
                change = leaves[numbers[a, row], output] - leaves[numbers[b, row], output]
                if is_pair:
                    change -= leaves[numbers[c, row], output] - leaves[numbers[d, row], output]
                changes[row, output] += sign * change


@entry(
    bundle(
        Symmetric, dense("i8"), dense(LEVEL), dense(INPUT), dense("u1"), dense("i8"), dense("f8", 2)
    ),
    BLOCK,
    TOTALS,
    bundle(
        Scratch,
        dense("f4", 2),
        dense("i8"),
        dense("u2", 2),
        dense("u8", 2),
        dense("u4"),
        dense("i8", 2),
    ),
)
def walk(model: Symmetric, block: Block, totals: Totals, scratch: Scratch) -> None:
    """Add all the trees to `totals`, whose rows are whole words."""
    n_rows, numbers, (met, met_in) = (
        u64(len(totals.margins)),
        scratch.leaves,
        (scratch.met[0], scratch.met[1]),
    )
    own, both = u64(len(numbers) - 1), u64(len(numbers) - 2)
    for column in range(len(block.values)):
        owner, variant = block.owners[column], scratch.first_variants[column]
        for row in range(n_rows):
            scratch.variants[variant, row] = block.values[column, row]
        for pin in range(owner["first"], owner["stop"]):
            variant += 1
            for row in range(n_rows):
                scratch.variants[variant, row] = block.values[column, block.pinned[pin, row]]

    for tree in range(len(model.first_leaves)):
        leaves, n_met = model.leaves[model.first_leaves[tree] :], 0
        _number_leaves(model, tree, NO_PIN, NO_PIN, numbers[own], block, scratch)
        for output in range(u64(leaves.shape[1])):
            for row in range(n_rows):
                totals.margins[row, output] += leaves[numbers[own, row], output]
        for index in range(model.first_levels[tree], model.first_levels[tree + 1]):
            for place in range(model.levels[index]["first"], model.levels[index]["stop"]):
                owner = block.owners[model.inputs[place]["column"]]
                for pin in range(owner["first"], owner["stop"]):
                    if met_in[pin] != tree:
                        met_in[pin], met[n_met], n_met = tree, pin, n_met + 1
        for index in range(n_met):
            pin = met[index]
            _number_leaves(model, tree, pin, NO_PIN, numbers[index], block, scratch)
            slot = totals.slots[pin, 0]
            if slot:
                corners = u64(index), own, own, own
                _add(totals.changes[slot], totals.slots[pin, 1], leaves, corners, scratch)
            for before in range(index if len(totals.pair_slots) else 0):
                other = met[before]
                slot = totals.pair_slots[pin, other, 0]
                if slot:
                    _number_leaves(model, tree, pin, other, numbers[both], block, scratch)
                    corners, sign = (
                        (both, u64(index), u64(before), own),
                        totals.pair_slots[pin, other, 1],
                    )
                    _add(totals.changes[slot], sign, leaves, corners, scratch)
