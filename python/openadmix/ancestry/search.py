"""The search for the best of the likelihood's many optima.

Optima differ in which groups of samples get a population. When more groups deserve one than K allows, the search
gives them all one, and then takes away those whose loss costs least.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from openadmix import runtime
from openadmix.ancestry import edits
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.starts import frequencies_from_proportions, proportions_from_scores
from openadmix.arrays import Floats
from openadmix.compute.engine import Engine
from openadmix.compute.pca import Components, cluster_centres
from openadmix.compute.steps import Point, Terms

# The populations added in each round. One finds the best swap; several find groups that must change together.
SPARE_POPULATIONS = (1, 5, 1)
# A group is in the contest if its eigenvalue is at least this share of the weakest that K has room for.
CONTESTED = 0.75
KMEANS_TRIES = 8
# An ascent is credited with this many more sweeps as good as its last.
OPTIMISM = 3.0
SETTLED = 1e-6
# Among groups that are only noise, a race could go on for very long.
RACE_SWEEPS = 40
# Sweeps after which a fit is good enough to build on: the first, one with spare populations, one just pruned.
FIRST_SWEEPS, GROWN_SWEEPS, PRUNED_SWEEPS = 3, 6, 2
# A removal that has not been tried may lose as little as this share of its estimate.
LEAST_LOSS = 0.9
# Of the removals with the least expected loss, this many are raced.
CONTENDERS = 10


@dataclass
class _Entrant:
    hope: float
    """The highest log-likelihood that it might reach."""
    begin: Callable[[], Ascent]
    ascent: Ascent | None = None

    def advance(self) -> None:
        ascent = self.ascent = self.ascent or self.begin()
        ascent.step()
        self.hope = ascent.loglik
        if not ascent.has_converged(SETTLED):
            self.hope += OPTIMISM * max(ascent.expected, ascent.gain / 2 if ascent.gain < math.inf else 0)


def _race(entrants: Sequence[_Entrant], least_sweeps: int = 1) -> tuple[int, Ascent]:
    """Advances the most hopeful entrant until one stands above the hopes of all the others."""
    for _ in range(RACE_SWEEPS):
        lead, *others = sorted(entrants, key=lambda entrant: -entrant.hope)
        if lead.ascent and (
            lead.ascent.has_converged(SETTLED)
            or (lead.ascent.sweeps >= least_sweeps and all(other.hope <= lead.ascent.loglik for other in others))
        ):
            break
        lead.advance()
    begun = [(index, entrant.ascent) for index, entrant in enumerate(entrants) if entrant.ascent]
    return max(begun, key=lambda pair: pair[1].loglik)


class Search:
    def __init__(self, engine: Engine, terms: Terms, components: Components, rng: np.random.Generator) -> None:
        self._engine, self._terms, self._components, self._rng = engine, terms, components, rng

    def best(self, k: int) -> Ascent:
        """An ascent that has begun to climb the best optimum found."""
        runtime.status(f"K = {k}: searching for the best optimum")
        scores, eigenvalues = self._components
        entrants = [self._from_clusters(k)]
        _, best = _race(entrants, least_sweeps=FIRST_SWEEPS)
        least_eigenvalue = CONTESTED * eigenvalues[k - 2]
        tried = 0
        for most in SPARE_POPULATIONS if k > 1 else ():
            axes = edits.unexplained(best.ahead.q, scores, least_eigenvalue, min(most, len(scores) - k))
            if axes.shape[1] > tried:
                entrants.append(self._pruned(edits.with_populations(best.ahead.q, axes), k))
                winner, best = _race(entrants)
                tried = 0 if winner == len(entrants) - 1 else axes.shape[1]
        return best

    def _ascent(self, start: Point) -> Ascent:
        return Ascent(self._engine.on(self._engine.genotypes), self._terms, start)

    def _from_proportions(self, q: Floats) -> _Entrant:
        return _Entrant(math.inf, lambda: self._ascent(Point(q, frequencies_from_proportions(self._engine, q))))

    def _from_clusters(self, k: int) -> _Entrant:
        scores = self._components.scores[:, : max(k - 1, 1)]
        centres = cluster_centres(scores, k, KMEANS_TRIES, self._rng)[0]
        return self._from_proportions(proportions_from_scores(scores, centres, self._rng))

    def _pruned(self, q: Floats, k: int) -> _Entrant:
        """Fits too many populations, and removes them one at a time."""
        _, parent = _race([self._from_proportions(q)], least_sweeps=GROWN_SWEEPS)
        names = list(range(q.shape[1]))
        # What each removal lost when it was last tried, over its estimate. It seldom needs trying again.
        ratios: dict[tuple[int, ...], float] = {}

        def key(removal: edits.Removal) -> tuple[int, ...]:
            return tuple(names[column] for column in removal.columns)

        def least_loss(removal: edits.Removal) -> float:
            return ratios.get(key(removal), LEAST_LOSS) * removal.loss

        while True:
            # An early merge would spoil two candidates for the places that remain.
            removals = sorted(edits.removals(parent.ahead, merges=len(names) == k + 1), key=least_loss)[:CONTENDERS]
            ceiling = parent.loglik + parent.expected
            entrants = [_Entrant(ceiling - least_loss(r), partial(self._without, r, parent.ahead)) for r in removals]
            winner, parent = _race(entrants, least_sweeps=PRUNED_SWEEPS)
            for removal, entrant in zip(removals, entrants, strict=True):
                ratios[key(removal)] = (ceiling - entrant.hope) / max(removal.loss, 1e-9)
            del names[removals[winner].columns[0]]
            if len(names) == k:
                return entrants[winner]

    def _without(self, removal: edits.Removal, point: Point) -> Ascent:
        return self._ascent(removal.apply(point))
