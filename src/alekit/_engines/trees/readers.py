"""Which reader serves which estimator."""

from collections.abc import Callable
from typing import Any, NamedTuple

from alekit._engines.job import Job
from alekit._engines.members import Member, is_bagged_trees
from alekit._engines.trees import read_catboost, read_lightgbm, read_sklearn, read_xgboost
from alekit._engines.trees.ensemble import Reading, Size
from alekit._engines.trees.symmetric import SymmetricReading
from alekit._support.libraries import is_exactly


class Reader(NamedTuple):
    size: Callable[[Any], Size]
    read: Callable[[Member, Job], Reading | SymmetricReading]


def _both(*stems: str) -> tuple[str, ...]:
    return tuple(stem + kind for stem in stems for kind in ("Regressor", "Classifier"))


_FOREST = Reader(read_sklearn.forest_size, read_sklearn.read_forest)
_READERS = [
    (
        "sklearn",
        _both("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"),
        _FOREST,
    ),
    (
        "sklearn",
        _both("GradientBoosting"),
        Reader(read_sklearn.boosting_size, read_sklearn.read_boosting),
    ),
    (
        "sklearn",
        _both("HistGradientBoosting"),
        Reader(read_sklearn.histogram_size, read_sklearn.read_histogram_boosting),
    ),
    (
        "sksurv",
        ("SurvivalTree", "ExtraSurvivalTree", "RandomSurvivalForest", "ExtraSurvivalTrees"),
        Reader(read_sklearn.forest_size, read_sklearn.read_survival_forest),
    ),
    (
        "lightgbm",
        ("Booster", "LGBMRanker", *_both("LGBM")),
        Reader(read_lightgbm.size, read_lightgbm.read),
    ),
    (
        "xgboost",
        ("Booster", "XGBRanker", *_both("XGB", "XGBRF")),
        Reader(read_xgboost.size, read_xgboost.read),
    ),
    ("catboost", ("CatBoost", *_both("CatBoost")), Reader(read_catboost.size, read_catboost.read)),
]


def reader_for(estimator: Any) -> Reader | None:
    if is_bagged_trees(estimator):
        return _FOREST
    found = (
        reader for package, names, reader in _READERS if is_exactly(estimator, package, *names)
    )
    return next(found, None)
