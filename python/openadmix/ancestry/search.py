"""The search among the likelihood's optima: starts from many sources are climbed, for as long as doubt remains."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from openadmix import runtime
from openadmix.ancestry import candidates, edits
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.candidates import Candidates, by_rank
from openadmix.ancestry.effort import Effort, Rival
from openadmix.ancestry.matching import largest_difference, moved_share
from openadmix.ancestry.race import Entrant, race, upper_bound
from openadmix.ancestry.views import View
from openadmix.arrays import Floats

type Source = Callable[[np.random.Generator], Ascent]

# The values below were chosen on the panels of benches/wild.py with seeds under 100.
KEPT_OPTIMA = 8
# The gain left, for each call, at which a candidate stops. Near-copies of an optimum may differ by less than 1.
SETTLED = 3e-7
MAX_SWEEPS = 120
# A candidate is credited with this many more sweeps like its last, and this many for each that it has made: where
# the populations are only noise, gains fall as a power of the sweeps.
OPTIMISM, GROWING_OPTIMISM = 2.0, 2.0
# No proportion differs by the first between two climbs of one optimum, nor by the second between near-copies.
SAME_OPTIMUM, SAME_GROUPS = 0.015, 0.5
# A fit with a spare population climbs for so many sweeps, and then so many of its removals are raced.
GROWN_SWEEPS, RACED_REMOVALS = 4, 4
# Among drifted groups, a removal may lose as little as this share of its estimate.
LEAST_LOSS = 0.6


class Search:
    """Its result depends on the seed, and never on the threads: each round's candidates are judged together."""

    def __init__(self, view: View, guesses: Candidates, first: Sequence[Ascent], seed: int) -> None:
        self._view, self._guesses, self._seed, self._k = view, guesses, seed, first[0].k
        self.optima = sorted(first, key=lambda ascent: -ascent.loglik)
        """The best distinct ones so far, best first. Those far behind have not been climbed to the top."""

    def explore(self, is_thinned: bool) -> None:
        """In a thinned view only the grouping of the samples counts, since finer differences would not carry over."""
        sources = [*self._regroupings(), *(() if is_thinned else self._adjustments())]
        effort = Effort(self._view, self.optima[0].ahead, len(sources), is_thinned)
        if effort.wants_more():
            for ascent in self.optima:
                ascent.run(SETTLED, ascent.sweeps + MAX_SWEEPS)
            self._admit([])
        while effort.wants_more():
            runtime.status(f"K = {self._k}: searching among optima, round {effort.rounds + 1}")
            leader = self.optima[0]
            sweeps = self.try_all(sources, effort.rounds)
            best, *others = self.optima
            regrouped = largest_difference(best.q, leader.q) > SAME_GROUPS
            rivals = [Rival(best.loglik - other.loglik, moved_share(other.q, best.q)) for other in others]
            effort.record(sweeps, best.loglik - leader.loglik if regrouped or not is_thinned else 0, rivals)

    def try_all(self, sources: Sequence[Source], number: int) -> int:
        """One round. Returns the sweeps of its candidates."""

        def attempt(index: int) -> Ascent:
            return self._climbed(sources[index](np.random.default_rng([self._seed, number, index])))

        found = runtime.in_parallel(attempt, range(len(sources)))
        self._admit(found)
        return sum(ascent.sweeps for ascent in found)

    def from_neighbour(self, q: Floats, rng: np.random.Generator) -> Ascent:
        """From a fit with fewer populations by splits, or from one with more by removals."""
        while q.shape[1] < self._k:
            q = self._guesses.split(q, rng)
        ascent = self._view.from_proportions(q)
        while ascent.k > self._k:
            ascent = self._pruned(ascent)
        return ascent

    def _regroupings(self) -> list[Source]:
        view, guesses, k = self._view, self._guesses, self._k

        def grown(q: Floats) -> Ascent:
            return self._pruned(view.from_proportions(q), keeps_last=True)

        def exchanged(rng: np.random.Generator) -> Floats:
            return candidates.borrowed(candidates.reduced(self._parent(rng).ahead, rng), self._other(rng), rng)

        # The slowest come first, so that threads finish together.
        return [
            lambda rng: grown(guesses.split(self._parent(rng).q, rng)),
            lambda rng: grown(candidates.borrowed(self._parent(rng).q, self._other(rng), rng)),
            partial(view.from_random, k),
            lambda rng: view.from_proportions(guesses.clustered(k, rng)),
            lambda rng: view.from_proportions(guesses.from_tree(k, rng)),
            lambda rng: view.from_proportions(exchanged(rng)),
        ]

    def _adjustments(self) -> list[Source]:
        start = self._view.from_proportions
        return [
            lambda rng: start(candidates.softened(self._parent(rng).q, rng)),
            lambda rng: start(candidates.shaken(self._parent(rng).q, rng)),
            lambda rng: start(candidates.nudged(self.optima[0].q, rng)),
            lambda rng: start(candidates.blended(self.optima[0].q, self._other(rng), rng)),
        ]

    def _parent(self, rng: np.random.Generator) -> Ascent:
        return self.optima[by_rank(min(3, len(self.optima)), rng) * rng.integers(2)]

    def _other(self, rng: np.random.Generator) -> Floats:
        others = self.optima[1:] or self.optima
        return others[by_rank(len(others), rng)].q

    def _pruned(self, parent: Ascent, keeps_last: bool = False) -> Ascent:
        parent.run(SETTLED, parent.sweeps + GROWN_SWEEPS)
        point, ceiling = parent.ahead, parent.loglik + parent.expected
        removals = [
            own for own in edits.removals(point, merges=True) if not (keeps_last and parent.k - 1 in own.columns)
        ]
        entrants = [
            Entrant(ceiling - LEAST_LOSS * removal.loss, partial(self._view.without, removal, point))
            for removal in sorted(removals, key=lambda removal: removal.loss)[:RACED_REMOVALS]
        ]
        return race(entrants, least_sweeps=2)[1]

    def _climbed(self, ascent: Ascent) -> Ascent:
        """Until it settles, cannot win, or joins a known optimum."""
        bars = [(other.loglik, other.q) for other in self.optima[: KEPT_OPTIMA // 2]]

        def is_over(ascent: Ascent) -> bool:
            if ascent.sweeps < 3:
                return False
            if upper_bound(ascent, OPTIMISM + GROWING_OPTIMISM * ascent.sweeps) < bars[0][0]:
                return True
            return any(ascent.loglik <= loglik and largest_difference(ascent.q, q) < SAME_OPTIMUM for loglik, q in bars)

        ascent.run(SETTLED, MAX_SWEEPS, is_over)
        return ascent

    def _admit(self, found: Sequence[Ascent]) -> None:
        kept: list[Ascent] = []
        for ascent in sorted([*self.optima, *found], key=lambda ascent: -ascent.loglik):
            if len(kept) < KEPT_OPTIMA and all(largest_difference(ascent.q, other.q) >= SAME_OPTIMUM for other in kept):
                kept.append(ascent)
        self.optima = kept
