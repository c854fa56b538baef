"""statsmodels' results, fitted by formula or on arrays."""

import copy
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.column import sorted_levels
from alekit._data.containers import as_table
from alekit._data.rows import Rows, is_name
from alekit._models.adapter import Adapter, LeastSquares, Training, refusal
from alekit._models.design import Design, design_of
from alekit._models.formulas import formula_names
from alekit._models.statsmodels_refit import can_refit, init_names, refitted
from alekit._support.libraries import comes_from, is_exactly

_KNOWN = (
    "OLS", "WLS", "GLS", "RLM", "QuantReg", "GLM", "GLMGam", "GEE", "MixedLM", "BetaModel",
    "Logit", "Probit", "MNLogit", "OrderedModel", "Poisson", "NegativeBinomial",
    "NegativeBinomialP", "GeneralizedPoisson", "ZeroInflatedPoisson",
    "ZeroInflatedGeneralizedPoisson", "ZeroInflatedNegativeBinomialP", "HurdleCountModel",
    "TruncatedLFPoisson", "TruncatedLFNegativeBinomialP", "TruncatedLFGeneralizedPoisson",
)  # fmt: skip


class Statsmodels(Adapter):
    picklable = False
    _adds_offset = True
    _positions: Array | None = None  # of the training rows among the model's own

    def __init__(self, model: Any, design: Design | None = None) -> None:
        super().__init__(model)
        if not hasattr(model, "params") or not hasattr(model, "model"):
            raise ValueError(f"This {type(model).__name__} is not fitted. Pass model.fit().")
        self._inner = inner = model.model
        _check_known(inner)
        # A GAM keeps its linear part, and that part's formula, under other names.
        self._data = getattr(inner, "data_linear", inner.data)
        self.design = design or design_of(inner, self._data)
        family = getattr(inner, "family", None)
        self._is_binary = comes_from(inner, "statsmodels", "BinaryModel") or (
            comes_from(family, "statsmodels", "Binomial") and np.isin(inner.endog, (0, 1)).all()
        )
        self._has_levels = is_exactly(inner, "statsmodels", "MNLogit", "OrderedModel")
        self._labels = self._labels_by_code() if design is None else None
        self.classes = self._labels
        if self._labels and not self._has_levels:
            self.classes = sorted_levels(self._labels)
        self.responses = ("proba" if self._is_binary or self._has_levels else "predict", "raw")
        self.takes_offset = "offset" in init_names(inner) or self.design.smoother is not None
        # Under a log link, an offset is the log of an exposure.
        is_log = comes_from(inner, "statsmodels", "CountModel") or is_exactly(
            getattr(family, "link", None), "statsmodels", "Log", "log"
        )
        self._is_rate = is_log and not self._is_binary and self._own_offset() is not None
        self.fit_call = f"sm.{self.name}(y, sm.add_constant(X), ...).fit()"

    def _labels_by_code(self) -> list[Any] | None:
        """Return the user's label for each of the numbers that the model has for its classes."""
        inner, given = self._inner, self._inner.data.orig_endog
        if inner.endog is None or not (self._has_levels or self._is_binary):
            return None
        columns, is_flags = self._outcome_columns(), np.shape(given)[1:] > (1,)
        if hasattr(inner, "labels"):
            return pd.Index(inner.labels).tolist()  # type: ignore[no-any-return]
        is_plain = self._has_levels and [*columns] == [inner.endog_names]
        if (is_flags or is_plain) and columns.shape[1] == 1:
            given = columns.iloc[self._fitted_rows()]
        elif is_flags or not self._has_levels:
            return None
        first_rows = np.unique(inner.endog, return_index=True)[1]
        labels: list[Any] = np.asarray(given).ravel()[first_rows].tolist()
        return labels

    def _own_offset(self) -> Array | None:
        parts = [getattr(self._inner, name, None) for name in ("offset", "exposure")]
        found = [np.asarray(part, float) for part in parts if part is not None]
        return np.broadcast_to(sum(found), len(self._inner.endog)) if found else None

    def _for_rows(self, rows: Rows) -> Adapter:
        own = copy.copy(self)
        own._is_rate &= rows.offset is None or rows.exposure is not None
        lacks_offset = rows.offset is None and rows.exposure is None
        own.predicts_y = not lacks_offset or self._own_offset() is None
        counts = getattr(self._inner, "freq_weights", None)
        lacking = {
            "exposure": own._is_rate and rows.exposure is None,
            "counts": counts is not None and (counts != 1).any() and rows.weights is None,
            "cluster": rows.clusters is None and self._has_clusters,
        }
        own._lacks = next((name for name, lacks in lacking.items() if lacks), None)
        return own

    @property
    def _has_clusters(self) -> bool:
        return hasattr(self._inner, "groups") or getattr(self.model, "cov_type", "") == "cluster"

    @property
    def name(self) -> str:
        return type(self._inner).__name__

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        return self._with_offset(X, response, None)

    def _with_offset(self, X: Any, response: str, offset: Array | None) -> Any:
        design = self.design(X)
        if response == "raw":
            shift = 0 if offset is None else offset[:, None] * (-1 if self._is_flipped else 1)
            return design @ self.slopes() + shift
        return self.of_design(design, offset)

    def of_design(self, design: Array, offset: Array | None = None) -> Any:
        options = {} if offset is None else {"offset": offset}
        found = self._inner.predict(np.asarray(self.model.params), design, **options)
        return 1 - found if self._is_flipped else found

    @property
    def _is_flipped(self) -> bool:
        """A formula takes the first of two labels for the success, and alekit the second."""
        return self.classes != self._labels

    def slopes(self) -> Array:
        """Return what turns the design matrix into the raw scores."""
        params = np.asarray(self.model.params)[: self.design.n_columns]
        if params.ndim == 2:
            return np.insert(params, 0, 0, axis=1)
        return -params[:, None] if self._is_flipped else params[:, None]

    @property
    def refittable(self) -> bool:
        return can_refit(self.model)

    def _vouched_width(self) -> int | None:
        # `training_data` has tried the formula on some rows, if the model kept them.
        return None if self._has_levels or self._inner.endog is None else 1

    def _positional_names(self) -> list[str]:
        has_names = self.design.spec is None and isinstance(self._data.orig_exog, pd.DataFrame)
        return list(map(str, self._own_features().columns)) if has_names else []

    def training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        inner = self._inner
        if inner.endog is None:
            return X, y
        own = self._own_features()
        if self.design.spec is not None:
            self._check_row_wise(own)
        if X is None:
            X = own
        elif isinstance(X, pd.DataFrame) and self.design.spec is not None:
            is_whole_frame = _same_rows(X, pd.DataFrame(inner.data.frame).filter(own.columns))
            X = X.iloc[self._fitted_rows()] if is_whole_frame else X
        name = inner.endog_names if isinstance(inner.endog_names, str) else None
        if (positions := self._positions_of(X)) is not None and inner.endog.ndim == 1:
            # The formula may transform the outcome, so the model's own version is the right one.
            own_y = inner.endog[positions]
            if self._labels:
                own_y = pd.Index(self._labels).take(own_y.astype(np.intp)).to_numpy()
                name = re.sub(r"\[.*", "", name or inner.data.ynames[0])
            if y is None or is_name(y) or len(positions) == len(own) or "(" in (name or ""):
                return X, pd.Series(own_y, getattr(X, "index", None), name=name)
        is_transformed = self.design.spec is not None and "(" in (name or "")
        return X, None if is_transformed and not self._is_like_endog(y) else y

    def _is_like_endog(self, y: Any) -> bool:
        """Tell whether y is nearer to the transformed outcome than to the column behind it."""
        columns = self._outcome_columns()
        if y is None or is_name(y) or len(columns.columns) != 1:
            return False
        own, after, before = (
            np.nanmedian(np.asarray(a, float)) for a in (y, self._inner.endog, columns)
        )
        return bool(abs(own - after) < abs(own - before))

    def _outcome_columns(self) -> Any:
        left = formula_names(str(getattr(self._inner, "formula", "")).partition("~")[0])
        frame = pd.DataFrame(getattr(self._inner.data, "frame", None))
        return frame[[name for name in frame if name in left]]

    def _positions_of(self, X: Any) -> Array | None:
        """Return where each row of X is among the model's own, or None if some are not."""
        if _same_rows(X, own := self._own_features()):
            return np.arange(len(own))
        labels = self._data.row_labels
        if not isinstance(X, pd.DataFrame) or labels is None or not labels.is_unique:
            return None
        positions: Array = labels.get_indexer(X.index)
        is_own = positions.min(initial=0) >= 0 and isinstance(own, pd.DataFrame)
        return (
            positions if is_own and _same_rows(X, own.iloc[positions].set_axis(X.index)) else None
        )

    def _check_row_wise(self, own: Any) -> None:
        first = self.design.linear(own.iloc[:2])
        if not np.allclose(first, self._data.exog[:2, : first.shape[1]]):
            raise ValueError(
                "The formula gives a row other values when other rows change, as x - x.mean() "
                "does, so its predictions have no effects. Use center(x) or standardize(x)."
            )

    def input_names(self) -> set[str] | None:
        inner, design = self._inner, self.design
        if design.spec is None:
            return None
        names = formula_names(str(getattr(inner, "formula_linear", None) or inner.formula))
        return names | set(design.smoother.variable_names if design.smoother else ())

    def row_data(self, X: Any, given: dict[str, Any]) -> dict[str, Any]:
        inner = self._inner
        self._positions = None if inner.endog is None else self._positions_of(X)
        if self._positions is None:
            return given
        clusters = self._own_clusters() if given["cluster"] is None else None
        own = {"cluster": clusters}
        offset = self._own_offset() if given["exposure"] is None is given["offset"] else None
        if offset is not None:
            own |= {"exposure": np.exp(offset)} if self._is_rate else {"offset": offset}
        if (counts := getattr(inner, "freq_weights", None)) is not None and (counts != 1).any():
            # Weights that the user gives are these again, or are meant to replace them.
            key = "sample_weight" if (counts % 1).any() else "counts"
            own[key] = counts if given["sample_weight"] is None or key != "counts" else None
        found = {k: np.asarray(v)[self._positions] for k, v in own.items() if v is not None}
        frame = pd.DataFrame(getattr(inner.data, "frame", None))
        for key, values in given.items():
            if isinstance(values, str) and values in frame and values not in as_table(X).names:
                found[key] = frame[values].to_numpy()[self._fitted_rows()][self._positions]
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
        inner, design = self._inner, self.design
        if design.spec is not None:
            frame = pd.DataFrame(inner.data.frame)
            used = self.input_names() or ()
            X = frame.iloc[self._fitted_rows()][[c for c in frame if c in used]]
        else:
            X = np.empty((len(inner.endog), 0)) if not design.width else self._data.exog
            if isinstance(self._data.orig_exog, pd.DataFrame | pd.Series) or design.smoother:
                names = getattr(self._data.orig_exog, "columns", self._data.xnames)
                X = pd.DataFrame(X, columns=list(names[: design.width]) if design.width else [])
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
        design, endog = replace(self.design, noise=training.noise), training.y
        if self._labels:
            endog = pd.Index(self._labels).get_indexer(endog)
        if self._positions is not None:
            training = replace(training, rows=self._positions[training.rows])
        refit = Statsmodels(refitted(self.model, design, endog, training), design)
        refit.classes, refit._labels = self.classes, self._labels
        return refit

    def coefficients(self) -> dict[str, float]:
        params = np.asarray(self.model.params)
        return dict(zip(self.design.names, params, strict=False)) if params.ndim == 1 else {}

    def _least_squares(self, weights: Array | None) -> LeastSquares | None:
        if not is_exactly(self._inner, "statsmodels", "OLS", "WLS"):
            return None
        return LeastSquares(np.asarray(self._inner.weights, float))

    def level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        names = as_table(X).names
        factors = getattr(self.design.spec, "factor_infos", {})
        return {
            names.index(found[1]): info.categories
            for factor, info in factors.items()
            if info.type == "categorical"
            and (found := re.fullmatch(r"(?:C\()?(\w+)(?:\)|,.*)?", factor.name()))
            and found[1] in names
        }


def _check_known(model: Any) -> None:
    name = type(model).__name__
    if not is_exactly(model, "statsmodels", *_KNOWN):
        raise refusal(name, "it is not among the statsmodels regressions that alekit knows")
    inflation = getattr(model, "exog_infl", None)
    if inflation is not None and (inflation != 1).any():
        why = "its zeros have predictors of their own"
        raise refusal(name, why, "model.predict(X[count_columns], exog_infl=X[zero_columns])")


def _same_rows(X: Any, own: Any) -> bool:
    if isinstance(X, pd.DataFrame) and isinstance(own, pd.DataFrame):
        return bool(X.filter(own.columns).equals(own))
    return isinstance(X, np.ndarray) and bool(np.array_equal(X, own))
