"""Find the adapter for a model, without importing any library that the user has not."""

from typing import Any

from alekit._models import boosters, estimators, functions, lifelines, pygam, statsmodels, survival
from alekit._models.adapter import Adapter
from alekit._models.preprocessing import unwrap
from alekit._support.libraries import comes_from

# The first match wins. Each entry is (adapter, package, classes); no classes means any.
_FAMILIES: list[tuple[type[Adapter], str, tuple[str, ...]]] = [
    (boosters.XGBoostBooster, "xgboost", ("Booster",)),
    (boosters.XGBoostEstimator, "xgboost", ()),
    (boosters.LightGBMBooster, "lightgbm", ("Booster",)),
    (boosters.LightGBMEstimator, "lightgbm", ()),
    (boosters.CatBoostEstimator, "catboost", ()),
    (survival.ScikitSurvival, "sksurv", ()),
    (lifelines.Lifelines, "lifelines", ()),
    (statsmodels.Statsmodels, "statsmodels", ()),
    (pygam.PyGAM, "pygam", ()),
    (functions.TorchModule, "torch", ("Module",)),
]


def adapt(model: Any) -> Adapter:
    if isinstance(model, Adapter):
        return model
    if isinstance(model, type):
        raise TypeError(f"model is the class {model.__name__}. Pass a fitted instance of it.")
    _, final = unwrap(model)
    for adapter, package, classes in _FAMILIES:
        sees_through_pipelines = issubclass(adapter, estimators.Estimator)
        if comes_from(final if sees_through_pipelines else model, package, *classes):
            return adapter(model)
    if hasattr(final, "predict") or hasattr(final, "predict_proba"):
        return estimators.Estimator(model)
    if callable(model):
        return functions.Function(model)
    raise TypeError(
        "model must be a fitted estimator or a function from a table to predictions; "
        f"got {type(model).__name__}."
    )
