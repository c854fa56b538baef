"""A Dask DataFrame as the rows to explain. No task holds more than one partition."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import numpy as np
import pandas as pd

from alekit._core.arrays import some_rows
from alekit._core.sample import Sample
from alekit._data.column import Coding, sorted_levels
from alekit._data.feature import Variable
from alekit._data.source import Partition, Summary, make_partition, summarise, widened

T = TypeVar("T")

# Each thinning moves a rank by at most 1 / _SUMMARY_VALUES of the rows.
_SUMMARY_VALUES = 16_384
_MERGED_AT_ONCE = 16
_ROWS_AT_HAND = 20_000


@dataclass(frozen=True)
class DaskSource:
    partitions: list[Any]  # delayed, each with rows
    n_rows: int
    at_hand: Partition

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> "DaskSource":
        columns = [X.to_delayed()]
        for argument, values in {"y": y, "sample_weight": sample_weight}.items():
            if values is None or isinstance(values, str):
                columns.append([values] * X.npartitions)
            elif getattr(values, "npartitions", None) == X.npartitions:
                columns.append(values.to_delayed())
            else:
                raise TypeError(
                    f"With a Dask X, {argument} must be a column name, or a Dask series with the "
                    f"same partitions; got {type(values).__name__}."
                )
        lengths = dask.compute(*(dask.delayed(len)(part) for part in columns[0]))
        if not (n_rows := sum(lengths)):
            raise ValueError("X is empty. Pass the rows that the model should be explained on.")
        partitions = [
            dask.delayed(make_partition)(*pieces, number)
            for number, pieces in enumerate(zip(*columns, strict=True))
            if lengths[number]
        ]
        share = _ROWS_AT_HAND / n_rows
        samples = dask.compute(*(dask.delayed(_rows)(part, share) for part in partitions))
        return cls(partitions, n_rows, _concatenated(samples))

    def summarise(self, variables: Sequence[Variable]) -> list[Summary]:
        return self.reduce(partial(_summaries, variables=variables), _merged_summaries)

    @staticmethod
    def shrink(sample: Sample) -> Sample:
        return sample.thinned(_SUMMARY_VALUES)

    def reduce(self, task: Callable[[Partition], T], merge: Callable[[T, T], T]) -> T:
        # As one node of the graph, the task and the model in it are sent once, not per partition.
        shared = dask.delayed(_Shared(task), traverse=False)
        results = [dask.delayed(operator.call)(shared, part) for part in self.partitions]
        while len(results) > 1:
            results = [
                dask.delayed(reduce)(merge, results[start : start + _MERGED_AT_ONCE])
                for start in range(0, len(results), _MERGED_AT_ONCE)
            ]
        result: T = results[0].compute()
        return result

    def with_floats(self, position: int) -> "DaskSource":
        partitions = [dask.delayed(widened)(part, position) for part in self.partitions]
        return replace(self, partitions=partitions, at_hand=widened(self.at_hand, position))


class _Shared:
    """Hides a task's contents from Dask, which would search them for collections."""

    def __init__(self, task: Callable[[Partition], Any]) -> None:
        self._task = task

    def __call__(self, rows: Partition) -> Any:
        return self._task(rows)


def _rows(part: Partition, share: float) -> Partition:
    rows = some_rows(len(part), math.ceil(share * len(part)))
    y, weights = (None if a is None else a[rows] for a in (part.y, part.weights))
    return Partition(part.table.take(rows), y, weights)


def _concatenated(parts: Sequence[Partition]) -> Partition:
    frame = pd.concat([part.table.native for part in parts], ignore_index=True)
    dtypes = [part.table.native.dtypes for part in parts]
    if mixed := [name for name in frame if any(d[name] != dtypes[0][name] for d in dtypes)]:
        raise ValueError(
            f"The partitions of X differ in the dtype or categories of {mixed[0]!r}. Give all one "
            "dtype with X.astype(...), or one category list with X.categorize()."
        )
    y, weights = (
        None if arrays[0] is None else np.concatenate(arrays)
        for arrays in zip(*((part.y, part.weights) for part in parts), strict=True)
    )
    return make_partition(frame, y, weights)


def _summaries(rows: Partition, variables: Sequence[Variable]) -> list[Summary]:
    found = (summarise(rows, variable) for variable in variables)
    return [(coding, sample.thinned(_SUMMARY_VALUES)) for coding, sample in found]


def _merged_summaries(first: list[Summary], second: list[Summary]) -> list[Summary]:
    return [_merged(*pair) for pair in zip(first, second, strict=True)]


def _merged(first: Summary, second: Summary) -> Summary:
    if not len(first[1].values) or not len(second[1].values):
        return first if len(first[1].values) else second
    coding, samples = first[0], [first[1], second[1]]
    if coding.levels is not None and not coding.declared:
        levels = sorted_levels({*coding.levels, *(second[0].levels or ())})
        place = {level: code for code, level in enumerate(levels)}
        coding = Coding(tuple(levels))
        samples = [
            Sample(np.array([place[v] for v in old.labels(sample.values)]), sample.weights)
            for old, sample in (first, second)
        ]
    return coding, samples[0].merge(samples[1]).thinned(_SUMMARY_VALUES)
