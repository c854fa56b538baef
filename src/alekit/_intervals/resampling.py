"""The ways to resample rows, counted rows and clusters. Each is a `Resampling`."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alekit._core.arrays import Array, ratio
from alekit._data.places import members
from alekit._data.rows import Rows

# Each so many replicates have their own random numbers, so they can be drawn without the others.
_PER_STREAM = 256


@dataclass(frozen=True)
class Poisson:
    """Draws each observation or cluster Poisson(1) times, so no partition needs the others."""

    n_replicates: int
    seed: int
    first: int = 0  # the number of the first replicate

    def split(self, most: int) -> list["Poisson"]:
        size, total = max(most // _PER_STREAM, 1) * _PER_STREAM, self.n_replicates
        return [Poisson(min(size, total - at), self.seed, at) for at in range(0, total, size)]

    def counts(self, rows: Rows) -> Callable[[slice], Array]:
        streams = [
            replace(own, first=self.first + own.first)._stream(rows) for own in self.split(1)
        ]
        return lambda part: np.hstack([stream(part) for stream in streams])

    def _stream(self, rows: Rows) -> Callable[[slice], Array]:
        rng = np.random.default_rng([self.seed, rows.partition, self.first])
        n_words, clusters, counts = -(-self.n_replicates // 4), rows.clusters, rows.counts

        def of_rows(part: slice) -> Array:
            return self._looked_up(rng.bit_generator.random_raw((part.stop - part.start, n_words)))

        def of_clusters(part: slice) -> Array:
            # A cluster's draws follow from its label, so they are the same in every partition.
            assert clusters is not None
            salts = np.random.default_rng([self.seed, self.first]).bit_generator.random_raw(n_words)
            codes, labels = pd.factorize(clusters[part])
            words = pd.util.hash_array((labels[:, None] + salts).ravel()).reshape(-1, n_words)
            return np.asarray(self._looked_up(words).take(codes, 0))

        def of_counted_rows(part: slice) -> Array:
            assert counts is not None
            own = counts[part, None]
            return ratio(rng.poisson(own, (len(own), self.n_replicates)), own)

        return (
            of_clusters if clusters is not None else of_rows if counts is None else of_counted_rows
        )

    def _looked_up(self, words: Array) -> Array:
        return _poisson_table().take(words.view(np.uint16)[:, : self.n_replicates])


@functools.cache
def _poisson_table() -> Array:
    """One look-up per draw is several times quicker than the generator's own Poisson."""
    masses = [math.exp(-1) / math.factorial(count) for count in range(12)]
    return np.searchsorted(np.cumsum(masses), (np.arange(2**16) + 0.5) / 2**16).astype(np.uint8)


@dataclass(frozen=True)
class Resample:
    """One draw, as a refit needs it."""

    drawn: Array  # the position of each of its rows in the data
    rows: Rows
    times: Array  # for each row of the data, how often it counts now
    n_replicates = 1

    def split(self, most: int) -> list["Resample"]:
        return [self]

    def counts(self, rows: Rows) -> Callable[[slice], Array]:
        return lambda part: self.times[part, None]


def resample(
    rows: Rows, needed: Sequence[Array], rng: np.random.Generator, *, copies: bool = True
) -> Resample:
    """`needed` holds codes per row, of which every value must occur among the drawn rows."""

    def pick(count: int) -> Array:
        if copies:
            return rng.integers(count, size=count)
        # A half without replacement varies about the whole as a bootstrap sample does (Wu 1990).
        return np.sort(rng.permutation(count)[: (count + rng.integers(2)) // 2])

    if rows.clusters is not None:
        return _of_clusters(rows, pd.factorize(rows.clusters)[0], pick, needed, rng)
    if rows.counts is not None:
        return _of_counted_rows(rows, rows.counts, needed, rng)
    drawn = _completed(pick(len(rows)), needed, rng)
    return Resample(drawn, rows.take(drawn), np.bincount(drawn, minlength=len(rows)))


def _of_clusters(
    rows: Rows,
    codes: Array,
    pick: Callable[[int], Array],
    needed: Sequence[Array],
    rng: np.random.Generator,
) -> Resample:
    each = members(codes, codes.max() + 1)
    chosen = [each[index] for index in pick(len(each))]
    # A model that knows a cluster by name gets back one row of it, not the cluster's whole weight.
    drawn = _completed(np.concatenate(chosen), needed, rng)
    sizes = [len(own) for own in chosen]
    sizes += [1] * (len(drawn) - sum(sizes))
    copies = np.repeat(np.arange(len(sizes), dtype=np.uint64), sizes)
    own = replace(rows.take(drawn), clusters=copies)
    return Resample(drawn, own, np.bincount(drawn, minlength=len(rows)))


def _of_counted_rows(
    rows: Rows, counts: Array, needed: Sequence[Array], rng: np.random.Generator
) -> Resample:
    fresh = rng.multinomial(round(counts.sum()), counts / counts.sum())
    drawn = _completed(np.flatnonzero(fresh), needed, rng)
    fresh[drawn] = np.maximum(fresh[drawn], counts[drawn] > 0)
    own, times = rows.take(drawn), ratio(fresh, counts)
    assert own.weights is not None
    weights = ratio(own.weights, counts[drawn]) * fresh[drawn]
    return Resample(drawn, replace(own, weights=weights, counts=fresh[drawn] * 1.0), times)


def _completed(drawn: Array, needed: Sequence[Array], rng: np.random.Generator) -> Array:
    for codes in needed:
        is_lacking = np.bincount(codes[drawn], minlength=codes.max() + 1)[codes] == 0
        if is_lacking.any():
            lacking = rng.permutation(np.flatnonzero(is_lacking))
            drawn = np.append(drawn, lacking[np.unique(codes[lacking], return_index=True)[1]])
    return drawn
