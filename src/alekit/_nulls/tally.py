"""The draws of a null distribution so far, and how many more each key needs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._nulls.p_values import ALED, often_tied, reaches
from alekit._refits.refitter import check_failures
from alekit._refits.workers import Raised
from alekit._results.about import Failure
from alekit._results.null import EXACT_DRAWS, Draws

# A key of the null distribution, and the number of the draw.
Draw = tuple[str, int]

DEFAULT_DRAWS = {"fast": 9, "precise": 1_000}
_DRAWS_THAT_SETTLE = 20


class Tally:
    """Takes each key's draws in order, so that where it stops depends on no worker's pace."""

    def __init__(
        self,
        keys: Sequence[str],
        speed: str,
        n_draws: int | None,
        observed: Mapping[str, Array],
        rounding: float,
    ) -> None:
        self._extends = speed == "fast" and n_draws is None
        self._observed = observed if speed == "precise" and n_draws is None else {}
        self._rounding = rounding
        self._reached: dict[str, Any] = dict.fromkeys(keys, 0)
        self.planned = dict.fromkeys(keys, n_draws or DEFAULT_DRAWS[speed])
        self.draws: dict[str, dict[int, Array]] = {key: {} for key in keys}
        self.failures: dict[str, list[Failure]] = {key: [] for key in keys}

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
            if key in self._observed:
                self._reached[key] += reaches(result, self._observed[key], self._rounding)[
                    ..., ALED
                ]
                if np.min(self._reached[key]) >= _DRAWS_THAT_SETTLE:
                    self.planned[key] = number + 1
                    check_failures(self.failures[key], number + 1, number + 1)
        if self._extends and number + 1 == DEFAULT_DRAWS["fast"]:
            draws = np.array(list(self.draws[key].values()))
            if often_tied(draws, self._rounding)[..., ALED].any():
                self.planned[key] = EXACT_DRAWS + len(self.failures[key])
        return True

    def replay(self, saved: Draws) -> None:
        """Take over the draws of an earlier run."""
        for key in self.planned.keys() & saved.sizes.keys():
            results: dict[int, Any] = dict(
                zip(saved.numbers[key].tolist(), saved.sizes[key], strict=True)
            )
            results |= {f.draw: Raised(f.error) for f in saved.failures if f.feature == key}
            for number in sorted(results):
                self.add((key, number), results[number])
