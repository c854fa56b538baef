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
from alekit._models.functions import Function
from alekit._support.checks import listing
from alekit._support.threads import off_the_cluster


@dataclass(frozen=True)
class Predictor:
    """`outputs.settle` makes one."""

    adapter: Adapter
    response: str
    times: Array | None
    classifies: bool
    labels: tuple[Any, ...]  # of all the model's outputs
    columns: tuple[int, ...]  # the ones explained
    outcome_name: str | None = None
    names_classes_by_y: bool = False
    checks_probabilities: bool = False

    @property
    def outputs(self) -> tuple[Any, ...]:
        return tuple(self.labels[column] for column in self.columns)

    @property
    def is_on_link_scale(self) -> bool:
        return self.response in ("raw", "risk")

    @property
    def falls_with_risk(self) -> bool:
        return self.response in ("survival", "predict")

    def for_model(self, adapter: Adapter) -> "Predictor":
        """Return the same question put to another model, such as a refit."""
        other = replace(self, adapter=adapter)
        if self.response not in adapter.responses:
            if self.response != "predict":
                raise TypeError(f"A refitted {adapter.name} has no response {self.response!r}.")
            other = replace(other, response=adapter.responses[0])
        if adapter.classes and self.adapter.classes and tuple(adapter.classes) != self.labels:
            if lacking := [label for label in self.outputs if label not in adapter.classes]:
                raise ValueError(f"A refitted {adapter.name} has no class {listing(lacking)}.")
            columns = tuple(map(adapter.classes.index, self.outputs))
            other = replace(other, labels=tuple(adapter.classes), columns=columns)
        return other

    def natural(self, *, all_outputs: bool = True) -> "Predictor":
        """Return a predictor on the scale that y can be compared with."""
        other = replace(self, columns=tuple(range(len(self.labels)))) if all_outputs else self
        if self.response == "raw" and not isinstance(self.adapter, Function):
            other = replace(other, response=self.adapter.responses[0])
        return other

    def __call__(self, rows: Rows, variants: Sequence[Variant] = ({},)) -> Array:
        """Predict for one changed copy of the rows after another."""
        return self.of_native(rows.table.stack(variants))

    def of_native(self, X: Any) -> Array:
        matrix, _ = ask(self.adapter, X, self.response, self.times)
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
        return self.select(matrix)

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

    def observed(self, y: Array | None) -> Array | None:
        """Return y as the explained outputs would predict it, or None if they do not."""
        return self.as_outputs(y) if self.classifies or self.adapter.predicts_y else None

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


def ask(adapter: Adapter, X: Any, response: str, times: Array | None) -> tuple[Array, list[Any]]:
    """Return all the model's outputs as a matrix, with any names that it gives them."""
    n_rows = X.shape[0]
    with off_the_cluster():
        answer = adapter.predict(X, response, times)
    return _as_matrix(answer, n_rows), list(getattr(answer, "columns", []))


def are_probabilities(matrix: Array) -> bool:
    return not (np.abs(matrix - 0.5) > 0.5 + 1e-6).any()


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
