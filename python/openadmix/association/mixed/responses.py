"""The kinds of trait. Each can stand in for itself as a linear model, which is all that the null model needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from openadmix.arrays import Doubles, Flags, Indices
from openadmix.association.covariates import Unpenalised
from openadmix.association.multinomial import Multinomial, fit_multinomial
from openadmix.compute.blas import times
from openadmix.errors import InputError

Family = Literal["auto", "gaussian", "binomial"]

LEAST_SAMPLES = 5
# Of a trait's variance, what its random effects may explain: any trait's, and at most a trait's of events.
MOST_SHARE, MOST_EVENT_SHARE = 0.99, 0.75
# Close relatives are more alike in a rare trait than its liability alone would suggest, by up to about this factor.
RELATIVES_ALLOWANCE = 1.5
# The prior SD of a selected feature's log-odds over its whole range. It matters only if all its carriers are cases.
PRIOR_SD = 10.0
# As a share of the mean. One case where none was expected must not pass for all of the noise.
LEAST_WEIGHT = 0.02
# Samples of like hazard whose weights are averaged: enough for a mean to a tenth of itself.
GROUP_SAMPLES, MOST_GROUPS = 150, 12


class Linear(NamedTuple):
    """A linear model for a trait, right near some fit, with a row for each sample."""

    values: Doubles
    covariates: Doubles
    weights: Doubles | None = None
    """The noise of each sample has a variance in proportion to the inverse of these. None stands for all alike."""


@dataclass(frozen=True, eq=False)
class Quantity:
    values: Doubles
    covariates: Doubles
    family, most_share = "gaussian", MOST_SHARE

    @property
    def n_samples(self) -> int:
        return len(self.values)

    def with_covariates(self, columns: Doubles, *, selected: bool = False) -> Self:
        return replace(self, covariates=np.hstack([self.covariates, columns]))

    def given(self, known: Doubles) -> Self:
        """With a part of the linear predictor that is not to be fitted."""
        return replace(self, values=self.values - known)

    @cached_property
    def residuals(self) -> Doubles:
        """Of least squares."""
        coefficients = self.coefficients(np.zeros(self.n_samples))
        return np.asarray(self.values - coefficients[0] - self.covariates @ coefficients[1:])

    @property
    def is_explained(self) -> bool:
        return not self.residuals.var() > 1e-10 * self.values.var() > 0

    def linearised(self, random_effects: Doubles) -> Linear:
        if self.is_explained:
            raise InputError("The phenotype does not vary, beyond what the covariates explain.")
        return Linear(self.values, self.covariates)

    def coefficients(self, random_effects: Doubles) -> Doubles:
        """The intercept, and then one for each covariate."""
        rows, mean = self._terms.rows, self.values.mean()
        fitted = np.linalg.solve(times(rows, rows.T), times(rows, self.values - mean - random_effects))
        fitted[0] += mean
        return np.asarray(self._terms.original() @ fitted)

    @cached_property
    def _terms(self) -> Unpenalised:
        return Unpenalised(self.covariates)


@dataclass(frozen=True, eq=False)
class Events:
    """Observations, each of one sample. A binary trait has one for each, and a case-base series has many."""

    family: str
    is_case: Flags
    sample: Indices
    covariates: Doubles
    """A row for each observation."""
    n_samples: int
    offset: Doubles
    """Of each observation's log-odds."""
    n_selected: int = 0
    """The last covariates, which are selected features."""

    def __post_init__(self) -> None:
        if self.is_case.all() or not self.is_case.any():
            raise InputError("There are too few cases or too few controls to fit, in all or in a fold.")

    def with_covariates(self, columns: Doubles, *, selected: bool = False) -> Self:
        everything = np.hstack([self.covariates, columns[self.sample]])
        return replace(self, covariates=everything, n_selected=selected * columns.shape[1])

    def given(self, known: Doubles) -> Self:
        return replace(self, offset=self.offset + known[self.sample])

    @property
    def most_share(self) -> float:
        """With few cases, even a liability that is all genetic explains little of the variance of 0 and 1."""
        if self.family != "binomial":
            return MOST_EVENT_SHARE
        share = self.is_case.mean()
        return min(float(RELATIVES_ALLOWANCE * self.threshold_density**2 / (share * (1 - share))), MOST_EVENT_SHARE)

    @property
    def threshold_density(self) -> float:
        """That of a normal liability, where cases begin."""
        return float(np.exp(-(ndtri(self.is_case.mean()) ** 2) / 2) / np.sqrt(2 * np.pi))

    def of_samples(self, samples: Indices) -> Events:
        place = np.full(self.n_samples, -1)
        place[samples] = np.arange(len(samples))
        kept = place[self.sample] >= 0
        own = self.is_case[kept], place[self.sample[kept]], self.covariates[kept]
        return Events(self.family, *own, len(samples), self.offset[kept])

    def by_sample(self, values: Doubles) -> Doubles:
        return np.bincount(self.sample, values, self.n_samples).astype(np.float64, copy=False)

    def fit(self, by_sample: Doubles) -> Multinomial:
        """Of `terms`, with this added to each sample's log-odds. It starts from the last fit."""
        fitted = fit_multinomial(
            self.terms.rows, self.is_case[None], self.offset + by_sample[self.sample], self._start, self._ridge
        )
        self._start[:] = fitted.coefficients
        return fitted

    def coefficients(self, random_effects: Doubles) -> Doubles:
        return np.asarray(self.terms.original() @ self.fit(random_effects).coefficients[0])

    def expected(self, random_effects: Doubles) -> Doubles:
        """The events of each sample."""
        return self.by_sample(self.fit(random_effects).probabilities[0])

    def linearised(self, random_effects: Doubles) -> Linear:
        """Terms that change within a sample, such as those in time, are taken as known."""
        fitted = self.fit(random_effects)
        if fitted.loglik > -1e-3:
            raise InputError("The covariates alone tell cases from controls, which leaves nothing to select for.")
        chances, coefficients = fitted.probabilities[0], self.terms.original() @ fitted.coefficients[0]
        covariates, steady = self._steady
        predictor = coefficients[0] + covariates @ coefficients[1:][steady] + random_effects
        weights = self.by_sample(chances * (1 - chances))
        if self.family == "hazard":
            weights = _smoothed(weights, predictor)
        weights = np.maximum(weights, LEAST_WEIGHT * weights.mean())
        return Linear(predictor + self.by_sample(self.is_case - chances) / weights, covariates, weights)

    @cached_property
    def terms(self) -> Unpenalised:
        return Unpenalised(self.covariates)

    @cached_property
    def _start(self) -> Doubles:
        start = np.zeros((1, len(self.terms.rows)))
        start[0, 0] = np.log(self.is_case.sum() / (~self.is_case).sum()) - self.offset.mean()
        return start

    @cached_property
    def _ridge(self) -> Doubles:
        is_selected = np.arange(self.covariates.shape[1])[::-1] < self.n_selected
        return np.asarray(
            np.append(False, is_selected[self.terms.kept]) * (np.ptp(self.terms.rows, axis=1) / PRIOR_SD) ** 2
        )

    @cached_property
    def _steady(self) -> tuple[Doubles, Flags]:
        """The covariates that are constant within samples, with a row for each sample, and which those are."""
        rows = np.tile(self.covariates.mean(axis=0), (self.n_samples, 1))
        rows[self.sample] = self.covariates
        steady = (rows[self.sample] == self.covariates).all(axis=0)
        return rows[:, steady], steady


type Response = Quantity | Events


def _smoothed(weights: Doubles, log_ratios: Doubles) -> Doubles:
    """A sample's time at risk depends on its own event, so it gets the weight that is usual at its hazard."""
    order = np.argsort(log_ratios, stable=True)
    groups = np.array_split(order, max(min(len(order) // GROUP_SAMPLES, MOST_GROUPS), 1))
    places, means = (np.array([values[group].mean() for group in groups]) for values in (log_ratios, weights))
    if np.ptp(log_ratios) < 1e-9:
        return np.full(len(weights), weights.mean())
    return np.interp(log_ratios, places, means)


def is_binary(values: Doubles) -> bool:
    return set(np.unique(values).tolist()) in ({0, 1}, {1, 2})


def response_of(values: Doubles, covariates: Doubles, family: Family) -> Response:
    if (size := len(values)) < LEAST_SAMPLES + covariates.shape[1]:
        raise InputError(f"Too few samples to fit: {size} sample(s), and {covariates.shape[1]} covariates.")
    if family == "gaussian" or (family == "auto" and not is_binary(values)):
        return Quantity(values, covariates)
    if not is_binary(values):
        raise InputError("A binary trait must be coded 0/1 or 1/2, with both values present.")
    return Events("binomial", values == values.max(), np.arange(size), covariates, size, np.zeros(size))
