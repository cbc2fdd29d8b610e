"""The tails of sums of independent discrete terms, from their cumulants."""

import numpy as np
from scipy.special import log_ndtr

from openadmix.arrays import Doubles

MAX_STEPS = 30
# In standard deviations of the tilted sum.
PRECISION = 1e-3
# A sum that this tilt cannot reach is impossible, or so near its end that nothing more is learnt.
LONGEST_TILT = 400.0
# The terms that set a sum's greatest value are those with at least this share of the largest, such as a rare allele's
# carriers. The approximation holds up to the second share of that value.
WEIGHTY, HIGHEST = 0.1, 0.95


class Cumulants:
    """Of several sums, each with a mean of 0 and a variance of 1.

    `counts` is sums × strata × levels, and says how many terms are of each kind. `terms` and `chances` have a further
    axis, for the outcomes of such a term.
    """

    def __init__(self, counts: Doubles, terms: Doubles, chances: Doubles) -> None:
        self._counts, self._terms, self._logs = counts, terms, np.log(np.maximum(chances, 1e-300))
        sizes = np.abs(terms).max(axis=3)
        is_weighty = sizes >= WEIGHTY * sizes.max(axis=2, keepdims=True)
        self.greatest: Doubles = HIGHEST * (counts * is_weighty * terms.max(axis=3)).sum(axis=(1, 2))

    def at(self, tilt: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """The cumulant generating function and its first two derivatives."""
        powers = tilt[:, None, None, None] * self._terms + self._logs
        top = powers.max(axis=3, keepdims=True)
        total = (tilted := np.exp(powers - top)).sum(axis=3)
        mean = np.vecdot(tilted, self._terms) / total
        spread = np.vecdot(tilted, (self._terms - mean[..., None]) ** 2) / total
        value, slope, bend = (self._counts * [top[..., 0] + np.log(total), mean, spread]).sum(axis=(2, 3))
        return value, slope, np.maximum(bend, 1e-300)

    def tilt(self, reach: Doubles, ridge: Doubles | float = 0.0) -> Doubles:
        """Where the slope, plus `ridge` times the tilt, is `reach`. By Newton's method within a bracket."""
        low, tilt = np.zeros(len(reach)), 0.7 * reach
        high = longest = LONGEST_TILT + 4 * reach
        is_beyond = self.at(longest)[1] + ridge * longest < reach
        for _ in range(MAX_STEPS):
            _, slope, bend = self.at(tilt)
            short, bend = reach - slope - ridge * tilt, bend + ridge
            if (is_found := is_beyond | (np.abs(short) < PRECISION * np.sqrt(bend))).all():
                break
            low, high = np.where(short > 0, tilt, low), np.where(short > 0, high, tilt)
            newton, middle = tilt + short / bend, np.sqrt(np.maximum(low, high / 16) * high)
            tilt = np.where(is_found, tilt, np.where((low < newton) & (newton < high), newton, middle))
        return np.where(is_beyond, longest, tilt)

    def log_tail(self, reach: Doubles) -> Doubles:
        """Of the chance to be at least `reach`, by Barndorff-Nielsen's formula, and at most Chernoff's bound."""
        value, _, bend = self.at(tilt := self.tilt(reach))
        root = np.sqrt(np.maximum(2 * (tilt * reach - value), 1e-12))
        formula = log_ndtr(-root - np.log(np.maximum(tilt * np.sqrt(bend), 1e-300) / root) / root)
        return np.asarray(np.minimum(formula, -(root**2) / 2))
