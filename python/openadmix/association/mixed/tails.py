"""Tests that hold where a normal curve does not: for skewed traits, few cases and rare alleles."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, ndtri_exp

from openadmix.arrays import Doubles, Labels
from openadmix.association.mixed.null import NullModel
from openadmix.association.mixed.responses import Events, Quantity
from openadmix.association.mixed.saddlepoint import Cumulants

# A normal trait passes each of these one time in a thousand: in standard errors of its skewness and its kurtosis, and
# as the chance of its farthest value.
SIGNIFICANT_MOMENT, OUTLIER_CHANCE = 3.3, 1e-3
# The saddlepoint groups the samples by risk, so that it needs only counts of genotypes.
STRATA = 12
# Poisson counts up to this, and quantiles that stand for the residuals of a quantity.
MOST_EVENTS, QUANTILES = 12, 24
# Within this many standard deviations the normal curve is as good as the saddlepoint.
NORMAL_WITHIN = 2.0


def has_long_tails(residuals: Doubles) -> bool:
    size, standardised = len(residuals), (residuals - residuals.mean()) / max(residuals.std(), 1e-300)
    skewness, kurtosis = np.mean(standardised**3), np.mean(standardised**4) - 3
    is_shaped = max(abs(skewness) / np.sqrt(6 / size), kurtosis / np.sqrt(24 / size)) > SIGNIFICANT_MOMENT
    return bool(is_shaped or np.abs(standardised).max() > -ndtri(OUTLIER_CHANCE / size / 2))


def normal_scores(trait: Quantity) -> Quantity | None:
    """The trait as the normal scores of its ranks, or None if it is near enough to normal as it is."""
    if not has_long_tails(residuals := trait.residuals):
        return None
    # Covariates that multiply a trait add to its scores. Those that add to a skewed noise must go first.
    direct = Quantity(_scores(trait.values), trait.covariates)
    return Quantity(_scores(residuals), trait.covariates) if has_long_tails(direct.residuals) else direct


def _scores(values: Doubles) -> Doubles:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((counts.cumsum() - counts / 2) / len(values))[places])


class Tails(NamedTuple):
    """How each sample's residual could have fallen, if a feature has no effect. Samples are in a few strata."""

    labels: Labels
    values: Doubles
    """Strata × outcomes, with a mean of 0."""
    chances: Doubles

    @classmethod
    def of(cls, null: NullModel) -> Tails | None:
        """None where the residuals are normal."""
        response = null.response
        if isinstance(response, Events):
            return cls._of_events(response.expected(null.held_out_effects), response.family == "binomial")
        if not has_long_tails(residuals := response.residuals):
            return None
        # Groups of ranks that shrink towards both ends, down to single samples.
        ranks = np.geomspace(1, len(residuals) / 2, QUANTILES // 2).astype(int)
        starts = np.unique([0, *ranks, *(len(residuals) - ranks)])
        counts = np.diff(starts, append=len(residuals))
        means = np.add.reduceat(np.sort(residuals), starts) / counts
        return cls(np.zeros(len(residuals), np.int32), means[None], counts[None] / len(residuals))

    @classmethod
    def _of_events(cls, expected: Doubles, is_binary: bool) -> Tails:
        expected = np.clip(expected, 1e-12, 1 - 1e-12 if is_binary else MOST_EVENTS / 2)
        # Strata are even in the root of the variance, which is what a sample adds to a statistic.
        places = np.arcsin(np.sqrt(expected)) if is_binary else np.sqrt(expected)
        edges = np.linspace(places.min(), places.max(), STRATA + 1)[1:-1]
        labels = np.unique(np.searchsorted(edges, places), return_inverse=True)[1]
        means = (np.bincount(labels, expected) / np.bincount(labels))[:, None]
        if is_binary:
            return cls(labels.astype(np.int32), np.arange(2) - means, np.hstack([1 - means, means]))
        counts = np.arange(MOST_EVENTS + 1)
        chances = means**counts / np.maximum(counts, 1).cumprod()
        chances /= chances.sum(axis=1, keepdims=True)
        return cls(labels.astype(np.int32), counts - (chances @ counts)[:, None], chances)

    def log_p(self, deviates: Doubles, counts: Doubles, levels: Doubles) -> Doubles:
        """The logs of two-sided p-values, by the saddlepoint, of scores that are so many standard deviations from 0.

        `counts` is features × strata × levels, and `levels` has each feature's value at each level.
        """
        own, other = (self._cumulants(counts, side * np.sign(deviates)[:, None] * levels) for side in (1, -1))
        reach = np.abs(deviates)
        # The mixed model may put a score a little past the greatest that it can be, which is no further evidence.
        logs = own.log_tail(np.minimum(reach, own.greatest)), other.log_tail(reach)
        return np.asarray(np.minimum(np.logaddexp(*logs), 0))

    def steps(self, counts: Doubles, levels: Doubles) -> Doubles:
        """What one more case with one copy adds to each score, in standard deviations."""
        return np.asarray(1 / self._centred(counts, levels)[1])

    def tilts(self, deviates: Doubles, counts: Doubles, levels: Doubles, precisions: Doubles) -> Doubles:
        """The likeliest effects in the same units, under normal priors. They are the scores, if those are normal."""
        signs = np.sign(deviates)
        own = self._cumulants(counts, signs[:, None] * levels)
        return np.asarray(signs * own.tilt(np.minimum(np.abs(deviates), own.greatest), precisions))

    def _centred(self, counts: Doubles, levels: Doubles) -> tuple[Doubles, Doubles]:
        """The levels, and the standard deviation of the score."""
        spreads = np.einsum("fsl,s->fl", counts, np.vecdot(self.chances, self.values**2))
        centred = (levels - (np.vecdot(spreads, levels) / spreads.sum(axis=1))[:, None]) * (spreads > 0)
        return centred, np.sqrt(np.maximum(np.vecdot(spreads, centred**2), 1e-300))

    def _cumulants(self, counts: Doubles, levels: Doubles) -> Cumulants:
        centred, sd = self._centred(counts, levels)
        centred /= sd[:, None]
        return Cumulants(counts, centred[:, None, :, None] * self.values[:, None, :], self.chances[:, None, :])


def deviates_of(log_p: Doubles) -> Doubles:
    """The distance from 0 at which a normal variable has this two-sided p-value."""
    return np.asarray(-ndtri_exp(log_p - np.log(2)))
