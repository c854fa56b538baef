"""The additive engine, with the predict engine as its oracle."""

import numpy as np
import pytest
from helpers import assert_same_effects, mixed, numbers
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, SplineTransformer

from alekit import Explainer

MODELS = {
    "ridge": (linear_model.Ridge, lambda y: y, "auto"),
    "two outputs": (linear_model.LinearRegression, lambda y: np.column_stack([y, y**2]), "auto"),
    "poisson": (linear_model.PoissonRegressor, lambda y: y.abs(), "auto"),
    "log": (linear_model.Ridge, lambda y: y + 99, "log"),
    "logistic": (linear_model.LogisticRegression, lambda y: y > 1, "auto"),
    "log odds": (linear_model.LogisticRegression, lambda y: y > 1, "raw"),
    "classes": (linear_model.LogisticRegression, lambda y: np.digitize(y, [0, 2]), "auto"),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", MODELS)
def test_curves_pairs_groups_and_dependence_agree(name, seed):
    (X, y), (make, outcome, response) = mixed(150, seed, missing=bool(seed)), MODELS[name]
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), SplineTransformer(3)), ["a"]),
        (OneHotEncoder(), ["g"]),
        remainder=SimpleImputer(),
        sparse_threshold=seed,
    )
    model = make_pipeline(steps, make(max_iter=999) if "Log" in str(make) else make())
    model.fit(X, outcome(y))
    fast, slow = (
        Explainer(model, X, response=response, n_bins=5, engine=engine)
        for engine in ("additive", "predict")
    )
    assert fast.effects().engine == "additive"
    for ask in (
        Explainer.interactions,
        Explainer.partial_dependence,
        lambda e: e.effects(by="flag"),
    ):
        assert_same_effects(ask(fast), ask(slow))
    assert_same_effects(fast.effects(), slow.effects())


def test_it_serves_large_jobs_and_stands_aside_for_steps_that_mix():
    X, y = numbers(20_000, 10)
    assert Explainer(linear_model.Ridge().fit(X, y), X).effects().engine == "additive"
    mixing = make_pipeline(PolynomialFeatures(), linear_model.Ridge()).fit(X, y)
    with pytest.raises(ValueError, match="PolynomialFeatures"):
        Explainer(mixing, X, engine="additive").effects()
