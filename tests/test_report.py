"""The report's words, and the page in a real browser."""

import base64
import os
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import numbers
from playwright.sync_api import sync_playwright
from sklearn.linear_model import LinearRegression

import alekit
from alekit import Explainer
from alekit._report.sentences import describe


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


def opened(browser, path, width):
    page, outside = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on(
        "request", lambda request: request.url.startswith("data:") or outside.append(request.url)
    )
    page.goto(path.as_uri())
    assert outside == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0 && i.alt.length > 20)")
    return page


@pytest.mark.parametrize(
    ("model", "sentence"),
    [
        (lambda d: 2 * d.x, "rises by 40 as x goes from 0 to 20"),
        (
            lambda d: -5.0 * (d.x > 12),
            "falls by 5 as x goes from 0 to 20, mostly between 12 and 13",
        ),
        (lambda d: (d.x - 8) ** 2, "falls by 64 as x goes from 0 to 8, then rises by 144 up to 20"),
        (lambda d: 0 * d.x, "does not change with x"),
    ],
)
def test_sentences_follow_the_curve(model, sentence):
    effect = Explainer(model, pd.DataFrame({"x": range(21)})).effects()["x"]._term
    assert describe(effect, next(effect.series())).endswith(f"he prediction {sentence}.")


def test_a_sentence_quotes_a_common_level_with_its_interval():
    X = pd.DataFrame({"g": ["a"] * 60 + ["b"] * 39 + ["once"], "z": np.arange(100) % 2})
    explainer = Explainer(lambda d: d.g.map({"a": 0, "b": -2, "once": 50}), X)
    effect = explainer.effects(bootstrap=20, refit=False)["g"]._term
    assert describe(effect, next(effect.series())) == (
        "The prediction is 2 lower (95% interval (model held fixed): 2 to 2) when g is b than "
        "when it is a."
    )


def test_a_long_report_can_be_searched(browser, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 22))).add_prefix("item ")
    fx = Explainer(lambda d: d @ np.arange(22, 0, -1), X, n_bins=3).effects()
    alekit.report(tmp_path / "long.html", fx)
    page = opened(browser, tmp_path / "long.html", 1_200)
    assert "depends most on item" in page.locator("#findings").inner_text()
    page.locator("#search").fill("ITEM 21")
    assert page.locator("article:visible h3").all_inner_texts() == ["item 21"]


@pytest.mark.parametrize("width", [360, 1200])
def test_a_full_report_keeps_text_as_text(browser, tmp_path, width):
    X, y = numbers(120)
    X.columns = names = ["<script>alert(1)</script>", "$a_$", '=1+1" onload="x', "very_long_" * 12]
    explainer = Explainer(LinearRegression().fit(X, y), X, y)
    fx = explainer.effects(bootstrap=10, p_values=True, rng=7)
    path = tmp_path / "report.html"
    alekit.report(
        path, fx, explainer.interactions([names[:2]]), title="<b>T</b>", details={"<i>": "<u>"}
    )
    page = opened(browser, path, width)
    assert page.locator("script, b, i, u, [onload]").count() == 0
    assert page.locator("article h3").all_inner_texts()[:4] == fx.statistics().term.tolist()
    text = page.inner_text("body")
    for part in [
        "<b>T</b>",
        "LinearRegression",
        "120 rows",
        "Score out of bag",
        "more than chance",
        "95% interval",
        "not causes",
        f"{fx.explained_variance:.0%}",
        "seed\n7",
        alekit.__version__,
    ]:
        assert part in text


def test_weak_features_fold_away_but_open_by_link_and_print(browser, tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 20))
    alekit.report(
        tmp_path / "wide.html", Explainer(lambda a: a @ np.arange(20, 0, -1) ** 3, X).effects()
    )
    page = opened(browser, tmp_path / "wide.html", 400)
    assert not page.locator("#curve-20").is_visible()
    page.emulate_media(media="print")
    assert page.evaluate("document.querySelector('#curve-20 img').checkVisibility()")
    page.emulate_media(media="screen")
    page.get_by_role("link", name="x19", exact=True).click()
    assert page.locator("#curve-20").is_visible()


def test_bad_arguments_write_nothing(tmp_path):
    X, _ = numbers(30)
    fx = Explainer(lambda d: d.a, X).effects()
    for results, message in [
        ((), "needs a result"),
        ((X,), "takes results"),
        ((fx, Explainer(lambda d: d.a, X[:9]).interactions()), "differ"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            alekit.report(tmp_path / "r.html", *results)
    with pytest.raises(ValueError, match="does not exist"):
        alekit.report(tmp_path / "nowhere" / "r.html", fx)
    assert not list(tmp_path.iterdir())


def test_sketches_of_weak_features_are_valid_and_keep_text_as_text(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 24))).add_prefix("x")
    X = X.assign(kind=rng.choice(["<b>&", "\x00"], 200), same=1, gone=np.nan, side=X.x0 > 0)
    model = lambda d: d.iloc[:, :24] @ np.arange(1, 25) + 0.1 * (d.kind == "<b>&")  # noqa: E731
    effects = alekit.Explainer(model, X).effects(by="side", bootstrap=9, refit=False)
    alekit.report(tmp_path / "r.html", effects)
    images = re.findall(r"base64,([^\"]+)", (tmp_path / "r.html").read_text())
    pictures = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    assert len(pictures) >= 1 + len(effects)
    assert any("<b>&" in picture.itertext() for picture in pictures[-7:])
