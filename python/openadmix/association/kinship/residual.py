"""Close relatives, by the correlation of their genotypes about what each one's own ancestry predicts.

That is the idea of PC-Relate and REAP. Dividing by each sample's own variance keeps it right under inbreeding too.
"""

import numpy as np
from numpy.typing import NDArray

from openadmix import _core, runtime
from openadmix.arrays import Counts, Doubles, Indices, floats
from openadmix.association.design import PackedDesign
from openadmix.association.kinship.ancestry import Ancestry, independent_snps
from openadmix.association.kinship.pedigree import families_of, relatives_matrix
from openadmix.compute.blas import times
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.relatives import DEGREES, EVIDENCE, Pairs, king_kinship, related_pairs
from openadmix.io.genotypes import Genotypes

# With fewer samples, allele frequencies cannot be told from the samples' own genotypes.
LEAST_SAMPLES = 20
# With this many bits the third degree is 7 standard deviations from no relation.
SKETCH_BITS = 16_384
# A sum of this many SNPs is about as often above its expectation as below. With 3, strangers of one population agree so
# often that a thousand times as many pairs pass the screen.
SNPS_A_BIT = 8
# Up to this many samples, counting all pairs is quicker than sketching.
COUNTED_SAMPLES = 300
SKETCHED_VALUES = 1 << 22
CHUNK_PAIRS = 1 << 18
# More samples than this are likelier to be a population that the components missed than one inbred family.
LARGEST_INBRED = 12
# The heterozygotes of a pair's shared calls that are enough to show how variable those SNPs are.
ENOUGH_HETEROZYGOTES = 200


def adjusted_pairs(genotypes: Genotypes) -> Pairs:
    """To the third degree. The kinship is half the correlation, so ¼ for siblings however inbred they are."""
    runtime.status(f"Looking for relatives among {genotypes.n_samples:,} samples")
    design = PackedDesign(CpuEngine(genotypes), False)
    if genotypes.n_samples < LEAST_SAMPLES or (ancestry := Ancestry.of(design)) is None:
        runtime.note("Too few samples are unrelated to give allele frequencies, so relatives are found as by KING.")
        return related_pairs(genotypes)
    if genotypes.n_samples <= COUNTED_SAMPLES:
        rows = np.column_stack(np.triu_indices(genotypes.n_samples, 1)).astype(np.uint32, order="C")
    else:
        # The signs of two normal variables agree in excess by the arcsine of their correlation.
        least = 2 / np.pi * np.arcsin(2 * DEGREES[-1])
        rows = _core.similar_sketches(runtime.workers(), _sketches(design, ancestry), least)
    counts, judge = _core.pair_counts(runtime.workers(), genotypes.packed, rows), _Judge(design, ancestry)
    chunks = (slice(start, start + CHUNK_PAIRS) for start in range(0, len(rows), CHUNK_PAIRS))
    kinship = np.concatenate([np.zeros(0), *(judge(rows[chunk].astype(np.int64), counts[chunk]) for chunk in chunks)])
    king = king_kinship(counts)
    if ancestry.yardstick.is_structure_fine or _largest_inbred_family(design, rows, kinship, king) > LARGEST_INBRED:
        runtime.note(
            "Structure here is too fine to be told from inbreeding, so the pairs are those that KING's "
            "kinship confirms, with its values. Inbred relatives may be missed."
        )
        kinship = np.where(kinship > DEGREES[-1], king, 0)
    kept = np.flatnonzero(kinship > DEGREES[-1])
    kept = kept[np.lexsort(rows[kept].T[::-1])]
    return Pairs(rows[kept].astype(np.int64), kinship[kept], counts[kept])


def _largest_inbred_family(design: PackedDesign, rows: Counts, kinship: Doubles, king: Doubles) -> int:
    """Of the close pairs that only inbreeding could make so distant."""
    pairs = rows[(kinship > DEGREES[-2]) & (king < -DEGREES[-1])].astype(np.int64)
    if not len(pairs):
        return 1
    return int(np.bincount(families_of(relatives_matrix(design.n_samples, pairs, np.ones(len(pairs))))).max())


def _sketches(design: PackedDesign, ancestry: Ancestry) -> NDArray[np.uint64]:
    """For each sample, the signs of random sums of its residuals at common SNPs."""
    rng, squares = np.random.default_rng(0), design.moments.squares
    common = np.flatnonzero(squares >= min(np.median(squares), squares.max() / 4) + 1e-9)
    wanted = SKETCH_BITS * SNPS_A_BIT
    drawn = np.concatenate([rng.permutation(common) for _ in range(-(-wanted // len(common)))])[:wanted]
    snps, signs = drawn.reshape(SNPS_A_BIT, -1), rng.choice(np.float32([-1, 1]), (SNPS_A_BIT, SKETCH_BITS, 1))
    genotypes, scores = design.engine.genotypes, floats(ancestry.scores.T)
    rates = floats(genotypes.sample_counts.sum(axis=1) / design.n_features)
    bits = np.empty((SKETCH_BITS // 8, design.n_samples), np.uint8)
    step = max(SKETCHED_VALUES // design.n_samples // 8, 1) * 8
    for start in range(0, SKETCH_BITS, step):
        runtime.status(f"Looking for relatives: sketch {start + 1:,} of {SKETCH_BITS:,}")
        own = slice(start, start + step)
        loadings = (ancestry.loadings.T[snps[:, own]] * signs[:, own]).sum(axis=0)
        sums = times(-loadings, scores * rates)
        for part, sign in zip(snps[:, own], signs[:, own], strict=True):
            sums += genotypes.packed.select_snps(part).decode(runtime.workers(), design.coding[part] * sign)
        flags = (sums > 0).view(np.uint8).reshape(-1, 8, design.n_samples)
        bits[start // 8 : own.stop // 8] = np.bitwise_or.reduce(flags << np.arange(8, dtype=np.uint8)[:, None], axis=1)
    return np.ascontiguousarray(bits.T).view(np.uint64)


class _Judge:
    """Gives pairs their kinship from their counts of calls, or 0 where the evidence is too weak."""

    def __init__(self, design: PackedDesign, ancestry: Ancestry) -> None:
        self._ancestry, scores, counts = ancestry, ancestry.scores, design.engine.genotypes.sample_counts
        calls = np.maximum(counts.sum(axis=1), 1)
        self._heterozygosity = counts[:, 1] / calls
        self._gram = times(ancestry.loadings, ancestry.loadings.T).astype(np.float64) / design.n_features
        self._products = design.combine(ancestry.loadings).T / calls[:, None]
        ones = np.ones((design.n_features, 1), np.float32)
        squares = design.engine.product(design.coding**2, ones, by_snp=False)[:, 0] / calls
        self._variances = np.maximum(squares - np.vecdot(scores, 2 * self._products - scores @ self._gram), 1e-12)
        # A regression leaves its own samples less than the true variance, and others more.
        self._sides = np.where(ancestry.is_training, -1.0, 1.0)
        leverages = np.vecdot(scores @ ancestry.inverse_gram, scores)
        self._true_variances = self._variances / np.maximum(1 + self._sides * leverages, 0.1)
        self._worth = independent_snps(design) / design.n_features
        # Among many pairs, chance alone reaches this many standard deviations.
        self._evidence = max(EVIDENCE, float(np.sqrt(4 * np.log(design.n_samples))))

    def __call__(self, pairs: Indices, counts: Counts) -> Doubles:
        (a, b), (both, opposite, first, second, shared) = pairs.T, counts.T.astype(np.float64)
        scores, shared = self._ancestry.scores, np.maximum(shared, 1)
        heterozygosities = self._heterozygosity[a] + self._heterozygosity[b]
        # The calls that a pair shares may be at more variable SNPs than the rest of theirs, or at less.
        richness = (first + second + ENOUGH_HETEROZYGOTES) / (heterozygosities * shared + ENOUGH_HETEROZYGOTES)
        apart = scores[a] - scores[b]
        explained = np.vecdot(apart, 2 * (self._products[a] - self._products[b]) - apart @ self._gram)
        distances = (first + second - 2 * both + 4 * opposite) / shared / richness - explained
        scales = np.sqrt(self._true_variances[a] * self._true_variances[b])
        overlap = np.vecdot(scores[a] @ self._ancestry.inverse_gram, scores[b]) * (self._sides[a] + self._sides[b]) / 2
        correlations = (self._variances[a] + self._variances[b] - distances) / (2 * scales) - overlap
        true_distances = self._true_variances[a] + self._true_variances[b] - 2 * scales * correlations
        is_evident = correlations * np.sqrt(self._worth * shared) > self._evidence
        is_family = self._ancestry.yardstick.is_family(true_distances, self._heterozygosity[pairs])
        return np.asarray(np.where(is_evident & is_family, np.minimum(correlations, 1) / 2, 0))
