"""The kinship that a user asks for: the whole matrix, or components and relatives."""

from typing import Any, Literal, get_args

import numpy as np
import scipy.sparse

from openadmix import _core, checks, defaults, runtime
from openadmix.arrays import Counts
from openadmix.association.design import PackedDesign
from openadmix.association.features import cohort_of
from openadmix.association.kinship.components import with_loadings
from openadmix.association.kinship.markers import Markers, Weighted
from openadmix.association.kinship.matrix import Kinship, LowRank
from openadmix.association.kinship.pedigree import closest, relatives_matrix
from openadmix.association.kinship.residual import adjusted_pairs
from openadmix.compute.blas import CHUNK_ROWS, Reals
from openadmix.io.genotypes import Genotypes
from openadmix.io.sources import Source

Formula = Literal["gcta", "ggmix"]


def kinship(
    genotypes: Source,
    *,
    rank: int | None = None,
    formula: Formula = "gcta",
    all_chromosomes: bool = False,
    seed: int = defaults.SEED,
    threads: int | None = None,
    quiet: bool = False,
) -> Kinship:
    """Measures how alike each pair of samples is: about 1 for a sample with itself, ½ for siblings and 0 for strangers.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        Anything that `open_genotypes` takes.
    rank : int, optional
        In place of the whole matrix, keep that many principal components and the close relatives.
    formula : {"gcta", "ggmix"}
        "gcta" divides each SNP by 2p(1 − p), and averages over the SNPs that both of a pair have called, as GCTA and
        plink2 do. "ggmix" divides by the sample variance, and takes a missing call as the mean.
    all_chromosomes, seed, threads, quiet
        As for `fit`.

    Returns
    -------
    Kinship
        What `scan` and `MixedLasso` take as their `kinship`.

    Examples
    --------
    >>> oa.kinship("cohort.bed").to_numpy().shape
    (120, 120)
    """
    with runtime.running(threads, quiet):
        checks.one_of("formula", formula, get_args(Formula))
        markers = Markers.of(cohort_of(genotypes), all_chromosomes)
        if rank is None:
            return Kinship(whole_matrix(markers, formula)[0])
        (vectors, values), size = with_loadings(markers, checks.components(rank), seed)[0], markers.design.n_samples
        # The other directions keep their mean eigenvalue.
        floor = max(markers.whole.diagonal().sum() - values.sum(), 0) / max(size - len(values), 1)
        factors = vectors * np.sqrt(np.maximum(values - floor, 0))
        return LowRank(sparse=floor * closest(relatives_of(markers)), factors=factors)


def whole_matrix(markers: Markers, formula: Formula) -> tuple[Reals, Counts]:
    """The kinship, and the number of SNPs behind each entry."""
    design = markers.design
    assert isinstance(design, PackedDesign)
    size, count, weights = design.n_samples, design.n_features, markers.weights
    if formula == "ggmix":
        count = int(np.count_nonzero(weights))
        weights = (weights > 0) * (size - 1) / size / max(count - 1, 1)
    with runtime.threaded_blas(size):
        matrix = Weighted(markers, weights).products(np.float32)
    gaps = design.moments.calls < size
    if formula == "ggmix" or not gaps.any():
        return matrix, np.broadcast_to(np.uint32(count), matrix.shape)
    shared = _core.shared_calls(runtime.workers(), design.engine.genotypes.subset(variants=gaps).packed)
    shared += np.uint32(count - gaps.sum())
    for start in range(0, size, CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        matrix[rows] *= count / np.maximum(shared[rows], 1, dtype=np.float32, casting="unsafe")
    return matrix, shared


def relatives_of(markers: Markers) -> Any:
    """A sparse matrix on the kinship's scale. Features that are not genotypes have only its diagonal."""
    size = markers.design.n_samples
    if not isinstance(genotypes := markers.design.features, Genotypes):
        return scipy.sparse.eye_array(size, format="csr")
    pairs = adjusted_pairs(genotypes)
    runtime.note(f"Found {len(pairs.rows):,} pairs of relatives, to the third degree.")
    return relatives_matrix(size, pairs.rows, 2 * pairs.kinship)
