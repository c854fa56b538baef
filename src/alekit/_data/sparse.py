"""A SciPy sparse matrix as a table. An entry that it leaves out is 0."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from alekit._core.arrays import Array
from alekit._data.table import Table, Variant


class SparseTable(Table):
    """Never stores a new 0, which XGBoost would tell from an entry that is left out."""

    library = "pandas"

    def __init__(self, native: Any) -> None:
        super().__init__(native.tocsr(), [f"x{j}" for j in range(native.shape[1])])

    def __len__(self) -> int:
        return int(self.native.shape[0])

    @cached_property
    def _by_column(self) -> Any:
        return self.native.tocsc()

    def values(self, position: int) -> Any:
        return self._by_column[:, position : position + 1].toarray().ravel()

    cells = values

    def make_cells(self, position: int, values: Any) -> Any:
        return np.asarray(values).astype(self.native.dtype)

    def floats(self) -> Array:
        return np.asarray(self.native.toarray(), float)

    def take(self, rows: slice | Array) -> Self:
        return type(self)(self.native[rows])

    def stack(self, variants: Sequence[Variant]) -> Any:
        entries = self.native.tocoo()
        pieces = []
        for number, variant in enumerate(variants):
            kept, start = np.ones(entries.nnz, bool), number * len(self)
            for position, (cells, index) in variant.items():
                kept &= (entries.col != position) | (index[entries.row] < 0)
                moved = np.asarray(cells).take(index, mode="clip")
                rows = np.flatnonzero((index >= 0) & (moved != 0))
                pieces.append((moved[rows], rows + start, np.full(len(rows), position)))
            pieces.append((entries.data[kept], entries.row[kept] + start, entries.col[kept]))
        data, rows, columns = map(np.concatenate, zip(*pieces, strict=True))
        places = rows.astype(np.int32), columns.astype(np.int32)
        shape = len(variants) * len(self), len(self.labels)
        return type(self.native)((data, places), shape, self.native.dtype)

    def with_floats(self, position: int, values: Array, label: Any = None) -> Self:
        column = type(self.native)(values[:, None])
        parts = self.native[:, :position], column, self.native[:, position + 1 :]
        return type(self)(sparse.hstack(parts, format="csr"))

    def select(self, positions: Sequence[int]) -> Self:
        return type(self)(self.native[:, list(positions)])
