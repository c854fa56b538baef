"""Bootstrap intervals, against closed forms."""

import intervals
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import curve, mixed, numbers
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler

from alekit import Explainer
from alekit._intervals.replicate import Replicator


def test_a_straight_line_gets_a_band_of_the_right_width():
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, 50)})
    y = 0.5 * X.x + rng.normal(size=50)
    model = LinearRegression().fit(X, y)
    fx = Explainer(model, X, y).effects(bootstrap=300)
    ols, effect = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC0"), fx["x"]
    # Both the slope and the centre vary.
    reach = effect.grid[0][-1] - X.x.mean()
    sd = np.hypot(ols.bse.x * reach, ols.params.x * X.x.sem())
    assert (effect.high - effect.low)[-1, 0] == pytest.approx(2 * 1.96 * sd, rel=0.15)
    assert_array_equal(effect.values, Explainer(model, X).effects()["x"].values)
    slope = fx.coefficients().set_index("term").loc["x"]
    assert_allclose(slope[["low", "high"]], ols.conf_int().loc["x"], atol=0.35 * ols.bse.x)

    rmse = fx.scores().set_index("score").loc["rmse"]
    assert rmse.apparent == pytest.approx(metrics.root_mean_squared_error(y, model.predict(X)))
    assert rmse.apparent < rmse.point_632 < rmse.out_of_bag < 1.15 * rmse.apparent


def test_intervals_cover_the_true_curve():
    assert 0.85 <= np.mean([intervals.of_ols(seed, 60) for seed in range(30)]) <= 0.99


def test_a_fixed_model_is_not_called_again_and_gives_the_standard_error_of_a_mean():
    rng, sizes = np.random.default_rng(0), []
    X = pd.DataFrame({"flag": [0, 1] * 500, "z": rng.normal(size=1_000)})
    explainer = Explainer(lambda d: sizes.append(len(d)) or d.flag * d.z, X)
    fx = explainer.effects("flag", bootstrap=2_000, refit=False)
    assert sum(sizes[2:]) == 1.5 * len(X)
    width = (fx["flag"].high - fx["flag"].low)[1, 0]
    assert width == pytest.approx(1.96 * X.z[X.flag == 1].sem(), rel=0.08)
    assert "model held fixed" in repr(fx)


def test_a_bin_that_a_replicate_misses_shifts_nothing():
    X = pd.DataFrame({"x": np.arange(20.0)})
    effect = Explainer(lambda d: 3 * d.x, X).effects(bootstrap=200, refit=False)["x"]
    for end in (effect.low, effect.high):
        assert_allclose(np.diff(end[:, 0]), 3)


def test_rare_levels_and_classes_fail_no_refit():
    X, y = mixed(120)
    X["g"] = X.g.astype(str).mask(X.index < 4, X.index.astype(str))
    labels = np.where(X.index == 7, "rare", np.where(y > 1, "high", "low"))
    encoder = make_column_transformer((OneHotEncoder(), ["g"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression(max_iter=999)).fit(X, labels)
    fx = Explainer(model, X, labels).effects(bootstrap=12)
    assert (fx._result.about.bootstrap.n_replicates, fx._result.about.bootstrap.failures) == (
        12,
        (),
    )
    assert np.isfinite(fx.table()[["low", "high"]]).all(axis=None)
    apparent, probabilities = fx.scores().set_index("score").apparent, model.predict_proba(X)
    assert apparent.auc == pytest.approx(
        metrics.roc_auc_score(labels, probabilities, multi_class="ovr")
    )
    assert apparent.log_loss == pytest.approx(metrics.log_loss(labels, probabilities))


@pytest.mark.parametrize("main_effects", ["ale", "anova"])
def test_both_bootstraps_of_a_surface(main_effects):
    X, y = numbers(200)

    def fit(X, y):
        model = LinearRegression().fit(X.assign(ab=X.a * X.b), y)
        return lambda d: model.predict(d.assign(ab=d.a * d.b))

    explainer = Explainer(fit(X, y), X, y, fit=fit, n_bins=4, n_jobs=1)
    for refit in (True, False):
        ix = explainer.interactions(
            [("a", "b"), ("c", "d")], bootstrap=40, refit=refit, main_effects=main_effects
        )
        real, none = ix["a", "b"], ix["c", "d"]
        assert ((real.low <= real.values) & (real.values <= real.high)).mean() > 0.9
        assert 0 < np.median(real.high - real.low) < 0.2 * np.ptp(curve(real))
        assert_allclose([none.low, none.high], 0, atol=1e-9)


def test_groups_get_intervals():
    X, _ = mixed(80)
    fx = Explainer(lambda d: d.a * d.k, X).effects("a", by="g", bootstrap=50, refit=False)
    assert_array_equal(np.isnan(fx["a"].low), np.isnan(fx["a"].values))
    assert (fx.statistics().aled_low < fx.statistics().aled_high).all()


def test_regions_hold_their_level_along_a_whole_curve():
    def fit(X, y):
        return make_pipeline(SplineTransformer(8), LinearRegression()).fit(X, y)

    by_point, by_band = 0, 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = pd.DataFrame({"x": rng.random(300)}), rng.normal(size=300)
        fx = Explainer(fit(X, y), X, y, n_jobs=1).effects(bootstrap=60)
        by_point += ((fx["x"].low > 0) | (fx["x"].high < 0)).any()
        by_band += (fx.regions().region != "inside").any()
    assert by_band <= 2 < by_point
    y = y + 3 * X.x
    found = Explainer(fit(X, y), X, y, n_jobs=1).effects(bootstrap=60).regions()
    assert found.region[found.region != "inside"].tolist() == ["below", "above"]


def encoded(*more):
    encoder = OneHotEncoder(sparse_output=False)
    steps = make_column_transformer((encoder, ["g"]), *more, remainder="passthrough")
    return make_pipeline(steps, LinearRegression())


@pytest.mark.parametrize(
    ("make", "settings", "is_quick"),
    [
        (encoded, {}, True),
        (lambda: encoded((StandardScaler(), ["a", "k"])), {}, True),
        (encoded, {"sample_weight": np.arange(120) % 3}, True),
        (encoded, {"counts": np.arange(120) % 3 + 1}, True),
        (encoded, {"cluster": np.arange(120) // 4}, True),
        (None, {}, True),
        (lambda: encoded((SplineTransformer(), ["a"])), {}, False),
    ],
)
def test_least_squares_replicates_equal_real_refits(make, settings, is_quick, monkeypatch):
    X, y = mixed(120)
    weights = settings.get("sample_weight", settings.get("counts"))
    if make is None:
        model = smf.ols("y ~ a + I(a**2) + k + g + flag", X.assign(y=y)).fit()
    else:
        model = make().fit(X, y, linearregression__sample_weight=weights)
    explainer, refits, real = Explainer(model, X, y, **settings), [], Replicator.__call__
    monkeypatch.setattr(Replicator, "__call__", lambda *given: refits.append(0) or real(*given))
    found = [explainer.effects(by=by, bootstrap=20) for by in (None, "flag")]
    assert (len(refits) < 10) == is_quick
    monkeypatch.setattr("alekit._intervals.least_squares.LinearFit.of", lambda *_: None)
    for own, by in zip(found, (None, "flag"), strict=True):
        expected = explainer.effects(by=by, bootstrap=20)
        for table in ("table", "statistics", "scores", "coefficients"):
            assert_frame_equal(getattr(own, table)(), getattr(expected, table)(), atol=1e-8)


@pytest.mark.parametrize("settings", [{}, {"cluster": np.arange(120) // 3}])
def test_replicates_in_runs_are_the_same_and_cost_no_further_model_call(settings, monkeypatch):
    X, calls = mixed(120)[0], []
    model = lambda d: calls.append(0) or d.a * d.k * (d.g == "q")  # noqa: E731
    explainer = Explainer(model, X, **settings)
    explainer.effects("g")
    calls.clear()
    whole = explainer.effects("g", bootstrap=768, refit=False)
    monkeypatch.setattr("alekit._measure.sizes._SUM_VALUES", 99)
    n_calls = len(calls)
    assert_frame_equal(explainer.effects("g", bootstrap=768, refit=False).table(), whole.table())
    assert len(calls) == 2 * n_calls
