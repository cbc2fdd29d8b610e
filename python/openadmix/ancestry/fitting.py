"""Ancestry proportions and allele frequencies by maximum likelihood."""

import math
import time
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix import checks, defaults, machine, runtime
from openadmix.aims.selection import Aims, select_among
from openadmix.ancestry.acceleration import Acceleration
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.levels import coarse_start
from openadmix.ancestry.starts import em_start, frequencies_from_proportions
from openadmix.arrays import Flags, Floats, Indices, floats
from openadmix.compute.cpu import CpuEngine, stored_snps
from openadmix.compute.engine import Engine, Point, Terms
from openadmix.errors import InputError
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.genotypes import Genotypes
from openadmix.io.ploidy import resolve_ploidy
from openadmix.io.sources import Source, open_genotypes

Start = Literal["search", "em"]

# With fewer calls than this for each population, a sample's proportions are mostly noise.
CALLS_PER_POPULATION = 50


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    q: Floats
    """Samples × K ancestry proportions."""
    p: Floats
    """Variants × K frequencies of the allele `a2`."""
    samples: pl.DataFrame
    """The rows of Q: FID, IID, `calls` used, `ploidy`, and whether the sample has `few_calls`."""
    variants: pl.DataFrame
    """The rows of P, with whether each was `used` to estimate Q."""
    loglik: float
    """Over the variants that were used."""
    converged: bool
    sweeps: int
    """Over all the variants that were used; those over thinned views are not counted."""
    seconds: float
    options: dict[str, object]
    aims: Aims | None = None

    def __repr__(self) -> str:
        state = "" if self.converged else ", not converged"
        return (
            f"<Fit: K = {self.k}, {len(self.q):,} samples x {len(self.p):,} variants, loglik {self.loglik:.2f}{state}>"
        )

    @property
    def k(self) -> int:
        return int(self.q.shape[1])

    @property
    def ancestry(self) -> pl.DataFrame:
        """FID, IID and the proportions."""
        columns = [f"pop{column + 1}" for column in range(self.k)]
        return self.samples.select("FID", "IID").hstack(pl.from_numpy(self.q, columns, orient="row"))

    @property
    def n_parameters(self) -> int:
        return len(self.q) * (self.k - 1) + int(self.variants["used"].sum()) * self.k

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """Each call is one observation."""
        return self.n_parameters * math.log(self.samples["calls"].sum()) - 2 * self.loglik


def fit(
    genotypes: Source,
    k: int,
    *,
    aims: int | None = None,
    all_chromosomes: bool = False,
    ploidy: ArrayLike | None = None,
    start: Start = "search",
    acceleration: Acceleration = "momentum",
    tol: float = defaults.TOL,
    max_sweeps: int = defaults.MAX_SWEEPS,
    seed: int = defaults.SEED,
    threads: int | None = None,
    quiet: bool = False,
) -> Fit:
    """Fits the admixture model with `k` populations.

    Args:
        aims: Select this many markers first, and fit only those.
        all_chromosomes: Count sex and mitochondrial chromosomes too. Otherwise they only get rows of P.
        ploidy: 1 or 2, once or for each sample. By default a sample with no heterozygotes has 1.
        start: "search" looks for the best optimum. "em" is the paper's: random values and five steps of EM.
        acceleration: "quasi-newton" is the paper's.
        tol: Stop when the next sweep would gain less than this much log-likelihood a call.
    """
    started = time.perf_counter()
    with runtime.running(threads, quiet):
        genotypes = open_genotypes(genotypes)
        k = checks.populations(k, genotypes.n_samples)
        checks.one_of("start", start, get_args(Start))
        checks.one_of("acceleration", acceleration, get_args(Acceleration))
        checks.number("tol", tol, 0)
        checks.whole_number("max_sweeps", max_sweeps, 1)
        rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
        n_variants = genotypes.n_variants if aims is None else checks.whole_number("The number of AIMs", aims, 1)
        needed = memory_needed(genotypes.n_samples, min(n_variants, genotypes.n_variants), k)
        machine.require_memory(needed, f"A fit with K = {k}", "Use --aims, fewer samples or a smaller K.")

        used = np.ones(genotypes.n_variants, bool) if all_chromosomes else find_autosomes(genotypes)
        counted = genotypes.subset(variants=used)
        terms = Terms(ploidy=resolve_ploidy(counted, ploidy))
        selection = None
        if aims is not None:
            selection = select_among(genotypes, np.flatnonzero(used), k, aims, defaults.RESTARTS, "pca", seed)
            genotypes = counted = selection.panel
            used = np.ones(aims, bool)
        calls = counted.sample_counts.sum(axis=1)
        few_calls = _check_calls(counted, calls, k)

        engine = CpuEngine(counted)
        point = (coarse_start if start == "search" else em_start)(engine, terms, k, rng)
        ascent = Ascent(engine, terms, _largest_first(point), acceleration)
        del point
        converged = ascent.run(tol, max_sweeps)
        if not converged:
            runtime.note(f"The fit did not converge in {max_sweeps:,} sweeps. Raise --max-sweeps.")
        (q, p), loglik = ascent.finish()
        q[calls == 0] = 1 / k
        p = _with_rows_set_aside(engine, genotypes, used, terms, Point(q, p))

    samples = genotypes.samples.select("FID", "IID", calls=calls, ploidy=terms.ploidy, few_calls=few_calls)
    options = {
        "aims": aims,
        "all_chromosomes": all_chromosomes,
        "ploidy": None if ploidy is None else np.unique(ploidy).tolist(),
        "start": start,
        "acceleration": acceleration,
        "tol": tol,
        "max_sweeps": max_sweeps,
        "seed": seed,
    }
    variants, seconds = genotypes.variants.with_columns(used=used), time.perf_counter() - started
    return Fit(q, p, samples, variants, loglik, converged, ascent.sweeps, seconds, options, selection)


def memory_needed(n_samples: int, n_variants: int, k: int) -> int:
    """In bytes, apart from mapped genotypes: a few copies of Q, P and the Hessians of Q, and the stored ones of P."""
    hessian = 2 * k * (k + 1)
    stored = stored_snps(n_samples, n_variants, k) * (hessian + 4 * k)
    return n_samples * (5 * hessian + 48 * k + 400) + n_variants * (32 * k + 200) + stored + (200 << 20)


def _check_calls(counted: Genotypes, calls: Indices, k: int) -> Flags:
    if not calls.any():
        raise InputError("Every genotype is missing, so there is nothing to fit.")
    # A panel that is small by design is no fault of any one sample.
    few: Flags = calls < max(1, min(CALLS_PER_POPULATION * k, float(np.median(calls)) / 2))
    if few.any():
        runtime.note(f"Too few calls for the proportions to mean much, in {counted.name_samples(few)}.")
    return few


def _largest_first(point: Point) -> Point:
    order = np.argsort(-point.q.sum(axis=0), kind="stable")
    return Point(floats(point.q.take(order, axis=1)), floats(point.p.take(order, axis=1)))


def _with_rows_set_aside(engine: Engine, genotypes: Genotypes, used: Flags, terms: Terms, point: Point) -> Floats:
    """P with a row for every variant. Those that took no part are fitted with Q held."""
    if used.all():
        return point.p
    view, terms = engine.on(genotypes.subset(variants=~used)), replace(terms, fixed_q=True)
    ascent = Ascent(view, terms, Point(point.q, frequencies_from_proportions(view, terms, point.q)))
    ascent.run(defaults.TOL, defaults.MAX_SWEEPS)
    p = np.empty((len(used), point.p.shape[1]), np.float32)
    p[used], p[~used] = point.p, ascent.ahead.p
    return p
