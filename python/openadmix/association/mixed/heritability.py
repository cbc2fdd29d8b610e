"""The share of a trait's variance that the genetic random effects of a null model explain."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, owens_t

from openadmix.arrays import Doubles, Flags
from openadmix.association.mixed.null import NullModel, fit_null
from openadmix.association.mixed.responses import Events

# The variance of log(-log U): the noise of a log hazard.
GUMBEL_VARIANCE = np.pi**2 / 6
# An estimate with this standard error has an interval wider than the range from 0 to 1.
UNINFORMATIVE = 0.3
# Log-odds follow the liability while the other samples leave this share of the variance of a case unexplained.
MOSTLY_UNEXPLAINED = 0.95
GRID_ANGLES = 200
SCALES = {"gaussian": "", "binomial": " of the liability", "hazard": " of the log hazard"}


class Heritability(NamedTuple):
    estimate: float
    se: float
    """NaN where the variances were given and not estimated."""

    def record(self) -> dict[str, float | None]:
        return {"heritability": self.estimate, "heritability_se": None if np.isnan(self.se) else self.se}

    def describe(self, family: str) -> str:
        text = f"The heritability{SCALES[family]} is {self.estimate:.3f}"
        if np.isnan(self.se):
            return f"{text}, as it was set."
        doubt = " These samples are too few, or too alike in their kinship, to show it." * (self.se > UNINFORMATIVE)
        return f"{text} (standard error {self.se:.3f}).{doubt}"


def heritability_of(null: NullModel, is_genetic: Flags, seed: int | None) -> Heritability:
    """That of a binary trait is for a normal liability, in a population with this cohort's share of cases."""
    genetic, response = null.scales * is_genetic, null.response
    variance = float(genetic @ null.ratios)
    if isinstance(response, Events):
        # A sample's whole variance is fixed by its mean, so what the random effects gain the noise loses.
        weight = float(np.mean(null.space.roots**2))
        genetic_slopes = null.noise * (genetic - null.scales * variance * weight / (1 + null.total * weight))
        variance *= null.noise
    if isinstance(response, Events) and response.family == "binomial":
        # A small change of liability moves the log-odds by the normal density over the variance of a case.
        factor = (weight / response.threshold_density) ** 2
        estimate, slopes = min(factor * variance, 1.0), factor * genetic_slopes
        estimate = max(estimate, _least_liability_share(null, response, genetic, seed))
    elif isinstance(response, Events):
        whole = null.noise * null.total + GUMBEL_VARIANCE
        estimate, slopes = variance / whole, genetic_slopes * (whole - variance) / whole**2
    else:
        whole = null.total + 1
        estimate, slopes = variance / whole, (genetic - null.scales * variance / whole) / whole
    if not null.information.any():
        return Heritability(float(estimate), np.nan)
    regular = null.information + 1e-9 * np.diag(null.scales**2)
    return Heritability(float(estimate), min(float(np.sqrt(abs(slopes @ np.linalg.solve(regular, slopes)))), 1.0))


def _least_liability_share(null: NullModel, events: Events, genetic: Doubles, seed: int | None) -> float:
    """The share of the liability at which clones would agree as often as a linear model of 0 and 1 makes them.

    That is exact for clones and too low otherwise. It counts where relatives all but tell each other's trait.
    """
    plain_weights = events.linearised(np.zeros(events.n_samples)).weights
    assert plain_weights is not None
    if np.mean(null.space.roots**2) > MOSTLY_UNEXPLAINED * plain_weights.mean():
        return 0.0
    plain = fit_null(events, null.parts, seed, renewals=0)
    prevalence, angles = float(events.is_case.mean()), np.linspace(0, np.pi / 2, GRID_ANGLES)
    # Two liabilities with the correlation sin(angle) fall on different sides with this chance.
    apart = 4 * owens_t(ndtri(prevalence), np.tan(np.pi / 4 - angles / 2))
    share = plain.total / (plain.total + 1 / plain_weights.mean())
    whole = np.sin(np.interp(share, 1 - apart / (2 * prevalence * (1 - prevalence)), angles))
    return float(whole * (genetic @ plain.mixing))
