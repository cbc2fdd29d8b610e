"""Logistic regression, for one class of cases or several."""

from typing import NamedTuple

import numpy as np

from openadmix.arrays import Doubles, Flags
from openadmix.compute.blas import times

MAX_STEPS = 60
# Of log-likelihood.
LEAST_GAIN = 1e-7


class Multinomial(NamedTuple):
    coefficients: Doubles
    """Classes × terms, against a reference class."""
    information: Doubles
    probabilities: Doubles
    """Classes × observations."""
    loglik: float


def fit_multinomial(
    terms: Doubles, members: Flags, offset: Doubles, start: Doubles, ridge: Doubles | float = 0.0
) -> Multinomial:
    """By Newton's method. `terms` and `members` have a column for each observation. With one class it is logistic.

    `ridge` is the precision of a normal prior on each term's coefficients, which the log-likelihood then includes.
    """
    priors = np.broadcast_to(ridge, start.shape).ravel()

    def evaluate(coefficients: Doubles) -> tuple[Doubles, float]:
        odds = times(coefficients, terms) + offset
        top = np.maximum(odds.max(axis=0), 0)
        shares = np.exp(odds - top)
        total = np.exp(-top) + shares.sum(axis=0)
        loglik = odds[members].sum() - top.sum() - np.log(total).sum() - priors @ coefficients.ravel() ** 2 / 2
        return np.asarray(shares / total, np.float64), float(loglik)

    coefficients, (probabilities, loglik), classes = start, evaluate(start), range(len(members))
    for _ in range(MAX_STEPS):
        blocks = [
            [times(terms * (probabilities[a] * ((a == b) - probabilities[b])), terms.T) for b in classes]
            for a in classes
        ]
        information = np.block(blocks) + np.diag(priors)
        slope = times(members - probabilities, terms.T).ravel() - priors * coefficients.ravel()
        step = np.linalg.solve(information + 1e-10 * np.eye(len(slope)), slope)
        promise = float(step @ slope)
        while (trial := evaluate(moved := coefficients + step.reshape(start.shape)))[1] < loglik - LEAST_GAIN:
            step /= 2
        coefficients, (probabilities, loglik) = moved, trial
        if promise < LEAST_GAIN:
            break
    return Multinomial(coefficients, information, probabilities, loglik)
