"""Say at once that a request is too large or will be slow."""

import math
import time
import warnings

import numpy as np

from alekit._measure.question import Question
from alekit._measure.setup import Setup
from alekit._support.limits import MAX_PAIR_CELLS, MAX_RESULT_VALUES, MAX_UNNAMED_PAIR_PREDICTIONS

_SLOW_SECONDS = 60
_ROWS_TIMED = 2_000
_PREDICTIONS_WORTH_TIMING = 50_000
_NARROW = "Name the pairs that you need, as in interactions([('a', 'b')]), or pass fewer rows."


def check_result_size(question: Question, n_outputs: int, n_replicates: int, refit: bool) -> None:
    sizes = [math.prod(feature.grid.n_nodes for feature in term) for term in question.terms]
    for term in question.terms:
        if len(term) > 1 and (cells := math.prod(f.grid.n_cells for f in term)) > MAX_PAIR_CELLS:
            raise ValueError(
                f"The pair {term[0].name!r}, {term[1].name!r} has {cells:,} cells; the limit is "
                f"{MAX_PAIR_CELLS:,}. Lower n_bins, merge levels, or leave the pair out."
            )
    # Only pairs under a fixed model drop their replicates term by term.
    keeps_all = refit or question.kind != "interactions"
    points = sum(sizes) + n_replicates * (sum(sizes) if keeps_all else max(sizes))
    if (values := points * n_outputs * question.n_groups) > MAX_RESULT_VALUES:
        raise ValueError(
            f"This result would hold {values:,} values; the limit is {MAX_RESULT_VALUES:,}. Ask "
            "for fewer terms, bins, outputs or bootstrap replicates."
        )


def _need(question: Question, n_rows: int) -> tuple[int, str]:
    n_predictions = n_rows * len(question.plan(question.terms).corners)
    return n_predictions, f"These {len(question.terms):,} pairs need {n_predictions:,} predictions"


def check_all_pairs(question: Question, n_rows: int) -> None:
    n_predictions, need = _need(question, n_rows)
    if n_predictions > MAX_UNNAMED_PAIR_PREDICTIONS:
        raise ValueError(f"{need}; the limit is {MAX_UNNAMED_PAIR_PREDICTIONS:,}. {_NARROW}")


def warn_if_slow(setup: Setup, question: Question) -> None:
    n_predictions, need = _need(question, setup.source.n_rows)
    if n_predictions < _PREDICTIONS_WORTH_TIMING:
        return
    # The difference of two timings leaves out what a call costs whatever its size.
    seconds = []
    for size in (1, _ROWS_TIMED):
        start = time.perf_counter()
        setup.predictor(setup.rows.take(np.arange(size) % len(setup.rows)))
        seconds.append(time.perf_counter() - start)
    expected = n_predictions * (seconds[1] - seconds[0]) / _ROWS_TIMED
    if expected > _SLOW_SECONDS:
        warnings.warn(f"{need}, about {expected / 60:,.0f} min here. {_NARROW}", stacklevel=3)
