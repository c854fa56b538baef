"""The result of `effects()`, `interactions()` and `partial_dependence()`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from alekit._core.arrays import Array
from alekit._results import reprs, tables
from alekit._results.about import Bootstrap
from alekit._results.contrasts import contrasts_table, find_contrasts
from alekit._results.effect import Effect
from alekit._results.methods import methods
from alekit._results.records import Result
from alekit._support.files import StrPath


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Mapping[Any, Effect]):
    """A mapping from term to `Effect`: `fx["Wind"]`, or `ix["Wind", "Temp"]` for a pair.

    Examples
    --------
    >>> fx = explainer.effects()
    >>> list(fx)
    ['Solar.R', 'Wind', 'Temp', 'Month', 'Day']
    >>> fx["Month"]
    <Effect of Month on predicted Ozone: 5 levels, from -5.423 to 6.737, ALED 3.821>
    """

    _result: Result

    def __getitem__(self, key: Any) -> Effect:
        return Effect(self._result.term(key))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._result.keys())

    def __len__(self) -> int:
        return len(self._result.terms)

    @property
    def engine(self) -> str:
        """The engine that ran: "additive", "trees" or "predict"."""
        return self._result.about.engine

    @property
    def engine_reason(self) -> str:
        """Why that engine ran."""
        return self._result.about.engine_reason

    @property
    def outputs(self) -> tuple[Any, ...]:
        """The explained classes, outputs or survival times."""
        return self._result.about.outputs

    @property
    def explained_variance(self) -> float | Array | None:
        """R-squared of the summed curves against the model's predictions.

        A number, or an array if there are several outputs. None for pairs. It is negative if the
        curves fit the predictions worse than a constant does.
        """
        shares = self._result.r_squared
        return shares if shares is None or len(shares) > 1 else float(shares[0])

    @property
    def heterogeneity_removed(self) -> float | None:
        """For `subgroups()`, the share of the feature's heterogeneity that the rules remove."""
        return self._result.about.heterogeneity_removed

    @property
    def notes(self) -> list[str]:
        """What the printed result says above its table: how it was made, and what to distrust."""
        return reprs.notes(self._result)

    def table(self) -> Any:
        """Return the effects as a long table.

        Returns
        -------
        table
            In the library of X, with one row per term, output, group and grid point. The columns
            are `feature, output, x, level, ale, count`; `feature2, x2, level2` for pairs; `group`
            with `by=`; `low, high` with a bootstrap. `x` is empty for text levels, and `level` for
            binned numbers. A bin's `count` stands at its upper edge. A feature with gaps has one
            more row, whose `level` is "(missing)".

        Examples
        --------
        >>> explainer.effects("Month").table().round(1).head(2)
          feature output    x level  ale  count
        0   Month  Ozone  5.0     5  6.7     24
        1   Month  Ozone  6.0     6  3.7      9
        """
        return self._frame(tables.values_table(self._result.terms))

    def statistics(self) -> Any:
        """Return the size of each effect.

        Returns
        -------
        table
            One row per term, output and group, strongest first. The columns are `term, output,
            aled, aler_min, aler_max, naled, naler_min, naler_max, heterogeneity, n_missing`;
            `<stat>_low, <stat>_high` with a bootstrap; `aled_p, aled_p_holm` with p-values, and
            `groups_p` if there are groups too; `<stat>_p` for all six with a null distribution.
            `n_missing` counts the rows that are missing, infinite, or outside your own edges.

        Notes
        -----
        `aled` is the mean absolute effect over the rows, and `aler_min` to `aler_max` its range.
        The `n` forms are in percentile points of the outcome.

        References
        ----------
        Okoli, C. (2023). Statistical inference using machine learning and classical techniques
        based on accumulated local effects (ALE). arXiv:2310.09877.

        Examples
        --------
        >>> explainer.effects().statistics()[["term", "aled"]].round(1).head(2)
           term  aled
        0  Temp  14.8
        1  Wind   9.2
        """
        return self._frame(tables.statistics_table(self._result.terms))

    def contrasts(
        self,
        features: Any = None,
        *,
        at: Mapping[Any, Any] | None = None,
        reference: Mapping[Any, Any] | None = None,
        scale: str = "difference",
    ) -> Any:
        """Return how much the effect differs between two values of each feature.

        By default a number goes from its lower quartile to its upper, and each level is held
        against the most common.

        Parameters
        ----------
        features : name or list of names, optional
        at : dict, optional
            Two values of a feature, from and to: `{"age": (40, 60)}`.
        reference : dict, optional
            The level that the others are held against: `{"race": "white"}`.
        scale : {"difference", "ratio"}
            "ratio" gives odds, hazard or rate ratios. It needs a response on a log or logit scale.

        Returns
        -------
        table
            The columns are `term, output, group, from, to, estimate, low, high`. The last two need
            a bootstrap.

        Examples
        --------
        >>> explainer.effects("Temp").contrasts(at={"Temp": (70, 80)}).estimate.round(1).item()
        19.0
        """
        found = find_contrasts(self._result, features, at, reference, scale)
        return self._frame(contrasts_table(self._result.about, found))

    def observed(self) -> Any:
        """Return the outcome's and the predictions' means in each bin or level.

        Returns
        -------
        table
            The rows of `table()` that have data, with `observed`, `predicted` and their `weight`:
            rows, or exposure. Both means are on the outcome's scale. For survival, `observed` is
            Kaplan and Meier's estimate.

        Examples
        --------
        >>> explainer.effects("Month").observed().observed.round().tolist()
        [24.0, 29.0, 59.0, 60.0, 31.0]
        """
        self._result.check_observed()
        return self._frame(tables.observed_table(self._result.terms))

    def methods(self) -> str:
        """Return a paragraph for a paper that says what was done, and its references.

        Examples
        --------
        >>> explainer.effects().methods()[:67]
        'We described the fitted LinearRegression by accumulated local effec'
        """
        return methods(self._result)

    def regions(self) -> Any:
        """Return the stretches of each feature that are clearly low or high.

        Returns
        -------
        table
            One row per stretch that lies "below", "inside" or "above" the 0.05 null band. Without
            a null distribution, it says where a simultaneous bootstrap band is below zero, has
            zero inside, or is above it.

        Notes
        -----
        The simultaneous band holds whole replicate curves, not single points, at the confidence
        level. So a flat truth gets any stretch other than "inside" about one time in twenty.

        Examples
        --------
        >>> explainer.effects("Wind", bootstrap=50).regions().region.tolist()
        ['above', 'inside', 'below']
        """
        if not self._result.has_regions:
            raise ValueError(
                "regions() needs curves with a band. Call effects(bootstrap=200), or for a null "
                "band effects(p_values=explainer.null_distribution())."
            )
        return self._frame(tables.regions_table(self._result.terms))

    def scores(self) -> Any:
        """Return how well the model predicts, from a refitting bootstrap.

        Returns
        -------
        table
            One row per score, with its `apparent`, `out_of_bag` and `point_632` values, and the
            interval `low, high` of the out-of-bag one.

        Examples
        --------
        >>> explainer.effects("Wind", bootstrap=20).scores().score.tolist()
        ['mae', 'rmse']
        """
        return self._validated("scores", self._refitted("scores").scores)

    def coefficients(self) -> Any:
        """Return the model's coefficients, with intervals from a refitting bootstrap.

        Returns
        -------
        table
            The columns are `term, estimate, low, high`.

        Examples
        --------
        >>> explainer.effects("Wind", bootstrap=20).coefficients().term.tolist()
        ['intercept', 'Solar.R', 'Wind', 'Temp', 'Month', 'Day']
        """
        return self._validated("coefficients", self._refitted("coefficients").coefficients)

    def ranked(self) -> list[Effect]:
        """Return the effects in order of size.

        Returns
        -------
        list of Effect
            The largest `aled` comes first.

        Examples
        --------
        >>> explainer.effects().ranked()[0].term
        'Temp'
        """
        return [Effect(term) for term in self._result.ranked()]

    def plot(
        self,
        terms: Any = None,
        *,
        output: Any = None,
        facet: bool | None = None,
        centre: str = "zero",
        compare: "Effects | None" = None,
        kind: str = "auto",
        sharey: bool | None = None,
        scale: str = "difference",
        observed: bool = False,
        bands: bool = True,
        sort: str | None = None,
        lump: int = 0,
    ) -> Any:
        """Draw a panel per term.

        Parameters
        ----------
        terms : list, optional
            Which terms, in which order. By default the strongest 60 curves or 12 surfaces.
        output : label, optional
            Draw only this class, output or time.
        facet : bool, optional
            True gives each output and group its own panel; False overlays them. By default they
            are overlaid, unless there are null bands or more than ten. More than 30 are overlaid
            again, with the ten strongest in colour.
        centre : {"zero", "median"}
            "median" shifts the curves to the outcome's median. If that would give impossible
            values, as for an outcome that is mostly 0, it takes the mean, and the axis says so.
        compare : Effects, optional
            Curves to draw as dashed lines beside these, such as `partial_dependence()`.
        kind : {"auto", "lines"}
            "lines" draws level x numeric pairs as a line per level, not as heat maps.
        sharey : bool, optional
            Whether all curves share one y axis, and all surfaces one colour scale. By default they
            do, unless one curve would flatten most of the others.
        scale : {"difference", "ratio"}
            "ratio" draws odds, hazards or rates relative to their average, on a log axis.
        observed : bool
            Adds a panel with the outcome's and the predictions' means, and the rows or exposure.
        bands : bool
            False leaves out intervals and null bands.
        sort : {"effect", "count"}, optional
            The order of levels.
        lump : int
            Levels with fewer rows than this share one bar.

        Returns
        -------
        matplotlib figure

        Examples
        --------
        >>> len(explainer.effects().plot(["Wind", "Temp"]).axes)
        2
        """
        from alekit._plot.figures import Look, plot_result

        other = None if compare is None else compare._result
        look = Look(output, facet, centre, other, kind, sharey, scale, observed, bands, sort, lump)
        return plot_result(self._result, terms, look)

    def plot_contrasts(
        self,
        features: Any = None,
        *,
        at: Mapping[Any, Any] | None = None,
        reference: Mapping[Any, Any] | None = None,
        scale: str = "difference",
    ) -> Any:
        """Draw `contrasts()`, which has the same arguments, as a forest plot.

        Returns
        -------
        matplotlib figure

        Examples
        --------
        >>> explainer.effects("Temp").plot_contrasts().axes[0].get_xlabel()
        'Difference in predicted Ozone'
        """
        from alekit._plot.forest import plot_forest

        found = find_contrasts(self._result, features, at, reference, scale)
        return plot_forest(found, scale == "ratio")

    def plot_importance(self, *, top: int = 50, statistic: str = "aled") -> Any:
        """Draw the terms as bars, strongest first, with any intervals and null thresholds.

        Parameters
        ----------
        top : int
            How many terms to draw.
        statistic : {"aled", "naled"}

        Returns
        -------
        matplotlib figure

        Examples
        --------
        >>> len(explainer.effects().plot_importance(top=3).axes[0].patches)
        3
        """
        from alekit._plot.importance import plot_importance

        return plot_importance(self._result, top, statistic)

    def save(self, path: StrPath) -> None:
        """Write the result to one file, whole or not at all, which `alekit.load` reads.

        Examples
        --------
        >>> explainer.effects().save("ozone.alekit")
        """
        from alekit._storage.files import write_record

        write_record(path, self._result)

    def _frame(self, columns: tables.Columns) -> Any:
        return columns.frame(self._result.about.library)

    def _refitted(self, what: str) -> Bootstrap:
        bootstrap = self._result.about.bootstrap
        if bootstrap is None or not bootstrap.refit:
            raise ValueError(
                f"{what}() needs refits. Call effects(bootstrap=100), with refit=True."
            )
        return bootstrap

    def _validated(self, what: str, columns: dict[str, Array]) -> Any:
        if not columns:
            raise ValueError(f"This {self._result.about.model} has no {what} that alekit can read.")
        return self._frame(tables.Columns(dict(columns)))

    def __repr__(self) -> str:
        return reprs.as_text(*reprs.summary(self._result))

    def _repr_html_(self) -> str:
        return reprs.as_html(*reprs.summary(self._result))


def result_of(effects: Effects) -> Result:
    return effects._result
