"""Refit the model on changed rows, and measure the refit."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alekit._core.arrays import Array
from alekit._data.rows import Rows
from alekit._data.source import Source
from alekit._measure.measure import Estimate, Yardstick, measure
from alekit._measure.question import Question
from alekit._measure.setup import Setup
from alekit._measure.summing import Resampling
from alekit._models.adapter import Adapter, Training
from alekit._models.predictor import Predictor
from alekit._results.about import Failure

Fit = Callable[[Training], Adapter]
_HOPELESS_FAILURES = 10


def stream(seed: int, name: str, number: int) -> np.random.Generator:
    """Return the generator of one draw, which depends on no other draw and on no worker."""
    return np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace")), number])


def check_refittable(
    adapter: Adapter,
    source: Source,
    train: Rows | None,
    user_fit: Fit | None,
    purpose: str,
    instead: str,
) -> None:
    if not source.in_memory:
        raise ValueError(
            f"{purpose} refit the model, which needs X in memory, not in Dask. "
            f"Pass X.compute(){instead}."
        )
    if user_fit is None and not adapter.refittable:
        raise TypeError(
            f"{purpose} refit the model, and alekit cannot refit this one ({adapter.name}). "
            f"Pass fit={instead}. fit is a function that returns a newly fitted model:\n\n"
            f"    def fit(X, y):\n        return {adapter.fit_call}\n\n"
            "    alekit.Explainer(model, X, y, fit=fit)"
        )
    if (train or source.at_hand).y is None:
        raise ValueError(
            f"{purpose} refit the model, which needs y. Pass Explainer(model, X, y){instead}."
        )


def check_failures(failures: Sequence[Failure], n_done: int, n_planned: int) -> None:
    """Raise as soon as it is clear that most refits fail."""
    if 2 * len(failures) > n_planned or len(failures) == n_done >= _HOPELESS_FAILURES:
        raise ValueError(
            f"Most refits failed ({len(failures)} of the first {n_done}), so the rest cannot be "
            f"trusted. The first error: {failures[0].error}"
        )


@dataclass(frozen=True)
class Refitter:
    setup: Setup
    user_fit: Fit | None
    yardstick: Yardstick
    largest_plausible: float
    seconds: float = 0.0  # that one refit takes

    @property
    def training(self) -> Rows:
        return self.setup.train or self.setup.rows

    @property
    def row_sets(self) -> list[Rows]:
        """The training rows, and the measured ones if they are others."""
        return [rows for rows in (self.setup.train, self.setup.rows) if rows is not None]

    @property
    def splits_rows(self) -> bool:
        adapter = self.setup.predictor.adapter
        return adapter.splits_rows or (self.user_fit is not None and adapter._was_tuned)

    def refit(
        self,
        rows: Rows,
        rng: np.random.Generator,
        drawn: Array | None = None,
        *,
        control: bool = False,
    ) -> Predictor:
        """Return the predictor of a model fitted to `rows`, which were `drawn` from the data."""
        assert rows.y is not None
        predictor = self.setup.predictor
        training = Training(
            rows.table.copy(),
            rows.y.copy(),
            rows.weights,
            np.arange(len(rows)) if drawn is None else drawn,
            int(rng.integers(2**31)),
            noise=len(rows.table.labels) > len(self.setup.rows.table.labels),
            control=control,
            counts=rows.counts,
            cluster=rows.clusters,
            exposure=rows.exposure,
            offset=rows.offset,
            n_original=len(self.training),
        )
        fitted = (self.user_fit or predictor.adapter.refit)(training)
        return predictor.for_model(fitted._for_rows(replace(rows, y=None)))

    def repeated(self, n_refits: int) -> "Refitter":
        """Return a refitter that knows over how many refits an engine's start-up is spread."""
        return replace(self, setup=replace(self.setup, repeats=max(n_refits, 2)))

    def estimates(
        self, refit: Predictor, rows: Rows, question: Question, resampling: Resampling | None = None
    ) -> list[Estimate]:
        # An engine that was asked for served the given model; a refit may take whatever suits it.
        engine = "predict" if self.setup.engine == "predict" else "auto"
        setup = replace(
            self.setup.on(rows), predictor=refit, engine=engine, n_jobs=1, progress=False
        )
        found = measure(setup, question, resampling, self.yardstick).estimates
        largest = max(np.nanmax(np.abs(term.numbers.values), initial=0) for term in found)
        if largest > self.largest_plausible:
            raise RuntimeError(f"the refit diverged: it has an effect of {largest:.3g}")
        return found
