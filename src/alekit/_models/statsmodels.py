"""statsmodels' results, fitted by formula or on arrays."""

import copy
import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.containers import as_table
from alekit._models.adapter import Adapter, LeastSquares, Training
from alekit._support.libraries import comes_from, is_exactly

_PER_ROW_OPTIONS = ("weights", "freq_weights", "var_weights", "offset", "exposure")
_SHARED_OPTIONS = ("family", "M", "loglike_method", "p")
# A name that is not a call, attribute or keyword; or a quoted name, as in Q("a b").
_FORMULA_NAME = re.compile(r"""(?<![\w.])(\w+)\b(?!\s*\(|\s*=[^=])|["'`](.+?)["'`]""")


@dataclass(frozen=True)
class _Design:
    """Builds a statsmodels design matrix from the original columns.

    Refits reuse it, so knots, contrasts and the formula's namespace stay those of the given model.
    """

    spec: Any  # the fitted formula, or None for a model fitted on arrays
    width: int  # columns of the linear part
    constant: int | None  # where an array model's constant is, which is not a feature
    smoother: Any
    names: list[str]  # of the coefficients
    noise: bool = False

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

        keep = patsy.NAAction(NA_types=[])
        return np.asarray(patsy.build_design_matrices([self.spec], frame, NA_action=keep)[0])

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


class Statsmodels(Adapter):
    picklable = False

    def __init__(self, model: Any, design: _Design | None = None) -> None:
        super().__init__(model)
        if not hasattr(model, "params"):
            raise ValueError(f"This {type(model).__name__} is not fitted. Pass model.fit().")
        self._inner = inner = model.model
        # A GAM keeps its linear part, and that part's formula, under other names.
        self._data = getattr(inner, "data_linear", inner.data)
        self._design = design or _design_of(inner, self._data)
        family = getattr(inner, "family", None)
        self._binary = comes_from(inner, "statsmodels", "BinaryModel") or (
            comes_from(family, "statsmodels", "Binomial") and np.isin(inner.endog, (0, 1)).all()
        )
        self.responses = ("proba" if self._binary else "predict", "raw")
        self.predicts_y = all(getattr(inner, key, None) is None for key in ("offset", "exposure"))

    @property
    def name(self) -> str:
        return type(self._inner).__name__

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        design, params = self._design(X), np.asarray(self.model.params)
        if response == "raw":
            return design @ params[: design.shape[1]]
        return self._inner.predict(params, design)

    def training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        inner, design = self._inner, self._design
        if inner.endog is None:
            return X, y
        own_y = pd.Series(inner.endog, name=_outcome_name(inner)) if inner.endog.ndim == 1 else None
        if X is None:
            return self._own_features(), own_y if y is None else y
        if design.spec is not None and isinstance(X, pd.DataFrame):
            y = X[y] if isinstance(y, str) and y in X else y
            X = X[[name for name in X if name in self._used_names()]]
        if y is None and own_y is not None and _same_rows(X, self._own_features()):
            y = own_y
        return X, y

    def _used_names(self) -> set[str]:
        inner = self._inner
        formula = getattr(inner, "formula_linear", None) or inner.formula
        found = _FORMULA_NAME.findall(str(formula).partition("~")[2])
        smoother = self._design.smoother
        return {a or b for a, b in found} | set(smoother.variable_names if smoother else ())

    def _own_features(self) -> Any:
        inner, design = self._inner, self._design
        if design.spec is not None:
            frame = pd.DataFrame(inner.data.frame)
            kept = np.delete(np.arange(len(frame)), getattr(inner.data, "missing_row_idx", []))
            X = frame.iloc[kept][[name for name in frame if name in self._used_names()]]
        else:
            X = np.empty((len(inner.endog), 0)) if not design.width else self._data.exog
            if isinstance(self._data.orig_exog, pd.DataFrame | pd.Series) or design.smoother:
                X = pd.DataFrame(
                    X, columns=self._data.xnames[: design.width] if design.width else []
                )
            X = as_table(X).select([j for j in range(design.width) if j != design.constant]).native
        if design.smoother is not None:
            columns = zip(design.smoother.variable_names, design.smoother.x.T, strict=True)
            for name, values in columns:
                if design.spec is None:
                    X.insert(X.shape[1], f"s({name})" if name in X else name, values)
                elif name not in X:
                    X = X.assign(**{name: values})
        return X

    def refit(self, training: Training) -> Adapter:
        inner, design = self._inner, replace(self._design, noise=training.noise)
        given = inner._get_init_kwds()
        options = {key: given[key] for key in _SHARED_OPTIONS if given.get(key) is not None}
        for key in _PER_ROW_OPTIONS:
            if np.ndim(given.get(key)) == 1:
                options[key] = np.asarray(given[key])[training.rows]
        linear = design.linear(training.X)
        if design.smoother is not None:
            smoother = copy.copy(design.smoother)
            smoother.basis, smoother.nobs = design.smooth(training.X), len(linear)
            options |= {"smoother": smoother, "alpha": inner.alpha}
        model = type(inner)(training.y, linear if linear.shape[1] else None, **options)
        quiet = {"disp": 0} if "disp" in inspect.signature(model.fit).parameters else {}
        if hasattr(self.model, "q"):
            quiet["q"] = self.model.q
        return Statsmodels(model.fit(**quiet), design)

    def coefficients(self) -> dict[str, float]:
        params = np.asarray(self.model.params)
        return dict(zip(self._design.names, params, strict=False)) if params.ndim == 1 else {}

    def least_squares(self, weights: Array | None) -> LeastSquares | None:
        if not is_exactly(self._inner, "statsmodels", "OLS", "WLS"):
            return None
        return LeastSquares(self._design, np.asarray(self._inner.weights, float))

    def level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        names = as_table(X).names
        factors = getattr(self._design.spec, "factor_infos", {})
        return {
            names.index(found[1]): info.categories
            for factor, info in factors.items()
            if info.type == "categorical"
            and (found := re.fullmatch(r"(?:C\()?(\w+)(?:\)|,.*)?", factor.name()))
            and found[1] in names
        }


def _design_of(model: Any, data: Any) -> _Design:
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
    return _Design(spec if has_frame else None, width, constant, smoother, list(model.exog_names))


def _outcome_name(model: Any) -> str | None:
    name = model.endog_names
    return name if isinstance(name, str) else None


def _same_rows(X: Any, own: Any) -> bool:
    return bool(X.equals(own) if isinstance(X, pd.DataFrame) else np.array_equal(X, own))
