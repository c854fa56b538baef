"""What is drawn is what was measured."""

import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import curve, mixed, numbers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression

import alekit
from alekit import Explainer
from alekit._plot.export import figure_bytes

NASTY = ["<script>", "$a_$", "=1+1", "_hidden"]


@pytest.fixture(autouse=True)
def leaves_global_style_alone():
    plt.switch_backend("agg")
    before = dict(mpl.rcParams)
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), dpi=30)
    plt.close("all")
    assert dict(mpl.rcParams) == before


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_line_has_the_models_slope_between_uneven_edges():
    fx = Explainer(lambda d: 3 * d.x, pd.DataFrame({"x": [0, 1, 2, 10]}), cat_limit=2).effects()
    ax = fx["x"].plot()
    x, y = ax.lines[0].get_data()
    assert_array_equal(x, [0, 1, 2, 10])
    assert_allclose(np.diff(y) / np.diff(x), 3)
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_xscale()) == (
        "x",
        "Effect on prediction",
        "linear",
    )


def test_panels_share_y_and_show_levels_in_order_with_counts():
    order = pd.Categorical(["mid", "low", "high", "low"], ["low", "mid", "high"], ordered=True)
    X = pd.DataFrame({"size": order, "n": [4.0, 6, 18, 4]})
    fx = Explainer(lambda d: d["size"].cat.codes ** 2 + d.n, X).effects()
    bars, points = fx.plot().axes
    assert [label.get_text() for label in bars.get_xticklabels()] == [
        "low\nn=2",
        "mid\nn=1",
        "high\nn=1",
    ]
    assert_allclose([bar.get_height() for bar in bars.patches], curve(fx["size"]))
    assert_array_equal(points.lines[0].get_xdata(), [4, 6, 18])
    assert bars.get_shared_y_axes().joined(bars, points)


def test_intervals_bands_median_and_importance():
    X, y = numbers(100)
    explainer = Explainer(LinearRegression().fit(X, y), X, y)
    fx = explainer.effects(bootstrap=10, p_values=explainer.null_distribution())
    figure = fx.plot("a", centre="median")
    assert legend(figure) == ["95% interval", "null band, p = 0.05", "null band, p = 0.01"]
    [ax] = figure.axes
    assert_allclose(ax.lines[0].get_ydata(), curve(fx["a"]) + y.median())
    assert_allclose(
        [band.get_height() for band in ax.patches], np.ptp(fx["a"]._term.bands[0, 0], axis=1)
    )

    figure = fx.plot_importance()
    assert [
        label.get_text() for label in figure.axes[0].get_yticklabels()
    ] == fx.statistics().term.tolist()
    assert_allclose([bar.get_width() for bar in figure.axes[0].patches], fx.statistics().aled)
    assert legend(figure) == ["95% interval; never 0, so no test", "null threshold, p = 0.05"]
    assert legend(explainer.effects("a", bootstrap=9, refit=False).plot()) == [
        "95% interval (model held fixed)"
    ]


def test_classes_overlaid_or_in_facets_and_partial_dependence():
    X, y = numbers(100, 2 + 1)
    explainer = Explainer(LogisticRegression().fit(X, pd.qcut(y, 3, ["lo", "mid", "hi"])), X)
    fx, pdp = explainer.effects(), explainer.partial_dependence()
    assert legend(fx.plot()) == ["hi", "lo", "mid"]
    assert [ax.get_title() for ax in fx.plot("a", facet=True).axes] == ["hi", "lo", "mid"]
    figure = fx.plot("a", output="lo", compare=pdp)
    assert legend(figure) == ["Accumulated local effects", "Partial dependence"]
    assert_allclose(figure.axes[0].lines[1].get_ydata(), pdp["a"].values[:, 1])


def test_a_heat_map_has_true_coordinates_a_centred_scale_and_masked_cells():
    values = [1, 2, 3, 4, 5, 6, 7, 80]
    X = pd.DataFrame({"a": values, "b": values})
    ix = Explainer(lambda d: d.a * d.b, X, n_bins=2, cat_limit=2).interactions()
    _, ax = plt.subplots()
    mesh = ix["a", "b"].plot(ax).collections[0]
    assert_array_equal(mesh.get_coordinates()[0, :, 0], [1, 4, 80])
    assert_array_equal(mesh.get_array().mask, [[False, True], [True, False]])
    assert mesh.norm.vmin == -mesh.norm.vmax


def test_every_kind_of_pair_and_a_line_per_level():
    X, _ = mixed()
    ix = Explainer(lambda d: d.a * d.g.cat.codes * d.flag, X.assign(same=1)).interactions()
    assert len(ix.plot().axes) == 10 + 1
    ax = ix["g", "a"].plot(kind="lines")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        f"g = {v}" for v in "utsrqp"
    ]
    assert np.isin(ax.lines[2].get_ydata(), curve(ix["g", "a"])[2]).all()


def test_users_text_stays_text():
    X = pd.DataFrame({"$x_$": NASTY * 5, "$b_$": NASTY[::-1] * 4 + NASTY, "価格": np.arange(20.0)})
    explainer = Explainer(lambda d: d["価格"] * d["$x_$"].str.len(), X, X["価格"].rename("$y^$"))
    figures = [
        explainer.effects(by="$b_$").plot(),
        explainer.effects().plot_importance(),
        explainer.interactions().plot(),
    ]
    drawn = "".join(figure_bytes(figure, "svg").decode() for figure in figures)
    for text in ["&lt;script&gt;", "$a_$", "=1+1", "$b_$ = _hidden", "$x_$", "価格", "$y^$"]:
        assert text in drawn
    assert "<script>" not in drawn
    plt.close("all")


def test_dates_long_tails_and_many_features():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 62))).add_prefix("f")
    X["income"] = rng.lognormal(10, 2, 300)
    X["when"] = pd.date_range("2020", periods=300, freq="3D", tz="Asia/Tokyo")
    fx = Explainer(lambda d: np.log(d.income) + d.when.dt.year, X).effects()
    income, when = fx.plot(["income", "when"]).axes
    assert (income.get_xscale(), income.get_xlabel()) == ("log", "income (log scale)")
    assert "2021" in [label.get_text() for label in when.get_xticklabels()]
    figure = fx.plot()
    assert (len(figure.axes), figure.get_suptitle()) == (60, "The 60 strongest of 64")
    plt.close(figure)


def test_the_missing_value_stands_apart_in_curves_bars_and_surfaces():
    X, _ = mixed(missing=True)
    explainer = Explainer(lambda d: d.a.fillna(5) * d.g.cat.codes, X)
    fx = explainer.effects(bootstrap=20, refit=False)
    number, levels = fx.plot(["a", "g"]).axes
    assert_array_equal(number.lines[0].get_ydata(), curve(fx["a"]))
    [strip] = number.child_axes
    assert strip.get_xticklabels()[0].get_text() == f"missing\nn={X.a.isna().sum()}"
    assert strip.lines[0].get_ydata() == fx["a"].missing
    assert number.get_ylim()[1] > fx["a"].missing
    assert levels.child_axes[0].patches[0].get_height() == fx["g"].missing
    pair = explainer.interactions(("a", "g"))["a", "g"]
    assert [len(pair.plot(kind=kind).child_axes) for kind in ("auto", "lines")] == [2, 1]


@pytest.mark.parametrize("outlier", [99_999, -99_999])
@pytest.mark.parametrize("n_rows", [60, 5_000])
def test_an_outlier_takes_no_axis(outlier, n_rows):
    X, _ = numbers(n_rows)
    X.loc[0, "a"] = outlier
    explainer = Explainer(lambda d: d.a * (1 + d.b / 9), X)
    [ax] = explainer.effects("a").plot().axes
    assert np.ptp(ax.get_xlim()) < 12
    assert np.ptp(ax.get_ylim()) < 12
    [ax] = explainer.effects("a").plot(compare=explainer.partial_dependence("a")).axes
    assert f"to {outlier}" in ax.texts[0].get_text().replace("\n", " ")
    assert np.ptp(explainer.interactions(("b", "a"))["b", "a"].plot().get_ylim()) < 12


def test_each_facet_has_its_own_rug_and_counts():
    X = pd.DataFrame({"x": np.arange(40.0), "kind": list("aab") * 13 + ["b"]})
    X["g"] = (X.x < 10).mask(X.x > 29)
    fx = Explainer(lambda d: d.x * (d.kind == "a"), X).effects(by="g")
    rugs = [np.unique(ax.lines[-1].get_xdata()) for ax in fx.plot("x", facet=True).axes]
    assert [(rug[0], rug[-1]) for rug in rugs] == [(10, 29), (0, 9), (30, 39)]
    labels = [ax.get_xticklabels()[0].get_text() for ax in fx.plot("kind", facet=True).axes]
    assert labels == ["a\nn=13", "a\nn=7", "a\nn=6"]


def test_a_shifted_curve_takes_no_impossible_value():
    X, _ = numbers(2_000)
    y = np.random.default_rng(0).poisson(np.exp(X.a - 2))
    fx = Explainer(lambda d: np.exp(d.a - 2), X, y).effects()
    [ax] = fx.plot("a", centre="median").axes
    assert ax.lines[0].get_ydata().min() >= 0
    assert_allclose(ax.lines[0].get_ydata(), np.exp(fx["a"].grid[0] - 2), atol=0.03)
    assert ax.get_ylabel().startswith("Mean + effect")


def test_a_hundred_outputs_share_a_panel_and_the_strongest_are_named():
    X = numbers()[0]
    fx = alekit.Explainer(lambda d: np.outer(d.a, np.arange(100)), X).effects("a")
    figure = fx.plot()
    texts = [text.get_text() for text in figure.legends[0].get_texts()]
    assert len(figure.axes) == 1 and texts[0].endswith("99") and texts[-1] == "90 weaker"
