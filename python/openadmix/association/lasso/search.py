"""Walking the path as far as it is of use, and choosing λ on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix import checks, defaults, runtime
from openadmix.arrays import Doubles, Indices
from openadmix.association.design import Design, design_of
from openadmix.association.features import linear, part_of
from openadmix.association.lasso.loss import Loss, Outcome
from openadmix.association.lasso.path import Path, Step
from openadmix.association.lasso.refit import Refitter
from openadmix.association.lasso.working_set import Penalty, Solver
from openadmix.association.mixed.responses import Events, Quantity, Response
from openadmix.errors import InputError

PenaltyName = Literal["lasso", "ridge", "elastic-net", "scad", "mcp"]
Criterion = Literal["refit", "hdbic", "bic", "cv"]

USUAL_GAMMA = {"scad": 3.7, "mcp": 3.0}
# The path goes on until it has so many times the features of the best model, and so many more. A refitted feature is
# judged in full as soon as it enters, so there is less to wait for.
OVERRUN, REFIT_OVERRUN = (2, 100), (1.5, 40)
# For ridge, it goes on for this many steps.
RIDGE_OVERRUN = 8
# It is saturated once the residuals have less than this much of the share of variance that they had at the best.
COLLAPSE = 0.1
WORKING_MEMORY_SHARE = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class PathSettings:
    """How to penalise, and how to choose. `MixedLasso` describes the fields."""

    penalty: PenaltyName = "lasso"
    l1_ratio: float | None = None
    gamma: float | None = None
    penalty_factors: ArrayLike | None = None
    standardize: bool = True
    lambdas: ArrayLike | None = None
    n_lambdas: int = defaults.LAMBDAS
    lambda_min_ratio: float | None = None
    max_features: int | None = None
    criterion: Criterion | None = None
    fdr: float | None = None
    folds: int = defaults.LASSO_FOLDS
    solver: Solver = "cd"
    tol: float = defaults.LASSO_TOL
    random_state: int | None = defaults.SEED

    def check(self) -> None:
        checks.one_of("penalty", self.penalty, get_args(PenaltyName))
        checks.one_of("criterion", self.criterion or "cv", get_args(Criterion))
        checks.one_of("solver", self.solver, get_args(Solver))
        checks.whole_number("n_lambdas", self.n_lambdas, 1, 10_000)
        checks.whole_number("folds", self.folds, 2, defaults.MAX_FOLDS)
        checks.whole_number("max_features", self.max_features or 0, 0)
        checks.number("fdr", self.rate, 1e-12, 0.5)
        checks.number("lambda_min_ratio", 1 if self.lambda_min_ratio is None else self.lambda_min_ratio, 1e-12, 1)
        checks.number("tol", self.tol, 1e-12, 1)
        if self.l1_ratio is not None and self.penalty != "elastic-net":
            raise InputError("l1_ratio is for the penalty elastic-net.")
        if self.gamma is not None and self.penalty not in USUAL_GAMMA:
            raise InputError("gamma is for the penalties scad and mcp.")
        if self.fdr is not None and self.chosen_by() != "refit":
            raise InputError("fdr is for the criterion refit.")
        if self._is_ridge() and self.chosen_by() != "cv":
            raise InputError("Ridge keeps every feature, so only cross-validation can choose its λ.")

    def _shape(self) -> tuple[str, float]:
        if self.penalty in USUAL_GAMMA:
            gamma = USUAL_GAMMA[self.penalty] if self.gamma is None else self.gamma
            return self.penalty, checks.number("gamma", gamma, 2.001 if self.penalty == "scad" else 1.001, 1e12)
        share = {"lasso": 1.0, "ridge": 0.0}.get(self.penalty, 0.5 if self.l1_ratio is None else self.l1_ratio)
        return "elastic-net", checks.number("l1_ratio", share, 0, 1)

    def _is_ridge(self) -> bool:
        return self._shape() == ("elastic-net", 0)

    def chosen_by(self) -> Criterion:
        """Whoever gives λ wants the fit at that λ, and whoever asks for the elastic net wants linked features kept."""
        is_shrunk = self.lambdas is not None or self.penalty == "elastic-net"
        return self.criterion or ("cv" if self._is_ridge() else "hdbic" if is_shrunk else "refit")

    @property
    def rate(self) -> float:
        return defaults.FDR if self.fdr is None else self.fdr

    def penalty_on(self, n_features: int) -> Penalty:
        factors = np.ones(n_features) if self.penalty_factors is None else np.asarray(self.penalty_factors, np.float64)
        if factors.shape != (n_features,) or not (factors >= 0).all():
            raise InputError(f"penalty_factors must be {n_features:,} numbers of at least 0, one for each feature.")
        return Penalty(self._shape(), factors, self.solver)

    def lambdas_below(self, largest: float, is_wide: bool) -> Doubles:
        if self.lambdas is None:
            ratio = self.lambda_min_ratio or (1e-5 if self._is_ridge() else 0.01 if is_wide else 0.001)
            return max(largest, 1e-100) * np.geomspace(1, ratio, self.n_lambdas)
        lambdas = np.sort(np.asarray(self.lambdas, np.float64).ravel())[::-1]
        if not (len(lambdas) and np.isfinite(lambdas).all() and lambdas[-1] >= 0):
            raise InputError("lambdas must be one or more finite numbers of at least 0.")
        return lambdas


class Walk(NamedTuple):
    steps: list[Step]
    table: pl.DataFrame
    """A row for each step."""
    best: int
    kept: Indices
    """The features of the best step that the criterion keeps."""
    stopped: str
    """Why the path ended."""


def walk(
    design: Design,
    response: Response,
    outcome: Outcome,
    loss: Loss,
    search: PathSettings,
    refitter: Refitter | None = None,
) -> Walk:
    penalty, criterion, size = search.penalty_on(design.n_features), search.chosen_by(), design.n_samples
    strata = np.zeros(size) if isinstance(response, Quantity) else np.sign(response.by_sample(1.0 * response.is_case))
    # A case-base series is worth its events.
    size = int(response.is_case.sum()) if isinstance(response, Events) and response.family == "hazard" else size
    share = WORKING_MEMORY_SHARE / (1 + search.folds * (criterion == "cv"))
    path = Path(design, loss, penalty, search.tol, share)
    lambdas = search.lambdas_below(path.largest_lambda, design.n_features > size)
    errors = _held_out_errors(design, outcome, strata, penalty, search, lambdas, share) if criterion == "cv" else None
    prices = {"bic": math.log(size), "hdbic": math.log(max(math.log(size), 1.1)) * math.log(max(design.n_features, 2))}
    growth, overrun = REFIT_OVERRUN if refitter else OVERRUN
    is_ridge = not penalty.lasso_share
    steps: list[Step] = []
    rows: list[dict[str, Any]] = []
    kept: list[Indices] = []
    best, stopped = 0, None
    for step in path.steps(lambdas):
        count, nuisance = len(step.features), step.nuisance
        # Far down the path σ² collapses, and the criteria fall again for no good reason.
        most = (size - nuisance.df) // 2 if search.max_features is None else search.max_features
        if steps and count > most and not is_ridge:
            reason = "the model is saturated" if search.max_features is None else "that is the limit"
            stopped = f"the next step has more than {most:,} features, and {reason}"
            break
        is_past_best = best < len(steps) - 1 and search.max_features is None
        if is_past_best and 1 - nuisance.heritability < COLLAPSE * (1 - rows[best]["heritability"]):
            stopped = "the next step leaves next to no residual variance, and the model is saturated"
            break
        row: dict[str, Any] = {"lambda": step.strength, "selected": count, "df": count + nuisance.df}
        row |= {name: getattr(nuisance, name) for name in ("loglik", "eta", "sigma2", "heritability")}
        row |= {name: price * row["df"] - 2 * nuisance.loglik for name, price in prices.items()}
        if errors is not None:
            if (folds := next(errors, None)) is None:
                stopped = "a fold's path could go no further"
                break
            row |= {"cv": float(folds.mean()), "cv_se": float(folds.std(ddof=1) / math.sqrt(len(folds)))}
        kept.append(step.features)
        if refitter:
            kept[-1], value = refitter(path.working, step.features, step.coefficients)
            row |= {"kept": len(kept[-1]), "refit": value}
        steps.append(step)
        rows.append(row)
        best = (
            len(rows) - 1
            if row[criterion] < rows[best][criterion] and not (refitter and np.array_equal(kept[-1], kept[best]))
            else best
        )
        is_far = len(rows) > best + RIDGE_OVERRUN if is_ridge else count > growth * len(kept[best]) + overrun
        if search.lambdas is None and search.max_features is None and is_far:
            stopped = "larger models fitted no better"
            break
    if not steps:
        raise InputError(f"No model was found at λ = {lambdas[0]:g}: {path.stopped or stopped}. Begin with a larger λ.")
    stopped = stopped or path.stopped or "it reached the smallest λ"
    if best == len(steps) - 1 > 0 and len(kept[best]) < design.n_features:
        runtime.note(
            f"The largest model that was tried is the best, so a larger one may be better still. The search stopped "
            f"there because {stopped}."
        )
    return Walk(steps, pl.DataFrame(rows), best, kept[best], stopped)


def _held_out_errors(
    design: Design,
    outcome: Outcome,
    strata: Doubles,
    penalty: Penalty,
    search: PathSettings,
    lambdas: Doubles,
    memory_share: float,
) -> Iterator[Doubles]:
    """Each fold's, for one λ after another. Samples are split first, evenly within strata, and then fitted."""
    size = design.n_samples
    if size < 2 * search.folds:
        raise InputError(f"{size} samples are too few for {search.folds} folds.")
    order = np.lexsort((np.random.default_rng(search.random_state).random(size), strata))

    def errors(number: int) -> Iterator[float]:
        test = np.sort(order[number :: search.folds])
        train = np.setdiff1d(np.arange(size), test)
        own, held = design_of(part_of(design.features, train), design.standardize), part_of(design.features, test)
        for step in Path(own, outcome.loss(train), penalty, search.tol, memory_share).steps(lambdas):
            fitted = linear(held, step.features, step.coefficients, own.mean[step.features])
            yield outcome.error(train, test, step.nuisance, step.slope, fitted)

    return map(np.array, zip(*map(errors, range(search.folds)), strict=False))
