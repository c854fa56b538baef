"""What the kernels share: the types of their arguments, and the rule of a split.

Numba does not notice a change here. After one, delete the kernels' cached `.nbi` files.
"""

from typing import Any

from alekit._core.arrays import Array
from alekit._engines.trees.blocks import OWNER, Block, Totals
from alekit._engines.trees.compiling import bundle, dense, inlined
from alekit._engines.trees.ensemble import FIRST_SET, NAN_RIGHT, SPLIT, Ensemble

ENSEMBLE = bundle(Ensemble, dense(SPLIT), dense("u4"), dense("f8", 2), dense("i4"), dense("u4"))
BLOCK = bundle(Block, dense("f8", 2), dense(OWNER), dense("u4", 2))
TOTALS = bundle(Totals, dense("f8", 2), dense("f8", 3), dense("i4", 2), dense("i4", 3))


@inlined
def goes_right(value: float, split: Any, sets: Array) -> Any:
    rule = split["rule"]
    if value != value:
        return rule == NAN_RIGHT if rule < FIRST_SET else sets[rule + 1] != 0
    if rule < FIRST_SET:
        return value > split["threshold"]
    if value <= -1 or value >= 32.0 * sets[rule]:
        return False
    code = int(value)
    return (sets[rule + 2 + (code >> 5)] >> (code & 31)) & 1 != 0
