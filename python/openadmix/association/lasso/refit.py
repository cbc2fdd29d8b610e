"""Judging a step of the path by its features as refitted, with no penalty.

Shrunken coefficients understate what a feature explains. So each step's features are refitted, and the weakest are
dropped while they gain less than their price. The prices are the thresholds of Benjamini and Hochberg's procedure,
which makes the chosen features significant, beside each other, at a false discovery rate.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from openadmix.arrays import Doubles, Indices
from openadmix.association.design import Design
from openadmix.association.lasso.gaussian import GaussianLoss
from openadmix.association.lasso.working_set import WorkingSet
from openadmix.association.mixed.tails import NORMAL_WITHIN, Tails, deviates_of
from openadmix.compute.blas import times

# The variances are estimated again after each refit. Two or three rounds nearly always settle them.
MAX_ROUNDS = 6
# Of deviance.
SETTLED = 0.05
# Lets the Gram matrix of duplicated SNPs be inverted, so that one of them can be dropped.
RIDGE = 3e-6
# A feature's values are grouped into this many, evenly over their range, for the saddlepoint. Genotypes stay exact.
LEVELS = 9


class Refitted(NamedTuple):
    features: Indices
    criterion: float
    """The deviance, plus the prices."""


class Refitter:
    def __init__(
        self, design: Design, loss: GaussianLoss, tails: Tails | None, dispersion: float, factors: Doubles, rate: float
    ) -> None:
        self._design, self._loss, self._factors = design, loss, factors
        self._tails, self._dispersion = tails, dispersion
        self._chance = rate / max(int(((design.scale > 0) & np.isfinite(factors) & (factors > 0)).sum()), 1)
        self._known: dict[bytes, Refitted] = {}
        self._grouped = cache(self._group)

    def __call__(self, working: WorkingSet, features: Indices, coefficients: Doubles) -> Refitted:
        if (key := features.tobytes()) not in self._known:
            self._known[key] = self._refit(
                working.columns_of(features), features, coefficients / self._design.scale[features]
            )
            working.refresh()
        return self._known[key]

    def _refit(self, columns: Doubles, features: Indices, coefficients: Doubles) -> Refitted:
        loss, last, best = self._loss, np.inf, Refitted(features, np.inf)
        slope = loss.slope(np.asarray(times(columns.T, coefficients)))
        for round_ in range(MAX_ROUNDS):
            gram = times(columns, loss.hessian()(columns).T).astype(np.float64)
            pulls = times(columns, slope) + gram @ coefficients
            gram = (gram + gram.T) / 2 + RIDGE * np.diag(gram.diagonal())
            kept, price = np.arange(len(features)), np.inf
            # The first round keeps all, since the random effect holds on to whatever the penalty has left it.
            if round_:
                kept, price = self._pruned(features, gram, pulls)
            coefficients = np.zeros(len(features))
            coefficients[kept] = np.linalg.solve(gram[np.ix_(kept, kept)], pulls[kept])
            slope = loss.slope(np.asarray(times(columns.T, coefficients)))
            criterion = loss.deviance(len(kept)) + price
            best = min(best, Refitted(features[kept], criterion), key=lambda refitted: refitted.criterion)
            if round_ and abs(last - criterion) < SETTLED:
                break
            last = criterion
        return best

    def _pruned(self, features: Indices, gram: Doubles, pulls: Doubles) -> tuple[Indices, float]:
        """The best of the sets that are left as the weakest feature is dropped again and again, and its price."""
        inverse, is_free = np.linalg.inv(gram), self._factors[features] == 0
        coefficients, is_kept = inverse @ pulls, np.ones(len(features), bool)
        gain, count = float(coefficients @ pulls), int((~is_free).sum())
        prices = ndtri(self._chance * np.arange(1, count + 1) / 2) ** 2
        squares = self._loss.deviance_of(gain - coefficients**2 / inverse.diagonal(), gain, len(features))
        markups = self._markups(features, np.sign(coefficients) * np.sqrt(np.maximum(squares, 0)))
        best, all_gain = (np.inf, is_kept, 0.0), gain
        for left in range(count, -1, -1):
            candidates = np.flatnonzero(is_kept & ~is_free)
            price = float(prices[:left].sum() + (markups[candidates] - 1).sum() * prices[:left].mean()) if left else 0.0
            if (cost := price + self._loss.deviance_of(gain, all_gain, len(features))) <= best[0]:
                best = float(cost), is_kept.copy(), price
            if left:
                losses = coefficients[candidates] ** 2 / inverse.diagonal()[candidates]
                weakest = candidates[place := (losses / markups[candidates]).argmin()]
                gain, is_kept[weakest], along = (
                    gain - losses[place],
                    False,
                    inverse[weakest] / inverse[weakest, weakest],
                )
                coefficients = coefficients - along * coefficients[weakest]
                inverse = inverse - np.outer(along, inverse[weakest])
        kept, price = np.flatnonzero(best[1]), best[2]
        if self._tails is None or len(kept) in (0, len(features)):
            return kept, price
        # A feature that was linked to a dropped one now stands out more, and needs its markup anew.
        again, price = self._pruned(features[kept], gram[np.ix_(kept, kept)], pulls[kept])
        return kept[again], price

    def _markups(self, features: Indices, deviates: Doubles) -> Doubles:
        """By how much each feature's chi-square overstates its evidence, where the residuals are not normal."""
        markups, far = (
            np.full(len(features), max(self._dispersion, 1.0)),
            np.flatnonzero(np.abs(deviates) > NORMAL_WITHIN),
        )
        if self._tails is not None and len(far):
            counts, levels = map(np.array, zip(*map(self._grouped, features[far].tolist()), strict=True))
            true = deviates_of(self._tails.log_p(deviates[far] / np.sqrt(self._dispersion), counts, levels))
            markups[far] = np.maximum((deviates[far] / np.maximum(true, 0.1)) ** 2, 1)
        return markups

    def _group(self, feature: int) -> tuple[Doubles, Doubles]:
        assert self._tails is not None
        column, strata = self._design.columns(np.array([feature]), np.float64)[0], len(self._tails.values)
        places = np.rint((column - column.min()) / np.ptp(column) * (LEVELS - 1)).astype(np.int64)
        counts = np.bincount(self._tails.labels * LEVELS + places, minlength=strata * LEVELS).reshape(strata, LEVELS)
        return counts.astype(np.float64), np.bincount(places, column, LEVELS) / np.maximum(counts.sum(axis=0), 1)
