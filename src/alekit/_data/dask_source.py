"""A Dask DataFrame as the rows to explain. No task holds more than one partition."""

import math
import operator
import pickle
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import numpy as np

from alekit._core.arrays import some_rows
from alekit._core.sample import Sample
from alekit._data.column import Coding, sorted_levels
from alekit._data.containers import as_table
from alekit._data.feature import Variable
from alekit._data.rows import Rows, checked_rows, concatenated, is_name
from alekit._data.source import Summary, summarise
from alekit._support.libraries import WithSettings

T = TypeVar("T")

# Each thinning moves a rank by at most 1 / _SUMMARY_VALUES of the rows.
_SUMMARY_VALUES = 16_384
_MERGED_AT_ONCE = 16
_ROWS_AT_HAND = 20_000


@dataclass(frozen=True)
class DaskSource:
    partitions: list[Any]  # delayed, each with rows
    n_rows: int
    at_hand: Rows

    in_memory = False

    @classmethod
    def of(cls, X: Any, given: Mapping[str, Any], fitted_names: Collection[str]) -> "DaskSource":
        # Dask's optimiser fuses the partitions of a narrow read, so those of X and y would differ.
        is_whole = not any(hasattr(values, "to_delayed") for values in given.values())
        frames, others = X.to_delayed(optimize_graph=is_whole), {}
        for argument, values in given.items():
            if values is None or is_name(values):
                others[argument] = [values] * len(frames)
            elif hasattr(values, "to_delayed") and values.npartitions == len(frames):
                others[argument] = values.to_delayed(optimize_graph=False)
            else:
                raise TypeError(
                    f"With a Dask X, {argument} must be a column name, or a Dask series with the "
                    f"same partitions; got {type(values).__name__}."
                )
        lengths = dask.compute(*(dask.delayed(len)(frame) for frame in frames))
        if not (n_rows := sum(lengths)):
            raise ValueError("X is empty. Pass the rows that the model should be explained on.")
        partitions = [
            dask.delayed(checked_rows)(
                frame, {k: v[number] for k, v in others.items()}, fitted_names, number
            )
            for number, frame in enumerate(frames)
            if lengths[number]
        ]
        share = _ROWS_AT_HAND / n_rows
        samples = dask.compute(*(dask.delayed(_some)(part, share) for part in partitions))
        _check_dtypes(samples)
        return cls(partitions, n_rows, concatenated(samples))

    def summarise(self, variables: Sequence[Variable]) -> list[Summary]:
        return self.reduce(partial(_summaries, variables=variables), _merged_summaries)

    @staticmethod
    def shrink(sample: Sample) -> Sample:
        return sample.thinned(_SUMMARY_VALUES)

    def reduce(self, task: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        # As one node of the graph, the task and the model in it are sent once, not per partition.
        shared = dask.delayed(_Shared(WithSettings(task)), traverse=False)
        results = [dask.delayed(operator.call)(shared, part) for part in self.partitions]
        while len(results) > 1:
            results = [
                dask.delayed(reduce)(merge, results[start : start + _MERGED_AT_ONCE])
                for start in range(0, len(results), _MERGED_AT_ONCE)
            ]
        result: T = results[0].compute()
        return result

    def with_floats(self, position: int) -> "DaskSource":
        partitions = [dask.delayed(Rows.with_floats)(part, position) for part in self.partitions]
        return replace(self, partitions=partitions, at_hand=self.at_hand.with_floats(position))


class _Shared:
    """A task that one worker can send to another while it runs it.

    A running task fills caches, and pickling what changes fails, which leaves Dask waiting for
    ever. So the task travels as the bytes that it first gave, and gets its own view of the rows.
    """

    def __init__(self, task: Callable[[Rows], Any] | None, packed: bytes = b"") -> None:
        self._task, self._packed = task, packed

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        self._packed = self._packed or cloudpickle.dumps(self._task)
        return _Shared, (None, self._packed)

    def __call__(self, rows: Rows) -> Any:
        task = self._task = self._task or pickle.loads(self._packed)
        return task(replace(rows, table=as_table(rows.table.native)))


def _some(rows: Rows, share: float) -> Rows:
    return rows.take(some_rows(len(rows), math.ceil(share * len(rows))))


def _check_dtypes(parts: Sequence[Rows]) -> None:
    first, *others = (part.table.native.dtypes for part in parts)
    if mixed := [name for name, dtype in first.items() if any(d[name] != dtype for d in others)]:
        raise ValueError(
            f"The partitions of X differ in the dtype or categories of {mixed[0]!r}. Give all one "
            "dtype with X.astype(...), or one category list with X.categorize()."
        )


def _summaries(rows: Rows, variables: Sequence[Variable]) -> list[Summary]:
    found = (summarise(rows, variable) for variable in variables)
    return [summary._replace(sample=DaskSource.shrink(summary.sample)) for summary in found]


def _merged_summaries(first: list[Summary], second: list[Summary]) -> list[Summary]:
    return [_merged(*pair) for pair in zip(first, second, strict=True)]


def _merged(first: Summary, second: Summary) -> Summary:
    has_missing = first.has_missing or second.has_missing
    if not len(first.sample.values) or not len(second.sample.values):
        return (first if len(first.sample.values) else second)._replace(has_missing=has_missing)
    coding, samples = first.coding, [first.sample, second.sample]
    if coding.levels is not None and not coding.declared:
        levels = sorted_levels({*coding.levels, *(second.coding.levels or ())})
        place = {level: code for code, level in enumerate(levels)}
        coding = Coding(tuple(levels))
        samples = [
            Sample(np.array([place[v] for v in old.labels(sample.values)]), sample.weights)
            for old, sample, _ in (first, second)
        ]
    return Summary(coding, DaskSource.shrink(samples[0].merge(samples[1])), has_missing)
