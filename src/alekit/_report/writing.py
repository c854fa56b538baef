"""The public `report` function. Plotting and templates load only when it is called."""

from collections.abc import Mapping

from alekit._results.comparison import Comparison
from alekit._results.effects import Effects, result_of
from alekit._results.records import Result
from alekit._support.files import StrPath, atomic_write, check_writable


def report(
    path: StrPath,
    *results: Effects | Comparison | None,
    title: str | None = None,
    details: Mapping[str, str] | None = None,
) -> None:
    """Write one self-contained HTML page that explains the results to a non-specialist.

    Parameters
    ----------
    path : path
        The file to write, whole or not at all.
    *results : Effects or Comparison
        At most one each from `effects()`, `interactions()`, `partial_dependence()` and `compare()`,
        and any from `subgroups()`. A comparison alone is led by its first model.
    title : str, optional
    details : dict, optional
        Further lines for the summary at the top, such as `{"Test score": "AUC 0.81"}`.

    Examples
    --------
    >>> alekit.report("ozone.html", explainer.effects(), title="What drives ozone")
    """
    check_writable(path)
    by_kind: dict[str, Result] = {}
    subgroups: list[Result] = []
    comparisons = [given for given in results if isinstance(given, Comparison)]
    comparison = next(iter(comparisons), None)
    if len(comparisons) > 1:
        raise ValueError("report got two comparisons. Pass all the models to one compare().")
    for given in results:
        if given is None or isinstance(given, Comparison):
            continue
        if not isinstance(given, Effects):
            raise TypeError(f"report takes results such as effects(); got {type(given).__name__}.")
        result = result_of(given)
        if result.about.heterogeneity_removed is not None:
            subgroups.append(result)
        elif by_kind.setdefault(result.about.kind, result) is not result:
            raise ValueError(f"report got two results of {result.about.kind}(). Pass one of each.")
    if comparison is not None:
        by_kind.setdefault(comparison._first.about.kind, comparison._first)
    if not by_kind and not subgroups:
        raise ValueError("report needs a result, as in report(path, explainer.effects()).")
    abouts = (result.about for result in by_kind.values())
    if len({(about.model, about.n_rows, about.response, about.outputs) for about in abouts}) > 1:
        raise ValueError("The results differ in model, data or scale. Take all from one Explainer.")

    from alekit._report.page import render

    kinds = (by_kind.get(kind) for kind in ("effects", "interactions", "partial_dependence"))
    effects, pairs, dependence = kinds
    page = render(effects, pairs, dependence, subgroups, comparison, title, dict(details or {}))
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
