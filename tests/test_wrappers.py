"""Wrapped models and unknown steps take a fast engine, and get the predict engine's answer."""

import category_encoders
import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from feature_engine import creation, discretisation, encoding, outliers
from helpers import assert_engines_agree, assert_same_effects, mixed, numbers
from packaging.version import Version
from sklearn import ensemble, linear_model, model_selection, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from alekit import Explainer

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
FOREST = ensemble.RandomForestRegressor(4, random_state=0)
VOTES = ensemble.RandomForestClassifier(4, random_state=0)
BOOSTED = ensemble.HistGradientBoostingClassifier(max_iter=5)
LIGHT = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1)
SCALED = make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
WRAPPERS = {
    "log target": (TransformedTargetRegressor(LIGHT, func=np.arcsinh, inverse_func=np.sinh), 0),
    "quantile target": (
        TransformedTargetRegressor(
            FOREST, transformer=preprocessing.QuantileTransformer(n_quantiles=9)
        ),
        0,
    ),
    "sigmoid": (CalibratedClassifierCV(BOOSTED, cv=2), 2),
    "isotonic": (CalibratedClassifierCV(VOTES, method="isotonic", cv=2), 2),
    "calibrated classes": (CalibratedClassifierCV(BOOSTED, cv=2, ensemble=False), 3),
    "calibrated xgboost": (CalibratedClassifierCV(xgboost.XGBClassifier(n_estimators=4), cv=2), 2),
    "fixed threshold": (model_selection.FixedThresholdClassifier(VOTES, threshold=0.2), 2),
    "tuned threshold": (model_selection.TunedThresholdClassifierCV(BOOSTED, cv=2), 2),
    "bagged trees": (ensemble.BaggingRegressor(max_features=3, bootstrap_features=True), 0),
    "bagged classes": (ensemble.BaggingClassifier(max_features=2), 3),
    "bagged boosters": (ensemble.BaggingClassifier(BOOSTED, 2, max_features=3), 2),
    "voting": (
        ensemble.VotingRegressor([("a", FOREST), ("b", "drop"), ("c", LIGHT)], weights=[1, 2, 4]),
        0,
    ),
    "soft voting": (
        ensemble.VotingClassifier([("a", VOTES), ("b", SCALED), ("c", BOOSTED)], voting="soft"),
        2,
    ),
    "one against the rest": (OneVsRestClassifier(BOOSTED), 3),
    "stacking": (ensemble.StackingClassifier([("a", VOTES), ("b", LinearSVC())], cv=2), 3),
    "nested": (
        make_pipeline(
            preprocessing.MinMaxScaler(),
            TransformedTargetRegressor(
                ensemble.VotingRegressor([("a", FOREST), ("b", linear_model.Ridge())]),
                transformer=preprocessing.StandardScaler(),
            ),
        ),
        0,
    ),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_wrappers(name):
    (model, n_classes), (X, y) = WRAPPERS[name], numbers(200)
    labels = [0, 1] if "xgboost" in name else list("zyx")[:n_classes]
    model.fit(X, pd.qcut(y, n_classes, labels=labels).tolist() if n_classes else y)
    assert_engines_agree(model, X, 2e-5 if "xgboost" in name else 1e-9)
    if name in ("sigmoid", "tuned threshold"):
        assert_engines_agree(model, X, response="raw", target="z")


def test_frozen_members_several_outputs_and_additive_members():
    X, y = numbers(200)
    frozen = FrozenEstimator(VOTES.fit(X, y > 0))
    assert_engines_agree(CalibratedClassifierCV(frozen).fit(X, y > 0), X)
    assert_engines_agree(MultiOutputRegressor(LIGHT).fit(X, np.column_stack([y, y**2])), X)
    assert_engines_agree(CalibratedClassifierCV(LinearSVC()).fit(X, y > 0), X, engine="additive")


def test_one_unreadable_member_sends_the_model_to_predict():
    X, y = numbers(200)
    model = ensemble.VotingRegressor([("a", FOREST), ("b", KNeighborsRegressor())]).fit(X, y)
    assert "KNeighborsRegressor" in Explainer(model, X).effects().engine_reason


@pytest.mark.parametrize(
    "steps",
    [
        [category_encoders.TargetEncoder()],
        [category_encoders.BinaryEncoder()],
        [encoding.MeanEncoder(), outliers.Winsorizer()],
        [discretisation.EqualFrequencyDiscretiser(["a"]), encoding.OneHotEncoder()],
    ],
    ids=lambda steps: type(steps[0]).__name__,
)
def test_behind_other_libraries_steps(steps):
    X, y = mixed(200)
    X = X.astype({"g": object})
    fx = assert_engines_agree(make_pipeline(*steps, FOREST).fit(X, y), X, n_bins=4)
    assert "mixes" not in fx.engine_reason


def with_ratio(X):
    return X.assign(ratio=X.a / (1 + X.b**2), c=np.tanh(X.c))


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.FunctionTransformer(with_ratio),
        creation.RelativeFeatures(["a"], ["b"], ["mul"]),
        make_column_transformer(
            (preprocessing.PolynomialFeatures(), ["a", "b"]), remainder="passthrough"
        ),
    ],
    ids=lambda step: type(step).__name__,
)
def test_only_the_mixed_features_are_predicted(step):
    X, y = numbers(200, 5)
    fx = assert_engines_agree(make_pipeline(step, FOREST).fit(X, y), X)
    assert "called for 'a', 'b', as" in fx.engine_reason


def test_a_step_that_mixes_in_one_row_alone():
    X, y = numbers(200, 5)
    rare = preprocessing.FunctionTransformer(lambda d: d.assign(a=d.a.mask(d.e == X.e[77], -d.a)))
    model = make_pipeline(rare, FOREST).fit(X, y)
    found, expected = (
        Explainer(model, X, engine=e).effects(["a", "c"]) for e in ("trees", "predict")
    )
    assert_same_effects(found, expected)


def test_a_forests_exact_votes_survive_a_log_and_a_calibration():
    X, y = numbers(300)
    forest = ensemble.RandomForestClassifier(30, random_state=0)
    assert_engines_agree(forest.fit(X, y > 1), X, response="raw")
    methods = (
        ["isotonic", "temperature"]
        if Version(sklearn.__version__) >= Version("1.8")
        else ["isotonic"]
    )
    for method in methods:
        model = CalibratedClassifierCV(forest, method=method, ensemble=False, cv=2).fit(X, y > 1)
        fast = assert_engines_agree(model, X).statistics()
        slow = Explainer(model, X, engine="predict", n_bins=7).effects().statistics()
        assert fast.naled.tolist() == pytest.approx(slow.naled.tolist())
