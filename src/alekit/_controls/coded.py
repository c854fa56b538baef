"""A feature as the numbers from which controls and tested columns are built."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.binning import Binning
from alekit._data.rows import Rows

_SPLINE_KNOTS = np.linspace(0.05, 0.95, 5)
FEWEST_AT_LEVEL = 5
_FAR_DEVIATIONS = 6


@dataclass(frozen=True, eq=False)
class Coded:
    name: str
    ordered: bool
    # In order, the place among the distinct values, and -1 if missing. Else the commonest level
    # is 0, and being missing is a level.
    codes: Array
    numbers: Array  # NaN if missing

    @classmethod
    def of(cls, name: str, numbers: Array, ordered: bool) -> "Coded":
        if ordered:
            return cls(name, True, pd.factorize(numbers, sort=True)[0], numbers)
        codes = pd.factorize(numbers, use_na_sentinel=False)[0]
        places = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        return cls(name, False, places[codes], numbers)

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0])

    @cached_property
    def missing(self) -> list[Array]:
        """The flag of a missing value in order, if there is one."""
        return [(self.codes < 0) * 1.0] if self.codes.min() < 0 else []

    @cached_property
    def rank(self) -> Array:
        """Mid-ranks from 0 to 1; a missing value is in the middle."""
        result: Array = np.append(self._middles, 0.5)[self.codes]
        return result

    @cached_property
    def _middles(self) -> Array:
        result: Array = (np.cumsum(self.counts) - self.counts / 2) / max(self.counts.sum(), 1)
        return result

    @cached_property
    def value(self) -> Array:
        """Standardised; a missing value is at the mean."""
        known = self.numbers[self.codes >= 0]
        if not len(known):
            return np.zeros(len(self.codes))
        result: Array = np.nan_to_num((self.numbers - known.mean()) / (known.std() or 1))
        return result

    @cached_property
    def score(self) -> Array:
        from scipy.special import ndtri

        result: Array = ndtri(self.rank)
        return result

    @property
    def square(self) -> Array:
        result: Array = (self.rank - 0.5) ** 2
        return result

    def spline(self) -> list[Array]:
        """Return the ranks and the three curved columns of their natural cubic spline."""
        cubes = np.maximum(self.rank - _SPLINE_KNOTS[:, None], 0)
        cubes *= cubes * cubes
        slopes = (cubes[:-1] - cubes[-1]) / (_SPLINE_KNOTS[-1] - _SPLINE_KNOTS[:-1, None])
        return [self.rank, *(slopes[:-1] - slopes[-1])]

    def stretches(self, count: int) -> Array:
        """Return each row's bin among so many of equal rank."""
        return (self.rank * count).astype(np.intp)

    def knots(self, most: int) -> Array:
        """Return ranks that cut the rows evenly, and that some rows exceed."""
        distinct = self._middles
        if len(distinct) <= most + 1:
            return distinct[:-1]
        places = distinct.searchsorted(np.arange(1, most + 1) / (most + 1), "right") - 1
        return distinct.take(np.unique(places.clip(0, len(distinct) - 2)))

    def hinge(self, knot: float) -> Array:
        """Return the line from the rank `knot` on."""
        line = self.line
        result: Array = np.maximum(
            line - line[((self.rank == knot) & (self.codes >= 0)).argmax()], 0
        )
        return result

    @cached_property
    def line(self) -> Array:
        """The values, unless a few of them dominate."""
        return self.value if np.abs(self.value).max() < _FAR_DEVIATIONS else self.score

    def indicators(self, most: int, fewest_rows: int = FEWEST_AT_LEVEL) -> list[Array]:
        """Return flags of the commonest levels. Rare ones share what the flags leave."""
        count = min(most, max(int(np.count_nonzero(self.counts >= fewest_rows)), 1))
        return [(self.codes == code) * 1.0 for code in range(count)]


def coded_inputs(binning: Binning, rows: Rows, also: list[str]) -> dict[str, Coded]:
    """Return the model's inputs and the variables named in `also`."""
    found = {}
    for name in dict.fromkeys([*binning.inputs, *also]):
        variable = binning.variables[name]
        try:
            column = variable.read(rows.table)
        except TypeError:  # neither numbers nor levels
            continue
        found[name] = Coded.of(name, column.floats(), not binning.has_no_order(name, column.coding))
    return found
