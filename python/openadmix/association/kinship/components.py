"""Principal components: the leading eigenvectors of a kinship."""

from typing import NamedTuple

import numpy as np

from openadmix import checks, defaults, runtime
from openadmix.arrays import Doubles, floats
from openadmix.association.kinship.markers import Markers
from openadmix.association.kinship.matrix import Kinship
from openadmix.components.analysis import pca
from openadmix.components.spectrum import NEGLIGIBLE, leading_axes, usual_signs
from openadmix.compute.blas import Reals
from openadmix.compute.eigen import leading
from openadmix.io.sources import Source

# Products with the kinship. Components that stand clear of the noise need few, and only those matter to an adjustment.
ROUGH_ROUNDS = 7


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
    """The principal components of genotypes or of a kinship matrix as two plain arrays, for use as covariates.

    Parameters
    ----------
    genotypes : path, array, Genotypes or Kinship
        Genotypes give the components of `pca`, which also has sample IDs, loadings and projection.
    count : int
        How many to find.
    all_chromosomes, seed, threads, quiet
        As for `pca`.

    Returns
    -------
    vectors : array
        Samples × components, each of length 1.
    eigenvalues : array
        Those of the kinship.

    Examples
    --------
    >>> oa.principal_components(oa.kinship("cohort.bed"), 2).vectors.shape
    (120, 2)
    """
    with runtime.running(threads, quiet):
        if not isinstance(kinship := genotypes, Kinship):
            found = pca(kinship, count, all_chromosomes=all_chromosomes, seed=seed)
            return PrincipalComponents(found.vectors, found.eigenvalues)
        with runtime.threaded_blas(len(kinship)):
            shape = len(kinship), len(kinship)
            values, vectors = leading_axes(lambda rows: (kinship @ rows.T).T, shape, checks.components(count), seed)
    return PrincipalComponents(vectors * usual_signs(vectors), values)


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
