"""Variants on the sex chromosomes, where some samples have one copy."""

import numpy as np

from openadmix.arrays import Doubles
from openadmix.compute.moments import Moments
from openadmix.io.chromosomes import of_sex, plain_names
from openadmix.io.genotypes import Genotypes

# The sex that has one copy of each. 23 is here only where it was found to be X.
HAPLOID = {"male": ("X", "23"), "female": ("Z",)}


def sex_columns(genotypes: Genotypes) -> Doubles:
    """Covariates that tell males, females and those of unknown sex apart."""
    return np.column_stack([of_sex(genotypes, sex) for sex in HAPLOID]).astype(np.float64)


def frequencies(genotypes: Genotypes) -> Doubles:
    """Of `a2`, at variants that are on no autosome. One copy is called as a homozygote, and counts here as one."""
    moments, names = Moments.of_counts(genotypes.variant_counts), plain_names(genotypes.variants["chromosome"])
    copies, alleles = moments.mean * moments.calls, 2 * moments.calls
    for sex, chromosomes in HAPLOID.items():
        if (samples := of_sex(genotypes, sex)).any() and (own := names.is_in(chromosomes).to_numpy()).any():
            haploid = Moments.of_counts(genotypes.subset(samples, own).variant_counts)
            copies[own] -= haploid.mean * haploid.calls / 2
            alleles[own] -= haploid.calls
    return np.asarray(copies / np.maximum(alleles, 1))
