"""Refit the model on changed data, and measure the refit."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import Estimate, estimate
from alekit._core.statistics import PercentileScale
from alekit._data.groups import Groups
from alekit._data.source import LocalSource, Partition
from alekit._data.table import Table
from alekit._engines.choice import EngineChoice
from alekit._engines.measure import Measurement, Replicates
from alekit._engines.plan import Plan, Term, features_of
from alekit._inference.study import Study
from alekit._models.adapter import FIT_EXAMPLE, Adapter, Training
from alekit._models.predictor import Predictor
from alekit._results.about import Failure

_HOPELESS_FAILURES = 10


def stream(seed: int, name: str, number: int) -> np.random.Generator:
    """Return the generator of one draw, which depends on no other draw and on no worker."""
    return np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace")), number])


def check_refittable(study: Study, purpose: str, instead: str = "") -> None:
    if not study.in_memory:
        raise ValueError(
            f"{purpose} refit the model, which needs X in memory, not in Dask. "
            f"Pass X.compute(){instead}."
        )
    adapter = study.predictor.adapter
    if study.user_fit is None and not adapter.refittable:
        raise TypeError(
            f"{purpose} refit the model, and alekit cannot refit this one ({adapter.name}). "
            f"Pass fit={instead}. {FIT_EXAMPLE}"
        )
    if study.source.at_hand.y is None:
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
    rows: Partition
    predictor: Predictor
    fit: Callable[[Training], Adapter]
    choice: EngineChoice
    scales: Sequence[PercentileScale]
    groups: Groups | None
    seconds: float = 0.0  # that one refit takes

    @classmethod
    def of(
        cls, study: Study, scales: Sequence[PercentileScale], groups: Groups | None
    ) -> "Refitter":
        rows, adapter = study.source.at_hand, study.predictor.adapter
        # An explicit "trees" was met by the given model; a refit may take whatever suits it.
        choice = EngineChoice("predict" if study.choice.wanted == "predict" else "auto", 1, 1)
        return cls(
            Partition(rows.table, rows.y, rows.weights),
            study.predictor,
            study.user_fit or adapter.refit,
            choice,
            scales,
            groups,
        )

    def repeated(self, n_refits: int) -> "Refitter":
        """Return a refitter that knows over how many refits an engine's start-up is spread."""
        return replace(self, choice=replace(self.choice, repeats=n_refits))

    def refit(
        self,
        table: Table,
        rng: np.random.Generator,
        rows: Array | None = None,
        *,
        control: bool = False,
    ) -> Predictor:
        """Return the predictor of a model fitted to `table`, or to these rows of it."""
        y = self.rows.y
        assert y is not None
        noise = len(table.labels) > len(self.rows.table.labels)
        X = (table if rows is None else table.take(rows)).copy()
        rows = np.arange(len(table)) if rows is None else rows
        weights = None if self.rows.weights is None else self.rows.weights[rows]
        seed = int(rng.integers(2**31))
        training = Training(X, y[rows], weights, rows, seed, noise, control)
        return self.predictor.for_model(self.fit(training))

    def estimates(
        self,
        predictor: Predictor,
        table: Table,
        terms: Sequence[Term],
        replicate: Replicates | None = None,
        main_effects: str = "ale",
    ) -> list[Estimate]:
        rows = self.rows if table is self.rows.table else Partition(table, None, self.rows.weights)
        plan = Plan(features_of(terms), terms)
        engine, _ = self.choice.make(predictor, plan, rows, len(rows))
        measurement = Measurement(
            engine, len(predictor.columns), self.groups, replicate, int(replicate is not None)
        )
        return [
            estimate([feature.grid for feature in term], sums, self.scales, main_effects)
            for some in measurement.passes(terms, len(rows))
            for term, sums in zip(
                some, measurement.run(LocalSource(rows), Plan(plan.features, some)), strict=True
            )
        ]
