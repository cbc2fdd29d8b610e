"""Cases against controls, or against the moments of a base series, with no random effect."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from openadmix.arrays import Doubles, Indices, floats
from openadmix.association.lasso.loss import Nuisance
from openadmix.association.mixed.responses import Events
from openadmix.compute.blas import Reals, times


class Cases(NamedTuple):
    events: Events

    def loss(self, samples: Indices | None = None) -> LogisticLoss:
        return LogisticLoss(self.events if samples is None else self.events.of_samples(samples))

    def error(self, train: Indices, test: Indices, nuisance: Nuisance, slope: Doubles, fitted: Doubles) -> float:
        """The deviance."""
        events, held = self.events, np.isin(self.events.sample, test)
        odds = fitted[np.searchsorted(test, events.sample[held])] + events.offset[held]
        odds += nuisance.fixed[0] + events.covariates[held] @ nuisance.fixed[1:]
        return 2 * float(np.logaddexp(0, np.where(events.is_case[held], -odds, odds)).sum()) / len(test)


class LogisticLoss:
    """The negative log-likelihood, divided by the samples. Features are never repeated for a sample's observations."""

    reach, is_growing = 3.0, False

    def __init__(self, events: Events) -> None:
        self._events, self.width, self.room = events, events.n_samples, np.inf
        self.slope(np.zeros(events.n_samples))

    def rotate(self, rows: Reals) -> Reals:
        return rows

    def slope(self, fitted: Doubles) -> Doubles:
        self._fit = self._events.fit(fitted)
        self._slope = self._events.by_sample(self._events.is_case - self._fit.probabilities[0]) / self.width
        return self._slope

    def state(self) -> Doubles:
        return self._slope

    def by_sample(self, states: Sequence[Doubles]) -> Doubles:
        return np.array(states)

    def hessian(self) -> Callable[[Reals], Reals]:
        probabilities, events = self._fit.probabilities[0], self._events
        weights = probabilities * (1 - probabilities)
        shared = np.array([events.by_sample(weights * row) for row in events.terms.rows], np.float32)
        inverse = np.linalg.pinv(self._fit.information, hermitian=True)
        return lambda rows: (rows * shared[0] - times(floats(times(rows, shared.T) @ inverse), shared)) / self.width

    def nuisance(self) -> Nuisance:
        coefficients = self._fit.coefficients[0]
        return Nuisance(self._events.terms.original() @ coefficients, self._fit.loglik, len(coefficients))
