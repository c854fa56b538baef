"""Ties, tails, gaps and unordered levels, against closed forms and on real tables."""

import functools
import itertools

import lightgbm
import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_effects, by_term, curve, mixed, real_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier

from alekit import Explainer


def mean_absolute(values, weights=None):
    return np.average(np.abs(values - np.average(values, weights=weights)), weights=weights)


def awkward_column(seed):
    """Some mix of ties, skew and outliers."""
    rng = np.random.default_rng(seed)
    n_rows = int(rng.choice([40, 600, 8_000]))
    x = [
        rng.normal(50, 10, n_rows),
        rng.lognormal(0, rng.uniform(1, 3), n_rows),
        rng.poisson(8, n_rows) * 1.0,
        rng.standard_cauchy(n_rows),
    ][seed % 4]
    tie = rng.choice([0, np.median(x), x.max(), -999])
    x[rng.random(n_rows) < rng.choice([0, 0.3, 0.9, 0.97])] = tie
    x[: rng.integers(4)] = rng.choice([-1, 1]) * 10.0 ** rng.integers(3, 9)
    return x


@pytest.mark.parametrize("seed", range(40))
def test_a_straight_line_has_the_rows_own_mean_absolute_effect(seed):
    x = awkward_column(seed)
    X, n_bins = (
        pd.DataFrame({"x": x, "g": np.argsort(np.argsort(x)) % 3 > 0}),
        [25, 25, 10, 3, 1][seed % 5],
    )
    explainer = Explainer(lambda d: -3 * d.x, X, n_bins=n_bins, cat_limit=0)
    fx = explainer.effects("x")
    assert fx.statistics().aled.item() == pytest.approx(mean_absolute(3 * x), rel=1e-6)
    assert_allclose(curve(fx["x"]), -3 * (fx["x"].grid[0] - x.mean()), atol=1e-9 * np.abs(x).max())
    assert len(fx["x"].counts) <= n_bins
    assert fx["x"].counts.min() > 0
    found = explainer.effects("x", by="g").statistics().set_index("group").aled
    assert_allclose(found.sort_index(), X.groupby("g").x.apply(mean_absolute) * 3, rtol=1e-4)


def test_mostly_zeros_come_first_and_ties_cost_no_bins():
    X = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=1_000)})
    X["x"] = [0] * 970 + [*range(1, 31)]
    fx = Explainer(lambda d: d.x + d.noise / 10, X).effects()
    assert fx.statistics().iloc[0][["term", "aled"]].tolist() == ["x", pytest.approx(0.9021)]
    assert len(fx["x"].counts) == 25
    assert Explainer(lambda d: d.x, X, convention="r").effects("x").statistics().aled.item() == 0


@pytest.mark.parametrize("outlier", [99_999, -99_999])
def test_an_outlier_bends_no_curve(outlier):
    x = np.append(np.random.default_rng(0).normal(50, 10, 19_999), outlier)

    def model(d):
        return np.tanh((d.x - 50) / 20) + d.x / 100

    fx = Explainer(model, X := pd.DataFrame({"x": x})).effects()
    truth = model(X) - model(X).mean()
    assert_allclose(np.interp(x, fx["x"].grid[0], curve(fx["x"])), truth, atol=0.08)
    assert fx.statistics().aled.item() == pytest.approx(mean_absolute(truth), rel=0.01)
    assert np.isin([x[:-1].min(), x[:-1].max()], fx["x"].grid[0]).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_surface_counts_rows_where_they_are(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.lognormal(0, 1.5, 150), np.where(rng.random(150) < 0.7, 0, rng.normal(5, 1, 150))
    a[0] *= 1_000 ** (seed % 2)
    X = pd.DataFrame(itertools.product(a, b), columns=["a", "b"])
    found = Explainer(lambda d: d.a * d.b, X).interactions().statistics().aled.item()
    assert found == pytest.approx(mean_absolute(a) * mean_absolute(b), rel=1e-6)


def with_gaps(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "z": z,
            "x": z + rng.lognormal(size=n_rows),
            "few": rng.integers(0, 4, n_rows) * 1.0,
            "only": 1.0,
            "rank": pd.Categorical(rng.integers(0, 5, n_rows), ordered=True),
            "town": pd.qcut(z + rng.normal(size=n_rows), 14, list("kcnahmdjebligf")).astype(object),
            "kind": rng.choice(list("pqrst"), n_rows, p=[0.6, 0.2, 0.1, 0.07, 0.03]),
        }
    )
    return X.mask((rng.random(X.shape) < 0.15) & (X.columns != "z"))


def as_number(levels, order):
    return levels.map(dict(zip(order, range(99), strict=False))).astype(float)


TERMS = {
    "z": lambda v: -v,
    "x": lambda v: (2 * v).fillna(-7),
    "few": lambda v: (v**2).fillna(20),
    "only": lambda v: v.fillna(4),
    "rank": lambda v: np.cos(v.astype(float)).fillna(3),
    "town": lambda v: np.sin(as_number(v, "abcdefghijklmn")).fillna(5),
    "kind": lambda v: as_number(v, "tqpsr").fillna(-2),
}


@pytest.mark.parametrize("seed", range(4))
def test_an_additive_model_with_gaps_gives_back_its_terms(seed):
    X = with_gaps(seed)
    explainer = Explainer(lambda d: sum(term(d[name]) for name, term in TERMS.items()), X)
    fx = explainer.effects()
    for name, term in list(TERMS.items())[1:]:
        expected = term(pd.Series([*fx[name].grid[0], np.nan])) - term(X[name]).mean()
        assert_allclose([*curve(fx[name]), *fx[name].missing], expected, atol=1e-12)
        found = by_term(fx).loc[name]
        assert found.aled == pytest.approx(mean_absolute(term(X[name])), rel=0.005)
        assert (found.n_missing, found.heterogeneity) == (X[name].isna().sum(), 0)
        last = fx.table().query("feature == @name").iloc[-1]
        assert (last.level, last["count"], last.ale) == (
            "(missing)",
            found.n_missing,
            *fx[name].missing,
        )
    assert fx.explained_variance == pytest.approx(1)
    assert_same_effects(explainer.partial_dependence(), fx)
    assert explainer.effects(by="kind").explained_variance == pytest.approx(1)
    for main_effects in ("ale", "anova"):
        assert not explainer.interactions(main_effects=main_effects).table().ale.any()


def test_the_missing_value_is_measured_from_the_points_nearest_the_quartiles():
    X = pd.DataFrame({"x": [*range(1, 13), np.nan, np.nan], "z": [1] * 12 + [2, 4]})
    effect = Explainer(lambda d: d.x.fillna(0) * d.z, X).effects("x")["x"]
    # The curve is x + c. Rows with a gap lose 3 times x when moved from x = 3, 6 and 9.
    assert effect.missing.item() - (curve(effect)[0] - 1) == pytest.approx(6 - 3 * 6)


def test_a_gap_that_carries_the_signal_is_first_and_a_nearly_empty_column_is_not():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2_930, 3)), columns=["age", "score", "pool"])
    X.loc[rng.random(len(X)) < 0.3, "score"] = np.nan
    y = rng.random(len(X)) < np.where(X.score.isna(), 0.56, 0.11)
    X.loc[13:, "pool"] = np.nan
    model = HistGradientBoostingClassifier(max_iter=40, max_depth=3).fit(X, y)
    first = Explainer(model, X, y).effects().statistics().iloc[0]
    assert (first.term, first.aled) == ("score", pytest.approx(2 * 0.3 * 0.7 * 0.45, rel=0.1))

    fx = Explainer(lambda d: d.age + 20 * d.pool.fillna(0), X).effects()
    assert fx.ranked()[0].term == "age"
    assert by_term(fx).aled["pool"] == pytest.approx(mean_absolute(20 * X.pool.fillna(0)), rel=0.01)


def tangled(d):
    town, kind, x = (TERMS[name](d[name]) for name in ("town", "kind", "x"))
    return town * (d.z + kind) + kind * np.tanh(x) + d.few.isna() * x


def renamed(X, seed):
    rng, names = np.random.default_rng(seed), {}
    for column in ("town", "kind"):
        old = X[column].dropna().unique()
        names[column] = dict(
            zip(old, (f"{column}{i}" for i in rng.permutation(len(old))), strict=True)
        )
        new = X[column].map(names[column])
        X = X.assign(**{column: pd.Categorical(new, rng.permutation(new.dropna().unique()))})
    return X, {column: {v: k for k, v in pairs.items()} for column, pairs in names.items()}


@pytest.mark.parametrize("seed", range(6))
def test_the_names_and_order_of_levels_change_nothing(seed):
    # With few rows, and with only the two factors, many distances tie.
    X = with_gaps(seed, [400, 40][seed % 2])
    if seed > 3:
        X = X.assign(z=1.0, x=2.0, few=0.0, only=0.0, rank=0.0)
    other, back = renamed(X, seed)

    def model(d):
        return tangled(d.assign(**{name: d[name].astype(object).map(back[name]) for name in back}))

    old_names = {new: old for names in back.values() for new, old in names.items()}
    for ask in (Explainer.effects, Explainer.interactions, lambda ex: ex.effects(by="few")):
        results = ask(Explainer(tangled, X, n_bins=6)), ask(Explainer(model, other, n_bins=6))
        tables = [fx.table().replace(old_names) for fx in results]
        keys = [name for name in tables[0] if name not in ("ale", "count")]
        expected, found = (table.sort_values(keys, ignore_index=True) for table in tables)
        pd.testing.assert_frame_equal(found, expected, atol=1e-9)
        assert_allclose(*(np.sort(fx.statistics().heterogeneity) for fx in results), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_whole_weights_equal_repeated_rows_with_gaps_ties_and_links(seed):
    X = with_gaps(seed, 200).assign(z=np.resize(awkward_column(seed + 4), 200).clip(-1e4, 1e4))
    weights = np.random.default_rng(seed).integers(0, 4, len(X))
    weighted = Explainer(tangled, X, sample_weight=weights, n_bins=9)
    repeated = Explainer(tangled, X.iloc[np.repeat(np.arange(len(X)), weights)], n_bins=9)
    for ask in (Explainer.effects, Explainer.interactions, lambda ex: ex.effects(by="kind")):
        assert_same_effects(ask(weighted), ask(repeated))


def test_three_levels_are_the_least_squares_fit_to_steps_over_both_levels():
    X = pd.DataFrame({"x": list("aaaabbc"), "z": [1.0, 2, 3, 4, 5, 7, 20]})
    slopes = {"a": 0, "b": 1, "c": 3}
    effect = Explainer(lambda d: d.x.map(slopes) * d.z, X).effects("x")["x"]
    links, counts = ["ab", "ac", "bc"], X.x.value_counts()
    steps = [(slopes[v] - slopes[u]) * X.z[X.x.isin([u, v])].mean() for u, v in links]
    roots = np.sqrt([counts[list(link)].min() for link in links])
    design = np.array([[-1, 1, 0], [-1, 0, 1], [0, -1, 1]])
    fitted = np.linalg.lstsq(design * roots[:, None], steps * roots)[0]
    assert_allclose(curve(effect), fitted - np.average(fitted, weights=counts))


def test_a_group_links_the_levels_that_it_has_as_its_rows_alone_would():
    X = with_gaps(0).assign(side=lambda d: d.z > 0.8)
    X = X[["town", "kind", "side"]].assign(z=1.0, x=1.0, few=1.0).dropna()
    grouped = Explainer(tangled, X).effects("town", by="side").table().dropna(subset="ale")
    for side, own in grouped.groupby("group"):
        alone = Explainer(tangled, X[X.side == side]).effects("town").table()
        assert_allclose(own.ale, alone.ale)


@pytest.mark.parametrize("n_levels", [50, 2_000])
def test_levels_cost_at_most_four_predictions_per_row_even_beside_a_common_one(n_levels):
    rng, sizes = np.random.default_rng(0), []
    codes = rng.zipf(1.2, 20_000) % n_levels
    X = pd.DataFrame({"x": pd.Categorical(codes), "z": rng.normal(size=len(codes))})
    values = rng.normal(size=n_levels)

    def model(d):
        sizes.append(len(d))
        return values[d.x.astype(int)] + d.z

    effect = Explainer(model, X).effects("x")["x"]
    assert_allclose(curve(effect), values[effect.grid[0]] - values[codes].mean(), atol=1e-9)
    assert sum(sizes[2:]) <= (4 + 1) * len(X)


def test_a_full_pair_of_factors_gives_back_its_double_differences():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(7, 6))
    codes = np.repeat([*itertools.product(range(7), range(6))], rng.integers(1, 9, 42), axis=0)
    X = pd.DataFrame(codes, columns=["a", "b"])
    ix = Explainer(lambda d: cells[d.a, d.b], X, categorical=["a", "b"]).interactions()
    assert_allclose(*(np.diff(np.diff(v), axis=0) for v in (curve(ix["a", "b"]), cells)))


def test_the_walk_handles_links_and_gaps():
    X = with_gaps(1, 600).astype({"town": "category", "kind": "category"})
    model = lightgbm.LGBMClassifier(n_estimators=15, min_data_per_group=3, verbose=-1)
    model.fit(X, tangled(with_gaps(1, 600)) > 0)
    for response in ("proba", "raw"):
        assert_engines_agree(model, X, response=response)
    for ask in (Explainer.partial_dependence, lambda ex: ex.effects(by="rank")):
        assert_same_effects(*(ask(Explainer(model, X, engine=e)) for e in ("trees", "predict")))


@functools.cache
def flights():
    data = real_table("nycflights13", "flights").dropna(subset="arr_delay")[::5]
    X = data[["month", "day", "sched_dep_time", "distance", "carrier", "origin", "dest"]]
    X = X.astype(dict.fromkeys(["carrier", "origin", "dest"], "category"))
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(X, data.arr_delay > 15)
    return Explainer(model, X)


def test_airports_do_not_drift_along_the_alphabet():
    fx, pdp = flights().effects(), flights().partial_dependence()
    assert fx.ranked()[0].term == "sched_dep_time"
    assert by_term(fx).aled["dest"] == pytest.approx(by_term(pdp).aled["dest"], rel=0.25)
    assert abs(np.corrcoef(curve(fx["dest"]), np.arange(len(fx["dest"].values)))[0, 1]) < 0.3
    assert fx.explained_variance > pdp.explained_variance - 0.03


def test_a_sparse_pair_of_factors_stays_within_what_the_model_can_do():
    found = flights().interactions(("carrier", "dest")).statistics().iloc[0]
    assert -0.2 < found.aler_min < 0 < found.aler_max < 0.2
    assert found.aled < 0.02


@pytest.mark.parametrize("amounts", [False, True])
def test_percentile_points_follow_aled_when_the_outcome_is_mostly_zero(amounts):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3_000, 4)), columns=list("abcd"))

    def rate(d):
        return np.exp(-2.5 + d @ [0.8, 0.3, 0.05, 0.001])

    y = rng.poisson(rate(X)) * (rng.gamma(2, size=len(X)) if amounts else 1)
    found = Explainer(rate, X, y).effects().statistics()
    assert found.term.tolist() == list("abcd")
    assert (np.diff(found.naled) < 0).all()
    assert found.naled.iloc[-1] < 0.1


def test_rows_without_a_group_are_a_group_of_their_own():
    X = pd.DataFrame({"x": np.arange(40.0), "g": ["u", None, "(missing)", None] * 10})
    fx = Explainer(lambda d: d.x * (1 + d.g.isna()), X).effects(by="g")
    assert fx["x"].groups == ("(missing)", "u", "((missing))")
    assert_array_equal(fx["x"].counts.sum(0), [10, 10, 20])
    assert by_term(fx).aled.max() == pytest.approx(2 * mean_absolute(X.x[1::2]))


def test_heterogeneity_is_on_the_scale_of_aled():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.lognormal(size=20_000), "z": rng.normal(2, 1, 20_000)})
    X["kind"] = rng.choice(["p", "q"], len(X), p=[0.8, 0.2])
    explainer = Explainer(lambda d: (d.x + (d.kind == "p")) * d.z, X)
    found = by_term(explainer.effects(["x", "kind"]))
    wave = Explainer(lambda d: np.sin(9 * np.log(d.x)) * d.z, X).effects("x").statistics()
    assert (wave.heterogeneity / wave.aled).item() == pytest.approx(0.5, rel=0.1)
    # Rows' slopes have a mean of 2 and a standard deviation of 1.
    assert_allclose(found.heterogeneity / found.aled, 0.5, rtol=0.05)


def test_the_result_names_effects_that_cancel_and_curves_that_explain_little():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": rng.uniform(0, 365, 2_000), "a": rng.normal(size=2_000)})
    X["month"], X["b"] = X.day // 30.5, rng.normal(size=len(X))

    def notes(model, features=None):
        return " ".join(Explainer(model, X).effects(features).notes)

    assert "of day and month are large but mostly cancel" in notes(lambda d: d.day - 30 * d.month)
    assert "explain little" in (said := notes(lambda d: d.a * d.b + d.day / 999))
    assert "of a, b differ" in said or "of b, a differ" in said
    for said in (notes(lambda d: d.day + 30 * d.month + 50 * d.a), notes(lambda d: d.day, "a")):
        assert "cancel" not in said
        assert "little" not in said


def test_a_negative_share_is_not_clipped():
    X = pd.DataFrame({"a": np.linspace(0, 1, 50)}).assign(b=lambda d: d.a)
    fx = Explainer(lambda d: d.a - 0.5 * d.b, X).effects("b")
    assert fx.explained_variance == pytest.approx(-3)
    assert "explain -300.0%" in repr(fx)


@pytest.mark.parametrize("size", [None, "each row"])
def test_a_model_that_adds_fresh_noise_is_refused(size):
    rng, X = np.random.default_rng(0), with_gaps(0)
    with pytest.raises(ValueError, match="other predictions on a second call"):
        Explainer(lambda d: d.z + rng.normal(size=size and len(d)), X).effects()


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_data_changed_in_place_gives_the_new_result(wrap):
    X = wrap(np.random.default_rng(0).normal(size=(50, 2)))
    explainer = Explainer(lambda table: np.asarray(table)[:, 0] ** 2, X)
    explainer.effects()
    X *= 10
    assert_same_effects(
        explainer.effects(), Explainer(lambda t: np.asarray(t)[:, 0] ** 2, X).effects()
    )


def test_multiindex_columns_go_by_their_tuples():
    X = with_gaps(0)[["z", "few", "kind", "x"]].dropna()
    X.columns = a, b, g, out = pd.MultiIndex.from_product([["a", "b"], ["x", "y"]])
    explainer = Explainer(lambda d: d[a] * d[b], X, out, categorical=b)
    assert np.ptp(explainer.effects(a, by=g)[a].values[:, 0, 0][5:9]) > 0
    assert len(explainer.effects([a, b])) == 2
    for pairs in ((a, b), [(a, b)]):
        assert explainer.interactions(pairs)[a, b].values.any()


def test_pairs_get_cells_that_hold_rows_unless_the_bins_are_given():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 3)), columns=list("abc"))
    X["c"] = X.c.clip(lower=0.7)

    def counts(pair, **settings):
        return Explainer(lambda d: d.a * d.b, X, **settings).interactions(pair)[pair].counts

    assert counts(("a", "b")).shape == (10, 10)
    assert counts(("a", "c")).shape == (10, 5)
    assert (
        counts(("a", "b"), n_bins=25).shape == counts(("a", "b"), convention="r").shape == (25, 25)
    )


@pytest.mark.parametrize("share", [0.01, 0.03, 0.3])
@pytest.mark.parametrize("at", [0, -5, 5])
def test_a_spike_is_seen_wherever_it_lies(at, share):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.where(rng.random(5_000) < share, at, rng.normal(size=5_000))})
    found = Explainer(lambda d: 10 * (d.x == at), X).effects().statistics().aled.item()
    assert found == pytest.approx(mean_absolute(10 * (X.x == at)), rel=0.25 if at == 0 else 0.03)


def test_a_column_that_is_one_or_blank():
    X = np.column_stack([np.where(np.arange(50) % 5, np.nan, 1), np.arange(50)])
    effect = Explainer(lambda array: np.nan_to_num(array).sum(1), X).effects()[0]
    assert_allclose([*curve(effect), *effect.missing], [0.8, -0.2])


@pytest.mark.parametrize("weight", [0, 1])
def test_one_wild_prediction_erases_no_other_effect(weight):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["x", "u"])
    X.loc[0, "u"] = 32
    fx = Explainer(lambda d: np.exp(d.u) + d.x, X, sample_weight=[weight, *[1] * 499]).effects()
    assert by_term(fx).aled["x"] == pytest.approx(mean_absolute(X.x), rel=0.01)


def test_a_tie_at_the_minimum_is_a_group_by_itself():
    X = pd.DataFrame({"x": np.arange(100.0), "claims": [0] * 70 + [*range(1, 31)]})
    effect = Explainer(lambda d: d.x, X).effects("x", by="claims")["x"]
    assert effect.groups == ("[0, 0]", "(0, 10]", "(10, 20]", "(20, 30]")
    assert_array_equal(effect.counts.sum(0), [70, 10, 10, 10])


@pytest.mark.parametrize("column", ["g", "k"])
def test_groups_that_the_model_does_not_see(column):
    X, y = mixed(200)
    seen, model = X.drop(columns=column), lambda d: d.a * d.flag + d.a**2
    inside, outside = (
        Explainer(model, table, y, fit=lambda X, y: model).effects(
            "a", by=by, bootstrap=9, p_values=True
        )
        for table, by in ((X, column), (seen, X[column]))
    )
    pd.testing.assert_frame_equal(outside.table(), inside.table())
    assert outside.statistics().groups_p.between(0, 1).all()
    split = Explainer(model, seen).effects("a", by=X.a > 0)
    assert split["a"].groups == (False, True)
    with pytest.raises(ValueError, match="by has length 3"):
        Explainer(model, seen).effects(by=[1, 2, 3])
