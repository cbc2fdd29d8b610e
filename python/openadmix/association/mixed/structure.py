"""What adjusts for structure, and how it carries over to new samples as a weight on each marker."""

from functools import cached_property

import numpy as np

from openadmix import machine, runtime
from openadmix.arrays import Doubles
from openadmix.association.blas import precision
from openadmix.association.features import Features, shape_of
from openadmix.association.kinship.genomic import Markers, PrincipalComponents
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.kinship.pedigree import closest, is_one_web
from openadmix.association.mixed.effects import with_evident_relatives

DENSE_SAMPLES, DENSE_WEB_SAMPLES = 5000, 25_000
KINSHIP_MARKERS = 50_000
USUAL_RANK = 20
# Of a random effect, the share that markers must reproduce to stand in for it.
REPRODUCED = 0.9


class Structure:
    def __init__(self, features: Features, pcs: int, rank: int | None, all_chromosomes: bool, seed: int | None) -> None:
        self._features, self._all_chromosomes, self._seed = features, all_chromosomes, seed
        self._size, self._pcs, self._rank = shape_of(features)[0], pcs, rank
        self._variances: Doubles | None = None
        self.weight_of_relatives: float | None = None
        """In a kinship of low rank, once that is made."""

    @cached_property
    def _markers(self) -> Markers:
        return Markers(self._features, self._all_chromosomes, KINSHIP_MARKERS)

    @cached_property
    def _components(self) -> tuple[PrincipalComponents, Doubles]:
        return self._markers.low_rank(max(self._pcs, self._rank or 0), self._seed)

    def kinship(self, given: Kinship | None, values: Doubles, covariates: Doubles) -> Kinship:
        """The genomic one. Relatives that are `given` without anything else get principal components too."""
        if given is not None and (given.dense is not None or given.factors is not None):
            return given
        if given is None and self._rank is None and self._suits_dense():
            return Kinship(self._markers.dense(precision(self._size)))
        self._rank = self._rank or USUAL_RANK
        vectors, eigenvalues = (part[..., : self._rank] for part in self._components[0])
        scale = 1.0 if given is None else given.mean_diagonal
        relatives = Kinship(sparse=closest(self._markers.relatives if given is None else given.sparse / scale))
        components = Kinship(factors=vectors * np.sqrt(eigenvalues))
        kinship, weights = with_evident_relatives(components, relatives, values, covariates)
        self._variances, self.weight_of_relatives = weights[0] * eigenvalues, weights[1] / scale
        return kinship

    def _suits_dense(self) -> bool:
        affordable = self._size <= DENSE_WEB_SAMPLES and 24 * self._size**2 < machine.usable_memory()
        return self._size <= DENSE_SAMPLES or (affordable and is_one_web(self._markers.relatives))

    def covariates(self) -> Doubles:
        # With few samples or markers, ten components would leave nothing to select.
        most = min(self._size // 4, shape_of(self._features)[1] // 4)
        return self._components[0].vectors[:, : min(self._pcs, most)] if self._pcs else np.zeros((self._size, 0))

    def weights_of_components(self, coefficients: Doubles) -> Doubles:
        """For each unit of each feature, centred."""
        if not len(coefficients):
            return np.zeros(shape_of(self._features)[1])
        return self._markers.per_allele(coefficients @ self._components[1][: len(coefficients)])

    def weights_of_effect(self, kinship: Kinship, dual: Doubles) -> Doubles:
        """The same for the random effect `kinship @ dual`, apart from what close relatives add to a low rank."""
        if self._variances is not None:
            return self.weights_of_components(
                self._variances * (dual @ self._components[0].vectors[:, : len(self._variances)])
            )
        weights, effect = self._markers.weights_of_dual(dual), kinship @ dual
        ours, effect = self._markers.design.combine(weights[None])[0].astype(np.float64), effect - effect.mean()
        if (ours @ effect) ** 2 >= REPRODUCED * (ours @ ours) * (effect @ effect) > 0:
            return self._markers.per_allele(weights * (ours @ effect) / (ours @ ours))
        runtime.note("The markers do not reproduce this kinship, so scores of new samples will lack its random effect.")
        return self.weights_of_components(np.zeros(0))
