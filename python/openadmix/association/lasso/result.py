"""What a selection of features gives."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse

from openadmix.arrays import Doubles, Indices
from openadmix.association.features import Features, linear
from openadmix.association.lasso.path import Step
from openadmix.association.lasso.search import Criterion, PathSettings, Walk
from openadmix.association.mixed.heritability import Heritability

MODELS = {"gaussian": "linear", "binomial": "logistic", "hazard": "hazard"}
REASONS = {
    "hdbic": "That step of the path has the lowest HDBIC. It is strict, and may miss many moderate effects.",
    "bic": "That step of the path has the lowest BIC. It is lenient, so some may be false.",
    "cv": "That step of the path predicts held-out samples best. Many of them may have no effect of their own.",
}


class ChosenModel(NamedTuple):
    """The chosen model, on the trait's own scale."""

    features: Indices
    coefficients: Doubles
    fixed: Doubles
    """The intercept where the features are at their means, and the covariates' coefficients."""
    dual: Doubles
    """The random effect is the kinship times this."""
    eta: float
    sigma2: float

    @classmethod
    def of_step(cls, step: Step) -> ChosenModel:
        rest = step.nuisance
        return cls(step.features, step.coefficients, rest.fixed, rest.dual_scale * step.slope, rest.eta, rest.sigma2)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection:
    family: str
    walk: Walk
    settings: PathSettings
    model: ChosenModel
    mean: Doubles
    """Of each feature. It stands in for a missing value."""
    centre: float
    """The linear predictor where the covariates are at their means too."""
    background: Doubles
    """A weight for each centred feature, which gives the genomic random effect and the principal components' part."""
    components: Doubles
    """The part of `background` that is the principal components'."""
    random_effects: Doubles
    """The BLUP of each sample, over all effects."""
    is_by_ranks: bool
    """Whether the path and the heritability are those of the trait's normal scores."""
    heritability: Heritability | None
    """That of the null model, and so of the selected features and the rest together."""
    duals: list[Doubles]
    """Each random effect is its kinship times one of these."""
    shares: list[float]
    """Of the variance that the random effects have together."""
    is_low_rank: bool
    """Then the first dual is for the relatives alone, and `background` has the rest of that effect."""

    @property
    def criterion(self) -> Criterion:
        return self.settings.chosen_by()

    @property
    def strength(self) -> float:
        """The chosen λ."""
        return self.walk.steps[self.walk.best].strength

    @property
    def coefficients(self) -> Doubles:
        return np.bincount(self.model.features, self.model.coefficients, len(self.mean)).astype(np.float64)

    @property
    def intercept(self) -> float:
        """Where the features and the covariates are 0."""
        return float(self.model.fixed[0] - self.model.coefficients @ self.mean[self.model.features])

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

    def summary(self) -> str:
        """What was selected and why, in plain words."""
        count, size, effect = (
            len(self.model.features),
            len(self.random_effects),
            " with a random effect" * bool(self.duals),
        )
        model = f"a {MODELS[self.family]} model of {size:,} samples{effect}"
        lines = [f"Selected {count:,} of {len(self.mean):,} variants, in {model}."]
        if self.criterion != "refit":
            lines.append(REASONS[self.criterion])
        else:
            rate = f"at a false discovery rate of {100 * self.settings.rate:g}%"
            lines.append(f"Each is significant beside the others, {rate}." if count else f"None is significant {rate}.")
        if self.is_by_ranks:
            lines.append(
                "The trait is skewed or has outliers, so the tests and the heritability use the normal scores of its "
                "ranks. Effects and scores are on its own scale."
            )
        if self.heritability:
            lines.append(self.heritability.describe(self.family))
        lines.append(
            f"The search stopped at {len(self.walk.steps[-1].features):,} variants, because {self.walk.stopped}."
        )
        return "\n".join(lines)
