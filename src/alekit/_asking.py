"""Turn the names in a call's arguments into a question."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from alekit._data.binning import find_name
from alekit._data.features import Features
from alekit._data.groups import groups_of_values, make_groups
from alekit._measure.question import Question


def about_features(maker: Features, kind: str, features: Any, by: Any = None) -> Question:
    groups = None
    if np.ndim(by) and not isinstance(by, tuple):
        (maker, groups), by = groups_of_values(maker, by), None
    by = None if by is None else _name(maker, "by", by)
    if features is None:
        names = [name for name in maker.binning.inputs if name != by]
    else:
        keys = maker.source.at_hand.table.listed(features)
        names = list(dict.fromkeys(_name(maker, "features", key) for key in keys))
    if by in names:
        raise ValueError(f"{by!r} is both in features and by. Group by another column.")
    if not names:
        raise ValueError("features is empty. Name at least one, or pass None for all.")
    groups = groups if by is None else make_groups(maker, by)
    return Question.of(maker, kind, [(feature,) for feature in maker.named(names)], groups)


def about_pairs(maker: Features, pairs: Any, main_effects: str) -> Question:
    names = _pairs(maker, pairs)
    maker.named([name for pair in names for name in pair])
    terms = [tuple(maker.named(pair)) for pair in names]
    return Question.of(maker, "interactions", terms, None, main_effects)


def checked_labels(labels: Any, maker: Features, outcomes: list[Any]) -> dict[str, str]:
    if labels is not None and not isinstance(labels, Mapping):
        raise TypeError(f'labels must be a dict such as {{"age": "Age (years)"}}; got {labels!r}.')
    return {
        str(key) if key in outcomes else _name(maker, "labels", key): str(text)
        for key, text in (labels or {}).items()
    }


def _name(maker: Features, argument: str, key: Any) -> str:
    return find_name(argument, key, maker.source.at_hand.table, maker.binning.variables)


def _pairs(maker: Features, pairs: Any) -> list[tuple[str, ...]]:
    if pairs is None:
        pairs = list(itertools.combinations(maker.binning.inputs, 2))
    listed = maker.source.at_hand.table.listed
    given = [listed(pair) for pair in listed(pairs)]
    if [len(pair) for pair in given] == [1, 1]:
        given = [[*given[0], *given[1]]]
    found: dict[frozenset[str], tuple[str, ...]] = {}
    for pair in given:
        names = tuple(_name(maker, "pairs", key) for key in pair)
        if len(names) != 2 or names[0] == names[1]:
            raise ValueError(f"pairs must hold pairs of two different features; got {pair}.")
        found.setdefault(frozenset(names), names)
    if not found:
        raise ValueError("There are no pairs: interactions need at least two features.")
    return list(found.values())
