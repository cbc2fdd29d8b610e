"""With genotype likelihoods the correction reads only the likeliest genotypes, while the maximum uses all that
the reads say. Their errors differ, so where the maximum shows little bias a mean of the two is better than either.
"""

import math

import numpy as np

from openadmix import _core, runtime
from openadmix.ancestry.starts import on_simplex
from openadmix.arrays import Floats
from openadmix.io.genotypes import Genotypes

# These were chosen on panels like those of benches/make_reads.py, with seeds 1 to 10.
# The maximum counts in full if an entry's three likelihoods add up to this much more than its largest, in logarithms.
FULL_DOUBT = 0.1
# And if it differs from the corrected proportions by no more than this many of their standard errors.
USUAL_DIFFERENCE = 0.55


def blended(genotypes: Genotypes, corrected: Floats, se: Floats, ml: Floats) -> Floats:
    """A population that the correction found absent stays so."""
    counts = genotypes.sample_counts.sum(axis=0)
    empty = genotypes.n_samples * genotypes.n_variants - counts.sum()
    if_certain = counts[1] * math.log(2) - empty * math.log(3)
    doubt = (if_certain - genotypes.packed.log_scale(runtime.workers())) / counts.sum()
    difference = np.mean(np.square(corrected - ml).sum(axis=1) / np.maximum(np.square(se).sum(axis=1), 1e-12))
    share = min(1, doubt / FULL_DOUBT) * min(1, USUAL_DIFFERENCE**2 / max(difference, 1e-12)) / 2
    return on_simplex(np.where(corrected > 2 * _core.BOUND, corrected + share * (ml - corrected), 0))
