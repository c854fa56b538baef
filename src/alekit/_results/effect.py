"""The effect of one feature or one pair."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._results.records import TermResult


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """The effect of one feature (a curve) or of one pair (a surface).

    With `by=`, the arrays `values`, `missing`, `low`, `high` and `counts` gain a last axis of
    groups, and a group's values are NaN at grid points that its rows do not reach.

    Examples
    --------
    >>> X = pd.DataFrame({"dose": [0, 0, 1, 3, None]})
    >>> effect = alekit.Explainer(lambda d: 2 * d.dose.fillna(6), X).effects()["dose"]
    >>> effect.grid, effect.values.ravel(), effect.missing
    ((array([0., 1., 3.]),), array([-4., -2.,  2.]), array([8.]))
    """

    _term: TermResult

    @property
    def features(self) -> tuple[str, ...]:
        """The name of the feature, or of both."""
        return self._term.features

    @property
    def term(self) -> str:
        """The name in `statistics()`; a pair's is "a:b"."""
        return self._term.name

    @property
    def grid(self) -> tuple[Array, ...]:
        """The bin edges or levels of each feature. Times with a time zone are in UTC."""
        return tuple(axis.points for axis in self._term.axes)

    @property
    def outputs(self) -> tuple[Any, ...]:
        """The explained classes, outputs or survival times."""
        return self._term.about.outputs

    @property
    def groups(self) -> tuple[Any, ...]:
        """The groups of `by=`, or ()."""
        return self._term.about.groups

    @property
    def values(self) -> Array:
        """The centred effect at each grid point; shape: grid sizes, then outputs."""
        return self._groups_last(self._term.at_points(self._term.values))

    @property
    def missing(self) -> Array | None:
        """The effect of a missing value, per output. None without gaps, and for a pair.

        `Effects.table()` has its interval and count, and a pair's missing values too.
        """
        [axis, *second] = self._term.axes
        has_one = axis.has_missing and not second
        return self._groups_last(self._term.values[:, -1]) if has_one else None

    @property
    def counts(self) -> Array:
        """Rows (or their weight) in each bin, level or cell."""
        return self._groups_last(self._term.at_cells(self._term.counts))

    @property
    def low(self) -> Array | None:
        """The lower end of the bootstrap interval, shaped like `values`; or None."""
        return self._end(0)

    @property
    def high(self) -> Array | None:
        """The upper end of the bootstrap interval, shaped like `values`; or None."""
        return self._end(1)

    def plot(
        self, ax: Any = None, *, output: Any = None, centre: str = "zero", kind: str = "auto"
    ) -> Any:
        """Draw the effect.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default a new figure is made.
        output : label, optional
            Draw only this class, output or time. A surface shows one, by default the first.
        centre, kind
            As in `Effects.plot`.

        Returns
        -------
        matplotlib axes

        Examples
        --------
        >>> explainer.effects()["Wind"].plot().get_xlabel()
        'Wind'
        """
        from alekit._plot.figures import plot_term

        return plot_term(self._term, ax, output, centre, kind)

    def _end(self, index: int) -> Array | None:
        interval = self._term.interval
        return (
            None if interval is None else self._groups_last(self._term.at_points(interval[index]))
        )

    def _groups_last(self, array: Array) -> Array:
        return np.moveaxis(array, 0, -1) if self.groups else array[0]

    def __repr__(self) -> str:
        term, about = self._term, self._term.about
        sizes = " x ".join(
            f"{a.n_cells} {'bins' if a.kind == 'bins' else 'levels'}" for a in term.axes
        )
        aled, low, high = (term.statistics[name] for name in ("aled", "aler_min", "aler_max"))
        interval = f", with a {about.bootstrap.label}" if about.bootstrap else ""
        return (
            f"<Effect of {self.term} on {about.scale()}: {sizes}, from {low.min():.4g} to "
            f"{high.max():.4g}, ALED {aled.max():.4g}{interval}>"
        )
