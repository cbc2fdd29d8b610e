"""Ancestry proportions as stacked bars."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from openadmix import runtime
from openadmix.arrays import Floats, Indices, spread
from openadmix.components.result import PCA
from openadmix.errors import InputError
from openadmix.io.labels import Labels
from openadmix.plot import scatter
from openadmix.plot.bar_names import Names, largest
from openadmix.plot.canvas import WIDEST_INCHES, Size, extent, figure_of, given_axes, inches, new_figure
from openadmix.plot.ordering import Arrangement, Group
from openadmix.plot.panels import Ancestry, Panels
from openadmix.plot.ranks import Order
from openadmix.plot.style import FONT, SMALLEST_FONT, WIDTH, fitted, key_layout, line_height, styled, text_width

MAX_BARS = 2000
MOST_NAMES = int(WIDEST_INCHES / line_height())
# In inches. `RIGHT` holds the scale and its title, and `PCA_MARGIN` the axis of a PCA.
ROW_GAP, MARGIN, RIGHT, PCA_MARGIN = 0.05, 0.06, 0.28, 0.36
# The shares of a figure that its parts may take.
TITLES_SHARE, NAMES_SHARE, PCA_SHARE = 0.25, 0.3, 0.42


def bar_plot(
    panels: Ancestry,
    labels: Labels | None = None,
    *,
    order: Order = None,
    sample_order: Order = None,
    colors: str | Iterable[Any] | None = None,
    names: str | Sequence[str] | None = None,
    legend: bool | Sequence[str] | None = None,
    sample_ids: bool | Sequence[str] = False,
    pca: PCA | str | os.PathLike[str] | None = None,
    size: Size = None,
    dpi: float | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    samples: pl.DataFrame | None = None,
    few_calls: ArrayLike | None = None,
) -> Figure:
    """Draws ancestry proportions as stacked bars, with a row for each K, and a colour that stays with each population.

    Parameters
    ----------
    panels : Study, Fit, array, path or dict
        The proportions. A dict gives each row its title, or its K.
    labels : path, dict, list or column, optional
        Each sample's population, and perhaps superpopulation. By default, any that the fit was given.
    order : list, path or column, optional
        The populations from left to right, as names or as a file of names. Samples' IDs order the samples too. So
        does a number for each sample, such as its latitude, or the name of such a column in the file of labels.
        Whatever is left open is put like beside like.
    sample_order : list, path or column, optional
        The same for the samples within each population.
    colors : list, optional
        A colour for each column of Q. It follows that population into the rows of other K.
    names : list of str, optional
        A name for each column of Q, for the key.
    legend : bool or list of str, optional
        Whether to draw the key, or its `names`. By default it is drawn if the columns have names.
    sample_ids : bool or list of str
        Write each sample's ID under its bar, and the populations over the bars.
    pca : PCA or path, optional
        Principal components to draw beside the bars, in the colours of the largest K.
    size : str or pair of numbers, optional
        Such as "85mm", "85x60mm" or "7x3in". Bare numbers are inches up to a width of 24, and millimetres above.
    dpi : float, optional
        The resolution at which it is saved as PNG or TIFF. By default 300.
    ax : Axes or list of Axes, optional
        Your own axes to draw in: one to be divided among the rows, or one for each.
    samples : DataFrame, optional
        The FID and IID of each row, for joining labels to an array that did not come from a fit.
    few_calls : array of bool, optional
        The samples to mark as having too few calls. A fit knows its own.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with its `savefig`.

    Examples
    --------
    >>> study = oa.fit_range("cohort.bed", [2, 3], labels="labels.tsv")
    >>> figure = oa.bar_plot(study, order=["north", "middle", "south"], colors=["navy", "orange", "teal"], size="85mm")
    >>> figure.savefig("bars.pdf")
    """
    if not isinstance(sample_ids, bool) and len(sample_ids) and samples is None:
        samples = pl.DataFrame({"IID": list(map(str, sample_ids))})
    rows = Panels.of(panels, labels, samples, order, sample_order)
    has_names = not isinstance(legend, bool | None) and len(legend) > 0
    rows = rows.with_key(colors, legend if has_names and not isinstance(legend, bool) else names)
    if legend is True and not rows.names:
        rows = rows.with_key(names=[f"pop{column + 1}" for column in range(len(rows.colours))])
    rows = replace(rows, names=[]) if legend is False else rows
    rows = rows if few_calls is None else replace(rows, few_calls=np.asarray(few_calls, bool))
    return draw_bars(rows, sample_ids if isinstance(sample_ids, bool) else len(sample_ids) > 0, pca, size, dpi, ax)


@styled()
def draw_bars(
    panels: Panels,
    sample_ids: bool = False,
    pca: PCA | str | os.PathLike[str] | None = None,
    size: Size = None,
    dpi: float | None = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    if sample_ids and panels.samples is None:
        raise InputError("Nothing names the samples. Use --fam, or in Python give a fit or samples=.")
    if ax is not None and pca is not None:
        raise InputError("With ax, draw the PCA into other axes with pca_plot.")
    bars = _Bars(panels, sample_ids)
    if ax is not None:
        return bars.draw_into(ax, size, dpi)
    return bars.draw_alone(None if pca is None else scatter.as_pca(pca), size, dpi)


@dataclass(frozen=True)
class _Bars:
    panels: Panels
    sample_ids: bool

    def draw_alone(self, pca: PCA | None, size: Size, dpi: float | None) -> Figure:
        """Margins are measured here, since a layout engine takes longer than all the drawing."""
        (width, height), count = inches(size), len(self.panels.titles)
        share = 1 - PCA_SHARE * (pca is not None)
        titles = [fitted(title, TITLES_SHARE * share * (width or 2 * WIDTH)) for title in self.panels.titles]
        left = MARGIN + 0.06 + max(map(text_width, titles))
        width = width or max(
            WIDTH, min((left + RIGHT + line_height() * len(self._groups()[0])) / share, WIDEST_INCHES + 2)
        )
        span = share * width - left - RIGHT
        handles = self._handles(width - 2 * MARGIN - 0.3)
        key, key_height = (
            key_layout([str(own.get_label()) for own in handles], width - 2 * MARGIN) if handles else ({}, 0)
        )
        under, over = self._names(max(span, 0.2), NAMES_SHARE * (height or max(width, 4)))
        top, bottom = MARGIN + over.height, MARGIN + key_height + (under.height or 2 * line_height())
        row = float(np.clip(0.625 / count, 0.0625, 0.18)) * min(max(width, 5), WIDTH)
        side, floor = PCA_SHARE * width - PCA_MARGIN - MARGIN, max(bottom, key_height + PCA_MARGIN)
        least = (top + side + floor) * (pca is not None)
        height = height or max(top + bottom + count * (row + ROW_GAP) - ROW_GAP, least)
        row = (height - top - bottom + ROW_GAP) / count - ROW_GAP
        if row < line_height() or span < 0.3:
            raise InputError(f"size {size!r} leaves no room for {count} rows of bars and their names. Make it larger.")
        figure = new_figure(width, height, dpi)
        lowers = (height - top - (n + 1) * (row + ROW_GAP) + ROW_GAP for n in range(count))
        rows = [figure.add_axes((left / width, lower / height, span / width, row / height)) for lower in lowers]
        self._fill(rows, titles, under, over)
        fitting = (title for title in ("Ancestry proportion", "Ancestry") if text_width(title) < height - top - bottom)
        place = (share * width - MARGIN) / width, (height - top + bottom) / 2 / height
        figure.text(*place, next(fitting, ""), rotation=270, ha="right", va="center")
        if handles:
            figure.legend(handles=handles, loc="lower center", **key)
        if pca is not None:
            tall = min(1.5 * side, height - top - floor)
            box = (
                share + (PCA_MARGIN - MARGIN) / width,
                (height - top + floor - tall) / 2 / height,
                side / width,
                tall / height,
            )
            scatter.draw_by_ancestry(figure.add_axes(box), pca, self.panels)
        return figure

    def draw_into(self, ax: Axes | Sequence[Axes], size: Size, dpi: float | None) -> Figure:
        rows, count = [given_axes(own, size, dpi) for own in np.ravel(np.array(ax, object))], len(self.panels.titles)
        if len(rows) == 1 < count:
            rows[0].set_axis_off()
            rows = [
                rows[0].inset_axes((0, 1 - (n + 0.93) / (count - 0.07), 1, 0.93 / (count - 0.07))) for n in range(count)
            ]
        if len(rows) != count:
            raise InputError(f"ax has {len(rows)} axes, for {count} rows of bars. Give one, or one for each.")
        # A layout engine will narrow the axes to make room for the titles.
        width = 0.85 * extent(rows[0])[0]
        under, over = self._names(width, NAMES_SHARE * figure_of(rows[0]).get_figheight())
        self._fill(rows, [fitted(title, TITLES_SHARE * width + 0.2) for title in self.panels.titles], under, over)
        if handles := self._handles(width):
            below = offset_copy(rows[-1].transAxes, figure_of(rows[0]), y=-(under.height or 2 * line_height()))
            key = key_layout([str(own.get_label()) for own in handles], width)[0]
            rows[-1].legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, **key)
        return figure_of(rows[0])

    def _groups(self) -> tuple[list[Group], list[Group]]:
        """Those to name under the bars, and over them."""
        order, populations, superpopulations = self.panels.arrangement
        populations = [group for group in populations if group.name]
        if self.sample_ids and self.panels.samples is not None and len(order) <= MOST_NAMES:
            return [Group(name, n, n + 1) for n, name in enumerate(self.panels.samples["IID"][order])], populations
        return populations, superpopulations

    def _names(self, width: float, tallest: float) -> tuple[Names, Names]:
        (under, over), n_samples = self._groups(), len(self.panels.features)
        if self.sample_ids and n_samples > min(MOST_NAMES, width / line_height(SMALLEST_FONT)):
            runtime.note(f"The figure is too narrow for the IDs of {n_samples:,} samples, so they are left out.")
            under, over = replace(self, sample_ids=False)._groups()
        names = Names.of(largest(under, MOST_NAMES), n_samples, width, tallest)
        if len(names.groups) < len(under):
            runtime.note(
                f"The figure has room to name only the {len(names.groups)} largest of {len(under):,} populations."
            )
        return names, Names.of(over, n_samples, width, tallest / 2, may_lie=True)

    def _handles(self, room: float) -> list[Artist]:
        panels = self.panels
        handles: list[Artist] = [
            Patch(color=c, label=fitted(n, room)) for c, n in zip(panels.colours, panels.names, strict=False)
        ]
        is_marked = panels.few_calls is not None and panels.few_calls.any()
        return handles + [Line2D([], [], color="k", ls="", marker=7, ms=3, label="few calls")] * bool(is_marked)

    def _fill(self, rows: list[Axes], titles: list[str], under: Names, over: Names) -> None:
        panels, arrangement, n_samples = self.panels, self.panels.arrangement, len(self.panels.features)
        edges = _edges(arrangement, n_samples)
        for axes, title, q in zip(rows, titles, panels.matrices, strict=True):
            axes.set(xlim=(0, n_samples), ylim=(0, 1), xticks=[], yticks=[])
            axes.set_ylabel(title, size=FONT, rotation=0, ha="right", va="center")
            axes.spines[:].set(visible=True, linewidth=0.5)
            for level, side in ((0, "bottom"), (1, "top")) if extent(axes)[1] > 2 * line_height() else ():
                axes.annotate(str(level), (1, level), (2, 0), "axes fraction", "offset points", va=side, size=FONT - 1)
            _draw_layers(axes, q[arrangement.order], edges, arrangement, panels.colours)
        under.draw_under(rows[-1])
        over.draw_over(rows[0])
        if not under.groups:
            rows[-1].set_xlabel(f"{n_samples:,} samples", size=FONT)
        if panels.few_calls is not None and len(marked := np.flatnonzero(panels.few_calls[arrangement.order])):
            places = np.unique(edges[np.searchsorted(edges, marked, "right") - 1]) + 0.5
            rows[0].plot(places, np.ones(len(places)), "k", ls="", marker=7, ms=3, clip_on=False)


def _edges(arrangement: Arrangement, n_samples: int) -> Indices:
    """Of the bars. Among many samples a bar is the mean of several, but never of two populations that are named."""
    starts = [group.start for group in largest(arrangement.populations, MOST_NAMES)]
    return np.unique([*spread(n_samples, n_samples if n_samples < 2 * MAX_BARS else MAX_BARS), *starts, n_samples])


def _draw_layers(axes: Axes, q: Floats, edges: Indices, arrangement: Arrangement, colours: list[str]) -> None:
    tops = np.add.reduceat(q, edges[:-1], dtype=np.float64).cumsum(axis=1)
    tops /= np.maximum(tops[:, -1:], 1e-9)
    # Each layer reaches down to 0, behind the ones before it, so that no gap shows between them.
    shapes = [np.column_stack([np.repeat(edges, 2), np.pad(np.repeat(top, 2), 1)]) for top in tops.T[::-1]]
    axes.add_collection(PolyCollection(shapes, facecolors=colours[: q.shape[1]][::-1], linewidths=0), autolim=False)
    for groups, thickness in ((largest(arrangement.populations, MOST_NAMES), 0.3), (arrangement.superpopulations, 0.8)):
        axes.vlines([group.start for group in groups if group.start], 0, 1, color="black", linewidth=thickness)
