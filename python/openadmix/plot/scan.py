"""Figures of a scan: the Manhattan plot and the Q-Q plot."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv

from openadmix.arrays import Doubles, Indices
from openadmix.association.scan.result import GENOME_WIDE, LOG_COLUMN, Scan, TraitScan
from openadmix.errors import InputError
from openadmix.plot.canvas import Size, extent, figure_of, new_axes
from openadmix.plot.style import PALETTE, WIDTH, shortened, styled, text_width

# Points that fall in one cell of this grid are drawn once.
CELLS = 1200, 300
NAMED_CHROMOSOMES = 40
# Between chromosomes, as a share of the whole width.
GAP = 0.004
BAND_POINTS = 200
AXIS = "−log₁₀ p"


@styled()
def manhattan_plot(
    scan: Scan | TraitScan, *, size: Size = None, dpi: float | None = None, ax: Axes | None = None
) -> Figure:
    """Each variant's p-value along the genome, with a line at 5e-8.

    Parameters
    ----------
    scan : Scan or TraitScan
        Of one trait. From several, give `scan[name]`.
    size, dpi, ax
        As for `bar_plot`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> oa.manhattan_plot(oa.scan("cohort.bed", traits["height"]), size="85mm").savefig("scan.png")
    """
    trait = _one(scan)
    table, position = trait.table.drop_nulls(LOG_COLUMN), pl.col("base_pair_location")
    # Among variants that have positions, those that lack one would stand at the start as a peak of their own.
    is_lost = (position <= 0) & ((position > 0).mean().over("chromosome") > 0.5)
    table, lost = table.filter(~is_lost), table.select(is_lost.sum()).item()
    names, logs = table["chromosome"].unique(maintain_order=True), table[LOG_COLUMN].to_numpy()
    number = table["chromosome"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    # Where a chromosome's positions are unknown, or contigs are many, variants stand in their order.
    is_placed = (position.n_unique() > pl.len() // 2) & (len(names) <= NAMED_CHROMOSOMES)
    offset = pl.when(is_placed).then(position.clip(0) - position.clip(0).min()).otherwise(pl.int_range(pl.len()))
    offsets = table.select(offset.over("chromosome")).to_series().to_numpy()
    lengths = np.ones(len(names))
    np.maximum.at(lengths, number, offsets + 1)
    is_named = len(names) <= NAMED_CHROMOSOMES
    ends = np.cumsum(lengths + GAP * lengths.sum() * is_named)
    places = (ends - lengths)[number] + offsets

    axes, shown = new_axes((WIDTH, 2.4), size, dpi, ax), _distinct(places, logs)
    for side, colour in enumerate((PALETTE[0], PALETTE[4])):
        own = shown[number[shown] % 2 == side]
        axes.plot(places[own], logs[own], ".", color=colour, ms=3, mew=0)
    axes.axhline(-np.log10(GENOME_WIDE), color=PALETTE[5], lw=0.6, ls="--")
    ticks = dict(
        zip((ends - lengths / 2).tolist(), (shortened(name).removeprefix("chr") for name in names), strict=True)
    )
    ticks = _apart(ticks, ends[-1] / extent(axes)[0]) if is_named else {}
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set(
        xlabel=("Chromosome" if is_named else "Variants, by contig")
        + f" ({lost:,} variants of unknown position are not shown)" * bool(lost),
        ylabel=AXIS,
        ylim=(0, None),
        title=shortened(trait.title),
    )
    axes.margins(x=0.005)
    return figure_of(axes)


@styled()
def qq_plot(scan: Scan | TraitScan, *, size: Size = None, dpi: float | None = None, ax: Axes | None = None) -> Figure:
    """The p-values against those of variants with no effect, with a band that holds 95% of each of those.

    Parameters
    ----------
    scan : Scan or TraitScan
        Of one trait. From several, give `scan[name]`.
    size, dpi, ax
        As for `bar_plot`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> oa.qq_plot(oa.scan("cohort.bed", traits["height"]), size="85mm").savefig("scan.png")
    """
    trait = _one(scan)
    observed = np.sort(trait.table[LOG_COLUMN].drop_nulls().to_numpy())[::-1]
    count = len(observed)
    expected = -np.log10((np.arange(count) + 0.5) / count)
    ranks = np.unique(np.geomspace(1, count, BAND_POINTS).astype(np.int64))
    low, high = (-np.log10(betaincinv(ranks, count + 1 - ranks, share)) for share in (0.975, 0.025))

    axes, shown = new_axes((WIDTH / 2.4, WIDTH / 2.4), size, dpi, ax), _distinct(expected, observed)
    axes.fill_between(expected[ranks - 1], low, high, color="#E4E4E4", lw=0)
    axes.plot([0, expected[0]], [0, expected[0]], color="black", lw=0.5)
    axes.plot(expected[shown], observed[shown], ".", color=PALETTE[0], ms=3, mew=0)
    title = f"{shortened(trait.title)}: inflation factor {trait.inflation:.3f}"
    axes.set(xlabel=f"Expected {AXIS}", ylabel=f"Observed {AXIS}", xlim=(0, None), ylim=(0, None), title=title)
    return figure_of(axes)


def _apart(ticks: dict[float, str], per_inch: float) -> dict[float, str]:
    """Those whose names do not touch the one before."""
    kept, edge = {}, -np.inf
    for place, name in ticks.items():
        if place - (half := (text_width(name) / 2 + 0.02) * per_inch) > edge:
            kept[place], edge = name, place + half
    return kept


def _one(scan: Scan | TraitScan) -> TraitScan:
    if isinstance(scan, TraitScan):
        return scan
    if len(scan) > 1:
        raise InputError(f"This scan has several traits. Give one, such as scan[{next(iter(scan))!r}].")
    return next(iter(scan.values()))


def _distinct(x: Doubles, y: Doubles) -> Indices:
    column, row = (
        np.rint(values / max(values.max(), 1e-9) * cells) for values, cells in zip((x, y), CELLS, strict=True)
    )
    return np.unique(column * (CELLS[1] + 1) + row, return_index=True)[1]
