"""The result of `effects()`, `interactions()` and `partial_dependence()`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from alekit._core.arrays import Array, strongest_first
from alekit._results import reprs, tables
from alekit._results.about import About, Bootstrap
from alekit._results.effect import Effect
from alekit._results.frozen import Frozen
from alekit._results.storage import write_result
from alekit._support.checks import unknown
from alekit._support.files import StrPath

_IN_REPR = (
    "term", "output", "group", "aled", "aled_low", "aled_high", "aler_min", "aler_max",
    "naled", "heterogeneity", "n_missing", "aled_p", "aled_p_holm",
)  # fmt: skip


class UnknownTerm(KeyError, ValueError):
    """A KeyError, as a mapping must raise, whose message prints without quotes."""

    __str__ = ValueError.__str__


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Frozen, Mapping[Any, Effect]):
    """A mapping from term to `Effect`: `fx["Wind"]`, or `ix["Wind", "Temp"]` for a pair."""

    about: About
    terms: tuple[Effect, ...]
    r_squared: Array | None = None  # per output

    @cached_property
    def _by_features(self) -> dict[tuple[str, ...], Effect]:
        return {effect.features: effect for effect in self.terms}

    def __getitem__(self, key: Any) -> Effect:
        parts = key if isinstance(key, tuple) else (key,)
        by_position = tuple(f"x{p}" if isinstance(p, Integral) else str(p) for p in parts)
        for names in (tuple(map(str, parts)), by_position, (str(key),)):
            if names in self._by_features:
                return self._by_features[names]
            if names[::-1] in self._by_features:
                return self._by_features[names[::-1]].transposed()
        for effect in self.terms:
            if effect.term == key:
                return effect
        raise UnknownTerm(unknown("key", key, list(self), "term"))

    def __iter__(self) -> Iterator[Any]:
        return (e.features[0] if len(e.axes) == 1 else e.features for e in self.terms)

    def __len__(self) -> int:
        return len(self.terms)

    @property
    def engine(self) -> str:
        """The engine that ran: "trees" or "predict"."""
        return self.about.engine

    @property
    def engine_reason(self) -> str:
        """Why that engine ran."""
        return self.about.engine_reason

    @property
    def outputs(self) -> tuple[Any, ...]:
        """The explained classes, outputs or survival times."""
        return self.about.outputs

    @property
    def explained_variance(self) -> float | Array | None:
        """R-squared of the summed curves against the model's predictions.

        A number, or an array if there are several outputs. None for pairs.
        """
        if self.r_squared is None or len(self.r_squared) > 1:
            return self.r_squared
        return float(self.r_squared[0])

    def table(self) -> Any:
        """Return one row per term, output, group and grid point, in the library of X.

        The columns are `feature, output, x, level, ale, count`; `feature2, x2, level2` for pairs;
        `group` with `by=`; `low, high` with a bootstrap. `x` is empty for text levels, and `level`
        for binned numbers. A bin's `count` stands at its upper edge.
        """
        return tables.values_table(self.terms).frame(self.about.library)

    def statistics(self) -> Any:
        """Return one row per term, output and group, strongest first.

        The columns are `term, output, aled, aler_min, aler_max, naled, naler_min, naler_max,
        heterogeneity, n_missing`; `<stat>_low, <stat>_high` with a bootstrap; `<stat>_p` and
        `aled_p_holm` with p-values. `n_missing` counts the rows left out of the term: missing,
        infinite, or outside your own edges.
        """
        return tables.statistics_table(self.terms).frame(self.about.library)

    def regions(self) -> Any:
        """Return the stretches of each feature below, inside or above the 0.05 null band."""
        if self.about.testing is None:
            raise ValueError("regions() needs a null band. Call effects(p_values=True).")
        return tables.regions_table(self.terms).frame(self.about.library)

    def scores(self) -> Any:
        """Return the model's apparent, out-of-bag and .632 scores from a refitting bootstrap."""
        return self._validated("scores", self._refitted("scores").scores)

    def coefficients(self) -> Any:
        """Return the model's coefficients, with intervals from a refitting bootstrap."""
        return self._validated("coefficients", self._refitted("coefficients").coefficients)

    def _refitted(self, what: str) -> Bootstrap:
        if self.about.bootstrap is None or not self.about.bootstrap.refit:
            raise ValueError(
                f"{what}() needs refits. Call effects(bootstrap=100), with refit=True."
            )
        return self.about.bootstrap

    def _validated(self, what: str, columns: dict[str, Array]) -> Any:
        if not columns:
            raise ValueError(f"This {self.about.model} has no {what} that alekit can read.")
        return tables.Columns(dict(columns)).frame(self.about.library)

    def ranked(self) -> list[Effect]:
        """Return the effects, strongest first."""
        sizes = np.array([effect.measures["aled"].max() for effect in self.terms])
        return [self.terms[index] for index in strongest_first(sizes)]

    def plot(
        self,
        terms: Any = None,
        *,
        output: Any = None,
        facet: bool | None = None,
        centre: str = "zero",
        compare: "Effects | None" = None,
        kind: str = "auto",
        sharey: bool = True,
    ) -> Any:
        """Draw a panel per term, and return the matplotlib figure.

        Parameters
        ----------
        terms : list, optional
            Which terms, in which order. By default the strongest 60 curves or 12 surfaces.
        output : label, optional
            Draw only this class, output or time.
        facet : bool, optional
            True gives each output and group its own panel; False overlays them. By default they
            are overlaid, unless there are null bands or more than ten.
        centre : {"zero", "median"}
            "median" shifts the curves to the outcome's median.
        compare : Effects, optional
            Curves to draw as dashed lines beside these, such as `partial_dependence()`.
        kind : {"auto", "lines"}
            "lines" draws level x numeric pairs as a line per level, not as heat maps.
        sharey : bool
            Whether all curves share one y axis, and all surfaces one colour scale.
        """
        from alekit._plot.figures import plot_effects

        return plot_effects(self, terms, output, facet, centre, compare, kind, sharey)

    def plot_importance(self, *, top: int = 50, statistic: str = "aled") -> Any:
        """Draw the `top` terms by "aled" or "naled", with any intervals and null thresholds.

        Returns the matplotlib figure.
        """
        from alekit._plot.importance import plot_importance

        return plot_importance(self, top, statistic)

    def save(self, path: StrPath) -> None:
        """Write the result to one file, which `alekit.load` reads."""
        write_result(path, self)

    def _summary(self) -> tuple[list[str], dict[str, Array]]:
        lines, columns = self.about.lines(), tables.statistics_table(self.terms).arrays
        if self.r_squared is not None:
            shares = ", ".join(f"{max(share, 0):.1%}" for share in self.r_squared)
            lines.append(f"The curves explain {shares} of the variance of the predictions.")
        hidden = {"output": len(self.outputs) == 1, "n_missing": not columns["n_missing"].any()}
        return lines, {n: columns[n] for n in _IN_REPR if n in columns and not hidden.get(n)}

    def as_text(self, most_rows: int | None) -> str:
        return reprs.as_text(*self._summary(), most_rows)

    def __repr__(self) -> str:
        return reprs.as_text(*self._summary())

    def _repr_html_(self) -> str:
        return reprs.as_html(*self._summary())
