"""A refit is the user's fit on other rows."""

import subprocess
import sys
import time

import catboost
import lifelines
import lightgbm
import numpy as np
import pandas as pd
import psutil
import pytest
import sklearn
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from helpers import by_term, mixed, numbers, real_table
from pandas.testing import assert_frame_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LassoCV, LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from alekit import Explainer
from alekit._models.estimators import Estimator
from alekit._refits import workers

X, Y = numbers(300)


@pytest.fixture
def refits(monkeypatch):
    found, original = [], Estimator.refit

    def recorded(self, training):
        refit = original(self, training)
        found.extend([] if training.control else [(refit.final, training)])
        return refit

    monkeypatch.setattr(Estimator, "refit", recorded)
    return found


def assert_surrounds(fx, name="a"):
    found = by_term(fx).loc[name]
    assert found.aled_low < found.aled < found.aled_high
    assert not fx._result.about.bootstrap.failures


@pytest.mark.filterwarnings("ignore")
def test_lightgbm_refits_run_the_rounds_that_early_stopping_chose(refits):
    model = lightgbm.LGBMRegressor(
        num_iterations=300, learning_rate=0.5, early_stopping=3, verbose=-1
    )
    model.fit(X, Y, eval_set=[numbers(200, seed=1)])
    Explainer(model, X, Y, n_jobs=1).effects("a", bootstrap=2)
    assert {refit.booster_.current_iteration() for refit, _ in refits} == {model.best_iteration_}


def test_catboost_refits_keep_the_defaults_of_the_rounds_that_were_asked_for():
    model = catboost.CatBoostClassifier(verbose=0, allow_writing_files=False, learning_rate=0.3)
    held_out = numbers(100, seed=1)
    model.fit(X, Y > 0, eval_set=(held_out[0], held_out[1] > 0), early_stopping_rounds=3)
    assert model.tree_count_ < 200
    assert len(Explainer(model, X, Y > 0).check_model()) == 7


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBRegressor(n_estimators=5, subsample=0.5, seed=3, nthread=2),
        lightgbm.LGBMRegressor(
            n_estimators=5, extra_trees=True, random_seed=3, nthreads=2, verbose=-1
        ),
        LassoCV(cv=KFold(3, shuffle=True)),
    ],
)
def test_aliases_are_reseeded_and_limited(model, refits):
    explainer = Explainer(model.fit(X, Y), X, Y, n_jobs=1)
    assert_frame_equal(*(explainer.effects("a", bootstrap=3).table() for _ in range(2)))
    for refit, training in refits:
        params = refit.get_params()
        seed = (
            params["cv"].random_state
            if "cv" in params
            else params.get("seed", params.get("random_seed"))
        )
        assert (seed, params.get("nthread", params.get("nthreads", 1))) == (training.seed, 1)


def test_early_stopping_sees_no_copies_and_stays_on(refits):
    X, _ = numbers(10_100, 3)
    y = X.a + 3 * np.random.default_rng(1).normal(size=len(X))
    model = HistGradientBoostingRegressor(random_state=0).fit(X, y)
    Explainer(model, X, y, n_jobs=1).effects("a", bootstrap=3)
    assert model.n_iter_ < 80
    assert max(refit.n_iter_ for refit, _ in refits) < 1.6 * model.n_iter_


def test_an_inner_split_gets_no_copies(refits):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(120, 60))).add_prefix("x").assign(a=X.a)
    y = 0.3 * wide.a + wide.mean(axis=1) * 4 + rng.normal(size=120)
    model = RidgeCV(np.logspace(-1, 4, 20)).fit(wide, y)
    assert_surrounds(Explainer(model, wide, y, n_jobs=1).effects("a", bootstrap=40))
    assert np.median([refit.alpha_ for refit, _ in refits]) > model.alpha_ / 2
    labels = X.a + 3 * rng.normal(size=len(X)) > 0
    model = CalibratedClassifierCV(RandomForestClassifier(5, random_state=0), cv=2).fit(X, labels)
    assert_surrounds(Explainer(model, X, labels, n_jobs=1).effects("a", bootstrap=20))
    assert all(len({*training.rows}) == len(training.rows) for _, training in refits)


def test_halves_give_the_width_that_copies_give():
    def width(model):
        found = Explainer(model.fit(X, Y), X, Y, n_jobs=1).effects("a", bootstrap=200)
        return np.ptp(found.coefficients().set_index("term").loc["a", ["low", "high"]])

    assert width(RidgeCV([1e-6])) == pytest.approx(width(Ridge(1e-6)), rel=0.2)


def only_a(table):
    return table[["a"]]


@pytest.mark.parametrize("routing", [False, True])
def test_workers_and_dask_get_scikit_learns_configuration(routing, monkeypatch):
    import dask.dataframe as dd

    monkeypatch.setattr(workers, "_SECONDS_WORTH_WORKERS", 0)
    weights = 1 + X.index.to_numpy() % 3
    with sklearn.config_context(transform_output="pandas", enable_metadata_routing=routing):
        model = make_pipeline(StandardScaler(), FunctionTransformer(only_a), Ridge())
        if routing:
            (
                model[0].set_fit_request(sample_weight=False),
                model[-1].set_fit_request(sample_weight=True),
            )
        model.fit(X, Y, **{"sample_weight" if routing else "ridge__sample_weight": weights})
        one, two = (
            Explainer(model, X, Y, sample_weight=weights, n_jobs=n).effects("a", bootstrap=4)
            for n in (1, 2)
        )
        assert_frame_equal(one.table(), two.table())
        spread, local = (Explainer(model, d).effects("a") for d in (dd.from_pandas(X, 3), X))
        assert_frame_equal(spread.table(), local.table())


def test_fit_can_look_rows_up_by_their_labels():
    data = X.set_axis(np.random.default_rng(0).permutation(len(X)))
    offset = 5 * data.a
    y = offset + data.b + Y.to_numpy() / 10

    def fit(X, y):
        return LinearRegression().fit(X, y - offset.loc[X.index])

    assert_surrounds(Explainer(fit(data, y), data, y, fit=fit, n_jobs=1).effects(bootstrap=30))


def test_the_noise_column_gets_past_settings_with_an_entry_per_column():
    data, y = mixed()
    data["g"] = data.g.cat.codes
    for model in (
        catboost.CatBoostRegressor(
            5, monotone_constraints=[1, 0, 0, 0], verbose=0, allow_writing_files=False
        ),
        HistGradientBoostingRegressor(max_iter=9, categorical_features=[False] * 3 + [True]),
    ):
        explainer = Explainer(model.fit(data, y), data, y, n_jobs=1)
        assert explainer.null_distribution(method="noise", n_draws=3).n_draws_ok == 3


@pytest.mark.filterwarnings("ignore")
def test_a_cox_model_that_needed_small_steps_gets_them_in_its_refits():
    data = real_table("survival", "pbc").assign(died=lambda d: d.status == 2)
    data = data[["time", "died", "age", "albumin", "bili", "protime", "edema"]].dropna()
    model = lifelines.CoxPHFitter().fit(data, "time", "died", fit_options={"step_size": 0.5})
    fx = Explainer(model, data, response="risk", n_jobs=1).effects("bili", bootstrap=30)
    found = fx.coefficients().set_index("term")
    assert ((found.high - found.low) / (2 * 1.96 * model.standard_errors_)).between(0.6, 2.2).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["gee", "mixed"])
def test_grouped_models_refit_by_cluster(kind):
    rng, site = np.random.default_rng(5), np.arange(300) % 30
    data = X.assign(site=site, u=rng.normal(size=30)[site])
    data["y"] = data.a + data.u + rng.normal(size=30)[site] + rng.normal(size=300)
    if kind == "gee":
        model = smf.gee("y ~ a + u", "site", data, cov_struct=sm.cov_struct.Exchangeable()).fit()
    else:
        model = smf.mixedlm("y ~ a + u", data, groups="site").fit()
    found = Explainer(model, n_jobs=1).effects("u", bootstrap=80).coefficients().set_index("term")
    ratios = ((found.high - found.low) / (2 * 1.96 * model.bse))[["a", "u"]]
    assert ratios.between(0.75, 1.35).all(), ratios.tolist()


def test_an_errors_example_fits_the_model():
    model = smf.ols("y ~ a", X.assign(y=Y)).fit_regularized(alpha=0.1)
    with pytest.raises(TypeError, match=r"return sm\.OLS\(") as raised:
        Explainer(model).effects(bootstrap=9)
    assert "lightgbm" not in str(raised.value)


def test_held_out_rows_get_the_intervals_and_nulls_of_the_training_rows():
    train, (X_new, y_new) = numbers(100), numbers(3_000, seed=1)
    explainer = Explainer(Ridge().fit(*train), X_new, y_new, train=train, n_jobs=1)
    fx, own = explainer.effects(bootstrap=30), Explainer(Ridge().fit(*train), *train, n_jobs=1)
    assert fx["a"].counts.sum() == 3_000
    assert_surrounds(fx)
    assert_frame_equal(fx.coefficients(), own.effects(bootstrap=30).coefficients())
    for method in ("conditional", "noise"):
        null = explainer.null_distribution(["a", "d"], method=method, n_draws=19)
        found = by_term(explainer.effects(["a", "d"], p_values=null)).aled_p
        assert found.a < 0.01 < found.d
    with pytest.raises(ValueError, match="own training data"):
        Explainer(Ridge().fit(*train), X_new, train=(X, Y)).effects(bootstrap=5)


def test_held_out_rows_of_a_model_with_exposure():
    data = X.assign(years=np.exp(X.d / 3), y=np.random.default_rng(0).poisson(np.exp(X.a / 2)))
    first, rest = data[:200], data[200:]
    model = smf.glm("y ~ a + b", first, family=sm.families.Poisson(), exposure=first.years).fit()
    explainer = Explainer(model, rest, "y", exposure="years", train=(first, "y"), n_jobs=1)
    assert_surrounds(explainer.effects(bootstrap=20))
    with pytest.raises(ValueError, match="need their cluster"):
        Explainer(model, rest, "y", cluster=rest.index, train=(first, "y"))


KILLED = """
import os, sys, time, alekit
from sklearn.linear_model import Ridge
from alekit._support.files import atomic_write
X = alekit.datasets.load_airquality().dropna()
y, folder = X.pop("Ozone"), sys.argv[1]

def fit(X, y):
    open(f"{folder}/{os.getpid()}.pid", "w").close()
    time.sleep(0.1)
    return Ridge().fit(X, y)

with atomic_write(f"{folder}/result.alekit"):
    alekit.Explainer(fit(X, y), X, y, fit=fit, n_jobs=2).effects(bootstrap=5_000)
"""


def test_a_killed_parent_leaves_no_workers_and_no_drafts_pile_up(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", KILLED, tmp_path], stderr=subprocess.DEVNULL
    ) as run:
        while len(pids := {int(path.stem) for path in tmp_path.glob("*.pid")} - {run.pid}) < 2:
            assert run.poll() is None
            time.sleep(0.1)
        children = [psutil.Process(pid) for pid in pids]
        run.kill()
    _, alive = psutil.wait_procs(children, 2)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert len([*tmp_path.glob(".*")]) == 1
    Explainer(lambda d: d.a, X).effects().save(tmp_path / "result.alekit")
    assert not [*tmp_path.glob(".*")]


@pytest.mark.filterwarnings("ignore")
def test_a_models_own_row_data_follow_its_rows_into_another_order():
    sleep = real_table("lme4", "sleepstudy").assign(w=lambda d: 1 + d.Days)
    for model in (
        smf.mixedlm("Reaction ~ Days", sleep, groups="Subject").fit(),
        smf.wls("Reaction ~ Days", sleep, weights=sleep.w).fit(),
    ):
        shuffled = Explainer(model, sleep.sort_values("Days"), "Reaction")
        assert len(shuffled.check_model()) == 7
        found, own = (by_term(e.effects(p_values=True)) for e in (shuffled, Explainer(model)))
        assert np.log(found.aled_p.Days) == pytest.approx(np.log(own.aled_p.Days), rel=0.05)
    model = smf.gee("Reaction ~ Days", "Subject", sleep[:90]).fit()
    with pytest.raises(ValueError, match="Pass cluster="):
        Explainer(model, sleep[90:], "Reaction").effects(p_values=True)


def test_new_rows_of_a_transformed_outcome_get_p_values():
    data = X.assign(y=np.exp(5 + Y / 3))
    model, new = smf.ols("np.log(y) ~ a + c", data[:150]).fit(), data[150:]
    assert by_term(Explainer(model, new, np.log(new.y)).effects(p_values=True)).aled_p.a < 1e-4
    with pytest.raises(ValueError, match="scale that the model predicts"):
        Explainer(model, new, new.y).effects(p_values=True)
