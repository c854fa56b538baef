"""Load a saved model, and give it the columns that it expects."""

from pathlib import Path
from typing import Any

import pandas as pd

from alekit._cli.data_file import DataFile
from alekit._models.preprocessing import unwrap
from alekit._support.checks import listing
from alekit._support.libraries import comes_from, require

# Types that ordinary scikit-learn models hold, that skops does not list, and that only hold data.
_TRUSTED = (
    "numpy.dtype", "collections.OrderedDict", "collections.defaultdict", "functools.partial",
    "sklearn.tree._tree.Tree", "sklearn.utils.validation.check_array", "sklearn._loss.",
    "sklearn.ensemble._hist_gradient_boosting.", "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.metrics._dist_metrics.", "sklearn.neural_network._stochastic_optimizers.",
    *(
        "sklearn.compose._column_transformer.",
        "sklearn.calibration._",
        "scipy.interpolate._bsplines.BSpline",
    ),
)  # fmt: skip


def load_model(path: Path, allow_pickle: bool) -> Any:
    if not path.is_file():
        raise ValueError(f"There is no model file {path}. Check the name and the folder.")
    with path.open("rb") as file:
        start = file.read(4096)
    try:
        return _load(path, start, allow_pickle)
    except (ImportError, _Untrusted):
        raise
    except Exception as error:  # each library reports a damaged file with errors of its own
        reason = (str(error).splitlines() or [repr(error)])[0]
        raise ValueError(f"Cannot load the model in {path}: {reason}") from error


class _Untrusted(ValueError):
    pass


def _load(path: Path, start: bytes, allow_pickle: bool) -> Any:
    if start.startswith(b"PK"):
        skops = require("skops.io", "skops", "Loading a skops file")
        unknown = skops.get_untrusted_types(file=path)
        if not allow_pickle and (
            risky := [name for name in unknown if not name.startswith(_TRUSTED)]
        ):
            raise _Untrusted(
                f"{path} holds {listing(risky)}, which could run code. If you trust the file, "
                "give --allow-pickle."
            )
        return skops.load(path, trusted=unknown)
    if start.startswith(b"tree"):
        return require("lightgbm", "lightgbm", "Loading this model").Booster(model_file=path)
    if start.startswith(b"{") and b"learner" in start[:64]:
        booster = require("xgboost", "xgboost", "Loading this model").Booster(
            model_file=bytearray(path.read_bytes())
        )
        # The estimator that was saved predicts with its best round.
        return (
            booster[: booster.best_iteration + 1]
            if "best_iteration" in booster.attributes()
            else booster
        )
    if start.startswith(b"CBM1") or (start.startswith(b"{") and b'"features_info"' in start):
        catboost = require("catboost", "catboost", "Loading this model")
        file_format = "cbm" if start.startswith(b"CBM1") else "json"
        model = catboost.CatBoost().load_model(str(path), file_format)
        cls = catboost.CatBoostClassifier if len(model.classes_) else catboost.CatBoostRegressor
        return cls().load_model(str(path), file_format)
    if not allow_pickle:
        raise _Untrusted(
            f"{path} is not a skops, XGBoost, LightGBM or CatBoost file. If it is a pickle or "
            "joblib file, loading it runs the code in it: give --allow-pickle if you trust it."
        )
    import joblib

    return joblib.load(path)


def _saved_names(model: Any) -> list[str] | None:
    """Return the names of the model's columns, unless it was fitted without any."""
    names: Any = getattr(model, "feature_names_in_", None)
    if comes_from(model, "lightgbm", "Booster"):
        names = model.feature_name()
    elif names is None:
        names = getattr(model, "feature_names", None) or getattr(model, "feature_names_", None)
    if names is None:
        return None
    names = [str(name) for name in names]
    numbered = ([f"{prefix}{j}" for j in range(len(names))] for prefix in ("", "Column_"))
    return None if names in numbered else names


def model_inputs(
    model: Any, data: DataFile, candidates: list[str], as_levels: list[str]
) -> pd.DataFrame:
    """Return the model's columns, in its order and with the dtypes that its library needs."""
    saved = _saved_names(model)
    names = (
        candidates
        if saved is None
        else [data.find("--model needs a column", name) for name in saved]
    )
    count = getattr(model, "num_features", None) or getattr(model, "num_feature", None)
    expected = (
        count()
        if count
        else getattr(model, "n_features_in_", None) or len(getattr(model, "feature_names_", names))
    )
    if len(names) != expected:
        raise ValueError(
            f"The model has no column names and takes {expected} columns, but the file has "
            f"{len(names)}: {listing(names)}. Name the others with --target or --exclude."
        )
    X = data.read(names, as_levels)
    if saved is not None and not comes_from(model, "lightgbm"):
        X.columns = names = saved
    steps, final = unwrap(model)
    texts = [name for name in X if X[name].dtype.kind == "O"]
    if steps:
        return X
    if comes_from(final, "catboost"):
        levels = [names[j] for j in final.get_cat_feature_indices()]
        return X.assign(
            **{name: X[name].astype(object).fillna("nan").astype(str) for name in levels}
        )
    if comes_from(final, "xgboost"):
        booster = final.get_booster() if hasattr(final, "get_booster") else final
        texts = [
            name
            for name, kind in zip(names, booster.feature_types or (), strict=False)
            if kind == "c"
        ]
    if comes_from(final, "lightgbm"):
        texts += _lightgbm_number_categories(getattr(final, "booster_", final), X, len(texts))
    return X.astype(dict.fromkeys(texts, "category"))


def _lightgbm_number_categories(booster: Any, X: pd.DataFrame, n_texts: int) -> list[str]:
    """Return the columns of numbers that were pandas categories in training."""
    if len(booster.pandas_categorical or ()) <= n_texts:
        return []
    # The file lists a category's codes where it gives a number's range in brackets.
    infos = booster.model_to_string(num_iteration=1).partition("feature_infos=")[2].split()
    coded = (
        name for name, info in zip(X, infos, strict=False) if info[0] != "[" and info != "none"
    )
    return [name for name in coded if X[name].dtype.kind != "O"]
