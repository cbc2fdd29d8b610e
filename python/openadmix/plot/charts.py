"""The report's other figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from openadmix.arrays import Floats, spread
from openadmix.io.chromosomes import plain_names
from openadmix.plot.canvas import figure_of, new_axes, new_figure
from openadmix.plot.style import FONT, PALETTE, WIDTH, shortened, styled

NAMED_CHROMOSOMES = 40
BANDS_IN_A_ROW, BAND_SAMPLES = 5, 400


@styled()
def interval_bands(values: Floats, names: Sequence[str], colours: Sequence[str]) -> Figure:
    """`values` is samples × K × (proportion, low, high)."""
    columns = min(len(names), BANDS_IN_A_ROW)
    rows = -(-len(names) // columns)
    figure = new_figure(WIDTH, 0.3 + 1.2 * rows, layout="constrained")
    for place, (name, colour) in enumerate(zip(names, colours, strict=True)):
        own = values[np.argsort(values[:, place, 0], stable=True)[spread(len(values), BAND_SAMPLES)], place]
        axes = figure.add_subplot(rows, columns, place + 1)
        axes.fill_between(range(len(own)), own[:, 1], own[:, 2], step="mid", color=colour, alpha=0.35, lw=0)
        axes.plot(own[:, 0], color=colour, lw=1)
        axes.set(title=shortened(name), xticks=[], ylim=(0, 1), yticks=[0, 0.5, 1] if place % columns == 0 else [])
    return figure


@styled()
def run_agreement(runs: Mapping[int, Sequence[Mapping[str, Any]]]) -> Figure:
    """Each run's likeness to the best run of its K."""
    axes = new_axes((WIDTH / 2, 2.2))
    for k, own in runs.items():
        shades = [PALETTE[0] if run["mode"] == 1 else PALETTE[5] for run in own]
        axes.scatter(
            k + min(0.25, 0.05 * (len(own) - 1)) * np.linspace(-1, 1, len(own)),
            [run["similarity"] for run in own],
            9,
            shades,
            lw=0,
        )
    axes.set(xlabel="K", ylabel="Similarity to the best run", ylim=(min(0.9, axes.get_ylim()[0]), 1.01))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure_of(axes)


@styled()
def aims_along_genome(aims: pl.DataFrame) -> Figure:
    """From the columns chromosome, position and score. Without positions, markers are evenly spaced."""
    number = pl.col("chromosome").cast(pl.Int64, strict=False)
    aims = aims.with_columns(plain_names(aims["chromosome"])).sort(number, "chromosome", "position", nulls_last=True)
    within = pl.col("position").clip(0) - pl.col("position").clip(0).min().over("chromosome")
    aims = aims.with_columns(
        step=within.diff().over("chromosome").fill_null(1).clip(1), run=pl.col("chromosome").rle_id()
    )
    aims = aims.with_columns(place=pl.col("step").cum_sum())
    axes = new_axes((WIDTH, 2.0))
    for parity, colour in enumerate((PALETTE[0], PALETTE[4])):
        own = aims.filter(pl.col("run") % 2 == parity)
        axes.plot(own["place"], own["score"], ".", color=colour, ms=2.5, mew=0, rasterized=True)
    middle = (pl.col("place").min() + pl.col("place").max()) / 2
    middles = aims.group_by("chromosome", maintain_order=True).agg(middle)
    ticks = middles if len(middles) <= NAMED_CHROMOSOMES else middles[:0]
    axes.set_xticks(ticks["place"], [shortened(name) for name in ticks["chromosome"]], fontsize=FONT - 1)
    axes.set(xlabel="Chromosome" if len(ticks) else f"{len(middles):,} contigs", ylabel="AIM score")
    axes.margins(x=0.01)
    return figure_of(axes)
