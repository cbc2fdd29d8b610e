"""What all figures have in common."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import is_color_like, to_hex, to_rgb, to_rgba_array
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from openadmix.errors import InputError

# Two columns of a journal.
WIDTH = 7.2
# In points. Journals take nothing smaller than the second.
FONT, SMALLEST_FONT = 7.0, 5.0
LONGEST_NAME = 40
# Okabe and Ito's colours and then Paul Tol's, both made for colour-blind readers.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    *("#332288", "#BBBBBB", "#882255", "#999933", "#222222", "#99DDFF", "#117733", "#FFCCCC", "#663333"),
)
SETTINGS: Any = {
    "font.size": FONT,
    "axes.titlesize": FONT + 1,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.5,
    "ytick.major.width": 0.5,
    "legend.frameon": False,
    "savefig.dpi": 300,
    # Users' labels may hold dollar signs. Journals ask for text that stays text.
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "savefig.bbox": "standard",
    "svg.fonttype": "none",
    "svg.hashsalt": "openadmix",
}


def colours(k: int) -> list[str]:
    """Beyond the palette, its colours come again, paler each time."""
    kept = 0.55 ** (np.arange(k) // len(PALETTE))
    return [to_hex(tuple(1 - kept[i] * (1 - np.array(to_rgb(PALETTE[i % len(PALETTE)]))))) for i in range(k)]


def completed(given: list[str], k: int) -> list[str]:
    """With more from the palette, each as unlike the rest as can be."""
    given = list(given)
    while len(given) < k:
        taken = to_rgba_array(given)
        given.append(max(colours(k + 6), key=lambda own: np.linalg.norm(taken - to_rgba_array(own), axis=1).min()))
    return given


def listed(values: str | Iterable[object]) -> list[str]:
    """From a list, or from one text with commas."""
    return [str(value).strip() for value in (values.split(",") if isinstance(values, str) else values)]


def chosen_colours(colors: str | Iterable[Any]) -> list[str]:
    """A shell takes # for a comment, so six hexadecimal digits will do without it."""
    given = listed(colors) if isinstance(colors, str) else list(colors)
    given = [f"#{own}" if isinstance(own, str) and re.fullmatch(r"[0-9a-fA-F]{6}", own) else own for own in given]
    if wrong := [own for own in given if not is_color_like(own)]:
        raise InputError(f"colors: {wrong[0]!r} is not a colour. Give names such as orange, or codes such as #0072B2.")
    return [to_hex(own) for own in given]


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(SETTINGS):
        yield


def shortened(name: str, longest: int = LONGEST_NAME) -> str:
    """On one line, and without the control characters that SVG forbids."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= longest else f"{name[: (longest - 1) // 2]}…{name[-(longest // 2) :]}"


def fitted(name: str, room: float, size: float = FONT) -> str:
    """Shortened until it is no longer than `room` inches."""
    cuts = (shortened(name, longest) for longest in range(min(len(name), LONGEST_NAME), 2, -1))
    return next((cut for cut in cuts if text_width(cut, size) <= room), shortened(name, 3))


def text_width(text: str, size: float = FONT) -> float:
    """In inches."""
    with warnings.catch_warnings(action="ignore"):
        return float(text_to_path.get_text_width_height_descent(text, FontProperties(size=size), False)[0] / 72)


def line_height(size: float = FONT) -> float:
    """In inches."""
    return 1.2 * size / 72


def font_for(lines: int, room: float) -> float:
    """The largest size, up to the usual, at which so many lines fit into `room` inches. It may be too small to use."""
    return min(FONT, room / max(lines, 1) / line_height(1))


def key_layout(names: Sequence[str], width: float) -> tuple[dict[str, Any], float]:
    """The options of a legend that is no wider than `width` inches, and its height."""
    widths, em = sorted((text_width(name) + 2.4 * FONT / 72 for name in names), reverse=True), FONT / 72
    columns = max(1, int(np.count_nonzero(np.cumsum(widths) <= width)))
    rows = -(-len(names) // columns)
    spacing = {"handlelength": 1.0, "handletextpad": 0.4, "columnspacing": 0.9, "labelspacing": 0.3}
    return {"ncols": -(-len(names) // rows), "borderaxespad": 0.2, "borderpad": 0.1, **spacing}, (1.5 * rows + 0.3) * em
