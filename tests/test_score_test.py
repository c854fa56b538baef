"""`p_values=True`, against the models' own tests and against truths that are known."""

import calibration
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import truths
from helpers import by_term, mixed, numbers, real_table
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import alekit
from alekit import Explainer
from alekit._controls.span import Extended, Span


def p_values(explainer, *features, **settings):
    return by_term(explainer.effects(*features, p_values=True, **settings)).aled_p


def test_temperature_matters_for_ozone():
    X = alekit.datasets.load_airquality().dropna(subset="Ozone")
    y = X.pop("Ozone")
    found = p_values(Explainer(RandomForestRegressor(50, random_state=0).fit(X, y), X, y))
    assert max(found.Temp, found.Wind) < 0.01


def test_hypertension_matters_for_birth_weight_and_separated_refits_are_failures():
    formula = "low ~ age + lwt + C(race) + smoke + ptl + ht + ui + ftv"
    model = smf.logit(formula, real_table("MASS", "birthwt")).fit(disp=0)
    fx = Explainer(model, response="raw", n_jobs=1).effects(p_values=True, bootstrap=100)
    assert 1 / 3 < by_term(fx).aled_p.ht / model.pvalues.ht < 3
    assert np.abs(fx.table()[["low", "high"]]).max(axis=None) < 10


def test_counts_are_tested_against_their_exposure():
    ships = real_table("MASS", "ships").query("service > 0")
    formula, family = "incidents ~ type + C(year) + C(period)", sm.families.Poisson()
    model = smf.glm(formula, ships, family=family, exposure=ships.service).fit()
    assert p_values(Explainer(model)).year < 0.05


def test_a_models_frequency_weights_are_counts():
    cells = real_table("datasets", "Titanic").assign(lived=lambda d: (d.Survived == "Yes") * 1)
    glm = {"formula": "lived ~ Class + Sex + Age", "family": sm.families.Binomial()}
    found = p_values(Explainer(smf.glm(data=cells, freq_weights=cells.Freq, **glm).fit()))
    people = cells.loc[cells.index.repeat(cells.Freq)].reset_index(drop=True)
    assert found.Sex < 1e-10
    assert_allclose(found, p_values(Explainer(smf.glm(data=people, **glm).fit())), rtol=0.05)


def test_the_verdict_on_a_cox_model_follows_no_seed():
    columns = ["time", "died", "age", "albumin", "bili", "protime", "edema"]
    data = real_table("survival", "pbc").assign(died=lambda d: d.status == 2)[columns].dropna()
    explainer = Explainer(CoxPHFitter().fit(data, "time", "died"), data)
    found = {p for rng in range(3) for p in p_values(explainer, "albumin", rng=rng)}
    assert len(found) == 1
    assert found.pop() < 0.01


@pytest.mark.parametrize("trap", truths.TRAPS)
def test_a_useless_feature_in_a_trap(trap):
    assert sum(calibration.in_trap(seed, trap) <= 0.05 for seed in range(20)) <= 4


def test_seven_kinds_of_useless_feature():
    found = np.array([calibration.of_seven_kinds(seed, seed % 2) for seed in range(30)]) <= 0.05
    assert found.mean() <= 0.08
    assert found.sum(0).max() <= 5


@pytest.mark.parametrize("of_pair", [False, True])
@pytest.mark.parametrize("family", calibration.SLOPES)
def test_power_is_near_that_of_the_models_own_test(family, of_pair):
    runs = [calibration.against_wald(seed, family, of_pair, shared=0) for seed in range(12)]
    wald, ours = np.median(-np.log(runs), axis=0)
    assert 0.6 * wald < ours < 1.3 * wald


def test_features_that_add_up_make_no_pair_and_no_groups():
    found = np.array([calibration.without_interaction(seed, 0.8, 300) for seed in range(20)])
    assert (found <= 0.05).sum() <= 5


def test_pairs_and_groups_that_interact_are_found():
    X, y = mixed(600)
    explainer = Explainer(truths.booster().fit(X, y), X, y)
    pairs = by_term(explainer.interactions(p_values=True)).aled_p_holm
    assert {*pairs.index[pairs < 0.01]} == {"a:flag", "a:g"}
    groups = explainer.effects(["a", "k"], by="flag", p_values=True).statistics()
    differ = groups.groupby("term").groups_p.first()
    assert differ.a < 1e-10 < 0.01 < differ.k
    assert (groups.aled_p < 1e-10).all()


def test_a_function_is_tested_on_new_rows_and_is_never_refitted():
    X, y = numbers(400, seed=3)
    explainer = Explainer(lambda d: d.a + np.sin(d.c) + d.d, X, y, fit=lambda *_: 1 / 0)
    found = p_values(explainer)
    assert max(found.a, found.c) < 1e-6
    assert found.d > 0.05
    assert found.b == 1


def test_a_curve_that_runs_against_the_data_is_not_significant():
    X, y = numbers(400)
    fx = Explainer(lambda d: -d.a, X, y).effects("a", p_values=True)
    assert by_term(fx).aled_p.a > 0.9
    assert fx._result.about.testing.missed == ("a",)


def test_each_class_has_its_own_test():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 3)), columns=[*"abu"])
    # Whether a row is "r" depends on a alone.
    noisy = X + rng.logistic(size=X.shape)
    y = np.where(noisy.a > 0.5, "r", np.where(noisy.b > 0, "p", "q"))
    fx = Explainer(LogisticRegression().fit(X, y), X, y).effects(p_values=True)
    found = fx.statistics().query("aled_p < 0.001")
    assert {*(found.term + found.output)} == {"ap", "aq", "ar", "bp", "bq"}


def test_being_missing_can_be_the_effect():
    X, _ = numbers(400)
    rng = np.random.default_rng(1)
    X = X.mask(rng.random(X.shape) < 0.2)
    y = X.a.isna() + rng.normal(size=400)
    found = p_values(Explainer(lightgbm.LGBMRegressor(verbose=-1).fit(X, y), X, y))
    assert found.a < 1e-6
    assert found.drop("a").min() > 0.01


def test_weights_have_no_unit_and_rows_without_weight_no_say():
    X, y = numbers(300)
    y, weights = y.where(X.index < 200, y + 5 * X.d), (X.index < 200) * (1 + X.index % 3)

    def tested(rows, weights):
        return p_values(Explainer(lambda d: d.sum(axis=1), X[rows], y[rows], sample_weight=weights))

    found = tested(slice(None), weights)
    assert_allclose(found, tested(slice(None), weights * 1e3), rtol=1e-4)
    assert_allclose(found, tested(slice(200), weights[:200]), rtol=1e-4)
    assert tested(slice(None), None).d < 1e-6 < 0.01 < found.d


def test_threads_change_no_p_value():
    X, y = numbers(4_000)
    model = LinearRegression().fit(X, y)
    one, two = (Explainer(model, X, y, n_jobs=n).effects(p_values=True) for n in (1, 2))
    assert_frame_equal(one.statistics(), two.statistics())


@pytest.mark.parametrize("seed", range(12))
def test_any_small_table_gets_p_values_between_0_and_1(seed):
    rng = np.random.default_rng(seed)
    X, y = mixed(rng.choice([9, 15, 40]), seed, missing=seed % 2)
    X = X.assign(constant=1.0, twin=X.k, rare=X.index == 3)
    y = [y, y > y.median(), y.abs().round(), y * 0][seed % 4] * 1.0
    explainer = Explainer(lambda d: d.a.fillna(0) * d.k + d.flag * d.twin + d.rare, X, y)
    for result in (explainer.effects(p_values=True), explainer.interactions(p_values=True)):
        assert result.statistics().aled_p.between(0, 1, "right").all()


@pytest.mark.parametrize("has_factor", [False, True])
def test_a_span_that_is_extended_is_the_span_of_all_its_columns(has_factor):
    rng = np.random.default_rng(0)
    columns, weights, clusters = rng.normal(size=(7, 90)), rng.random(90), np.arange(90) % 9
    columns[5], factor = columns[0] - columns[1], rng.integers(4, size=90) if has_factor else None
    whole, parts = (
        Span(columns[:6], weights, factor),
        Extended(Span(columns[:3], weights, factor), columns[3:6]),
    )
    [left] = whole.residuals(columns[6:])
    assert_allclose(parts.residuals(columns[6:]), [left], atol=1e-10)
    assert_allclose(parts.leverages, whole.leverages)
    assert_allclose(
        parts.cluster_leverages(left, clusters), whole.cluster_leverages(left, clusters)
    )
    assert parts.rank == whole.rank == 5 + (4 if has_factor else 1)
