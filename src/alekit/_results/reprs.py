"""A few lines of text above a short table, for terminals and notebooks."""

import html
from collections.abc import Mapping, Sequence

import pandas as pd

from alekit._core.arrays import Array
from alekit._results.records import Result
from alekit._results.tables import statistics_table

_ROWS_SHOWN = 30
_COLUMNS_SHOWN = (
    "term", "output", "group", "aled", "aler_min", "aler_max",
    "naled", "heterogeneity", "n_missing", "aled_p", "aled_p_holm", "groups_p",
)  # fmt: skip


def notes(result: Result) -> list[str]:
    lines = result.about.lines()
    if result.r_squared is not None:
        shares = ", ".join(f"{share:.1%}" for share in result.r_squared)
        lines.append(f"The curves explain {shares} of the variance of the predictions.")
    return lines + result.about.cautions()


def summary(result: Result) -> tuple[list[str], dict[str, Array]]:
    columns = statistics_table(result.terms).arrays
    hidden = {"output": len(result.about.outputs) == 1, "n_missing": not columns["n_missing"].any()}
    shown = (name for name in _COLUMNS_SHOWN if name in columns and not hidden.get(name))
    return notes(result), {name: columns[name] for name in shown}


def _shown(
    columns: Mapping[str, Array], most: int | None = _ROWS_SHOWN
) -> tuple[pd.DataFrame, list[str]]:
    frame = pd.DataFrame(columns)
    rest = len(frame) - len(frame[:most])
    return frame[:most], [f"... and {rest:,} more rows"] if rest else []


def as_text(
    lines: Sequence[str], columns: Mapping[str, Array], most: int | None = _ROWS_SHOWN
) -> str:
    frame, more = _shown(columns, most)
    return "\n".join([*lines, frame.to_string(index=False, float_format="{:.4g}".format), *more])


def as_html(lines: Sequence[str], columns: Mapping[str, Array]) -> str:
    frame, more = _shown(columns)
    above, below = (
        "".join(f"<p>{html.escape(line)}</p>" for line in part) for part in (lines, more)
    )
    table = frame.to_html(index=False, float_format="{:.4g}".format, border=0)
    # These classes stop notebooks from reading dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{above}{table}{below}</div>'
