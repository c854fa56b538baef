"""One replicate of the refitting bootstrap."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import Numbers
from alekit._data.rows import Rows
from alekit._engines.predict import predict_all
from alekit._intervals.resampling import Resample, resample
from alekit._measure.question import Question
from alekit._measure.scores import scores
from alekit._models.predictor import Predictor
from alekit._refits.refitter import Refitter, stream


class Replicate(NamedTuple):
    terms: list[Numbers]  # each with a first axis of length 1
    scores: dict[str, float]
    coefficients: dict[str, float]


@dataclass(frozen=True)
class Replicator:
    refitter: Refitter
    question: Question
    seed: int
    needed: list[Array]

    def draw(self, number: int, rows: Rows) -> tuple[Resample, np.random.Generator]:
        rng = stream(self.seed, "bootstrap", number)
        return resample(rows, self.needed, rng, copies=not self.refitter.splits_rows), rng

    def __call__(self, number: int) -> Replicate:
        refitter = self.refitter
        rows, measured = refitter.training, refitter.setup.rows
        draw, rng = self.draw(number, rows)
        refit = refitter.refit(draw.rows, rng, draw.drawn)
        # All rows are measured, so that they can fill the bins that the resample missed.
        counted = draw if measured is rows else resample(measured, [], rng)
        found = refitter.estimates(refit, measured, self.question, counted)
        out_of_bag = np.flatnonzero(draw.times == 0)
        return Replicate(
            [term.replicates for term in found if term.replicates is not None],
            natural_scores(refit, rows.take(out_of_bag)) if len(out_of_bag) else {},
            refit.adapter.coefficients(),
        )


def natural_scores(predictor: Predictor, rows: Rows) -> dict[str, float]:
    return scores(predictor.natural(), rows, predict_all(predictor.natural(), rows))
