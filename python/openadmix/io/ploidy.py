"""How many alleles each sample's calls stand for."""

import numpy as np
from numpy.typing import ArrayLike

from openadmix import runtime
from openadmix.arrays import Bytes
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes

LEAST_CALLS = 1000


def resolve_ploidy(autosomes: Genotypes, ploidy: ArrayLike | None) -> Bytes:
    """`ploidy` for each sample or, if it is None, 1 for those with no heterozygote and 2 for the rest."""
    if ploidy is not None:
        given = np.asarray(ploidy)
        if given.shape not in ((), (autosomes.n_samples,)) or not np.isin(given, (1, 2)).all():
            raise InputError(f"ploidy must be 1 or 2, once or for each of the {autosomes.n_samples:,} samples.")
        return np.full(autosomes.n_samples, given, np.uint8)
    counts = autosomes.sample_counts
    haploid = (counts[:, 1] == 0) & (counts.sum(axis=1) >= LEAST_CALLS)
    if haploid.any():
        runtime.note(
            f"No heterozygotes, so each call counts as one allele, in {autosomes.name_samples(haploid)}. "
            "--ploidy 2 counts two."
        )
    return np.where(haploid, 1, 2).astype(np.uint8)
