"""How many alleles each sample's calls stand for."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix import runtime
from openadmix.arrays import Bytes, Flags
from openadmix.errors import InputError
from openadmix.io.chromosomes import of_sex, plain_names
from openadmix.io.genotypes import Genotypes

# An outbred sample has dozens of heterozygotes among so many calls, even at rare alleles.
LEAST_CALLS = 1000
PLINK_CODES = {"X": "23", "Y": "24", "XY": "25", "M": "26", "MT": "26"}


class HaploidRegion(NamedTuple):
    """The calls of these samples at these SNPs."""

    samples: Flags
    snps: Flags


def lacks_heterozygotes(genotypes: Genotypes) -> Flags:
    """The samples that are pseudo-haploid or inbred."""
    counts = genotypes.sample_counts
    return np.asarray((counts[:, 1] == 0) & (counts.sum(axis=1) >= LEAST_CALLS))


def resolve_ploidy(autosomes: Genotypes, ploidy: ArrayLike | None) -> Bytes:
    """`ploidy` for each sample or, if it is None, 1 for those with no heterozygote and 2 for the rest."""
    if ploidy is None and autosomes.has_likelihoods:
        # One read shows no heterozygote, and likelihoods already allow for that.
        ploidy = 2
    if ploidy is not None:
        given = np.asarray(ploidy)
        if given.shape not in ((), (autosomes.n_samples,)) or not np.isin(given, (1, 2)).all():
            raise InputError(f"ploidy must be 1 or 2, once or for each of the {autosomes.n_samples:,} samples.")
        return np.full(autosomes.n_samples, given, np.uint8)
    if (haploid := lacks_heterozygotes(autosomes)).any():
        runtime.note(
            f"No heterozygotes, so each call counts as one allele, in {autosomes.name_samples(haploid)}. "
            "--ploidy 2 counts two."
        )
    return np.asarray(np.where(haploid, 1, 2), np.uint8)


def haploid_region(genotypes: Genotypes, spec: str) -> HaploidRegion:
    """From ADMIXTURE's notation: `*`, `*:23,24`, `male:*` or `male:23`. X stands for 23, and so on."""
    parts = re.fullmatch(r"(\*|male|female)(?::(\*|[^\s:;*,]+(?:,[^\s:;*,]+)*))?", str(spec).strip(), re.IGNORECASE)
    if not parts:
        raise InputError(f"The haploid calls must be given as in '*', '*:23,24', 'male:*' or 'male:23', not {spec!r}.")
    who, where = parts[1].lower(), parts[2] or "*"
    samples = np.ones(genotypes.n_samples, bool) if who == "*" else of_sex(genotypes, who)
    chromosomes, wanted = (
        plain_names(names).replace(PLINK_CODES)
        for names in (genotypes.variants["chromosome"], pl.Series(where.split(",")))
    )
    region = HaploidRegion(samples, np.asarray(chromosomes.is_in(wanted.to_list())) | (where == "*"))
    if not (region.samples.any() and region.snps.any()):
        runtime.note(f"No call is haploid: {spec!r} matches no {'variant' if samples.any() else 'sample'}.")
        return region
    view = genotypes.subset(*region)
    if (heterozygous := view.sample_counts[:, 1] > 0).any():
        raise InputError(
            f"Calls that {spec!r} makes haploid are heterozygous, in {view.name_samples(heterozygous)}. "
            "Haploid calls must be coded as homozygotes: set the others to missing."
        )
    return region
