"""Cases against controls, or against the moments of a base series."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from openadmix.arrays import Doubles, Flags, Indices, floats
from openadmix.association.blas import Reals, times
from openadmix.association.lasso.loss import Nuisance, Unpenalised
from openadmix.errors import InputError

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


def fit_multinomial(terms: Doubles, members: Flags, offset: Doubles, start: Doubles) -> Multinomial:
    """By Newton's method. `terms` and `members` have a column for each observation. With one class it is logistic."""

    def evaluate(coefficients: Doubles) -> tuple[Doubles, float]:
        odds = times(coefficients, terms) + offset
        top = np.maximum(odds.max(axis=0), 0)
        shares = np.exp(odds - top)
        total = np.exp(-top) + shares.sum(axis=0)
        return np.asarray(shares / total, np.float64), float(odds[members].sum() - top.sum() - np.log(total).sum())

    coefficients, (probabilities, loglik), classes = start, evaluate(start), range(len(members))
    for _ in range(MAX_STEPS):
        blocks = [
            [times(terms * (probabilities[a] * ((a == b) - probabilities[b])), terms.T) for b in classes]
            for a in classes
        ]
        information, slope = np.block(blocks), times(members - probabilities, terms.T).ravel()
        step = np.linalg.solve(information + 1e-10 * np.eye(len(slope)), slope)
        promise = float(step @ slope)
        while (trial := evaluate(moved := coefficients + step.reshape(start.shape)))[1] < loglik - LEAST_GAIN:
            step /= 2
        coefficients, (probabilities, loglik) = moved, trial
        if promise < LEAST_GAIN:
            break
    return Multinomial(coefficients, information, probabilities, loglik)


@dataclass(frozen=True, eq=False)
class Events:
    """Observations, each of one sample. A binary trait has one for each, and a case-base series has many."""

    is_case: Flags
    sample: Indices
    covariates: Doubles
    """A row for each observation."""
    n_samples: int
    offset: float = 0.0

    @property
    def size(self) -> int:
        return self.n_samples if len(self.sample) == self.n_samples else int(self.is_case.sum())

    @property
    def strata(self) -> Indices:
        return np.minimum(np.bincount(self.sample[self.is_case], minlength=self.n_samples), 1)

    def of_samples(self, samples: Indices) -> Events:
        place = np.full(self.n_samples, -1)
        place[samples] = np.arange(len(samples))
        kept = place[self.sample] >= 0
        return Events(self.is_case[kept], place[self.sample[kept]], self.covariates[kept], len(samples), self.offset)

    def loss(self, samples: Indices | None = None) -> LogisticLoss:
        return LogisticLoss(self if samples is None else self.of_samples(samples))

    def error(self, train: Indices, test: Indices, nuisance: Nuisance, slope: Doubles, fitted: Doubles) -> float:
        """The deviance."""
        held = self.of_samples(test)
        odds = fitted[held.sample] + self.offset + nuisance.fixed[0] + held.covariates @ nuisance.fixed[1:]
        return 2 * float(np.logaddexp(0, np.where(held.is_case, -odds, odds)).sum()) / len(test)


class LogisticLoss:
    """The negative log-likelihood, divided by the samples. Features are never repeated for a sample's observations."""

    reach = 3.0

    def __init__(self, events: Events) -> None:
        if events.is_case.all() or not events.is_case.any():
            raise InputError("There are too few cases or too few controls to fit, in all or in a fold.")
        self._events, self._unpenalised = events, Unpenalised(events.covariates)
        self._start = np.zeros((1, len(self._unpenalised.rows)))
        self._start[0, 0] = np.log(events.is_case.sum() / (~events.is_case).sum()) - events.offset
        self.slope(np.zeros(events.n_samples))
        if self._fit.loglik > -1e-3:
            raise InputError("The covariates alone tell cases from controls, which leaves nothing to select for.")

    def rotate(self, rows: Reals, *, back: bool = False) -> Reals:
        return rows

    def slope(self, fitted: Doubles) -> Doubles:
        events = self._events
        offset = events.offset + fitted[events.sample]
        self._fit = fit_multinomial(self._unpenalised.rows, events.is_case[None], offset, self._start)
        self._start = self._fit.coefficients
        return self._by_sample(events.is_case - self._fit.probabilities[0]) / events.n_samples

    def hessian(self) -> Callable[[Reals], Reals]:
        probabilities, count = self._fit.probabilities[0], self._events.n_samples
        weights = probabilities * (1 - probabilities)
        shared = np.array([self._by_sample(weights * row) for row in self._unpenalised.rows], np.float32)
        inverse = np.linalg.pinv(self._fit.information, hermitian=True)
        return lambda rows: (rows * shared[0] - times(floats(times(rows, shared.T) @ inverse), shared)) / count

    def nuisance(self) -> Nuisance:
        return Nuisance(self._unpenalised.original() @ self._start[0], self._fit.loglik, self._start.size)

    def _by_sample(self, values: Doubles) -> Doubles:
        return np.bincount(self._events.sample, values, self._events.n_samples).astype(np.float64, copy=False)
