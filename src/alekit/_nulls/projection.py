"""Null draws for least squares without refits (Frisch-Waugh-Lovell).

With the other columns projected out of y and of the drawn columns, a small regression of one on
the other gives the coefficients that a full refit would.
"""

from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array
from alekit._data.feature import Feature
from alekit._refits.least_squares import RANK_TOLERANCE, Basis, LinearFit, unit_columns


@dataclass(frozen=True)
class Projection:
    root_weights: Array  # (rows, 1)
    others: Basis
    residuals: Array  # of y on them
    # For a feature: its columns of the design, in each row and at each grid point.
    own: Array | None = None
    at_points: Array | None = None

    @classmethod
    def beside(cls, fit: LinearFit) -> "Projection":
        """Return the projection for a column that is added to all the model's."""
        return cls(fit.root_weights, fit.basis, fit.basis.residuals(fit.y * fit.root_weights))

    @classmethod
    def instead_of(cls, fit: LinearFit, feature: Feature) -> "Projection | None":
        """Return the projection for a feature, if it has columns that depend on nothing else."""
        if feature.grid.n_points < 2 or not len(owned := fit.owned.get(feature, np.empty(0))):
            return None
        others = Basis.of(np.delete(fit.design, owned, 1) * fit.root_weights)
        columns = fit.design[:, owned], fit.at_points[: feature.grid.n_points, owned]
        return cls(fit.root_weights, others, others.residuals(fit.y * fit.root_weights), *columns)

    def values(self, columns: Array, at_points: Array) -> Array | None:
        """Return the refitted term at the grid points, or None if the data do not determine it."""
        unit, lengths = unit_columns(columns * self.root_weights)
        unit = self.others.residuals(unit)
        points = (at_points - at_points[0]) / lengths
        if unit.shape[1] == 1:
            left = float(unit[:, 0] @ unit[:, 0])
            return points @ (unit.T @ self.residuals) / left if left > RANK_TOLERANCE else None
        vectors, strengths, directions = np.linalg.svd(unit, full_matrices=False)
        known, along = strengths > RANK_TOLERANCE, points @ directions.T
        if np.abs(along[:, ~known]).max(initial=0) > 1e-6 * np.abs(along).max(initial=0):
            return None
        result: Array = along[:, known] / strengths[known] @ (vectors[:, known].T @ self.residuals)
        return result
