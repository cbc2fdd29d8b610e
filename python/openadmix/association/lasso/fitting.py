"""Selecting features for a trait while adjusting for structure, and the baselines that it is measured against."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal, get_args

import numpy as np

from openadmix import checks, defaults, runtime
from openadmix.arrays import Doubles
from openadmix.association.design import Design, design_of
from openadmix.association.features import Features, linear
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.lasso.gaussian import Eta, GaussianLoss, Trait
from openadmix.association.lasso.logistic import Cases
from openadmix.association.lasso.refit import Refitter
from openadmix.association.lasso.result import ChosenModel, Selection
from openadmix.association.lasso.search import PathSettings, Walk, walk
from openadmix.association.mixed.null import NullModel, fit_null
from openadmix.association.mixed.responses import Events, Family, Quantity, Response, response_of
from openadmix.association.mixed.structure import Adjusting, Structure
from openadmix.association.mixed.tails import Tails, normal_scores
from openadmix.errors import InputError

Method = Literal["mixed", "two-step", "pcs"]


@dataclass(eq=False, repr=False, kw_only=True)
class Selecting(PathSettings, Adjusting):
    """What all kinds of trait share. `MixedLasso` describes the fields."""

    eta: Eta = "estimate"


@dataclass(eq=False, repr=False, kw_only=True)
class Adjustment(Selecting):
    family: Family = "auto"
    method: Method = "mixed"


def select(
    features: Features,
    values: Doubles,
    covariates: Doubles,
    kinships: Sequence[Kinship | None],
    groupings: Sequence[Kinship],
    settings: Adjustment,
    *,
    extend: bool = True,
) -> Selection:
    """For a quantitative or a binary trait."""
    checks.one_of("family", settings.family, get_args(Family))
    checks.one_of("method", settings.method, get_args(Method))
    response = response_of(values, covariates, settings.family)
    return select_for(response, features, kinships, groupings, settings, settings.method, extend=extend)


def select_for(
    response: Response,
    features: Features,
    kinships: Sequence[Kinship | None],
    groupings: Sequence[Kinship],
    settings: Selecting,
    method: Method = "mixed",
    *,
    extend: bool = True,
) -> Selection:
    """The first kinship is the genomic one, and None stands for that of the features.

    Unless `extend` is set, a kinship that was given is not turned into weights on the features.
    """
    settings = _completed(settings, method, response)
    structure, is_mixed = Structure(features, settings, kinships, groupings), method != "pcs" and settings.eta != 0
    if method == "pcs" and (structure.is_asked_for or settings.eta not in ("estimate", 0)):
        raise InputError("The method pcs is without a random effect, so it takes no kinship, group, rank or eta.")
    adjusted, criterion = response.with_covariates(structure.covariates()), settings.chosen_by()
    is_ranked = criterion == "refit" and method != "two-step"
    scores = normal_scores(adjusted) if is_ranked and isinstance(adjusted, Quantity) else None
    if is_mixed:
        null = structure.null(scores or adjusted, None if isinstance(settings.eta, str) else settings.eta)
    else:
        null = fit_null(scores or adjusted, [], None)
    # One kinship stays as it was given, so that η and σ² are for that.
    mixing, kinship = (null.mixing, null.kinship) if len(null.parts) > 1 else (np.ones(1), next(iter(null.parts), None))
    design = design_of(features, settings.standardize)
    path = _walked(design, adjusted, null, structure.dispersion(null), kinship, settings, method)
    if method == "two-step" and kinship is not None:
        rest = adjusted.given(null.random_effects)
        model = _with_effect(_chosen(design, rest, fit_null(rest, [], None), None, path, settings), null, kinship)
    else:
        model = _chosen(design, adjusted, null, kinship, path, settings)

    fixed, of_components = np.split(model.fixed, [1 + response.covariates.shape[1]])
    components = background = structure.weights_of_components(of_components)
    if kinship is not None and (extend or kinships[0] is None):
        background = components + structure.weights_of_effect(mixing, model.dual)
    return Selection(
        family=response.family,
        walk=path,
        settings=settings,
        model=model._replace(fixed=fixed),
        mean=design.mean,
        centre=float(fixed[0] + response.covariates.mean(axis=0) @ fixed[1:]),
        background=background,
        components=components,
        random_effects=model.dual if kinship is None else kinship @ model.dual,
        is_by_ranks=scores is not None,
        heritability=structure.heritability(null) if is_mixed else None,
        duals=structure.duals(mixing, model.dual) if is_mixed else [],
        shares=structure.shares(null) if is_mixed else [],
        is_low_rank=structure.is_low_rank,
    )


def _completed(given: Selecting, method: Method, response: Response) -> Selecting:
    """A checked copy, with the defaults that depend on the model."""
    settings = Selecting(**{field.name: getattr(given, field.name) for field in fields(Selecting)})
    if isinstance(settings.eta, str):
        checks.one_of("eta", settings.eta, ("estimate", "null"))
    elif checks.number("eta", settings.eta, 0, 0.999) and isinstance(response, Events):
        raise InputError("For a binary trait or a time to an event, eta is estimate, null, or 0 for no random effect.")
    if isinstance(response, Events) and method == "two-step":
        raise InputError(
            "The method two-step is for a quantitative trait. Choose the family gaussian, or another method."
        )
    if method != "mixed":
        settings.criterion = settings.criterion or "cv"
    if settings.pcs is None and (method == "pcs" or (isinstance(response, Events) and settings.eta == 0)):
        settings.pcs = defaults.PCS
    settings.check()
    return settings


def _walked(
    design: Design,
    response: Response,
    null: NullModel,
    dispersion: float,
    kinship: Kinship | None,
    settings: Selecting,
    method: Method,
) -> Walk:
    """`null` may be of the response's normal scores."""
    is_refitted = settings.chosen_by() == "refit"
    if isinstance(response, Events) and kinship is None and not is_refitted:
        return walk(design, response, Cases(response), Cases(response).loss(), settings)
    if kinship is None or method == "two-step":
        trait = Trait(null.linear._replace(values=null.linear.values - null.random_effects), None, 0.0, 0.0, None)
    else:
        trait = Trait(null.linear, kinship, settings.eta, null.total / kinship.mean_diagonal, settings.random_state)
    loss = trait.loss()
    _mention_indefinite(loss)
    factors = settings.penalty_on(design.n_features).factors
    refitter = Refitter(design, loss, Tails.of(null), dispersion, factors, settings.rate) if is_refitted else None
    return walk(design, response, trait, loss, settings, refitter)


def _chosen(
    design: Design, response: Response, null: NullModel, kinship: Kinship | None, path: Walk, settings: Selecting
) -> ChosenModel:
    """Where the path was shrunken, or that of a stand-in for the trait, the model is fitted to the trait itself."""
    step, is_refitted, is_held = path.steps[path.best], settings.chosen_by() == "refit", settings.eta != "estimate"
    if not is_refitted and (isinstance(response, Quantity) or kinship is None):
        return ChosenModel.of_step(step)
    features, coefficients = path.kept, step.coefficients
    if not is_refitted:
        response = response.given(linear(design.features, features, coefficients, design.mean[features]))
    elif len(features):
        columns = np.asarray(design.columns(features, np.float64).T / design.scale[features], np.float64)
        response = response.with_covariates(columns, selected=True)
    if isinstance(response, Quantity) and response.is_explained:
        fixed, coefficients = np.split(response.coefficients(0 * null.dual), [-len(features)])
        return ChosenModel(features, coefficients, fixed, 0 * null.dual, 0.0, 0.0)
    if response is not null.response:
        parts, eta = [] if kinship is None else [kinship], step.nuisance.eta
        ratios = np.array([null.total / part.mean_diagonal if is_held else eta / (1 - eta) for part in parts])
        null = fit_null(response, parts, settings.random_state, ratios=ratios, hold=is_held or not is_refitted)
    fixed = null.coefficients
    if is_refitted:
        fixed, coefficients = np.split(fixed, [len(fixed) - len(features)])
    return _with_effect(ChosenModel(features, coefficients, fixed, null.dual, 0.0, 0.0), null, kinship)


def _with_effect(model: ChosenModel, null: NullModel, kinship: Kinship | None) -> ChosenModel:
    ratio = 0.0 if kinship is None else null.total / kinship.mean_diagonal
    return model._replace(dual=ratio * null.dual, eta=ratio / (1 + ratio), sigma2=null.noise * (1 + ratio))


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
