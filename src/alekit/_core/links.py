"""Which differences between a feature's values are measured, and on which rows.

A *node* is a value that gets an effect: a grid point or, after them all, the missing value. A
*link* joins two nodes, and its *step* is the mean change in prediction from the first to the
second. A *cell* holds rows: a bin, a level or, last, the rows that lack a value.

A *pin* puts each row at a grid point that depends on its cell. A *move* goes from one pin to
another, or to the row's own value, and the change in prediction is the row's *local effect*.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from alekit._core.arrays import Array, running_sum

LEFT_OUT = -1  # in place of a cell: the row takes no part. Tables by cell end with its entry.
STAYS = -2  # in place of a grid point: the pin leaves the row as it is
NO_LINK = -1
MOST_PINS = 4

Move = tuple[int, int | None]  # from this pin to that one, or to the row's own value


@dataclass(frozen=True, eq=False)
class Links:
    ends: Array  # (2, links): from and to which node. Links to the missing value come last.
    n_between_points: int
    moves: tuple[Move, ...]
    targets: Array  # (pins, cells): the grid point, or STAYS
    measured: Array  # (moves, cells): the link, or NO_LINK
    signs: Array  # (moves, cells): -1 where the move runs against its link
    weights: Array | None = None  # of the links between points, unless they form a chain

    @property
    def count(self) -> int:
        return int(self.ends.shape[1])

    @classmethod
    @lru_cache(maxsize=64)
    def of_bins(cls, n_bins: int, near_missing: tuple[int, ...] | None = None) -> "Links":
        """Rows move across their bin, and those without a value from the points `near_missing`."""
        bins, extra = np.arange(n_bins), () if near_missing is None else near_missing
        n_cells, n_moves = n_bins + (near_missing is not None), max(len(extra), 1)
        targets = np.full((n_moves + 1, n_cells + 1), STAYS, np.int16)
        measured = np.full((n_moves, n_cells + 1), NO_LINK)
        targets[:2, :n_bins], measured[0, :n_bins] = (bins, bins + 1), bins
        moves: tuple[Move, ...] = ((0, 1), *((pin, None) for pin in range(2, n_moves + 1)))
        for index, point in enumerate(extra):
            targets[moves[index][0], n_bins], measured[index, n_bins] = point, n_bins + index
        ends = _with_missing(np.array([bins, bins + 1]), extra, n_bins + 1)
        return cls(ends, n_bins, moves, targets, measured, np.ones_like(measured))

    @classmethod
    def of_chain(cls, n_levels: int, both: bool, near_missing: Array | None = None) -> "Links":
        """Rows move from the level below, and with `both` also from the level above."""
        lower = np.arange(max(n_levels - 1, 0))
        ends = np.array([lower, lower + 1])
        takes_part = np.array([np.full(len(lower), both), np.ones(len(lower), bool)])
        return cls.of_levels(n_levels, ends, takes_part, near_missing)

    @classmethod
    def of_levels(
        cls,
        n_levels: int,
        ends: Array,
        takes_part: Array,
        near_missing: Array | None = None,
        weights: Array | None = None,
    ) -> "Links":
        """`takes_part` is shaped like `ends`, and says whose rows move to the link's other end."""
        extra, n_between = () if near_missing is None else near_missing, ends.shape[1]
        ends = _with_missing(ends, extra, n_levels)
        side, link = np.nonzero(np.hstack([takes_part, np.tile([[False], [True]], len(extra))]))
        order = np.argsort(2 * ends[side, link] - side, kind="stable")
        side, link = side[order], link[order]
        cell = ends[side, link]
        pin = np.arange(len(cell)) - np.searchsorted(cell, cell)
        shape = pin.max(initial=-1) + 1, n_levels + (near_missing is not None) + 1
        targets, measured = np.full(shape, STAYS, np.int16), np.full(shape, NO_LINK)
        signs = np.ones(shape, np.int8)
        targets[pin, cell], measured[pin, cell] = ends[1 - side, link], link
        signs[pin, cell] = 2 * side - 1
        moves = tuple((index, None) for index in range(shape[0]))
        return cls(ends, n_between, moves, targets, measured, signs, weights)

    def accumulate(self, steps: Array, axis: int, n_points: int) -> Array:
        """Turn steps along `axis` into values at the nodes, up to a constant."""
        if self.weights is None and self.count == self.n_between_points:
            return running_sum(steps, axis)
        between, to_missing = np.split(steps, [self.n_between_points], axis)
        if self.weights is None:
            values = running_sum(between, axis)
        else:
            values = self._least_squares(between, axis, n_points)
        if self.count == self.n_between_points:
            return values
        estimates = values.take(self.ends[0, self.n_between_points :], axis) + to_missing
        return np.concatenate([values, estimates.mean(axis, keepdims=True)], axis)

    def differences(self, values: Array, axis: int) -> Array:
        result: Array = values.take(self.ends[1], axis) - values.take(self.ends[0], axis)
        return result

    def rows_per_link(self, occupancy: Array, axis: int) -> Array:
        """Turn rows per cell along `axis` into the rows that measure each link."""
        if self.moves == ((0, 1),) and self.count == self.n_between_points:
            return occupancy  # each bin is one link
        cells, is_used = self._measuring_cells
        shape = (-1, *[1] * (occupancy.ndim - axis - 1))
        first, second = (occupancy.take(cells[k], axis) * is_used[k].reshape(shape) for k in (0, 1))
        result: Array = first + second
        return result

    @cached_property
    def _measuring_cells(self) -> tuple[Array, Array]:
        move, cell = np.nonzero(self.measured != NO_LINK)
        cells = np.full((2, self.count), LEFT_OUT)
        cells[(self.signs[move, cell] > 0).astype(int), self.measured[move, cell]] = cell
        return cells, cells != LEFT_OUT

    def _least_squares(self, steps: Array, axis: int, n_points: int) -> Array:
        pull, free, factors = self._normal_equations
        flat = np.moveaxis(steps, axis, 0)
        values = np.zeros((n_points, *flat.shape[1:]))
        if len(free):
            solved = factors.solve(pull @ flat.reshape(len(flat), -1))
            values[free] = solved.reshape(len(free), *flat.shape[1:])
        return np.moveaxis(values, 0, axis)

    @cached_property
    def _normal_equations(self) -> tuple[Any, Array, Any]:
        """The weighted graph Laplacian, factorised, with one linked point held at 0."""
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import splu

        assert self.weights is not None
        ends, n_links = self.ends[:, : self.n_between_points], self.n_between_points
        if not n_links:
            return None, ends[0], None
        linked, column = np.unique(ends.ravel(), return_inverse=True)
        entries = np.repeat([-1.0, 1.0], n_links), (np.tile(np.arange(n_links), 2), column)
        incidence = csc_array(entries)[:, 1:]
        pull = (incidence.T * (self.weights / self.weights.max())).tocsr()
        return pull, linked[1:], splu((pull @ incidence).tocsc(), "MMD_AT_PLUS_A")

    def __getstate__(self) -> dict[str, Any]:
        # A factorisation cannot be pickled, so a worker makes its own.
        return {key: value for key, value in vars(self).items() if key != "_normal_equations"}


def _with_missing(ends: Array, near_missing: Any, missing_node: int) -> Array:
    extra = np.array([near_missing, [missing_node] * len(near_missing)], np.intp)
    return np.hstack([ends.astype(np.intp), extra])
