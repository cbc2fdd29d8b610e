"""Ancestry proportions as stacked bars."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from openadmix.ancestry.matching import aligning_orders, as_proportions
from openadmix.arrays import Doubles, Floats, Indices, floats, spread
from openadmix.errors import InputError
from openadmix.forks import refuse_forks
from openadmix.io.labels import Labels, levels_of_rows
from openadmix.plot.ordering import Arrangement, Group, arrange
from openadmix.plot.style import FONT, WIDTH, colours, shortened, styled, text_width

MAX_BARS = 2000
MAX_PANELS = 200
MAX_WIDTH = 24.0
# In inches.
ROW_GAP, MARGIN, RIGHT, LEADER, LINE = 0.05, 0.08, 0.36, 0.12, 1.2 * FONT / 72


def bar_plot(
    panels: Mapping[str, ArrayLike],
    labels: Labels | None = None,
    *,
    samples: pl.DataFrame | None = None,
    few_calls: ArrayLike | None = None,
    legend: Sequence[str] = (),
    sample_ids: Sequence[str] = (),
) -> Figure:
    """A row for each Q, beside its name, with columns matched so that colours stay put.

    Args:
        labels: Each sample's population, or a frame of populations and superpopulations as `read_labels` gives.
        samples: The FID and IID of each row, such as `fit.samples`, for labels that carry IDs.
        few_calls: Which samples to mark as having too few calls.
        legend: The names of the colours.
        sample_ids: Written under the bars in place of the populations, if there is room.
    """
    refuse_forks()
    if not 0 < len(panels) <= MAX_PANELS:
        raise InputError(f"A plot takes from 1 to {MAX_PANELS} sets of proportions, not {len(panels)}.")
    matrices = [floats(as_proportions(q)) for q in panels.values()]
    matrices = [q[:, order] for q, order in zip(matrices, aligning_orders(matrices), strict=True)]
    n_samples = len(matrices[0])
    features = np.hstack(list({q.shape[1]: q for q in reversed(matrices)}.values()))
    if samples is None and len(sample_ids):
        samples = pl.DataFrame({"IID": sample_ids})
    arrangement = arrange(features, None if labels is None else levels_of_rows(labels, n_samples, samples))
    named = [group for group in arrangement.populations if group.name]
    if 0 < len(sample_ids) <= MAX_WIDTH / LINE:
        named = [Group(sample_ids[sample], place, place + 1) for place, sample in enumerate(arrangement.order)]
    marked = np.flatnonzero([] if few_calls is None else np.asarray(few_calls)[arrangement.order])
    keys = [Patch(color=c, label=shortened(name)) for c, name in zip(colours(len(legend)), legend, strict=True)]
    with styled():
        figure, rows = _frame(list(panels), _largest(named), arrangement, len(keys) + bool(len(marked)))
        edges = _edges(arrangement, n_samples)
        for axes, q in zip(rows, matrices, strict=True):
            _draw_bars(axes, q[arrangement.order], edges, arrangement)
        _name_populations(rows[-1], _largest(named))
        _name_superpopulations(rows[0], arrangement.superpopulations)
        if len(marked):
            places = np.unique(edges[np.searchsorted(edges, marked, "right") - 1]) + 0.5
            (mark,) = rows[0].plot(places, np.full(len(places), 1.0), "k", ls="", marker=7, ms=3, clip_on=False)
            mark.set_label("few calls")
        if handles := [*keys, *([mark] if len(marked) else [])]:
            figure.legend(handles=handles, loc="lower center", ncols=min(len(handles), 6), borderaxespad=0.2)
    return figure


def _largest(groups: list[Group]) -> list[Group]:
    """As many as the widest figure can name."""
    kept = sorted(groups, key=lambda group: group.start - group.stop)[: int(MAX_WIDTH / LINE)]
    return sorted(kept, key=lambda group: group.start)


def _frame(names: list[str], named: list[Group], arrangement: Arrangement, keys: int) -> tuple[Figure, list[Axes]]:
    """Margins are measured here, since a layout engine takes longer than all the drawing."""
    left = MARGIN + 0.06 + max(text_width(shortened(name)) for name in names)
    width = max(WIDTH, left + RIGHT + LINE * len(named))
    row = float(np.clip(4.5 / len(names), 0.45, 1.3))
    below = LEADER + 0.05 + max(text_width(shortened(group.name)) for group in named) if named else 2.5 * LINE
    bottom = MARGIN + below + 1.4 * LINE * -(-keys // 6)
    top = MARGIN + (0.1 + _heading_height(arrangement, width - left - RIGHT) if arrangement.superpopulations else 0)
    height = bottom + top + len(names) * (row + ROW_GAP) - ROW_GAP
    figure, rows = Figure(figsize=(width, height)), []
    for index, name in enumerate(names, 1):
        lower = height - top - index * (row + ROW_GAP) + ROW_GAP
        axes = figure.add_axes((left / width, lower / height, 1 - (left + RIGHT) / width, row / height))
        axes.set(xlim=(0, len(arrangement.order)), ylim=(0, 1), xticks=[], yticks=[])
        axes.set_ylabel(shortened(name), rotation=0, ha="right", va="center")
        axes.spines[:].set_visible(True)
        for level, side in ((0, "bottom"), (1, "top")):
            axes.annotate(str(level), (1, level), (2, 0), "axes fraction", "offset points", va=side, size=FONT - 1)
        rows.append(axes)
    title = "Ancestry proportion" if len(names) * row > 1 else "Ancestry"
    figure.text(1 - MARGIN / width, (height - top + bottom) / 2 / height, title, rotation=270, ha="right", va="center")
    if not named:
        rows[-1].set_xlabel(f"{len(arrangement.order):,} samples")
    return figure, rows


def _edges(arrangement: Arrangement, n_samples: int) -> Indices:
    """Of the bars. Among many samples a bar is the mean of several, but never of two populations that are named."""
    starts = [group.start for group in _largest(arrangement.populations)]
    return np.unique([*spread(n_samples, n_samples if n_samples < 2 * MAX_BARS else MAX_BARS), *starts, n_samples])


def _draw_bars(axes: Axes, q: Floats, edges: Indices, arrangement: Arrangement) -> None:
    tops = np.add.reduceat(q, edges[:-1], dtype=np.float64).cumsum(axis=1)
    tops /= np.maximum(tops[:, -1:], 1e-9)
    # Each layer reaches down to 0, behind the ones before it, so that no gap shows between them.
    shapes = [np.column_stack([np.repeat(edges, 2), np.pad(np.repeat(top, 2), 1)]) for top in tops.T[::-1]]
    layers = PolyCollection(shapes, facecolors=colours(q.shape[1])[::-1], linewidths=0)
    axes.add_collection(layers, autolim=False)
    for groups, thickness in ((_largest(arrangement.populations), 0.3), (arrangement.superpopulations, 0.8)):
        axes.vlines([group.start for group in groups if group.start], 0, 1, color="black", linewidth=thickness)


def _inches(axes: Axes) -> tuple[float, float]:
    """Of one sample's width, and of the row's height."""
    return axes.bbox.width / axes.figure.dpi / axes.get_xlim()[1], axes.bbox.height / axes.figure.dpi


def _places(axes: Axes, groups: list[Group]) -> Doubles:
    """For each name, as near to its group's middle as its neighbours allow."""
    room = LINE / _inches(axes)[0] * (np.arange(len(groups)) + 0.5)
    free = isotonic_regression([(group.start + group.stop) / 2 for group in groups] - room).x
    return np.asarray(np.clip(free, 0, axes.get_xlim()[1] - room[-1] - room[0]) + room)


def _name_populations(axes: Axes, groups: list[Group]) -> None:
    if not groups:
        return
    height, places = _inches(axes)[1], _places(axes, groups)
    centres = [(group.start + group.stop) / 2 for group in groups]
    depth, transform = -LEADER / height, axes.get_xaxis_transform()
    leaders = [[(a, 0), (a, depth / 4), (b, 3 * depth / 4), (b, depth)] for a, b in zip(centres, places, strict=True)]
    lines = LineCollection(leaders, colors="black", linewidths=0.4, transform=transform, clip_on=False)
    axes.add_collection(lines, autolim=False)
    for group, place in zip(groups, places, strict=True):
        axes.text(place, 1.2 * depth, shortened(group.name), rotation=90, ha="center", va="top", transform=transform)


def _is_upright(groups: list[Group], inches_a_sample: float) -> bool:
    return any(text_width(shortened(g.name)) > inches_a_sample * (g.stop - g.start) + 0.05 for g in groups)


def _heading_height(arrangement: Arrangement, width: float) -> float:
    groups = arrangement.superpopulations
    upright = _is_upright(groups, width / len(arrangement.order))
    return max(text_width(shortened(group.name)) for group in groups) if upright else LINE


def _name_superpopulations(axes: Axes, groups: list[Group]) -> None:
    if not groups:
        return
    (sample, height), transform = _inches(axes), axes.get_xaxis_transform()
    rotation, level = 90 * _is_upright(groups, sample), 1 + 0.06 / height
    for group, place in zip(groups, _places(axes, groups), strict=True):
        inset = min(0.015 / sample, (group.stop - group.start) / 4)
        ends = group.start + inset, group.stop - inset
        axes.plot(ends, (level, level), "k", linewidth=0.8, transform=transform, clip_on=False)
        axes.text(
            place,
            level + 0.03 / height,
            shortened(group.name),
            rotation=rotation,
            ha="center",
            va="bottom",
            transform=transform,
        )
