"""Fill the report's template."""

import base64
import functools
import hashlib
import itertools
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from alekit._core.arrays import strongest_first
from alekit._models.adapter import TIMED_RESPONSES
from alekit._plot.comparison import plot_comparison
from alekit._plot.curves import series_label
from alekit._plot.export import figure_bytes
from alekit._plot.figures import Look, draw_figure, panels
from alekit._plot.forest import plot_forest
from alekit._plot.importance import plot_importance
from alekit._plot.view import without_outliers
from alekit._report import sentences
from alekit._report.findings import findings, headline_score
from alekit._report.sketch import HEIGHT, WIDTH, sketch
from alekit._results.comparison import Comparison
from alekit._results.contrasts import find_contrasts
from alekit._results.methods import methods
from alekit._results.numbers import number
from alekit._results.records import Result, Series, TermResult

_OPEN_CURVES, _FULL_PLOTS, _RANKED_IN_PLOT = 12, 20, 20
_PAIRS_DRAWN, _PAIRS_LISTED = 4, 10
_SERIES_DESCRIBED, _CONTRASTS_DRAWN, _FEATURES_TO_SEARCH = 4, 30, 20
_SEARCH = """
const box = document.getElementById("search");
box.parentElement.hidden = false;
box.addEventListener("input", () => {
  const text = box.value.trim().toLowerCase();
  for (const item of document.querySelectorAll("[data-term]"))
    item.hidden = !item.dataset.term.toLowerCase().includes(text);
  for (const folded of document.querySelectorAll("details")) folded.open = text !== "";
});
"""


def render(
    effects: Result | None,
    pairs: Result | None,
    dependence: Result | None,
    subgroups: list[Result],
    comparison: Comparison | None,
    title: str | None,
    details: dict[str, str],
) -> str:
    first = effects or pairs or dependence or next(iter(subgroups), None)
    assert first is not None
    curves, about = effects or dependence, first.about
    events = "" if about.n_events is None else f", {about.n_events:,} events"
    facts = {
        "Model": about.model,
        "Data": f"{about.n_rows:,} rows, {about.n_columns:,} columns{events}",
        "Scale": f"Effects are changes in the {about.scale()}",
        **details,
    }
    if headline := headline_score(about, details):
        facts[headline[0]] = sentences.score_text(headline[1]) or "not known"
    is_long = curves is not None and len(curves.terms) > _FEATURES_TO_SEARCH
    return _template("report.html.jinja").render(
        title=title or f"What drives the {about.scale()}",
        about=about,
        facts=facts,
        curves=curves and _curves(curves, dependence if effects else None),
        pairs=pairs and _pairs(pairs),
        findings=findings(curves, pairs, details) if curves else [],
        subgroups=[_subgroups(result) for result in subgroups],
        comparison=comparison and _comparison(comparison),
        methods=methods(first).splitlines(),
        script=_SEARCH if is_long else "",
        script_hash=base64.b64encode(hashlib.sha256(_SEARCH.encode()).digest()).decode(),
        has_bands=first.terms[0].bands is not None,
        n_open=_OPEN_CURVES,
        settings=about.settings | _pair_settings(about.settings, pairs),
    )


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "number": number,
        "p_value": sentences.p_value,
        "score_name": sentences.score_name,
    }
    return environment.from_string(resources.files(__package__).joinpath(name).read_text("utf-8"))


def _pair_settings(shared: dict[str, str], pairs: Result | None) -> dict[str, str]:
    own = pairs.about.settings if pairs else {}
    return {f"{name} (pairs)": text for name, text in own.items() if shared.get(name) != text}


def _image(figure: Any) -> dict[str, Any]:
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    return _embedded(figure_bytes(figure, "svg"), width, height)


def _embedded(svg: bytes, width: int, height: int) -> dict[str, Any]:
    data = base64.b64encode(svg).decode()
    return {"source": f"data:image/svg+xml;base64,{data}", "width": width, "height": height}


def _strongest(effect: TermResult) -> list[Series]:
    series = list(effect.series())
    return [series[i] for i in strongest_first(np.array([s.statistics["aled"] for s in series]))]


def _ranking(effects: list[TermResult]) -> list[dict[str, Any]]:
    """Return a row per term, for its strongest output and group."""
    return [
        {"term": effect.title, "series": series_label(effect.about, series), **series.statistics}
        for effect in effects
        for series in _strongest(effect)[:1]
    ]


def _curves(effects: Result, dependence: Result | None) -> dict[str, Any]:
    ranked, scale = effects.ranked(), "ratio" if effects.about.ratio_name else "difference"
    contrasts = find_contrasts(effects, [t.name for t in ranked[:_OPEN_CURVES]], scale=scale)

    def card(rank: int, effect: TermResult) -> dict[str, Any]:
        in_view = without_outliers(effect)
        described = _strongest(in_view)[:_SERIES_DESCRIBED]
        if effect.about.response in TIMED_RESPONSES:
            described.sort(key=lambda series: series.output)
        if rank < _FULL_PLOTS:
            # The weaker features are folded away, and do without a second panel.
            has_means = effect.observed is not None and rank < _OPEN_CURVES
            look = Look(facet=False, compare=dependence, observed=has_means, scale=scale)
            image = _image(draw_figure(panels(effect, look), look, managed=False))
        else:
            svg = _template("sketch.svg.jinja").render(sketch(in_view, described, scale == "ratio"))
            image = _embedded(svg.encode(), WIDTH, HEIGHT)
        return {
            "term": effect.title,
            "sentences": [sentences.describe(in_view, series) for series in described],
            "left_out": effect.n_left_out,
            "image": image,
        }

    names = ", ".join(effect.title for effect in ranked[:5])
    return {
        "about": effects.about,
        "ranking": _ranking(ranked),
        "importance": _image(
            plot_importance(
                effects, _RANKED_IN_PLOT, "aled", managed=False, width=4.9, with_intervals=False
            )
        ),
        "importance_text": f"Bar chart of average effects. The strongest are, in order: {names}.",
        "forest": 0 < len(contrasts) <= _CONTRASTS_DRAWN
        and _image(plot_forest(contrasts, scale == "ratio", managed=False)),
        "cards": list(itertools.starmap(card, enumerate(ranked))),
        "explained": []
        if effects.r_squared is None
        else list(zip(effects.about.outputs, effects.r_squared, strict=True)),
    }


def _subgroups(result: Result) -> dict[str, Any]:
    [term], look = result.terms, Look(facet=False)
    described = [sentences.contrast_sentence(term, series) for series in _strongest(term)]
    return {
        "term": term.title,
        "sentences": [*result.about.lines()[1:], *described[:_SERIES_DESCRIBED]],
        "left_out": 0,
        "image": _image(draw_figure(panels(term, look), look, managed=False)),
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    curves, differences = comparison._overlaid
    scale = "ratio" if curves.about.ratio_name else "difference"

    def card(term: TermResult) -> dict[str, Any]:
        sizes = (f"{s.group}: {number(s.statistics['aled'])}" for s in _strongest(term))
        figure = plot_comparison(curves, differences, [term.name], None, scale, managed=False)
        text = f"Average effect (ALED) of {'; '.join(sizes)}."
        return {"term": term.title, "sentences": [text], "left_out": 0, "image": _image(figure)}

    models = {}
    for name, result in comparison._results.items():
        kind, scores = headline_score(result.about, {}) or ("", {})
        models[name] = (
            f"{result.about.model}. {kind}: {sentences.score_text(scores) or 'not known'}"
        )
    return {"models": models, "cards": [card(term) for term in curves.ranked()[:_OPEN_CURVES]]}


def _pairs(pairs: Result) -> dict[str, Any]:
    real = [effect for effect in pairs.ranked() if effect.statistics["aled"].any()]

    def card(effect: TermResult) -> dict[str, Any]:
        series = _strongest(effect)[0]
        low, high = (number(series.statistics[key]) for key in ("aler_min", "aler_max"))
        look = Look(series.output, facet=False)
        figure = draw_figure(panels(effect, look), look, managed=False)
        names = " and ".join(axis.title for axis in effect.axes)
        sentence = (
            f"Beyond their own effects, {names} together shift the "
            f"{effect.about.scale(series.output)} by {low} to {high}"
            f"{sentences.verdict(effect.about, effect.name, series)}."
        )
        return {
            "term": effect.title,
            "sentences": [sentence],
            "left_out": 0,
            "image": _image(figure),
        }

    return {
        "about": pairs.about,
        "count": len(pairs.terms),
        "ranking": _ranking(real[:_PAIRS_LISTED]),
        "cards": [card(effect) for effect in real[:_PAIRS_DRAWN]],
    }
