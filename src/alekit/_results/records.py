"""The numbers inside `Effects` and `Effect`, as tables, plots and files read them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from alekit._core.arrays import Array, along, strongest_first
from alekit._data.labels import as_texts, missing_label
from alekit._results.about import About
from alekit._results.frozen import Frozen
from alekit._support.checks import unknown

BAND_LEVELS = (0.05, 0.01)


@dataclass(frozen=True, eq=False)
class Axis(Frozen):
    """A feature's grid. With `has_missing`, arrays along it end with the missing value's entry."""

    name: str
    kind: str  # "bins"; "values" for a few ordered numbers or times; "levels"
    points: Array  # times are in UTC
    rug: Array
    timezone: str | None = None
    has_missing: bool = False
    middles: Array | None = None  # how far through each bin its rows are, if not halfway
    group_rugs: tuple[Array, ...] = ()
    quartiles: Array | None = None  # the lower and the upper
    label: str | None = None

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def texts(self) -> list[str]:
        return as_texts(self.points, self.timezone)

    @property
    def missing_text(self) -> str:
        return missing_label(self.points if self.kind == "levels" else ())

    @property
    def n_cells(self) -> int:
        """Bins or levels, without the missing value."""
        return len(self.points) - (self.kind == "bins")


@dataclass(frozen=True)
class Series:
    """One output of one group of a term."""

    output: Any
    group: Any
    index: tuple[int, int]  # of the group and of the output
    values: Array
    interval: Array | None  # (2, *nodes)
    counts: Array
    statistics: dict[str, float]
    bands: Array | None  # (BAND_LEVELS, 2)


@dataclass(frozen=True, eq=False)
class TermResult(Frozen):
    about: About
    axes: tuple[Axis, ...]
    values: Array  # (groups, *nodes, outputs)
    counts: Array  # (groups, *cells)
    n_missing: Array  # (groups,)
    statistics: dict[str, Array]  # columns of the table, each (groups, outputs)
    interval: Array | None = None  # (2, groups, *nodes, outputs)
    bands: Array | None = None  # (groups, outputs, BAND_LEVELS, 2)
    thresholds: dict[str, Array] = field(default_factory=dict)  # of aled and naled, at 0.05
    replicates: Array | None = None  # of a curve: (replicates, groups, nodes, outputs)
    observed: Array | None = (
        None  # (mean outcome, mean prediction and weight, groups, cells, outputs)
    )

    @property
    def title(self) -> str:
        return ":".join(axis.title for axis in self.axes)

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self.axes)

    @property
    def name(self) -> str:
        return ":".join(self.features)

    @property
    def n_left_out(self) -> float:
        """The rows that have no cell, not even the missing value's."""
        in_missing_cells = self.counts.sum() - self.at_cells(self.counts).sum()
        return round(float(self.n_missing.sum() - in_missing_cells), 6)

    def at_points(self, array: Array, first_axis: int = 1) -> Array:
        """Return an array along the nodes without the missing value's entries."""
        for index, axis in enumerate(self.axes, first_axis):
            array = along(array, index, slice(len(axis.points)))
        return array

    def at_cells(self, array: Array) -> Array:
        return array[(slice(None), *(slice(axis.n_cells) for axis in self.axes))]

    def series(self) -> Iterator[Series]:
        for k, output in enumerate(self.about.outputs):
            for g, group in enumerate(self.about.groups or [None]):
                yield Series(
                    output,
                    group,
                    (g, k),
                    self.values[g, ..., k],
                    None if self.interval is None else self.interval[:, g, ..., k],
                    self.counts[g],
                    {name: float(values[g, k]) for name, values in self.statistics.items()},
                    None if self.bands is None else self.bands[g, k],
                )

    def transposed(self) -> "TermResult":
        return replace(
            self,
            axes=self.axes[::-1],
            values=self.values.swapaxes(1, 2),
            counts=self.counts.swapaxes(1, 2),
            interval=None if self.interval is None else self.interval.swapaxes(2, 3),
        )

    def keeping(self, index: int, axis: Axis, nodes: Array, cells: Array) -> "TermResult":
        """Return the term with only some nodes and cells along one axis, which `axis` describes."""
        return replace(
            self,
            axes=tuple(axis if i == index else own for i, own in enumerate(self.axes)),
            values=self.values.take(nodes, index + 1),
            counts=self.counts.take(cells, index + 1),
            interval=None if self.interval is None else self.interval.take(nodes, index + 2),
            replicates=None if self.replicates is None else self.replicates.take(nodes, index + 2),
            observed=None if self.observed is None else self.observed.take(cells, 2),
        )


@dataclass(frozen=True)
class TermTest:
    """What a test adds to a term."""

    p_values: dict[str, Array] = field(default_factory=dict)
    bands: Array | None = None
    thresholds: dict[str, Array] = field(default_factory=dict)


class UnknownTerm(KeyError, ValueError):
    """A KeyError, as a mapping must raise, whose message prints without quotes."""

    __str__ = ValueError.__str__


@dataclass(frozen=True, eq=False)
class Result(Frozen):
    about: About
    terms: tuple[TermResult, ...]
    r_squared: Array | None = None  # per output

    @cached_property
    def _by_features(self) -> dict[tuple[str, ...], TermResult]:
        return {term.features: term for term in self.terms}

    @property
    def has_regions(self) -> bool:
        return self.terms[0].bands is not None or self.terms[0].replicates is not None

    def check_observed(self) -> None:
        if self.terms[0].observed is None:
            raise ValueError(
                "Observed means need effects() of an Explainer whose y is on the scale of the "
                "predictions. For survival data, that is response='survival'."
            )

    def keys(self) -> list[Any]:
        return [term.features if len(term.axes) > 1 else term.name for term in self.terms]

    def find(self, key: Any) -> TermResult | None:
        parts = key if isinstance(key, tuple) else (key,)
        by_position = tuple(f"x{p}" if isinstance(p, Integral) else str(p) for p in parts)
        for names in (tuple(map(str, parts)), by_position, (str(key),)):
            if names in self._by_features:
                return self._by_features[names]
            if names[::-1] in self._by_features:
                return self._by_features[names[::-1]].transposed()
        return next((term for term in self.terms if term.name == key), None)

    def term(self, key: Any) -> TermResult:
        if (found := self.find(key)) is None:
            raise UnknownTerm(unknown("key", key, self.keys(), "term"))
        return found

    def ranked(self) -> list[TermResult]:
        sizes = np.array([term.statistics["aled"].max() for term in self.terms])
        return [self.terms[index] for index in strongest_first(sizes)]
