"""Ancestry proportions and allele frequencies by maximum likelihood."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from openadmix import checks, defaults, machine, runtime
from openadmix.aims.selection import Selector
from openadmix.ancestry.acceleration import Acceleration
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.given import Known, known_proportions, labelled_proportions, start_from_known
from openadmix.ancestry.levels import coarse_start
from openadmix.ancestry.result import Fit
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


def fit(
    genotypes: Source,
    k: int | None = None,
    *,
    aims: int | None = None,
    supervised: Iterable[object] | None = None,
    fixed_q: ArrayLike | None = None,
    fixed_p: ArrayLike | None = None,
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
        supervised: A label for each sample that belongs wholly to one population, and None for the others.
            `k` then defaults to the number of labels.
        fixed_q, fixed_p: Rows to hold at these values. A row of NaN is estimated.
        all_chromosomes: Count sex and mitochondrial chromosomes too. Otherwise they only get rows of P.
        ploidy: 1 or 2, once or for each sample. By default a sample with no heterozygotes has 1.
        start: "search" looks for the best optimum. "em" is the paper's: random values and five steps of EM.
        acceleration: "quasi-newton" is the paper's.
        tol: Stop when less than this much log-likelihood a call is left to gain.
    """
    started = time.perf_counter()
    with runtime.running(threads, quiet):
        genotypes = open_genotypes(genotypes)
        names = None
        if supervised is not None:
            if fixed_q is not None:
                raise InputError("Give either supervised or fixed_q, since labels are fixed rows of Q.")
            fixed_q, names = labelled_proportions(supervised, genotypes.n_samples, k and checks.populations(k))
            k = len(names)
        # Given frequencies need no samples to be estimated from.
        k = checks.populations(k, genotypes.n_samples if fixed_p is None else defaults.MAX_K)
        known_q = None if fixed_q is None else known_proportions(fixed_q, (genotypes.n_samples, k))
        known_p = None if fixed_p is None else Known.of("fixed_p", fixed_p, (genotypes.n_variants, k))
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
            (selection,) = Selector(genotypes, np.flatnonzero(used), k, [aims], "pca", False, seed).path(k)
            genotypes = counted = selection.panel
            used, known_p = np.ones(aims, bool), known_p and known_p.take(np.sort(selection.ranking))
        calls = counted.sample_counts.sum(axis=1)
        few_calls = _check_calls(counted, calls, k)

        engine = CpuEngine(counted)
        if known_q or known_p:
            counted_p = known_p if used.all() else known_p and known_p.take(used)
            terms = replace(
                terms, fixed_q=known_q.rows if known_q else False, fixed_p=counted_p.rows if counted_p else False
            )
            point = start_from_known(engine, terms, known_q, counted_p, rng)
        else:
            point = _largest_first((coarse_start if start == "search" else em_start)(engine, terms, k, rng))
        ascent = Ascent(engine, terms, point, acceleration)
        del point
        converged = ascent.run(tol, max_sweeps)
        if not converged:
            runtime.note(f"The fit did not converge in {max_sweeps:,} sweeps. Raise --max-sweeps.")
        (q, p), loglik = ascent.finish()
        q[(calls == 0) & np.logical_not(terms.fixed_q)] = 1 / k
        p = _with_rows_set_aside(engine, genotypes, used, terms, Point(q, p))
        if known_p and not used.all():
            p[known_p.rows] = known_p.values[known_p.rows]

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
    free_q, free_p = (np.logical_not(fixed) for fixed in (terms.fixed_q, terms.fixed_p))
    n_parameters = int(np.broadcast_to(free_q, len(q)).sum() * (k - 1) + np.broadcast_to(free_p, used.sum()).sum() * k)
    names = names or tuple(f"pop{column + 1}" for column in range(k))
    return Fit(
        q, p, names, samples, variants, loglik, n_parameters, converged, ascent.sweeps, seconds, options, selection
    )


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
    view, terms = engine.on(genotypes.subset(variants=~used)), replace(terms, fixed_q=True, fixed_p=False)
    ascent = Ascent(view, terms, Point(point.q, frequencies_from_proportions(view, terms, point.q)))
    ascent.run(defaults.TOL, defaults.MAX_SWEEPS)
    p = np.empty((len(used), point.p.shape[1]), np.float32)
    p[used], p[~used] = point.p, ascent.ahead.p
    return p
