"""The ways to resample rows. Each is a `Resampling`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array
from alekit._data.rows import Rows


@dataclass(frozen=True)
class Poisson:
    """Draws each row Poisson(1) times, which needs no knowledge of the other partitions."""

    n_replicates: int
    seed: int

    def counts(self, rows: Rows) -> Callable[[slice], Array]:
        rng = np.random.default_rng([self.seed, rows.partition])
        masses = [math.exp(-1) / math.factorial(count) for count in range(12)]
        # One table look-up per draw is several times quicker than the generator's own Poisson.
        shares = (np.arange(2**16) + 0.5) / 2**16
        table = np.searchsorted(np.cumsum(masses), shares).astype(np.uint8)

        def draw(part: slice) -> Array:
            shape = part.stop - part.start, -(-self.n_replicates // 4)
            words = rng.bit_generator.random_raw(shape)
            return table.take(words.view(np.uint16)[:, : self.n_replicates])

        return draw


@dataclass(frozen=True)
class Resample:
    """One draw of rows with replacement, as a refit needs it."""

    drawn: Array
    n_replicates = 1

    @classmethod
    def of_rows(cls, n_rows: int, needed: Sequence[Array], rng: np.random.Generator) -> "Resample":
        """Draw rows, then add one for each value of the codes in `needed` that was missed."""
        drawn = rng.integers(n_rows, size=n_rows)
        for codes in needed:
            is_lacking = np.bincount(codes[drawn], minlength=codes.max() + 1)[codes] == 0
            if is_lacking.any():
                lacking = rng.permutation(np.flatnonzero(is_lacking))
                drawn = np.append(drawn, lacking[np.unique(codes[lacking], return_index=True)[1]])
        return cls(drawn)

    def counts(self, rows: Rows) -> Callable[[slice], Array]:
        times_drawn = np.bincount(self.drawn, minlength=len(rows))
        return lambda part: times_drawn[part, None]
