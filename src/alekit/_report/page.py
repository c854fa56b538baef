"""Fill the report's template."""

import base64
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from alekit._core.arrays import strongest_first
from alekit._plot.curves import series_label
from alekit._plot.export import figure_bytes
from alekit._plot.figures import draw_figure, panels
from alekit._plot.importance import plot_importance
from alekit._plot.view import without_outliers
from alekit._report import sentences
from alekit._results.records import Result, Series, TermResult

_OPEN_CURVES, _RANKED_IN_PLOT = 12, 20
_PAIRS_DRAWN, _PAIRS_LISTED = 4, 10
_SERIES_DESCRIBED = 4


def render(
    effects: Result | None,
    pairs: Result | None,
    dependence: Result | None,
    title: str | None,
    details: dict[str, str],
) -> str:
    first = effects or pairs or dependence
    assert first is not None
    curves, about = effects or dependence, first.about
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "number": sentences.number,
        "p_value": sentences.p_value,
        "score_name": sentences.score_name,
    }
    template = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    facts = {
        "Model": about.model,
        "Data": f"{about.n_rows:,} rows, {about.n_columns:,} columns",
        "Scale": f"Effects are changes in the {about.scale()}",
        **details,
        sentences.APPARENT_SCORE: sentences.score_text(about.score) or "not known",
    }
    return environment.from_string(template).render(
        title=title or f"What drives the {about.scale()}",
        about=about,
        facts=facts,
        curves=curves and _curves(curves, dependence if effects else None),
        pairs=pairs and _pairs(pairs),
        has_bands=first.terms[0].bands is not None,
        n_open=_OPEN_CURVES,
        settings=about.settings | _pair_settings(about.settings, pairs),
    )


def _pair_settings(shared: dict[str, str], pairs: Result | None) -> dict[str, str]:
    own = pairs.about.settings if pairs else {}
    return {f"{name} (pairs)": text for name, text in own.items() if shared.get(name) != text}


def _image(figure: Any) -> dict[str, Any]:
    data = base64.b64encode(figure_bytes(figure, "svg")).decode()
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    return {"source": f"data:image/svg+xml;base64,{data}", "width": width, "height": height}


def _strongest(effect: TermResult) -> list[Series]:
    series = list(effect.series())
    return [series[i] for i in strongest_first(np.array([s.statistics["aled"] for s in series]))]


def _ranking(effects: list[TermResult]) -> list[dict[str, Any]]:
    """Return a row per term, for its strongest output and group."""
    return [
        {"term": effect.name, "series": series_label(effect.about, series), **series.statistics}
        for effect in effects
        for series in _strongest(effect)[:1]
    ]


def _curves(effects: Result, dependence: Result | None) -> dict[str, Any]:
    ranked = effects.ranked()

    def card(effect: TermResult) -> dict[str, Any]:
        in_view = without_outliers(effect)
        described = _strongest(in_view)[:_SERIES_DESCRIBED]
        figure = draw_figure(panels(effect, None, facet=False), compare=dependence, managed=False)
        return {
            "term": effect.name,
            "sentences": [sentences.describe(in_view, series) for series in described],
            "left_out": effect.n_left_out,
            "image": _image(figure),
        }

    names = ", ".join(effect.name for effect in ranked[:5])
    return {
        "about": effects.about,
        "ranking": _ranking(ranked),
        "importance": _image(
            plot_importance(
                effects, _RANKED_IN_PLOT, "aled", managed=False, width=4.9, with_intervals=False
            )
        ),
        "importance_text": f"Bar chart of average effects. The strongest are, in order: {names}.",
        "cards": [card(effect) for effect in ranked],
        "explained": []
        if effects.r_squared is None
        else list(zip(effects.about.outputs, effects.r_squared, strict=True)),
    }


def _pairs(pairs: Result) -> dict[str, Any]:
    real = [effect for effect in pairs.ranked() if effect.statistics["aled"].any()]

    def card(effect: TermResult) -> dict[str, Any]:
        series = _strongest(effect)[0]
        low, high = (sentences.number(series.statistics[key]) for key in ("aler_min", "aler_max"))
        figure = draw_figure(panels(effect, series.output, False), series.output, managed=False)
        sentence = (
            f"Beyond their own effects, {' and '.join(effect.features)} together shift the "
            f"{effect.about.scale(series.output)} by {low} to {high}"
            f"{sentences.verdict(effect.about, effect.name, series)}."
        )
        return {
            "term": effect.name,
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
