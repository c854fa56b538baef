"""Contrasts, observed means, comparisons and subgroups, against closed forms."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import subgroups
from helpers import mixed, numbers
from lifelines import CoxPHFitter, KaplanMeierFitter
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import alekit
from alekit import Explainer

X, Y = mixed(400)
RNG = np.random.default_rng(5)
DATA = X.assign(
    amount=Y,
    yes=(Y / 3 + RNG.logistic(size=400) > 0.5) * 1,
    count=RNG.poisson(np.exp(X.a / 3 + X.flag / 2)),
    time=RNG.exponential(np.exp(-X.a / 2)),
    event=RNG.random(400) < 0.8,
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", ["amount", "yes", "count", "time"])
def test_contrasts_are_the_coefficients(family):
    if family == "time":
        model = CoxPHFitter().fit(DATA, "time", "event", formula="a + flag + g")
        explainer, errors = (
            Explainer(model, DATA, response="risk", n_jobs=1),
            model.standard_errors_,
        )
        params = model.params_
    else:
        kind = {"amount": "Gaussian", "yes": "Binomial", "count": "Poisson"}[family]
        model = smf.glm(f"{family} ~ a + flag + g", DATA, family=getattr(sm.families, kind)()).fit()
        explainer, params, errors = (
            Explainer(model, response="raw", n_jobs=1),
            model.params,
            model.bse,
        )
    scale, back = ("difference", np.array) if family == "amount" else ("ratio", np.log)
    fx = explainer.effects(bootstrap=60)
    found = fx.contrasts(at={"a": (-0.3, 0.7)}, reference={"flag": 0, "g": "u"}, scale=scale)
    names = ["a", "flag", *(f"g[T.{level}]" for level in found.to[2:])]
    assert_allclose(back(found.estimate), params[names], atol=1e-9)
    ratios = (back(found.high) - back(found.low)) / (2 * 1.96 * errors[names].to_numpy())
    assert 0.8 < np.mean(ratios) < 1.3
    [default] = fx.contrasts("a").itertuples()
    assert default.estimate == pytest.approx(params["a"] * np.ptp(np.sort(X.a)[[99, 299]]))


def test_contrasts_of_gaps_dates_groups_and_other_libraries():
    data = X.assign(
        g=X.g.mask(X.index < 30), day=pd.date_range("2024-01-01", periods=400, tz="CET")
    )

    def model(d):
        return d.g.isna() * 2 + (d.day - data.day[0]).dt.total_seconds() / 86_400 * (1 + d.flag)

    fx = Explainer(model, data).effects(["g", "day"], by="flag")
    found = fx.contrasts(at={"day": ("2024-02-01", "2024-02-11")}).set_index("term")
    assert_allclose(found.estimate["day"], [10, 20])
    assert_allclose(found.estimate[found.to == "(missing)"], 2)
    table = pl.from_pandas(X)
    assert Explainer(lambda d: d["a"], table).effects().contrasts()["to"].dtype == pl.String


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scale": "ratio"}, "log or logit"),
        ({"at": {"a": (0, 99)}}, "outside the data"),
        ({"at": {"a": 1}}, "two values"),
        ({"at": {"z": (0, 1)}}, "no term 'z'"),
        ({"reference": {"g": "z"}}, "no level 'z'"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        Explainer(lambda d: d.a, X).effects().contrasts(**arguments)


def test_observed_means_are_plain_means_on_the_outcomes_scale():
    years = np.exp(X.k / 20)
    model = smf.glm("count ~ a + g", DATA, family=sm.families.Poisson(), exposure=years).fit()
    found = Explainer(model, response="raw").effects("g").observed().set_index("level")
    sums = DATA.assign(years=years, fitted=model.fittedvalues).groupby("g", observed=True)
    sums = sums[["count", "fitted", "years"]].sum().loc[found.index]
    assert_allclose(
        found[["observed", "predicted"]], sums[["count", "fitted"]].div(sums.years, axis=0)
    )
    assert_allclose(found.weight, sums.years)
    with pytest.raises(ValueError, match="Observed means need"):
        Explainer(lambda d: d.a, X).effects().observed()


def test_observed_survival_is_kaplan_and_meiers():
    data = DATA[["a", "flag", "time", "event"]].assign(time=DATA.time.round(1) + 0.1)
    model = CoxPHFitter().fit(data, "time", "event")
    found = Explainer(model, data, times=[0.55, 1.05]).effects("flag").observed()
    for row in found.itertuples():
        own = data[data.flag == row.x]
        assert row.observed == pytest.approx(
            KaplanMeierFitter().fit(own.time, own.event).predict(row.output)
        )


def test_a_difference_has_the_interval_of_paired_resamples():
    data, y = numbers(200)
    models = {"free": LinearRegression(), "held": Ridge(5)}
    results = {
        name: Explainer(model.fit(data, y), data, y, n_jobs=1).effects("a", bootstrap=30)
        for name, model in models.items()
    }
    comparison = alekit.compare(results)
    found, free = comparison.differences(), results["free"].table()
    assert_allclose(
        found.ale, (models["held"].coef_[0] - models["free"].coef_[0]) * (found.x - data.a.mean())
    )
    assert (found.high - found.low).max() < 0.1 * (free.high - free.low).max()
    assert comparison.table().model.unique().tolist() == [*models]
    assert len(comparison.statistics()) == 2
    other = Explainer(models["held"], data, y, n_jobs=1).effects("a", bootstrap=30, rng=1)
    assert "low" not in alekit.compare({"free": results["free"], "other": other}).differences()


def test_comparisons_align_grids_and_names_and_refuse_other_scales():
    def model(d):
        return 2 * d.a + (d.g == "p")

    named = Explainer(model, X, Y.rename("price")).effects()
    other = Explainer(model, X, n_bins=7, level_order={"g": [*"pqrstu"]}).effects()
    assert_allclose(alekit.compare({"one": named, "two": other}).differences().ale, 0, atol=1e-9)
    [ax] = named.plot("a", compare=other).axes
    assert_allclose(ax.lines[1].get_ydata(), ax.lines[0].get_ydata(), atol=1e-9)
    data, y = numbers(100)
    fitted = LogisticRegression().fit(data, y > 0)
    plain, raw = (Explainer(fitted, data, response=name).effects() for name in ("proba", "raw"))
    for call in (lambda: alekit.compare({"p": plain, "r": raw}), lambda: plain.plot(compare=raw)):
        with pytest.raises(ValueError, match="different scales"):
            call()


@pytest.mark.parametrize("name", subgroups.PLANTED)
def test_planted_subgroups_are_recovered(name):
    assert sum(subgroups.is_recovered(seed, name) for seed in range(5)) >= 4


def test_subgroups_have_their_own_slopes_and_cost_no_model_call():
    data, calls = mixed(2_000, missing=True)[0].assign(x=np.linspace(0, 1, 2_000)), []

    def model(d):
        calls.append(len(d))
        return d.x * np.where(d.a.isna(), 5, np.where(d.k > 3, 2, 0))

    Explainer(model, data).effects("x")
    plain = sum(calls)
    found = Explainer(model, data, labels={"k": "Kids"}).subgroups("x")
    assert sum(calls) == 2 * plain
    slopes = found.contrasts(at={"x": (0.25, 0.75)}).set_index("group").estimate * 2
    expected = {"a is missing": 5, "a is known and Kids ≤ 3": 0, "a is known and Kids > 3": 2}
    assert slopes.to_dict() == pytest.approx(expected)
    assert found.heterogeneity_removed == pytest.approx(1)
    additive = Explainer(lambda d: np.sin(5 * d.x) + d.k, data).subgroups("x")
    assert (additive["x"].groups, additive.heterogeneity_removed) == ((), 0)


def test_plots_sort_lump_and_keep_curves_readable():
    data = X.assign(g=X.g.astype(str).mask(X.index < 3, X.index.astype(str)))
    explainer = Explainer(
        lambda d: 99 * d.k + d.a * (1 + d.flag) + d.g.map(ord_of), data, labels={"g": "Kind"}
    )
    fx = explainer.effects(bootstrap=9, refit=False)
    first, second, flag, levels = fx.plot(sort="effect", lump=5).axes
    assert not first.get_shared_y_axes().joined(first, second)
    assert [t.get_text().split()[0] for t in levels.get_xticklabels()] == [*"utsrqp", "3"]
    assert (levels.get_xlabel(), len(flag.patches)) == ("Kind", 2)
    assert not fx.plot("a", bands=False).axes[0].collections
    assert "9 resamples of the rows, with the model held fixed" in fx.methods()


def ord_of(text):
    return ord(text) / 10
