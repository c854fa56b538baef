"""Carry the noise column past preprocessing that would drop or mangle it."""

import copy
from typing import Any, Self

from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline

from alekit._core.arrays import Array
from alekit._data.containers import as_table
from alekit._models.adapter import NOISE_COLUMN
from alekit._models.preprocessing import AFFINE_SCALERS, is_pipeline, leaves
from alekit._support.libraries import is_exactly


class AroundNoise(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Applies `steps` to all but the last column, which is scaled like the others and appended."""

    def __init__(self, steps: Any) -> None:
        self.steps = steps

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        features, noise = _split(X)
        scalers = (s for s in leaves([self.steps]) if is_exactly(s, "sklearn", *AFFINE_SCALERS))
        scaler = next(scalers, None)
        self.scaler_ = scaler and clone(scaler).set_output(transform="default").fit(noise)
        return self._joined(self.steps.fit_transform(features, y), noise)

    def transform(self, X: Any) -> Any:
        features, noise = _split(X)
        return self._joined(self.steps.transform(features), noise)

    def _joined(self, encoded: Any, noise: Array) -> Any:
        if self.scaler_ is not None:
            noise = self.scaler_.transform(noise)
        if sparse.issparse(encoded):
            return sparse.hstack([encoded, noise], format="csr")
        table = as_table(encoded)
        return table.with_floats(len(table.labels), noise[:, 0], NOISE_COLUMN).native


def _split(X: Any) -> tuple[Any, Array]:
    table = as_table(X)
    last = len(table.labels) - 1
    return table.select(range(last)).native, table.column(last).floats()[:, None]


def with_bypass(estimator: Any) -> Any:
    """Return an unfitted estimator in which every pipeline lets the last column through."""
    if is_pipeline(estimator):
        *steps, (name, final) = estimator.steps
        samplers = [step for step in steps if hasattr(step[1], "fit_resample")]
        steps = [step for step in steps if step not in samplers]
        rebuilt = copy.copy(estimator)
        front = [(NOISE_COLUMN, AroundNoise(Pipeline(steps)))] if steps else []
        rebuilt.steps = [*front, *samplers, (name, with_bypass(final))]
        return rebuilt
    for key, value in estimator.get_params(deep=False).items():
        if key in ("estimator", "regressor") and hasattr(value, "get_params"):
            estimator.set_params(**{key: with_bypass(value)})
        elif key == "estimators":
            members = [(n, e if isinstance(e, str) else with_bypass(e)) for n, e in value]
            estimator.set_params(estimators=members)
    return estimator
