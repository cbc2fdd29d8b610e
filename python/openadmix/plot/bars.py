"""Ancestry proportions as stacked bars."""

from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from openadmix.arrays import spread

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#444444")
MAX_BARS = 2000


def bar_plot(panels: Mapping[str, ArrayLike]) -> Figure:
    """One row for each Q, under its name. Samples are in one order, by their main ancestry in the first."""
    matrices = {name: np.asarray(q) for name, q in panels.items()}
    first = next(iter(matrices.values()))
    order = np.lexsort((-first.max(axis=1), first.argmax(axis=1)))
    edges = np.append(spread(len(first), MAX_BARS), len(first))
    figure = Figure(figsize=(10, 0.5 + 1.6 * len(matrices)), dpi=150, layout="constrained")
    rows = figure.subplots(len(matrices), sharex=True, squeeze=False)[:, 0]
    for axes, (name, q) in zip(rows, matrices.items(), strict=True):
        bars = np.add.reduceat(q[order], edges[:-1]) / np.diff(edges)[:, None]
        k = q.shape[1]
        colours = COLOURS if k <= len(COLOURS) else colormaps["turbo"](np.linspace(0, 1, k))
        axes.stackplot(edges, np.vstack([bars, bars[-1]]).T, step="post", colors=colours, linewidth=0)
        axes.set(xlim=(0, len(q)), ylim=(0, 1), yticks=(0, 0.5, 1), ylabel="Ancestry")
        axes.set_title(name, loc="left", parse_math=False)
    rows[-1].set_xlabel("Samples")
    return figure
