"""What an engine is asked for: signed sums of predictions at the corners of each row's cell."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from alekit._core.arrays import Array
from alekit._core.grid import OWN, Move
from alekit._data.feature import Feature
from alekit._data.table import Table

Term = tuple[Feature, ...]
# A pin is 2 * (index of a feature) + (DOWN or UP). A corner is the row with these pins applied.
Corner = tuple[int, ...]
Contrast = list[tuple[Corner, int]]
# Is told how much work, in rows times terms, has just been done.
Tick = Callable[[float], None]


@dataclass(frozen=True)
class Plan:
    features: Sequence[Feature]
    terms: Sequence[Term]
    # Overrides each feature's own moves.
    move: Move | None = None

    def moves(self, term: Term) -> list[tuple[Move, ...]]:
        each = (feature.grid.moves if self.move is None else [self.move] for feature in term)
        return list(itertools.product(*each))

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """One signed sum per term and combination of moves, in that order."""
        index = {feature: i for i, feature in enumerate(self.features)}
        return [
            _contrast([index[feature] for feature in term], moves)
            for term in self.terms
            for moves in self.moves(term)
        ]

    @cached_property
    def corners(self) -> dict[Corner, list[tuple[int, int]]]:
        """For each corner, the contrasts that it enters, and with which sign."""
        uses: dict[Corner, list[tuple[int, int]]] = {}
        for index, contrast in enumerate(self.contrasts):
            for corner, sign in contrast:
                uses.setdefault(corner, []).append((index, sign))
        return uses

    def pins(self, positions: Sequence[Array]) -> Array:
        """Return the grid point of each pin for each row; -1 where the row does not move."""
        return np.array(
            [
                side
                for f, at in zip(self.features, positions, strict=True)
                for side in f.grid.pins(at)
            ]
        )


def _contrast(features: list[int], moves: tuple[Move, ...]) -> Contrast:
    contrast = []
    for ends in itertools.product((0, 1), repeat=len(features)):
        sides = [move[end] for move, end in zip(moves, ends, strict=True)]
        pins = (2 * f + side for f, side in zip(features, sides, strict=True) if side != OWN)
        contrast.append((tuple(sorted(pins)), math.prod(2 * end - 1 for end in ends)))
    return contrast


def features_of(terms: Sequence[Term]) -> list[Feature]:
    return list(dict.fromkeys(feature for term in terms for feature in term))


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    def local_effects(
        self, block: Table, plan: Plan, pins: Array, with_predictions: bool
    ) -> tuple[Array, Array | None]:
        """Return the contrasts (contrasts, rows, outputs) and, if asked for, the predictions."""
