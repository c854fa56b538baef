"""A statsmodels model's design matrix, as a function of the original columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.containers import as_table
from alekit._support.libraries import comes_from


@dataclass(frozen=True)
class Design:
    """Builds a statsmodels design matrix from the original columns.

    Refits reuse it, so knots, contrasts and the formula's namespace stay those of the given model.
    """

    spec: Any  # the fitted formula, or None for a model fitted on arrays
    width: int  # columns of the linear part
    constant: int | None  # where an array model's constant is, which is not a feature
    smoother: Any
    names: list[str]  # of the coefficients
    noise: bool = False

    @property
    def n_columns(self) -> int:
        return self.width + self.noise + int(self.smoother.dim_basis if self.smoother else 0)

    def linear(self, X: Any) -> Array:
        table = as_table(X)
        features = table.select(range(len(table.labels) - self.noise))
        if self.spec is not None:
            matrix = self._from_formula(features)
        else:
            n_smooth = self.smoother.k_variables if self.smoother else 0
            matrix = features.floats()[:, : len(features.labels) - n_smooth]
            if self.constant is not None and matrix.shape[1] < self.width:
                matrix = np.insert(matrix, self.constant, 1.0, axis=1)
        if self.noise:
            matrix = np.column_stack([matrix, table.column(len(features.labels)).floats()])
        return matrix

    def _from_formula(self, table: Any) -> Array:
        frame = table.native
        if not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame({name: table.values(j) for j, name in enumerate(table.names)})
        if comes_from(self.spec, "formulaic"):
            return np.asarray(self.spec.get_model_matrix(frame, na_action="ignore"), float)
        import patsy

        # patsy drops rows with missing values; they come back as NaN.
        frame = frame.reset_index(drop=True)
        [matrix] = patsy.build_design_matrices([self.spec], frame, return_type="dataframe")
        return np.asarray(matrix.reindex(frame.index), float)

    def smooth(self, X: Any) -> Array:
        table, names = as_table(X), self.smoother.variable_names
        if self.spec is None:
            end = len(table.labels) - self.noise
            positions = list(range(end - len(names), end))
        else:
            positions = [table.position("X", name) for name in names]
        basis: Array = self.smoother.transform(table.select(positions).floats())
        return basis

    def __call__(self, X: Any) -> Array:
        linear = self.linear(X)
        return linear if self.smoother is None else np.column_stack([linear, self.smooth(X)])


def design_of(model: Any, data: Any) -> Design:
    smoother = getattr(model, "smoother", None)
    # The name of the fitted formula differs between statsmodels' releases.
    holders = [(model, "model_spec_linear"), (model, "design_info_linear")]
    holders += [(model.data, "model_spec"), (model.data, "design_info")]
    specs = (getattr(holder, name, None) for holder, name in holders)
    spec = next((spec for spec in specs if spec is not None), None)
    width = getattr(model, "k_exog_linear", None)
    if width is None:
        width = len(model.exog_names) if data.exog is None else data.exog.shape[1]
    ones: Any = [] if data.exog is None else np.flatnonzero((data.exog[:, :width] == 1).all(0))
    has_frame = getattr(model.data, "frame", None) is not None
    constant = next(iter(ones), None)
    return Design(spec if has_frame else None, width, constant, smoother, list(model.exog_names))
