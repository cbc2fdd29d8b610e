"""What is to be fitted: the SNPs that count, each call's ploidy, and the rows that are known."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix import _core, checks, defaults, machine, runtime
from openadmix.aims.selection import Aims, Selector
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.correction.estimator import Reference
from openadmix.ancestry.given import Known, known_proportions, labelled_proportions
from openadmix.ancestry.model import Model
from openadmix.ancestry.precision import rough_errors
from openadmix.ancestry.starts import frequencies_from_proportions
from openadmix.arrays import Flags, Floats, Indices, floats
from openadmix.compute.cpu import stored_snps
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Point, Sparsity, Terms
from openadmix.errors import InputError
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.genotypes import Genotypes, digest_of
from openadmix.io.labels import Labels
from openadmix.io.ploidy import haploid_region, resolve_ploidy

# With fewer calls than this for each population, a sample's proportions are mostly noise.
CALLS_PER_POPULATION = 50
# So they are if their usual standard error is above this, which gives an interval over most of the range.
NOISY_SE = 0.2
# The log-likelihood left to gain for each entry of a refitted P: it is then within a twentieth of its standard error.
REFIT_GAIN = 1e-3
# With Q held, a Newton step that gains little leaves no more than this share of that, so no sweep need confirm it.
NEWTON_LEAVES = 0.05


@dataclass(frozen=True, eq=False)
class Given:
    """The values of K, and what is known of Q and P."""

    ks: list[int]
    q: Known | None
    p: Known | None
    names: tuple[str, ...] | None
    reference: Reference | None = None

    @classmethod
    def of(
        cls,
        genotypes: Genotypes,
        k: int | Iterable[int] | None,
        supervised: Labels | None,
        fixed_q: ArrayLike | None,
        fixed_p: ArrayLike | Model | None,
    ) -> Self:
        ks, names = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k], None
        if len(ks) > 1 and any(known is not None for known in (supervised, fixed_q, fixed_p)):
            raise InputError("A fit with labels or fixed rows takes one K, not several.")
        reference = None
        if isinstance(fixed_p, Model):
            names, reference, fixed_p = fixed_p.populations, fixed_p.reference, fixed_p.p
        if supervised is not None:
            if fixed_q is not None:
                raise InputError("Give either supervised or fixed_q, since labels are fixed rows of Q.")
            wanted = checks.populations(ks[0]) if ks and ks[0] is not None else None
            fixed_q, names = labelled_proportions(supervised, genotypes.samples, wanted)
            ks = [len(names)]
        # Given frequencies need no samples to be estimated from.
        most = genotypes.n_samples if fixed_p is None else defaults.MAX_K
        values = sorted({checks.populations(value, most) for value in ks or [None]})
        q = None if fixed_q is None else known_proportions(fixed_q, (genotypes.n_samples, values[0]))
        p = None if fixed_p is None else Known.of("fixed_p", fixed_p, (genotypes.n_variants, values[0]))
        return cls(values, q, p, names, reference)

    @property
    def digest(self) -> str:
        return digest_of(*(array.tobytes() for known in (self.q, self.p) if known for array in known))


@dataclass(frozen=True, eq=False)
class Problem:
    genotypes: Genotypes
    """A variant for each row of P."""
    used: Flags
    """Those that count for Q."""
    engine: Engine
    """On the used ones."""
    all_terms: Terms
    given: Given
    dataset: str
    """A digest of the genotypes that could count, before any choice of AIMs."""
    aims: Aims | None = None

    @classmethod
    def of(
        cls,
        whole: Engine,
        given: Given,
        aims: int | None,
        all_chromosomes: bool,
        ploidy: ArrayLike | None,
        haploid: str | None,
        sparsity: Sparsity | None,
        seed: int,
        runs: int,
    ) -> Self:
        genotypes, k = whole.genotypes, given.ks[-1]
        n_variants = genotypes.n_variants if aims is None else checks.whole_number("The number of AIMs", aims, 1)
        needed = memory_needed(genotypes.n_samples, min(n_variants, genotypes.n_variants), given.ks, runs)
        machine.require_memory(needed, f"A fit with K = {k}", "Use --aims, fewer samples or a smaller K.")
        used = np.ones(genotypes.n_variants, bool) if all_chromosomes else find_autosomes(genotypes)
        engine = whole.on(genotypes.subset(variants=used))
        terms = Terms(
            ploidy=resolve_ploidy(engine.genotypes, ploidy),
            fixed_q=given.q.rows if given.q else False,
            fixed_p=given.p.rows if given.p else False,
            haploid=None if haploid is None else haploid_region(genotypes, haploid),
            sparsity=sparsity,
        )
        if terms.haploid and terms.haploid.snps.all() and terms.ploidy is not None:
            terms = replace(terms, ploidy=np.where(terms.haploid.samples, np.uint8(1), terms.ploidy), haploid=None)
        if not engine.genotypes.sample_counts.any():
            raise InputError("Every genotype is missing, so there is nothing to fit.")
        dataset = engine.genotypes.digest
        if aims is None:
            return cls(genotypes, used, engine, terms, given, dataset)
        (selection,) = Selector(whole, np.flatnonzero(used), k, [aims], "pca", False, seed).path(k)
        panel, snps = selection.panel, np.sort(selection.ranking)
        given = replace(given, p=given.p and given.p.take(snps))
        return cls(
            panel, np.ones(aims, bool), whole.on(panel), terms.subset(slice(None), snps), given, dataset, selection
        )

    @property
    def terms(self) -> Terms:
        return self.all_terms.subset(slice(None), np.flatnonzero(self.used))

    @property
    def known_p(self) -> Known | None:
        return self.given.p if self.used.all() else self.given.p and self.given.p.take(self.used)

    @property
    def calls(self) -> Indices:
        return np.asarray(self.engine.genotypes.sample_counts.sum(axis=1))

    @cached_property
    def log_scale(self) -> float:
        """What puts a sweep's log-likelihood on the scale that NGSadmix reports for genotype likelihoods."""
        genotypes = self.engine.genotypes
        return genotypes.packed.log_scale(runtime.workers()) if genotypes.has_likelihoods else 0.0

    def few_calls(self, point: Point) -> Flags:
        """The samples that have far fewer calls than the rest, or too few to tell these populations apart."""
        least = max(1, min(CALLS_PER_POPULATION * point.q.shape[1], float(np.median(self.calls)) / 2))
        ploidy = 2.0 if self.all_terms.ploidy is None else self.all_terms.ploidy.astype(np.float64)
        is_noisy = np.median(rough_errors(point, self.calls * ploidy), axis=1) > NOISY_SE
        return np.asarray((self.calls < least) | (is_noisy & np.logical_not(self.all_terms.fixed_q)))

    def samples(self, point: Point) -> pl.DataFrame:
        columns = {"calls": self.calls, "ploidy": self.all_terms.ploidy, "few_calls": self.few_calls(point)}
        return self.genotypes.samples.select("FID", "IID", **columns)

    def n_parameters(self, k: int) -> int:
        terms = self.terms
        free_q = np.broadcast_to(np.logical_not(terms.fixed_q), self.genotypes.n_samples).sum()
        return int(free_q * (k - 1) + np.broadcast_to(np.logical_not(terms.fixed_p), self.used.sum()).sum() * k)

    def without_guesses(self, q: Floats) -> Floats:
        """A sample with no calls has no ancestry but the even one."""
        unknown = (self.calls == 0) & np.logical_not(self.all_terms.fixed_q)
        return np.where(unknown[:, None], np.float32(1 / q.shape[1]), q) if unknown.any() else q

    def refitted(self, point: Point, q: Floats) -> Point:
        """Another Q, with the P that is likeliest for it."""
        # The start that leaves each call's h as near as it can be to what it was.
        gram = q.T.astype(np.float64) @ q + 1e-3 * np.eye(q.shape[1])
        basis = floats(np.linalg.solve(gram, q.T @ point.q + 1e-3 * np.eye(q.shape[1])).T)
        start = Point(q, _core.rebase(runtime.workers(), point.p, None, basis))
        ascent = Ascent(self.engine.on(self.engine.genotypes), replace(self.terms, fixed_q=True), start)
        last_gain = REFIT_GAIN * point.p.size / NEWTON_LEAVES
        ascent.run(REFIT_GAIN * q.shape[1] / len(q), defaults.MAX_SWEEPS, lambda own: own.modelled_gain < last_gain)
        return ascent.ahead

    def for_all_variants(self, reference: Reference) -> Reference:
        """Those that took no part predict nothing."""
        if self.used.all():
            return reference
        predictors = np.full((len(self.used), reference.predictors.shape[1]), 0.5, np.float32)
        predictors[self.used] = reference.predictors
        return reference._replace(predictors=predictors)

    def all_frequencies(self, point: Point) -> Floats:
        """P with a row for every variant. Those that took no part are fitted with Q held."""
        if self.used.all():
            return point.p
        aside = np.flatnonzero(~self.used)
        view = self.engine.on(self.genotypes.subset(variants=aside))
        terms = replace(self.all_terms.subset(slice(None), aside), fixed_q=True, fixed_p=False, sparsity=None)
        ascent = Ascent(view, terms, Point(point.q, frequencies_from_proportions(view, point.q)))
        ascent.run(defaults.TOL, defaults.MAX_SWEEPS)
        p = np.empty((len(self.used), point.p.shape[1]), np.float32)
        p[self.used], p[aside] = point.p, ascent.ahead.p
        if known := self.given.p:
            p[known.rows] = known.values[known.rows]
        return p


def memory_needed(n_samples: int, n_variants: int, ks: list[int], runs: int) -> int:
    """In bytes, apart from mapped genotypes: copies of Q, P and each sample's sums, stored Hessians, and scratch."""
    k = max(ks)
    hessian = 2 * k * (k + 1)
    stored = stored_snps(n_samples, n_variants, k) * (hessian + 4 * k)
    finished = 8 * (sum(ks) - k) * (n_samples + n_variants) + 8 * (runs - 1) * sum(ks) * n_samples
    # Each thread holds four blocks of at least 32 SNPs, and the rows that it is turning into one.
    scratch = runtime.workers().threads * max(4 << 20, (4 * 32 + 16) * (n_samples // 4 + 4 * k * k))
    rows = n_samples * (8 * hessian + 64 * k + 400) + n_variants * (40 * k + 200)
    return rows + stored + finished + scratch + (200 << 20)
