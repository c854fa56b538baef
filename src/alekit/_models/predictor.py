"""A model, a response scale and the chosen outputs: a table in, a checked matrix out."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._core.sample import Sample
from alekit._data.column import objects, sorted_levels
from alekit._models.adapter import RESPONSES, SURVIVAL_RESPONSES, TIMED_RESPONSES, Adapter
from alekit._models.functions import Function
from alekit._models.survival import events_and_times
from alekit._support.checks import as_list, check_choice, listing, unknown
from alekit._support.threads import off_the_cluster


class Predictor:
    """Outputs that the model does not announce are learnt from its first answer."""

    def __init__(
        self,
        adapter: Adapter,
        response: str,
        target: Any,
        times: Any,
        y: Array | None,
        y_names: Sequence[Any],
    ) -> None:
        check_choice("response", response, ("auto", *RESPONSES))
        self.adapter = adapter
        self.response = _chosen_response(adapter, response, y)
        self.times = _chosen_times(adapter, self.response, times, y)
        self.classifies = bool(adapter.classes) or "proba" in (adapter.responses[0], self.response)
        self._guessed = response == "auto" and self.response != adapter.responses[0]
        self._target = None if target is None else as_list(target)
        self._y_names = list(y_names)
        self._y_classes = _distinct(y) if self.classifies and not adapter.classes else []
        self._forget_outputs()
        if adapter.classes and (found := _distinct(y)) and not set(found) & set(adapter.classes):
            raise ValueError(
                f"y holds {listing(found, 5)}, but the model's classes are "
                f"{listing(adapter.classes, 5)}. Give y as the model was trained on it."
            )

    def _forget_outputs(self) -> None:
        self.labels: list[Any] = []  # of all the model's outputs
        self.columns: list[int] = []  # the ones explained
        if known := self.adapter.classes if self.times is None else self.times.tolist():
            self._learn_outputs(known)

    @property
    def outputs(self) -> list[Any]:
        return [self.labels[column] for column in self.columns]

    @property
    def outcome_name(self) -> str | None:
        return str(self._y_names[0]) if len(self._y_names) == 1 else None

    @property
    def names_classes_by_y(self) -> bool:
        return self.labels == self._y_classes and isinstance(self.labels[0], str)

    def for_model(self, adapter: Adapter) -> "Predictor":
        """Return the same question put to another model, such as a refit."""
        other = copy.copy(self)
        other.adapter = adapter
        if self.response not in adapter.responses:
            if self.response != "predict":
                raise TypeError(f"A refitted {adapter.name} has no response {self.response!r}.")
            other.response = adapter.responses[0]
        if adapter.classes and self.adapter.classes and adapter.classes != self.labels:
            other._target = self.outputs
            other._forget_outputs()
        return other

    def natural(self, *, all_outputs: bool = True) -> "Predictor":
        """Return a predictor on the scale that y can be compared with."""
        other = copy.copy(self)
        if self.response == "raw" and not isinstance(self.adapter, Function):
            other.response = self.adapter.responses[0]
        if all_outputs:
            other._target, other.columns = other.labels or None, list(range(len(other.labels)))
        return other

    def __call__(self, X: Any) -> Array:
        n_rows = X.shape[0]
        with off_the_cluster():
            answer = self.adapter.predict(X, self.response, self.times)
        matrix = _as_matrix(answer, n_rows)
        if self.response == "proba" and isinstance(self.adapter, Function):
            self._check_probabilities(matrix)
        self.learn(matrix.shape[1], getattr(answer, "columns", []))
        return self.select(matrix)

    def _check_probabilities(self, matrix: Array) -> None:
        is_outside = (np.abs(matrix - 0.5) > 0.5 + 1e-6).any()
        if self._guessed and not self.labels and (is_outside or matrix.shape[1] > 2):
            self.response, self.classifies = "predict", False
        elif is_outside and not self._guessed:
            raise ValueError(
                "response='proba', but the model returned values outside 0 to 1. Pass "
                "response='raw' for scores, or a function that turns them into probabilities."
            )

    def learn(self, width: int, names: Sequence[Any] = ()) -> None:
        """Name the outputs of a model that gives `width` columns, and check that it always does."""
        if self.classifies:
            width = max(width, 2)
        if not self.labels:
            known = [self._y_classes if self.classifies else self._y_names, list(names)]
            lone = ["risk" if self.response == "risk" else "prediction"]
            self._learn_outputs(next(k for k in [*known, lone, range(width)] if len(k) == width))
        if width != len(self.labels):
            raise ValueError(
                f"The model returned {width} columns where {len(self.labels)} were expected "
                f"({listing(self.labels)})."
            )

    def select(self, matrix: Array) -> Array:
        """Keep the explained outputs, which are the last axis."""
        if matrix.shape[-1] == len(self.labels):
            everything = self.columns == list(range(len(self.labels)))
            return matrix if everything else matrix[..., self.columns]
        # A binary classifier may give the positive class alone.
        if self.columns == [1]:
            return matrix
        negative = 1 - matrix if self.response == "proba" else -matrix
        return np.concatenate([negative, matrix], -1)[..., self.columns]

    def _learn_outputs(self, labels: Sequence[Any]) -> None:
        labels = list(labels)
        if self._target is None:
            is_binary = self.classifies and len(labels) == 2
            columns = [1] if is_binary else list(range(len(labels)))
        else:
            for label in self._target or [None]:
                if label not in labels:
                    noun = "class" if self.classifies else "output"
                    raise ValueError(unknown("target", label, labels, noun))
            columns = list(dict.fromkeys(labels.index(label) for label in self._target))
        self.columns, self.labels = columns, labels

    def observed(self, y: Array | None) -> Array | None:
        """Return y as the explained outputs would predict it, or None if they do not."""
        if y is None or self.response in SURVIVAL_RESPONSES or y.dtype.names:
            return None
        if self.classifies:
            if y.ndim > 1:
                return None
            codes = pd.Index(objects(self.labels), dtype=object).get_indexer(y.astype(object))
            flags = (codes[:, None] == np.array(self.columns)).astype(float)
            return np.where(codes[:, None] < 0, np.nan, flags)
        matrix = y.reshape(len(y), -1)
        if matrix.shape[1] != len(self.labels) or not self.adapter.predicts_y:
            return None
        try:
            return self.select(np.where(pd.isna(matrix), np.nan, matrix).astype(float))
        except (TypeError, ValueError):
            return None


def _distinct(y: Array | None) -> list[Any]:
    if y is None or y.ndim > 1 or y.dtype.names:
        return []
    return sorted_levels(pd.Series(y).dropna().unique().tolist())


def _chosen_response(adapter: Adapter, response: str, y: Array | None) -> str:
    if response == "auto":
        is_binary = isinstance(adapter, Function) and y is not None and len(_distinct(y[:99])) <= 2
        return "proba" if is_binary and len(_distinct(y)) == 2 else adapter.responses[0]
    if response not in adapter.responses:
        raise ValueError(
            f"response={response!r} is not available for this {adapter.name}. "
            f"Choose from {listing(adapter.responses)}."
        )
    return response


def _chosen_times(adapter: Adapter, response: str, times: Any, y: Array | None) -> Array | None:
    if response not in TIMED_RESPONSES:
        if times is not None:
            raise ValueError(
                f"times applies to survival and cumulative hazard, but the response is "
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


def _as_matrix(answer: Any, n_rows: int) -> Array:
    if hasattr(answer, "detach"):
        answer = answer.detach().cpu().double().numpy()
    values = np.asarray(answer)
    if values.ndim not in (1, 2) or len(values) != n_rows:
        raise ValueError(
            f"The model returned the wrong length: shape {values.shape} for {n_rows:,} rows. It "
            "must return one number per row, or one column per output."
        )
    is_text = values.dtype.kind in "SU" or (
        values.dtype == object and isinstance(values.flat[0], str)
    )
    if is_text or values.dtype.kind in "cmMV":
        raise TypeError(
            f"The model returned {'text' if is_text else values.dtype} ({str(values.flat[0])!r}), "
            "not numbers. For a classifier, return probabilities."
        )
    return values.astype(float, copy=False).reshape(n_rows, -1)
