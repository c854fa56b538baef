"""What every kind of null provides."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import estimate
from alekit._core.grid import Grid
from alekit._core.sums import Weighting, sum_additive
from alekit._data.feature import Feature
from alekit._data.groups import Groups
from alekit._data.rows import Rows
from alekit._measure.question import Question
from alekit._refits.refitter import Refitter
from alekit._results.null import Draws


class Null(Protocol):
    """Makes a term useless. Terms with the same key share their draws."""

    @property
    def is_projected(self) -> bool:
        """Whether draws need no refit."""

    def described(self, draws: Draws) -> Draws:
        """Return the record with each term's key, and with what else this null has to tell."""

    def draw(self, key: str, number: int) -> Array:
        """Return one draw's sizes: (groups, outputs, SIZES)."""

    def check(self, draws: Draws) -> None:
        """Raise if the finished draws cannot be trusted."""


def refitted_sizes(
    refitter: Refitter,
    changed: Sequence[Rows],
    feature: Feature,
    groups: Groups | None,
    rng: np.random.Generator,
) -> Array:
    """`changed` holds the rows to fit and, if they are others, the rows to measure."""
    rows = changed[-1]
    question = Question.of(refitter.setup.on(rows).features, "effects", [(feature,)], groups)
    [found] = refitter.estimates(refitter.refit(changed[0], rng), rows, question)
    return found.numbers.sizes


def projected_sizes(refitter: Refitter, grid: Grid, positions: Array, values: Array) -> Array:
    """Return the sizes of a term that adds `values` to every row alike."""
    sums = sum_additive(grid, positions, values, Weighting(refitter.setup.rows.weights))
    return estimate([grid], sums, refitter.yardstick.scales).sizes
