"""The docs' examples run, and their pictures, links, flags and reference are current."""

import re

import build
import pytest
import typer

from alekit._cli.app import app

PAGES = [build.DOCS.parent / "README.md", *sorted(build.DOCS.glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path):
    build.run_examples(page, tmp_path)
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
    pictures = {link.removeprefix("images/") for link in links if link.startswith("images/")}
    assert {path.name for path in tmp_path.glob("*.png")} == pictures


def test_the_api_reference_is_current():
    assert (build.DOCS / "api.md").read_text("utf-8") == build.api_page(), "run docs/build.py"


def test_the_command_lines_page_has_every_flag():
    page = (build.DOCS / "command-line.md").read_text("utf-8")
    parameters = typer.main.get_command(app).commands["explain"].params
    flags = {flag for p in parameters for flag in p.secondary_opts or p.opts if flag != "data"}
    assert set(re.findall(r"--[a-z-]*[a-z]", page)) - {"--help"} == flags
