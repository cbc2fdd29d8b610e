"""Selecting features for a trait while adjusting for structure, and the baselines that it is measured against."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal, get_args

import numpy as np

from openadmix import checks, defaults, runtime
from openadmix.arrays import Doubles
from openadmix.association.features import Features, shape_of
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.lasso.design import design_of
from openadmix.association.lasso.gaussian import Eta, GaussianLoss, Trait
from openadmix.association.lasso.logistic import Events
from openadmix.association.lasso.loss import Outcome
from openadmix.association.lasso.result import Selection
from openadmix.association.lasso.search import Search, walk
from openadmix.association.mixed.effects import combined
from openadmix.association.mixed.structure import Structure
from openadmix.errors import InputError

Family = Literal["auto", "gaussian", "binomial"]
Method = Literal["mixed", "two-step", "pcs"]

LEAST_SAMPLES = 5


@dataclass(eq=False, repr=False, kw_only=True)
class Adjustment(Search):
    """`MixedLasso` describes the fields."""

    family: Family = "auto"
    method: Method = "mixed"
    eta: Eta = "estimate"
    rank: int | None = None


def is_binary(values: Doubles) -> bool:
    return set(np.unique(values).tolist()) in ({0, 1}, {1, 2})


def select(
    features: Features,
    values: Doubles,
    covariates: Doubles,
    kinships: Sequence[Kinship | None],
    groupings: Iterable[Kinship],
    settings: Adjustment,
    *,
    extend: bool = True,
) -> Selection:
    """The first kinship is the genomic one, and None stands for that of the features.

    Unless `extend` is set, a kinship that was given is not turned into weights on the features.
    """
    checks.one_of("family", settings.family, get_args(Family))
    checks.one_of("method", settings.method, get_args(Method))
    if isinstance(settings.eta, str):
        checks.one_of("eta", settings.eta, ("estimate", "null"))
    else:
        checks.number("eta", settings.eta, 0, 0.999)
    if len(values) < LEAST_SAMPLES + covariates.shape[1]:
        raise InputError(
            f"Too few samples to select with: {len(values)} sample(s), and {covariates.shape[1]} covariates."
        )
    binary = settings.family == "binomial" or (settings.family == "auto" and is_binary(values))
    others = [*(kinship for kinship in kinships[1:] if kinship is not None), *groupings]
    is_mixed = not binary and settings.method != "pcs" and settings.eta != 0
    asked = others or kinships[0] is not None or settings.rank or settings.eta not in ("estimate", 0)
    if (binary or settings.method == "pcs") and (asked or settings.method == "two-step"):
        why = "A binary trait is fitted" if binary else "The method pcs is"
        raise InputError(
            f"{why} without a random effect." + " Choose the family gaussian for a linear mixed model." * binary
        )
    if settings.method != "mixed":
        settings = Adjustment(**{f.name: getattr(settings, f.name) for f in fields(Adjustment)})
        settings.criterion = settings.criterion or "cv"
    structure = structure_of(
        features, settings, defaults.PCS if binary or settings.method == "pcs" else 0, settings.rank
    )
    everything = np.hstack([covariates, structure.covariates()])
    if binary:
        if not is_binary(values):
            raise InputError("A binary trait must be coded 0/1 or 1/2, with both values present.")
        cases = Events(values == values.max(), np.arange(len(values)), everything, len(values))
        return fixed_part("binomial", features, cases, covariates, structure, settings)
    if not is_mixed:
        return fixed_part("gaussian", features, Trait(values, everything, None, 0.0), covariates, structure, settings)

    parts = [structure.kinship(kinships[0], values, everything), *others]
    kinship, weights = combined(parts, values, everything)
    trait = Trait(values, everything, kinship, settings.eta)
    loss = trait.loss()
    _mention_indefinite(loss)
    if settings.method == "two-step":
        dual = loss.nuisance().dual_scale * loss.rotate(loss.slope(np.zeros(len(values)))[None], back=True)[0]
        rest = Trait(values - kinship @ dual, everything, None, 0.0)
        result = fixed_part("gaussian", features, rest, covariates, structure, settings)
        result = _with_variances(result, loss)
    else:
        result = fixed_part("gaussian", features, trait, covariates, structure, settings, loss)
        dual = result.step.nuisance.dual_scale * result.step.slope
    duals = [weight * dual for weight in weights]
    effect = structure.weights_of_effect(parts[0], duals[0]) if extend or kinships[0] is None else 0
    if structure.weight_of_relatives is not None:
        duals[0] = structure.weight_of_relatives * duals[0]
    return replace(
        result,
        is_low_rank=structure.weight_of_relatives is not None,
        background=result.background + effect,
        random_effects=kinship @ dual,
        duals=duals,
        shares=[
            weight * part.mean_diagonal / kinship.mean_diagonal for weight, part in zip(weights, parts, strict=True)
        ],
    )


def structure_of(features: Features, settings: Search, usual_pcs: int, rank: int | None = None) -> Structure:
    settings.check()
    pcs = usual_pcs if settings.pcs is None else checks.components(settings.pcs, least=0)
    return Structure(features, pcs, rank and checks.components(rank), settings.all_chromosomes, settings.random_state)


def fixed_part(
    family: str,
    features: Features,
    outcome: Outcome,
    covariates: Doubles,
    structure: Structure,
    settings: Search,
    loss: GaussianLoss | None = None,
) -> Selection:
    """All but the random effect. The outcome's covariates are these, and then the structure's."""
    design = design_of(features, settings.standardize)
    path = walk(design, outcome, loss or outcome.loss(), settings)
    fixed, of_components = np.split(path.steps[path.best].nuisance.fixed, [1 + covariates.shape[1]])
    components = structure.weights_of_components(of_components)
    centre = float(fixed[0] + covariates.mean(axis=0) @ fixed[1:])
    nothing = np.zeros(shape_of(features)[0])
    return Selection(family, path, settings.chosen_by(), design.mean, fixed, centre, components, components, nothing)


def _with_variances(result: Selection, null: GaussianLoss) -> Selection:
    """The second of the two steps has no random effect, so the first one's variances are reported."""
    variances = {name: getattr(null.nuisance(), name) for name in ("eta", "sigma2", "heritability")}
    return replace(result, walk=result.walk._replace(table=result.walk.table.with_columns(**variances)))


def _mention_indefinite(loss: GaussianLoss) -> None:
    covariance = loss.covariance
    if covariance.least_eigenvalue < 0:
        mend = (
            "raised to 0"
            if covariance.is_clipped
            else f"allowed for by keeping heritability below {covariance.most_eta:.2f}"
        )
        runtime.note(
            f"The kinship is indefinite. Its eigenvalues down to {covariance.least_eigenvalue:.2g} are {mend}."
        )
