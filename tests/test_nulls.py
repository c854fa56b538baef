"""Null distributions and their p-values."""

import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import truths
from helpers import by_term, diamonds, mixed, numbers
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import alekit
from alekit import Explainer
from alekit._core.estimate import SIZES
from alekit._refits import refitter, workers

METHODS = ["conditional", "noise"]


@pytest.fixture
def linear():
    X, y = numbers(150)
    return Explainer(LinearRegression().fit(X, y), X, y)


@pytest.fixture
def refit_count(monkeypatch):
    counter, original = [], refitter.Refitter.refit
    monkeypatch.setattr(
        refitter.Refitter, "refit", lambda *a, **k: counter.append(1) or original(*a, **k)
    )
    return counter


def one_hot_pipeline(estimator, levels, **options):
    encoder = make_column_transformer(
        (OneHotEncoder(), levels), sparse_threshold=0, **{"remainder": StandardScaler(), **options}
    )
    return make_pipeline(encoder, estimator)


def test_the_conditional_null_holds_its_level_where_the_noise_null_does_not():
    def significant(seed, method):
        X, y = truths.seven_kinds(seed, 0.22)
        model = one_hot_pipeline(LinearRegression(), ["many levels"]).fit(X, y)
        explainer, names = Explainer(model, X, y, n_jobs=1), [*truths.USELESS, "weak"]
        null = explainer.null_distribution(names, method=method, n_draws=19, rng=seed)
        return by_term(explainer.effects(names, p_values=null)).aled_p <= 0.05

    conditional, noise = (
        pd.DataFrame([significant(seed, method) for seed in range(count)]).mean()
        for method, count in zip(METHODS, (25, 8), strict=True)
    )
    assert conditional[truths.USELESS].mean() <= 0.09
    assert min(noise["square"], noise["product"]) > 0.7
    assert conditional["weak"] > 0.5


def test_draws_go_on_only_where_the_first_leave_doubt():
    X, y = numbers(150)
    y = y + 5 * X.a + 0.15 * X.d
    explainer = Explainer(Ridge().fit(X, y), X, y, n_jobs=1)
    first = by_term(explainer.effects(p_values=explainer.null_distribution(n_draws=9))).aled_p
    counts = explainer.null_distribution().table().groupby("feature").size()
    assert (counts > 9).to_dict() == first.between(0.002, 0.3).to_dict()
    assert counts.min() == 9 < counts.max() <= 199


def test_a_diverged_refit_is_a_failure():
    (X, y), calls = numbers(80), itertools.count()

    def fit(X, y):
        return Ridge().fit(X, y * (1e9 if next(calls) == 5 else 1))

    explainer = Explainer(Ridge().fit(X, y), X, y, fit=fit, n_jobs=1)
    null = explainer.null_distribution("a", n_draws=9)
    assert (null.n_draws_ok, len(null.failures)) == (8, 1)
    assert "diverged" in null.failures[0].error


def test_exact_p_values_bands_and_holm_follow_their_formulas(linear):
    null = linear.null_distribution(speed="precise", n_draws=49)
    fx = linear.effects(p_values=null)
    found, draws = by_term(fx), null.table().groupby("feature")
    for (name, own), statistic in itertools.product(draws, SIZES):
        sign = -1 if statistic.endswith("_min") else 1
        extreme = (sign * own[statistic] >= sign * found[statistic][name]).sum()
        assert found[f"{statistic}_p"][name] == pytest.approx((1 + extreme) / 50)
    ordered = found.sort_values("aled_p")
    assert_allclose(ordered.aled_p_holm, (ordered.aled_p * [4, 3, 2, 1]).cummax().clip(upper=1))
    tail, own = 1 - np.sqrt(0.95), draws.get_group("a")
    assert_allclose(
        fx["a"]._term.bands[0, 0, 0], [own.aler_min.quantile(tail), own.aler_max.quantile(1 - tail)]
    )
    assert "49 draws per feature, exact" in repr(fx)


def test_fast_p_values_follow_the_t_approximation(linear):
    null = linear.null_distribution(n_draws=9)
    fx = linear.effects(p_values=null)
    for name, own in null.table().groupby("feature"):
        roots = np.cbrt(own.aled)
        t = (np.cbrt(by_term(fx).aled[name]) - roots.mean()) / (roots.std() * np.sqrt(1 + 1 / 9))
        assert by_term(fx).aled_p[name] == pytest.approx(max(stats.t.sf(t, 8), 0.001))
    assert "given the others? (conditional null, 9 draws per feature, approximate)" in repr(fx)
    assert linear.null_distribution().n_draws_ok == 199


def test_regions_cover_the_grid(linear):
    regions = linear.effects("a", p_values=linear.null_distribution("a")).regions()
    assert regions.region.tolist() == ["below", "inside", "above"]
    assert regions["count"].sum() == 150


def test_precise_stops_early_unless_told_how_many(linear):
    null = linear.null_distribution(["a", "d"], speed="precise")
    draws, observed = null.table().groupby("feature").aled, by_term(linear.effects()).aled
    assert len(draws.get_group("a")) == 1_000
    reached = draws.get_group("d") >= observed["d"]
    assert (reached.sum(), reached.iloc[-1]) == (20, True)
    assert linear.null_distribution("d", speed="precise", n_draws=300).n_draws_ok == 300


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_projection_equals_real_refits_draw_by_draw(method, weighted, refit_count, monkeypatch):
    X, y = diamonds()
    weights = np.arange(len(X)) % 3 + 0.5 if weighted else None
    model = one_hot_pipeline(LinearRegression(), ["cut", "color", "clarity"])
    model.fit(X, y, linearregression__sample_weight=weights)

    def draws():
        explainer = Explainer(model, X, y, sample_weight=weights)
        return explainer.null_distribution(["carat", "cut"], method=method, n_draws=5).table()

    fast = draws()
    assert len(refit_count) == 1
    monkeypatch.setattr("alekit._nulls.drawing.LinearFit.of", lambda *_: None)
    assert_frame_equal(fast, draws(), rtol=1e-7)
    assert len(refit_count) > 6


def test_projection_stands_aside_for_a_feature_in_an_interaction(refit_count, monkeypatch):
    X, y = mixed()
    explainer = Explainer(smf.ols("y ~ a * flag + bs(k, 4) + g", X.assign(y=y)).fit())
    fast = explainer.null_distribution(n_draws=4).table()
    assert len(refit_count) == 1 + 2 * 4
    monkeypatch.setattr("alekit._nulls.drawing.LinearFit.of", lambda *_: None)
    assert_frame_equal(fast, explainer.null_distribution(n_draws=4).table(), rtol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_a_lasso_that_zeroes_a_feature(method):
    X, y = numbers(150)
    model = Lasso(0.25).fit(X, y)
    assert model.coef_[3] == 0
    explainer = Explainer(model, X, y)
    null = explainer.null_distribution(["a", "d"], method=method)
    found = by_term(explainer.effects(["a", "d"], p_values=null))
    assert (found.loc["d"].filter(like="_p") == 1).all()
    assert found.aled_p["a"] <= 0.011
    assert null.table().groupby("feature").size().max() <= 199


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: m,
        TransformedTargetRegressor,
        lambda m: GridSearchCV(m, {"ridge__alpha": [1, 2]}, cv=2),
    ],
)
def test_noise_gets_past_a_pipeline_that_would_drop_it(wrap):
    X, y = mixed()
    model = wrap(one_hot_pipeline(Ridge(), ["g"], remainder="drop")).fit(X, y)
    null = Explainer(model, X, y).null_distribution(method="noise", n_draws=9)
    assert null.n_draws_ok == 9
    assert (null.table().aled > 1e-6).all()
    assert_allclose(null.residuals, y - model.predict(X))


def test_noise_that_cannot_reach_the_model_raises():
    X, y = numbers(80)

    def fit(X, y):
        model = LinearRegression().fit(X[["a", "b"]], y)
        return lambda d: model.predict(d[["a", "b"]])

    with pytest.raises(ValueError, match="never reaches the estimator"):
        Explainer(fit(X, y), X, y, fit=fit).null_distribution(method="noise", n_draws=3)


@pytest.mark.parametrize(
    ("n_classes", "target"), [(2, None), (2, "c0"), (3, None), (3, ["c2", "c0"])]
)
def test_residuals_of_classifiers(n_classes, target):
    X, y = numbers(150)
    labels = "c" + pd.qcut(y, n_classes).cat.codes.astype(str)
    model = LogisticRegression().fit(X, labels)
    explainer = Explainer(model, X, labels, target=target, response="raw")
    null = explainer.null_distribution(method="noise", n_draws=3)
    probabilities = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    assert_allclose(
        null.residuals, np.concatenate([(labels == c) - probabilities[c] for c in null.outputs])
    )
    assert len(explainer.effects(p_values=null).statistics()) == 4 * len(null.outputs)


def failing(period, succeeds=False):
    calls = itertools.count()

    def fit(X, y):
        if (next(calls) % period == period - 1) != succeeds:
            raise RuntimeError("did not converge")
        return Ridge().fit(X, y)

    return fit


def test_a_fit_that_sometimes_fails():
    X, y = numbers(80)
    explainer = Explainer(Ridge().fit(X, y), X, y, fit=failing(4), n_jobs=1)
    null = explainer.null_distribution("a", n_draws=20)
    assert (null.n_draws_ok, len(null.failures)) == (15, 5)
    assert null.failures[0].error == "RuntimeError: did not converge"
    assert "left out: 5" in repr(explainer.effects("a", p_values=null))
    with pytest.raises(ValueError, match=r"Most refits failed.*did not converge"):
        Explainer(Ridge().fit(X, y), X, y, fit=failing(3, True), n_jobs=1).null_distribution()


def test_draws_keep_values_dtypes_and_gaps_and_a_level_that_occurs_once():
    X, y = mixed(200, missing=True)
    X["g"] = X.g.cat.add_categories("once")
    X.loc[0, "g"] = "once"
    seen = []

    def fit(d, y):
        seen.append(d)
        return HistGradientBoostingRegressor(max_iter=3).fit(d, y)

    null = Explainer(fit(X, y), X, y, fit=fit, n_jobs=1).null_distribution(n_draws=3)
    assert (null.n_draws_ok, null.failures) == (3, ())
    for drawn in seen[2:]:
        [changed] = [name for name in X if not drawn[name].equals(X[name])]
        assert drawn.isna().sum().equals(X.isna().sum())
        assert drawn[changed].dtype == X[changed].dtype
        assert drawn[changed].value_counts().to_dict() == X[changed].value_counts().to_dict()


DEPENDENCES = {
    "line": lambda d: d.a,
    "curve": lambda d: np.abs(d.a),
    "wave": lambda d: np.sin(2 * d.a),
    "product": lambda d: d.a * d.b,
    "level": lambda d: d.g.isin(["p", "s"]) * 2.0,
    "gap": lambda d: d.c.isna() * 2.0,
}


@pytest.mark.parametrize("kind", ["number", "flag", "levels"])
@pytest.mark.parametrize("dependence", DEPENDENCES)
def test_each_sampler_keeps_how_a_feature_depends_on_the_others(dependence, kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=list("abc"))
    X = X.assign(c=X.c.mask(rng.random(600) < 0.4), g=rng.choice(list("pqrst"), 600))
    signal = DEPENDENCES[dependence](X)
    own = signal + 0.6 * signal.std() * rng.normal(size=600)
    X["u"] = {"number": own, "flag": own > own.median(), "levels": pd.qcut(own, 4, False)}[kind]
    seen = []

    def fit(d, y):
        seen.append(d.u.astype(float))
        return lambda d: d.a

    explainer = Explainer(
        lambda d: d.a, X, X.a, fit=fit, n_jobs=1, categorical=["u"] * (kind == "levels")
    )
    explainer.null_distribution("u", n_draws=6)
    real, *draws = seen
    assert np.mean([signal.corr(draw) for draw in draws]) == pytest.approx(
        signal.corr(real), abs=0.06
    )
    # What the others leave open is drawn afresh.
    assert np.mean([(own - signal).corr(draw) for draw in draws]) < (own - signal).corr(real) / 3


def test_draws_keep_a_dependence_on_a_product_among_many_features():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 60)))
    X[0] = X[17] * X[42] + 0.15 * X[0]
    seen = []

    def fit(d, y):
        seen.append(np.corrcoef(d[0], d[17] * d[42])[0, 1])
        return Ridge().fit(d, y)

    explainer = Explainer(fit(X, X[1]), X, X[1], fit=fit, n_jobs=1)
    fx = explainer.effects([0], p_values=explainer.null_distribution([0], n_draws=9))
    assert_allclose(seen, seen[0], atol=0.02)
    assert "Almost determined by the other features: 0" in repr(fx)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"X": X.assign(d=-X.d)}, "other data"),
        (lambda X, y: {"y": y[::-1].to_numpy()}, "other data"),
        (lambda X, y: {"n_bins": 10}, "other bins"),
        (lambda X, y: {"response": "raw"}, "another scale"),
        (lambda X, y: {"target": False}, "another scale"),
        (lambda X, y: {"model": LogisticRegression(C=0.01).fit(X, y)}, "another model"),
        (lambda X, y: {"features": "b"}, "no draws for 'b'"),
    ],
)
def test_a_null_made_for_something_else_is_refused(change, message):
    X, y = numbers(80)
    y = y > 0
    given = {"model": LogisticRegression().fit(X, y), "X": X, "y": y}
    null = Explainer(**given).null_distribution("a", n_draws=3)
    assert Explainer(**given).effects("a", p_values=null).statistics().aled_p.notna().all()
    other = given | change(X, y)
    features = other.pop("features", "a")
    with pytest.raises(ValueError, match=message):
        Explainer(**other).effects(features, p_values=null)


@pytest.mark.parametrize("model", [Ridge(), RandomForestRegressor(20)], ids=["ridge", "forest"])
def test_refits_need_the_training_data(model):
    (X, y), held_out = numbers(200), numbers(200, seed=1)
    model = clone(model).set_params(random_state=np.random.RandomState(0)).fit(X, y)
    shuffled = X.sample(frac=1, random_state=0)
    Explainer(model, shuffled, y[shuffled.index]).null_distribution("a", n_draws=1)
    for ask in (Explainer.null_distribution, lambda explainer: explainer.effects(bootstrap=10)):
        with pytest.raises(ValueError, match="own training data"):
            ask(Explainer(model, *held_out))


def test_one_seed_gives_one_result_for_any_number_of_workers(monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_WORTH_WORKERS", 0)
    X, y = numbers(60)
    model = make_pipeline(PolynomialFeatures(1), RandomForestRegressor(3, n_jobs=2, random_state=0))
    model.fit(X, y)[-1].set_params(n_jobs=None, random_state=None)
    before = np.random.get_state()[1].copy()  # noqa: NPY002

    def results(n_jobs, rng=5):
        explainer = Explainer(model, X, y, n_jobs=n_jobs)
        null = explainer.null_distribution("d", speed="precise", rng=rng)
        return null.table(), explainer.effects("d", bootstrap=6, p_values=null, rng=rng).table()

    for one, two in zip(results(1), results(2), strict=True):
        assert_frame_equal(one, two, check_exact=True)
    assert not results(1, rng=6)[1].low.equals(one.low)
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_progress_shows_the_time_left(linear, capsys):
    X, y = numbers(50)
    Explainer(Ridge().fit(X, y), X, y, progress=True).null_distribution("a")
    assert "Null refits" in (shown := capsys.readouterr().err)
    assert "left" in shown
    linear.null_distribution("a")
    assert capsys.readouterr().err == ""


SLOW_RUN = """
import os, sys, time, alekit
from sklearn.linear_model import Ridge
data = alekit.datasets.load_airquality().dropna()
X, y = data.drop(columns="Ozone"), data.Ozone
folder, pause = sys.argv[1], float(sys.argv[2])

def fit(X, y):
    open(f"{folder}/{os.getpid()}.pid", "a").write("x")
    time.sleep(pause)
    return Ridge().fit(X, y)

explainer = alekit.Explainer(Ridge().fit(X, y), X, y, fit=fit, n_jobs=2)
explainer.null_distribution(["Day", "Wind"], n_draws=150, checkpoint=f"{folder}/run.alekit")
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_result(stop, tmp_path):
    import psutil

    checkpoint, command = tmp_path / "run.alekit", [sys.executable, "-c", SLOW_RUN, tmp_path]
    with subprocess.Popen(
        [*command, "0.1"], start_new_session=True, stderr=subprocess.DEVNULL
    ) as run:
        while not checkpoint.exists() or len(alekit.load(checkpoint).table()) < 5:
            assert run.poll() is None
            time.sleep(0.1)
        workers = [psutil.Process(int(path.stem)) for path in tmp_path.glob("*.pid")]
        (os.kill if stop == signal.SIGINT else os.killpg)(run.pid, stop)
    assert len(workers) > 1
    time.sleep(0.5)
    assert not [w for w in workers if w.is_running() and w.status() != psutil.STATUS_ZOMBIE]

    data = alekit.datasets.load_airquality().dropna()
    X, y, fits = data.drop(columns="Ozone"), data.Ozone, []
    explainer = Explainer(
        Ridge().fit(X, y), X, y, fit=lambda *a: fits.append(1) or Ridge().fit(*a), n_jobs=1
    )
    partial = alekit.load(checkpoint)
    with pytest.raises(ValueError, match="unfinished"):
        explainer.effects("Day", p_values=partial)
    with pytest.raises(ValueError, match="made with rng=0"):
        explainer.null_distribution(["Day", "Wind"], n_draws=150, checkpoint=checkpoint, rng=1)
    fits.clear()
    resumed = explainer.null_distribution(["Day", "Wind"], n_draws=150, checkpoint=checkpoint)
    assert len(fits) == 1 + 300 - len(partial.table())
    whole = explainer.null_distribution(["Day", "Wind"], n_draws=150)
    assert_frame_equal(resumed.table(), whole.table(), check_exact=True)


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_model_is_told_from_one_that_never_saw_some_rows(seed):
    X, y = numbers(400, seed=seed)
    model = RandomForestRegressor(20, random_state=seed).fit(X[:300], y[:300])
    Explainer(model, X[:300][::-1], y[:300][::-1]).null_distribution("a", n_draws=1)
    with pytest.raises(ValueError, match="own training data"):
        Explainer(model, X, y).null_distribution("a", n_draws=1)


def test_noise_beside_a_perfect_linear_fit():
    X, _ = numbers(60)
    explainer = Explainer(LinearRegression().fit(X, 2 * X.a), X, 2 * X.a)
    found = by_term(explainer.effects(p_values=explainer.null_distribution(method="noise")))
    assert found.aled_p.to_dict() == {"a": 0.005, "b": 1, "c": 1, "d": 1}
