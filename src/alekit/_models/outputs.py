"""Settle, once, what a model's outputs are and which of them are explained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array, some_rows
from alekit._core.sample import Sample
from alekit._data.column import sorted_levels
from alekit._data.rows import Rows
from alekit._models.adapter import RESPONSES, TIMED_RESPONSES, Adapter
from alekit._models.answers import are_probabilities, ask
from alekit._models.functions import Function
from alekit._models.offsets import check_row_terms
from alekit._models.predictor import Predictor
from alekit._models.scale import offered_responses, scale_for
from alekit._models.survival import events_and_times
from alekit._models.verify import ROWS_TRIED, check_classes, check_column_order, check_repeatable
from alekit._support.checks import as_list, check_choice, listing, unknown
from alekit._support.threads import one_thread

_ROWS_TO_GUESS_FROM = 5_000


@dataclass(frozen=True)
class Wanted:
    """What the user asked to explain, checked as far as it can be without calling the model."""

    adapter: Adapter
    response: str
    target: list[Any] | None
    times: Array | None
    y_names: list[Any]
    is_guess: bool  # that a function returns probabilities

    @classmethod
    def checked(
        cls,
        adapter: Adapter,
        y: Array | None,
        response: str = "auto",
        target: Any = None,
        times: Any = None,
        y_names: Sequence[Any] = (),
    ) -> "Wanted":
        check_choice("response", response, ("auto", *RESPONSES))
        chosen = _chosen_response(adapter, response, y)
        times = _chosen_times(adapter, chosen, times, y)
        target = None if target is None else as_list(target)
        if adapter.classes:
            _columns(adapter.classes, target, classifies=True)
            if (found := _distinct(y)) and not set(found) & set(adapter.classes):
                raise ValueError(
                    f"y holds {listing(found, 5)}, but the model's classes are "
                    f"{listing(adapter.classes, 5)}. Give y as the model was trained on it."
                )
        is_guess = response == "auto" and chosen != adapter.responses[0]
        return cls(adapter, chosen, target, times, list(y_names), is_guess)


def settle(wanted: Wanted, rows: Rows) -> Predictor:
    """Ask the model about a few rows, to learn what it has not announced."""
    check_column_order(wanted.adapter, rows.table)
    wanted = replace(wanted, adapter=wanted.adapter._for_rows(rows))
    adapter, response, times = wanted.adapter, wanted.response, wanted.times
    vouched = adapter._vouched_width()
    matrix, names = (np.empty((0, vouched)), []) if vouched else _tried(wanted, rows)
    if wanted.is_guess and (matrix.shape[1] > 2 or not are_probabilities(matrix)):
        response = "predict"
    classifies = bool(adapter.classes) or "proba" in (adapter.responses[0], response)
    width, by_y = max(matrix.shape[1], 2 * classifies), None
    labels: Any = adapter.classes if times is None else times.tolist()
    if not labels:
        by_y = _distinct(rows.y) if classifies else None
        lone = ["risk" if response == "risk" else "prediction"]
        known = by_y or [] if classifies else wanted.y_names, names, lone, range(width)
        labels = next(found for found in known if len(found) == width)
    scale = scale_for(adapter, response, rows, classifies)
    check_row_terms(adapter, rows, scale.link, response)
    return Predictor(
        adapter,
        response,
        times,
        classifies,
        tuple(labels),
        _columns(list(labels), wanted.target, classifies),
        scale,
        outcome_name=str(wanted.y_names[0]) if len(wanted.y_names) == 1 else None,
        names_classes_by_y=labels is by_y and all(isinstance(label, str) for label in by_y or ()),
        checks_probabilities=(
            response == "proba" and isinstance(adapter, Function) and not wanted.is_guess
        ),
    )


def _tried(wanted: Wanted, rows: Rows) -> tuple[Array, list[Any]]:
    adapter, times = wanted.adapter, wanted.times
    some = rows.table.take(
        some_rows(len(rows), _ROWS_TO_GUESS_FROM if wanted.is_guess else ROWS_TRIED)
    )
    response = adapter.responses[0] if wanted.response in ("raw", "log") else wanted.response
    with one_thread():
        matrix, names = ask(adapter, some.copy(), response, times)
        check_repeatable(adapter, some, response, times, matrix)
        check_classes(adapter, rows)
    return matrix, names


def _columns(labels: list[Any], target: list[Any] | None, classifies: bool) -> tuple[int, ...]:
    if target is None:
        return (1,) if classifies and len(labels) == 2 else tuple(range(len(labels)))
    for label in target or [None]:
        if label not in labels:
            raise ValueError(unknown("target", label, labels, "class" if classifies else "output"))
    return tuple(dict.fromkeys(map(labels.index, target)))


def _distinct(y: Array | None) -> list[Any]:
    if y is None or y.ndim > 1 or y.dtype.names:
        return []
    return sorted_levels(pd.Series(y).dropna().unique().tolist())


def _chosen_response(adapter: Adapter, response: str, y: Array | None) -> str:
    if response == "auto":
        is_binary = isinstance(adapter, Function) and y is not None and len(_distinct(y[:99])) <= 2
        return "proba" if is_binary and len(_distinct(y)) == 2 else adapter.responses[0]
    if response not in offered_responses(adapter):
        raise ValueError(
            f"response={response!r} is not available for this {adapter.name}. "
            f"Choose from {listing(offered_responses(adapter))}."
        )
    return response


def _chosen_times(adapter: Adapter, response: str, times: Any, y: Array | None) -> Array | None:
    if response not in TIMED_RESPONSES:
        if times is not None:
            raise ValueError(
                f"times applies to survival, cumulative hazard and rmst, but the response is "
                f"{response!r}. Remove times."
            )
        return None
    if times is not None:
        chosen = np.asarray(as_list(times))
        if chosen.dtype.kind not in "fiu" or not len(chosen) or not (chosen >= 0).all():
            raise ValueError(f"times must be numbers, none negative; got {times!r}.")
        return np.array(list(dict.fromkeys(chosen.tolist())), float)
    if isinstance(adapter, Function):
        return None
    outcome = events_and_times(y)
    events = adapter.event_times() if outcome is None else outcome[1][outcome[0]]
    if events is None or not len(events):
        raise ValueError("There are no event times to choose `times` from. Pass times=[...].")
    return np.unique(Sample.of(events).interpolated(np.array([0.25, 0.5, 0.75])))
