"""Principal components: the leading eigenvectors of a kinship."""

from typing import NamedTuple

import numpy as np

from openadmix import checks, defaults, runtime
from openadmix.arrays import Doubles, floats
from openadmix.association.blas import Reals
from openadmix.association.eigen import leading
from openadmix.association.features import cohort_of
from openadmix.association.kinship.markers import Markers
from openadmix.association.kinship.matrix import Kinship
from openadmix.io.sources import Source

# Products with the kinship. Components that stand clear of the noise need few, and only those matter to an adjustment.
ROUGH_ROUNDS, PACKED_ROUNDS, DENSE_ROUNDS = 7, 25, 100
# Residuals, as shares of the eigenvalue: the one that is aimed for, and the one above which the user is told.
TOLERANCE, UNSETTLED = 1e-4, 2e-3
# An eigenvalue below this share of the first is a rounding error.
NEGLIGIBLE = 1e-6


class PrincipalComponents(NamedTuple):
    vectors: Doubles
    """Samples × components, each of length 1."""
    eigenvalues: Doubles
    """Of the kinship."""


def principal_components(
    genotypes: Source | Kinship,
    count: int = defaults.PCS,
    *,
    all_chromosomes: bool = False,
    seed: int = defaults.SEED,
    threads: int | None = None,
    quiet: bool = False,
) -> PrincipalComponents:
    """The leading eigenvectors of the kinship, which need not be formed. A note names any that did not converge."""
    with runtime.running(threads, quiet):
        count = checks.components(count)
        is_formed = isinstance(genotypes, Kinship)
        if not isinstance(genotypes, Kinship):
            genotypes = Kinship(markers=Markers.of(cohort_of(genotypes), all_chromosomes).whole)
        kinship, size = genotypes, len(genotypes)

        def multiply(rows: Reals) -> Reals:
            runtime.status(f"Principal components of {size:,} samples")
            return (kinship @ rows.T).T

        with runtime.threaded_blas(size if is_formed else 0):
            found = leading(multiply, size, count, seed, DENSE_ROUNDS if is_formed else PACKED_ROUNDS, TOLERANCE)
        values, vectors, errors = (part[:count] for part in found)
        if len(loose := np.flatnonzero(errors > UNSETTLED * values + NEGLIGIBLE * values[0]) + 1):
            runtime.note(
                f"These principal components did not converge: {', '.join(map(str, loose))}. Their eigenvalues are so "
                "close to the next that they are mostly noise, and another seed would give others. Use fewer."
            )
    signs = np.sign(vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)])
    return PrincipalComponents(vectors.T * signs, np.maximum(values, 0))


def with_loadings(markers: Markers, rank: int, seed: int | None) -> tuple[PrincipalComponents, Doubles]:
    """Components for an adjustment, and rows of loadings from which `design.combine` makes exactly their vectors."""
    design = markers.design

    def multiply(rows: Reals) -> Reals:
        runtime.status(f"Principal components of {design.n_samples:,} samples")
        return design.combine(design.slopes(rows) * floats(markers.weights))

    values, vectors, _ = (part[:rank] for part in leading(multiply, design.n_samples, rank, seed, ROUGH_ROUNDS))
    real = values > NEGLIGIBLE * values[0]
    loadings = design.slopes(vectors[real]) * markers.weights / values[real, None]
    return PrincipalComponents(design.combine(loadings).T.astype(np.float64), values[real]), np.asarray(loadings)
