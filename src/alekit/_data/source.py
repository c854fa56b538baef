"""The rows to explain: all in memory, or in partitions (see dask_source)."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from alekit._core.sample import Sample
from alekit._data.column import Coding
from alekit._data.feature import Variable
from alekit._data.rows import Rows, checked_rows
from alekit._support.libraries import comes_from

T = TypeVar("T")


class Summary(NamedTuple):
    coding: Coding
    sample: Sample
    has_missing: bool


class Source(Protocol):
    """Rows that can be summarised and reduced over."""

    @property
    def n_rows(self) -> int: ...

    @property
    def in_memory(self) -> bool: ...

    @property
    def at_hand(self) -> Rows:
        """All rows if they are in memory, else an even sample of them."""

    def summarise(self, variables: Sequence[Variable]) -> Iterable[Summary]: ...

    @staticmethod
    def shrink(sample: Sample) -> Sample:
        """Return one partition's sample in a size that can be merged with the others'."""

    def reduce(self, task: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        """Run `task` on each partition that has rows, and merge the results in order."""

    def with_floats(self, position: int) -> "Source":
        """Return the same rows with one column as floats."""


@dataclass(frozen=True)
class LocalSource:
    at_hand: Rows
    in_memory = True

    @property
    def n_rows(self) -> int:
        return len(self.at_hand)

    def summarise(self, variables: Sequence[Variable]) -> Iterable[Summary]:
        return (summarise(self.at_hand, variable) for variable in variables)

    @staticmethod
    def shrink(sample: Sample) -> Sample:
        return sample

    def reduce(self, task: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        return task(self.at_hand)

    def with_floats(self, position: int) -> "LocalSource":
        return LocalSource(self.at_hand.with_floats(position))


def checked_source(X: Any, given: Mapping[str, Any], fitted_names: Collection[str]) -> Source:
    source: Source
    if comes_from(X, "dask", "DataFrame"):
        from alekit._data.dask_source import DaskSource

        source = DaskSource.of(X, given, fitted_names)
    else:
        source = LocalSource(checked_rows(X, given, fitted_names))
    if source.at_hand.weights is not None and not source.reduce(_has_weight, max):
        raise ValueError(
            "sample_weight or counts is 0 for every row. Give at least one row a weight."
        )
    return source


def _has_weight(rows: Rows) -> bool:
    return bool(np.any(rows.weights))


def summarise(rows: Rows, variable: Variable) -> Summary:
    column, weights = variable.read(rows.table), rows.weights
    has_missing = column.absent is not None and (weights is None or weights[column.absent].any())
    return Summary(column.coding, column.sample(weights), bool(has_missing))


def merge_each(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """Merge two results of a task item by item, through any nesting of lists."""
    return [
        merge_each(a, b) if isinstance(a, list) else a.merge(b)
        for a, b in zip(first, second, strict=True)
    ]


def merge_samples(shrink: Callable[[Sample], Sample], first: Any, second: Any) -> list[Sample]:
    return [shrink(sample) for sample in merge_each(first, second)]
