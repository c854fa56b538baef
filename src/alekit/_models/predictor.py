"""A model, a response scale and the chosen outputs: rows in, a checked matrix out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.column import objects
from alekit._data.rows import Rows
from alekit._data.table import Variant
from alekit._models.adapter import SURVIVAL_RESPONSES, Adapter
from alekit._models.answers import are_probabilities, ask
from alekit._models.functions import Function
from alekit._models.links import INVERSES
from alekit._models.scale import Scale
from alekit._support.checks import listing


@dataclass(frozen=True)
class Predictor:
    """`outputs.settle` makes one."""

    adapter: Adapter
    response: str
    times: Array | None
    classifies: bool
    labels: tuple[Any, ...]  # of all the model's outputs
    columns: tuple[int, ...]  # the ones explained
    scale: Scale
    outcome_name: str | None = None
    names_classes_by_y: bool = False
    checks_probabilities: bool = False

    @property
    def outputs(self) -> tuple[Any, ...]:
        return tuple(self.labels[column] for column in self.columns)

    @property
    def is_on_link_scale(self) -> bool:
        return self.response in ("raw", "log", "risk")

    @property
    def falls_with_risk(self) -> bool:
        return self.response in ("survival", "rmst", "predict")

    def for_model(self, adapter: Adapter) -> "Predictor":
        """Return the same question put to another model, such as a refit."""
        other, own = replace(self, adapter=adapter), self.adapter
        is_bare = isinstance(adapter, Function) and not isinstance(own, Function)
        if is_bare and self.scale.asked != own.responses[0]:
            raise TypeError(f"For response={self.response!r}, fit must return the model itself.")
        if self.scale.asked not in adapter.responses:
            if self.scale.asked != "predict":
                raise TypeError(f"A refitted {adapter.name} has no response {self.response!r}.")
            other = other._as(adapter.responses[0])
        if adapter.classes and self.adapter.classes and tuple(adapter.classes) != self.labels:
            if lacking := [label for label in self.outputs if label not in adapter.classes]:
                raise ValueError(f"A refitted {adapter.name} has no class {listing(lacking)}.")
            columns = tuple(map(adapter.classes.index, self.outputs))
            other = replace(other, labels=tuple(adapter.classes), columns=columns)
        return other

    def natural(self, *, all_outputs: bool = True) -> "Predictor":
        """Return a predictor on the scale that y can be compared with."""
        other = replace(self, columns=tuple(range(len(self.labels)))) if all_outputs else self
        if self.scale.step or (
            self.scale.asked == "raw" and not isinstance(self.adapter, Function)
        ):
            return other._as(self.scale.asked if self.scale.step else self.adapter.responses[0])
        return other

    def as_asked(self) -> "Predictor":
        """Return a predictor of the model's own answer, before any log is taken of it."""
        return self._as(self.scale.asked)

    def _as(self, response: str) -> "Predictor":
        return replace(self, response=response, scale=Scale(response, self.scale.link))

    def __call__(self, rows: Rows, variants: Sequence[Variant] = ({},)) -> Array:
        """Predict for one changed copy of the rows after another."""
        offset = None if rows.offset is None else np.tile(rows.offset, len(variants))
        return self.of_native(rows.table.stack(variants), offset)

    def of_native(self, X: Any, offset: Array | None = None) -> Array:
        asked = self.scale.asked
        if offset is None or self.adapter._adds_offset:
            matrix, _ = ask(self.adapter, X, asked, self.times, offset)
        else:
            matrix = ask(self.adapter, X, "raw", None)[0] + offset[:, None]
            matrix = matrix if asked == "raw" else INVERSES[str(self.scale.link)](matrix)
        if max(matrix.shape[1], 2 * self.classifies) != len(self.labels):
            raise ValueError(
                f"The model returned {matrix.shape[1]} columns where {len(self.labels)} were "
                f"expected ({listing(self.labels)})."
            )
        if self.checks_probabilities and not are_probabilities(matrix):
            raise ValueError(
                "response='proba', but the model returned values outside 0 to 1. Pass "
                "response='raw' for scores, or a function that turns them into probabilities."
            )
        return self.finished(matrix)

    def finished(self, answer: Array) -> Array:
        """Turn the model's own answer into the explained outputs."""
        return self.select(self.scale.applied(self._with_both_classes(answer)))

    def _with_both_classes(self, answer: Array) -> Array:
        if self.scale.step is None or answer.shape[-1] == len(self.labels):
            return answer
        return np.concatenate([1 - answer, answer], -1)

    def select(self, matrix: Array) -> Array:
        """Keep the explained outputs, which are the last axis."""
        if matrix.shape[-1] == len(self.labels):
            everything = self.columns == tuple(range(len(self.labels)))
            return matrix if everything else matrix[..., self.columns]
        # A binary classifier may give the positive class alone.
        if self.columns == (1,):
            return matrix
        negative = 1 - matrix if self.response == "proba" else -matrix
        return np.concatenate([negative, matrix], -1)[..., self.columns]

    def observed(self, rows: Rows) -> Array | None:
        """Return y as the explained outputs would predict it, or None if they do not."""
        found = self.as_outputs(rows.y) if self.classifies or self.adapter.predicts_y else None
        if found is None or rows.exposure is None:
            return found
        return found / rows.exposure[:, None]

    def as_outputs(self, y: Array | None) -> Array | None:
        """Return y with a column per explained output, or None if it has no such form."""
        if y is None or self.response in SURVIVAL_RESPONSES or y.dtype.names:
            return None
        if self.classifies:
            if y.ndim > 1:
                return None
            codes = pd.Index(objects(self.labels), dtype=object).get_indexer(y.astype(object))
            flags = (codes[:, None] == np.array(self.columns)).astype(float)
            return np.where(codes[:, None] < 0, np.nan, flags)
        matrix = y.reshape(len(y), -1)
        if matrix.shape[1] != len(self.labels):
            return None
        try:
            return self.select(np.where(pd.isna(matrix), np.nan, matrix).astype(float))
        except (TypeError, ValueError):
            return None
