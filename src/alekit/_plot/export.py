"""Figures as the bytes of a file."""

import io
import warnings

import matplotlib as mpl
from matplotlib.figure import Figure

# Without dates and random identifiers, equal figures give equal files.
_UNDATED = {
    "svg": {"Date": None, "Creator": None, "Type": None, "Format": None},
    "pdf": {"CreationDate": None},
}


def figure_bytes(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    with (
        mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "alekit"}),
        warnings.catch_warnings(),
    ):
        if file_format == "svg":
            # Text stays text, which the viewer draws with fonts of its own.
            warnings.filterwarnings(
                "ignore", "Glyph .* missing|Matplotlib currently does not support"
            )
        figure.savefig(buffer, format=file_format, dpi=150, metadata=_UNDATED.get(file_format))
    return buffer.getvalue()
