"""What a selection of features gives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from openadmix.arrays import Doubles
from openadmix.association.features import Features, linear
from openadmix.association.lasso.path import Step
from openadmix.association.lasso.search import Criterion, Walk


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    family: str
    walk: Walk
    criterion: Criterion
    mean: Doubles
    """Of each feature. It stands in for a missing value."""
    fixed: Doubles
    """The intercept where the features are at their means, and the user's covariates' coefficients."""
    centre: float
    """The linear predictor where the covariates are at their means too."""
    background: Doubles
    """A weight for each centred feature, which gives the genomic random effect and the principal components' part."""
    components: Doubles
    """The part of `background` that is the principal components'."""
    random_effects: Doubles
    """The BLUP of each sample, over all effects."""
    duals: list[Doubles] = field(default_factory=list)
    """Each random effect is its kinship times one of these."""
    shares: list[float] = field(default_factory=list)
    """Of the variance that the random effects have together."""
    is_low_rank: bool = False
    """Then the first dual is for the relatives alone, and `background` has the rest of that effect."""

    @property
    def step(self) -> Step:
        return self.walk.steps[self.walk.best]

    @property
    def coefficients(self) -> Doubles:
        return np.bincount(self.step.features, self.step.coefficients, len(self.mean)).astype(np.float64)

    @property
    def coefficient_path(self) -> Any:
        """A sparse matrix with a row for each λ."""
        steps = self.walk.steps
        values, columns = np.concatenate([s.coefficients for s in steps]), np.concatenate([s.features for s in steps])
        starts = np.cumsum([0, *(len(step.features) for step in steps)])
        return scipy.sparse.csr_array((values, columns, starts), (len(steps), len(self.mean)))

    @property
    def table(self) -> pl.DataFrame:
        intercepts = [s.nuisance.fixed[0] - s.coefficients @ self.mean[s.features] for s in self.walk.steps]
        table = self.walk.table.with_columns(
            intercept=pl.Series(intercepts), chosen=pl.int_range(pl.len()) == self.walk.best
        )
        return table if self.family == "gaussian" else table.drop("eta", "sigma2", "heritability")

    def genetic(self, features: Features, weights: Doubles) -> Doubles:
        columns = np.flatnonzero(weights)
        return linear(features, columns, weights[columns], self.mean[columns])
