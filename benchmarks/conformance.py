"""Every model of the supported libraries is right by its library's own answers, or is refused."""

import collections
import functools
import warnings

import catboost
import joblib
import lifelines
import lightgbm
import numpy as np
import pandas as pd
import pygam
import statsmodels.api as sm
import xgboost
from common import header, row
from scipy.special import softmax
from sklearn import ensemble, linear_model, svm, utils
from sksurv import ensemble as survival_ensemble
from sksurv import linear_model as survival_linear
from sksurv import meta as survival_meta
from sksurv import svm as survival_svm
from sksurv import tree as survival_tree
from sksurv.util import Surv
from statsmodels.discrete import conditional_models, truncated_model
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

from alekit import Explainer

_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.uniform(0.1, 2, (240, 3)), columns=[*"abc"])
_mean = X.a - X.b / 2
_noisy = _mean + _rng.normal(size=len(X)) / 2
_time, _end = _rng.exponential(np.exp(-_mean)), _rng.exponential(3, len(X))
Y = {
    "amount": np.exp(_noisy),
    "count": pd.Series(_rng.poisson(np.exp(_mean) * _rng.gamma(3, 0.5, len(X)))),
    "share": 1 / (1 + np.exp(-_noisy)),
    "01": (_noisy > 0.5) * 1,
    "bool": _noisy > 0.5,
    "text": (_noisy > 0.5).map({True: "good", False: "poor"}),
    "012": pd.qcut(_noisy, 3, labels=False),
    "spaced": pd.qcut(_noisy, 3, labels=[10, 1, 3]).astype(int),
    "texts": pd.qcut(_noisy, 3, labels=["low", "mid", "high"]).astype(str),
    "labels": np.column_stack([_noisy > 0.5, X.c > 1]) * 1,
    "two": np.column_stack([_noisy, X.c]),
    "survival": Surv.from_arrays(_time < _end, np.minimum(_time, _end)),
}
SITE = np.arange(len(X)) % 24
TIMES = [0.8, 0.2]
CLASSES = ("bool", "text", "spaced", "texts", "labels")
_OPTIONS = {"n_estimators": 12, "voting": "soft", "n_components": 1, "min_samples": 50}
# Each case is its name, and a function that returns: model, X, y, settings, oracle.


def _estimator(make, outcome, oracle=None, **settings):
    model = make()
    data = X[["a"]] if "Isotonic" in type(model).__name__ else X
    model.fit(data, Y[outcome])
    method = next(m for m in ("predict_proba", "decision_function", "predict") if hasattr(model, m))
    oracle = functools.partial(oracle, model) if oracle else getattr(model, method)
    return model, data, Y[outcome], settings, oracle


def _with_parts(cls):
    classifies = "Classifier" in cls.__name__
    part = linear_model.LogisticRegression if classifies else linear_model.Ridge
    needed = {"estimator": part(), "estimators": [("first", part()), ("second", part(tol=0.01))]}
    names = cls._get_param_names()
    options = {k: v for k, v in needed.items() if k in names and "Ada" not in cls.__name__}
    options |= {k: v for k, v in _OPTIONS.items() if k in names}
    return cls(**options)


def of_sklearn():
    for name, cls in utils.all_estimators(["regressor", "classifier"]):
        classifies = (name, cls) in _classifiers()
        for outcome in CLASSES if classifies else ("amount", "two"):
            yield f"{name} {outcome}", (_estimator, functools.partial(_with_parts, cls), outcome)
    for cls, options, outcomes in (
        (svm.SVC, {"decision_function_shape": "ovo"}, ("text", "texts")),
        (svm.SVC, {"probability": True, "random_state": 0}, ("text", "texts")),
        (linear_model.SGDClassifier, {"loss": "modified_huber"}, ("text", "texts")),
        (ensemble.GradientBoostingClassifier, {"loss": "exponential"}, ("text",)),
        (ensemble.HistGradientBoostingRegressor, {"loss": "gamma"}, ("amount",)),
        (linear_model.TweedieRegressor, {"power": 1.5}, ("count",)),
    ):
        for outcome in outcomes:
            make = functools.partial(cls, **options)
            yield f"{cls.__name__} {options} {outcome}", (_estimator, make, outcome)


@functools.cache
def _classifiers():
    return utils.all_estimators("classifier")


def _logistic_loss(y, margins):
    p = 1 / (1 + np.exp(-margins))
    return p - y, p * (1 - p)


def of_boosters():
    def margins(model, d):
        return model.predict(d, output_margin=True)

    def cases(cls, key, by_outcome, oracle=None, **fixed):
        for outcome, values in by_outcome.items():
            for value in values:
                make = functools.partial(cls, n_estimators=12, **{key: value}, **fixed)
                name = f"{cls.__name__} {getattr(value, '__name__', value)} {outcome}"
                yield name, (_estimator, make, outcome, oracle)

    amounts = ["reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:gamma"]
    amounts += ["reg:absoluteerror", "reg:tweedie", "count:poisson", "survival:cox"]
    regressor, classifier = xgboost.XGBRegressor, xgboost.XGBClassifier
    yield from cases(regressor, "objective", {"amount": amounts, "share": ["reg:logistic"]})
    yield from cases(regressor, "booster", {"two": ["gbtree"], "amount": ["dart", "gblinear"]})
    yield from cases(regressor, "multi_strategy", {"two": ["multi_output_tree"]})
    kinds = {"01": ["binary:logistic", _logistic_loss], "labels": ["binary:logistic"]}
    yield from cases(classifier, "objective", kinds | {"012": ["multi:softprob", "multi:softmax"]})
    yield from cases(classifier, "objective", {"01": ["binary:logitraw", "binary:hinge"]}, margins)

    amounts = ["l2", "l1", "huber", "fair", "poisson", "quantile", "mape", "gamma", "tweedie"]
    regressor, classifier = lightgbm.LGBMRegressor, lightgbm.LGBMClassifier
    kinds = {"amount": amounts, "share": ["cross_entropy", "cross_entropy_lambda"]}
    yield from cases(regressor, "objective", kinds, verbose=-1)
    yield from cases(regressor, "boosting_type", {"amount": ["dart", "goss"]}, verbose=-1)
    yield from cases(regressor, "reg_sqrt", {"amount": [True]}, verbose=-1)
    yield from cases(regressor, "linear_tree", {"amount": [True]}, verbose=-1)
    kinds = {"text": ["binary", _logistic_loss], "bool": ["binary"], "spaced": ["multiclass"]}
    yield from cases(classifier, "objective", kinds | {"texts": ["multiclassova"]}, verbose=-1)
    yield from cases(classifier, "sigmoid", {"text": [2.0]}, verbose=-1)

    quiet = {"verbose": 0, "allow_writing_files": False}
    amounts = ["RMSE", "MAE", "Quantile", "Poisson", "Tweedie:variance_power=1.5"]
    kinds = {"amount": [*amounts, "RMSEWithUncertainty"], "two": ["MultiRMSE"]}
    yield from cases(catboost.CatBoostRegressor, "loss_function", kinds, **quiet)
    kinds = {"text": ["Logloss"], "bool": ["Logloss"], "labels": ["MultiLogloss"]}
    kinds |= {"spaced": ["MultiClass"], "texts": ["MultiClassOneVsAll"]}
    yield from cases(catboost.CatBoostClassifier, "loss_function", kinds, **quiet)


def of_pygam():
    for name, outcome in (
        ("LinearGAM", "amount"),
        ("GammaGAM", "amount"),
        ("InvGaussGAM", "amount"),
        ("ExpectileGAM", "amount"),
        ("PoissonGAM", "count"),
        ("LogisticGAM", "01"),
    ):
        make = functools.partial(getattr(pygam, name), n_splines=5)
        yield name, (_gam, make, outcome)


def _gam(make, outcome):
    model = make().fit(X, np.asarray(Y[outcome]))
    return model, X, Y[outcome], {}, model.predict_mu


def _formula(cls, outcome, options, oracle=None, formula="y ~ a + b"):
    data = X.assign(y=Y[outcome], site=SITE, rest=Y["count"][::-1].to_numpy() + 1)
    result = cls.from_formula(formula, data=data, **options).fit()

    def predict(d):
        found = np.asarray(result.predict(d))
        return oracle(found) if oracle else found

    return result, X[["a", "b"]], None, {}, predict


def _arrays(make, outcome):
    rows = Y[outcome] > 0 if "Truncated" in str(make) else slice(None)
    result = make(Y[outcome][rows], sm.add_constant(X)[rows]).fit()
    return (
        result,
        X[rows],
        None,
        {},
        lambda d: result.predict(sm.add_constant(d, has_constant="add")),
    )


def of_statsmodels():
    families, links = sm.families, sm.families.links
    by_site = {"groups": "site"}
    for cls, outcomes, options, *rest in (
        (sm.OLS, ["amount"], {}),
        (sm.WLS, ["amount"], {"weights": X.c}),
        (sm.GLS, ["amount"], {"sigma": X.c.to_numpy()}),
        (sm.RLM, ["amount"], {"M": sm.robust.norms.TukeyBiweight()}),
        (sm.QuantReg, ["amount"], {}),
        (sm.GLM, ["amount"], {"family": families.Gamma()}),
        (sm.GLM, ["amount"], {"family": families.InverseGaussian(links.Log())}),
        (sm.GLM, ["count"], {"family": families.Poisson(), "exposure": X.c}),
        (sm.GLM, ["count"], {"family": families.NegativeBinomial(alpha=0.5), "offset": X.c}),
        (sm.GLM, ["count"], {"family": families.Tweedie(var_power=1.5)}),
        (sm.GLM, ["01", "share"], {"family": families.Binomial(links.CLogLog())}),
        (sm.GLM, ["bool", "text"], {"family": families.Binomial()}, lambda p: 1 - p),
        (sm.GLM, ["count"], {"family": families.Binomial()}, None, "y + rest ~ a + b"),
        (sm.GEE, ["amount"], by_site | {"cov_struct": sm.cov_struct.Exchangeable()}),
        (sm.GEE, ["count"], by_site | {"family": families.Poisson(), "exposure": X.c}),
        (sm.GEE, ["01"], by_site | {"family": families.Binomial()}),
        (sm.MixedLM, ["amount"], by_site),
        (sm.MixedLM, ["amount"], by_site | {"re_formula": "~a"}),
        (sm.Logit, ["01"], {}),
        (sm.Probit, ["01"], {}),
        (sm.MNLogit, ["012", "spaced"], {}),
        (OrderedModel, ["012", "spaced"], {"distr": "logit"}),
        (BetaModel, ["share"], {}),
        (sm.Poisson, ["count"], {"exposure": X.c}),
        (sm.NegativeBinomial, ["count"], {"loglike_method": "nb1"}),
        (sm.NegativeBinomialP, ["count"], {"p": 1}),
        (sm.GeneralizedPoisson, ["count"], {}),
        (sm.OrdinalGEE, ["012"], by_site, None, "y ~ 0 + a + b"),
        (sm.NominalGEE, ["012"], by_site),
        (sm.PHReg, ["amount"], {}),
        (sm.RecursiveLS, ["amount"], {}),
        (conditional_models.ConditionalLogit, ["01"], by_site, None, "y ~ 0 + a + b"),
        (conditional_models.ConditionalPoisson, ["count"], by_site, None, "y ~ 0 + a + b"),
        (
            conditional_models.ConditionalMNLogit,
            ["012"],
            {"groups": np.arange(240) % 80},
            None,
            "y ~ 0 + a",
        ),
    ):
        for outcome in outcomes:
            said = [type(options["family"]).__name__] if "family" in options else options
            name = f"{cls.__name__} {' '.join(said)} {outcome}"
            yield name, (_formula, cls, outcome, options, *rest)
    for make, outcome in (
        (sm.MNLogit, "texts"),
        (sm.Logit, "bool"),
        (sm.GLSAR, "amount"),
        (sm.ZeroInflatedPoisson, "count"),
        (sm.ZeroInflatedGeneralizedPoisson, "count"),
        (sm.ZeroInflatedNegativeBinomialP, "count"),
        (functools.partial(sm.ZeroInflatedPoisson, exog_infl=X[["c"]]), "count"),
        (functools.partial(sm.HurdleCountModel, dist="negbin"), "count"),
        (truncated_model.TruncatedLFPoisson, "count"),
        (truncated_model.TruncatedLFNegativeBinomialP, "count"),
        (truncated_model.TruncatedLFGeneralizedPoisson, "count"),
    ):
        cls, options = getattr(make, "func", make), getattr(make, "keywords", {})
        yield f"{cls.__name__} on arrays {' '.join(options)} {outcome}", (_arrays, make, outcome)
    yield "GLMGam", (_smooth,)


def _smooth():
    splines = BSplines(X[["b"]], df=[5], degree=[3])
    result = GLMGam.from_formula("y ~ a", X.assign(y=Y["amount"]), smoother=splines).fit()
    return result, X[["a", "b"]], None, {}, lambda d: result.predict(d, d[["b"]].to_numpy())


def _lifelines(make, method="fit", **options):
    data = X.assign(time=Y["survival"]["time"], event=Y["survival"]["event"])
    data = data.assign(site=SITE % 2) if "strata" in options else data
    model = getattr(make(), method)(data, "time", "event", **options)

    def predict(d):
        return model.predict_survival_function(d, times=sorted(TIMES)).loc[TIMES, d.index].T

    return model, data, None, {"times": TIMES}, predict


def _sksurv(make):
    model = make().fit(X, Y["survival"])
    try:
        model.predict_survival_function(X[:1])
    except (AttributeError, ValueError, NotImplementedError):
        return model, X, Y["survival"], {}, model.predict

    def predict(d):
        return [curve(TIMES) for curve in model.predict_survival_function(d)]

    return model, X, Y["survival"], {"times": TIMES}, predict


def _concordance(model, X, y):
    return model.score(X, y)


def of_survival():
    partial, cox = functools.partial, lifelines.CoxPHFitter
    regressors = {"regressors": {"beta_": "a + b - 1", "gamma0_": "1", "gamma1_": "1"}}
    for name, make, options in (
        ("Cox", cox, {}),
        ("Cox, stratified", cox, {"strata": "site"}),
        ("Cox, penalised", partial(cox, penalizer=0.1, l1_ratio=0.5), {}),
        ("Cox, spline", partial(cox, "spline", n_baseline_knots=3), {}),
        ("Cox, piecewise", partial(cox, "piecewise", breakpoints=[0.5]), {}),
        ("WeibullAFT", lifelines.WeibullAFTFitter, {"ancillary": True}),
        ("WeibullAFT, left-censored", lifelines.WeibullAFTFitter, {"method": "fit_left_censoring"}),
        ("LogNormalAFT", lifelines.LogNormalAFTFitter, {}),
        ("LogLogisticAFT", lifelines.LogLogisticAFTFitter, {}),
        (
            "GeneralizedGamma",
            partial(lifelines.GeneralizedGammaRegressionFitter, penalizer=0.1),
            {},
        ),
        (
            "PiecewiseExponential",
            partial(lifelines.PiecewiseExponentialRegressionFitter, [0.5]),
            {},
        ),
        ("CRCSpline", partial(lifelines.CRCSplineFitter, 2), regressors),
        ("AalenAdditive", lifelines.AalenAdditiveFitter, {}),
    ):
        yield f"lifelines {name}", (partial(_lifelines, **options), make)
    modules = survival_linear, survival_ensemble, survival_tree, survival_svm, survival_meta
    makers = {n: c for m in modules for n, c in vars(m).items() if hasattr(c, "fit")}
    boosting, forest = makers["GradientBoostingSurvivalAnalysis"], makers["RandomSurvivalForest"]
    makers |= {
        "boosting, squared loss": partial(boosting, loss="squared"),
        "forest, low memory": partial(forest, low_memory=True),
        "Coxnet with a baseline": partial(
            makers["CoxnetSurvivalAnalysis"], fit_baseline_model=True
        ),
        "SVM, regression": partial(makers["FastSurvivalSVM"], rank_ratio=0.0),
    }
    parts = [(str(alpha), makers["CoxPHSurvivalAnalysis"](alpha)) for alpha in (0.1, 1, 10)]
    del makers["MeanEstimator"], makers["EnsembleSelectionRegressor"]  # they are no survival models
    makers["Stacking"] = partial(makers["Stacking"], parts[1][1], parts, probabilities=False)
    makers["EnsembleSelection"] = partial(
        makers["EnsembleSelection"], parts, scorer=_concordance, n_estimators=2, min_score=0, cv=2
    )
    makers["FastKernelSurvivalSVM"] = partial(makers["FastKernelSurvivalSVM"], kernel="linear")
    for name, make in makers.items():
        few = {"n_estimators": 12} if "n_estimators" in str(getattr(make, "__doc__", "")) else {}
        few |= {"pairs": "next"} if name.startswith(("Minlip", "Hinge")) else {}
        yield f"sksurv {name}", (_sksurv, partial(make, **few))


FAMILIES = {
    "scikit-learn": of_sklearn,
    "XGBoost, LightGBM and CatBoost": of_boosters,
    "statsmodels": of_statsmodels,
    "pyGAM": of_pygam,
    "lifelines and scikit-survival": of_survival,
}


def outcome_of(case):
    """Return "right", "refused", or "unfit" if the library itself rejects the case. Else raise."""
    with warnings.catch_warnings(action="ignore"):
        try:
            model, data, y, settings, oracle = case[0](*case[1:])
        except Exception:
            return "unfit"
        data = None if hasattr(model, "params") and y is None else data
        try:
            explainer = Explainer(model, data, y, n_bins=4, n_jobs=1, **settings)
            fx = explainer.effects("a")
        except (TypeError, ValueError) as error:
            if not any(advice in str(error) for advice in ("lambda X", "Calibrated", "row alone")):
                raise
            return "refused"
        _compare(fx["a"], explainer._features().source.at_hand.table.native, oracle, model)
        explainer.check_model()
        if explainer._predictor.response == "proba":
            _compare_raw(explainer, Explainer(model, data, y, response="raw"))
    return "right"


def _compare(effect, data, oracle, model):
    expected = Explainer(oracle, data, n_bins=4).effects("a")["a"].values
    labels = getattr(model, "classes_", None)
    assert (
        labels is None or not len(labels) or [*labels][-len(effect.outputs) :] == [*effect.outputs]
    )
    np.testing.assert_allclose(effect.values, expected[:, -len(effect.outputs) :], atol=1e-5)


def _compare_raw(plain, raw):
    """The raw score must be what its label says."""
    rows = plain._features().source.at_hand
    p, found, name = plain._predictor(rows), raw._predictor(rows), raw._predictor.scale.name
    if name == "multinomial logit":
        np.testing.assert_allclose(softmax(found, 1), p, atol=1e-5)
    elif name == "log odds":
        np.testing.assert_allclose(1 / (1 + np.exp(-found)), p, atol=0.006)
    else:
        assert name in ("probit", "complementary log-log")


def _attempt(name, case):
    try:
        return name, outcome_of(case)
    except Exception as error:
        return name, f"wrong: {type(error).__name__}: {error}"


def main():
    header("library", "cases", "right", "refused", "wrong")
    notes = []
    for family, cases in FAMILIES.items():
        found = joblib.Parallel(-1)(joblib.delayed(_attempt)(*case) for case in cases())
        counts = collections.Counter(outcome.split(":")[0] for _, outcome in found)
        kinds = [counts[kind] for kind in ("right", "refused", "wrong")]
        row(family, sum(kinds), *kinds)
        notes += [f"{name}: {outcome}" for name, outcome in found if outcome != "right"]
    print("", *notes, sep="\n")
