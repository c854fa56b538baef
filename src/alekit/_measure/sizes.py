"""Cut the work into passes, blocks and runs that each need little memory."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.links import MOST_PINS
from alekit._data.rows import Rows
from alekit._engines.plan import Engine, Plan, Term
from alekit._engines.predict import BATCH_ROWS, PredictEngine, batch_rows
from alekit._measure.question import Question

# Bounds, in numbers, on one block's local effects and on one pass's sums.
_BLOCK_VALUES = 2**23
_SUM_VALUES = 2**23
# Pairs are split into several passes before their blocks get shorter than this.
_SHORT_BLOCK = 2**14


@dataclass(frozen=True)
class Sizes:
    question: Question
    n_outputs: int
    n_replicates: int

    def passes(self, n_rows: int) -> Iterator[Sequence[Term]]:
        """Split the terms so that one pass's sums and blocks stay small."""
        terms, moves = self.question.terms, self.question.plan(self.question.terms).moves
        shares = np.array(list(map(self._n_sums, terms))) * (1 + self.n_replicates) / _SUM_VALUES
        if self.question.kind != "effects":
            widths = np.array([math.prod(len(moves[f]) for f in term) for term in terms])
            block = widths * self.n_outputs * min(n_rows, _SHORT_BLOCK) / _BLOCK_VALUES
            shares = np.maximum(shares, block)
        numbers = np.floor(np.cumsum(np.minimum(shares, 1)))
        is_first = (np.diff(numbers, prepend=-1) > 0) | np.append(False, shares[:-1] > 1)
        starts = [*np.flatnonzero(is_first), len(terms)]
        return (terms[start:stop] for start, stop in itertools.pairwise(starts))

    def replicates_at_once(self, term: Term) -> int:
        return _SUM_VALUES // self._n_sums(term)

    def block_rows(self, rows: Rows, plan: Plan, engine: Engine) -> int:
        width = max(len(plan.contrasts) * self.n_outputs, 1)
        most = _BLOCK_VALUES // width
        if isinstance(engine, PredictEngine):
            most = min(most, batch_rows(rows))
        elif width <= MOST_PINS * len(rows.table.labels):
            # Each block costs a call per term, and these local effects are no larger than the rows.
            most = max(most, _SHORT_BLOCK)
        return min(most, BATCH_ROWS, _BLOCK_VALUES // max(self.n_replicates, 1))

    def _n_sums(self, term: Term) -> int:
        n_links = math.prod(feature.grid.links.count + 1 for feature in term)
        return n_links * self.n_outputs * self.question.n_groups
