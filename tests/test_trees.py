"""The walk equals the model's own predict, or says why it stands aside."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from helpers import assert_engines_agree, assert_same_effects, diamonds, mixed, numbers
from numpy.testing import assert_array_equal
from sklearn import ensemble, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import alekit
from alekit import Explainer

# LightGBM 4.6 misses names that it made up itself, and XGBoost 3.4 frowns on two old boosters.
pytestmark = [
    pytest.mark.filterwarnings("ignore:X does not have valid feature names"),
    pytest.mark.filterwarnings("ignore:.*`booster=.*` is deprecated"),
]
SINGLE = 2e-5  # XGBoost adds up its trees in 32 bits


def lgbm(kind="Regressor", **params):
    return getattr(lightgbm, f"LGBM{kind}")(
        **{"n_estimators": 12, "verbose": -1, "min_child_samples": 5, **params}
    )


def xgb(kind="Regressor", **params):
    return getattr(xgboost, f"XGB{kind}")(**{"n_estimators": 12, "max_depth": 4, **params})


def cat(kind="Regressor", **params):
    quiet = {"verbose": 0, "allow_writing_files": False}
    return getattr(catboost, f"CatBoost{kind}")(**{"iterations": 12, "depth": 4, **quiet, **params})


def outcome(y, kind):
    return {
        "number": y,
        "positive": np.exp(y / y.std() / 2),
        "two": (y > y.median()).astype(int),
        "three": pd.qcut(y, 3).cat.codes,
        "vector": np.column_stack([y, y**2]),
    }[kind]


def awkward(seed, missing):
    """Ties, zeros and neighbouring floats put many values on thresholds."""
    X, y = numbers(250, seed=seed)
    rng = np.random.default_rng(seed)
    X["b"] = (X.b * 4).round() / 2
    X["c"] = X.c.where(X.c.abs() > 0.4, 0).round(1) * (1 + 2e-8 * rng.integers(-3, 4, len(X)))
    X["d"] = rng.integers(0, 4, len(X))
    y = y + X.d * X.b / 3
    return X.mask((rng.random(X.shape) < 0.1) & [missing, missing, False, False]), y


HIST, BOOST = ensemble.HistGradientBoostingRegressor, ensemble.GradientBoostingClassifier
MODELS = {
    "tree": (tree.DecisionTreeRegressor(), "number"),
    "stump": (tree.DecisionTreeRegressor(min_samples_leaf=999), "number"),
    "tree classes": (tree.DecisionTreeClassifier(), "three"),
    "forest": (ensemble.RandomForestRegressor(8), "number"),
    "forest outputs": (ensemble.RandomForestRegressor(8), "vector"),
    "forest two": (ensemble.RandomForestClassifier(8), "two"),
    "extra": (ensemble.ExtraTreesRegressor(8), "number"),
    "extra classes": (ensemble.ExtraTreesClassifier(8), "three"),
    "boosting": (ensemble.GradientBoostingRegressor(n_estimators=9, loss="huber"), "number"),
    "boosting two": (BOOST(n_estimators=9), "two"),
    "boosting exponential": (BOOST(n_estimators=9, loss="exponential", init="zero"), "two"),
    "boosting classes": (BOOST(n_estimators=9), "three"),
    "hist": (HIST(max_iter=9), "number"),
    "hist poisson": (HIST(max_iter=9, loss="poisson"), "positive"),
    "hist categories last": (HIST(max_iter=9, categorical_features=[3]), "number"),
    "hist classes": (ensemble.HistGradientBoostingClassifier(max_iter=9), "three"),
    "lightgbm": (lgbm(), "number"),
    "lightgbm zero missing": (lgbm(zero_as_missing=True), "number"),
    "lightgbm no missing": (lgbm(use_missing=False), "number"),
    "lightgbm forest": (
        lgbm("Classifier", boosting_type="rf", subsample=0.6, subsample_freq=1),
        "two",
    ),
    "lightgbm dart": (lgbm(boosting_type="dart", drop_rate=0.5), "number"),
    "lightgbm sigmoid": (lgbm("Classifier", sigmoid=0.6), "two"),
    "lightgbm sqrt": (lgbm(reg_sqrt=True), "number"),
    "lightgbm single leaf": (lgbm(min_child_samples=999), "number"),
    "lightgbm tweedie": (lgbm(objective="tweedie"), "positive"),
    "lightgbm classes": (lgbm("Classifier"), "three"),
    "lightgbm one against all": (lgbm("Classifier", objective="multiclassova"), "three"),
    "xgboost": (xgb(), "number"),
    "xgboost exact, pruned": (xgb(tree_method="exact", gamma=3), "number"),
    "xgboost dart": (xgb(booster="dart", rate_drop=0.5), "number"),
    "xgboost vector base": (xgb(), "vector"),
    "xgboost vector leaves": (xgb(multi_strategy="multi_output_tree"), "vector"),
    "xgboost parallel": (xgb("Classifier", num_parallel_tree=3, subsample=0.6), "three"),
    "xgboost own missing": (xgb(missing=0), "number"),
    "xgboost poisson": (xgb(objective="count:poisson"), "positive"),
    "xgboost two": (xgb("Classifier", scale_pos_weight=3), "two"),
    "xgboost softmax": (xgb("Classifier", objective="multi:softmax"), "three"),
    "catboost": (cat(), "number"),
    "catboost nan high": (cat(nan_mode="Max"), "number"),
    "catboost depthwise": (cat("Classifier", grow_policy="Depthwise"), "three"),
    "catboost poisson": (cat(loss_function="Poisson"), "positive"),
    "catboost two": (cat("Classifier"), "two"),
    "catboost classes": (cat("Classifier"), "three"),
}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", MODELS)
def test_the_engines_agree(name, seed):
    from sklearn.base import clone

    model, kind = MODELS[name]
    X, y = awkward(seed, missing=not name.startswith("boosting"))
    # With seed 1 the model meets missing values that it never saw in training.
    training = X.fillna(0.5) if seed else X
    model = clone(model).set_params(random_state=seed).fit(training, outcome(y, kind))
    tolerance = SINGLE if "xgboost" in name else 1e-9
    assert_engines_agree(model, X, tolerance, level_step=["upper", "both"][seed])
    if kind in ("two", "three") and not isinstance(
        model, tree.BaseDecisionTree | ensemble._forest.BaseForest
    ):
        assert_engines_agree(model, X, tolerance, response="raw", target=0)


@pytest.mark.parametrize("seed", range(12))
def test_edges_on_the_thresholds_of_random_models(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-8, 8, (150, rng.integers(2, 6))) * rng.choice([1, 0.1, 1e-3])
    X = X.astype(rng.choice(["f4", "f8"]))
    y, depth = rng.normal(size=len(X)), int(rng.integers(1, 9))
    model = [
        ensemble.RandomForestRegressor(3),
        HIST(max_iter=4, min_samples_leaf=2),
        lgbm(),
        xgb(),
    ][seed % 4]
    model.set_params(max_depth=depth, random_state=seed).fit(X, y)
    values = np.unique(X)
    halves = (values[1:] + values[:-1]) / 2
    X = np.where(rng.random(X.shape) < 0.5, X, rng.choice(halves, X.shape)).astype(X.dtype)
    assert_engines_agree(model, X, SINGLE if seed % 4 == 3 else 1e-9, n_bins=12)


@pytest.mark.parametrize(
    "model",
    [lgbm(min_data_per_group=2, cat_smooth=1), xgb(enable_categorical=True), HIST(max_iter=9)],
    ids=["lightgbm", "xgboost", "hist"],
)
def test_native_categories_in_another_order(model):
    X, y = mixed(400, missing=True)
    X["many"] = pd.Categorical(np.random.default_rng(0).integers(0, 40, len(X)) * 3)
    model.fit(X, y + (X.many.astype(int) % 7 > 3))
    X["g"] = X.g.cat.reorder_categories(list("pqrstu"))
    fx = assert_engines_agree(model, X, SINGLE if isinstance(model, xgboost.XGBModel) else 1e-9)
    assert fx["g"].grid[0].tolist() == list("pqrstu" if isinstance(model, HIST) else "utsrqp")


def test_early_stopping_and_native_boosters():
    X, y = numbers(400)
    check = [(X[300:], -y[300:] * 0.2 + y[300:].mean() + X.a[300:])]
    stopped = xgb(n_estimators=50, early_stopping_rounds=5).fit(X, y, eval_set=check, verbose=False)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    assert_engines_agree(stopped, X, SINGLE)
    assert_engines_agree(stopped.get_booster(), X, SINGLE)
    data = lightgbm.Dataset(X, y > 0)
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, data, 20)
    booster.best_iteration = 5
    assert assert_engines_agree(booster, X).outputs == (1,)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("number", {}),
        ("two", {"one_hot_max_size": 4}),
        ("three", {}),
        ("number", {"simple_ctr": ["BinarizedTargetMeanValue", "Buckets:TargetBorderCount=3"]}),
    ],
)
def test_catboost_categories_and_their_combinations(kind, settings):
    X, y = mixed(500, missing=True)
    rng = np.random.default_rng(0)
    X = X.assign(
        g=X.g.astype(object).fillna("none"),
        h=rng.choice([-1, 7, 3], len(X)),
        w=rng.choice(["ü", ""], len(X)),
    )
    y = y + (X.g > "r") * X.h * (X.a > 0) + (X.w == "") * X.h
    model = cat("Regressor" if kind == "number" else "Classifier", iterations=40, **settings)
    model.set_params(max_ctr_complexity=3).fit(
        X, outcome(y, kind), cat_features=["g", "h", "w", "flag"]
    )
    assert_engines_agree(model, X.assign(g=X.g.mask(X.index % 9 == 0, "unseen")))


def test_dependence_on_more_points_than_travel_at_once():
    X, y = numbers(400)
    model = ensemble.RandomForestRegressor(3, random_state=0).fit(X, y)
    found, expected = (
        Explainer(model, X, engine=e, n_bins={"a": 150, "b": 62}).partial_dependence(["b", "a"])
        for e in ("trees", "predict")
    )
    assert_same_effects(found, expected)


def test_catboost_scale_and_bias():
    X, y = numbers()
    model = cat("Classifier").fit(X, y > 0)
    model.set_scale_and_bias(1.7, 0.4)
    assert_engines_agree(model, X)


def encoders():
    one_hot = preprocessing.OneHotEncoder(drop="first", sparse_output=False)
    scaled = make_pipeline(
        SimpleImputer(add_indicator=True), preprocessing.StandardScaler(copy=False)
    )
    splines = preprocessing.SplineTransformer(n_knots=9, degree=1)
    ordinal = preprocessing.OrdinalEncoder()
    return {
        "dense": make_column_transformer(
            (one_hot, ["g"]), (scaled, ["a", "k"]), remainder="passthrough"
        ),
        "frames": make_column_transformer((one_hot, ["g"]), remainder="passthrough").set_output(
            transform="pandas"
        ),
        "sparse, with one-hot numbers": make_column_transformer(
            (preprocessing.OneHotEncoder(), ["g", "k"]),
            (SimpleImputer(), ["a"]),
            sparse_threshold=1,
        ),
        "splines and selection": make_pipeline(
            make_column_transformer(
                (splines, ["k"]), (ordinal, ["g"]), ("passthrough", ["a", "k"])
            ),
            SimpleImputer(),
            SelectKBest(f_regression, k=8),
        ),
    }


@pytest.mark.parametrize("encoder", encoders())
@pytest.mark.parametrize(
    "model",
    [ensemble.RandomForestRegressor(5), xgb(), lgbm()],
    ids=["forest", "xgboost", "lightgbm"],
)
def test_behind_column_wise_preprocessing(encoder, model):
    X, y = mixed(missing=True)
    pipeline = make_pipeline(encoders()[encoder], model).fit(X, y)
    tolerance = SINGLE if isinstance(model, xgboost.XGBModel) else 1e-9
    assert_engines_agree(pipeline, X, tolerance, n_bins=4)
    found, expected = (
        Explainer(pipeline, X, engine=e).effects("k", by="g") for e in ("trees", "predict")
    )
    assert_same_effects(found, expected, tolerance)


def test_polars_a_search_and_one_hot_groups():
    X, y = diamonds()
    X = pl.from_pandas(pd.get_dummies(X[["carat", "cut", "x"]], dtype=int))
    search = GridSearchCV(tree.DecisionTreeRegressor(), {"max_depth": [6, 9]}, cv=2).fit(X, y)
    assert_engines_agree(search, X, categorical={"cut": X.columns[2:]})


def test_any_depth_and_any_number_of_features():
    X = np.random.default_rng(0).normal(size=(400, 150))
    X[:, 0] = np.arange(400)
    model = tree.DecisionTreeRegressor(random_state=0).fit(
        X[:, :1].repeat(150, 1), np.arange(400) % 2
    )
    assert model.get_depth() > 300
    X = X * 90 + 200
    found, expected = (
        Explainer(model, X, engine=e, n_bins=2).effects() for e in ("trees", "predict")
    )
    assert_same_effects(found, expected)


class Doubled(ensemble.RandomForestRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


def tampered():
    model = ensemble.RandomForestRegressor(20)
    model.predict = lambda X: type(model).predict(model, X) + np.asarray(X)[:, 0]
    return model


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: xgboost.XGBRegressor(booster="gblinear", n_estimators=5), "gblinear"),
        (lambda: lgbm(linear_tree=True), "linear_tree"),
        (lambda: ensemble.GradientBoostingRegressor(init=LinearRegression()), "`init` estimator"),
        (lambda: cat(cat_features=["d"], grow_policy="Depthwise"), "categorical"),
        (lambda: make_pipeline(PCA(2), tree.DecisionTreeRegressor()), "PCA"),
        (lambda: Doubled(3), "Doubled"),
        (tampered, "differs from the model's own predictions"),
    ],
)
def test_auto_falls_back_and_says_why(make, reason, monkeypatch):
    monkeypatch.setattr("alekit._engines.trees.costs.saving_seconds", lambda *_: np.inf)
    X, y = awkward(0, missing=False)
    model = make().fit(X, y)
    fx = Explainer(model, X).effects()
    assert fx.engine == "predict"
    assert reason in fx.engine_reason
    with pytest.raises(ValueError, match=reason):
        Explainer(model, X, engine="trees").effects()


def test_the_walk_refuses_what_predict_refuses():
    X, y = numbers(2_000)
    model = ensemble.GradientBoostingRegressor(n_estimators=5).fit(X, y)
    X.loc[777, "d"] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        Explainer(model, X, engine="trees").effects("a")


@pytest.fixture(scope="module")
def large():
    X, y = numbers(6_000, 8)
    return lgbm(n_estimators=60).fit(X, y), X


def test_threads_change_nothing_and_may_call_at_once(large):
    def values(n_jobs):
        return Explainer(*large, engine="trees", n_jobs=n_jobs).effects().table().ale.to_numpy()

    expected = values(1)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(values, [2] * 8))
    results += joblib.Parallel(2)(joblib.delayed(values)(2) for _ in range(2))
    for found in results:
        assert_array_equal(found, expected)
    assert Explainer(*large).effects().engine == "trees"


def test_the_job_alone_sets_the_engine_and_a_read_only_install_compiles_once(tmp_path):
    package = tmp_path / "alekit"
    shutil.copytree(
        Path(alekit.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in the cache folder's place stops root too from writing there.
    (package / "_engines" / "trees" / "__pycache__").touch()
    blocked = tmp_path / "no home"
    blocked.touch()
    runs = [first_calls(tmp_path, home) for home in (tmp_path, tmp_path, blocked)]
    assert ["compiling" in run.stderr for run in runs] == [True, False, True]
    assert {run.stdout.split("\n")[0] for run in runs} == {"predict trees predict"}
    assert len({run.stdout for run in runs}) == 1


FIRST_CALLS = """
import lightgbm, numpy as np, alekit
X = np.random.default_rng(0).normal(size=(4_000, 10))
model = lightgbm.LGBMRegressor(verbose=-1, n_jobs=1).fit(X, X[:, 0] * X[:, 1]).booster_
results = [alekit.Explainer(model, rows).effects() for rows in (X[:100], X, X[:100])]
print(*(fx.engine for fx in results))
print([fx.statistics().aled.tolist() for fx in results])
"""


def first_calls(package_folder, home):
    env = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    env |= {"PYTHONPATH": str(package_folder), "HOME": str(home)}
    command = [sys.executable, "-c", FIRST_CALLS]
    return subprocess.run(command, env=env, text=True, capture_output=True, check=True)


def test_the_kernel_stays_in_bounds(tmp_path):
    env = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    chosen = "engines_agree or thresholds or native_categories or any_depth or more_p or combin"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", chosen]
    run = subprocess.run(command, env=env, text=True, capture_output=True)
    assert run.returncode == 0, run.stdout


def test_more_pins_than_fit_in_one_word():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 40))
    model = ensemble.ExtraTreesRegressor(3, random_state=0).fit(X, rng.normal(size=150))
    assert_engines_agree(model, X, n_bins=2)


@pytest.mark.parametrize("name", ["catboost", "lightgbm", "lightgbm file", "hist"])
def test_codes_that_the_model_takes_as_categories_are_levels(name, tmp_path):
    X, y = numbers()
    X["d"] = np.arange(len(X)) % 40
    model = {
        "catboost": lambda: cat(cat_features=["d"]).fit(X, y),
        "lightgbm": lambda: lgbm().fit(X, y, categorical_feature=["d"]),
        "hist": lambda: HIST(max_iter=3, categorical_features=["d"]).fit(X, y),
    }[name.split()[0]]()
    if "file" in name:
        model.booster_.save_model(tmp_path / "model.txt")
        model = lightgbm.Booster(model_file=tmp_path / "model.txt")
    assert Explainer(model, X).effects("d")["d"].grid[0].tolist() == list(range(40))
    assert len(Explainer(model, X, convention="r").effects("d")["d"].grid[0]) < 30
