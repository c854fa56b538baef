"""Each model family, with its real library. The oracle is a function around the model's predict."""

import warnings

import catboost
import lifelines
import lifelines.datasets
import lightgbm
import numpy as np
import pandas as pd
import pygam
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import torch
import xgboost
from helpers import assert_engines_agree, assert_same_effects, curve, mixed, numbers
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sksurv import ensemble
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from statsmodels.gam.api import BSplines, GLMGam

from alekit import Explainer

X, y = mixed(200)
NUMBERS, Y = numbers(200, 3)
DATA = X.assign(
    y=y,
    yes=(y > y.median()).astype(int),
    count=np.random.default_rng(0).poisson(np.exp(y / 5)),
    unused=0.0,
)


def assert_explains(explainer, function, X, tolerance=1e-9, **settings):
    expected = Explainer(function, X, **settings).effects()
    assert_same_effects(explainer.effects(), expected, tolerance)


def assert_refits(explainer, feature="a"):
    """Both nulls and the bootstrap work, and find the strong feature."""
    for method in ("conditional", "noise"):
        null = explainer.null_distribution(feature, method=method, n_draws=5)
        assert (null.n_draws_ok, null.failures) == (5, ())
        assert null.table().aled.max() > 0
        fx = explainer.effects(feature, p_values=null, bootstrap=4 * (method == "noise"))
        assert fx.statistics().aled_p.min() < 0.2
    assert fx._result.about.bootstrap.failures == ()
    assert (fx.table().low < fx.table().high).any()
    return fx


def cat(kind, **params):
    return kind(iterations=30, depth=3, verbose=0, allow_writing_files=False, **params)


@pytest.mark.parametrize("family", ["xgboost", "lightgbm", "catboost"])
def test_wrappers_with_native_categories(family):
    make, options, raw = {
        "xgboost": (
            xgboost.XGBClassifier(n_estimators=15, enable_categorical=True),
            {},
            {"output_margin": True},
        ),
        "lightgbm": (lightgbm.LGBMClassifier(n_estimators=15, verbose=-1), {}, {"raw_score": True}),
        "catboost": (
            cat(catboost.CatBoostClassifier),
            {"cat_features": ["g"]},
            {"prediction_type": "RawFormulaVal"},
        ),
    }[family]
    model = make.fit(X, DATA.yes, **options)
    explainer = Explainer(model, X, DATA.yes, engine="predict")
    assert_explains(explainer, lambda d: model.predict_proba(d)[:, 1], X)
    assert_explains(
        Explainer(model, X, response="raw", engine="predict"), lambda d: model.predict(d, **raw), X
    )
    assert_refits(explainer)


@pytest.mark.parametrize("family", ["xgboost", "lightgbm", "catboost"])
def test_early_stopped_wrappers_refit_their_best_round(family):
    check = numbers(100, 3, seed=1)
    if family == "xgboost":
        model = xgboost.XGBRegressor(early_stopping_rounds=2).fit(
            NUMBERS, Y, eval_set=[check], verbose=False
        )
    elif family == "lightgbm":
        booster = lightgbm.LGBMRegressor(verbose=-1, learning_rate=0.5, early_stopping_round=2)
        with warnings.catch_warnings(action="ignore"):
            model = booster.fit(NUMBERS, Y, eval_set=[check])
    else:
        model = cat(catboost.CatBoostRegressor, learning_rate=0.9, early_stopping_rounds=2)
        model.fit(NUMBERS, Y, eval_set=check)
    assert Explainer(model, NUMBERS, Y).null_distribution("a", n_draws=2).n_draws_ok == 2


@pytest.mark.parametrize("family", ["xgboost", "lightgbm"])
def test_a_raw_booster_needs_fit(family):
    def fit(X, y):
        if family == "xgboost":
            return xgboost.train(
                {"objective": "binary:logistic"}, xgboost.DMatrix(X, y, enable_categorical=True), 9
            )
        return lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, y), 9)

    booster = fit(X, DATA.yes)
    predict = booster.inplace_predict if family == "xgboost" else booster.predict
    assert_explains(Explainer(booster, X, engine="predict"), predict, X)
    with pytest.raises(TypeError, match=r"def fit\(X, y\)"):
        Explainer(booster, X, DATA.yes).null_distribution()
    assert "auc" in assert_refits(Explainer(booster, X, DATA.yes, fit=fit)).scores().score.tolist()


def test_native_catboost():
    model = catboost.CatBoost(
        {"loss_function": "Logloss", "iterations": 20, "verbose": 0, "allow_writing_files": False}
    )
    explainer = Explainer(model.fit(NUMBERS, Y > 0), NUMBERS, Y > 0)
    assert_explains(
        explainer, lambda d: model.predict(d, prediction_type="Probability")[:, 1], NUMBERS
    )
    assert_refits(explainer)


def test_a_classifier_without_probabilities_is_explained_by_its_scores():
    model = LinearSVC().fit(NUMBERS, Y > 0)
    assert_explains(Explainer(model, NUMBERS), model.decision_function, NUMBERS)


@pytest.mark.parametrize(
    "fit",
    [
        lambda d: smf.ols("y ~ a * flag + np.log(k + 7) + C(g)", d).fit(),
        lambda d: smf.wls("y ~ a + flag + I(k ** 2) + g", d, weights=d.flag + 1).fit(),
        lambda d: smf.logit("yes ~ a + flag + k + g", d).fit(disp=0),
        lambda d: smf.glm(
            "count ~ a + flag + Q('k') + g", d, family=sm.families.Poisson(), exposure=d.flag + 1
        ).fit(),
    ],
    ids=["ols", "wls", "logit", "glm"],
)
def test_statsmodels_formulas_carry_their_data(fit):
    result = fit(DATA.assign(a=DATA.a.mask(DATA.index == 3)))
    explainer = Explainer(result)
    assert_explains(explainer, result.predict, X.drop(index=3))
    assert_explains(Explainer(result, DATA), result.predict, X)
    assert assert_refits(explainer).coefficients().term.tolist() == result.params.index.tolist()
    raw = Explainer(result, response="raw").effects("flag")["flag"]
    if "a:flag" not in result.params:
        assert np.diff(curve(raw)).item() == pytest.approx(result.params.flag)


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pd.DataFrame.to_numpy])
@pytest.mark.parametrize("family", [sm.OLS, sm.GLM, sm.Logit])
def test_statsmodels_arrays_leave_the_constant_out(family, convert):
    features = convert(NUMBERS)
    model = family((Y > 0) * 1.0, sm.add_constant(features))
    result = model.fit(disp=0) if family is sm.Logit else model.fit()
    explainer = Explainer(result)
    assert_explains(explainer, lambda d: result.predict(sm.add_constant(d)), features)
    assert_refits(explainer, "a" if convert is pd.DataFrame.copy else 0)


@pytest.mark.parametrize("by_formula", [True, False])
def test_glmgam(by_formula):
    splines = {"smoother": BSplines(X[["a", "k"]], df=[6, 5], degree=[3, 3]), "alpha": [0.1, 0.1]}
    if by_formula:
        result, features = GLMGam.from_formula("y ~ flag + g", DATA, **splines).fit(), X
    else:
        result, features = (
            GLMGam(y, sm.add_constant(X[["flag"]]), **splines).fit(),
            X[["flag", "a", "k"]],
        )

    def predict(d):
        return result.predict(
            d if by_formula else sm.add_constant(d[["flag"]]), exog_smooth=d[["a", "k"]]
        )

    assert_explains(Explainer(result), predict, features)
    assert_refits(Explainer(result))


@pytest.mark.parametrize("binary", [False, True])
def test_pygam(binary):
    outcome = (Y + NUMBERS.c.sample(frac=1, random_state=0).to_numpy() > 0) if binary else Y
    terms = pygam.s(0, n_splines=6) + pygam.s(1, n_splines=6) + pygam.l(2)
    model = (pygam.LogisticGAM if binary else pygam.LinearGAM)(terms).fit(NUMBERS, outcome)
    explainer = Explainer(model, NUMBERS, outcome)
    assert_explains(explainer, model.predict_mu, NUMBERS)
    assert_refits(explainer)


def follow_up():
    rng = np.random.default_rng(0)
    event, censoring = rng.exponential(np.exp(-NUMBERS.a)), rng.exponential(2, len(NUMBERS))
    return Surv.from_arrays(event < censoring, np.minimum(event, censoring))


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomSurvivalForest(6, min_samples_leaf=10, random_state=0),
        ensemble.ExtraSurvivalTrees(6, min_samples_leaf=10, random_state=0),
        ensemble.GradientBoostingSurvivalAnalysis(n_estimators=15),
        make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis()),
    ],
    ids=["forest", "extra", "boosting", "cox"],
)
def test_scikit_survival(model):
    outcome = follow_up()
    explainer = Explainer(model.fit(NUMBERS, outcome), NUMBERS, outcome)
    times = explainer.effects("a").outputs
    assert_allclose(times, np.quantile(outcome["time"][outcome["event"]], [0.25, 0.5, 0.75]))
    for response in ("survival", "cumulative_hazard"):
        curves = getattr(model, f"predict_{response}_function")
        timed = Explainer(model, NUMBERS, response=response, times=times)
        assert_explains(timed, lambda d, curves=curves: [f(times) for f in curves(d)], NUMBERS)
    assert_explains(Explainer(model, NUMBERS, response="risk"), model.predict, NUMBERS)
    if hasattr(model, "bootstrap"):
        for response in ("survival", "cumulative_hazard", "risk"):
            assert_engines_agree(model, NUMBERS, response=response)
    risk = assert_refits(Explainer(model, NUMBERS, outcome, response="risk"))
    assert risk.scores().apparent.item() == pytest.approx(model.score(NUMBERS, outcome))
    assert len(assert_refits(explainer).statistics()) == 3
    with pytest.raises(ValueError, match="follow-up"):
        Explainer(model, NUMBERS, times=[1e6]).effects()


@pytest.mark.parametrize(
    ("fitter", "options"),
    [
        (lifelines.CoxPHFitter, {}),
        (lifelines.CoxPHFitter, {"formula": "a + b + I(c ** 2)", "strata": "site"}),
        (lifelines.CoxPHFitter, {"formula": "bs(a, df=3, degree=1) + b + c + site"}),
        (lifelines.WeibullAFTFitter, {"ancillary": "b"}),
        (lifelines.WeibullAFTFitter, {}),
        (lifelines.WeibullAFTFitter, {"formula": "a + b * c + site"}),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_lifelines(fitter, options):
    outcome, features = follow_up(), NUMBERS.assign(site=np.arange(len(NUMBERS)) % 2)
    frame = features.assign(days=outcome["time"], died=outcome["event"])
    model = fitter().fit(frame, "days", "died", **options)
    before, explainer = model.params_.copy(), Explainer(model, frame, times=[0.2, 1])
    assert_explains(
        explainer, lambda d: model.predict_survival_function(d, [0.2, 1])[d.index].T, features
    )
    assert_refits(explainer)
    assert np.diff(curve(Explainer(model, frame, response="risk").effects("a")["a"])).min() > 0
    assert model.params_.equals(before)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_torch_runs_in_eval_mode_without_gradients_and_is_restored(dtype):
    torch.manual_seed(0)
    layers = [
        torch.nn.Linear(3, 8),
        torch.nn.BatchNorm1d(8),
        torch.nn.Dropout(),
        torch.nn.Linear(8, 2),
    ]
    module = torch.nn.Sequential(*layers).to(dtype)
    layers[0].eval()
    module.register_forward_hook(lambda _, __, output: None if not output.requires_grad else 1 / 0)
    fx = Explainer(module, NUMBERS).effects()
    assert [layer.training for layer in layers] == [False, True, True, True]
    assert not layers[1].running_mean.any()
    with pytest.raises(RuntimeError):
        Explainer(module, NUMBERS[["a"]]).effects()
    assert module.training
    module.eval()
    with torch.no_grad():
        expected = Explainer(
            lambda d: module(torch.tensor(d.to_numpy(), dtype=dtype)), NUMBERS
        ).effects()
    assert_same_effects(fx, expected)


def test_torch_refits_through_fit():
    def fit(X, y):
        module = torch.nn.Linear(X.shape[1], 1, bias=False).double()
        solved = torch.linalg.lstsq(torch.tensor(X.to_numpy()), torch.tensor(y.to_numpy())[:, None])
        module.weight.data = solved.solution.T
        return module

    assert_refits(Explainer(fit(NUMBERS, Y), NUMBERS, Y, fit=fit))


def test_statsmodels_takes_its_whole_frame_with_a_transformed_outcome_and_gaps():
    frame = DATA.assign(g=DATA.g.mask(DATA.index == 5), w=1.0)
    result = smf.ols("np.exp(y / 3) ~ a + g", frame).fit()
    explainer = Explainer(result, frame, "y", sample_weight="w")
    found, expected = (
        e.effects(p_values=True).statistics() for e in (explainer, Explainer(result))
    )
    assert_allclose(found[["aled", "naled"]], expected[["aled", "naled"]])
    assert explainer.effects(by="flag")["a"].groups == (0, 1)


def test_a_glms_counts_are_its_weights():
    cells = DATA.value_counts(["k", "flag", "yes"]).reset_index(name="n")
    glm = {"formula": "yes ~ k + flag", "family": sm.families.Binomial()}
    counted, repeated = smf.glm(data=cells, freq_weights=cells.n, **glm), smf.glm(data=DATA, **glm)
    assert_same_effects(
        Explainer(counted.fit()).effects(), Explainer(repeated.fit()).effects(), 1e-7
    )


def test_statsmodels_refusals():
    with pytest.raises(ValueError, match=r"center\(x\)"):
        Explainer(smf.ols("y ~ I(a - a.mean())", DATA).fit())


def test_noise_is_free_of_monotone_constraints():
    model = lightgbm.LGBMRegressor(n_estimators=9, monotone_constraints=[1, 0, 0], verbose=-1)
    assert_refits(Explainer(model.fit(NUMBERS, Y), NUMBERS, Y))


@pytest.mark.filterwarnings("ignore")
def test_lifelines_with_a_spline_baseline_and_columns_outside_its_formula():
    rossi = lifelines.datasets.load_rossi()
    model = lifelines.CoxPHFitter(baseline_estimation_method="spline", n_baseline_knots=2)
    explainer = Explainer(model.fit(rossi, "week", "arrest", formula="age + prio"), rossi)
    assert list(explainer.effects()) == ["age", "prio"]
    assert (np.diff(explainer.effects()["prio"].values, axis=0) < 0).all()
    assert explainer.null_distribution("prio", method="noise", n_draws=2).n_draws_ok == 2


def test_a_frozen_estimator_is_not_taken_for_refitted():
    model = FrozenEstimator(LinearSVC().fit(NUMBERS, Y > 0))
    with pytest.raises(TypeError, match="cannot refit"):
        Explainer(model, NUMBERS, Y > 0).effects(bootstrap=10)
