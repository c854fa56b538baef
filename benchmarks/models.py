"""Additive models, wrapped trees, CatBoost and partial dependence, on 20,000 x 20."""

import category_encoders
import numpy as np
import pandas as pd
import pygam
import statsmodels.api as sm
import statsmodels.formula.api as smf
from common import MODELS, best_time, fitted, header, make_data, peer_time, row, seconds
from feature_engine import encoding, outliers
from sklearn import ensemble, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

from alekit import Explainer

CODED = {"f16": 3, "f17": 8, "f18": 20, "f19": 50}


def with_codes(X, y):
    """Four columns become categories. They are whole numbers, which the peers can take."""
    rng = np.random.default_rng(0)
    codes = {c: rng.permutation(n)[pd.qcut(X[c], n, labels=False)] for c, n in CODED.items()}
    return X.assign(**codes), y + 0.3 * sum(rng.normal(size=50)[own] for own in codes.values())


def additive():
    for n_columns in (20, 200):
        X, y = make_data(n_columns=n_columns, seed=1)
        logistic, label = linear_model.LogisticRegression(), f", {n_columns} features"
        yield "linear" + label, fitted("linear", X, y), X
        yield "logistic" + label, logistic.fit(X, y > 0), X
        scaled = make_pipeline(preprocessing.StandardScaler(), linear_model.PoissonRegressor())
        yield "Poisson behind a scaler" + label, scaled.fit(X, np.abs(y)), X
    X, y = make_data(seed=1)
    data, formula = X.assign(y=(y > 0) * 1), "y ~ " + " + ".join(X)
    yield (
        "statsmodels GLM by formula",
        smf.glm(formula, data, family=sm.families.Binomial()).fit(),
        X,
    )
    splines = make_pipeline(preprocessing.SplineTransformer(), linear_model.Ridge())
    yield "splines and ridge", splines.fit(X, y), X
    yield "pyGAM", pygam.LinearGAM(n_splines=8).fit(X[:2_000].to_numpy(), y[:2_000]), X


def with_ratio(X):
    return X.assign(ratio=X.f0 / (1 + X.f1**2))


def wrapped():
    X, y = make_data(seed=1)
    trees, votes = MODELS["LightGBM"], MODELS["LightGBM classifier"]
    transformed = TransformedTargetRegressor(trees(), func=np.arcsinh, inverse_func=np.sinh)
    yield "LightGBM, transformed target", transformed.fit(X, y), X
    yield "LightGBM, calibrated", CalibratedClassifierCV(votes(), cv=3).fit(X, y > 0), X
    yield "LightGBM, fixed threshold", FixedThresholdClassifier(votes()).fit(X, y > 0), X
    yield "30 bagged trees", ensemble.BaggingRegressor(n_estimators=30).fit(X, y), X
    members = [(name, MODELS[name]()) for name in ("LightGBM", "XGBoost", "linear")]
    yield "LightGBM, XGBoost and linear, voting", ensemble.VotingRegressor(members).fit(X, y), X
    ratio = preprocessing.FunctionTransformer(with_ratio)
    yield "LightGBM behind a ratio of two features", make_pipeline(ratio, trees()).fit(X, y), X

    yield "CatBoost", fitted("CatBoost", X, y), X
    X, y = with_codes(X, y)
    yield "CatBoost, 4 categorical features", MODELS["CatBoost"](cat_features=[*CODED]).fit(X, y), X
    encoder = category_encoders.TargetEncoder(cols=[*CODED])
    yield "LightGBM behind category_encoders", make_pipeline(encoder, trees()).fit(X, y), X
    steps = encoding.MeanEncoder([*CODED], ignore_format=True), outliers.Winsorizer()
    yield "LightGBM behind feature-engine", make_pipeline(*steps, trees()).fit(X, y), X


def compare(cases):
    header("all effects", "engine", "alekit", "faster peer", "speed-up")
    for label, model, X in cases:
        engine = Explainer(model, X).effects().engine
        ours, peer = best_time(lambda m=model, X=X: Explainer(m, X).effects()), peer_time(model, X)
        row(label, engine, seconds(ours), seconds(peer), f"{peer / ours:.1f}x")


def dependence():
    X, y = make_data(seed=1)
    header("partial dependence", "alekit", "`predict` at 520 grid points", "speed-up")
    for name in ("forest", "LightGBM", "XGBoost", "CatBoost"):
        model = fitted(name, X, y)
        ours = best_time(lambda m=model: Explainer(m, X).partial_dependence())
        plain = 520 * best_time(lambda m=model: m.predict(X))
        row(name, seconds(ours), seconds(plain), f"{plain / ours:.0f}x")


def main():
    compare(additive())
    compare(wrapped())
    dependence()
