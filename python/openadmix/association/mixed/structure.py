"""What adjusts for structure, and how it carries over to new samples as a weight on each marker."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from openadmix import checks, defaults, runtime
from openadmix.arrays import Doubles
from openadmix.association.features import Features, shape_of
from openadmix.association.kinship.components import PrincipalComponents, with_loadings
from openadmix.association.kinship.genomic import relatives_of
from openadmix.association.kinship.markers import Markers, Weighted
from openadmix.association.kinship.matrix import Kinship, LowRank
from openadmix.association.kinship.pedigree import closest
from openadmix.association.mixed import solvers
from openadmix.association.mixed.heritability import Heritability, heritability_of
from openadmix.association.mixed.null import NullModel, fit_null
from openadmix.association.mixed.responses import Response
from openadmix.compute.blas import precision
from openadmix.errors import InputError

# The components that join a kinship which holds only relatives.
USUAL_RANK = 20
# Of a random effect, the share that markers must reproduce to stand in for it.
REPRODUCED = 0.9
# A score test's chi-square. A variance that is 0 reaches it about one time in forty.
EVIDENT = 4.0
# A kinship whose eigenvalues differ by less than this share is the noise by another name.
LEAST_CONTRAST = 1e-3


@dataclass(eq=False, repr=False, kw_only=True)
class Adjusting:
    """How to adjust for structure. `MixedLasso` describes the fields."""

    pcs: int | None = None
    rank: int | None = None
    kinship_snps: int | None = None
    all_chromosomes: bool = False
    random_state: int | None = defaults.SEED


class Effect(NamedTuple):
    """One variance of the null model."""

    kinship: Kinship
    owner: int
    """Which of the kinships, and then of the groupings, it is a part of."""
    markers: Weighted | None = None
    """If it is made of the features."""


class Structure:
    """The first kinship is the genomic one, and None stands for that of the features."""

    def __init__(
        self,
        features: Features,
        settings: Adjusting,
        kinships: Sequence[Kinship | None] = (None,),
        groupings: Sequence[Kinship] = (),
        markers: Markers | None = None,
    ) -> None:
        self._features, self._settings, self._markers, self.given = features, settings, markers, kinships[0]
        self._size, self._n_features = shape_of(features)
        self._pcs = checks.components(settings.pcs or 0, least=0)
        self._rank = None if settings.rank is None else checks.components(settings.rank)
        checks.whole_number("The seed", settings.random_state or 0, 0)
        others = [kinship for kinship in kinships[1:] if kinship is not None]
        self._others, self._n_kinships = [*others, *groupings], 1 + len(others)
        is_relatives = self.given is not None and self.given.dense is None and self.given.factors is None
        if self._rank and self.given is not None and not is_relatives:
            raise InputError("rank does not apply to a kinship that is given, unless that holds only relatives.")
        self._rank = self._rank or (USUAL_RANK if is_relatives else None)
        self.effects: list[Effect] = []
        """Those of the last null model."""

    @property
    def is_asked_for(self) -> bool:
        return bool(self._others or self.given is not None or self._rank or self._settings.kinship_snps)

    @property
    def is_low_rank(self) -> bool:
        """Then the markers carry the components, and the first kinship stands for the relatives alone."""
        return self._rank is not None

    @cached_property
    def markers(self) -> Markers:
        return self._markers or Markers.of(self._features, self._settings.all_chromosomes, self._settings.kinship_snps)

    @cached_property
    def _components(self) -> tuple[PrincipalComponents, Doubles]:
        return with_loadings(self.markers, max(self._pcs, self._rank or 0), self._settings.random_state)

    def covariates(self) -> Doubles:
        # With few samples or markers, ten components would leave nothing to select.
        most = min(self._pcs, self._size // 4, self._n_features // 4)
        return self._components[0].vectors[:, :most] if self._pcs else np.zeros((self._size, 0))

    def prepared(self) -> Structure:
        """A copy for another trait. The passes that do not depend on the trait are made once, by the first call."""
        if self.given is None and self._rank is None:
            self.markers.whole.diagonal()
        elif self._rank:
            _ = self._components, self._relatives
        return copy(self)

    @cached_property
    def _relatives(self) -> Kinship:
        given = self.given
        return Kinship(
            sparse=closest(relatives_of(self.markers) if given is None else given.sparse / given.mean_diagonal)
        )

    def null(self, response: Response, share: float | None = None) -> NullModel:
        """`share` holds that of the random effects, for the kinship as given."""
        sure, relatives = self._first_effects(self._size <= solvers.EXACT_SAMPLES)
        self.effects = [*sure, *(Effect(other, owner) for owner, other in enumerate(self._others, 1))]
        seed = self._settings.random_state
        if share is not None and len(self.effects) == 1 and relatives is None:
            ratios = np.array([share / (1 - share)])
            return fit_null(response, [sure[0].kinship], seed, ratios=ratios, hold=True)
        for effect in self.effects:
            _require_contrast(effect.kinship)
        null = fit_null(response, [effect.kinship for effect in self.effects], seed)
        if relatives is not None and _is_evident(relatives, null):
            self.effects.append(Effect(relatives, 0))
            null = fit_null(response, [*null.parts, relatives], seed)
        if share is None:
            return null
        return fit_null(response, null.parts, seed, ratios=share / (1 - share) * null.mixing, hold=True)

    def _first_effects(self, formed: bool) -> tuple[list[Effect], Kinship | None]:
        """Those of the first kinship, and apart from them any relatives, who must earn their place."""
        given = self.given
        if isinstance(given, LowRank):
            return [Effect(Kinship(factors=given.factors), 0)], Kinship(sparse=given.sparse)
        if self._rank:
            vectors, eigenvalues = (part[..., : self._rank] for part in self._components[0])
            return [Effect(Kinship(factors=vectors * np.sqrt(eigenvalues)), 0)], self._relatives
        if given is not None:
            return [Effect(given, 0)], None
        if self.effects:
            return [effect for effect in self.effects if effect.markers], None
        classes = self.markers.by_frequency()
        kinships = (Kinship(part.dense(precision(self._size))) if formed else Kinship(markers=part) for part in classes)
        return [Effect(kinship, 0, part) for kinship, part in zip(kinships, classes, strict=True)], None

    def heritability(self, null: NullModel) -> Heritability:
        """Groupings are not genetic."""
        is_genetic = np.array([effect.owner < self._n_kinships for effect in self.effects])
        return heritability_of(null, is_genetic, self._settings.random_state)

    def dispersion(self, null: NullModel) -> float:
        return null.dispersion([effect.kinship for effect in self.effects if not effect.owner])

    def shares(self, null: NullModel) -> list[float]:
        """Of the random effects' variance, for each kinship and then each grouping."""
        return list(map(float, np.bincount([effect.owner for effect in self.effects], null.mixing * null.scales)))

    def duals(self, mixing: Doubles, dual: Doubles) -> list[Doubles]:
        """For the random effect Σ mixing × kinship @ dual: what each kinship and grouping, as given, multiplies."""
        owners = np.array([effect.owner for effect in self.effects])
        first = mixing[owners == 0]
        if self.is_low_rank:
            own = dual * first[1:].sum() / (1 if self.given is None else self.given.mean_diagonal)
        elif isinstance(self.given, LowRank) and (factors := self.given.factors) is not None:
            # Relatives add next to nothing along the components, where the dual can therefore take another weight.
            along = factors @ np.linalg.lstsq(factors, dual)[0]
            own = first[0] * along + first[1:].sum() * (dual - along)
        else:
            scales = [effect.kinship.mean_diagonal for effect in self.effects if not effect.owner]
            own = np.average(first, weights=scales) * dual
        return [own, *(weight * dual for weight in mixing[owners > 0])]

    def weights_of_components(self, coefficients: Doubles) -> Doubles:
        """For each unit of each feature, centred."""
        if not len(coefficients):
            return np.zeros(self._n_features)
        return self.markers.per_allele(coefficients @ self._components[1][: len(coefficients)])

    def weights_of_effect(self, mixing: Doubles, dual: Doubles) -> Doubles:
        """The same for the first kinship's random effect, apart from what close relatives add to a low rank."""
        if self._rank:
            vectors, eigenvalues = (part[..., : self._rank] for part in self._components[0])
            return self.weights_of_components(mixing[0] * eigenvalues * (dual @ vectors))
        if self.given is None:
            return self.markers.per_allele(self.weighted_markers(mixing).loadings(dual))
        effect, weights = self.effects[0].kinship @ (mixing[0] * dual), self.markers.whole.loadings(dual)
        if isinstance(self.given, LowRank):
            weights = self.markers.whole.loadings(self.duals(np.eye(len(mixing))[0], dual)[0])
        ours, effect = self.markers.design.combine(weights[None])[0].astype(np.float64), effect - effect.mean()
        if (ours @ effect) ** 2 >= REPRODUCED * (ours @ ours) * (effect @ effect) > 0:
            return self.markers.per_allele(weights * (ours @ effect) / (ours @ ours))
        if effect.any():
            runtime.note(
                "The markers do not reproduce this kinship, so scores of new samples will lack its random effect."
            )
        return np.zeros(self._n_features)

    def weighted_markers(self, mixing: Doubles) -> Weighted:
        """The part of a mixture of the effects that is made of the features."""
        pairs = zip(mixing, self.effects, strict=True)
        return Weighted(self.markers, np.sum([w * e.markers.weights for w, e in pairs if e.markers], axis=0))


def _is_evident(relatives: Kinship, null: NullModel) -> bool:
    """Only pairs tell the relatives' variance from the noise, so without them it could take any share of that."""
    if relatives.sparse.nnz == len(relatives):
        return False
    gradient, information = null.slopes([relatives])
    if gradient[0] > np.sqrt(EVIDENT * max(information[0, 0], 1e-6)):
        return True
    runtime.note("The relatives are too few, or too unalike in the trait, to have a random effect of their own.")
    return False


def _require_contrast(kinship: Kinship) -> None:
    if kinship.markers is not None or len(kinship) < 3:
        return
    probe = np.random.default_rng(0).standard_normal(len(kinship))
    image = kinship @ (probe := probe - probe.mean())
    image -= image.mean()
    if np.linalg.norm(
        image - probe * (image @ probe) / (probe @ probe)
    ) <= LEAST_CONTRAST * kinship.mean_diagonal * np.linalg.norm(probe):
        raise InputError(
            "A kinship or a grouping makes every pair of samples equally alike, so its variance cannot be told from "
            "the noise. Leave it out, or use --eta 0 for no random effect."
        )
