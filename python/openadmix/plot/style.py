"""What all figures have in common."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import matplotlib
import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from openadmix import runtime
from openadmix.io.ownership import FIGURE_MAKER

FORMATS = ("png", "pdf", "svg")
# Two columns of a journal.
WIDTH = 7.2
FONT = 7.0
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
    "figure.dpi": 150,
    "savefig.dpi": 300,
    # Users' labels may hold dollar signs. Journals ask for text that stays text.
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "openadmix",
}


def colours(k: int) -> list[str]:
    """Beyond the palette, its colours come again, paler each time."""
    kept = 0.55 ** (np.arange(k) // len(PALETTE))
    return [to_hex(tuple(1 - kept[i] * (1 - np.array(to_rgb(PALETTE[i % len(PALETTE)]))))) for i in range(k)]


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(SETTINGS):
        yield


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def shortened(name: str) -> str:
    """On one line, and without the control characters that SVG forbids."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME // 2 - 1]}…{name[-LONGEST_NAME // 2 :]}"


def text_width(text: str) -> float:
    """In inches."""
    with warnings.catch_warnings(action="ignore"):
        return float(text_to_path.get_text_width_height_descent(text, FontProperties(size=FONT), False)[0] / 72)


def save(figure: Figure, file: BinaryIO, format: str) -> None:
    with styled(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(file, format=format, metadata={"Software" if format == "png" else "Creator": FIGURE_MAKER})
    if format != "svg" and any("missing from font" in str(warning.message) for warning in caught):
        runtime.note(f"The font lacks some letters of the labels, so the {format.upper()} shows boxes. SVG keeps them.")
