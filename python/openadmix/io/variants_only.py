"""Recognising genotypes that were called only where they differ from the reference genome.

Their 0/0 calls are missing or absent, and what is left misleads any estimate. Conversion to another format keeps the
fault, and may swap the alleles, so it is recognised from the calls.
"""

from dataclasses import replace

import numpy as np

from openadmix.arrays import Flags, spread
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes

LEAST_CALLS = 50
# People of any population have two reference alleles at a third or more of common SNPs.
RARE = 0.01
# About 60% of the sites at which a person differs from the reference are heterozygous.
HETEROZYGOUS = 0.25
MISSING = 0.05
PROBED_SNPS, MATCHED_SNPS, SUSPECTS = 2000, 20_000, 50
# In standard errors.
EVIDENT = 4.0
REFERENCE_FORMATS = (".bcf", ".vcf.gz", ".vcf.bgz", ".vcf", ".pgen")


def refuse_variants_only(genotypes: Genotypes) -> None:
    """For a cohort. A cross also lacks one homozygote, but its missing calls have nothing to do with its alleles."""
    if (calls := genotypes.packed.called()) is None:
        return
    view = replace(genotypes, packed=calls).subset(variants=spread(genotypes.n_variants, PROBED_SNPS))
    none, one, two = view.variant_counts.T.astype(np.float64)
    called = none + one + two
    if (called > 0).sum() < LEAST_CALLS or called.mean() == view.n_samples:
        return
    is_gappy = called.mean() < (1 - MISSING) * view.n_samples and one.sum() > HETEROZYGOUS * called.sum()
    if is_gappy and np.mean((none > 0) & (two > 0)) < RARE:
        # The rarer the other allele, the fewer samples are called, and the more of those are heterozygous.
        seen = called > 0
        if _evidence(one[seen] / called[seen], called[seen] < np.median(called[seen])) > EVIDENT:
            _refuse(genotypes, np.ones(view.n_samples, bool))
    lacking = _lacks_a2(view) & (view.sample_counts.sum(axis=1) < (1 - MISSING) * view.n_variants)
    if len(suspects := np.flatnonzero(lacking)[:SUSPECTS]):
        # Where such a sample has no call, the others have more of the reference allele.
        frequency = (one + 2 * two) / np.maximum(2 * called, 1)
        gaps = view.subset(suspects).to_numpy() < 0
        if any(_evidence(frequency[called > 0], gap[called > 0]) > EVIDENT for gap in gaps):
            _refuse(genotypes, lacking)


def refuse_variants_only_at_model(shared: Genotypes, swapped: Flags, n_model: int) -> None:
    """For a cohort at the variants that it shares with a model, where one sample is enough to tell."""
    if (packed := shared.packed.called()) is None:
        return
    rows = spread(shared.n_variants, MATCHED_SNPS)
    view = replace(shared, packed=packed).subset(variants=rows)
    counts = view.sample_counts
    calls, lacking = counts.sum(axis=1), _lacks_a2(view)
    if not any(path.name.lower().endswith(REFERENCE_FORMATS) for path in shared.files):
        # A2 may be any allele, here or in the model, so it takes the other signs too.
        turned = view.subset(variants=swapped[rows]).sample_counts if swapped[rows].any() else 0 * counts
        lacking |= (calls >= LEAST_CALLS) & (counts[:, 2] - turned[:, 2] + turned[:, 0] < RARE * calls)
        lacking &= (counts[:, 1] > HETEROZYGOUS * calls) & (counts[:, 1] < (1 - RARE) * calls)
        lacking &= calls / len(rows) * shared.n_variants < (1 - MISSING) * n_model
    if lacking.any():
        _refuse(shared, lacking)


def _lacks_a2(genotypes: Genotypes) -> Flags:
    calls = genotypes.sample_counts.sum(axis=1)
    return np.asarray((calls >= LEAST_CALLS) & (genotypes.sample_counts[:, 2] < RARE * calls))


def _evidence(values: np.typing.NDArray[np.float64], group: Flags) -> float:
    """By how many standard errors the values are higher in the group."""
    if group.all() or not group.any() or not values.std():
        return 0.0
    return float(np.corrcoef(values, group)[0, 1] * np.sqrt(len(values)))


def _refuse(genotypes: Genotypes, samples: Flags) -> None:
    raise InputError(
        f"{genotypes.files[0] if genotypes.files else 'The input'} lists only the sites that differ from the reference "
        f"genome: 0/0 calls are lacking in {genotypes.name_samples(samples)}, which would bias the result. Call all "
        "samples at every site, for example with bcftools call without --variants-only, or from their gVCFs."
    )
