"""How the response that the user asked for comes from one that the model gives."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from alekit._core.arrays import Array, some_rows
from alekit._data.rows import Rows
from alekit._models.adapter import Adapter
from alekit._models.answers import ask
from alekit._models.functions import Function
from alekit._models.links import floored_log, link_between, log_odds
from alekit._support.threads import one_thread

_ROWS_TRIED, _ROWS_FOR_FLOOR = 16, 2_000
_HIGHEST_FLOOR = 0.01
_OF_CLASSES = {"logit": "log odds", "softmax": "multinomial logit", "probit": "probit"}
_OF_CLASSES |= {"cloglog": "complementary log-log"}


@dataclass(frozen=True)
class Scale:
    asked: str  # the response that the model is asked for
    link: str | None = None  # between its raw score and its response, if that was needed
    step: str | None = None  # "log" or "logit", which is then applied to its answer
    floor: float = 0.0
    name: str | None = None  # if it says more than the response does

    def applied(self, answer: Array) -> Array:
        if self.step is None:
            return answer
        if self.step == "log" and self.asked != "proba" and (answer <= 0).any():
            raise ValueError(
                f"response='log' needs predictions above 0, but the model gives "
                f"{np.nanmin(answer):.3g}. Use the default response."
            )
        return (log_odds if self.step == "logit" else floored_log)(answer, self.floor)


def offered_responses(adapter: Adapter) -> tuple[str, ...]:
    """Return the adapter's own responses, and those that follow from them."""
    first = adapter.responses[0]
    derived = {"predict": ("log",), "proba": ("raw", "log")}.get(first, ())
    return tuple(dict.fromkeys((*adapter.responses, *derived)))


def link_of(adapter: Adapter, rows: Rows) -> str | None:
    """Return the link that the model's answers show; None if it has another, or does not tell."""
    natural, *others = adapter.responses
    if isinstance(adapter, Function) or "raw" not in others:
        return None
    table = rows.table.take(some_rows(len(rows), _ROWS_TRIED))
    with one_thread():
        return link_between(*(ask(adapter, table.copy(), r, None)[0] for r in ("raw", natural)))


def scale_for(adapter: Adapter, response: str, rows: Rows, classifies: bool) -> Scale:
    has_row_terms = rows.offset is not None or rows.exposure is not None
    link = link_of(adapter, rows) if has_row_terms or response in ("raw", "log") else None
    scale = partial(Scale, link=link)
    if response == "risk":
        return scale(response, name=adapter.risk_scale)
    if response not in ("raw", "log") or (isinstance(adapter, Function) and not classifies):
        return scale("predict", step="log") if response == "log" else scale(response)
    if not classifies:
        if response == "log" and link != "log":
            return scale("predict", step="log")
        names = {"log": "log", "logit": "log odds", "identity": "identity"}
        return scale("raw", name=names.get(link or ""))
    if response == "raw" and (link in _OF_CLASSES or "proba" not in adapter.responses):
        return scale("raw", name=_OF_CLASSES.get(link or ""))
    # Whatever else a classifier calls its raw score, it is not its log odds.
    step, name = ("logit", "log odds") if response == "raw" else ("log", "log probability")
    return scale("proba", step=step, floor=_floor(adapter, rows), name=name)


def _floor(adapter: Adapter, rows: Rows) -> float:
    """Return what a probability of 0 counts as: half the smallest other that the model gives."""
    table = rows.table.take(some_rows(len(rows), _ROWS_FOR_FLOOR))
    found, _ = ask(adapter, table.copy(), "proba", None)
    both = np.append(found, 1 - found)
    return float(both[both > 0].min(initial=_HIGHEST_FLOOR)) / 2
