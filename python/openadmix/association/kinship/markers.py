"""The genomic kinship as a sum over markers, which can multiply without being formed."""

from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import get_blas_funcs

from openadmix import checks, machine, runtime
from openadmix.arrays import Doubles, Flags, Indices, floats, spread
from openadmix.association.design import Design, PackedDesign, design_of
from openadmix.association.features import Features, part_of, shape_of
from openadmix.compute.blas import Reals, mirror
from openadmix.errors import InputError
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.genotypes import Genotypes, from_array

CHUNK_SNPS = 1024
# The usual bounds of rare and of low-frequency alleles, each with the share of the markers that must lie below it for
# it to divide them. On real genomes, a smaller share moves a heritability by less than about 0.03.
FREQUENCY_BOUNDS = {0.01: 0.05, 0.05: 0.25}
# Nor does a class with less than this share of the markers, or fewer than this many, get a variance of its own.
LEAST_CLASS_SHARE, LEAST_CLASS = 0.05, 200
# Making up for fewer calls than this would give a kinship with eigenvalues below -1, which no variance could carry.
LEAST_CALL_RATE = 0.55


class Markers:
    """The markers of a kinship, standardised.

    Attributes:
        columns: Their places among the features.
        weights: What each adds to GCTA's kinship, which divides by the variance under Hardy-Weinberg equilibrium.
            Features that are not genotypes are divided by their sample variance.
    """

    def __init__(self, design: Design, columns: Indices, n_features: int) -> None:
        self.design, self.columns, self._n_features = design, columns, n_features
        varies = design.scale > 0
        if not varies.any():
            raise InputError("No marker varies, so there is no kinship to be found.")
        self.weights: Doubles = varies / varies.sum()
        if isinstance(design, PackedDesign):
            expected = design.mean * (1 - design.mean / 2) * design.scale**2
            self.weights = np.divide(1 / len(columns), expected, out=np.zeros(len(columns)), where=varies)

    @classmethod
    def of(cls, features: Features, all_chromosomes: bool = False, most: int | None = None) -> Self:
        columns = np.arange(shape_of(features)[1])
        if isinstance(features, Genotypes) and not all_chromosomes:
            columns = columns[find_autosomes(features)]
        columns = thinned(columns, most)
        chosen = part_of(features, columns=columns)
        if not isinstance(chosen, Genotypes) and _holds_genotypes(chosen):
            chosen = from_array(chosen)
        return cls(design_of(chosen), columns, shape_of(features)[1])

    @property
    def whole(self) -> Weighted:
        return Weighted(self, self.weights)

    def by_frequency(self) -> list[Weighted]:
        """Classes from the rarest up, each of which is to have its own variance. There may be only one."""
        frequencies, left = np.minimum(self.design.mean, 2 - self.design.mean) / 2, self.weights > 0
        count, classes = left.sum(), list[Flags]()
        for bound, share in FREQUENCY_BOUNDS.items() if isinstance(self.design, PackedDesign) else ():
            own, rest = left & (frequencies < bound), left & (frequencies >= bound)
            if rest.sum() <= (1 - share) * count and min(own.sum(), rest.sum()) >= max(
                LEAST_CLASS, LEAST_CLASS_SHARE * count
            ):
                classes, left = [*classes, own], rest
        return [Weighted(self, self.weights * own) for own in (*classes, left)]

    def per_allele(self, weights: Doubles) -> Doubles:
        """For all the features, from weights on the standardised markers."""
        spread_out = np.zeros(self._n_features)
        spread_out[self.columns] = weights * self.design.scale
        return spread_out

    @cached_property
    def lift(self) -> Doubles:
        """The inverse of each sample's call rate.

        GCTA divides by the calls that a pair shares, which are close to the markers times both call rates.
        """
        design = self.design
        if not isinstance(design, PackedDesign) or (design.moments.calls == design.n_samples).all():
            return np.ones(design.n_samples)
        calls = design.engine.genotypes.sample_counts.sum(axis=1)
        return np.asarray(1 / np.maximum(calls / (design.moments.calls > 0).sum(), LEAST_CALL_RATE))

    @cached_property
    def squares(self) -> Doubles:
        """Each sample's weighted sum of squares over its calls, as a share of the mean."""
        if not isinstance(design := self.design, PackedDesign):
            return np.ones(design.n_samples)
        sums = design.engine.product(design.coding**2, floats(self.weights[:, None]), by_snp=False)[:, 0]
        return np.asarray(sums / sums.mean(dtype=np.float64))

    def take(self, rows: Indices) -> Self:
        """Some samples, with the markers centred and scaled anew."""
        part = copy(self)
        part.design = design_of(part_of(self.design.features, rows))
        vars(part).update(lift=self.lift[rows], squares=self.squares[rows])
        return part


class Weighted(NamedTuple):
    """Σ weight × zz' over the markers, with each sample's missing calls made up for. Vectors are rows."""

    markers: Markers
    weights: Doubles

    @property
    def shape(self) -> tuple[int, int]:
        return (self.markers.design.n_samples,) * 2

    def times(self, rows: Reals, scales: Reals | None = None) -> Reals:
        """`scales` multiplies the weights, and has a row for each of the `rows`, or else for each result from one."""
        design, lift = self.markers.design, floats(self.markers.lift)
        loadings = design.slopes(floats(rows) * lift) * floats(self.weights)
        products = design.combine(loadings if scales is None else loadings * scales)
        return products if (lift == 1).all() else products * lift - floats(rows) * floats(self._surplus())

    def loadings(self, dual: Doubles) -> Doubles:
        """The mixture of standardised markers that is this kinship times `dual`, for a sample with all its calls."""
        return np.asarray(self.weights * self.markers.design.slopes((dual * self.markers.lift)[None])[0], np.float64)

    def diagonal(self) -> Doubles:
        """Its mean is exact. Its spread is that of all markers, whichever have the weight."""
        return np.asarray(self.weights.sum() * self.markers.squares * self.markers.lift)

    def dense(self, kind: type[np.floating[Any]]) -> Reals:
        matrix, lift = self.products(kind), self.markers.lift.astype(kind)
        if (lift != 1).any():
            matrix *= lift
            matrix *= lift[:, None]
            matrix[np.diag_indices(len(matrix))] -= self._surplus()
        return matrix

    def products(self, kind: type[np.floating[Any]]) -> Reals:
        """The plain sum, to which a missing call adds nothing."""
        size, used = self.shape[0], np.flatnonzero(self.weights)
        machine.require_memory(12 * size * size, f"A dense kinship of {size:,} samples", "Use one of low rank.")
        matrix, add = np.zeros((size, size), kind, "F"), get_blas_funcs("syrk", dtype=kind)
        for start in range(0, len(used), CHUNK_SNPS):
            runtime.status(f"Kinship: marker {start + 1:,} of {len(used):,}")
            chunk = used[start : start + CHUNK_SNPS]
            rows = self.markers.design.columns(chunk, kind)
            rows *= np.sqrt(self.weights[chunk, None]).astype(kind)
            matrix = add(1, rows.T, 1, matrix, overwrite_c=True)
        return mirror(matrix).T

    def take(self, rows: Indices) -> Weighted:
        return Weighted(self.markers.take(rows), self.weights)

    def _surplus(self) -> Doubles:
        """A sample shares all of its calls with itself, so the diagonal is lifted once, not twice."""
        excess = self.markers.lift - 1
        return excess * self.diagonal() if excess.any() else excess


def thinned(columns: Indices, most: int | None) -> Indices:
    return columns if most is None else columns[spread(len(columns), checks.whole_number("kinship_snps", most, 1))]


def _holds_genotypes(array: Reals) -> bool:
    """The first row is tried first, since it is nearly always enough to say no."""
    return all(((part == 0) | (part == 1) | (part == 2) | (part != part)).all() for part in (array[:1], array))
