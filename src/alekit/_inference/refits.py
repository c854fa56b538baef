"""Refit the model on changed data, after checking that refits reproduce it."""

import itertools
import time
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
from alekit._engines.predict import predict_all
from alekit._inference.parallel import quiet
from alekit._inference.study import Study
from alekit._models.adapter import FIT_EXAMPLE, Adapter, Training
from alekit._models.predictor import Predictor
from alekit._results.about import Failure

_ROWS_COMPARED = 5_000
_CONTROL_ATTEMPTS = 4
# The control may differ from the model by this many times what refits differ among themselves,
# plus this share of the predictions' spread.
_SELF_DISTANCES, _SOLVER_TOLERANCE = 2.0, 1e-3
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
            f"{FIT_EXAMPLE}"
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
    def checked(
        cls, study: Study, scales: Sequence[PercentileScale], groups: Groups | None
    ) -> "Refitter":
        rows, adapter = study.source.at_hand, study.predictor.adapter
        # An explicit "trees" was met by the given model; a refit may take whatever suits it.
        choice = EngineChoice("predict" if study.choice.wanted == "predict" else "auto", 1, 1)
        refitter = cls(
            Partition(rows.table, rows.y, rows.weights),
            study.predictor,
            study.user_fit or adapter.refit,
            choice,
            scales,
            groups,
        )
        with quiet():
            return replace(refitter, seconds=refitter._control())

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

    def _control(self) -> float:
        """Raise unless a refit on the unchanged data gives the model again. Return its seconds."""
        table = self.rows.table
        sample = table.take(slice(None, None, -(-len(table) // _ROWS_COMPARED)))
        given = predict_all(self.predictor, sample)
        seeds = itertools.count()

        def refitted(control: bool) -> tuple[Array, float]:
            for attempts_left in reversed(range(_CONTROL_ATTEMPTS)):
                rng, start = stream(0, "control", next(seeds)), time.perf_counter()
                order = None if control else rng.permutation(len(table))
                try:
                    model = self.refit(table, rng, order, control=control)
                    return predict_all(model, sample), time.perf_counter() - start
                except Exception as error:
                    if not attempts_left:
                        raise ValueError(
                            f"Refitting the model on the unchanged X and y failed with {error!r}. "
                            "Check that they are its training data, or pass fit=."
                        ) from error
            raise AssertionError

        def distance(first: Array, second: Array) -> float:
            return float(np.sqrt(np.nanmean((first - second) ** 2)))

        spread = distance(given, np.nanmean(given, 0))
        tolerance = _SOLVER_TOLERANCE * spread + 1e-9 * np.nanmax(np.abs(given))
        control, seconds = refitted(control=True)
        if (gap := distance(given, control)) <= tolerance:
            return seconds
        # A seed that a fit fixes for itself still shows its randomness under another row order.
        others = [control, refitted(control=False)[0], refitted(control=False)[0]]
        own = max(itertools.starmap(distance, itertools.combinations(others, 2)))
        if not gap <= tolerance + _SELF_DISTANCES * own:
            raise ValueError(
                "A control refit on X and y does not reproduce the model: their predictions differ "
                f"by {gap:.3g} (root mean square), and refits among themselves by {own:.3g}. "
                "Refits need the model's own training data, with the same y and sample_weight. "
                "If these are, the model was fitted with settings that alekit cannot see: pass "
                "fit=. On other rows, bootstrap with refit=False."
            )
        return seconds
