"""Selecting features for the time to an event, by penalised case-base regression."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from openadmix import checks, defaults
from openadmix.arrays import Doubles, Indices
from openadmix.association.features import Features, shape_of
from openadmix.association.lasso.fitting import fixed_part, structure_of
from openadmix.association.lasso.logistic import Events
from openadmix.association.lasso.result import Selection
from openadmix.association.lasso.search import Search
from openadmix.association.survival.hazards import FollowUp, Hazard, PersonMoments, TimeTerms, cumulative_incidence
from openadmix.errors import InputError


@dataclass(eq=False, repr=False, kw_only=True)
class Sampling(Search):
    """`CaseBaseLasso` describes the fields."""

    hazard: Hazard = "weibull"
    spline_df: int = defaults.SPLINE_DF
    ratio: float = defaults.PENALISED_RATIO
    cause: int | None = None


class Survival(NamedTuple):
    selection: Selection
    """Its covariates are the terms in time, and then the user's."""
    terms: TimeTerms
    follow_up: FollowUp
    moments: PersonMoments

    def risk(self, log_ratios: Doubles, times: ArrayLike, start: float = 0.0) -> Doubles:
        """A row for each log hazard ratio, against features at their means and covariates of 0."""
        fixed = self.selection.fixed[: 1 + len(self.terms.names)]
        # One tiny hazard is integrated, of which all others are multiples.
        tiny = 200.0
        risk = cumulative_incidence(lambda t: (fixed[0] - tiny + self.terms(t) @ fixed[1:])[None], times, start)
        return np.asarray(-np.expm1(-np.exp(log_ratios[:, None] + tiny) * risk))


def select_for_survival(
    features: Features, follow_up: FollowUp, covariates: Doubles, person: Indices, settings: Sampling
) -> Survival:
    """`person` is the row of `features` for each row of the follow-up and the covariates."""
    if (causes := int(follow_up.cause.max())) > 1 and settings.cause is None:
        raise InputError(
            f"There are event codes up to {causes}. Name the cause to select for; the others then count as censored."
        )
    cause = checks.whole_number("cause", 1 if settings.cause is None else settings.cause, 1, causes)
    follow_up = follow_up._replace(cause=(follow_up.cause == cause).astype(np.int64))
    terms = TimeTerms.of(settings.hazard, follow_up.time[follow_up.cause > 0], settings.spline_df)
    structure = structure_of(features, settings, defaults.PCS)
    components = structure.covariates()
    width = len(terms.names) + covariates.shape[1] + components.shape[1]
    moments = PersonMoments.sample(follow_up, settings.ratio, width, settings.random_state)
    own, sample = np.hstack([terms(moments.time), covariates[moments.row]]), person[moments.row]
    events = Events(
        moments.cause > 0, sample, np.hstack([own, components[sample]]), shape_of(features)[0], moments.offset
    )
    return Survival(fixed_part("hazard", features, events, own, structure, settings), terms, follow_up, moments)
