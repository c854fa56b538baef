"""Recognise a least-squares fit, whose refits are then a few matrix products."""

from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array
from alekit._data.feature import Feature
from alekit._engines.predict import predict_all
from alekit._measure.measure import straight_model
from alekit._measure.question import Question
from alekit._models.adapter import LeastSquares
from alekit._refits.refitter import Refitter

RANK_TOLERANCE = 1e-9
_MOST_DESIGN_CELLS = 50_000_000


def unit_columns(matrix: Array) -> tuple[Array, Array]:
    """Return the columns at length 1, and their lengths."""
    lengths = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    lengths[lengths == 0] = 1
    return matrix / lengths, lengths


@dataclass(frozen=True)
class Basis:
    """Of a weighted design's columns."""

    span: Array  # (rows, rank), orthonormal
    to_slopes: Array  # from coordinates in `span` to coefficients
    unknown: Array  # (columns, any): changes of the coefficients that change no prediction

    @classmethod
    def of(cls, weighted: Array) -> "Basis":
        unit, lengths = unit_columns(weighted)
        span, strengths, directions = np.linalg.svd(unit, full_matrices=False)
        known, directions = strengths > RANK_TOLERANCE, directions.T / lengths[:, None]
        return cls(span[:, known], directions[:, known] / strengths[known], directions[:, ~known])

    def condition_of_slopes(self) -> float:
        """Return the condition number of the centred design, if its first column is constant."""
        strengths = np.linalg.svd(self.to_slopes[1:], compute_uv=False)[: self.span.shape[1] - 1]
        return float(strengths[0] / strengths[-1]) if len(strengths) else 1.0

    def residuals(self, target: Array) -> Array:
        result: Array = target - self.span @ (self.span.T @ target)
        return result


@dataclass(frozen=True)
class LinearFit:
    """A model shown to be the least-squares fit of y on its design."""

    model: LeastSquares
    design: Array
    at_points: Array  # the design at the grid points
    owned: dict[Feature, Array]  # the columns of each feature that has a term to itself
    y: Array
    root_weights: Array  # (rows, 1)
    basis: Basis

    @classmethod
    def of(cls, refitter: Refitter, question: Question) -> "LinearFit | None":
        setup = refitter.setup
        predictor, rows = setup.predictor, setup.rows
        model, y = predictor.adapter._least_squares(rows.weights), predictor.observed(rows)
        others = refitter.user_fit, setup.train, rows.exposure
        if model is None or y is None or any(other is not None for other in others):
            return None
        straight = straight_model(setup, question)
        if straight is None or straight.columns.at_points[0].size * len(rows) > _MOST_DESIGN_CELLS:
            return None
        plan = question.plan(question.terms)
        layout = straight.columns.layout(rows.table, plan, plan.no_pins(0))
        design, at_points = (
            np.column_stack([np.ones((len(matrix), int(model.adds_intercept))), matrix])
            for matrix in (layout.matrix, layout.at_points)
        )
        if not np.isfinite(design).all() or not np.isfinite(y).all():
            return None
        owned = {
            feature: np.flatnonzero(layout.owners == index) + model.adds_intercept
            for index, feature in enumerate(plan.features)
            if straight.has_term(feature)
        }
        roots = np.sqrt(np.ones(len(rows)) if model.weights is None else model.weights)[:, None]
        basis, residuals = Basis.of(design * roots), (y - predict_all(predictor, rows)) * roots
        # An iterative solver that stopped short would do so again in real refits.
        gap = np.abs(residuals - basis.residuals(y * roots)).max()
        agrees = gap <= 1e-8 * np.abs(y * roots).max()
        return cls(model, design, at_points, owned, y, roots, basis) if agrees else None
