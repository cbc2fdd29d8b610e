"""The passes over genotypes on which every method is built, whatever hardware makes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from openadmix import _core
from openadmix.arrays import Counts, Doubles, Floats, Indices, Labels, floats, spread
from openadmix.compute.steps import (
    Curvature,
    Fold,
    FrequencyStep,
    Method,
    Point,
    Quadratics,
    SampleSums,
    Sweep,
    Terms,
)
from openadmix.io.genotypes import Genotypes

Halves = tuple[FrequencyStep, SampleSums]

MODELLED_SNPS = 1000
MULTIPLIER_STEPS = 30


class Engine(ABC):
    def __init__(self, genotypes: Genotypes) -> None:
        self.genotypes = genotypes
        self._regions: dict[bytes, Engine] = {}

    @abstractmethod
    def on(self, genotypes: Genotypes) -> Engine:
        """A new engine of this kind, with no Hessians cached."""

    @abstractmethod
    def halves(self, point: Point, terms: Terms, method: Method) -> Halves:
        """The part of a sweep that reads genotypes. It knows nothing of `terms.haploid` or `terms.sparsity`."""

    @abstractmethod
    def product(self, coding: Floats, operand: Floats, *, by_snp: bool) -> Floats:
        """G'·operand if `by_snp`, or else G·operand, for samples × SNPs G.

        In G, g copies of SNP j are `coding[j, g]`, and a missing call is 0.
        """

    @abstractmethod
    def counts(self, labels: Labels, clusters: int, fold: Fold | None = None) -> Counts:
        """SNPs × clusters × 3: the samples with 0, 1 and 2 copies. A negative label leaves its sample out."""

    def each[Job, Result](
        self, work: Callable[[Engine, Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        """Does independent jobs on these genotypes, in any order."""
        return ((job, work(self, job)) for job in jobs)

    def sweep(self, point: Point, terms: Terms, method: Method = Method.NEWTON) -> Sweep:
        """A step for P, then one for Q."""
        step, sums = self._halves_by_region(point, terms, method)
        q, moves_q = point.q, not np.all(terms.fixed_q)
        loglik = sums.loglik - (terms.sparsity.value(q) if terms.sparsity else 0)
        price = terms.sparsity.slope(q) if terms.sparsity else None
        gain, curvature = 0.0, None
        if moves_q and method is Method.EM:
            q = _em_proportions(q, sums.gradient, price)
        elif moves_q:
            gradient = sums.gradient if price is None else sums.gradient - price
            if np.any(terms.fixed_q):
                gradient = np.where(np.reshape(terms.fixed_q, (-1, 1)), 0, gradient)
            models = Quadratics(q, gradient, sums.hessian)
            solver = models.solver(simplex=True)
            q, gain = self._best_proportions(models, solver)
            if step.models and terms.all_free:
                curvature = _curvature(models, solver, step, terms, price)
        if moves_q:
            q[terms.fixed_q] = point.q[terms.fixed_q]
        gains = (np.nan, np.nan) if method is Method.EM else (step.gain, gain)
        return Sweep(Point(q, point.p if np.all(terms.fixed_p) else step.p), loglik, *gains, curvature)

    def score(self, point: Point, terms: Terms) -> float:
        """The log-likelihood, less any penalty."""
        return self.sweep(point, replace(terms, fixed_q=True, fixed_p=True)).loglik

    def _best_proportions(self, models: Quadratics, solver: _core.Models) -> tuple[Floats, float]:
        return solver.solve()

    def _halves_by_region(self, point: Point, terms: Terms, method: Method) -> Halves:
        if terms.haploid is None or not terms.haploid.snps.any():
            return self.halves(point, terms, method)
        samples, inside = terms.haploid
        haploid = np.where(samples, 1, 2 if terms.ploidy is None else terms.ploidy).astype(np.uint8)
        places, parts = [], []
        for region, ploidy in ((inside, haploid), (~inside, terms.ploidy)):
            if len(snps := np.flatnonzero(region)):
                if (key := region.tobytes()) not in self._regions:
                    self._regions[key] = self.on(self.genotypes.subset(variants=snps))
                own = replace(terms.subset(slice(None), snps), ploidy=ploidy)
                parts.append(self._regions[key].halves(Point(point.q, point.p[snps]), own, method))
                places.append(snps)
        steps, sums = zip(*parts, strict=True)
        return join_steps(point.p, places, steps), add_sums(*sums)


def join_steps(p: Floats, places: Sequence[Indices | slice], steps: Sequence[FrequencyStep]) -> FrequencyStep:
    """The step from `p`, out of those for its rows at each place. A part that held its rows gives none."""
    if not any(len(step.p) for step in steps):
        return steps[0]
    joined, pressure, models = p.copy(), np.zeros_like(p), []
    for place, step in zip(places, steps, strict=True):
        if len(step.p):
            joined[place], pressure[place] = step.p, step.pressure
        if step.models:
            models.append(step.models.take(spread(len(step.models.rows), -(-MODELLED_SNPS * len(step.p) // len(p)))))
    sample = Quadratics(*map(np.concatenate, zip(*models, strict=True))) if models else None
    return FrequencyStep(joined, sum(step.gain for step in steps), pressure, sample)


def add_sums(*parts: SampleSums) -> SampleSums:
    logliks, gradients, hessians = zip(*parts, strict=True)
    return SampleSums(sum(logliks), sum(gradients[1:], gradients[0]), sum(hessians[1:], hessians[0]))


def frequency_models(p: Floats, pressure: Floats, hessians: Floats, rows: Indices, terms: Terms) -> Quadratics:
    """Around these rows of P, for which the `hessians` are given."""
    weights = 1 if terms.snp_weights is None else terms.snp_weights[rows, None]
    return Quadratics(p[rows], pressure[rows] * weights, hessians * weights)


def _curvature(
    models: Quadratics, solver: _core.Models, step: FrequencyStep, terms: Terms, price: Floats | None
) -> Curvature | None:
    pressure = step.pressure if terms.snp_weights is None else step.pressure * terms.snp_weights[:, None]
    slope: Doubles = (pressure.T @ step.p).astype(np.float64)
    if price is not None:
        slope -= models.rows.T @ price
    return step.models and Curvature(models, solver, step.models, slope, pressure)


def _em_proportions(q: Floats, factors: Floats, price: Floats | None) -> Floats:
    # A sample with no calls has factors of 0, and keeps its row.
    alleles = q * np.maximum(factors, 1e-20)
    if price is not None:
        # Each q is alleles / (multiplier + price). Newton's method rises to the multiplier that makes them add to 1.
        excess = (price - price.min(axis=1, keepdims=True)).astype(np.float64)
        multiplier = (alleles - excess).max(axis=1, keepdims=True)
        for _ in range(MULTIPLIER_STEPS):
            shares = alleles / (multiplier + excess)
            multiplier += (shares.sum(axis=1) - 1)[:, None] / (shares / (multiplier + excess)).sum(axis=1)[:, None]
        alleles = floats(shares)
    return floats(np.maximum(alleles / alleles.sum(axis=1, keepdims=True), _core.BOUND))
