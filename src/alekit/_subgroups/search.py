"""Grow a small tree on local effects. Half of the rows choose a split, and the rest confirm it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alekit._core.arrays import Array, ratio
from alekit._core.grid import Grid
from alekit._data.column import Coding
from alekit._data.feature import Variable
from alekit._subgroups.rules import Condition, Rule, narrowed

_CUTS, _FEWEST_ROWS, _SMALLEST_SHARE, _STRETCHES = 48, 10, 0.03, 4
# On the rows that confirm, a split must remove this share of the variance, by this many errors.
_LEAST_GAIN, _LEAST_Z = 0.01, 3.0
# Its curves must differ by this share of the predictions' spread. Boosted noise is less.
_LEAST_SIZE = 0.08


@dataclass(frozen=True)
class Candidate:
    variable: Variable
    coding: Coding
    values: Array  # NaN where missing
    is_ordered: bool

    @cached_property
    def cuts(self) -> Array:
        return (
            _cuts(self.values)
            if self.is_ordered
            else np.unique(self.values[~np.isnan(self.values)])
        )

    @cached_property
    def cells(self) -> Array:
        return _cells(self.cuts, self.values)


def _cuts(values: Array) -> Array:
    known = np.sort(values[~np.isnan(values)])
    return np.unique(known[np.linspace(0, len(known) - 1, min(_CUTS, len(known))).astype(int)])


def _cells(cuts: Array, values: Array) -> Array:
    """The missing value's cell is the last."""
    return np.where(np.isnan(values), len(cuts) + 1, cuts.searchsorted(values))


@dataclass(frozen=True)
class Steps:
    """One entry for each local effect: its row, the link that it measures, and its weight."""

    rows: Array
    links: Array
    weights: Array
    effects: Array  # (entries, outputs)
    n_links: int

    def take(self, chosen: Array) -> "Steps":
        rows, links, weights = self.rows[chosen], self.links[chosen], self.weights[chosen]
        return Steps(rows, links, weights, self.effects[chosen], self.n_links)

    def sums(self, cells: Array | int = 0, n_cells: int = 1) -> tuple[Array, Array]:
        """Return the weights (cells, links, 1) and the weighted effects (cells, links, outputs)."""
        codes, size = cells * self.n_links + self.links, n_cells * self.n_links
        columns = self.weights, *(self.effects.T * self.weights)
        found = np.stack([np.bincount(codes, column, size) for column in columns], -1)
        found = found.reshape(n_cells, self.n_links, -1)
        return found[..., :1], found[..., 1:]

    def centred(self, like: "Steps") -> "Steps":
        """Return the effects minus the means of their links among other entries."""
        totals, sums = like.sums()
        return replace(self, effects=self.effects - ratio(sums, totals)[0, self.links])

    @property
    def squares(self) -> Array:
        return np.asarray((self.effects**2).sum(1) * self.weights)


@dataclass(frozen=True)
class Search:
    candidates: Sequence[Candidate]
    grid: Grid
    chooses: Array  # for each row, whether it is in the half that chooses
    spread: float  # of the predictions

    def rules(self, steps: Steps, depth: int) -> list[Rule]:
        total = steps.centred(steps).squares.sum()
        return self._grown(steps, (), depth, total, steps.weights.sum())

    def _grown(
        self, steps: Steps, rule: Rule, depth: int, total: float, weight: float
    ) -> list[Rule]:
        chooses = self.chooses[steps.rows]
        if not depth or chooses.sum() < 2 * _FEWEST_ROWS:
            return [rule]
        steps = steps.centred(steps.take(chooses))
        own, least = self._coarse(steps.take(chooses)), _SMALLEST_SHARE * weight / 2
        found = [_best(own, c.cells[own.rows], c, len(c.cuts) + 2, least) for c in self.candidates]
        best = int(np.argmax([0, *(gain for gain, _ in found)])) - 1
        if best < 0:
            return [rule]
        candidate = self.candidates[best]
        sides = _conditions(
            own, candidate, found[best][1], rule, least, candidate.values[steps.rows]
        )
        is_first = sides[0].holds(candidate.values[steps.rows])
        if not self._holds_up(steps, is_first, total, weight):
            return [rule]
        return [
            leaf
            for side, members in zip(sides, (is_first, ~is_first), strict=True)
            for leaf in self._grown(
                steps.take(members), narrowed(rule, side), depth - 1, total, weight
            )
        ]

    def _coarse(self, steps: Steps) -> Steps:
        """Pool neighbouring bins. Trees put a jump in one bin here and in the next one there."""
        if not self.grid.numeric:
            return steps
        n_bins = self.grid.n_points - 1
        return replace(
            steps,
            links=np.minimum(steps.links * _STRETCHES // n_bins, _STRETCHES),
            n_links=_STRETCHES + 1,
        )

    def _holds_up(self, steps: Steps, is_first: Array, total: float, weight: float) -> bool:
        chooses = self.chooses[steps.rows]
        totals, sums = steps.take(chooses).sums(is_first[chooses].astype(np.intp), 2)
        means, new = ratio(sums, totals), steps.take(~chooses)
        after = replace(new, effects=new.effects - means[is_first[~chooses] * 1, new.links])
        gains = new.squares - after.squares
        error = np.sqrt(len(gains)) * gains.std() if len(gains) else np.inf
        # Where one side has no rows, the two cannot be told apart.
        apart = (means[0] - means[1]) * (totals > 0).all(0)
        curve = self.grid.links.accumulate(apart, 0, self.grid.n_points)
        # The outermost points are those of single rows.
        curve = curve[1:-1] if self.grid.numeric and len(curve) > 2 * _STRETCHES else curve
        shares = totals.sum((1, 2)) * 2 / weight
        size = curve.std(0).max() * np.sqrt(shares.prod() / shares.sum())
        is_clear = gains.sum() > max(_LEAST_GAIN * total / 2, _LEAST_Z * error)
        return bool(is_clear and size > _LEAST_SIZE * self.spread)


def _best(
    steps: Steps, cells: Array, candidate: Candidate, n_cells: int, least: float
) -> tuple[float, Array]:
    """Return the most variance that two sets of cells remove, and which cells are in the first."""
    totals, sums = steps.sums(cells, n_cells)
    every = np.arange(n_cells)
    orders = [every, np.roll(every, 1)][: 1 + bool(totals[-1].any())]
    if not candidate.is_ordered:
        # Levels go in the order of their main way of differing from the rest.
        flat = ratio(sums, np.sqrt(totals.sum(0))).reshape(n_cells, -1)
        direction = np.linalg.svd(flat, full_matrices=False)[2][0]
        orders = [np.argsort(ratio(flat @ direction, totals.sum((1, 2))), kind="stable")]
    best = 0.0, every < 0
    for order in orders:
        left, first = np.cumsum(totals[order], 0), np.cumsum(sums[order], 0)
        right = left[-1] - left
        gains = (ratio(first**2, left) + ratio(first**2, right)).sum((1, 2))
        smallest = max(least, _FEWEST_ROWS * steps.weights.mean())
        gains *= np.minimum(left.sum((1, 2)), right.sum((1, 2))) >= smallest
        if gains.max() > best[0]:
            best = float(gains.max()), np.isin(every, order[: gains.argmax() + 1])
    return best


def _conditions(
    steps: Steps, candidate: Candidate, is_first: Array, rule: Rule, least: float, seen: Array
) -> tuple[Condition, Condition]:
    """Return the two sides of a split. `seen` holds the values of all the rows that it splits."""
    has_gaps, known = bool(np.isnan(seen).any()), np.unique(seen[~np.isnan(seen)])
    whole = Condition(candidate.variable, candidate.coding)
    whole = next((own for own in rule if own.variable == candidate.variable), whole)
    cuts, values = candidate.cuts, candidate.values[steps.rows]
    first, second = (
        replace(whole, with_missing=has_gaps and is_first[-1] == side) for side in (1, 0)
    )
    if not candidate.is_ordered:
        chosen = is_first[_cells(cuts, known)]
        return replace(first, levels=(*known[chosen],)), replace(second, levels=(*known[~chosen],))
    if (n_below := int(is_first[:-1].sum())) and n_below < len(cuts):
        # Look again, between the cuts on either side.
        near = (values > cuts[max(n_below - 2, 0)]) & (values <= cuts[n_below])
        finer = np.union1d(_cuts(values[near]), cuts[n_below - 1])
        _, refined = _best(steps, _cells(finer, values), candidate, len(finer) + 2, least)
        if refined[-1] == is_first[-1] and 0 < refined[:-1].sum() <= len(finer):
            cuts, n_below = finer, int(refined[:-1].sum())
    below, above = np.split(
        known, [known.searchsorted(cuts[n_below - 1], "right") if n_below else 0]
    )
    if not len(below):
        return replace(first, low=0, high=0), second
    if not len(above):
        return first, replace(second, low=0, high=0)
    threshold = _roundest(below[-1], above[0]) if candidate.coding == Coding() else below[-1]
    return replace(first, high=threshold), replace(second, low=threshold)


def _roundest(low: float, high: float) -> float:
    """Return a number with few digits that is at least `low` and below `high`."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 17))
    is_short = float(f"{low:.6g}") == low
    return float(low) if is_short else next((r for r in rounded if low <= r < high), low)
