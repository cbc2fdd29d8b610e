"""Populations of a fit that are one family, and so no ancestry."""

import numpy as np

from openadmix.arrays import Floats, Indices, spread
from openadmix.compute.relatives import SCREENED_SNPS, related_pairs
from openadmix.io.genotypes import Genotypes

# A carrier has at least this share of the population's highest proportion.
CARRIER = 0.4
# A population is a family if this share of its carriers are linked by close kinship, and they are no more than this.
FAMILY_SHARE, LARGEST_FAMILY = 0.8, 100


def few_carriers(column: Floats) -> Indices | None:
    """The samples that carry a population, if they are at most half of all and could be one family."""
    carriers = np.flatnonzero(column >= CARRIER * column.max())
    return carriers if len(carriers) <= min(LARGEST_FAMILY, len(column) / 2) else None


def family_size(genotypes: Genotypes, carriers: Indices) -> int:
    """How many of the carriers are one family, or 0 if too few are."""
    view = genotypes.subset(carriers, spread(genotypes.n_variants, SCREENED_SNPS))
    # By squaring the links. SciPy's graphs would take longer to import than a small fit takes to run.
    linked = np.eye(len(carriers), dtype=np.float32)
    first, second = related_pairs(view).rows.T
    linked[first, second] = linked[second, first] = 1
    for _ in range(len(carriers).bit_length()):
        linked = np.minimum(linked @ linked, 1)
    size = int(linked.sum(axis=1).max())
    return size if size >= max(2, FAMILY_SHARE * len(carriers)) else 0


def count_families(genotypes: Genotypes, q: Floats) -> int:
    return sum(carriers is not None and family_size(genotypes, carriers) > 0 for carriers in map(few_carriers, q.T))
