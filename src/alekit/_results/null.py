"""The result of `null_distribution()`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.statistics import STATISTICS
from alekit._data.column import objects
from alekit._results import reprs
from alekit._results.about import Failure, Testing
from alekit._results.distribution import FittedDistribution
from alekit._results.frozen import Frozen
from alekit._results.storage import write_result
from alekit._results.tables import Columns, label_column
from alekit._support.files import StrPath

# From this many draws on, p-values come from ranks at either speed.
EXACT_DRAWS = 99
_DETERMINED = 0.9


@dataclass(frozen=True, eq=False)
class Fingerprint(Frozen):
    """What a null distribution was made for."""

    model: str
    predictions: Array  # on a few rows; compared with a tolerance, as threads reorder sums
    data: str
    scale: str
    groups: str
    bins: dict[str, str]  # per feature


@dataclass(frozen=True, eq=False, repr=False)
class NullDistribution(Frozen):
    """The statistics of features known to be useless, one draw per refit.

    Pass it to `effects(p_values=...)` of an `Explainer` with the same model, data, bins and scale.

    Attributes
    ----------
    method : {"conditional", "noise"}
    speed : {"fast", "precise"}
    failures : tuple
        The refits that raised, each with `feature`, `draw` and `error`.
    residuals : ndarray or None
        For the noise method.
    residual_distribution : FittedDistribution or None
        For the noise method: what the noise column is drawn from.
    """

    method: str
    speed: str
    seed: int
    asked_draws: int | None
    library: str
    outputs: tuple[Any, ...]
    groups: tuple[Any, ...]
    fingerprint: Fingerprint
    serves: dict[str, str] = field(default_factory=dict)  # each feature's key in `draws`
    draws: dict[str, Array] = field(default_factory=dict)  # (draws, groups, outputs, STATISTICS)
    numbers: dict[str, Array] = field(default_factory=dict)  # of the draws that succeeded
    failures: tuple[Failure, ...] = ()
    determination: dict[str, float] = field(default_factory=dict)  # R-squared on the others
    complete: bool = False  # a checkpoint of a run in progress is not
    residuals: Array | None = None
    residual_distribution: FittedDistribution | None = None

    @property
    def n_draws_ok(self) -> int:
        """The draws that succeeded; with a null per feature, the fewest that any feature has."""
        return min(map(len, self.draws.values()))

    def is_approximate(self, key: str) -> bool:
        return self.speed == "fast" and len(self.draws[key]) < EXACT_DRAWS

    def testing(self, features: list[str]) -> Testing:
        keys = {self.serves[name] for name in features}
        sizes = [len(self.draws[key]) for key in keys]
        return Testing(
            self.method,
            min(sizes),
            max(sizes),
            any(map(self.is_approximate, keys)),
            tuple(failure for failure in self.failures if failure.feature in keys),
            tuple(name for name in features if self.determination.get(name, 0) >= _DETERMINED),
        )

    def table(self) -> Any:
        """Return one row per feature, output, group and draw, with the six statistics."""
        statistics = np.concatenate(list(self.draws.values()))
        row, group, output = np.indices(statistics.shape[:3]).reshape(3, -1)
        names = np.repeat(objects(list(self.draws)), [len(d) for d in self.draws.values()])
        arrays = {"feature": names[row], "output": label_column(self.outputs)[output]}
        if self.groups:
            arrays["group"] = label_column(self.groups)[group]
        arrays["draw"] = np.concatenate(list(self.numbers.values()))[row]
        arrays |= {name: statistics[..., i].ravel() for i, name in enumerate(STATISTICS)}
        return Columns(arrays).frame(self.library)

    def save(self, path: StrPath) -> None:
        """Write the result to one file, which `alekit.load` reads."""
        write_result(path, self)

    def _summary(self) -> tuple[list[str], dict[str, Array]]:
        lines = [f"Null distribution for {self.fingerprint.model} ({self.speed})."]
        lines += [] if self.complete else ["This is the checkpoint of an unfinished run."]
        lines += self.testing(list(self.serves)).lines()
        if self.residual_distribution is not None:
            lines.append(f"The noise is drawn from {self.residual_distribution}.")
        aleds = [draws[..., 0] for draws in self.draws.values()]
        return lines, {
            "feature": objects(list(self.draws)),
            "draws": np.array([len(aled) for aled in aleds]),
            "median aled": np.array([np.median(aled) if aled.size else np.nan for aled in aleds]),
            "largest aled": np.array([aled.max(initial=0) for aled in aleds]),
        }

    def __repr__(self) -> str:
        return reprs.as_text(*self._summary())

    def _repr_html_(self) -> str:
        return reprs.as_html(*self._summary())
