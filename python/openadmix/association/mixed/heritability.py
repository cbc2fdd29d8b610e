"""The share of a trait's variance that the genetic random effects of a null model explain."""

from typing import NamedTuple

import numpy as np

from openadmix.arrays import Flags
from openadmix.association.mixed.null import NullModel
from openadmix.association.mixed.responses import Events

# The variance of log(-log U): the noise of a log hazard.
GUMBEL_VARIANCE = np.pi**2 / 6
# An estimate with this standard error has an interval wider than the range from 0 to 1.
UNINFORMATIVE = 0.3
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


def heritability_of(null: NullModel, is_genetic: Flags) -> Heritability:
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
