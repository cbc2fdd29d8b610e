"""Samples on two principal components."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from openadmix import checks
from openadmix.arrays import Doubles, floats
from openadmix.components.result import PCA, load_pca
from openadmix.errors import InputError
from openadmix.io.ids import match_samples
from openadmix.io.labels import Labels, as_levels
from openadmix.plot.canvas import Size, extent, figure_of, inches, new_axes
from openadmix.plot.ordering import UNLABELLED, arrange
from openadmix.plot.panels import Ancestry, Panels
from openadmix.plot.ranks import Order, ranks_of
from openadmix.plot.style import FONT, PALETTE, WIDTH, chosen_colours, colours, fitted, key_layout, styled

# Populations differ in shape as well as in colour, so that neighbours in the key can be told apart.
MARKERS = "os^Dv"
UNKNOWN = "#BBBBBB"
# With more populations than this, a key would be larger than the figure.
MOST_KEYS = 60
# With more points than this they are pixels even in a PDF, which would otherwise be slow to open.
MOST_SHAPES = 20_000


@styled()
def pca_plot(
    pca: PCA | str | os.PathLike[str],
    labels: Labels | None = None,
    *,
    ancestry: Ancestry | None = None,
    components: tuple[int, int] = (1, 2),
    order: Order = None,
    colors: str | Iterable[Any] | None = None,
    names: str | Sequence[str] | None = None,
    legend: bool = True,
    size: Size = None,
    dpi: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draws the samples on two principal components, coloured by population or by ancestry.

    Projected samples have a black outline.

    Parameters
    ----------
    pca : PCA or path
        The components, or the prefix of their files.
    labels : path, dict, list or column, optional
        Each sample's population. By default, any that `pca` was given.
    ancestry : Study, Fit or array, optional
        Colour each sample by mixing the colours of its bar instead. Of several K the largest is used.
    components : pair of int
        The two to draw, from 1.
    order : list or path, optional
        The populations in the order of the key.
    colors : list, optional
        A colour for each population in that order or, with `ancestry`, for each column of Q.
    names : list of str, optional
        With `ancestry`, a name for each column of Q.
    legend : bool
        Whether to draw the key.
    size, dpi, ax
        As for `bar_plot`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> oa.pca_plot(oa.pca("cohort.bed"), "labels.tsv", size="85mm").savefig("pca.pdf")
    """
    pca = as_pca(pca)
    levels = pca.samples.select("^(super)?population$") if labels is None else as_levels(labels, pca.samples)
    axes = new_axes((WIDTH / 2, WIDTH / 2.3), size, dpi, ax)
    handles: list[Any] = []
    if ancestry is not None:
        panels = Panels.of(ancestry).with_key(colors, names)
        draw_by_ancestry(axes, pca, panels, components)
        handles = [Patch(color=colour, label=name) for colour, name in zip(panels.colours, panels.names, strict=False)]
    elif levels.width:
        handles = _draw_by_labels(axes, pca, levels, components, order, colors)
    else:
        _draw(
            axes,
            pca,
            components,
            np.tile(to_rgba_array(chosen_colours(colors or PALETTE[:1])[0]), (len(pca.samples), 1)),
        )
    if pca.samples["projected"].any():
        handles.append(Line2D([], [], ls="", marker="o", ms=4, mfc="white", mec="black", mew=0.5, label="projected"))
    if legend and 0 < len(handles) <= MOST_KEYS:
        _add_key(axes, handles, is_own=ax is None, may_grow=ax is None and inches(size)[1] is None)
    return figure_of(axes)


def as_pca(pca: object) -> PCA:
    if not isinstance(pca, PCA | str | os.PathLike):
        raise InputError(f"pca must be what oa.pca returns, or the prefix of its files, not {type(pca).__name__}.")
    return pca if isinstance(pca, PCA) else load_pca(pca)


def draw_by_ancestry(axes: Axes, pca: PCA, panels: Panels, components: tuple[int, int] = (1, 2)) -> None:
    q = max(panels.matrices, key=lambda own: own.shape[1])
    shades = np.vstack([q / q.sum(axis=1, keepdims=True) @ to_rgba_array(panels.colours), to_rgba_array(UNKNOWN)])
    if panels.samples is not None and not panels.samples["IID"].equals(pca.samples["IID"]):
        rows = match_samples("The proportions", panels.samples, pca.samples).fill_null(len(q)).to_numpy()
    elif len(q) in (len(pca.samples), len(pca.samples) - pca.samples["projected"].sum()):
        rows = np.minimum(np.arange(len(pca.samples)), len(q))
    else:
        raise InputError(f"ancestry has {len(q):,} rows and no IDs, but the PCA has {len(pca.samples):,} samples.")
    _draw(axes, pca, components, shades[rows].clip(0, 1))


def _draw_by_labels(
    axes: Axes,
    pca: PCA,
    levels: pl.DataFrame,
    components: tuple[int, int],
    order: Order,
    colors: str | Iterable[Any] | None,
) -> list[Line2D]:
    if levels.width > 1 and levels[:, 0].n_unique() > MOST_KEYS:
        levels = levels.select(population="superpopulation")
    ranks = ranks_of(order, None, pca.samples.select("FID", "IID").hstack(levels), {}, len(levels))
    rows, groups, _ = arrange(floats(pca.vectors * np.sqrt(pca.eigenvalues)), levels, ranks)
    named = list(dict.fromkeys(group.name for group in groups if group.name != UNLABELLED))
    palette = [colour for colour in colours(2 * len(named) + 1) if colour != UNKNOWN.lower()]
    if len(palette := palette if colors is None else chosen_colours(colors)) < len(named):
        raise InputError(f"colors has {len(palette)} entries, for {len(named)} populations. Give one for each.")
    looks = {name: (palette[n], MARKERS[n % len(MARKERS)]) for n, name in enumerate(named)}
    looks |= {UNLABELLED: (UNKNOWN, "o")} if len(named) < len({group.name for group in groups}) else {}
    shades, markers = np.empty((len(rows), 4)), np.empty(len(rows), "U1")
    for name, start, stop in groups:
        shades[rows[start:stop]], markers[rows[start:stop]] = to_rgba_array(looks[name][0]), looks[name][1]
    _draw(axes, pca, components, shades, markers)
    return [Line2D([], [], ls="", color=c, marker=m, ms=4, mew=0, label=name) for name, (c, m) in looks.items()]


def _draw(axes: Axes, pca: PCA, components: tuple[int, int], shades: Doubles, markers: Any = "o") -> None:
    if not isinstance(components, Sequence) or len(components) != 2 or len(pca.names) < 2:
        raise InputError(f"components must be two of the {len(pca.names)} principal components, such as (1, 2).")
    columns = [checks.whole_number("Each of components", number, 1, len(pca.names)) - 1 for number in components]
    area = float(np.clip(250 * np.prod(extent(axes)) / len(shades), 2, 14))
    projected, markers = pca.samples["projected"].to_numpy(), np.broadcast_to(markers, len(shades))
    for is_projected in (False, True):
        for marker in np.unique(markers[projected == is_projected]):
            own = (markers == marker) & (projected == is_projected)
            outline: dict[str, Any] = {"edgecolors": "black", "linewidths": 0.4 * is_projected}
            x, y = pca.vectors[own][:, columns].T
            axes.scatter(
                x,
                y,
                area * (1 + is_projected),
                shades[own],
                marker=marker,
                rasterized=len(shades) > MOST_SHAPES,
                **outline,
            )
    for axis, column, length in zip((axes.xaxis, axes.yaxis), columns, extent(axes), strict=True):
        share = 100 * pca.explained[column]
        axis.set_label_text(f"PC{column + 1} ({share:.{1 if share >= 1 else 2}f}%)", size=FONT)
        axis.set_major_locator(MaxNLocator(max(3, int(2.2 * length)), steps=[1, 2, 4, 5, 10]))
        axis.set_major_formatter(lambda value, _: f"{value:.3g}".replace("-", "−") if abs(value) > 1e-9 else "0")
        axis.labelpad = 2
    axes.tick_params(labelsize=FONT - 1, length=2, pad=1.5, width=0.5)
    axes.tick_params("y", labelrotation=90)
    for label in axes.get_yticklabels():
        label.set_verticalalignment("center")


def _add_key(axes: Axes, handles: list[Any], is_own: bool, may_grow: bool) -> None:
    figure = figure_of(axes)
    width = figure.get_figwidth() - 0.1 if is_own else extent(axes)[0]
    labels = [fitted(str(handle.get_label()), width - 0.3) for handle in handles]
    key, height = key_layout(labels, width)
    if may_grow:
        figure.set_figheight(figure.get_figheight() + height)
    if is_own:
        figure.legend(handles, labels, loc="outside lower center", **key)
    else:
        below = offset_copy(axes.transAxes, figure, y=-0.3)
        axes.legend(handles, labels, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, **key)
