"""What an engine is asked for: signed sums of predictions at the corners of each row's cell."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from alekit._core.arrays import Array
from alekit._core.links import STAYS, Move
from alekit._data.feature import Feature
from alekit._data.rows import Rows

Term = tuple[Feature, ...]
# The row with these pins applied. Pins are numbered through all the features of a plan.
Corner = tuple[int, ...]
Contrast = list[tuple[Corner, int]]
# Is told how much work, in rows times terms, has just been done.
Tick = Callable[[float], None]


class Unsupported(Exception):
    """An engine cannot stand in for the model's own predict. The message says why."""


@dataclass(frozen=True)
class Plan:
    moves: Mapping[Feature, Sequence[Move]]
    terms: Sequence[Term]
    is_dependence: bool = False  # a feature's k-th pin puts all rows that it moves at point k

    @cached_property
    def features(self) -> list[Feature]:
        return list(self.moves)

    @cached_property
    def pins_of(self) -> dict[Feature, range]:
        counts = [len({*itertools.chain(*moves)} - {None}) for moves in self.moves.values()]
        bounds = itertools.pairwise(itertools.accumulate(counts, initial=0))
        return {f: range(*bound) for f, bound in zip(self.moves, bounds, strict=True)}

    @cached_property
    def pinned_features(self) -> list[Feature]:
        """The feature of each pin."""
        return [feature for feature, pins in self.pins_of.items() for _ in pins]

    @cached_property
    def pin_owners(self) -> Array:
        """The number of each pin's feature."""
        return np.repeat(np.arange(len(self.moves)), [len(own) for own in self.pins_of.values()])

    @cached_property
    def numbered_moves(self) -> dict[Feature, list[tuple[Corner, Corner]]]:
        """Each move as the corners that it goes from and to."""
        return {
            feature: [((pins[start],), () if end is None else (pins[end],)) for start, end in moves]
            for (feature, moves), pins in zip(
                self.moves.items(), self.pins_of.values(), strict=True
            )
        }

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """One signed sum per term and combination of moves, in that order."""
        return [
            _contrast(moves)
            for term in self.terms
            for moves in itertools.product(*(self.numbered_moves[feature] for feature in term))
        ]

    @cached_property
    def spans(self) -> list[slice]:
        """Each term's contrasts."""
        counts = (math.prod(len(self.moves[feature]) for feature in term) for term in self.terms)
        return [slice(*b) for b in itertools.pairwise(itertools.accumulate(counts, initial=0))]

    @cached_property
    def corners(self) -> dict[Corner, list[tuple[int, int]]]:
        """For each corner, the contrasts that it enters, and with which sign."""
        uses: dict[Corner, list[tuple[int, int]]] = {}
        for index, contrast in enumerate(self.contrasts):
            for corner, sign in contrast:
                uses.setdefault(corner, []).append((index, sign))
        return uses

    def no_pins(self, n_rows: int) -> Array:
        """Return an array for the grid point of each pin in each row, where none moves yet."""
        return np.full((len(self.pinned_features), n_rows), STAYS, np.int16)


def _contrast(moves: Sequence[tuple[Corner, Corner]]) -> Contrast:
    contrast: Contrast = [((), 1)]
    for start, end in moves:
        contrast = [
            (tuple(sorted(corner + pin)), sign * factor)
            for corner, sign in contrast
            for pin, factor in ((start, -1), (end, 1))
        ]
    return contrast


def features_of(terms: Sequence[Term]) -> list[Feature]:
    return list(dict.fromkeys(feature for term in terms for feature in term))


class Engine(Protocol):
    def local_effects(
        self, rows: Rows, plan: Plan, pins: Array, with_predictions: bool
    ) -> tuple[Array, Array | None]:
        """Return the contrasts (contrasts, rows, outputs) and, if asked for, the predictions."""
