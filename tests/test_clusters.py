"""Rows that belong together, and rows that stand for several."""

import intervals
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import truths
from helpers import by_term, numbers
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from alekit import Explainer


def width(fx, name):
    return (fx[name].high - fx[name].low)[-1, 0]


def test_a_models_own_clusters_give_its_own_width_and_p_value():
    X, y, given = truths.coin_per_school(np.random.default_rng(2), 40)
    options = {"cov_type": "cluster", "cov_kwds": {"groups": given["cluster"]}}
    model = smf.ols("y ~ a + u", X.assign(y=y)).fit(**options)
    fx = Explainer(model, n_jobs=1).effects("u", bootstrap=200, p_values=True)
    slope = fx.coefficients().set_index("term").loc["u"]
    assert slope.high - slope.low == pytest.approx(np.ptp(model.conf_int().loc["u"]), rel=0.2)
    assert by_term(fx).aled_p.u == pytest.approx(model.pvalues.u, abs=0.1)
    assert "40 clusters" in repr(fx)


def test_intervals_cover_the_truth_only_if_they_know_the_clusters():
    known, unknown = (
        np.mean([intervals.of_clustered_ols(seed, 60, declared) for seed in range(count)])
        for declared, count in ((True, 25), (False, 10))
    )
    assert 0.85 <= known <= 0.995
    assert unknown < 0.7


@pytest.mark.parametrize("refit", [True, False])
def test_counts_narrow_an_interval_and_clustered_copies_do_not(refit):
    X, y = numbers(150)
    copies = np.repeat(X.index, 4)

    def fit(X, y):
        model = LinearRegression().fit(X.assign(ab=X.a * X.b), y)
        return lambda d: model.predict(d.assign(ab=d.a * d.b))

    def found(X, y, **settings):
        explainer = Explainer(fit(X, y), X, y, fit=fit, n_jobs=1, n_bins=5, **settings)
        return width(explainer.effects("a", bootstrap=150, refit=refit), "a")

    plain = found(X, y)
    assert found(X, y, counts=np.full(150, 4)) == pytest.approx(plain / 2, rel=0.3)
    assert found(X.loc[copies], y[copies], cluster=copies) == pytest.approx(plain, rel=0.3)
    assert found(X.loc[copies], y[copies]) == pytest.approx(plain, rel=0.3)


def test_rows_that_repeat_by_chance_are_not_taken_for_copies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(500, 3)), columns=[*"abc"])
    fx = Explainer(lambda d: d.a, X, X.a ^ (rng.random(500) < 0.1)).effects(p_values=True)
    assert "copies" not in repr(fx)


def test_a_named_cluster_column_is_no_feature():
    X, y, given = truths.coin_per_school(np.random.default_rng(0))
    model, named = LinearRegression().fit(X, y), X.assign(school=given["cluster"].astype(str))
    by_name = Explainer(model, named, y, cluster="school").effects(p_values=True)
    by_array = Explainer(model, X, y, **given).effects(p_values=True)
    assert_allclose(by_term(by_name).aled_p, by_term(by_array).aled_p, rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "ask", "message"),
    [
        ({"cluster": np.arange(60) % 3}, lambda ex: ex.effects(p_values=True), "5 clusters"),
        ({"cluster": np.arange(60) % 3}, lambda ex: ex.effects(bootstrap=9), "5 clusters"),
        ({"cluster": np.arange(60) % 9}, lambda ex: ex.null_distribution(), "p_values=True"),
        ({"cluster": [None, *range(59)]}, lambda ex: ex.effects(), "cluster"),
        ({"counts": np.full(60, 1.5)}, lambda ex: ex.effects(), "whole"),
    ],
)
def test_refusals(settings, ask, message):
    X, y = numbers(60)
    with pytest.raises(ValueError, match=message):
        ask(Explainer(LinearRegression().fit(X, y), X, y, **settings))
