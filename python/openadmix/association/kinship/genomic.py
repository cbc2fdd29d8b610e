"""Kinship and principal components, from the markers themselves."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.linalg import get_blas_funcs

from openadmix import checks, defaults, machine, runtime
from openadmix.arrays import Doubles, spread
from openadmix.association.blas import Reals
from openadmix.association.features import Features, part_of, shape_of
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.kinship.pedigree import closest, relatives_matrix
from openadmix.association.lasso.design import design_of
from openadmix.compute.relatives import related_pairs
from openadmix.errors import InputError
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.genotypes import Genotypes
from openadmix.io.sources import Source, open_genotypes

CHUNK_SNPS = 1024
MIRRORED_ROWS = 256
SPARE_COMPONENTS = 4
# Rounds of LOBPCG. Components that stand clear of the noise need few, and only those matter to an adjustment.
ROUGH_ROUNDS, FINE_ROUNDS = 6, 60


class PrincipalComponents(NamedTuple):
    vectors: Doubles
    """Samples × components, each of length 1."""
    eigenvalues: Doubles
    """Of the kinship."""


class Markers:
    """The kinship is ZZ'/(q − 1) over the q markers that vary, each centred and divided by its sample SD."""

    def __init__(self, features: Features, all_chromosomes: bool = False, most: int | None = None) -> None:
        self._n_samples, self._n_features = shape_of(features)
        eligible = np.arange(self._n_features)
        if isinstance(features, Genotypes) and not all_chromosomes:
            eligible = eligible[find_autosomes(features)]
        self._columns = eligible[spread(len(eligible), most or len(eligible))]
        self.design = design_of(part_of(features, columns=self._columns))
        self.count = int(np.count_nonzero(self.design.scale))
        if not self.count:
            raise InputError("No marker varies, so there is no kinship to be found.")
        self._weight = (self._n_samples - 1) / self._n_samples / max(self.count - 1, 1)

    def dense(self, kind: type[np.floating[Any]] = np.float32) -> Reals:
        size = self._n_samples
        machine.require_memory(12 * size * size, f"A dense kinship of {size:,} samples", "Use one of low rank.")
        matrix, add = np.zeros((size, size), kind, "F"), get_blas_funcs("syrk", dtype=kind)
        for start in range(0, len(self._columns), CHUNK_SNPS):
            runtime.status(f"Kinship: marker {start + 1:,} of {len(self._columns):,}")
            rows = self.design.columns(np.arange(start, min(start + CHUNK_SNPS, len(self._columns))), kind)
            matrix = add(self._weight, rows.T, 1, matrix, overwrite_c=True)
        for start in range(0, size, MIRRORED_ROWS):
            own = slice(start, start + MIRRORED_ROWS)
            matrix[own, own] += np.triu(matrix[own, own], 1).T
            matrix[own.stop :, own] = matrix[own, own.stop :].T
        return np.asarray(matrix.T)

    def times(self, vectors: Reals) -> Reals:
        return self._weight * self.design.combine(self.design.slopes(vectors.T)).T

    def low_rank(self, rank: int, seed: int | None) -> tuple[PrincipalComponents, Doubles]:
        """The components, and rows of loadings from which `design.combine` makes exactly their vectors."""
        rough = leading(self.times, self._n_samples, rank, seed, ROUGH_ROUNDS)
        real = rough.eigenvalues > 1e-6 * rough.eigenvalues[0]
        loadings = self.design.slopes(rough.vectors[:, real].T) * (self._weight / rough.eigenvalues[real, None])
        vectors = self.design.combine(loadings).T.astype(np.float64)
        return PrincipalComponents(vectors, rough.eigenvalues[real]), np.asarray(loadings)

    @cached_property
    def relatives(self) -> Any:
        """A sparse matrix on the kinship's scale. An array that is not genotypes has only its diagonal."""
        if not isinstance(genotypes := self.design.features, Genotypes):
            return scipy.sparse.eye_array(self._n_samples, format="csr")
        pairs = related_pairs(genotypes)
        runtime.note(f"Found {len(pairs.rows):,} pairs of relatives, to the third degree.")
        return relatives_matrix(self._n_samples, pairs.rows, 2 * pairs.kinship)

    def with_relatives(self, components: PrincipalComponents) -> Kinship:
        """The components, over a floor of the mean eigenvalue that they leave, with close relatives."""
        size, rank = components.vectors.shape
        floor = max(self._weight * self.count * size - components.eigenvalues.sum(), 0) / max(size - rank, 1)
        excess = np.maximum(components.eigenvalues - floor, 0)
        return Kinship(sparse=floor * closest(self.relatives), factors=components.vectors * np.sqrt(excess))

    def weights_of_dual(self, dual: Doubles) -> Doubles:
        """The mixture of standardised markers that equals the kinship times `dual`."""
        return np.asarray(self._weight * self.design.slopes(dual[None])[0], np.float64)

    def per_allele(self, weights: Doubles) -> Doubles:
        """For all the features, from weights on the standardised markers."""
        spread_out = np.zeros(self._n_features)
        spread_out[self._columns] = weights * self.design.scale
        return spread_out


def leading(
    multiply: Callable[[Reals], Reals], size: int, count: int, seed: int | None, rounds: int
) -> PrincipalComponents:
    from scipy.sparse.linalg import lobpcg

    def product(vectors: Doubles) -> Doubles:
        runtime.status(f"Principal components of {size:,} samples")
        return np.asarray(multiply(vectors.astype(np.float64)), np.float64)

    start = np.random.default_rng(seed).standard_normal((size, min(count + SPARE_COMPONENTS, size)))
    # It warns when components in the noise have not settled, and when a small problem is solved densely.
    with warnings.catch_warnings(action="ignore"):
        values, vectors = lobpcg(product, product(start) + 1e-3 * start, tol=1e-3, maxiter=rounds)
    order = np.argsort(values, descending=True)[:count]
    vectors = vectors[:, order]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(order))])
    return PrincipalComponents(vectors * signs, np.maximum(values[order], 0))


def kinship(
    genotypes: Source,
    *,
    rank: int | None = None,
    all_chromosomes: bool = False,
    seed: int = defaults.SEED,
    threads: int | None = None,
    quiet: bool = False,
) -> Kinship:
    """The genomic kinship: dense or, given a `rank`, as that many principal components and the close relatives."""
    with runtime.running(threads, quiet):
        markers = Markers(open_genotypes(genotypes), all_chromosomes)
        if rank is not None:
            return markers.with_relatives(markers.low_rank(checks.components(rank), seed)[0])
        with runtime.threaded_blas(markers.design.n_samples):
            return Kinship(markers.dense())


def principal_components(
    genotypes: Source | Kinship,
    count: int = defaults.PCS,
    *,
    all_chromosomes: bool = False,
    seed: int = defaults.SEED,
    threads: int | None = None,
    quiet: bool = False,
) -> PrincipalComponents:
    """The leading eigenvectors of the kinship, which need not be formed."""
    with runtime.running(threads, quiet):
        count = checks.components(count)
        if isinstance(genotypes, Kinship):
            with runtime.threaded_blas(len(genotypes)):
                return leading(genotypes.__matmul__, len(genotypes), count, seed, FINE_ROUNDS)
        genotypes = open_genotypes(genotypes)
        return leading(Markers(genotypes, all_chromosomes).times, genotypes.n_samples, count, seed, FINE_ROUNDS // 4)
