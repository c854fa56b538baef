"""Load a saved model, running no code from it unless the user allows that."""

from pathlib import Path
from typing import Any, NamedTuple

from alekit._support.checks import listing
from alekit._support.libraries import is_exactly, require

# Types that ordinary scikit-learn models hold, that skops does not list, and that only hold data.
_TRUSTED = (
    "numpy.dtype", "collections.OrderedDict", "collections.defaultdict", "functools.partial",
    "sklearn.tree._tree.Tree", "sklearn.utils.validation.check_array", "sklearn._loss.",
    "sklearn.ensemble._hist_gradient_boosting.", "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.metrics._dist_metrics.", "sklearn.neural_network._stochastic_optimizers.",
    "sklearn.compose._column_transformer.", "sklearn.calibration._",
    "scipy.interpolate._bsplines.BSpline", "sklearn.model_selection._split.",
    "sklearn.feature_selection._univariate_selection.", "sklearn.feature_selection._mutual_info.",
    "sklearn.metrics._scorer.", "sklearn.metrics._regression.", "sklearn.metrics._ranking.",
    "sklearn.metrics._classification.", "sklearn.utils._bunch.Bunch",
)  # fmt: skip


class Saved(NamedTuple):
    model: Any
    whole: Any  # the model with any rounds after its best, which alone knows its categories


def load_model(path: Path, allow_pickle: bool) -> Saved:
    if not path.is_file():
        raise ValueError(f"There is no model file {path}. Check the name and the folder.")
    with path.open("rb") as file:
        start = file.read(4096)
    try:
        model = _load(path, start, allow_pickle)
    except (ImportError, _Untrusted):
        raise
    except Exception as error:  # each library reports a damaged file with errors of its own
        reason = (str(error).splitlines() or [repr(error)])[0]
        raise ValueError(f"Cannot load the model in {path}: {reason}") from error
    # An XGBoost estimator is saved as its booster, but predicts with its best round.
    if is_exactly(model, "xgboost", "Booster") and {"scikit_learn", "best_iteration"} <= {
        *model.attributes()
    }:
        return Saved(model[: model.best_iteration + 1], model)
    return Saved(model, model)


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
        return require("xgboost", "xgboost", "Loading this model").Booster(
            model_file=bytearray(path.read_bytes())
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
