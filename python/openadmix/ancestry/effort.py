"""How long a search goes on. The values were chosen on the panels of benches/wild.py with seeds under 100."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from openadmix.ancestry.views import View
from openadmix.arrays import spread
from openadmix.compute.steps import Point

# In seconds of one core: what any search may take, and what full doubt adds.
LEAST_SECONDS, DOUBT_SECONDS = 0.1, 1.2
# Where other groupings come close to the best, a search may take this long.
RUGGED_SECONDS = 6.0
# Past this time for a sweep the allowances shrink, since few candidates would fit in them, and noise matters less.
CHEAP_SWEEP_SECONDS = 2e-3
# A candidate takes about this many sweeps' time before its own climb, and about this many more in it.
SETUP_SWEEPS, USUAL_SWEEPS = 4, 5
# On a thinned view every candidate regroups the samples, which takes longer.
REGROUPING_SWEEPS = 15
# Doubt is full with this few samples a population, or when the normal approximation is this far out, as a log ratio.
FEW_SAMPLES, DISTORTED = 40, 0.4
# Enough to give a sum over SNPs to a few per cent.
JUDGED_SNPS = 2000
# A smaller gain is no progress. Optima within the other two of the best are rivals: near-copies, or other groupings.
PROGRESS, RIVAL_COPY, RIVAL_GROUPING = 0.3, 30.0, 80.0
# Rounds without progress after which a search ends: with no rival, with some, and with several other groupings.
CLEAR_ROUNDS, RIVALLED_ROUNDS, RUGGED_ROUNDS = 2, 8, 20
# An optimum groups the samples otherwise if this share of all ancestry lies in other populations.
OTHER_GROUPING = 0.08
# A round that gains this much earns another, up to so many times the allowance.
LEAP, LEAP_ALLOWANCES = 20.0, 4


class Rival(NamedTuple):
    behind: float
    """In log-likelihood."""
    moved: float
    """The share of all ancestry that it puts in another population."""


def doubt(point: Point) -> float:
    """From 0 to 1, that principal components have led to the best optimum.

    They rank groups by a normal approximation to the likelihood, which fails for private alleles and strong drift.
    And with few samples in a population, each one's own alleles can hold it in the wrong place.
    """
    p = point.p[spread(len(point.p), JUDGED_SNPS)].astype(np.float64)
    pooled = (p @ point.q.mean(axis=0))[:, None].clip(1e-5, 1 - 1e-5)
    exact = (p * np.log(p / pooled) + (1 - p) * np.log((1 - p) / (1 - pooled))).sum(axis=0)
    normal = (np.square(p - pooled) / (2 * pooled * (1 - pooled))).sum(axis=0)
    distortion = float(np.abs(np.log((normal + 1e-3) / (np.abs(exact) + 1e-3))).max())
    return min(1.0, max(distortion / DISTORTED, FEW_SAMPLES * p.shape[1] / len(point.q))) ** 2


class Effort:
    def __init__(self, view: View, best: Point, candidates: int, is_thinned: bool) -> None:
        self.rounds = 0
        self._sweep, self._candidates = view.sweep_seconds(best.q.shape[1]), candidates
        self._is_thinned, self._cheapness = is_thinned, min(1.0, CHEAP_SWEEP_SECONDS / self._sweep)
        self._allowed = self._usual = (LEAST_SECONDS + DOUBT_SECONDS * doubt(best)) * math.sqrt(self._cheapness)
        self._spent, self._idle_rounds, self._patience, self._leapt = 0.0, 0, CLEAR_ROUNDS, False

    def wants_more(self) -> bool:
        sweeps = SETUP_SWEEPS + (REGROUPING_SWEEPS if self._is_thinned else USUAL_SWEEPS)
        half_round = self._candidates * sweeps * self._sweep / 2
        return self._leapt or (self._idle_rounds < self._patience and self._spent + half_round < self._allowed)

    def record(self, sweeps: int, gain: float, rivals: Sequence[Rival]) -> None:
        """A round's sweeps and gain, and how the other optima stand to the best."""
        self.rounds += 1
        self._spent += (sweeps + SETUP_SWEEPS * self._candidates) * self._sweep
        self._idle_rounds = 0 if gain > PROGRESS else self._idle_rounds + 1
        self._leapt = gain > LEAP and self._spent < LEAP_ALLOWANCES * self._usual
        if self._is_thinned:
            return
        if gain > RIVAL_GROUPING:
            # The earlier rivals were those of a poor optimum.
            self._allowed, self._patience = self._usual, CLEAR_ROUNDS
        if sum(moved > OTHER_GROUPING and behind < RIVAL_GROUPING for behind, moved in rivals) >= 2:
            self._allowed, self._patience = max(self._usual, RUGGED_SECONDS * self._cheapness**2), RUGGED_ROUNDS
        elif any(behind < RIVAL_COPY for behind, _ in rivals):
            self._patience = max(self._patience, RIVALLED_ROUNDS)
