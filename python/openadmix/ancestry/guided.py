"""The first part of the search, which principal components guide.

Optima differ in which groups of samples get a population. When more groups deserve one than K allows, the search
gives them all one, and then takes away those whose loss costs least.
"""

import math
from functools import partial

import numpy as np

from openadmix.ancestry import edits
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.race import Entrant, race
from openadmix.ancestry.starts import proportions_from_scores
from openadmix.ancestry.views import View
from openadmix.arrays import Floats
from openadmix.compute.survey import Components, cluster_centres

# The populations added in each round. One finds the best swap; several find groups that must change together.
SPARE_POPULATIONS = (1, 5, 1)
# A group is in the contest if its eigenvalue is at least this share of the weakest that K has room for.
CONTESTED = 0.75
# K-means on a few components costs far less than one sweep.
KMEANS_TRIES = 8
# Sweeps after which a fit is good enough to build on: the first, one with spare populations, one just pruned.
FIRST_SWEEPS, GROWN_SWEEPS, PRUNED_SWEEPS = 3, 6, 2
# A removal that has not been tried may lose as little as this share of its estimate.
LEAST_LOSS = 0.9
# Of the removals with the least expected loss, this many are raced.
CONTENDERS = 10


class GuidedSearch:
    def __init__(self, view: View, components: Components, rng: np.random.Generator) -> None:
        self._view, self._components, self._rng = view, components, rng

    def best(self, k: int) -> Ascent:
        """An ascent that has begun to climb the best optimum found."""
        scores, eigenvalues = self._components
        entrants = [self._from_clusters(k)]
        _, best = race(entrants, least_sweeps=FIRST_SWEEPS)
        least_eigenvalue = CONTESTED * eigenvalues[k - 2]
        tried = 0
        for most in SPARE_POPULATIONS if k > 1 else ():
            axes = edits.unexplained(best.q, scores, least_eigenvalue, min(most, len(scores) - k))
            if axes.shape[1] > tried:
                entrants.append(self._pruned(edits.with_populations(best.q, axes), k))
                winner, best = race(entrants)
                tried = 0 if winner == len(entrants) - 1 else axes.shape[1]
        return best

    def _from_proportions(self, q: Floats) -> Entrant:
        return Entrant(math.inf, partial(self._view.from_proportions, q))

    def _from_clusters(self, k: int) -> Entrant:
        scores = self._components.scores[:, : max(k - 1, 1)]
        centres = cluster_centres(scores, k, KMEANS_TRIES, self._rng)[0]
        return self._from_proportions(proportions_from_scores(scores, centres, self._rng))

    def _pruned(self, q: Floats, k: int) -> Entrant:
        """Fits too many populations, and removes them one at a time."""
        _, parent = race([self._from_proportions(q)], least_sweeps=GROWN_SWEEPS)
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
            entrants = [
                Entrant(ceiling - least_loss(r), partial(self._view.without, r, parent.ahead)) for r in removals
            ]
            winner, parent = race(entrants, least_sweeps=PRUNED_SWEEPS)
            for removal, entrant in zip(removals, entrants, strict=True):
                ratios[key(removal)] = (ceiling - entrant.upper_bound) / max(removal.loss, 1e-9)
            del names[removals[winner].columns[0]]
            if len(names) == k:
                return entrants[winner]
