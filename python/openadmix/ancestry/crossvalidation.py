"""How well a fit predicts calls that it has not seen."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from openadmix import _core, runtime
from openadmix.ancestry.correction.prior import fitted_prior
from openadmix.ancestry.families import count_families
from openadmix.ancestry.optimiser import Optimiser
from openadmix.ancestry.views import View
from openadmix.arrays import Doubles, floats, spread
from openadmix.compute.checkpoint import Checkpoint
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Fold, Point, Terms
from openadmix.errors import InputError

# A refit starts from the full fit, which has seen the masked calls. Forgetting a fifth of them is worth about ⅛ for
# each entry of P and Q, and the refit climbs to within this much an entry.
REFIT_GAIN = 3e-5
# Errors are added along this many stretches of the SNPs, so that linkage does not make a difference look surer.
STRETCHES = 100
# Each squared error is divided by its SNP's variance plus this, which keeps the rarest alleles from ruling the sum.
LEAST_VARIANCE = 0.05


class CrossValidation(NamedTuple):
    error: float
    """The mean of g ln(g/μ) + (2 − g) ln((2 − g)/(2 − μ)) over masked calls, as in ADMIXTURE."""
    se: float
    """Of that mean, from the spread of the folds."""
    folds: tuple[float, ...]
    """Each fold's error."""
    stretch_errors: tuple[float, ...] = ()
    """For each stretch of the genome, its part of the mean squared error of predictions from shrunk frequencies."""
    unconverged: int = 0
    """How many folds ran out of sweeps."""
    families: int = 0
    """How many of the populations are made of close relatives. They lower the errors, but are no ancestries."""


def cross_validate(
    engine: Engine, terms: Terms, points: Mapping[int, Point], folds: int, optimiser: Optimiser, checkpoint: Checkpoint
) -> dict[int, CrossValidation]:
    """Every K has the same folds, so that the errors differ by the fits alone."""
    masks = [Fold(number, folds, optimiser.seed % 2**64) for number in range(folds)]
    calls, saturated = np.array([_held_out(engine, terms, mask) for mask in masks]).T
    if not calls.all():
        raise InputError(f"There are too few calls for {folds} folds.")

    def name(k: int, mask: Fold) -> str:
        return f"fold/{k}/{mask.number}"

    jobs = [(points[k], mask) for k in sorted(points)[::-1] for mask in masks if not checkpoint.get(name(k, mask))]
    for (point, mask), refit in engine.each(partial(_refit, terms, optimiser), jobs):
        checkpoint.put(name(point.q.shape[1], mask), **refit)
    results = {}
    for k in points:
        records = [record for mask in masks if (record := checkpoint.get(name(k, mask)))]
        errors = (saturated - np.array([record["loglik"] for record in records])) / calls
        se = float(errors.std(ddof=1) / math.sqrt(folds))
        # A checkpoint of the first release holds only each fold's log-likelihood.
        squares = (
            [record["squares"] for record in records]
            if all("squares" in record for record in records)
            else [np.zeros(0)]
        )
        if unconverged := sum(not record.get("converged", True) for record in records):
            runtime.note(f"K = {k}: {unconverged} of {folds} folds did not converge. Raise --refit-sweeps.")
        stretch_errors = tuple((np.sum(squares, axis=0) / calls.sum()).tolist())
        error = float(np.average(errors, weights=calls))
        families = count_families(engine.genotypes, points[k].q)
        results[k] = CrossValidation(error, se, tuple(errors.tolist()), stretch_errors, unconverged, families)
    return results


def _held_out(engine: Engine, terms: Terms, mask: Fold) -> tuple[int, float]:
    """The fold's calls, and their log-likelihood if each were predicted exactly: −2 ln 2 for a heterozygote."""
    ploidy = np.full(engine.genotypes.n_samples, 2) if terms.ploidy is None else terms.ploidy
    counts = engine.counts(ploidy.astype(np.int32) - 1, 2, mask._replace(held_out=True)).sum(axis=0, dtype=np.int64)
    return int(counts.sum()), -math.log(2) * float(counts[:, 1] @ [1, 2])


def _refit(terms: Terms, optimiser: Optimiser, engine: Engine, job: tuple[Point, Fold]) -> dict[str, ArrayLike]:
    point, mask = job
    optimiser = optimiser.for_refits(REFIT_GAIN * point.q.shape[1] * (1 / len(point.q) + 1 / len(point.p)))
    view, hidden = View(engine.on(engine.genotypes), replace(terms, fold=mask)), mask._replace(held_out=True)
    ascent = optimiser.climb(view.engine, view.terms, point)
    refitted = ascent.ahead
    return {
        "loglik": engine.score(refitted, replace(terms, fold=hidden, sparsity=None)),
        "squares": _squared_errors(view, refitted, hidden),
        "converged": ascent.has_converged(optimiser.tol),
    }


def _squared_errors(view: View, point: Point, hidden: Fold) -> Doubles:
    """The noise in a fitted P costs about K/n, which in a small sample hides real structure. Shrinking removes it."""
    k, genotypes = point.q.shape[1], view.engine.genotypes
    predictors = view.engine.regress(point.q, view.terms, fitted_prior(view, point)).predictors
    p, pooled = point.p if np.all(view.terms.fixed_p) else floats(predictors[:, :k]), predictors[:, k]
    everyone = np.zeros(genotypes.n_samples, np.int32)
    squares = _core.residual_sums(runtime.workers(), genotypes.packed.masked(*hidden), point.q, p, everyone, 1)[:, 1, 0]
    weighted = (squares / (2 * pooled * (1 - pooled) + LEAST_VARIANCE)).astype(np.float64)
    return np.add.reduceat(weighted, spread(len(p), STRETCHES))
