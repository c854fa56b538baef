"""Predict one feature from the others: linear terms, splines and products, sparingly fitted.

The model is fitted in sample, and what it overfits would leak the real feature into its null
draws and cost power. So terms that clearly matter go unpenalised, and one ridge penalty, chosen
by marginal likelihood, shrinks all the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array
from alekit._data.column import Column

_LEVELS_CODED = 30
_SPLINE_KNOTS = 4
_UNSCREENED_TERMS = 200
_MOST_CLEAR_TERMS = 40
_FALSE_SELECTION = 0.2


@dataclass(frozen=True)
class Encoder:
    """Turns one variable into linear columns, and a number also into curved ones."""

    values: Array  # floats with NaN
    levels: Array | None
    knots: Array
    centre: float
    has_missing: bool

    @classmethod
    def of(cls, column: Column, numeric: bool) -> "Encoder":
        values = column.floats()
        known = values[~np.isnan(values)]
        if not numeric or not len(known):
            levels, counts = np.unique(known, return_counts=True)
            common = levels[np.argsort(-counts, kind="stable")[:_LEVELS_CODED]]
            common = common[1:] if len(levels) == 2 else common
            return cls(values, common, known[:0], 0.0, len(known) < len(values))
        knots = np.unique(np.quantile(known, np.linspace(0, 1, _SPLINE_KNOTS)))
        return cls(values, None, knots, float(known.mean()), len(known) < len(values))

    def __call__(self, rows: Array) -> tuple[Array, Array]:
        from scipy.interpolate import BSpline

        values = self.values[rows]
        missing, curved = np.isnan(values), np.empty((len(rows), 0))
        flags = [missing] if self.has_missing else []
        if self.levels is not None:
            return np.column_stack([values[:, None] == self.levels, *flags]).astype(float), curved
        values = np.where(missing, self.centre, values)
        if len(self.knots) > 1:
            knots = np.pad(self.knots, 3, "edge")
            splines = BSpline.design_matrix(values.clip(knots[0], knots[-1]), knots, 3).toarray()
            curved = np.column_stack([(values - self.centre) ** 2, splines])
        return np.column_stack([values - self.centre, *flags]), curved


@dataclass(frozen=True)
class Basis:
    """Standardised terms, each divided by the root of its ridge penalty."""

    encoders: Sequence[Encoder]
    centres: Array  # of the linear columns
    curved_kept: Array
    factors: tuple[Array, Array]  # the linear columns of each product
    mean: Array
    weight: Array

    @classmethod
    def fitted(
        cls, encoders: Sequence[Encoder], rows: Array, target: Array, clear_penalty: float
    ) -> "Basis":
        """Choose terms and penalties for predicting the centred `target` (rows, columns)."""
        linear, curved, owner = _encoded(encoders, rows)
        centres = linear.mean(0)
        linear -= centres
        first, second = np.nonzero(owner[:, None] < owner)
        kept = np.arange(curved.shape[1])
        screened = len(first) + len(kept) > _UNSCREENED_TERMS
        if screened:
            kept, first, second = _screen(linear, curved, first, second, target)
        terms = np.hstack([linear, curved[:, kept], linear[:, first] * linear[:, second]])
        mean, inverse_sd = terms.mean(0), _inverse(terms.std(0))
        terms = (terms - mean) * inverse_sd

        n_candidates = linear.shape[1] * (linear.shape[1] + 1) // 2 + curved.shape[1]
        clear, rest, residual = _select_clear(terms, target, n_candidates)
        # Terms that won a screening would flatter the ridge, so they count only if clear.
        shrunk = np.arange(linear.shape[1] if screened else terms.shape[1])
        root_penalty = np.full(terms.shape[1], np.inf)
        root_penalty[shrunk] = _ridge_penalty(rest[:, shrunk], residual, len(clear)) ** 0.5
        root_penalty[clear] = clear_penalty**0.5
        return cls(encoders, centres, kept, (first, second), mean, inverse_sd / root_penalty)

    def __call__(self, rows: Array) -> Array:
        linear, curved, _ = _encoded(self.encoders, rows)
        linear -= self.centres
        products = linear[:, self.factors[0]] * linear[:, self.factors[1]]
        terms = (
            np.hstack([linear, curved[:, self.curved_kept], products]) - self.mean
        ) * self.weight
        return np.compress(self.weight > 0, terms, axis=1)


def _encoded(encoders: Sequence[Encoder], rows: Array) -> tuple[Array, Array, Array]:
    parts = [encoder(rows) for encoder in encoders] or [(np.empty((len(rows), 0)),) * 2]
    owner = np.repeat(np.arange(len(parts)), [linear.shape[1] for linear, _ in parts])
    return np.hstack([p[0] for p in parts]), np.hstack([p[1] for p in parts]), owner


def _inverse(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-150)


def _screen(
    linear: Array, curved: Array, first: Array, second: Array, target: Array
) -> tuple[Array, Array, Array]:
    """Keep the curved terms and products that best match what clear linear terms leave."""
    unit = linear * _inverse(linear.std(0))
    _, _, residual = _select_clear(unit, target, linear.shape[1])
    unit_curved = (curved - curved.mean(0)) * _inverse(curved.std(0))
    curved_scores = ((unit_curved.T @ residual) ** 2).sum(1)
    matches = sum(((unit * column[:, None]).T @ unit) ** 2 for column in residual.T)
    product_scores = (matches * _inverse((unit**2).T @ unit**2))[first, second]
    kept, products = (
        np.argsort(-scores, kind="stable")[: _UNSCREENED_TERMS // 2]
        for scores in (curved_scores, product_scores)
    )
    return kept, first[products], second[products]


def _select_clear(terms: Array, target: Array, n_candidates: int) -> tuple[list[int], Array, Array]:
    """Add terms one by one while the best is beyond chance.

    Return them, and the terms and the target with them projected out.
    """
    from scipy.special import chdtri

    n_rows, rest, residual = len(terms), terms.copy(), target.copy()
    freedom = max(target.shape[1] - 1, 1)
    threshold = chdtri(freedom, _FALSE_SELECTION / max(n_candidates, 1)) / freedom
    clear: list[int] = []
    while terms.shape[1] and len(clear) < min(_MOST_CLEAR_TERMS, n_rows // 4):
        norms, total = np.einsum("ij,ij->j", rest, rest), (residual**2).sum()
        gains = ((rest.T @ residual) ** 2).sum(1) * _inverse(
            np.where(norms > 1e-8 * n_rows, norms, 0)
        )
        best = int(gains.argmax())
        noise = max(total - gains[best], 1e-12 * (target**2).sum()) / (n_rows - len(clear) - 2)
        if gains[best] <= threshold * noise:
            break
        clear.append(best)
        direction = rest[:, best] / np.sqrt(norms[best])
        rest -= np.outer(direction, direction @ rest)
        residual -= np.outer(direction, direction @ residual)
    return clear, rest, residual


def _ridge_penalty(terms: Array, target: Array, n_clear: int) -> float:
    """Return the penalty with the highest marginal likelihood; infinity if no term helps."""
    total = (target**2).sum()
    if not terms.shape[1] or total < 1e-20:
        return np.inf
    strengths, directions = np.linalg.eigh(terms.T @ terms)
    strengths = np.maximum(strengths, 0)
    matches = ((directions.T @ (terms.T @ target)) ** 2).sum(1)
    penalties = np.append(np.inf, len(terms) * np.logspace(3, -3, 25))
    left = total - (matches / (strengths + penalties[:, None])).sum(1)
    fit = (len(terms) - n_clear - 1) * np.log(np.maximum(left, 1e-12 * total))
    return float(penalties[np.argmin(fit + np.log1p(strengths / penalties[:, None]).sum(1))])
