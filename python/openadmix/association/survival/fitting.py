"""Selecting features for the time to an event, by penalised case-base regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from openadmix import checks, defaults
from openadmix.arrays import Doubles, Indices
from openadmix.association.features import Features, shape_of
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.lasso.fitting import Selecting, select_for
from openadmix.association.lasso.result import Selection
from openadmix.association.mixed.responses import Events
from openadmix.association.survival.hazards import FollowUp, Hazard, PersonMoments, TimeTerms, cumulative_incidence
from openadmix.errors import InputError

# One hazard is integrated, so small that its risk is its integral. All others are multiples of it.
TINY_LOG_HAZARD = -200.0


@dataclass(eq=False, repr=False, kw_only=True)
class Sampling(Selecting):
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
        fixed = self.selection.model.fixed[: 1 + len(self.terms.names)]
        risk = cumulative_incidence(
            lambda t: (fixed[0] + TINY_LOG_HAZARD + self.terms(t) @ fixed[1:])[None], times, start
        )
        return np.asarray(-np.expm1(-np.exp(log_ratios[:, None] - TINY_LOG_HAZARD) * risk))


def select_for_survival(
    features: Features,
    follow_up: FollowUp,
    covariates: Doubles,
    person: Indices,
    kinships: Sequence[Kinship | None],
    groupings: Sequence[Kinship],
    settings: Sampling,
) -> Survival:
    """`person` is the row of `features` for each row of the follow-up and the covariates."""
    if (causes := int(follow_up.cause.max())) > 1 and settings.cause is None:
        raise InputError(
            f"There are event codes up to {causes}. Name the cause to select for; the others then count as censored."
        )
    cause = checks.whole_number("cause", 1 if settings.cause is None else settings.cause, 1, causes)
    follow_up = follow_up._replace(cause=(follow_up.cause == cause).astype(np.int64))
    terms = TimeTerms.of(settings.hazard, follow_up.time[follow_up.cause > 0], settings.spline_df)
    width = len(terms.names) + covariates.shape[1] + (settings.pcs or defaults.PCS)
    moments = PersonMoments.sample(follow_up, settings.ratio, width, settings.random_state)
    own, offset = np.hstack([terms(moments.time), covariates[moments.row]]), np.full(len(moments.row), moments.offset)
    events = Events("hazard", moments.cause > 0, person[moments.row], own, shape_of(features)[0], offset)
    return Survival(select_for(events, features, kinships, groupings, settings), terms, follow_up, moments)
