"""Outputs are what their labels say: classes, times, links, exposures and offsets."""

import catboost
import lifelines
import lightgbm
import numpy as np
import pandas as pd
import pygam
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from helpers import assert_engines_agree, assert_same_effects, by_term, numbers, rise
from lifelines.datasets import load_rossi
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit
from sklearn import ensemble, linear_model
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from alekit import Explainer

X, Y = numbers(600, 3)
EXPOSURE = np.random.default_rng(1).uniform(0.02, 0.3, len(X)) * np.exp(X.c / 3).to_numpy()
CLAIMS = np.random.default_rng(2).poisson(EXPOSURE * np.exp(1.5 + X.a / 2))
LOG = np.log(EXPOSURE)


def assert_explains(explainer, function, X=X, tolerance=1e-6):
    assert_same_effects(explainer.effects(), Explainer(function, X).effects(), tolerance)


def test_multinomial_classes_keep_their_labels():
    data = X.assign(y=pd.qcut(Y, 3, labels=False) + 1)
    result = smf.mnlogit("y ~ a + b + c", data).fit(disp=0)
    assert_explains(Explainer(result, target=1), lambda d: result.predict(d)[0])


@pytest.mark.parametrize("response", ["proba", "raw"])
def test_a_boolean_outcome_in_a_formula_is_not_reversed(response):
    glm = {"formula": "y ~ a + b + c", "family": sm.families.Binomial()}
    found, expected = (
        Explainer(
            smf.glm(data=X.assign(y=y), **glm).fit(), target=True, response=response, n_jobs=1
        ).effects(bootstrap=5, p_values=True)
        for y in (Y > 0, (Y > 0) * 1)
    )
    assert_same_effects(found, expected, 1e-6)
    assert_allclose(found["a"].low, expected["a"].low, atol=1e-6)
    assert by_term(found).aled_p.a < 1e-6


@pytest.mark.filterwarnings("ignore")
def test_a_custom_objectives_margins_are_not_called_probabilities():
    model = lightgbm.LGBMClassifier(objective=lambda y, m: (expit(m) - y, 0 * m + 0.25), verbose=-1)
    assert "on raw score of True" in repr(Explainer(model.fit(X, Y > 0), X).effects())


def test_columns_in_another_order_are_refused():
    booster = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(X, Y)
    for model in (booster, booster.booster_, sm.OLS(Y, sm.add_constant(X)).fit()):
        with pytest.raises(ValueError, match="another order"):
            Explainer(model, X[["c", "b", "a"]]).effects()


def test_classes_that_contradict_predict_are_refused():
    class Reversed(linear_model.LogisticRegression):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, ::-1]

    with pytest.raises(TypeError, match="lower where it predicts"):
        Explainer(Reversed().fit(X, Y > 0), X).effects()


def test_raw_and_log_of_regressors():
    model = ensemble.GradientBoostingRegressor(n_estimators=9).fit(X, np.exp(Y / 3))
    assert_explains(Explainer(model, X, response="raw", engine="predict"), model.predict)
    assert_explains(Explainer(model, X, response="log"), lambda d: np.log(model.predict(d)))
    assert_engines_agree(model, X, response="log")
    assert "on log of prediction" in repr(Explainer(model, X, response="log").effects())
    with pytest.raises(ValueError, match="above 0"):
        Explainer(lambda d: d.a, X, response="log").effects()


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(9, min_samples_leaf=80, random_state=0),
        ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=9),
    ],
)
def test_raw_is_log_odds_for_any_classifier(model):
    explainer = Explainer(model.fit(X, Y > 0), X, response="raw")
    assert_explains(explainer, lambda d: logit(model.predict_proba(d)[:, 1]))
    assert_engines_agree(model, X, response="raw")
    assert "on log odds of True" in repr(explainer.effects())


def test_certain_predictions_have_finite_log_odds():
    model = ensemble.RandomForestClassifier(20, random_state=0).fit(X, Y > 0)
    assert 3 < rise(Explainer(model, X, response="raw").effects()["a"]) < 2 * logit(0.999)


@pytest.mark.filterwarnings("ignore")
def test_lifelines_times_past_follow_up_and_mean_survival():
    rossi = load_rossi()[["week", "arrest", "age", "prio"]]
    cox, aft = (
        f().fit(rossi, "week", "arrest")
        for f in (lifelines.CoxPHFitter, lifelines.WeibullAFTFitter)
    )
    with pytest.raises(ValueError, match="follow-up"):
        Explainer(cox, rossi, times=[60, 90]).effects()
    assert "on log hazard" in repr(Explainer(cox, rossi, response="risk").effects())
    for model, grid in ((cox, np.arange(40)), (aft, np.arange(0.05, 40, 0.1))):
        assert_explains(
            Explainer(model, rossi, response="rmst", times=40),
            lambda d, m=model, at=grid: 40 * m.predict_survival_function(d, at).mean(),
            rossi[["age", "prio"]],
            2e-2 if model is cox else 1e-4,
        )


@pytest.mark.parametrize(
    "model", [CoxPHSurvivalAnalysis(), RandomSurvivalForest(5, random_state=0)]
)
def test_mean_survival_is_the_area_under_the_curve(model):
    rng = np.random.default_rng(0)
    y = Surv.from_arrays(rng.random(len(X)) < 0.8, np.ceil(rng.exponential(5 * np.exp(-X.a / 2))))
    model.fit(X, y)

    def area(d):
        return [1 + curve([1, 2, 3]) @ [1, 1, 0.5] for curve in model.predict_survival_function(d)]

    assert_explains(Explainer(model, X, response="rmst", times=3.5), area)
    if hasattr(model, "bootstrap"):
        assert_engines_agree(model, X, response="rmst", times=3.5)


def _xgboost():
    model = xgboost.XGBRegressor(objective="count:poisson", n_estimators=20, max_depth=2)
    model.fit(X, CLAIMS, base_margin=LOG)
    return model, lambda d: model.predict(d, base_margin=np.zeros(len(d)))


def _lightgbm():
    model = lightgbm.LGBMRegressor(objective="poisson", n_estimators=30, num_leaves=4, verbose=-1)
    return model.fit(X, CLAIMS, init_score=LOG), model.predict


def _catboost():
    model = catboost.CatBoostRegressor(
        30, 0.1, 2, loss_function="Poisson", allow_writing_files=False
    )
    return model.fit(X, CLAIMS, baseline=LOG, verbose=0), model.predict


def _glm():
    model = sm.GLM(CLAIMS, sm.add_constant(X), sm.families.Poisson(), offset=LOG).fit()
    return model, lambda d: np.exp(model.params.const + d @ model.params[1:])


def _gam():
    model = pygam.PoissonGAM(n_splines=5).fit(X, CLAIMS, exposure=EXPOSURE)
    return model, model.predict_mu


def _rates():
    model = linear_model.PoissonRegressor(alpha=0).fit(X, CLAIMS / EXPOSURE, sample_weight=EXPOSURE)
    return model, model.predict


WITH_OFFSETS = [_xgboost, _lightgbm, _catboost, _glm, _gam]


@pytest.mark.parametrize("fitted", [*WITH_OFFSETS, _rates])
def test_effects_are_per_unit_of_exposure(fitted):
    model, rate = fitted()
    before = rate(X)
    explainer = Explainer(model, X.assign(years=EXPOSURE), CLAIMS, exposure="years", n_jobs=1)
    assert_explains(explainer, rate, tolerance=1e-5)
    fx = explainer.effects(bootstrap=8, p_values=True)
    assert "per unit of exposure" in repr(fx)
    assert by_term(fx).aled_low.a < 1.1 * by_term(fx).aled.a < 1.2 * by_term(fx).aled_high.a
    # The exposure follows c, and the rate does not.
    assert by_term(fx).aled_p.a < 1e-6 < 0.01 < by_term(fx).aled_p.c
    error = np.average((CLAIMS / EXPOSURE - before) ** 2, weights=EXPOSURE) ** 0.5
    assert fx.scores().set_index("score").apparent.rmse == pytest.approx(error, rel=1e-4)
    assert_allclose(rate(X), before)


@pytest.mark.parametrize("fitted", WITH_OFFSETS)
def test_an_offset_stays_at_each_rows_own_value(fitted):
    model, rate = fitted()
    explainer = Explainer(model, X, CLAIMS, offset=LOG)
    expected = Explainer(lambda d: rate(d[[*"abc"]]) * d.years, X.assign(years=EXPOSURE))
    assert_same_effects(explainer.effects(), expected.effects([*"abc"]), 1e-5)
    assert len(explainer.check_model()) == 7
    as_exposure = Explainer(model, X, CLAIMS, exposure=EXPOSURE)
    found, same = (
        by_term(e.effects("a", p_values=True)).aled_p.a for e in (explainer, as_exposure)
    )
    assert np.log(found) == pytest.approx(np.log(same), rel=0.2)
    if fitted in WITH_OFFSETS[:3]:
        assert_engines_agree(model, X, 1e-5, offset=LOG)


def test_a_glms_own_offset_is_named_and_needed_for_new_rows():
    model, rate = _glm()
    assert "per unit of exposure" in repr(Explainer(model, X[:99]).effects())
    assert_explains(Explainer(model), rate)
    with pytest.raises(ValueError, match="Pass exposure="):
        Explainer(model, X[:99] + 1, CLAIMS[:99]).effects(p_values=True)


def test_functions_are_given_what_they_have_a_parameter_for():
    def fit(X, y, exposure):
        result = sm.GLM(y, X.assign(one=1), sm.families.Poisson(), exposure=exposure).fit()
        return lambda d, exposure: result.predict(d.assign(one=1)) * exposure

    explainer = Explainer(fit(X, CLAIMS, EXPOSURE), X, CLAIMS, exposure=EXPOSURE, fit=fit)
    assert_explains(explainer, _glm()[1])
    assert len(explainer.check_model()) == 7
    found = Explainer(lambda d, offset: d.a * offset, X, offset=np.full(len(X), 3)).effects()
    assert rise(found["a"]) == pytest.approx(3 * np.ptp(X.a))


def test_refusals_of_exposures_and_offsets():
    rates = xgboost.XGBRegressor(objective="count:poisson", n_estimators=9)
    rates.fit(X, CLAIMS / EXPOSURE, sample_weight=EXPOSURE)
    for model, settings, message in (
        (rates, {"exposure": EXPOSURE}, "not fitted with base_margin"),
        (xgboost.XGBRegressor().fit(X, CLAIMS), {"exposure": EXPOSURE}, "y / exposure"),
        (_rates()[0], {"offset": LOG}, "parameter `offset`"),
        (_rates()[0], {"exposure": EXPOSURE * (X.index > 0)}, "exposure is 0"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            Explainer(model, X, CLAIMS, **settings).effects()


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize(
    "make", [xgboost.XGBRegressor, linear_model.Ridge, ensemble.ExtraTreesRegressor]
)
def test_a_sparse_matrix_is_taken_as_it_is(make, container):
    dense = X.where(X.abs() > 0.7, 0).assign(flag=X.a * X.b > 0).to_numpy(float)
    model = make().fit(container(dense), Y)
    explainer = Explainer(model, container(dense), Y, n_jobs=1, engine="predict")
    assert_explains(explainer, lambda d: model.predict(container(d)), dense)
    assert len(explainer.effects(0, bootstrap=2, p_values=True)) == 1
    if make is not linear_model.Ridge:
        assert_engines_agree(model, container(dense), 1e-5)
