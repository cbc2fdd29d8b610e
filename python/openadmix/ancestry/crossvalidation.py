"""How well a fit predicts calls that it has not seen."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from openadmix.ancestry.optimiser import Optimiser
from openadmix.compute.checkpoint import Checkpoint
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Fold, Point, Terms
from openadmix.errors import InputError

# A refit starts from the full fit, which has seen the masked calls. Forgetting a fifth of them is worth about ⅛ for
# each entry of P and Q, and the refit climbs to within this much an entry.
REFIT_GAIN = 3e-5


class CrossValidation(NamedTuple):
    error: float
    """The mean of g ln(g/μ) + (2 − g) ln((2 − g)/(2 − μ)) over masked calls, as in ADMIXTURE."""
    se: float
    """Of that mean, from the spread of the folds."""
    folds: tuple[float, ...]
    """Each fold's error."""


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
    for (point, mask), loglik in engine.each(partial(_refit, terms, optimiser), jobs):
        checkpoint.put(name(point.q.shape[1], mask), loglik=loglik)
    results = {}
    for k in points:
        logliks = [record["loglik"] for mask in masks if (record := checkpoint.get(name(k, mask)))]
        errors = (saturated - np.array(logliks)) / calls
        se = float(errors.std(ddof=1) / math.sqrt(folds))
        results[k] = CrossValidation(float(np.average(errors, weights=calls)), se, tuple(errors.tolist()))
    return results


def _held_out(engine: Engine, terms: Terms, mask: Fold) -> tuple[int, float]:
    """The fold's calls, and their log-likelihood if each were predicted exactly: −2 ln 2 for a heterozygote."""
    ploidy = np.full(engine.genotypes.n_samples, 2) if terms.ploidy is None else terms.ploidy
    counts = engine.counts(ploidy.astype(np.int32) - 1, 2, mask._replace(held_out=True)).sum(axis=0, dtype=np.int64)
    return int(counts.sum()), -math.log(2) * float(counts[:, 1] @ [1, 2])


def _refit(terms: Terms, optimiser: Optimiser, engine: Engine, job: tuple[Point, Fold]) -> float:
    point, mask = job
    optimiser = optimiser.for_refits(REFIT_GAIN * point.q.shape[1] * (1 / len(point.q) + 1 / len(point.p)))
    refitted = optimiser.climb(engine.on(engine.genotypes), replace(terms, fold=mask), point).ahead
    return engine.score(refitted, replace(terms, fold=mask._replace(held_out=True), sparsity=None))
