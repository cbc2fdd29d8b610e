"""Standard errors of Q, by resampling blocks of linked SNPs."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.ancestry.optimiser import Optimiser
from openadmix.arrays import Bytes, Floats, Indices, floats
from openadmix.compute.checkpoint import Checkpoint
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Point, Terms
from openadmix.errors import InputError
from openadmix.io.chromosomes import plain_names

# About 10 cM in people, which is ADMIXTURE's block.
BLOCK_BASES = 10_000_000
# With fewer, a standard error is itself uncertain by over a tenth.
LEAST_BLOCKS = 50
# Resampling is worth about ½ for each free entry of Q. A refit climbs to within this much an entry.
REFIT_GAIN = 0.002


class Bootstrap(NamedTuple):
    se: Floats
    """Samples × K standard errors."""
    bias: Floats
    """The replicates' mean, less the estimate."""
    replicates: int
    block_snps: int
    unconverged: int = 0
    """How many replicates ran out of sweeps."""


class Blocks(NamedTuple):
    """Moving blocks that wrap round within a contig, so that every SNP is as likely to be drawn."""

    order: Indices
    """The SNPs, by contig and position."""
    sizes: Indices
    """Of the contigs. One that is no longer than a block is drawn whole."""
    length: int

    @classmethod
    def of(cls, variants: pl.DataFrame) -> Self:
        if len(variants) < LEAST_BLOCKS:
            raise InputError(f"The bootstrap needs at least {LEAST_BLOCKS} variants, and there are {len(variants)}.")
        placed = variants.select(plain_names(variants["chromosome"]), "position").with_row_index()
        placed = placed.sort("chromosome", "position", "index")
        known = pl.col("position").filter(pl.col("position") > 0)
        contigs = placed.group_by("chromosome", maintain_order=True).agg(
            size=pl.len(), span=known.max() - known.min(), gaps=known.len().clip(1) - 1
        )
        span, longest = float(contigs["span"].sum()), len(variants) // LEAST_BLOCKS
        length = round(BLOCK_BASES * float(contigs["gaps"].sum()) / span) if span else longest
        order, sizes = (column.to_numpy().astype(np.int64) for column in (placed["index"], contigs["size"]))
        return cls(order, sizes, min(max(length, 1), longest))

    def draw(self, rng: np.random.Generator) -> Bytes:
        """How many times each SNP is drawn."""
        lengths = np.minimum(self.sizes, self.length)
        blocks = self.sizes / lengths
        contigs = rng.choice(len(blocks), round(blocks.sum()), p=blocks / blocks.sum())
        taken = lengths[contigs]
        steps = np.arange(taken.sum()) + np.repeat(rng.integers(self.sizes[contigs]) - taken.cumsum() + taken, taken)
        contigs = np.repeat(contigs, taken)
        snps = self.order[(self.sizes.cumsum() - self.sizes)[contigs] + steps % self.sizes[contigs]]
        return np.bincount(snps, minlength=len(self.order)).astype(np.uint8)


def resample(
    engine: Engine,
    terms: Terms,
    point: Point,
    blocks: Blocks,
    replicates: int,
    optimiser: Optimiser,
    checkpoint: Checkpoint,
) -> Bootstrap:
    name, k = f"bootstrap/{point.q.shape[1]}", point.q.shape[1]
    nothing = np.zeros(point.q.shape)
    sums = checkpoint.get(name) or {"done": np.zeros(0, np.int64), "shift": nothing, "square": nothing}
    work = partial(_refit, terms, point, blocks, optimiser.for_refits(REFIT_GAIN * k / len(point.p)))
    for number, (q, converged) in engine.each(work, np.setdiff1d(np.arange(replicates), sums["done"]).tolist()):
        shift = q - point.q
        done = np.append(sums["done"], number)
        totals = {"shift": sums["shift"] + shift, "square": sums["square"] + shift**2}
        sums = checkpoint.put(name, done=done, unconverged=sums.get("unconverged", 0) + (not converged), **totals)
    if unconverged := int(sums.get("unconverged", 0)):
        runtime.note(f"K = {k}: {unconverged:,} of {replicates:,} replicates did not converge. Raise --refit-sweeps.")
    bias = sums["shift"] / replicates
    variance = np.maximum(sums["square"] - replicates * bias**2, 0) / (replicates - 1)
    return Bootstrap(floats(np.sqrt(variance)), floats(bias), replicates, blocks.length, unconverged)


def _refit(
    terms: Terms, point: Point, blocks: Blocks, optimiser: Optimiser, engine: Engine, number: int
) -> tuple[Floats, bool]:
    # The last number keeps these draws apart from those of the runs.
    weights = blocks.draw(np.random.default_rng([optimiser.seed, number, 1]))
    ascent = optimiser.climb(engine, replace(terms, snp_weights=weights), point)
    return ascent.q, ascent.has_converged(optimiser.tol)
