"""A few lines of text above a short table, for terminals and notebooks."""

import html
from collections.abc import Mapping, Sequence

import pandas as pd

from alekit._core.arrays import Array

_ROWS_SHOWN = 30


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
