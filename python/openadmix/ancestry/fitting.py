"""Ancestry proportions and allele frequencies: the maximum of the likelihood, and its correction."""

import inspect
import time
from annotationlib import Format
from collections.abc import Iterable
from dataclasses import asdict, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from openadmix import _core, checks, defaults, runtime
from openadmix.ancestry.acceleration import Acceleration
from openadmix.ancestry.bootstrap import Blocks, resample
from openadmix.ancestry.correction.estimator import Correction, corrected, projected
from openadmix.ancestry.crossvalidation import cross_validate
from openadmix.ancestry.matching import following, with_columns
from openadmix.ancestry.model import Model
from openadmix.ancestry.optimiser import MethodName, Optimiser, Start
from openadmix.ancestry.problem import Given, Problem
from openadmix.ancestry.records import Record
from openadmix.ancestry.result import Fit, Study
from openadmix.ancestry.runs import Optimum, Runner, best_of, in_modes
from openadmix.ancestry.views import View
from openadmix.arrays import floats
from openadmix.compute.checkpoint import Checkpoint
from openadmix.compute.devices import Device
from openadmix.compute.engines import open_engine
from openadmix.compute.steps import Point, Sparsity
from openadmix.errors import InputError
from openadmix.io.genotypes import digest_of
from openadmix.io.labels import Labels, name_of
from openadmix.io.sources import FilePath, Source
from openadmix.io.variants_only import refuse_variants_only

if TYPE_CHECKING:
    from distributed import Client

Estimator = Literal["corrected", "ml"]


def fit_range(
    genotypes: Source,
    k: int | Iterable[int] | None = None,
    *,
    estimator: Estimator = "corrected",
    runs: int = 1,
    cv: int | bool = False,
    bootstrap: int | bool = False,
    aims: int | None = None,
    supervised: Labels | None = None,
    labels: Labels | None = None,
    fixed_q: ArrayLike | None = None,
    fixed_p: ArrayLike | Model | None = None,
    all_chromosomes: bool = False,
    ploidy: ArrayLike | None = None,
    haploid: str | None = None,
    q_penalty: float = 0.0,
    epsilon: float = defaults.EPSILON,
    start: Start = "search",
    method: MethodName = "newton",
    acceleration: Acceleration = "momentum",
    secants: int = defaults.SECANTS,
    tol: float = defaults.TOL,
    max_sweeps: int | None = None,
    refit_tol: float | None = None,
    refit_sweeps: int | None = None,
    seed: int = defaults.SEED,
    checkpoint: FilePath | Checkpoint | None = None,
    resume: bool = False,
    device: Device = "cpu",
    client: Client | str | None = None,
    scratch: FilePath | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> Study:
    """Fits several numbers of populations, so that they can be compared and drawn together.

    A population keeps its column from one K to the next, and the new one comes last.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        Anything that `open_genotypes` takes.
    k : int or iterable of int
        The numbers of populations, such as ``range(2, 11)``.
    **options
        Any of those of `fit`. With ``cv=True`` a K is recommended.

    Returns
    -------
    Study
        A `Fit` for each K.

    Examples
    --------
    >>> oa.fit_range("cohort.bed", range(2, 5), cv=True).recommended_k
    3
    """
    started = time.perf_counter()
    if resume and checkpoint is None:
        raise InputError("resume needs the path of a checkpoint.")
    checkpoint = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint, resume=resume)
    if max_sweeps is None:
        max_sweeps = defaults.MAX_EM_SWEEPS if method == "em" else defaults.MAX_SWEEPS
    optimiser = Optimiser(start, method, acceleration, secants, tol, max_sweeps, refit_tol, refit_sweeps, seed)
    checks.one_of("estimator", estimator, get_args(Estimator))
    runs = checks.whole_number("runs", runs, 1, defaults.MAX_RUNS)
    folds = _how_many("The number of folds", cv, defaults.FOLDS, defaults.MAX_FOLDS)
    replicates = _how_many("The number of replicates", bootstrap, defaults.REPLICATES, defaults.MAX_REPLICATES)
    sparsity = Sparsity(checks.number("q_penalty", q_penalty, 0, 1e12), checks.number("epsilon", epsilon, 1e-9, 1e9))
    is_haploid = haploid is not None or (ploidy is not None and np.any(np.asarray(ploidy) == 1))
    calls_for = "--aims" if aims is not None else "--haploid or --ploidy 1" if is_haploid else ""
    with (
        runtime.running(threads, quiet),
        checkpoint,
        open_engine(genotypes, device, client, scratch, calls_for, labels) as engine,
    ):
        genotypes = engine.genotypes
        if fixed_p is None:
            refuse_variants_only(genotypes)
        given = Given.of(genotypes, k, supervised, fixed_q, fixed_p)
        problem = Problem.of(
            engine, given, aims, all_chromosomes, ploidy, haploid, sparsity if q_penalty else None, seed, runs
        )
        options = {
            "runs": runs,
            "cv": folds,
            "bootstrap": replicates,
            "aims": aims and int(aims),
            "all_chromosomes": bool(all_chromosomes),
            "ploidy": None if ploidy is None else np.unique(ploidy).tolist(),
            "haploid": haploid,
            "q_penalty": sparsity.weight,
            "epsilon": sparsity.epsilon,
            **{name: np.asarray(value).tolist() for name, value in asdict(optimiser).items()},
        }
        known = digest_of(given.digest.encode(), np.asarray(problem.terms.ploidy).tobytes())
        checkpoint.begin(problem.dataset, options | {"k": given.ks, "the digest of labels and ploidy": known})
        # The estimator changes nothing that a checkpoint holds, so a run may be resumed with another.
        options = {"estimator": estimator} | options
        origin = {
            "supervised": name_of(supervised),
            "labels": None,
            **genotypes.provenance,
            "version": _core.__version__,
        }
        study = _study(problem, optimiser, options, origin, checkpoint, time.perf_counter() - started)
        if (few := study[given.ks[-1]].samples["few_calls"].to_numpy()).any():
            runtime.note(
                f"Too few calls for the proportions to mean much, in {genotypes.name_samples(few)}. They are marked "
                f"few_calls in the table of samples. They weigh little in the fit, and --mind would drop them."
            )
        return study


def fit(genotypes: Source, k: int | None = None, **options: Any) -> Fit:
    """Estimates each sample's ancestry proportions in `k` populations, and the populations' allele frequencies.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        Anything that `open_genotypes` takes.
    k : int
        The number of populations. With `supervised` it is by default the number of labels.
    estimator : {"corrected", "ml"}
        "corrected", the default, removes the bias of maximum likelihood and gives each proportion an interval. "ml" is
        maximum likelihood, as ADMIXTURE reports it. A fit with `fixed_p` or `q_penalty` is always "ml".
    runs : int
        Fit this many times, to see whether other solutions come close, and keep the best. The first run searches
        among optima, and the others start at random.
    cv : bool or int
        Cross-validate with this many folds. True is 5.
    bootstrap : bool or int
        Find ADMIXTURE's standard errors from this many replicates. True is 200.
    aims : int
        Select this many ancestry-informative markers first, and fit only those.
    supervised : path, dict, list or column
        A label for each sample that belongs wholly to one population, and None for the others. Values that carry
        IDs are joined on them.
    labels : path, dict, list or column
        Where each sample is from, for tables and figures. It does not affect the estimates.
    fixed_q, fixed_p : array
        Rows of Q or P to hold at these values. A row of NaN is estimated.
    all_chromosomes : bool
        Count sex and mitochondrial chromosomes too. Otherwise they only get rows of P.
    ploidy : int or array
        1 or 2, for all samples or for each. By default a sample with no heterozygote has 1.
    haploid : str
        Calls that count as one allele, in ADMIXTURE's notation, such as "male:23".
    q_penalty, epsilon : float
        Push small proportions to 0, by maximising the log-likelihood less q_penalty × Σ log(1 + q/ε) / log(1 + 1/ε).
    start : {"search", "em"}
        "search" looks for the best optimum. "em" starts from random values and five EM steps, as in Ko et al. (2023).
    method : {"newton", "em"}
        How each step is taken. "em" reaches the same optimum far more slowly.
    acceleration : {"momentum", "quasi-newton", "none"}
        How steps are lengthened. "quasi-newton" is ADMIXTURE's way.
    secants : int
        For "quasi-newton", how many earlier steps it uses.
    tol : float
        The fit has converged when the log-likelihood left to gain, divided by the number of calls, is below this.
    max_sweeps : int
        Give up after this many passes over the genotypes: by default 1,000, or 20,000 for EM.
    refit_tol, refit_sweeps
        The same two for each fold and each replicate.
    seed : int
        The same seed gives the same result, with any number of threads.
    checkpoint : path
        A file in which a long run keeps its work.
    resume : bool
        Carry on from that file, if it exists.
    device : {"cpu", "cuda"}
        "cuda" computes on an NVIDIA GPU.
    client : dask.distributed.Client or str
        A Dask cluster to run on, or its scheduler's address. The workers must see the input files.
    scratch : path
        A folder that the workers see, for input that must first be packed.
    threads : int
        How many threads to use. By default, all that the process may.
    quiet : bool
        Print no notes and no progress.

    Returns
    -------
    Fit
        With the proportions as `q` and `ancestry`, their `intervals`, and the frequencies as `p`.

    Examples
    --------
    >>> fit = oa.fit("cohort.bed", k=3)
    >>> fit.q.shape, fit.p.shape, fit.converged
    ((120, 3), (3000, 3), True)
    """
    if isinstance(k, Iterable) and not isinstance(k, str):
        raise InputError("fit takes one K. fit_range takes several.")
    (result,) = fit_range(genotypes, k, **options).values()
    return result


# So that help() and notebooks show the options.
vars(fit)["__signature__"] = inspect.signature(fit_range, annotation_format=Format.STRING).replace(
    return_annotation="Fit"
)


def _how_many(name: str, value: int | bool | None, usual: int, most: int) -> int:
    return usual if value is True else checks.whole_number(name, value, 2, most) if value else 0


def _study(
    problem: Problem,
    optimiser: Optimiser,
    options: dict[str, Any],
    origin: Record,
    checkpoint: Checkpoint,
    seconds: float,
) -> Study:
    engine, terms, ks = problem.engine, problem.terms, problem.given.ks
    blocks = Blocks.of(engine.genotypes.variants) if options["bootstrap"] else None
    optima = Runner(terms, problem.given.q, problem.known_p, optimiser, checkpoint).optima(engine, ks, options["runs"])
    points: dict[int, Point] = {}
    for k, previous in zip(ks, [None, *ks], strict=False):
        best = best_of(optima[k])
        if not best.converged:
            runtime.note(f"The fit with K = {k} did not converge in {best.sweeps:,} sweeps. Raise --max-sweeps.")
        point = Point(floats(problem.without_guesses(best.q)), floats(best.p))
        points[k] = with_columns(point, following(point.q, points[previous].q)) if previous else point
    errors = cross_validate(engine, terms, points, options["cv"], optimiser, checkpoint) if options["cv"] else {}
    spreads = {
        k: blocks and resample(engine, terms, point, blocks, options["bootstrap"], optimiser, checkpoint)
        for k, point in points.items()
    }
    fits = {k: _result(problem, point, optima[k], options, origin, seconds) for k, point in points.items()}
    return Study({k: replace(fit, cv=errors.get(k), bootstrap=spreads[k]) for k, fit in fits.items()})


def _correction(problem: Problem, ml: Point) -> Correction | None:
    """A penalty or given frequencies are the user's own estimator, and are left alone."""
    view, given = View(problem.engine, problem.terms), problem.given
    if given.reference:
        return projected(view, ml.q, given.reference)
    return None if given.p or view.terms.sparsity else corrected(view, ml)


def _result(
    problem: Problem, ml: Point, optima: list[Optimum], options: dict[str, Any], origin: Record, seconds: float
) -> Fit:
    k, sparsity, started = ml.q.shape[1], problem.all_terms.sparsity, time.perf_counter()
    names = problem.given.names or tuple(f"pop{column + 1}" for column in range(k))
    point, correction = ml, _correction(problem, ml) if options["estimator"] == "corrected" else None
    uncorrected = tuple(compress(names, ~correction.trusted)) if correction and k > 1 else ()
    if uncorrected:
        runtime.note(
            f"K = {k}: the proportions of {', '.join(uncorrected)} are those of maximum likelihood, since too few "
            "samples or calls tell of them for the correction to be trusted."
        )
    is_corrected = correction is not None and len(uncorrected) < k
    if correction and is_corrected:
        q = floats(problem.without_guesses(correction.q))
        point = Point(q, ml.p) if problem.given.p or np.array_equal(q, ml.q) else problem.refitted(ml, q)
    optima = [own._replace(q=problem.without_guesses(own.q), loglik=own.loglik + problem.log_scale) for own in optima]
    best = best_of(optima)
    return Fit(
        q=point.q,
        p=problem.all_frequencies(point),
        populations=names,
        samples=problem.samples(ml),
        variants=problem.genotypes.variants.with_columns(used=problem.used),
        loglik=best.loglik + (sparsity.value(best.q) if sparsity else 0),
        n_parameters=problem.n_parameters(k),
        converged=best.converged,
        sweeps=best.sweeps,
        seconds=seconds + time.perf_counter() - started + sum(optimum.seconds for optimum in optima),
        options=options,
        aims=problem.aims,
        objective=best.loglik,
        runs=in_modes(optima, ml.q, sparsity),
        fitted_p=not np.all(problem.terms.fixed_p),
        origin=origin | {"aims_score": problem.aims and float(problem.aims.scores.sum())},
        dataset=problem.dataset,
        markers=problem.engine.genotypes.digest,
        estimator="corrected" if is_corrected else "ml",
        uncorrected=uncorrected,
        from_likelihoods=problem.genotypes.has_likelihoods,
        labels=labels if (labels := problem.genotypes.samples.select("^(super)?population$")).width else None,
        _bounds=correction.errors.bounds(point.q) if correction else None,
        _genotypes=problem.genotypes,
        _reference=problem.for_all_variants(correction.reference) if correction and is_corrected else None,
    )
