"""Ask a model, and check that its answer is a matrix of numbers."""

from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._models.adapter import Adapter
from alekit._support.threads import off_the_cluster


def ask(
    adapter: Adapter, X: Any, response: str, times: Array | None, offset: Array | None = None
) -> tuple[Array, list[Any]]:
    """Return all the model's outputs as a matrix, with any names that it gives them."""
    n_rows = X.shape[0]
    with off_the_cluster():
        if offset is None:
            answer = adapter.predict(X, response, times)
        else:
            answer = adapter._with_offset(X, response, offset)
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
