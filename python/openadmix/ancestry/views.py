"""The genotypes, or an evenly thinned part of them, with all that a climb there needs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.edits import Removal
from openadmix.ancestry.matching import match_columns
from openadmix.ancestry.starts import em_start, frequencies_from_proportions, on_simplex
from openadmix.arrays import Floats, Indices
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Point, Terms

# The seconds of one core for a sweep: a fixed part, and parts for each call and each SNP as powers of K. They were
# fitted on Zen 5. Effort is counted in them, and never by the clock, so that a seed gives one result everywhere.
SWEEP_SECONDS, CALL_SECONDS, SNP_SECONDS = 4e-4, (5e-10, 4.5e-11, 8e-12), (0.0, 1e-8, 1e-9)
# What an entry with genotype likelihoods takes beyond a call.
LIKELIHOOD_SECONDS = 2e-9
# With fewer calls, a search's many short climbs end here sooner than a GPU or a cluster could be set to them.
SEARCHED_HERE_CALLS = 20_000_000


@dataclass(frozen=True, eq=False)
class View:
    engine: Engine
    terms: Terms
    known: Floats | None = None
    """Q, of which the rows in `terms.fixed_q` are given."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.engine.genotypes.n_samples, self.engine.genotypes.n_variants

    def for_search(self) -> Self:
        """On this machine's CPUs if it is small, whatever the engine."""
        is_small = self.shape[0] * self.shape[1] < SEARCHED_HERE_CALLS
        return replace(self, engine=CpuEngine(self.engine.genotypes)) if is_small else self

    def part(self, samples: Indices, snps: Indices) -> Self:
        if (len(samples), len(snps)) == self.shape:
            return self
        engine = self.engine.on(self.engine.genotypes.subset(samples, snps))
        known = None if self.known is None else self.known[samples]
        return replace(self, engine=engine, terms=self.terms.subset(samples, snps), known=known)

    def sweep_seconds(self, k: int) -> float:
        (samples, snps), powers = self.shape, (1, k, k * k)
        entry = np.dot(CALL_SECONDS, powers) + LIKELIHOOD_SECONDS * self.engine.genotypes.has_likelihoods
        return SWEEP_SECONDS + snps * float(samples * entry + np.dot(SNP_SECONDS, powers))

    def ascent(self, start: Point) -> Ascent:
        """The known rows hold in a start of their K. One with more populations is only a step on the way."""
        engine, terms = self.engine.on(self.engine.genotypes), self.terms
        if self.known is None or self.known.shape != start.q.shape:
            return Ascent(engine, terms if self.known is None else replace(terms, fixed_q=False), start)
        order = self._known_order(start.q, self.known)
        q = np.where(np.reshape(terms.fixed_q, (-1, 1)), self.known, start.q[:, order])
        return Ascent(engine, terms, Point(q, start.p[:, order]))

    def from_proportions(self, q: Floats) -> Ascent:
        if self.known is not None and self.known.shape == q.shape:
            q = np.where(np.reshape(self.terms.fixed_q, (-1, 1)), self.known, q[:, self._known_order(q, self.known)])
        return self.ascent(Point(q, frequencies_from_proportions(self.engine, q)))

    def without(self, removal: Removal, point: Point) -> Ascent:
        return self.ascent(removal.apply(point))

    def from_random(self, k: int, rng: np.random.Generator) -> Ascent:
        if self.known is not None:
            return self.from_proportions(on_simplex(rng.random((self.shape[0], k))))
        return self.ascent(em_start(self.engine.on(self.engine.genotypes), self.terms, k, rng))

    def _known_order(self, q: Floats, known: Floats) -> Indices:
        rows = self.terms.fixed_q
        return match_columns(q[rows], known[rows]) if np.any(rows) else np.arange(q.shape[1])
