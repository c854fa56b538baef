"""The docs' examples run, and their pictures, links, flags and reference are current."""

import doctest
import re

import build
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import typer

import alekit
from alekit._cli.app import app

PAGES = [build.DOCS.parent / "README.md", *sorted(build.DOCS.glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path):
    build.run_examples(page, tmp_path)
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
    pictures = {link.rpartition("/")[2] for link in links if "images/" in link}
    assert {path.name for path in tmp_path.glob("*.png")} == pictures


def test_the_api_reference_is_current():
    assert (build.DOCS / "api.md").read_text("utf-8") == build.api_page(), "run docs/build.py"


def test_the_docstrings_examples_give_what_they_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    shared, runner = {"alekit": alekit, "np": np, "pd": pd}, doctest.DocTestRunner()
    for _, name, thing in build.documented():
        test = doctest.DocTestParser().get_doctest(thing.__doc__, shared, name, None, 0)
        runner.run(test, clear_globs=False)
        shared = test.globs if thing is alekit.Explainer else shared
    plt.close("all")
    assert (runner.failures, runner.tries > 30) == (0, True)


def test_every_public_attribute_is_in_the_reference():
    X = pd.DataFrame({"x": np.arange(9.0)})
    explainer = alekit.Explainer(lambda d: d.x, X, X.x**2, fit=lambda X, y: lambda d: d.sum(axis=1))
    fx, null = explainer.effects(), explainer.null_distribution(n_draws=2)
    names = {name for _, name, _ in build.documented()}
    assert {f"alekit.{name}" for name in alekit.__all__} - names == {
        "alekit.__version__",
        "alekit.datasets",
    }
    for thing in (explainer, fx, fx["x"], null):
        public = {f"{type(thing).__name__}.{name}" for name in dir(thing) if name[0] != "_"}
        assert public - names <= {f"Effects.{name}" for name in ("get", "items", "keys", "values")}


def test_the_command_lines_page_has_every_flag():
    page = (build.DOCS / "command-line.md").read_text("utf-8")
    parameters = typer.main.get_command(app).commands["explain"].params
    flags = {flag for p in parameters for flag in p.secondary_opts or p.opts if flag != "data"}
    assert set(re.findall(r"--[a-z-]*[a-z]", page)) - {"--help"} == flags
