"""The additive engine, with the predict engine as its oracle."""

import numpy as np
import pygam
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import assert_engines_agree, assert_same_effects, mixed, numbers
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


def smoothed(data):
    splines = sm.gam.BSplines(data[["a"]], df=[6], degree=[3])
    return sm.GLMGam.from_formula("y ~ g + k", data, smoother=splines, alpha=[1.0]).fit()


FORMULAS = {
    "splines": lambda d: smf.ols("y ~ bs(a, df=5) + I(k**2) + C(g) + flag", d).fit(),
    "interaction": lambda d: smf.ols("y ~ a * g + np.exp(k / 9) + flag", d).fit(),
    "ratio": lambda d: smf.logit("high ~ I(Q('a') / (k**2 + 1)) + g + flag", d).fit(disp=0),
    "not": lambda d: smf.ols("y ~ g + flag + I((a > 0) & ~(k > 3))", d).fit(),
    "probit": lambda d: smf.probit("high ~ a + k", d).fit(disp=0),
    "words": lambda d: smf.glm("word ~ a + k", d, family=sm.families.Binomial()).fit(),
    "exposure": lambda d: smf.poisson("count ~ a + g", d, exposure=d.k**2 + 1).fit(disp=0),
    "offset": lambda d: smf.glm(
        "high ~ a + g", d, offset=d.k / 9, family=sm.families.Binomial()
    ).fit(),
    "classes": lambda d: smf.mnlogit("three ~ a + k", d).fit(disp=0),
    "dispersed": lambda d: smf.negativebinomial("count ~ a + k", d).fit(disp=0),
    "arrays": lambda d: sm.OLS(d.y, sm.add_constant(d[["a", "k"]])).fit(),
    "smoothed": smoothed,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_statsmodels(name):
    X, y = mixed(200)
    noisy = y + np.random.default_rng(0).normal(size=len(y)) * y.std()
    high = noisy > noisy.median()
    data = X.assign(y=y, high=high * 1, word=np.where(high, "yes", "no"))
    data = data.assign(count=(noisy**2).round(), three=np.digitize(noisy, [0, 2]))
    model = FORMULAS[name](data)
    for response in ("auto", "raw"):
        fx = assert_engines_agree(model, None, engine="additive", response=response)
    assert ("mixes them" in fx.engine_reason) == (name in ("interaction", "ratio", "not"))


@pytest.mark.parametrize("kind", [pygam.LinearGAM, pygam.LogisticGAM])
def test_pygam_with_a_tensor_term(kind):
    X, y = numbers(200)
    terms = pygam.te(0, 1, n_splines=4) + pygam.s(2, n_splines=6) + pygam.l(3)
    model = kind(terms).fit(X.to_numpy(), y > 0)
    assert "'a', 'b'" in assert_engines_agree(model, X, engine="additive").engine_reason


@pytest.mark.parametrize("seed", range(6))
def test_all_three_engines_agree_on_a_sum_of_steps(seed):
    """Boosted stumps are trees, and also a linear model of where their thresholds lie."""
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.preprocessing import Binarizer

    X, y = numbers(200, seed=seed)
    X = X.astype("float32").astype(float)
    stumps = GradientBoostingRegressor(max_depth=1, n_estimators=20).fit(X, y)
    splits = {(own.tree_.feature[0], own.tree_.threshold[0]) for own in stumps.estimators_.flat}
    steps = make_column_transformer(*((Binarizer(threshold=t), [j]) for j, t in splits))
    linear = make_pipeline(steps, linear_model.LinearRegression()).fit(X, stumps.predict(X))
    settings = {"n_bins": 3 + 4 * seed, "sample_weight": np.arange(200) % (seed + 1) + 1}
    walked = assert_engines_agree(stumps, X, **settings)
    assert_same_effects(assert_engines_agree(linear, X, engine="additive", **settings), walked)


def test_single_precision_and_an_outlier_in_the_first_row():
    X, y = numbers()
    single = X.astype("float32")
    assert_engines_agree(linear_model.Ridge().fit(single, y), single, 2e-5, engine="additive")
    model = linear_model.LogisticRegression().fit(X, y > 0)
    X.loc[0, "a"] = -1e4
    assert Explainer(model, X, engine="additive").effects("c").engine == "additive"


def test_the_number_of_threads_changes_no_bit():
    X, y = numbers(30_001, 10)
    model = linear_model.LogisticRegression().fit(X, y > 0)
    one, two = (Explainer(model, X, n_jobs=n).effects().table().ale for n in (1, 2))
    assert one.equals(two)
