"""The draws of a null distribution so far, and how many more each key needs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._nulls.p_values import ALED, Reference, reaches
from alekit._refits.refitter import check_failures
from alekit._refits.workers import Raised
from alekit._results.about import Failure
from alekit._results.null import FIRST_DRAWS, Draws

# A key of the null distribution, and the number of the draw.
Draw = tuple[str, int]

DEFAULT_DRAWS = {"fast": FIRST_DRAWS, "precise": 1_000}
_FURTHER_DRAWS = 199
# Once this many draws reach the observed size, more would not make it significant (Besag and
# Clifford 1991).
_DRAWS_THAT_SETTLE = {"fast": 10, "precise": 20}
# Between these approximate p-values, the first draws leave the verdict in doubt.
_DOUBT = 0.002, 0.3


class Tally:
    """Takes each key's draws in order, so that where it stops depends on no worker's pace."""

    def __init__(
        self, draws: Draws, observed: Mapping[str, Array], rounding: float, are_cheap: bool
    ) -> None:
        served: dict[str, list[Array]] = {key: [] for key in draws.serves.values()}
        for name, key in draws.serves.items():
            served[key].append(observed[name])
        is_open = draws.asked_draws is None
        self._observed = {key: np.array(sizes) for key, sizes in served.items()}
        self._extends = is_open and draws.speed == "fast" and not are_cheap
        stops = is_open and (
            self._extends or (draws.speed, draws.method) == ("precise", "conditional")
        )
        self._settling = _DRAWS_THAT_SETTLE[draws.speed] if stops else np.inf
        self._rounding = rounding
        self._reached: dict[str, Any] = dict.fromkeys(served, 0)
        first = max(DEFAULT_DRAWS[draws.speed], _FURTHER_DRAWS * are_cheap)
        self.planned = dict.fromkeys(served, draws.asked_draws or first)
        self.draws: dict[str, dict[int, Array]] = {key: {} for key in served}
        self.failures: dict[str, list[Failure]] = {key: [] for key in served}

    def n_done(self, key: str) -> int:
        return len(self.draws[key]) + len(self.failures[key])

    @property
    def n_left(self) -> int:
        return sum(planned - self.n_done(key) for key, planned in self.planned.items())

    def pending(self) -> Iterator[Draw]:
        """Yield the draws still planned, looking at the plan again before each."""
        for key in self.planned:
            number = self.n_done(key)
            while number < self.planned[key]:
                yield key, number
                number += 1

    def add(self, draw: Draw, result: Any) -> bool:
        """Record a draw, unless it is past its key's end or out of turn. Return whether it was."""
        key, number = draw
        if number >= self.planned[key] or number != self.n_done(key):
            return False
        if isinstance(result, Raised):
            self.failures[key].append(Failure(key, number, result.error))
            check_failures(self.failures[key], number + 1, self.planned[key])
        else:
            self.draws[key][number] = result
            self._reached[key] += reaches(result, self._observed[key], self._rounding)[..., ALED]
            if np.min(self._reached[key]) >= self._settling:
                self.planned[key] = number + 1
                check_failures(self.failures[key], number + 1, number + 1)
        if self._extends and number + 1 == FIRST_DRAWS and self._is_in_doubt(key):
            self.planned[key] = _FURTHER_DRAWS + len(self.failures[key])
        return True

    def _is_in_doubt(self, key: str) -> bool:
        reference = Reference(np.array(list(self.draws[key].values())), True, self._rounding)
        p = np.array([reference.p_values(sizes)[..., ALED] for sizes in self._observed[key]])
        return bool(((p > _DOUBT[0]) & (p < _DOUBT[1])).any())

    def replay(self, saved: Draws) -> None:
        """Take over the draws of an earlier run."""
        for key in self.planned.keys() & saved.sizes.keys():
            results: dict[int, Any] = dict(
                zip(saved.numbers[key].tolist(), saved.sizes[key], strict=True)
            )
            results |= {f.draw: Raised(f.error) for f in saved.failures if f.feature == key}
            for number in sorted(results):
                self.add((key, number), results[number])
