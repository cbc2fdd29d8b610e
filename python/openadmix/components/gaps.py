"""Components that rest on the calls that are there, rather than on a mean put in place of those that are not.

Each component is fitted by least squares to what the earlier ones leave, in turn by SNP and by sample (NIPALS).
Fitted all at once, a batch of samples that lacks the same SNPs would keep a component of its own.
"""

from collections.abc import Iterator

import numpy as np

from openadmix import runtime
from openadmix.arrays import Doubles, Floats, floats
from openadmix.compute.engine import Engine
from openadmix.compute.moments import Moments, centring

# A pass holds a number for each of these SNPs and each pair of components.
CHUNK_SNPS = 1 << 16
# So later components than these are only scaled for the missing calls, and not cleared of the earlier ones.
CLEARED_COMPONENTS = 12
# Rounds end when the scores move by less than this share of their length.
SETTLED, MAX_ROUNDS = 0.005, 6


def scores_given(engine: Engine, mean: Doubles, scale: Doubles, loadings: Doubles) -> Doubles:
    """Each sample's scores, for genotypes that are standardised as (g − mean) × scale."""
    first, second = _pairs(loadings.shape[1])
    products, overlaps = np.zeros((engine.genotypes.n_samples, loadings.shape[1])), np.zeros((1, len(first)))
    for snps, part in _chunks(engine):
        own = floats(loadings[snps])
        products += part.product(centring(mean[snps], scale[snps]), own, by_snp=False)
        overlaps = overlaps + part.product(_called(len(own)), own[:, first] * own[:, second], by_snp=False)
    calls = engine.genotypes.sample_counts.sum(axis=1)
    return _in_turn(products, overlaps, (1 - calls / len(mean))[:, None] * np.square(loadings).mean(axis=0))


def refined(
    engine: Engine, scale: Doubles, scores: Doubles, doubts: Doubles, trust: Doubles
) -> tuple[Doubles, Doubles, Doubles]:
    """From rough scores: better ones, their loadings, and each SNP's mean had no call been missing.

    `doubts` is each component's noise over its signal. At 0 a loading rests on the calls alone, however few they
    are, and at 1 a missing call counts as the mean. `trust` is the weight of each sample's calls.
    """
    for number in range(MAX_ROUNDS):
        runtime.status(f"Allowing for missing calls in the principal components, round {number + 1}")
        before = scores - scores.mean(axis=0)
        mean, loadings = _loadings_given(engine, scale, before, doubts, trust[:, None])
        scores = scores_given(engine, mean, scale, loadings)
        if np.linalg.norm(scores - scores.mean(axis=0) - before) < SETTLED * np.linalg.norm(before):
            break
    centre = scores.mean(axis=0)
    return scores - centre, loadings, mean + np.divide(loadings @ centre, scale, out=0 * scale, where=scale > 0)


def _loadings_given(
    engine: Engine, scale: Doubles, scores: Doubles, doubts: Doubles, trust: Doubles
) -> tuple[Doubles, Doubles]:
    count, (first, second) = scores.shape[1], _pairs(scores.shape[1])
    operand = floats(trust * np.hstack([np.ones_like(trust), scores, scores[:, first] * scores[:, second]]))
    mean, loadings = Moments.of(engine).mean.copy(), np.empty((len(scale), count))
    for snps, part in _chunks(engine):
        coding = centring(mean[snps], scale[snps])
        totals, products = np.hsplit(part.product(coding, operand[:, : 1 + count], by_snp=True), [1])
        seen = part.product(_called(len(coding)), operand, by_snp=True).astype(np.float64)
        calls, sums, overlaps = np.hsplit(seen, [1, 1 + count])
        # The samples that have a call may lie off the centre, and then so does their mean.
        centres = sums / (calls := np.maximum(calls, trust.min()))
        overlaps -= sums[:, first] * centres[:, second]
        unseen = np.maximum((trust * np.square(scores)).sum(axis=0) - overlaps[:, np.equal(first, second)], 0)
        loadings[snps] = _in_turn(products - totals * centres, overlaps, doubts * unseen)
        shift = np.einsum("ja,ja->j", centres, loadings[snps]) - (totals / calls)[:, 0]
        mean[snps] -= np.divide(shift, scale[snps], out=0 * shift, where=scale[snps] > 0)
    return mean, loadings


def _in_turn(products: Doubles | Floats, overlaps: Doubles, ridge: Doubles) -> Doubles:
    """Each row's coefficients, first to last. The `ridge` holds a row that has hardly any calls."""
    found, (first, second) = products.astype(np.float64), _pairs(products.shape[1])
    for a, b, overlap in zip(first, second, overlaps.T, strict=True):
        if a == b:
            found[:, a] /= np.maximum(overlap, 0) + ridge[:, a] + 1e-30
        else:
            found[:, a] -= overlap * found[:, b]
    return found


def _pairs(count: int) -> tuple[list[int], list[int]]:
    """Each component with every earlier one that it is cleared of, and then with itself."""
    pairs = [(a, b) for a in range(count) for b in range(0 if a < CLEARED_COMPONENTS else a, a + 1)]
    return [a for a, _ in pairs], [b for _, b in pairs]


def _called(n_snps: int) -> Floats:
    return np.ones((n_snps, 3), np.float32)


def _chunks(engine: Engine) -> Iterator[tuple[slice, Engine]]:
    for start in range(0, engine.genotypes.n_variants, CHUNK_SNPS):
        snps = slice(start, start + CHUNK_SNPS)
        yield snps, engine.on(engine.genotypes.subset(variants=snps))
