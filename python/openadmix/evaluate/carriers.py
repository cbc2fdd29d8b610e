"""Populations of a fit that stand for a few samples, rather than for an ancestry."""

import numpy as np

from openadmix import runtime
from openadmix.ancestry.result import Fit
from openadmix.compute.relatives import SCREENED_SNPS, related_pairs
from openadmix.evaluate.residuals import fitted_view
from openadmix.io.genotypes import Genotypes
from openadmix.io.sources import Source

# A carrier has at least this share of the population's highest proportion.
CARRIER = 0.4
HANDFUL = 5
LARGEST_FAMILY = 100
FAMILY_SHARE = 0.8


def narrow_populations(
    fit: Fit, genotypes: Source, *, threads: int | None = None, quiet: bool = False
) -> dict[str, str]:
    """By name, those that only a handful of samples or one family carries, each with a phrase that says which."""
    found = {}
    with runtime.running(threads, quiet):
        for name, column in zip(fit.populations, fit.q.T, strict=True):
            carriers = np.flatnonzero(column >= CARRIER * column.max())
            if 2 * len(carriers) > len(column):
                continue
            if len(carriers) <= HANDFUL:
                found[name] = f"only {len(carriers)} sample{'s' * (len(carriers) > 1)}"
            elif len(carriers) <= LARGEST_FAMILY:
                family = _largest_family(fitted_view(fit, genotypes, SCREENED_SNPS)[0].subset(carriers))
                if family >= FAMILY_SHARE * len(carriers):
                    found[name] = f"one family of {family} samples"
    return found


def _largest_family(genotypes: Genotypes) -> int:
    """By squaring the links. SciPy's graphs would take longer to import than a small fit takes to run."""
    linked = np.eye(genotypes.n_samples, dtype=np.float32)
    first, second = related_pairs(genotypes).rows.T
    linked[first, second] = linked[second, first] = 1
    for _ in range(genotypes.n_samples.bit_length()):
        linked = np.minimum(linked @ linked, 1)
    return int(linked.sum(axis=1).max())
