"""The passes over genotypes on which every method is built, whatever hardware makes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Counts, Floats, Indices, Labels, floats
from openadmix.compute.frequencies import Frequencies, LocalFrequencies, SplitFrequencies
from openadmix.compute.host import HostState
from openadmix.compute.regression import Predictors, Regressed
from openadmix.compute.state import State
from openadmix.compute.steps import Fold, Halves, Method, Point, Terms
from openadmix.io.genotypes import Genotypes


class Engine(ABC):
    def __init__(self, genotypes: Genotypes) -> None:
        self.genotypes = genotypes
        self._regions: dict[bytes, Engine] = {}

    @abstractmethod
    def on(self, genotypes: Genotypes) -> Engine:
        """A new engine of this kind, with no Hessians cached."""

    @abstractmethod
    def frequencies(self, p: Floats, terms: Terms) -> Frequencies:
        """Puts P beside the genotypes. It knows nothing of `terms.haploid` or `terms.sparsity`."""

    @abstractmethod
    def product(self, coding: Floats, operand: Floats, *, by_snp: bool) -> Floats:
        """G'·operand if `by_snp`, or else G·operand, for samples × SNPs G.

        In G, g copies of SNP j are `coding[j, g]`, and a missing call is 0.
        """

    @abstractmethod
    def counts(self, labels: Labels, clusters: int, fold: Fold | None = None) -> Counts:
        """SNPs × clusters × 3: the samples with 0, 1 and 2 copies. A negative label leaves its sample out."""

    @abstractmethod
    def regress_region(self, q: Floats, terms: Terms, predictors: Predictors, linked: int) -> Regressed:
        """The part of `regress` that reads genotypes. It knows nothing of `terms.haploid`."""

    def regress(self, q: Floats, terms: Terms, predictors: Predictors, linked: int = 0) -> Regressed:
        """The corrected estimator's pass. If `linked` is 0 it only shrinks the frequencies."""
        regions = list(self.regions(terms))
        parts = [engine.regress_region(q, own, predictors.take(snps), linked) for snps, engine, own in regions]
        return Regressed.joined([snps for snps, _, _ in regions], parts)

    def each[Job, Result](
        self, work: Callable[[Engine, Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        """Does independent jobs on these genotypes, in any order."""
        return ((job, work(self, job)) for job in jobs)

    def start(self, point: Point, terms: Terms) -> State:
        """The first state of a fit."""

        def hold(p: Floats) -> Frequencies:
            if terms.haploid is None or not terms.haploid.snps.any():
                return self.frequencies(p, terms)
            regions = list(self.regions(terms))
            parts = [engine.frequencies(p[snps], own) for snps, engine, own in regions]
            return SplitFrequencies([snps for snps, _, _ in regions], parts)

        return HostState(terms, hold, floats(point.q), hold(floats(point.p)))

    def score(self, point: Point, terms: Terms) -> float:
        """The log-likelihood, less any penalty."""
        return self.start(point, terms).score()

    def regions(self, terms: Terms) -> Iterator[tuple[Indices, Engine, Terms]]:
        """The sets of SNPs within which each sample has one ploidy."""
        if terms.haploid is None or not terms.haploid.snps.any():
            yield np.arange(self.genotypes.n_variants), self, terms
            return
        samples, inside = terms.haploid
        haploid = np.where(samples, 1, 2 if terms.ploidy is None else terms.ploidy).astype(np.uint8)
        for region, ploidy in ((inside, haploid), (~inside, terms.ploidy)):
            if len(snps := np.flatnonzero(region)):
                if (key := region.tobytes()) not in self._regions:
                    self._regions[key] = self.on(self.genotypes.subset(variants=snps))
                yield snps, self._regions[key], replace(terms.subset(slice(None), snps), ploidy=ploidy, haploid=None)


class LocalEngine(Engine):
    """One that reads the genotypes in this process, and so can be a cluster's worker."""

    @abstractmethod
    def halves(self, point: Point, terms: Terms, method: Method) -> Halves:
        """The part of a sweep that reads genotypes, from and to this process's memory."""

    def frequencies(self, p: Floats, terms: Terms) -> Frequencies:
        return LocalFrequencies(self.halves, terms, p)

    def regress_region(self, q: Floats, terms: Terms, predictors: Predictors, linked: int) -> Regressed:
        packed = self.genotypes.packed.masked(*terms.fold) if terms.fold else self.genotypes.packed
        arrays = floats(q), terms.ploidy, floats(predictors.values)
        return Regressed(*_core.regress(runtime.workers(), packed, *arrays, given=predictors.given, linked=linked))
