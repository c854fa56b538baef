"""The curves of several models, side by side."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.intervals import percentile_interval
from alekit._results import tables
from alekit._results.about import About
from alekit._results.aligning import aligned, check_comparable
from alekit._results.effects import Effects, result_of
from alekit._results.records import Result, TermResult


def compare(results: Mapping[str, Effects]) -> "Comparison":
    """Put several models' curves side by side.

    Parameters
    ----------
    results : dict
        Each model's `effects()` by its name. They must be on one scale. The others are held
        against the first.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> rule = alekit.Explainer(lambda d: 2.0 * d.Temp, X).effects()
    >>> alekit.compare({"linear": explainer.effects(), "rule": rule}).statistics().model.nunique()
    2
    """
    if not isinstance(results, Mapping) or not all(
        isinstance(r, Effects) for r in results.values()
    ):
        raise TypeError('compare takes results by name, as in compare({"GLM": fx1, "GBM": fx2}).')
    if len(results) < 2:
        raise ValueError("compare needs the effects of at least two models.")
    first, *others = map(result_of, results.values())
    for other in others:
        check_comparable(first.about, other.about)
    found = Comparison({str(name): result_of(effects) for name, effects in results.items()})
    if not found._shared:
        raise ValueError("These results share no feature. Explain the same ones for each model.")
    return found


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns. `report` takes it too.

    Examples
    --------
    >>> fx = explainer.effects("Wind")
    >>> alekit.compare({"old": fx, "new": fx}).differences().ale.abs().max().item()
    0.0
    """

    _results: dict[str, Result]

    def table(self) -> Any:
        """Return each model's `table()`, with a first column `model`."""
        return self._stacked_table(tables.values_table, self._results)

    def statistics(self) -> Any:
        """Return each model's `statistics()`, with a first column `model`."""
        return self._stacked_table(tables.statistics_table, self._results)

    def differences(self) -> Any:
        """Return each later model's curves minus the first's, in the columns of `table()`.

        Bootstraps with the same `rng`, count and rows draw the same resamples, and then give the
        differences `low` and `high`.
        """
        return self._stacked_table(tables.values_table, self._differences)

    def plot(self, terms: Any = None, *, output: Any = None, scale: str = "difference") -> Any:
        """Draw, for each feature, all the models' curves and beside them their differences.

        The arguments are those of `Effects.plot`. It returns a matplotlib figure.
        """
        from alekit._plot.comparison import plot_comparison

        return plot_comparison(*self._overlaid, terms, output, scale)

    @property
    def _first(self) -> Result:
        return next(iter(self._results.values()))

    @cached_property
    def _shared(self) -> list[TermResult]:
        others = self._results.values()
        return [t for t in self._first.terms if all(other.find(t.name) for other in others)]

    @cached_property
    def _aligned(self) -> dict[str, list[TermResult]]:
        return {
            name: [aligned(result.term(like.name), like) for like in self._shared]
            for name, result in self._results.items()
        }

    @cached_property
    def _differences(self) -> dict[str, Result]:
        (base, firsts), *others = self._aligned.items()
        found = {}
        for name, terms in others:
            own = tuple(map(_difference, terms, firsts))
            found[f"{name} - {base}"] = Result(own[0].about, own)
        return found

    @cached_property
    def _overlaid(self) -> tuple[Result, Result]:
        differences = {name: list(result.terms) for name, result in self._differences.items()}
        return _as_groups(self._aligned), _as_groups(differences)

    def _stacked_table(self, make: Any, results: Mapping[str, Result]) -> Any:
        pieces = {name: make(result.terms) for name, result in results.items()}
        return tables.stacked("model", pieces).frame(self._first.about.library)

    def __repr__(self) -> str:
        lines = [f"{name}: {result.about.lines()[0]}" for name, result in self._results.items()]
        sizes = {"term": np.array([term.name for term in self._shared], object)}
        for name, terms in self._aligned.items():
            sizes[f"aled: {name}"] = np.array([term.statistics["aled"].max() for term in terms])
        return "\n".join([*lines, tables.Columns(sizes).frame("pandas").to_string(index=False)])


def _difference(term: TermResult, base: TermResult) -> TermResult:
    about, interval = replace(base.about, bootstrap=None), None
    if (pair := _paired_replicates(term, base)) is not None and base.about.bootstrap is not None:
        about = base.about
        interval = percentile_interval(pair[0] - pair[1], base.about.bootstrap.confidence_level)
    values = term.values - base.values
    return replace(base, about=about, values=values, interval=interval, replicates=None, bands=None)


def _paired_replicates(*terms: TermResult) -> list[Array] | None:
    """Return the replicates of the resamples that both have, if they drew the same ones."""
    draws, numbers = set(), []
    for term in terms:
        about, bootstrap = term.about, term.about.bootstrap
        if term.replicates is None or bootstrap is None:
            return None
        total = bootstrap.n_replicates + len(bootstrap.failures)
        draws.add((about.seed, about.n_rows, about.n_clusters, bootstrap.refit, total))
        numbers.append(
            np.delete(np.arange(total), [failure.draw for failure in bootstrap.failures])
        )
    if len(draws) > 1:
        return None
    kept = (np.isin(own, np.intersect1d(numbers[0], numbers[1])) for own in numbers)
    return [np.asarray(term.replicates)[own] for term, own in zip(terms, kept, strict=True)]


def _as_groups(by_name: Mapping[str, list[TermResult]]) -> Result:
    """Return one result whose groups are the models, so that they are drawn as groups are."""
    abouts: list[About] = [terms[0].about for terms in by_name.values()]
    first = abouts[0]
    own = [f", {first.by} = {group}" for group in first.groups] or [""]
    about = replace(
        first,
        by="",
        groups=tuple(name + group for name in by_name for group in own),
        bootstrap=next((about.bootstrap for about in abouts if about.bootstrap), None),
    )

    def joined(*terms: TermResult) -> TermResult:
        ends = [
            np.full((2, *t.values.shape), np.nan) if t.interval is None else t.interval
            for t in terms
        ]
        return TermResult(
            about,
            (replace(terms[0].axes[0], group_rugs=()),),
            np.concatenate([term.values for term in terms]),
            np.concatenate([term.counts * (term is terms[0]) for term in terms]),
            np.concatenate([term.n_missing for term in terms]),
            {"aled": np.concatenate([term.statistics["aled"] for term in terms])},
            np.concatenate(ends, 1) if about.bootstrap else None,
        )

    return Result(about, tuple(map(joined, *by_name.values())))
