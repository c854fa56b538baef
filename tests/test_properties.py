"""What must hold for any data, on seeded random frames."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_effects, curve, mixed, numbers, rise
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsRegressor

from alekit import Explainer
from alekit._engines import predict

SEEDS = range(4)
STEPS = ["upper", "both"]


def tangled(d):
    a = d.a.fillna(0.3)
    return np.sin(a * d.k) + d.flag * a**2 + d.g.cat.codes * (a + d.flag)


def everything(explainer):
    return explainer.effects(), explainer.effects(by="g"), explainer.interactions()


@pytest.mark.parametrize("seed", SEEDS)
def test_row_order_and_batch_size_change_nothing(seed, monkeypatch):
    X, _ = mixed(120, seed, missing=True)
    settings = {"level_step": STEPS[seed % 2], "level_order": "similarity"}
    expected = everything(Explainer(tangled, X, **settings))
    monkeypatch.setattr(predict, "BATCH_ROWS", 50)
    found = everything(Explainer(tangled, X.sample(frac=1, random_state=seed), **settings))
    for pair in zip(found, expected, strict=True):
        assert_same_effects(*pair)


def test_batch_size_does_not_change_a_fixed_bootstrap(monkeypatch):
    explainer = Explainer(tangled, mixed()[0])
    expected = explainer.effects(bootstrap=30, refit=False).table()
    monkeypatch.setattr(predict, "BATCH_ROWS", 70)
    pd.testing.assert_frame_equal(explainer.effects(bootstrap=30, refit=False).table(), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_whole_weights_equal_repeated_rows(seed):
    X, y = mixed(90, seed, missing=True)
    weights = np.random.default_rng(seed).integers(0, 4, len(X))
    rows = np.repeat(np.arange(len(X)), weights)
    settings = {"level_step": STEPS[seed % 2], "level_order": "similarity", "n_bins": 9}
    weighted = everything(Explainer(tangled, X, y, sample_weight=weights, **settings))
    repeated = everything(Explainer(tangled, X.iloc[rows], y.iloc[rows], **settings))
    for found, expected in zip(weighted, repeated, strict=True):
        assert_same_effects(found, expected)
        pd.testing.assert_frame_equal(found.statistics(), expected.statistics(), check_dtype=False)
        assert found.explained_variance == pytest.approx(expected.explained_variance)


def test_the_scale_of_weights_changes_no_curve():
    X, y = mixed()
    plain = Explainer(tangled, X, y).effects().statistics()
    scaled = (
        Explainer(tangled, X, y, sample_weight=np.full(len(X), 1 / len(X))).effects().statistics()
    )
    pd.testing.assert_frame_equal(scaled, plain, check_dtype=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_additive_model_gives_back_its_terms(seed):
    X, _ = mixed(seed=seed)
    terms = {"a": np.sin, "k": np.square, "flag": lambda v: 3 * v}
    explainer = Explainer(
        lambda d: sum(term(d[name]) for name, term in terms.items()), X, level_step=STEPS[seed % 2]
    )
    fx = explainer.effects()
    for name, term in terms.items():
        assert_allclose(np.diff(curve(fx[name])), np.diff(term(fx[name].grid[0])), atol=1e-12)
    assert_allclose(fx.statistics().heterogeneity, 0, atol=1e-11)
    assert_same_effects(explainer.partial_dependence(), fx)
    for main_effects in ("ale", "anova"):
        assert_allclose(
            explainer.interactions(main_effects=main_effects).table().ale, 0, atol=1e-11
        )


@pytest.mark.parametrize("main_effects", ["ale", "anova"])
@pytest.mark.parametrize("seed", SEEDS)
def test_pairs_transpose_and_ignore_single_terms(seed, main_effects):
    X, _ = mixed(150, seed, missing=True)
    settings = {"level_step": STEPS[seed % 2], "n_bins": {"a": 5, "k": 9}}
    explainer = Explainer(tangled, X, **settings)
    ix = explainer.interactions(main_effects=main_effects)
    swapped = explainer.interactions([pair[::-1] for pair in ix], main_effects=main_effects)
    for first, second in ix:
        assert_allclose(curve(swapped[second, first]).T, curve(ix[first, second]), atol=1e-12)
        assert_array_equal(ix[second, first].counts, swapped[second, first].counts)
    shifted = Explainer(lambda d: tangled(d) + d.k**3 + 9 * d.flag, X, **settings)
    assert_same_effects(shifted.interactions(main_effects=main_effects), ix)


def test_anova_on_a_hand_worked_grid():
    # Cells hold 2, 1, 0 and 1 rows, and each filled cell's double difference is 1, so
    # G = [[0, 0, 0], [0, 1, 2], [0, 1, 3]]. Its weighted means are 0, 4/3 and 3 by row,
    # 0, 1 and 5/2 by column, and 7/4 in all.
    X = pd.DataFrame({"a": [0.5, 0.5, 0.5, 1.5], "b": [0.5, 0.5, 1.5, 1.5]})
    explainer = Explainer(lambda d: d.a * d.b, X, n_bins={"a": [0, 1, 2], "b": [0, 1, 2]})
    accumulated = np.array([[0, 0, 0], [0, 1, 2], [0, 1, 3]])
    expected = accumulated - np.c_[[0, 4 / 3, 3]] - np.array([0, 1, 5 / 2]) + 7 / 4
    assert_allclose(curve(explainer.interactions(main_effects="anova")["a", "b"]), expected)


def test_heterogeneity_and_explained_variance_in_closed_form():
    # For f = xg with g = +-1, local effects are +-(bin width), and the curves are flat. Each
    # row's own curve is +-x.
    X = pd.DataFrame({"x": np.repeat(np.linspace(-1, 1, 11), 2), "g": [-1, 1] * 11})
    fx = Explainer(lambda d: d.x * d.g, X, n_bins=50).effects()
    assert fx.statistics().set_index("term").heterogeneity["x"] == pytest.approx(X.x.abs().mean())
    assert fx.explained_variance == pytest.approx(0, abs=1e-12)
    partly = Explainer(lambda d: d.x * d.g + 2 * d.x, X, n_bins=50).effects()
    assert partly.explained_variance == pytest.approx(4 / 5)


@pytest.mark.parametrize("by", ["g", "k"])
def test_each_group_gets_its_own_slope_across_bins_that_it_skips(by):
    X, _ = mixed(60)
    slopes = X.g.cat.codes if by == "g" else pd.qcut(X.k, 4).cat.codes
    X["slope"] = slopes + 1.0
    effect = Explainer(lambda d: d.slope * d.a, X).effects("a", by=by)["a"]
    assert (effect.counts[1:-1] == 0).any()
    found = np.diff(effect.values[:, 0], axis=0) / np.diff(effect.grid[0])[:, None]
    for group, column in enumerate(found.T):
        known = np.flatnonzero(~np.isnan(column))
        assert_array_equal(known[[0, -1]], np.flatnonzero(effect.counts[:, group])[[0, -1]])
        assert_allclose(column[known[0] : known[-1] + 1], group + 1)


@pytest.mark.parametrize("level_step", STEPS)
def test_a_group_that_lacks_levels_still_gets_the_whole_rise(level_step):
    X = pd.DataFrame({"x": list("abcdead"), "g": [1, 1, 1, 1, 1, 5, 5]})
    explainer = Explainer(lambda d: d.g * d.x.map(ord), X, level_step=level_step)
    assert_allclose(
        explainer.effects(by="g")["x"].values[:, 0, 1], [-7.5, np.nan, np.nan, 7.5, np.nan]
    )


def test_partial_dependence_is_the_mean_prediction():
    X, y = numbers()
    model = KNeighborsRegressor().fit(X, y)
    explainer = Explainer(model, X, n_bins=6)
    effect = explainer.partial_dependence("a")["a"]
    assert_array_equal(effect.grid[0], explainer.effects("a")["a"].grid[0])
    for point, value in zip(effect.grid[0], curve(effect) - curve(effect)[0], strict=True):
        change = model.predict(X.assign(a=point)) - model.predict(X.assign(a=X.a.min()))
        assert value == pytest.approx(change.mean())
    assert np.interp(X.a, effect.grid[0], curve(effect)).mean() == pytest.approx(0, abs=1e-12)


def test_all_outputs_come_from_one_pass_and_target_picks_by_name():
    X, _ = numbers()

    def model(d):
        return pd.DataFrame({"up": d.a, "down": -2 * d.a})

    both = Explainer(model, X).effects("a")["a"]
    assert both.outputs == ("up", "down")
    assert_allclose(both.values[:, 1], -2 * both.values[:, 0])
    assert rise(Explainer(model, X, target="down").effects("a")["a"]) == pytest.approx(
        -2 * np.ptp(X.a)
    )
