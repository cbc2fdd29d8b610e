"""Populations of a fit that are made of close relatives, and so no ancestry."""

import numpy as np

from openadmix.arrays import Floats, Indices, spread
from openadmix.compute.relatives import SCREENED_SNPS, related_pairs
from openadmix.io.genotypes import Genotypes

# A carrier has at least this share of the population's highest proportion.
CARRIER = 0.4
# A population is made of relatives if this share of its carriers are, and they are no more than this many.
FAMILY_SHARE, LARGEST_FAMILY = 0.8, 100


def few_carriers(column: Floats) -> Indices | None:
    """The samples that carry a population, if they are at most half of all and could be one family."""
    carriers = np.flatnonzero(column >= CARRIER * column.max())
    return carriers if len(carriers) <= min(LARGEST_FAMILY, len(column) / 2) else None


def family_sizes(genotypes: Genotypes, carriers: Indices) -> Indices:
    """For each carrier, how many of them are in its family."""
    view = genotypes.subset(carriers, spread(genotypes.n_variants, SCREENED_SNPS))
    # By squaring the links. SciPy's graphs would take longer to import than a small fit takes to run.
    linked = np.eye(len(carriers), dtype=np.float32)
    first, second = related_pairs(view).rows.T
    linked[first, second] = linked[second, first] = 1
    for _ in range(len(carriers).bit_length()):
        linked = np.minimum(linked @ linked, 1)
    return np.asarray(linked.sum(axis=1), np.int64)


def count_families(genotypes: Genotypes, q: Floats) -> int:
    """The populations whose carriers nearly all have a close relative among them."""
    small = [carriers for carriers in map(few_carriers, q.T) if carriers is not None]
    return sum(bool((family_sizes(genotypes, carriers) > 1).mean() >= FAMILY_SHARE) for carriers in small)
