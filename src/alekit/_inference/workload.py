"""Say at once that a request is too large or will be slow."""

import math
import time
import warnings
from collections.abc import Sequence

import numpy as np

from alekit._data.groups import Groups
from alekit._data.source import Source
from alekit._engines.plan import Plan, Term
from alekit._models.predictor import Predictor
from alekit._support.limits import MAX_PAIR_CELLS, MAX_RESULT_VALUES, MAX_UNNAMED_PAIR_PREDICTIONS

_SLOW_SECONDS = 60
_ROWS_TIMED = 2_000
_PREDICTIONS_WORTH_TIMING = 50_000
_NARROW = "Name the pairs that you need, as in interactions([('a', 'b')]), or pass fewer rows."


def check_result_size(
    predictor: Predictor,
    terms: Sequence[Term],
    groups: Groups | None,
    n_replicates: int,
    refit: bool,
) -> None:
    sizes = [math.prod(feature.grid.n_points for feature in term) for term in terms]
    for term in terms:
        if len(term) > 1 and (cells := math.prod(f.grid.n_cells for f in term)) > MAX_PAIR_CELLS:
            raise ValueError(
                f"The pair {term[0].name!r}, {term[1].name!r} has {cells:,} cells; the limit is "
                f"{MAX_PAIR_CELLS:,}. Lower n_bins, merge levels, or leave the pair out."
            )
    # Refitted replicates are all kept to the end; fixed ones only for the term in hand.
    points = sum(sizes) + n_replicates * (sum(sizes) if refit else max(sizes))
    values = points * max(len(predictor.columns), 1) * (len(groups.labels) if groups else 1)
    if values > MAX_RESULT_VALUES:
        raise ValueError(
            f"This result would hold {values:,} values; the limit is {MAX_RESULT_VALUES:,}. Ask "
            "for fewer terms, bins, outputs or bootstrap replicates."
        )


def warn_if_slow(predictor: Predictor, plan: Plan, source: Source, all_pairs: bool) -> None:
    n_predictions = source.n_rows * len(plan.corners)
    need = f"These {len(plan.terms):,} pairs need {n_predictions:,} predictions"
    if all_pairs and n_predictions > MAX_UNNAMED_PAIR_PREDICTIONS:
        raise ValueError(f"{need}; the limit is {MAX_UNNAMED_PAIR_PREDICTIONS:,}. {_NARROW}")
    if n_predictions < _PREDICTIONS_WORTH_TIMING:
        return
    # The difference of two timings leaves out what a call costs whatever its size.
    table, seconds = source.at_hand.table, []
    sizes = (1, 1, _ROWS_TIMED)
    for size in sizes:
        start = time.perf_counter()
        predictor(table.take(np.arange(size) % len(table)).copy())
        seconds.append(time.perf_counter() - start)
    expected = n_predictions * (seconds[2] - seconds[1]) / _ROWS_TIMED
    if expected > _SLOW_SECONDS:
        warnings.warn(f"{need}, about {expected / 60:,.0f} min here. {_NARROW}", stacklevel=5)
