"""The columns that stand for a feature or a pair in the test."""

from typing import NamedTuple

from alekit._controls.coded import Coded
from alekit._core.arrays import Array

_PLAIN_VOTES = 5
_ROWS_PER_COLUMN, _MOST_LEVELS, _MOST_PAIRED_LEVELS = 8, 100, 8


class Basis(NamedTuple):
    columns: list[Array]  # the first two are the ones that controls should predict
    tests: list[list[int]]  # the sets of columns that are tested together


def of_feature(feature: Coded) -> Basis:
    if not feature.ordered:
        columns = levels(feature, _MOST_LEVELS)
        return Basis(columns, [list(range(len(columns)))])
    if len(feature.counts) <= 2 and not feature.missing:
        return Basis([feature.rank], [[0]])
    rank, *curved = feature.spline()
    # The value itself finds a straight line in a skewed feature, which its ranks would bend.
    columns = [rank, feature.square, feature.value, *curved, *feature.missing]
    whole = [0, *range(3, len(columns))]
    return Basis(columns, [[0], [2], [0, 1], whole, *[[len(columns) - 1]] * len(feature.missing)])


def of_pair(first: Coded, second: Coded) -> Basis:
    (ranks, values, shapes), (other_ranks, other_values, other_shapes) = map(
        _parts, (first, second)
    )
    simple, raw = _products(ranks, other_ranks), _products(values, other_values)
    if not (first.ordered or second.ordered):
        return Basis(simple, [list(range(len(simple)))])
    curved = _products(ranks, other_shapes) + _products(shapes, other_ranks + other_shapes)
    columns, n = simple + curved + raw, len(simple)
    whole = list(range(n + len(curved)))
    # Most interactions show in the plain product, so its two forms get most of the say.
    plain = [whole[:n], list(range(len(whole), len(columns)))]
    return Basis(columns, [*plain * _PLAIN_VOTES, whole])


def line(feature: Coded) -> list[Array]:
    """Return what a pair's controls must always hold of each of its features."""
    if not feature.ordered:
        return levels(feature, _MOST_LEVELS)
    return [feature.line, *feature.missing]


def curves(feature: Coded) -> list[Array]:
    return [*feature.spline(), feature.value] if feature.ordered else []


def levels(feature: Coded, most: int) -> list[Array]:
    return feature.indicators(max(min(most, len(feature.codes) // _ROWS_PER_COLUMN), 1))


def _parts(feature: Coded) -> tuple[list[Array], list[Array], list[Array]]:
    """Return the linear columns by normal score and by value, and the further ones."""
    if feature.ordered:
        further = [feature.square] * (len(feature.counts) > 2) + feature.missing
        return [feature.score], [feature.value], further
    flags = levels(feature, min(_MOST_PAIRED_LEVELS, max(len(feature.counts) - 1, 1)))
    return flags, flags, []


def _products(first: list[Array], second: list[Array]) -> list[Array]:
    return [(a - a.mean()) * (b - b.mean()) for a in first for b in second]
