"""Draw several models' curves, and beside them their differences."""

from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from alekit._plot.figures import Look, Panel, draw_figure, panels
from alekit._results.records import Result
from alekit._support.checks import as_list

_MOST_FEATURES = 12


def plot_comparison(
    curves: Result,
    differences: Result,
    terms: Any = None,
    output: Any = None,
    scale: str = "difference",
    managed: bool = True,
) -> Figure:
    look, shown = Look(output, facet=False, scale=scale), list[Panel]()
    chosen = curves.ranked()[:_MOST_FEATURES] if terms is None else map(curves.term, as_list(terms))
    for term in chosen:
        [own], [apart] = (panels(t, look) for t in (term, differences.term(term.name)))
        title = apart.shown[0].group if len(apart.shown) == 1 else "Differences"
        title = title.replace(" - ", " / ") if scale == "ratio" else title
        shown += [own, replace(apart, title=title, role="difference")]
    return draw_figure(shown, look, managed=managed)
