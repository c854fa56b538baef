"""The effect of one feature or one pair."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.labels import as_texts
from alekit._results.about import About
from alekit._results.frozen import Frozen

BAND_LEVELS = (0.05, 0.01)


@dataclass(frozen=True, eq=False)
class Axis(Frozen):
    name: str
    kind: str  # "bins"; "values" for a few ordered numbers or times; "levels"
    points: Array  # times are in UTC
    rug: Array
    timezone: str | None = None

    @property
    def texts(self) -> list[str]:
        return as_texts(self.points, self.timezone)


@dataclass(frozen=True)
class Series:
    """One output of one group of an effect."""

    output: Any
    group: Any
    values: Array
    interval: Array | None  # (2, *points)
    counts: Array
    measures: dict[str, float]
    bands: Array | None  # (BAND_LEVELS, 2)
    median: float


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Frozen):
    """The effect of one feature (a curve) or of one pair (a surface).

    With `by=`, the arrays `values`, `low`, `high` and `counts` gain a last axis of groups, and
    a group's values are NaN at grid points that its rows do not reach.
    """

    about: About
    axes: tuple[Axis, ...]
    estimate: Array  # (groups, *points, outputs)
    occupancy: Array  # (groups, *cells)
    left_out: Array  # (groups,)
    measures: dict[str, Array]  # columns of `statistics()`, each (groups, outputs)
    interval: Array | None = None  # (2, groups, *points, outputs)
    bands: Array | None = None  # (groups, outputs, BAND_LEVELS, 2)
    thresholds: dict[str, Array] = field(default_factory=dict)  # of aled and naled, at 0.05

    @property
    def features(self) -> tuple[str, ...]:
        """The name of the feature, or of both."""
        return tuple(axis.name for axis in self.axes)

    @property
    def term(self) -> str:
        """The name in `statistics()`; a pair's is "a:b"."""
        return ":".join(self.features)

    @property
    def grid(self) -> tuple[Array, ...]:
        """The bin edges or levels of each feature. Times with a time zone are in UTC."""
        return tuple(axis.points for axis in self.axes)

    @property
    def outputs(self) -> tuple[Any, ...]:
        """The explained classes, outputs or survival times."""
        return self.about.outputs

    @property
    def groups(self) -> tuple[Any, ...]:
        """The groups of `by=`, or ()."""
        return self.about.groups

    @property
    def values(self) -> Array:
        """The centred effect at each grid point; shape: grid sizes, then outputs."""
        return self._public(self.estimate)

    @property
    def counts(self) -> Array:
        """Rows (or their weight) in each bin, level or cell."""
        return self._public(self.occupancy)

    @property
    def low(self) -> Array | None:
        """The lower end of the bootstrap interval, shaped like `values`; or None."""
        return None if self.interval is None else self._public(self.interval[0])

    @property
    def high(self) -> Array | None:
        """The upper end of the bootstrap interval, shaped like `values`; or None."""
        return None if self.interval is None else self._public(self.interval[1])

    def plot(
        self, ax: Any = None, *, output: Any = None, centre: str = "zero", kind: str = "auto"
    ) -> Any:
        """Draw the effect, and return the matplotlib axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default a new figure is made.
        output : label, optional
            Draw only this class, output or time. A surface shows one, by default the first.
        centre : {"zero", "median"}
            "median" shifts a curve to the outcome's median.
        kind : {"auto", "lines"}
            "lines" draws a level x numeric pair as a line per level, not as a heat map.
        """
        from alekit._plot.figures import plot_effect

        return plot_effect(self, ax, output, centre, kind)

    def _public(self, array: Array) -> Array:
        return np.moveaxis(array, 0, -1) if self.groups else array[0]

    def series(self) -> Iterator[Series]:
        for k, output in enumerate(self.outputs):
            for g, group in enumerate(self.groups or [None]):
                yield Series(
                    output,
                    group,
                    self.estimate[g, ..., k],
                    None if self.interval is None else self.interval[:, g, ..., k],
                    self.occupancy[g],
                    {name: float(values[g, k]) for name, values in self.measures.items()},
                    None if self.bands is None else self.bands[g, k],
                    self.about.medians[k],
                )

    def transposed(self) -> "Effect":
        return replace(
            self,
            axes=self.axes[::-1],
            estimate=self.estimate.swapaxes(1, 2),
            occupancy=self.occupancy.swapaxes(1, 2),
            interval=None if self.interval is None else self.interval.swapaxes(2, 3),
        )

    def __repr__(self) -> str:
        sizes = " x ".join(
            f"{len(a.points) - 1} bins" if a.kind == "bins" else f"{len(a.points)} levels"
            for a in self.axes
        )
        aled, low, high = (self.measures[name] for name in ("aled", "aler_min", "aler_max"))
        interval = f", with a {self.about.bootstrap.label}" if self.about.bootstrap else ""
        return (
            f"<Effect of {self.term} on {self.about.scale()}: {sizes}, from {low.min():.4g} to "
            f"{high.max():.4g}, ALED {aled.max():.4g}{interval}>"
        )
