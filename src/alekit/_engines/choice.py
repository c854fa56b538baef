"""Choose the engine for a job, and say why."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from alekit._data.source import Partition
from alekit._engines.plan import Plan
from alekit._engines.predict import PredictEngine
from alekit._engines.trees import costs
from alekit._engines.trees.ensemble import Unsupported
from alekit._engines.trees.readers import Reader, reader_for
from alekit._models.predictor import Predictor
from alekit._models.preprocessing import mixing_step, transform
from alekit._support.threads import one_thread

if TYPE_CHECKING:
    from alekit._engines.trees.engine import TreeEngine


@dataclass(frozen=True)
class EngineChoice:
    wanted: str  # "auto", "trees" or "predict"
    n_threads: int
    # For refits, how many there are. Their choice must not depend on what a worker has loaded.
    repeats: int | None = None

    def make(
        self, predictor: Predictor, plan: Plan, rows: Partition, n_rows: int
    ) -> "tuple[PredictEngine | TreeEngine, str]":
        """Return the engine and the reason for it. `rows` are at least some of the `n_rows`."""
        if self.wanted == "predict":
            return PredictEngine(predictor), "engine='predict' was asked for"
        try:
            steps, estimator = predictor.adapter.unwrapped()
            reader = reader_for(estimator)
            if (step := mixing_step(steps)) is not None:
                raise Unsupported(f"{type(step).__name__} is not known to treat columns one by one")
            size, width = reader.size(estimator), len(rows.table.labels)
            saving = costs.saving_seconds(size, plan, n_rows, width, bool(steps), self.n_threads)
            if self.wanted == "auto" and saving <= self._startup_seconds():
                return PredictEngine(predictor), "predicting is quicker for a job this small"
            # On the few rows of the checks, a model's threads cost more than they save.
            with one_thread():
                engine = self._walk(reader, predictor, plan, rows)
            return engine, "the walk matches the model's predict"
        except Unsupported as reason:
            if self.wanted == "trees":
                raise ValueError(
                    f"engine='trees' cannot be used: {reason}. Use engine='auto' or 'predict'."
                ) from reason
            return PredictEngine(predictor), str(reason)

    def _startup_seconds(self) -> float:
        if self.repeats is None:
            return costs.startup_seconds()
        return 2 * costs.COMPILE_SECONDS / self.repeats

    def _walk(
        self, reader: Reader, predictor: Predictor, plan: Plan, rows: Partition
    ) -> "TreeEngine":
        # These imports load Numba and the kernel.
        from alekit._engines.trees.check import check_effects, check_reading
        from alekit._engines.trees.columns import grid_rows
        from alekit._engines.trees.engine import TreeEngine

        steps, estimator = predictor.adapter.unwrapped()
        grid = grid_rows(rows.table, plan.features)
        try:
            reading = reader.read(estimator, predictor)
            prepared = transform(steps, grid.copy())
            engine = TreeEngine.of(
                predictor, reading, plan.features, grid, prepared, self.n_threads
            )
            check_reading(engine, prepared)
        except Unsupported:
            raise
        except Exception as error:
            # A library's format may have changed. If the model itself is at fault, predict says so.
            predictor(rows.table.take(slice(1)).copy())
            raise Unsupported(f"the model could not be read ({error!r})") from error
        check_effects(engine, rows, plan)
        return engine
