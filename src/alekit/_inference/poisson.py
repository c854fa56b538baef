"""Row counts for the fixed-model bootstrap."""

import math
from collections.abc import Callable

import numpy as np

from alekit._core.arrays import Array
from alekit._data.source import Partition
from alekit._inference.request import Request


def poisson_draws(request: Request, rows: Partition) -> Callable[[slice], Array]:
    """Draw each row Poisson(1) times, which resamples rows without knowing the other partitions."""
    rng = np.random.default_rng([request.seed, rows.number])
    masses = [math.exp(-1) / math.factorial(count) for count in range(12)]
    # One table look-up per draw is several times quicker than the generator's own Poisson.
    table = np.searchsorted(np.cumsum(masses), (np.arange(2**16) + 0.5) / 2**16).astype(np.uint8)

    def draw(part: slice) -> Array:
        words = rng.bit_generator.random_raw(
            (part.stop - part.start, -(-request.n_replicates // 4))
        )
        return table.take(words.view(np.uint16)[:, : request.n_replicates])

    return draw
