"""Close relatives, by the KING-robust kinship, which needs no allele frequencies."""

from typing import NamedTuple

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Counts, Doubles, Indices, spread
from openadmix.io.genotypes import Genotypes

# The least kinship of duplicates and of each degree: halfway, in ratio, to the next degree's expected value.
DEGREES = tuple(2 ** -(degree + 1.5) for degree in range(4))
# Enough to set the third degree several standard deviations from no relation.
SCREENED_SNPS = 8192
# A pair with few calls in common needs an excess of this many standard deviations too.
EVIDENCE = 4.0


class Pairs(NamedTuple):
    rows: Indices
    """Pairs × 2 samples, the earlier first."""
    kinship: Doubles
    counts: Counts
    """Double heterozygotes, opposite homozygotes, each one's heterozygotes, and the SNPs called in both."""


def related_pairs(genotypes: Genotypes) -> Pairs:
    """To the third degree. All pairs are screened on common SNPs, and those that pass are counted on all."""
    runtime.status(f"Looking for relatives among {genotypes.n_samples:,} samples")
    heterozygotes = genotypes.variant_counts[:, 1].astype(np.int64)
    # Collapsed repeats are heterozygous in everyone, and say nothing.
    worth = np.where(heterozygotes > 0.75 * genotypes.variant_counts.sum(axis=1), 0, heterozygotes)
    common = np.argsort(worth, stable=True, descending=True)[: max(SCREENED_SNPS, len(worth) // 4)]
    snps = np.sort(common)[spread(len(common), SCREENED_SNPS)]
    # The screen may stop after its first thousand SNPs, so each thousand must span the genome.
    snps = snps[np.argsort(np.arange(len(snps)) % 8, kind="stable")]
    rows = _core.screen_pairs(runtime.workers(), genotypes.subset(variants=snps).packed, DEGREES[-1])
    counts = _core.pair_counts(runtime.workers(), genotypes.packed, rows)
    related = (kinship := king_kinship(counts)) > DEGREES[-1]
    kept = np.flatnonzero(related)[np.lexsort(rows[related].T[::-1])]
    return Pairs(rows[kept].astype(np.int64), kinship[kept], counts[kept])


def king_kinship(counts: Counts) -> Doubles:
    """From `Pairs.counts`. It is 0 where the pair has too few calls in common to show that it is more."""
    both, opposite, first, second, _ = counts.T.astype(np.float64)
    kinship = 0.5 - (4 * opposite + first + second - 2 * both) / (4 * np.maximum(np.minimum(first, second), 1))
    is_evident = both - 2 * opposite > EVIDENCE * np.sqrt(both + 4 * opposite)
    return np.asarray(np.where(is_evident, kinship, np.minimum(kinship, 0)))
