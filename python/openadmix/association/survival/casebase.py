"""Smooth hazards with standard errors, by case-base sampling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from scipy.special import ndtr, ndtri
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from openadmix import checks, defaults, runtime
from openadmix.arrays import Doubles
from openadmix.association.covariates import Unpenalised
from openadmix.association.multinomial import fit_multinomial
from openadmix.association.survival.hazards import (
    FollowUp,
    Hazard,
    PersonMoments,
    TimeTerms,
    causes_of,
    cumulative_incidence,
)
from openadmix.errors import InputError

# For each SD of a term. The information is nearly 0 only where a coefficient has run off to infinity.
LARGEST_SE = 100.0


@dataclass(eq=False, repr=False)
class CaseBase(BaseEstimator):  # type: ignore[misc]
    """Fits the time to an event by case-base sampling, which gives hazard ratios and smooth curves of absolute risk.

    The log hazard is a smooth function of time plus a linear one of the covariates.

    Parameters
    ----------
    hazard : {"exponential", "gompertz", "weibull", "spline"}
        How the hazard changes with time.
    spline_df : int
        For "spline", its number of terms.
    ratio : float
        How many moments of follow-up are drawn as controls for each event.
    time_interactions : list of str or int
        Covariates whose effect changes with the terms in time, or with time itself if the hazard is exponential.
    random_state : int
        The seed of the sampling.

    Attributes
    ----------
    terms_ : list of str
        The names of the coefficients.
    coef_, se_ : array
        A value for each term or, with competing risks, a row of them for each cause.
    covariance_ : array
        Of all the coefficients, by cause and then by term.
    moments_
        The person-moments that were fitted, for `population_time_plot`.

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> hazards = oa.CaseBase().fit(traits.select("age"), traits["time"], traits["event"])
    >>> hazards.risk(pl.DataFrame({"age": [30, 60]}), times=[1, 2, 5]).shape
    (2, 3)
    """

    hazard: Hazard = "weibull"
    spline_df: int = defaults.SPLINE_DF
    ratio: float = defaults.RATIO
    time_interactions: Sequence[int | str] = ()
    random_state: int | None = defaults.SEED

    def fit(self, X: Any, time: ArrayLike, event: ArrayLike, entry: ArrayLike | None = None) -> Self:
        """Each row is at risk from `entry`, or 0, until `time`, and ends in the cause `event`, or 0 for censored.

        `X` is an array or a data frame, or None. An exposure that changes is a row for each (start, stop] span.
        """
        follow_up = FollowUp.of(time, event, entry)
        covariates = self._learn_columns(X, len(follow_up.time))
        width = (1 + len(self.time_interactions)) * self.spline_df + covariates.shape[1]
        moments = PersonMoments.sample(follow_up, self.ratio, width, self.random_state)
        return self._fit(covariates, moments)

    def fit_moments(self, X: Any, time: ArrayLike, event: ArrayLike, offset: ArrayLike) -> Self:
        """Fits person-moments that are sampled already. The offset is log(total follow-up / base moments)."""
        times, offsets = checks.finite("The times", time), np.unique(checks.finite("The offset", offset))
        codes = checks.finite("The events", event)
        if len(offsets) != 1 or times.ndim != 1 or times.shape != codes.shape or not (times > 0).all() or codes.all():
            raise InputError("Person-moments need one offset, a base series, and each a time above 0 and an event.")
        moments = PersonMoments(np.arange(len(times)), times, causes_of(codes), float(offsets[0]))
        return self._fit(self._learn_columns(X, len(times)), moments)

    def summary(self, level: float = 0.95) -> pl.DataFrame:
        """A row for each cause and term, with its hazard ratio, that ratio's interval, and Wald's p-value."""
        check_is_fitted(self)
        estimate, se = self.coef_.ravel(), self.se_.ravel()
        reach = ndtri((1 + checks.number("level", level, 0, 1)) / 2) * se
        causes = np.repeat(np.arange(len(estimate) // len(self.terms_)) + 1, len(self.terms_))
        table = pl.DataFrame({"cause": causes, "term": np.resize(self.terms_, len(se)), "estimate": estimate, "se": se})
        ratios = {"hazard_ratio": estimate, "low": estimate - reach, "high": estimate + reach}
        exponentials = {name: pl.Series(values).exp() for name, values in ratios.items()}
        return table.with_columns(**exponentials, p=2 * ndtr(-np.abs(estimate / se)))

    def risk(self, X: Any, times: ArrayLike, *, cause: int = 1, start: float = 0.0, changes: ArrayLike = ()) -> Doubles:
        """Profiles × times: the probability of that cause by each time, for someone free of events at `start`.

        With `changes`, the rows of `X` are one profile, which moves to the next row at each of those times.
        """
        check_is_fitted(self)
        coefficients, changes = np.atleast_2d(self.coef_), checks.finite("changes", changes).ravel()
        cause = checks.whole_number("cause", cause, 1, len(coefficients))
        named = getattr(X, "columns", None) is not None and set(self._names) <= set(X.columns)
        rows = np.zeros((1, 0)) if X is None else np.atleast_2d(checks.finite("X", X[self._names] if named else X))
        if rows.shape[1] != len(self._names) or (len(changes) and len(rows) != len(changes) + 1):
            raise InputError(f"X needs the columns {self._names}, and with changes one row more than there are.")

        def risk_of(profile: Doubles) -> Doubles:
            def log_hazards(time: Doubles) -> Doubles:
                terms = self._terms(profile[np.searchsorted(np.sort(changes), time)], time)
                return np.asarray(coefficients[:, :1] + coefficients[:, 1:] @ terms.T)

            return np.asarray(cumulative_incidence(log_hazards, times, start, changes)[cause - 1])

        return np.array([risk_of(profile) for profile in (rows[None] if len(changes) else rows[:, None])])

    def _learn_columns(self, X: Any, n_rows: int) -> Doubles:
        covariates = checks.columns("X", X, n_rows)
        self._names = list(getattr(X, "columns", (f"x{number + 1}" for number in range(covariates.shape[1]))))
        numbers = {name: number for number, name in enumerate(self._names)} | {n: n for n in range(len(self._names))}
        for name in self.time_interactions:
            checks.one_of("Each of time_interactions", name, numbers)
        self._interacting = [numbers[name] for name in self.time_interactions]
        return covariates

    def _terms(self, covariates: Doubles, time: Doubles) -> Doubles:
        smooth = self._time_terms(time)
        varying = smooth if smooth.size else time[:, None]
        return np.hstack([smooth, covariates, *(covariates[:, [column]] * varying for column in self._interacting)])

    def _fit(self, covariates: Doubles, moments: PersonMoments) -> Self:
        self._time_terms = TimeTerms.of(self.hazard, moments.time[moments.cause > 0], self.spline_df)
        smooth = self._time_terms.names
        products = (f"{self._names[column]}:{name}" for column in self._interacting for name in smooth or ["time"])
        self.terms_ = ["(Intercept)", *smooth, *map(str, self._names), *products]
        terms = Unpenalised(self._terms(covariates[moments.row], moments.time))
        if not terms.kept.all():
            name = self.terms_[1 + terms.kept.argmin()]
            raise InputError(f"The term {name} is constant, or a mixture of those before it. Leave it out.")
        members = moments.cause == np.arange(1, moments.cause.max() + 1)[:, None]
        start = np.zeros((len(members), len(terms.rows)))
        start[:, 0] = np.log(members.sum(axis=1) / (moments.cause == 0).sum()) - moments.offset
        fitted = fit_multinomial(terms.rows, members, np.full(len(moments.row), moments.offset), start)
        covariance = np.linalg.inv(fitted.information + 1e-12 * np.eye(start.size))
        if (runaway := covariance.diagonal().reshape(start.shape)[:, 1:].max(axis=0) > LARGEST_SE**2).any():
            names = ", ".join(np.array(self.terms_[1:])[runaway])
            runtime.note(f"There is no finite estimate for {names}: some group has no events, or has only events.")
        original = block_diag(*[terms.original()] * len(members))
        self.covariance_ = original @ covariance @ original.T
        shape = (len(members), -1) if len(members) > 1 else -1
        self.coef_ = (original @ fitted.coefficients.ravel()).reshape(shape)
        self.se_ = np.sqrt(self.covariance_.diagonal()).reshape(shape)
        self.deviance_, self.moments_ = -2 * fitted.loglik, moments
        return self
