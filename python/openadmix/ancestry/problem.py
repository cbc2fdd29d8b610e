"""What is to be fitted: the SNPs that count, each call's ploidy, and the rows that are known."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix import checks, defaults, machine
from openadmix.aims.selection import Aims, Selector
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.given import Known, known_proportions, labelled_proportions
from openadmix.ancestry.starts import frequencies_from_proportions
from openadmix.arrays import Flags, Floats, Indices
from openadmix.compute.cpu import stored_snps
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Point, Sparsity, Terms
from openadmix.errors import InputError
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.genotypes import Genotypes, digest_of
from openadmix.io.ploidy import haploid_region, resolve_ploidy

# With fewer calls than this for each population, a sample's proportions are mostly noise.
CALLS_PER_POPULATION = 50


@dataclass(frozen=True, eq=False)
class Given:
    """The values of K, and what is known of Q and P."""

    ks: list[int]
    q: Known | None
    p: Known | None
    names: tuple[str, ...] | None

    @classmethod
    def of(
        cls,
        genotypes: Genotypes,
        k: int | Iterable[int] | None,
        supervised: Iterable[object] | None,
        fixed_q: ArrayLike | None,
        fixed_p: ArrayLike | None,
    ) -> Self:
        ks, names = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k], None
        if len(ks) > 1 and any(known is not None for known in (supervised, fixed_q, fixed_p)):
            raise InputError("A fit with labels or fixed rows takes one K, not several.")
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
        return cls(values, q, p, names)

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

    def few_calls(self, k: int) -> Flags:
        # A panel that is small by design is no fault of any one sample.
        return self.calls < max(1, min(CALLS_PER_POPULATION * k, float(np.median(self.calls)) / 2))

    def samples(self, k: int) -> pl.DataFrame:
        columns = {"calls": self.calls, "ploidy": self.all_terms.ploidy, "few_calls": self.few_calls(k)}
        return self.genotypes.samples.select("FID", "IID", **columns)

    def n_parameters(self, k: int) -> int:
        terms = self.terms
        free_q = np.broadcast_to(np.logical_not(terms.fixed_q), self.genotypes.n_samples).sum()
        return int(free_q * (k - 1) + np.broadcast_to(np.logical_not(terms.fixed_p), self.used.sum()).sum() * k)

    def without_guesses(self, q: Floats) -> Floats:
        """A sample with no calls has no ancestry but the even one."""
        unknown = (self.calls == 0) & np.logical_not(self.all_terms.fixed_q)
        return np.where(unknown[:, None], np.float32(1 / q.shape[1]), q) if unknown.any() else q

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
    """In bytes, apart from mapped genotypes: a few copies of Q, P and the Hessians of Q, and the stored ones of P."""
    k = max(ks)
    hessian = 2 * k * (k + 1)
    stored = stored_snps(n_samples, n_variants, k) * (hessian + 4 * k)
    finished = 8 * (sum(ks) - k) * (n_samples + n_variants) + 8 * (runs - 1) * sum(ks) * n_samples
    return n_samples * (5 * hessian + 48 * k + 400) + n_variants * (32 * k + 200) + stored + finished + (200 << 20)
