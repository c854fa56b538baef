"""Colours, and text that stays text. Nothing here changes matplotlib's global style."""

import functools
import textwrap
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colour-blind safe palette, then three of Paul Tol's.
COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000",
    "#882255", "#999933", "#332288",
)  # fmt: skip
# Further lines differ in dashes too, so that they can be told apart in grey.
_DASHES = ("-", "-", "-", "-.", "-.", "-.", ":", ":", ":", ":")
DIVERGING = "RdBu_r"
INK, FAINT, EMPTY = "#333333", "#8a8a8a", "#cfcfcf"
BAND_COLOURS = ("#d4d4d4", "#ebebeb")
LABEL_SIZE, TICK_SIZE = 9.5, 8.5


def line_style(index: int, count: int) -> dict[str, Any]:
    if count > len(COLOURS):
        return {"color": mpl.colormaps["viridis"](0.9 * index / (count - 1)), "linestyle": "-"}
    return {"color": COLOURS[index], "linestyle": _DASHES[index]}


def new_figure(width: float, height: float, managed: bool) -> Figure:
    """Return a figure; `plt.show()` knows a managed one, which must also be closed."""
    if not managed:
        return Figure(figsize=(width, height), layout="constrained")
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(labelsize=TICK_SIZE, color=FAINT, length=3)


def shorten(text: Any, width: int, lines: int = 1) -> str:
    """Fit text in so many lines. The cut is in the middle, as names often differ at the end."""
    clean = "".join(c if c.isprintable() else " " for c in str(text))
    room = width * lines
    if len(clean) > room:
        clean = f"{clean[: room - room // 3 - 1]}…{clean[-(room // 3) :]}"
    return clean if len(clean) <= width else textwrap.fill(clean, _even_width(clean, width))


def _even_width(text: str, width: int) -> int:
    """Return a width that wraps the text into lines of about one length."""
    return len(text) // -(-len(text) // width) + 5


def literal(*texts: str, size: float = LABEL_SIZE) -> dict[str, Any]:
    """Return text properties under which users' text is drawn as it is, in fonts that have it."""
    families = tuple(mpl.rcParams["font.family"])
    foreign = sorted({c for text in texts for c in text if not c.isascii()})
    fallbacks = dict.fromkeys(_font_with(c, families) for c in foreign)
    fonts = [*families, *filter(None, fallbacks)]
    return {"parse_math": False, "usetex": False, "fontsize": size, "fontfamily": fonts}


@functools.cache
def _font_with(character: str, families: tuple[str, ...]) -> str | None:
    """Return an installed font that has the character, unless the default one does."""
    default = font_manager.findfont(font_manager.FontProperties(family=list(families)))
    if ord(character) in _characters(str(default)):
        return None
    plain = (f for f in font_manager.fontManager.ttflist if f.style == "normal" and f.weight == 400)
    for font in sorted(plain, key=lambda font: ("Sans" not in font.name, font.name)):
        if "Last Resort" not in font.name and ord(character) in _characters(font.fname):
            return font.name
    return None


@functools.cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):  # the font is gone, or is not one that FreeType can scale
        return frozenset()


def add_legend(owner: Any, entries: dict[str, Any], **options: Any) -> None:
    if entries:
        legend = owner.legend(
            list(entries.values()), ["x"] * len(entries), frameon=False, **options
        )
        # Set afterwards, because a legend drops labels that start with an underscore.
        for text, label in zip(legend.get_texts(), entries, strict=True):
            text.set(text=label, **literal(label, size=TICK_SIZE))
