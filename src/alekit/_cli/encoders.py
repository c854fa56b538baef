"""Preprocessing for the models that the command line fits."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from alekit._cli.screening import is_text
from alekit._core.arrays import Array


class AsNumbers(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns times into days, and infinities into missing values."""

    column_wise = True

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.feature_names_in_, self.n_features_in_ = np.array(X.columns, object), X.shape[1]
        return self

    def transform(self, X: pd.DataFrame) -> Array:
        columns = []
        for _, values in X.items():
            if values.dtype.kind == "M":
                values = values - pd.Timestamp(0, tz=values.dt.tz)
            columns.append(
                (values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values).to_numpy(
                    float, na_value=np.nan
                )
            )
        matrix = np.array(columns).T
        return np.where(np.isfinite(matrix), matrix, np.nan)


def encoder(X: pd.DataFrame, categorical: list[str], kind: str, task: str) -> Any:
    """Return the steps for a kind of model. They put levels last."""
    levels = [name for name in X if name in categorical or is_text(X[name])]
    steps: list[Any] = [AsNumbers()]
    steps += [SimpleImputer(add_indicator=True)] if kind == "linear" or task == "survival" else []
    steps += [StandardScaler()] if kind == "linear" else []
    coder = OneHotEncoder(sparse_output=False, handle_unknown="ignore", dtype=np.uint8)
    if kind == "boosting" and task != "survival":
        coder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    numbers = [name for name in X if name not in levels]
    return ColumnTransformer(
        [("numbers", make_pipeline(*steps), numbers), ("levels", coder, levels)]
    )
