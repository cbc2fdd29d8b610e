"""The penalised fits, with scikit-learn's conventions."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from openadmix import checks, runtime
from openadmix.arrays import Doubles
from openadmix.association.features import Features, cohort_of, shape_of
from openadmix.association.joining import in_order
from openadmix.association.kinship.matrix import Kinship, listed
from openadmix.association.lasso.fitting import Adjustment, select
from openadmix.association.lasso.result import Selection
from openadmix.association.scoring import ScoreModel
from openadmix.association.survival.fitting import Sampling, select_for_survival
from openadmix.association.survival.hazards import FollowUp
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes
from openadmix.io.labels import as_labels


@dataclass(eq=False, repr=False, kw_only=True)
class _Selector(BaseEstimator):  # type: ignore[misc]
    threads: int | None = None
    quiet: bool = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def model_(self) -> ScoreModel:
        """What `openadmix.score` applies to another cohort, matching alleles."""
        check_is_fitted(self)
        if self._variants is None:
            raise AttributeError("Only a fit to Genotypes has a model_, since an array names no alleles.")
        return ScoreModel.of(self._selection, self._variants)

    def _features(self, X: Any, *, reset: bool) -> Features:
        if isinstance(X, str | os.PathLike):
            raise InputError(f"X must be an array or Genotypes. Give openadmix.open_genotypes({os.fspath(X)!r}).")
        variants = X.variants.select("id", "position", "a1", "a2") if isinstance(X, Genotypes) else None
        if reset:
            self._variants: pl.DataFrame | None = None if variants is None else X.variants
        if variants is None:
            kinds = [np.float64, np.float32, np.int8, np.int64]
            return np.asarray(validate_data(self, X, reset=reset, dtype=kinds, ensure_all_finite="allow-nan"))
        if reset:
            self.n_features_in_ = cohort_of(X).n_variants
        elif len(variants) != self.n_features_in_ or not (
            self._variants is None or variants.equals(self._variants.select(variants.columns))
        ):
            raise InputError(
                "These are not the variants that were fitted. openadmix.score(fit.model_, X) matches them."
            )
        return X  # type: ignore[no-any-return]

    def _keep(self, selection: Selection, skipped: int = 0) -> Self:
        self._selection, self.coef_ = selection, selection.coefficients
        self.path_, self.coef_path_ = selection.table, selection.coefficient_path
        self.lambda_, self.stop_reason_ = selection.strength, selection.walk.stopped
        self.intercept_ = selection.intercept
        self.covariate_coef_ = selection.model.fixed[1 + skipped :]
        self.random_effects_, self.shares_, self.summary_ = (
            selection.random_effects,
            selection.shares,
            selection.summary(),
        )
        self.heritability_, self.heritability_se_ = selection.heritability or (0.0, np.nan)
        return self

    def _random_effects(
        self, features: Features, kinship: Any, grouping: Iterable[object] | None
    ) -> tuple[list[Kinship | None], list[Kinship]]:
        size = shape_of(features)[0]
        kinships = [None if matrix is None else Kinship.of(matrix, size) for matrix in listed(kinship) or [None]]
        self._kinship_count, self._groups = len(kinships), None if grouping is None else _groups(grouping, features)
        return kinships, [] if self._groups is None else [Kinship.of_groups(self._groups, size)]

    def _predictor(
        self, X: Any, kinship: Any, covariates: ArrayLike | None, grouping: Iterable[object] | None, random_effect: bool
    ) -> Doubles:
        """All but the intercept."""
        check_is_fitted(self)
        features, selection = self._features(X, reset=False), self._selection
        size, matrices = shape_of(features)[0], listed(kinship) if random_effect and selection.duals else []
        if matrices and len(matrices) != self._kinship_count:
            raise InputError(f"The fit had {self._kinship_count} kinships, not {len(matrices)}.")
        from_features = random_effect and (selection.is_low_rank or not matrices or matrices[0] is None)
        with runtime.running(self.threads, self.quiet):
            weights = self.coef_ + (selection.background if from_features else selection.components)
            total = selection.genetic(features, weights) + self._of_covariates(covariates, features)
            labels = None if grouping is None else _groups(grouping, features)
        for matrix, dual in zip(matrices, selection.duals, strict=False):
            if matrix is not None and np.shape(matrix) != (size, len(dual)):
                raise InputError(
                    f"The kinship must be new x fitted samples, {size, len(dual)}, not {np.shape(matrix)}."
                )
            total += 0 if matrix is None else matrix @ dual
        if labels is not None and self._groups is not None and random_effect and selection.duals:
            sums = pl.DataFrame({"group": self._groups, "effect": selection.duals[-1]}).group_by("group").sum()
            effects = dict(sums.rows())
            total += [effects.get(label, 0.0) for label in labels]
        return np.asarray(total)

    def _of_covariates(self, covariates: ArrayLike | None, features: Features) -> Doubles:
        values = checks.columns("covariates", in_order("covariates", covariates, features), shape_of(features)[0])
        if values.shape[1] != len(self.covariate_coef_):
            raise InputError(f"The fit had {len(self.covariate_coef_)} covariates, not {values.shape[1]}.")
        return np.asarray(values @ self.covariate_coef_)


@dataclass(eq=False, repr=False, kw_only=True)
class MixedLasso(RegressorMixin, _Selector, Adjustment):  # type: ignore[misc]
    """Selects features for a trait in a penalised mixed model, with Var(y) = σ²(ηK + (1 − η)I).

    Parameters
    ----------
    penalty : {"lasso", "ridge", "elastic-net", "scad", "mcp"}
        The elastic net takes `l1_ratio` (0.5), and SCAD and MCP take `gamma` (3.7 and 3).
    penalty_factors : array
        Multiplies λ for each feature. 0 always keeps one, and infinity never.
    standardize : bool
        Penalise each feature in units of its SD. Coefficients are for each allele either way.
    lambdas : array
        By default `n_lambdas` fall from where nothing is selected to `lambda_min_ratio` of that.
    max_features : int
        End the path there. By default it ends at saturation, or far past the best λ.
    criterion : {"refit", "hdbic", "bic", "cv"}
        "refit", the default, keeps the features that are significant beside each other at the false discovery rate
        `fdr` (0.025), and gives their unshrunken effects. The others choose a step of the path as it is. HDBIC is the
        default with `lambdas` or the elastic net, and CV with `folds` folds for ridge and the baselines.
    solver : {"cd", "ag"}
        Coordinate descent, or accelerated gradient.
    tol : float
        The violation of stationarity that is allowed, as a share of λ.
    pcs : int
        Unpenalised principal components. By default none, but 10 for the method "pcs" and for a binary trait with
        `eta=0`.
    family : {"auto", "gaussian", "binomial"}
        "binomial" is a logistic mixed model. "auto" takes it for a trait of 0/1 or 1/2.
    method : {"mixed", "two-step", "pcs"}
        The last two are baselines.
    eta : {"estimate", "null"} or float
        Estimate η at each λ, hold it at the fit with no feature, or set it. 0 drops the random effect.
    rank : int
        In place of the whole kinship, use that many principal components and the close relatives.
    kinship_snps : int
        Make the kinship from that many evenly spaced features. By default it has all of them.

    Attributes
    ----------
    coef_, intercept_, covariate_coef_, lambda_
        The chosen model. `summary_` says in words what was selected and why.
    heritability_, heritability_se_ : float
        The share of variance that the kinships explain when no feature is selected, by REML.
    eta_, sigma2_ : float
        Of the chosen model, for K as it was given.
    random_effects_ : array
        Each sample's BLUP. `shares_` divides their variance among the kinships and the grouping.
    path_, coef_path_, stop_reason_
        A row for each λ in a frame and in a sparse matrix, and why they end.

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> cohort = oa.open_genotypes("cohort.bed")
    >>> lasso = oa.MixedLasso().fit(cohort, traits["height"])
    >>> cohort.variants.filter(lasso.coef_ != 0)["id"].to_list()
    ['snp1500']
    """

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        kinship: Any = None,
        covariates: ArrayLike | None = None,
        grouping: Iterable[object] | None = None,
    ) -> Self:
        """`X` is `Genotypes`, or an array in which NaN is missing. `kinship` is a matrix, or a list of them; by
        default it comes from `X`. A sparse one holds relatives, and gets principal components added. `grouping`
        is a label for each sample, for one more random effect. With `Genotypes`, values that carry IDs, such as a dict
        or a frame, are joined on them.
        """
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        features = self._features(X, reset=True)
        size = shape_of(features)[0]
        with runtime.running(self.threads, self.quiet), runtime.threaded_blas(size):
            values = checks.columns("y", column_or_1d(in_order("y", y, features), warn=True), size)[:, 0]
            fixed = checks.columns("covariates", in_order("covariates", covariates, features), size)
            kinships, groups = self._random_effects(features, kinship, grouping)
            is_dense = kinships[0] is not None and kinships[0].sparse is None
            selection = select(
                features, values, fixed, kinships, groups, self, extend=self._variants is not None or not is_dense
            )
        self.eta_, self.sigma2_, self.family_ = selection.model.eta, selection.model.sigma2, selection.family
        return self._keep(selection)

    def predict(
        self,
        X: Any,
        kinship: Any = None,
        covariates: ArrayLike | None = None,
        grouping: Iterable[object] | None = None,
        *,
        random_effect: bool = True,
    ) -> Doubles:
        """The expected trait, or for a binary one the probability of a case.

        `kinship` is new × fitted samples, or a list as in `fit`. Without it, the random effect comes from the
        features if the fit's kinship did. At low rank it holds only relatives, and adds to what the features give.
        A group that the fit did not see has no effect.
        """
        total = self._predictor(X, kinship, covariates, grouping, random_effect) + self._selection.model.fixed[0]
        return np.asarray(expit(total) if self.family_ == "binomial" else total)


def _groups(grouping: Iterable[object], features: Features) -> pl.Series:
    return as_labels(grouping, features.samples if isinstance(features, Genotypes) else len(features), "groups")


@dataclass(eq=False, repr=False, kw_only=True)
class CaseBaseLasso(_Selector, Sampling):
    """Selects features for the time to an event, with a random effect on the log hazard.

    `hazard`, `spline_df` and `ratio` are as for `CaseBase`, and the rest as for `MixedLasso`. Folds are made by person.
    With several causes, `cause` is the one to select for, and the others count as censored. `eta=0` drops the random
    effect, and 10 principal components then stand in for it.

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> cohort = oa.open_genotypes("cohort.bed")
    >>> lasso = oa.CaseBaseLasso().fit(cohort, traits["time"], traits["event"])
    >>> lasso.risk(cohort, [1, 5]).shape
    (120, 2)
    """

    def fit(
        self,
        X: Any,
        time: ArrayLike,
        event: ArrayLike,
        entry: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        person: ArrayLike | None = None,
        kinship: Any = None,
        grouping: Iterable[object] | None = None,
    ) -> Self:
        """Takes each sample's `time` of follow-up, its `event` (0 for censored) and any later time of `entry`.

        The rest is as for `MixedLasso.fit`. For several (start, stop] rows a person, `person` gives each one's row
        of `X`.
        """
        features = self._features(X, reset=True)
        size = shape_of(features)[0]
        with runtime.running(self.threads, self.quiet), runtime.threaded_blas(size):
            given = {"time": time, "event": event, "entry": entry, "covariates": covariates}
            *spans, terms = (
                values if person is not None else in_order(name, values, features) for name, values in given.items()
            )
            follow_up = FollowUp.of(*spans)  # type: ignore[arg-type]
            count, rows = len(follow_up.time), np.arange(size) if person is None else np.asarray(person)
            if rows.shape != (count,) or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= size:
                raise InputError(
                    f"The {count:,} rows of follow-up must be X's {size:,}, or each name its `person` in X."
                )
            fixed, effects = (
                checks.columns("covariates", terms, count),
                self._random_effects(features, kinship, grouping),
            )
            self._survival = select_for_survival(features, follow_up, fixed, rows.astype(np.int64), *effects, self)
        self.moments_ = self._survival.moments
        return self._keep(self._survival.selection, len(self._survival.terms.names))

    def predict(
        self, X: Any, covariates: ArrayLike | None = None, kinship: Any = None, grouping: Iterable[object] | None = None
    ) -> Doubles:
        """The log hazard ratio, against features at their means and covariates of 0."""
        return self._predictor(X, kinship, covariates, grouping, True)

    def risk(self, X: Any, times: ArrayLike, covariates: ArrayLike | None = None, *, start: float = 0.0) -> Doubles:
        """Samples × times: the probability of the event by each time, if no other cause comes first."""
        return self._survival.risk(self.predict(X, covariates), times, start)
