"""The result of `null_distribution()`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import SIZES
from alekit._data.column import objects
from alekit._results import reprs
from alekit._results.about import DETERMINED, Failure, Testing
from alekit._results.distribution import FittedDistribution
from alekit._results.frozen import Frozen
from alekit._results.tables import Columns, label_column
from alekit._support.files import StrPath

# From this many draws on, p-values come from ranks at either speed.
EXACT_DRAWS = 99
FIRST_DRAWS = 9


@dataclass(frozen=True, eq=False)
class Fingerprint(Frozen):
    """What a null distribution was made for."""

    model: str
    predictions: Array  # on a few rows; compared with a tolerance, as threads reorder sums
    data: str
    scale: str
    groups: str
    bins: dict[str, str]  # per feature
    convention: str


@dataclass(frozen=True, eq=False)
class Draws(Frozen):
    method: str
    speed: str
    seed: int
    asked_draws: int | None
    library: str
    outputs: tuple[Any, ...]
    groups: tuple[Any, ...]
    fingerprint: Fingerprint
    serves: dict[str, str] = field(default_factory=dict)  # each feature's key in `sizes`
    sizes: dict[str, Array] = field(default_factory=dict)  # (draws, groups, outputs, SIZES)
    numbers: dict[str, Array] = field(default_factory=dict)  # of the draws that succeeded
    failures: tuple[Failure, ...] = ()
    determination: dict[str, float] = field(default_factory=dict)  # R-squared on the others
    complete: bool = False  # a checkpoint of a run in progress is not
    residuals: Array | None = None
    residual_distribution: FittedDistribution | None = None

    def is_approximate(self, key: str) -> bool:
        fewest = FIRST_DRAWS + 1 if self.asked_draws is None else EXACT_DRAWS
        return self.speed == "fast" and len(self.sizes[key]) < fewest

    def testing(self, features: list[str]) -> Testing:
        keys = {self.serves[name] for name in features}
        sizes = [len(self.sizes[key]) for key in keys]
        return Testing(
            self.method,
            min(sizes),
            max(sizes),
            any(map(self.is_approximate, keys)),
            tuple(failure for failure in self.failures if failure.feature in keys),
            tuple(name for name in features if self.determination.get(name, 0) >= DETERMINED),
        )


@dataclass(frozen=True, eq=False, repr=False)
class NullDistribution:
    """The statistics of features known to be useless, one draw per refit.

    Pass it to `effects(p_values=...)` of an `Explainer` with the same model, data, bins and scale.

    Examples
    --------
    >>> null = explainer.null_distribution(method="noise", n_draws=20)
    >>> null.method, null.n_draws_ok, null.failures
    ('noise', 20, ())
    """

    _draws: Draws

    @property
    def method(self) -> str:
        """The kind of null: "conditional" or "noise"."""
        return self._draws.method

    @property
    def speed(self) -> str:
        """The speed that was asked for: "fast" or "precise"."""
        return self._draws.speed

    @property
    def outputs(self) -> tuple[Any, ...]:
        """The explained classes, outputs or survival times."""
        return self._draws.outputs

    @property
    def n_draws_ok(self) -> int:
        """The draws that succeeded; with a null per feature, the fewest that any feature has."""
        return min(map(len, self._draws.sizes.values()))

    @property
    def failures(self) -> tuple[Failure, ...]:
        """The refits that failed, each with `feature`, `draw` and `error`."""
        return self._draws.failures

    @property
    def residuals(self) -> Array | None:
        """For the noise method, the model's residuals."""
        return self._draws.residuals

    @property
    def residual_distribution(self) -> FittedDistribution | None:
        """For the noise method, what the noise column is drawn from."""
        return self._draws.residual_distribution

    def table(self) -> Any:
        """Return the draws.

        Returns
        -------
        table
            One row per feature, output, group and draw, with the six statistics.

        Examples
        --------
        >>> explainer.null_distribution(["Month", "Day"], n_draws=20).table().shape
        (40, 9)
        """
        draws = self._draws
        sizes = np.concatenate(list(draws.sizes.values()))
        row, group, output = np.indices(sizes.shape[:3]).reshape(3, -1)
        names = np.repeat(objects(list(draws.sizes)), [len(own) for own in draws.sizes.values()])
        arrays = {"feature": names[row], "output": label_column(draws.outputs)[output]}
        if draws.groups:
            arrays["group"] = label_column(draws.groups)[group]
        arrays["draw"] = np.concatenate(list(draws.numbers.values()))[row]
        arrays |= {name: sizes[..., i].ravel() for i, name in enumerate(SIZES)}
        return Columns(arrays).frame(draws.library)

    def save(self, path: StrPath) -> None:
        """Write the draws to one file, whole or not at all, which `alekit.load` reads.

        Examples
        --------
        >>> explainer.null_distribution("Day").save("null.alekit")
        """
        from alekit._storage.files import write_record

        write_record(path, self._draws)

    def _summary(self) -> tuple[list[str], dict[str, Array]]:
        draws = self._draws
        lines = [f"Null distribution for {draws.fingerprint.model} ({draws.speed})."]
        lines += [] if draws.complete else ["This is the checkpoint of an unfinished run."]
        lines += draws.testing(list(draws.serves)).lines()
        if draws.residual_distribution is not None:
            lines.append(f"The noise is drawn from {draws.residual_distribution}.")
        aleds = [sizes[..., 0] for sizes in draws.sizes.values()]
        return lines, {
            "feature": objects(list(draws.sizes)),
            "draws": np.array([len(aled) for aled in aleds]),
            "median aled": np.array([np.median(aled) if aled.size else np.nan for aled in aleds]),
            "largest aled": np.array([aled.max(initial=0) for aled in aleds]),
        }

    def __repr__(self) -> str:
        return reprs.as_text(*self._summary())

    def _repr_html_(self) -> str:
        return reprs.as_html(*self._summary())


def draws_of(null: NullDistribution) -> Draws:
    return null._draws
