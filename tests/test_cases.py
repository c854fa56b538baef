"""Inputs that break other ALE tools, each with a result that can be worked by hand."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import curve, rise
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from alekit import Explainer


def effect_of(model, x, **settings):
    return Explainer(model, pd.DataFrame({"x": x}), **{"cat_limit": 2, **settings}).effects()["x"]


def lookup(values):
    return lambda d: d.x.map(values).astype(float)


def test_values_sit_at_the_grid_points():
    effect = effect_of(lambda d: d.x**2, [0, 1, 2, 3, 4])
    assert_array_equal(effect.grid[0], [0, 1, 2, 3, 4])
    assert_allclose(curve(effect) - curve(effect)[0], [0, 1, 4, 9, 16])


def test_no_step_is_lost_in_an_empty_bin():
    x = [*np.repeat(np.arange(0, 100, 10), 20), 3, 47]
    assert rise(effect_of(lambda d: d.x // 5, x, n_bins=50)) == pytest.approx(18)


def test_more_bins_than_values():
    effect = effect_of(lambda d: d.x, [1.0, 2.0, 5.0] * 20, n_bins=50)
    assert_array_equal(effect.grid[0], [1, 2, 5])
    assert "2 bins" in repr(effect)


@pytest.mark.parametrize("cat_limit", [0, 2, 10])
def test_a_constant_feature_is_flat_and_stops_nothing(cat_limit):
    X = pd.DataFrame({"a": [7, 7, 7], "b": [1, 2, 3], "gone": np.nan})
    explainer = Explainer(lambda d: d.a + d.b, X, cat_limit=cat_limit)
    fx = explainer.effects()
    assert_array_equal(curve(fx["a"]), [0])
    assert rise(fx["b"]) == 2
    assert fx.statistics().set_index("term").n_missing.to_dict() == {"b": 0, "a": 0, "gone": 3}
    assert not explainer.interactions().statistics().aled.any()
    assert explainer.partial_dependence().statistics().aled.gt(0).sum() == 1


def test_other_requested_features_change_nothing():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    explainer = Explainer(lambda d: d.a + 100 * d.b, X)
    assert_array_equal(
        explainer.effects("a")["a"].values, explainer.effects(["a", "b"])["a"].values
    )


def test_levels_are_centred_by_their_counts():
    effect = effect_of(lookup({"p": 0, "q": 10, "r": 20}), list("ppppppqqqr"))
    assert_allclose(curve(effect), [-5, 5, 15])
    assert_array_equal(effect.counts, [6, 3, 1])


def test_floats_as_levels_stay_floats():
    def model(d):
        assert d.x.dtype == np.float64
        return d.x

    effect = effect_of(model, [4.0, 6.0, 8.0] * 3, cat_limit=10)
    assert rise(effect) == 4
    assert effect.grid[0].dtype == np.float64


@pytest.mark.parametrize("x", [[True, False, True], [1, 0, 1]])
@pytest.mark.parametrize("cat_limit", [2, 10])
def test_a_flag_has_two_values(x, cat_limit):
    effect = effect_of(lambda d: 7 * d.x, x, cat_limit=cat_limit)
    assert len(curve(effect)) == 2
    assert rise(effect) == pytest.approx(7)


def test_an_integer_array_is_evaluated_at_the_reported_edges():
    X, seen = np.random.default_rng(0).integers(0, 1000, (200, 1)), []

    def model(array):
        seen.append(array.copy())
        return array[:, 0] ** 2

    effect = Explainer(model, X, n_bins=7).effects()[0]
    [edges] = effect.grid
    assert {array.dtype for array in seen} == {X.dtype} == {edges.dtype}
    assert_allclose(np.diff(curve(effect)), np.diff(edges**2))


def test_text():
    assert_allclose(curve(effect_of(lambda d: d.x == "v", list("uuvv"))), [-0.5, 0.5])


@pytest.mark.parametrize("level_order", ["declared", "similarity"])
def test_ordered_levels_keep_their_order(level_order):
    x = pd.Categorical(["high", "low", "mid", "low"], ["low", "mid", "high"], ordered=True)
    X = pd.DataFrame({"x": x, "z": [0.0, 0.1, 9.0, 0.2]})
    fx = Explainer(lookup({"low": 0, "mid": 1, "high": 5}), X, level_order=level_order).effects("x")
    assert fx.table().level.tolist() == ["low", "mid", "high"]
    assert_allclose(np.diff(fx.table().ale), [1, 4])


def test_the_model_sees_the_declared_categories_and_codes():
    def model(d):
        assert list(d.x.cat.categories) == ["c", "b", "a", "unused"]
        assert not d.x.cat.ordered
        return d.x.cat.codes

    effect = effect_of(model, pd.Categorical(list("abcabc"), ["c", "b", "a", "unused"]))
    assert effect.grid[0].tolist() == ["c", "b", "a"]
    assert_allclose(curve(effect), [-1, 0, 1])


def test_similarity_order_keeps_each_value_with_its_label():
    values = dict(zip("abcdefgh", [0, 100, 20, 300, 40, 500, 60, 700], strict=True))
    place = dict(zip("abcdefgh", [3, 7, 0, 5, 1, 6, 2, 4], strict=True))
    X = pd.DataFrame({"x": list(values) * 50})
    X["z"] = X.x.map(place) + np.repeat(np.linspace(0, 10, 50), 8)
    effect = Explainer(lookup(values), X, level_order="similarity").effects("x")["x"]
    assert [place[level] for level in effect.grid[0]] in ([*range(8)], [*range(8)][::-1])
    assert_allclose(curve(effect), [values[level] - 215 for level in effect.grid[0]])


@pytest.mark.parametrize("others", [{}, {"o": pd.Categorical(list("xyxyyy"), ordered=True)}])
def test_similarity_order_without_numeric_neighbours(others):
    X = pd.DataFrame({"x": list("abcabc"), **others})
    fx = Explainer(lookup({"a": 0, "b": 1, "c": 5}), X, level_order="similarity").effects("x")
    assert dict(zip(fx["x"].grid[0], curve(fx["x"]), strict=True)) == {"a": -2, "b": -1, "c": 3}


@pytest.mark.parametrize("dtype", [int, float, bool])
def test_one_hot_columns_as_one_feature(dtype):
    X = pd.DataFrame(np.tile(np.eye(3), (2, 1)), columns=["p", "q", "r"]).astype(dtype)

    def model(d):
        assert (d.sum(axis=1) == 1).all()
        assert (d.dtypes == dtype).all()
        return d.to_numpy() @ [1, 2, 6]

    fx = Explainer(model, X, categorical={"kind": ["p", "q", "r"]}).effects()
    assert list(fx) == ["kind"]
    assert_allclose(curve(fx["kind"]), [-2, -1, 3])


def test_a_dropped_one_hot_column_is_a_level_too():
    X = pd.DataFrame({"p": [1, 0, 0], "q": [0, 1, 0]})
    effect = Explainer(lambda d: d.p + 5 * d.q, X, categorical={"kind": ["p", "q"]}).effects()[
        "kind"
    ]
    assert dict(zip(effect.grid[0], curve(effect), strict=True)) == {"p": -1, "q": 3, "(none)": -2}


@pytest.mark.parametrize("gap", [np.nan, np.inf])
@pytest.mark.parametrize("model", [lambda d: (2 * d.x).where(d.x < 9, 50), lambda d: 2 * d.x])
def test_missing_numbers_bend_no_curve_and_are_counted(gap, model):
    fx = Explainer(model, pd.DataFrame({"x": [1, 2, gap, 3]}), cat_limit=2).effects()
    assert rise(fx["x"]) == 4
    assert fx.statistics().n_missing.tolist() == [1]


def test_missing_text_behind_an_imputer():
    X = pd.DataFrame({"x": ["u", "v", np.nan, "u"]})
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    model = make_pipeline(make_column_transformer((encoder, ["x"])), LinearRegression())
    fx = Explainer(model.fit(X, [0, 3, 0, 0]), X).effects()
    assert rise(fx["x"]) == pytest.approx(3)
    assert fx.statistics().n_missing.tolist() == [1]


@pytest.mark.parametrize("shape", ["column", "series", "list", "frame", "tensor"])
def test_any_shape_of_answer(shape):
    def wrap(values):
        if shape == "tensor":
            import torch

            return torch.tensor(values, requires_grad=True)
        column = values[:, None]
        return {"column": column, "series": pd.Series(values), "frame": pd.DataFrame(column)}.get(
            shape, values.tolist()
        )

    effect = effect_of(lambda d: wrap(d.x.to_numpy() ** 2), [0.0, 1.0, 2.0, 3.0])
    assert_array_equal(effect.values, effect_of(lambda d: d.x**2, [0.0, 1.0, 2.0, 3.0]).values)


def test_integer_labels_are_never_explained_as_numbers():
    X = pd.DataFrame({"x": np.linspace(-3, 3, 60)})
    model = LogisticRegression().fit(X, np.where(X.x > 0, 700, 10))
    effect = Explainer(model, X).effects()["x"]
    assert effect.outputs == (700,)
    assert rise(effect) == pytest.approx(np.ptp(model.predict_proba(X)[:, 1]))
    with pytest.raises(ValueError, match="'proba', 'raw'"):
        Explainer(model, X, response="predict")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda d: ["high"] * len(d), r"returned text \('high'\)"),
        (lambda d: d.x.where((d.x != 2) | (d.z != 3)), "NaN for a row with 'x' set to 2"),
        (lambda d: d.x[1:], "wrong length"),
    ],
)
def test_bad_answers_are_named(model, message):
    X = pd.DataFrame({"x": [0, 1, 2, 3], "z": [0, 1, 2, 3]})
    with pytest.raises((TypeError, ValueError), match=message):
        Explainer(model, X, cat_limit=2).effects("x")


def test_groups_share_a_grid():
    X = pd.DataFrame(itertools.product([0, 1], [0, 1]), columns=["x", "g"])
    fx = Explainer(lambda d: d.g * d.x, X).effects(by="g")
    assert fx["x"].groups == (0, 1)
    assert fx.table().groupby("group").ale.agg(np.ptp).to_dict() == {0: 0, 1: 1}


def test_pair_of_a_sum_is_zero_and_of_a_product_is_its_double_difference():
    X = pd.DataFrame(itertools.product(range(3), range(3)), columns=["a", "b"])
    for cat_limit in (2, 10):
        added, multiplied = (
            curve(Explainer(model, X, cat_limit=cat_limit).interactions()["a", "b"])
            for model in (lambda d: d.a + d.b, lambda d: d.a * d.b)
        )
        assert_allclose(added, 0, atol=1e-12)
        corners = multiplied[np.ix_([0, -1], [0, -1])]
        assert np.diff(np.diff(corners), axis=0).item() == pytest.approx(4)


def test_empty_cells_have_count_zero():
    X = pd.DataFrame({"a": range(1, 9), "b": range(1, 9)})
    ix = Explainer(lambda d: d.a * d.b, X, n_bins=2, cat_limit=2).interactions()
    assert_array_equal(ix["a", "b"].counts, [[4, 0], [0, 4]])


@pytest.mark.parametrize(("kind", "rows_per_feature"), [(float, 2), (str, 4)])
def test_few_large_calls(kind, rows_per_feature):
    values = np.random.default_rng(0).integers(0, 50, (10_000, 5))
    X, sizes = pd.DataFrame(values).astype(kind), []

    def model(d):
        sizes.append(len(d))
        return d.astype(float).sum(axis=1)

    Explainer(model, X).effects()
    # The first two calls try a few rows.
    assert max(sizes[:2]) < 20
    assert len(sizes[2:]) <= 4
    assert sum(sizes[2:]) <= len(X) * (5 * rows_per_feature + 1)
