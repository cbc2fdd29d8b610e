"""Figures of a scan: the Manhattan plot and the Q-Q plot."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy.special import betaincinv

from openadmix.arrays import Doubles, Indices
from openadmix.association.scan.result import GENOME_WIDE, LOG_COLUMN, Scan, TraitScan
from openadmix.errors import InputError
from openadmix.plot.style import PALETTE, WIDTH, new_figure, shortened, styled

# Points that fall in one cell of this grid are drawn once.
CELLS = 1200, 300
NAMED_CHROMOSOMES = 40
# Between chromosomes, as a share of the whole width. One narrower than the second has no room for its name.
GAP, NARROWEST = 0.004, 0.012
BAND_POINTS = 200
AXIS = "−log₁₀ p"


@styled()
def manhattan_plot(scan: Scan | TraitScan) -> Figure:
    """Each variant's p-value along the genome, with a line at 5e-8.

    Parameters
    ----------
    scan
        Of one trait. From several, give `scan[name]`.
    """
    trait = _one(scan)
    table = trait.table.drop_nulls(LOG_COLUMN)
    names, logs = table["chromosome"].unique(maintain_order=True), table[LOG_COLUMN].to_numpy()
    number = table["chromosome"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    position = pl.col("base_pair_location")
    # Where a chromosome's positions are unknown, or contigs are many, variants stand in their order.
    is_placed = (position.n_unique() > pl.len() // 2) & (len(names) <= NAMED_CHROMOSOMES)
    offset = pl.when(is_placed).then(position.clip(0) - position.clip(0).min()).otherwise(pl.int_range(pl.len()))
    offsets = table.select(offset.over("chromosome")).to_series().to_numpy()
    lengths = np.ones(len(names))
    np.maximum.at(lengths, number, offsets + 1)
    is_named = len(names) <= NAMED_CHROMOSOMES
    ends = np.cumsum(lengths + GAP * lengths.sum() * is_named)
    places = (ends - lengths)[number] + offsets

    figure = new_figure(WIDTH, 2.4)
    axes, shown = figure.subplots(), _distinct(places, logs)
    for side, colour in enumerate((PALETTE[0], PALETTE[4])):
        own = shown[number[shown] % 2 == side]
        axes.plot(places[own], logs[own], ".", color=colour, ms=3, mew=0)
    axes.axhline(-np.log10(GENOME_WIDE), color=PALETTE[5], lw=0.6, ls="--")
    labelled = np.flatnonzero((lengths > NARROWEST * ends[-1]) & is_named)
    axes.set_xticks(
        (ends - lengths / 2)[labelled], [shortened(name).removeprefix("chr") for name in names.gather(labelled)]
    )
    axes.set(
        xlabel="Chromosome" if is_named else "Variants, by contig",
        ylabel=AXIS,
        ylim=(0, None),
        title=shortened(trait.name),
    )
    axes.margins(x=0.005)
    return figure


@styled()
def qq_plot(scan: Scan | TraitScan) -> Figure:
    """The p-values against those of variants with no effect, with a band that holds 95% of each of those.

    Parameters
    ----------
    scan
        Of one trait. From several, give `scan[name]`.
    """
    trait = _one(scan)
    observed = np.sort(trait.table[LOG_COLUMN].drop_nulls().to_numpy())[::-1]
    count = len(observed)
    expected = -np.log10((np.arange(count) + 0.5) / count)
    ranks = np.unique(np.geomspace(1, count, BAND_POINTS).astype(np.int64))
    low, high = (-np.log10(betaincinv(ranks, count + 1 - ranks, share)) for share in (0.975, 0.025))

    figure = new_figure(WIDTH / 2.4, WIDTH / 2.4)
    axes, shown = figure.subplots(), _distinct(expected, observed)
    axes.fill_between(expected[ranks - 1], low, high, color="#E4E4E4", lw=0)
    axes.plot([0, expected[0]], [0, expected[0]], color="black", lw=0.5)
    axes.plot(expected[shown], observed[shown], ".", color=PALETTE[0], ms=3, mew=0)
    title = f"{shortened(trait.name)}: inflation factor {trait.inflation:.3f}"
    axes.set(xlabel=f"Expected {AXIS}", ylabel=f"Observed {AXIS}", xlim=(0, None), ylim=(0, None), title=title)
    return figure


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
