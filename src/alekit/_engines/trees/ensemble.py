"""The one format that every library's trees are read into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from alekit._core.arrays import Array
from alekit._engines.slots import Link

# A value above a split's threshold goes right. Its rule says where NaN goes, or, from
# FIRST_SET on, where in `sets` the categories that go right are.
NAN_LEFT, NAN_RIGHT, FIRST_SET = 0, 1, 2

# A child below zero is ~(index of a leaf).
SPLIT = np.dtype([("threshold", "f8"), ("column", "u4"), ("rule", "u4"), ("children", "i4", 2)])


class Size(NamedTuple):
    """What a model costs, known without reading it. Times are core-seconds on a current CPU."""

    n_trees: int
    n_nodes: int
    predict_per_step: float  # one row through one split, in the model's own predict
    predict_per_call: float
    reading: float
    threaded: bool = True  # whether the model's own predict uses all cores
    starting_threads: float = 0.0
    walk_per_step: float = 2.2e-9


class Nodes(NamedTuple):
    """One or more trees as a library stores them: splits and leaves mixed, left < 0 at a leaf."""

    left: Array
    right: Array
    column: Array
    threshold: Array
    rule: Array
    values: Array  # (nodes, outputs that a leaf adds to)
    roots: Array
    n_leaves: int


class CategorySets:
    """Collects categorical splits. Each is stored as: word count, NaN's direction, bit words."""

    def __init__(self) -> None:
        self._parts = [np.zeros(FIRST_SET, np.uint32)]
        self._length = FIRST_SET

    def add(self, words: Array, nan_right: bool) -> int:
        """Return the rule for a split that sends the codes with these bits right."""
        rule = self._length
        self._parts.append(np.array([len(words), nan_right, *words], np.uint32))
        self._length += len(words) + 2
        return rule

    def array(self) -> Array:
        return np.concatenate(self._parts)


@dataclass(frozen=True)
class Reading:
    """A reader's account of a model: response = link(base + scale * sum of leaves)."""

    chunks: Sequence[Nodes]
    first_outputs: Array  # per tree, the first margin that its leaves add to
    base: Array
    encode: Callable[[Any], Array]  # the estimator's input, as the numbers that splits see
    link: Link | None = None
    scale: float = 1.0
    sets: CategorySets = field(default_factory=CategorySets)
    accepts_nan: bool = True
    tolerance: float = 1e-9  # of the model's own arithmetic, relative to its predictions


class Ensemble(NamedTuple):
    splits: Array
    sets: Array
    leaves: Array
    roots: Array
    first_outputs: Array


def join_trees(children: Array, sizes: Array) -> tuple[Array, Array]:
    """Turn child indices within each tree into indices over all trees; also return the roots."""
    roots = np.cumsum(sizes) - sizes
    return np.where(children < 0, -1, children + np.repeat(roots, sizes)), roots
