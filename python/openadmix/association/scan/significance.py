"""From scores to effects, standard errors and p-values. Those are kept as logs, since they may be below any float."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, stdtr

from openadmix.arrays import Doubles
from openadmix.association.design import PackedDesign
from openadmix.association.mixed.tails import NORMAL_WITHIN, Tails, deviates_of
from openadmix.association.scan.scores import Scores

# Above this a p-value is a float with all of its digits.
LEAST_FLOAT = 1e-290
# Of the trait's variance, what one variant is always taken to leave.
LEAST_RESIDUAL = 1e-6
# The prior SD of one allele's log odds ratio. It keeps that finite where all carriers are cases, or none.
PRIOR_SD = 5.0
CHUNK_VARIANTS = 4096


class Tests(NamedTuple):
    """For each variant, and NaN where there is no test."""

    beta: Doubles
    """For each copy."""
    se: Doubles
    log_p: Doubles


def tests_of(scores: Scores, design: PackedDesign, dispersion: float, tails: Tails | None, is_binary: bool) -> Tests:
    """Wald's test of a quantity, and the score test of a binary trait. `tails` corrects those that are far from 0."""
    scores = scores._replace(squares=scores.squares * dispersion)
    effects, freedom = scores.scores / scores.variances, scores.freedom - 1
    explained = 0 if is_binary else effects * scores.scores
    errors = np.sqrt(
        np.maximum(scores.squares - explained, LEAST_RESIDUAL * scores.squares) / freedom / scores.variances
    )
    deviates = effects / errors
    tests = Tests(effects * design.scale, errors * design.scale, student_log_p(deviates, freedom))
    far = np.flatnonzero(np.abs(deviates) > NORMAL_WITHIN)
    for start in range(0, len(far), CHUNK_VARIANTS) if tails else ():
        assert tails is not None
        own = far[start : start + CHUNK_VARIANTS]
        engine = design.engine.on(design.engine.genotypes.subset(variants=own))
        called = engine.counts(tails.labels, len(tails.values)).astype(np.float64)
        # A missing call stands at the mean.
        counts = np.dstack([called, np.bincount(tails.labels) - called.sum(axis=2)])
        levels = np.column_stack([np.tile(np.arange(3.0), (len(own), 1)), design.mean[own]])
        reach = scores.scores[own] / np.sqrt(scores.variances[own] * scores.squares[own] / scores.freedom)
        # Cases come whole, and the chance of so many or more is that of a smooth curve from half a case fewer.
        half = np.minimum(tails.steps(counts, levels), np.abs(reach)) / 2 * is_binary
        tests.log_p[own] = tails.log_p(reach - np.sign(reach) * half, counts, levels)
        if is_binary:
            tests.beta[own] *= tails.tilts(reach, counts, levels, (tests.se[own] / PRIOR_SD) ** 2) / reach
            tests.se[own] = np.abs(tests.beta[own]) / np.maximum(deviates_of(tests.log_p[own]), 1e-3)
    return tests


def student_log_p(deviates: Doubles, freedom: int) -> Doubles:
    """Two-sided. The far tail is the first terms of the incomplete beta function's continued fraction."""
    p = 2 * stdtr(freedom, -np.abs(deviates))
    log_p, half = np.log(np.maximum(p, LEAST_FLOAT)), freedom / 2
    squares = deviates[is_far := p < LEAST_FLOAT] ** 2 / freedom
    x = 1 / (1 + squares)
    first, second = -(half + 0.5) * x / (half + 1), -0.5 * x / ((half + 1) * (half + 2))
    third = -(half + 1) * (half + 1.5) * x / ((half + 2) * (half + 3))
    leading = -half * np.log1p(squares) + np.log(squares * x) / 2 - np.log(half) - betaln(half, 0.5)
    log_p[is_far] = leading - np.log1p(first / (1 + second / (1 + third)))
    return np.asarray(log_p)
