"""statsmodels' results, fitted by formula or on arrays."""

import copy
import inspect
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.containers import as_table
from alekit._models.adapter import Adapter, LeastSquares, Training
from alekit._models.design import Design, design_of
from alekit._models.formulas import formula_names
from alekit._support.libraries import comes_from, is_exactly

_PER_ROW_OPTIONS = ("weights", "freq_weights", "var_weights", "offset", "exposure")
_SHARED_OPTIONS = ("family", "M", "loglike_method", "p")


class Statsmodels(Adapter):
    picklable = False

    def __init__(self, model: Any, design: Design | None = None) -> None:
        super().__init__(model)
        if not hasattr(model, "params"):
            raise ValueError(f"This {type(model).__name__} is not fitted. Pass model.fit().")
        if comes_from(model.model, "statsmodels", "PHReg"):
            raise TypeError("PHReg is not supported. Fit it with lifelines or scikit-survival.")
        self._inner = inner = model.model
        # A GAM keeps its linear part, and that part's formula, under other names.
        self._data = getattr(inner, "data_linear", inner.data)
        self._design = design or design_of(inner, self._data)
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

    @property
    def refittable(self) -> bool:
        # Mixed models and GEE need their clusters resampled, not their rows.
        return not hasattr(self._inner, "groups") and self._inner.endog is not None

    def training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        inner = self._inner
        if inner.endog is None:
            return X, y
        own = self._own_features()
        if self._design.spec is not None:
            self._check_row_wise(own)
        if X is None:
            X = own
        elif isinstance(X, pd.DataFrame) and self._design.spec is not None:
            is_whole_frame = _same_rows(X, pd.DataFrame(inner.data.frame).filter(own.columns))
            X = X.iloc[self._fitted_rows()] if is_whole_frame else X
        name = inner.endog_names if isinstance(inner.endog_names, str) else None
        if _same_rows(X, own) and inner.endog.ndim == 1:
            # The formula may transform the outcome, so the model's own version is the right one.
            return X, pd.Series(inner.endog, getattr(X, "index", None), name=name)
        is_transformed = self._design.spec is not None and "(" in (name or "")
        return X, None if is_transformed else y

    def _check_row_wise(self, own: Any) -> None:
        first = self._design.linear(own.iloc[:2])
        if not np.allclose(first, self._data.exog[:2, : first.shape[1]]):
            raise ValueError(
                "The formula gives a row other values when other rows change, as x - x.mean() "
                "does, so its predictions have no effects. Use center(x) or standardize(x)."
            )

    def input_names(self) -> set[str] | None:
        inner, design = self._inner, self._design
        if design.spec is None:
            return None
        names = formula_names(str(getattr(inner, "formula_linear", None) or inner.formula))
        return names | set(design.smoother.variable_names if design.smoother else ())

    def row_data(self, X: Any, given: dict[str, Any]) -> dict[str, Any]:
        inner = self._inner
        if inner.endog is None or not _same_rows(X, self._own_features()):
            return given
        clusters = self._own_clusters() if given["cluster"] is None else None
        own = {"cluster": clusters, "offset": getattr(inner, "offset", None)}
        if (counts := getattr(inner, "freq_weights", None)) is not None and (counts != 1).any():
            # Weights that the user gives are these again, or are meant to replace them.
            key = "sample_weight" if (counts % 1).any() else "counts"
            own[key] = counts if given["sample_weight"] is None or key != "counts" else None
        if (log_exposure := getattr(inner, "exposure", None)) is not None:
            own["exposure"] = np.exp(log_exposure)
        found = {key: values for key, values in own.items() if values is not None}
        frame = pd.DataFrame(getattr(inner.data, "frame", None))
        for key, values in given.items():
            if isinstance(values, str) and values in frame and values not in as_table(X).names:
                found[key] = frame[values].to_numpy()[self._fitted_rows()]
            elif values is not None:
                found[key] = values
        return found

    def _own_clusters(self) -> Any:
        groups = getattr(self._inner, "groups", None)
        if groups is None and getattr(self.model, "cov_type", None) == "cluster":
            groups = np.asarray(self.model.cov_kwds["groups"])
            if groups.ndim > 1:
                raise ValueError(
                    "This model's errors are clustered in two ways, and alekit resamples in one. "
                    "Pass cluster= with the coarser of the two."
                )
        return groups

    def _fitted_rows(self) -> Array:
        data = self._inner.data
        return np.delete(
            np.arange(len(pd.DataFrame(data.frame))), getattr(data, "missing_row_idx", [])
        )

    def _own_features(self) -> Any:
        inner, design = self._inner, self._design
        if design.spec is not None:
            frame = pd.DataFrame(inner.data.frame)
            used = self.input_names() or ()
            X = frame.iloc[self._fitted_rows()][[c for c in frame if c in used]]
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
        if training.counts is not None:
            weighing = "freq_weights" if "freq_weights" in options else "weights"
            options[weighing] = (
                training.counts if weighing == "freq_weights" else training.sample_weight
            )
        linear = design.linear(training.X)
        if design.smoother is not None:
            smoother = copy.copy(design.smoother)
            smoother.basis, smoother.nobs = design.smooth(training.X), len(linear)
            options |= {"smoother": smoother, "alpha": inner.alpha}
        model = type(inner)(training.y, linear if linear.shape[1] else None, **options)
        quiet = {"disp": 0} if "disp" in inspect.signature(model.fit).parameters else {}
        if hasattr(self.model, "q"):
            quiet["q"] = self.model.q
        result = model.fit(**quiet)
        if _has_converged(self.model) and not _has_converged(result):
            raise RuntimeError("the refit did not converge")
        return Statsmodels(result, design)

    def coefficients(self) -> dict[str, float]:
        params = np.asarray(self.model.params)
        return dict(zip(self._design.names, params, strict=False)) if params.ndim == 1 else {}

    def _least_squares(self, weights: Array | None) -> LeastSquares | None:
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


def _has_converged(result: Any) -> bool:
    return bool((getattr(result, "mle_retvals", None) or {}).get("converged", True))


def _same_rows(X: Any, own: Any) -> bool:
    if isinstance(X, pd.DataFrame) and isinstance(own, pd.DataFrame):
        return bool(X.filter(own.columns).equals(own))
    return isinstance(X, np.ndarray) and bool(np.array_equal(X, own))
