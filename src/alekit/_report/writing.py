"""The public `report` function. Plotting and templates load only when it is called."""

from collections.abc import Mapping

from alekit._results.effects import Effects
from alekit._support.files import StrPath, atomic_write, check_writable


def report(
    path: StrPath,
    *results: Effects | None,
    title: str | None = None,
    details: Mapping[str, str] | None = None,
) -> None:
    """Write one self-contained HTML page that explains the results to a non-specialist.

    Parameters
    ----------
    path : path
        The file to write, whole or not at all.
    *results : Effects
        At most one each from `effects()`, `interactions()` and `partial_dependence()`.
    title : str, optional
    details : dict, optional
        Further lines for the summary at the top, such as `{"Test score": "AUC 0.81"}`.
    """
    check_writable(path)
    by_kind: dict[str, Effects] = {}
    for result in results:
        if result is None:
            continue
        if not isinstance(result, Effects):
            raise TypeError(f"report takes results such as effects(); got {type(result).__name__}.")
        if by_kind.setdefault(result.about.kind, result) is not result:
            raise ValueError(f"report got two results of {result.about.kind}(). Pass one of each.")
    if not by_kind:
        raise ValueError("report needs a result, as in report(path, explainer.effects()).")
    if (
        len(
            {(r.about.model, r.about.n_rows, r.about.response, r.outputs) for r in by_kind.values()}
        )
        > 1
    ):
        raise ValueError("The results differ in model, data or scale. Take all from one Explainer.")

    from alekit._report.page import render

    kinds = (by_kind.get(kind) for kind in ("effects", "interactions", "partial_dependence"))
    effects, pairs, dependence = kinds
    page = render(effects, pairs, dependence, title, dict(details or {}))
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
