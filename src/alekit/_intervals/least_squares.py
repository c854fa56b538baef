"""Bootstrap replicates of least squares without refits: each is the same fit, reweighted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._core.estimate import Numbers
from alekit._core.sums import Weighting, sum_additive
from alekit._data.containers import as_table
from alekit._data.rows import Rows
from alekit._intervals.replicate import Replicate, Replicator
from alekit._measure.measure import estimate_term
from alekit._measure.scores import errors
from alekit._refits.least_squares import LinearFit
from alekit._support.threads import silenced, thread_count, thread_map

_FEWEST_REPLICATES = 10
_COUNTS_AT_ONCE, _REPLICATES_AT_ONCE = 2**21, 250
# A resample that keeps less of some direction of the design is left to a real refit.
_LEAST_PIVOT = 1e-3
# From 1e6 on scikit-learn drops directions, which a resample may or may not reach.
_WORST_CONDITION = 1e5
_AGREEMENT = 1e-7


def reweighted_replicates(replicator: Replicator, total: int) -> Iterator[tuple[int, Replicate]]:
    """Yield the replicates that need no refit, once a real one has shown that they are the same."""
    refitter, question = replicator.refitter, replicator.question
    if (
        total < _FEWEST_REPLICATES
        or question.kind != "effects"
        or refitter.setup.engine == "predict"
    ):
        return
    with silenced():
        fit = LinearFit.of(refitter, question)
        if fit is None or not fit.model.keeps_design or len(fit.owned) < len(question.terms):
            return
        if fit.model.adds_intercept and fit.basis.condition_of_slopes() > _WORST_CONDITION:
            return
        quick = _Reweighting(replicator, fit)
        if not quick.is_like_a_refit():
            return
        n_threads = thread_count(refitter.setup.n_jobs)
        batches = spans(total, min(_COUNTS_AT_ONCE // len(fit.y), _REPLICATES_AT_ONCE))
        for turn in spans(len(batches), n_threads):
            for found in thread_map(quick.replicates, batches[turn], n_threads):
                yield from found.items()


@dataclass(frozen=True)
class _Reweighting:
    replicator: Replicator
    fit: LinearFit

    def is_like_a_refit(self) -> bool:
        if not (found := self.replicates(slice(0, _FEWEST_REPLICATES))):
            return False
        number = min(found)
        try:
            pairs = zip(_arrays(found[number]), _arrays(self.replicator(number)), strict=True)
            return all(
                np.allclose(own, real, 0, _AGREEMENT * np.nanmax(np.abs(real), initial=0), True)
                for own, real in pairs
            )
        except Exception:  # the real refits will tell why
            return False

    def replicates(self, numbers: slice) -> dict[int, Replicate]:
        times = {
            number: self.replicator.draw(number, self._bare_rows)[0].times
            for number in range(numbers.start, numbers.stop)
        }
        fits = {n: found for n, own in times.items() if (found := self._slopes(own)) is not None}
        if not fits:
            return {}
        terms = self._curves(np.array([times[n] for n in fits]), np.array([*fits.values()]))
        sizes = (np.nanmax(np.abs(term.values.reshape(len(fits), -1)), 1) for term in terms)
        is_plausible = np.max([*sizes], 0) <= self.replicator.refitter.largest_plausible
        return {
            number: Replicate(
                [Numbers(values[at : at + 1], rest[at : at + 1]) for values, rest in terms],
                self._scores(times[number], slopes),
                self._coefficients(times[number], slopes),
            )
            for at, (number, slopes) in enumerate(fits.items())
            if is_plausible[at]
        }

    @cached_property
    def _bare_rows(self) -> Rows:
        rows = self.replicator.refitter.setup.rows
        return replace(rows, table=as_table(np.empty((len(rows), 0))), y=None)

    @cached_property
    def _span_and_target(self) -> Array:
        both = np.hstack([self.fit.basis.span, self.fit.y * self.fit.root_weights])
        return np.ascontiguousarray(both)

    def _slopes(self, times: Array) -> Array | None:
        basis, drawn = self.fit.basis, np.flatnonzero(times > 0)
        rows, rank = self._span_and_target.take(drawn, 0), basis.span.shape[1]
        rows *= np.sqrt(times[drawn])[:, None]
        products = rows.T @ rows
        try:
            if np.linalg.cholesky(products[:rank, :rank]).diagonal().min() < _LEAST_PIVOT:
                return None
        except np.linalg.LinAlgError:
            return None
        slopes: Array = basis.to_slopes @ np.linalg.solve(
            products[:rank, :rank], products[:rank, rank:]
        )
        if basis.unknown.size:
            # Of equally good coefficients, the libraries take the shortest, their intercept aside.
            own = slice(int(self.fit.model.adds_intercept), None)
            slopes -= basis.unknown @ np.linalg.lstsq(basis.unknown[own], slopes[own])[0]
        return slopes

    def _curves(self, times: Array, slopes: Array) -> list[Numbers]:
        question, refitter = self.replicator.question, self.replicator.refitter
        rows = refitter.setup.rows
        times = times.astype(np.min_scalar_type(times.max())) if times.dtype.kind == "i" else times
        weighting = Weighting(rows.weights, np.ascontiguousarray(times.T))
        groups = [(own, weighting.take(own)) for own in question.members(rows, slice(None))]
        found = []
        for term in question.terms:
            [feature], owned = term, self.fit.owned[term[0]]
            values = self.fit.at_points[: feature.grid.n_points, owned] @ slopes[:, owned]
            # The data's own place comes first, and is not used.
            values, cells = np.concatenate([values[:1], values]), rows.positions(feature)
            sums = [
                sum_additive(grid, cells[members], values, own)
                for [grid], (members, own) in zip(question.grids(term), groups, strict=True)
            ]
            found.append(estimate_term(question, term, sums, refitter.yardstick).replicates)
        return [numbers for numbers in found if numbers is not None]

    def _scores(self, times: Array, slopes: Array) -> dict[str, float]:
        weights = self._bare_rows.weights
        weights = np.ones(len(times)) if weights is None else weights
        if len(unseen := np.flatnonzero((times == 0) & (weights > 0))) < 2:
            return {}
        predictions = (self.fit.design @ slopes).take(unseen, 0)
        return errors(self.fit.y.take(unseen, 0), predictions, weights[unseen])

    @cached_property
    def _standardised(self) -> tuple[Array, Array]:
        """The columns that a refit would standardise anew, and their values and squares."""
        design = self.fit.design
        found = np.isclose(design.mean(0), 0) & np.isclose(design.std(0), 1)
        found &= self.fit.model.standardises
        return found, np.hstack([design[:, found], design[:, found] ** 2])

    @cached_property
    def _names(self) -> list[str]:
        return list(self.replicator.refitter.setup.predictor.adapter.coefficients())

    def _coefficients(self, times: Array, slopes: Array) -> dict[str, float]:
        columns, powers = self._standardised
        if columns.any():
            mean, square = np.split((times / times.sum()) @ powers, 2)
            slopes = slopes.copy()
            slopes[0] += mean @ slopes[columns]
            slopes[columns] *= np.sqrt(square - mean**2)[:, None]
        return dict(zip(self._names, slopes.T.ravel().tolist(), strict=False))


def _arrays(replicate: Replicate) -> list[Array]:
    curves = np.concatenate([term.values.ravel() for term in replicate.terms])
    numbers = (replicate.scores, replicate.coefficients)
    return [curves, *(np.array([*own.values()]) for own in numbers)]
