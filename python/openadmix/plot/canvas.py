"""A figure of the size that is asked for, or the user's own axes; and its file."""

import io
import os
import re
import warnings
from pathlib import Path
from typing import Any, BinaryIO, cast

import matplotlib.figure
from matplotlib.axes import Axes

from openadmix import checks, runtime
from openadmix.errors import InputError
from openadmix.io.ownership import FIGURE_MAKER
from openadmix.io.results import ResultSet
from openadmix.plot.style import styled

type Size = str | float | tuple[float, float] | None

FORMATS = ("png", "pdf", "svg", "tif", "tiff", "jpg", "jpeg", "eps", "ps", "webp")
PRINT_DPI, SCREEN_DPI = 300, 150
INCHES = {"mm": 1 / 25.4, "cm": 1 / 2.54, "in": 1.0, "inch": 1.0, "inches": 1.0}
LENGTH = r"(\d+\.?\d*|\.\d+)\s*(mm|cm|inches|inch|in)?"
# No figure is over 24 inches wide and none under 25 mm, so a bare number can mean only one of the two.
WIDEST_INCHES = 24.0
SMALLEST, LARGEST, MOST_PIXELS = 0.4, 100.0, 2e8


class Figure(matplotlib.figure.Figure):
    """One that shows itself in a notebook, and keeps its text as text however it is saved."""

    print_dpi: float = PRINT_DPI

    def savefig(self, fname: Any, **options: Any) -> None:
        options.setdefault("dpi", self.print_dpi)
        with styled():
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=SCREEN_DPI)
        return file.getvalue()


def inches(size: Size) -> tuple[float | None, float | None]:
    """The width and the height, where they are given."""
    if size is None:
        return None, None
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    if found := re.fullmatch(rf"{LENGTH}(?:\s*[x×,]\s*{LENGTH})?", text.strip().lower()):
        unit = found[2] or found[4] or ("in" if float(found[1]) <= WIDEST_INCHES else "mm")
        width = float(found[1]) * INCHES[unit]
        height = float(found[3]) * INCHES[found[4] or unit] if found[3] else None
        if all(SMALLEST <= length <= LARGEST for length in (width, width if height is None else height)):
            return width, height
        raise InputError(f"size must be from {SMALLEST} to {LARGEST:g} inches (11 mm to 2.5 m) each way, not {size!r}.")
    raise InputError(f"size must be a width, or a width and a height, such as 85mm, 85x60mm or 7x3in, not {size!r}.")


def new_figure(width: float, height: float, dpi: float | None = None, **options: Any) -> Figure:
    figure = Figure(figsize=(width, height), dpi=SCREEN_DPI, **options)
    figure.print_dpi = (
        PRINT_DPI if dpi is None else checks.number("dpi", dpi, 10, (MOST_PIXELS / width / height) ** 0.5)
    )
    return figure


def new_axes(usual: tuple[float, float], size: Size = None, dpi: float | None = None, ax: Axes | None = None) -> Axes:
    """`ax`, or else the one axes of a new figure. Without a height, that keeps the `usual` shape."""
    if ax is not None:
        return given_axes(ax, size, dpi)
    width, height = inches(size)
    width = width or usual[0]
    return new_figure(
        width, height or max(usual[1] * width / usual[0], min(usual[1], 1.6)), dpi, layout="constrained"
    ).subplots()


def given_axes(ax: object, size: Size, dpi: float | None) -> Axes:
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be Matplotlib axes, such as from plt.subplots(), not {type(ax).__name__}.")
    if size is not None or dpi is not None:
        raise InputError("With ax, the size and dpi are those of its own figure. Leave them out.")
    return ax


def figure_of(axes: Axes) -> matplotlib.figure.Figure:
    return cast(matplotlib.figure.Figure, axes.get_figure(root=True))


def extent(axes: Axes) -> tuple[float, float]:
    """In inches."""
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def figure_files(name: str, formats: tuple[str, ...] = ()) -> tuple[str, dict[str, str]]:
    """The prefix, and the format of each suffix. A name with a figure's suffix asks for that format."""
    chosen, suffix = {f".{format}": format for format in formats}, Path(name).suffix
    if suffix.lower()[1:] in FORMATS:
        return name.removesuffix(suffix), chosen | {suffix: suffix.lower()[1:]}
    return name, chosen or {".png": "png"}


def write_figure(results: ResultSet, figure: matplotlib.figure.Figure, formats: dict[str, str]) -> None:
    for suffix, format in formats.items():
        with results.open(suffix) as file:
            save(figure, file, format)


def save_figure(figure: matplotlib.figure.Figure, path: str | os.PathLike[str]) -> None:
    """Writes a figure at exactly its size, with text that stays text in PDF and SVG, as journals ask.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        One that openadmix drew, or your own with its plots in some of the axes.
    path : str or path
        Its suffix gives the format: .pdf, .svg, .png, .tiff, .jpg or .eps. Without one, .png is added.

    Examples
    --------
    >>> oa.save_figure(oa.bar_plot(oa.fit("cohort.bed", 3), size="85mm"), "bars.pdf")
    """
    prefix, formats = figure_files(os.fspath(path))
    with ResultSet(prefix, formats) as results:
        write_figure(results, figure, formats)


def save(figure: matplotlib.figure.Figure, file: BinaryIO, format: str) -> None:
    key = {"png": "Software", "pdf": "Creator", "svg": "Creator"}.get(format)
    options: dict[str, Any] = (
        {"metadata": {key: FIGURE_MAKER} | ({"Date": None} if format == "svg" else {})} if key else {}
    )
    with styled(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(file, format=format, **options)
    if format != "svg" and any("missing from font" in str(warning.message) for warning in caught):
        runtime.note(f"The font lacks some letters of the labels, so the {format.upper()} shows boxes. SVG keeps them.")
