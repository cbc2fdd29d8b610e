"""A quantitative trait, with or without a random effect: the loss r'V⁻¹r / (2 tr V⁻¹)."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit

from openadmix.arrays import Doubles, Indices
from openadmix.association.covariates import Unpenalised
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.lasso.loss import Nuisance
from openadmix.association.mixed.covariance import LEAST_ETA, Covariance, FitResiduals, Formed
from openadmix.association.mixed.interpolated import Interpolated
from openadmix.association.mixed.responses import Linear
from openadmix.compute.blas import Reals, times
from openadmix.errors import InputError

Eta = Literal["estimate", "null"] | float

# The values of η among which the first is sought, evenly spaced in log-odds.
GRID = 13
# In the log-odds of η. After a Newton step below SETTLED, what is left is about its square.
LONGEST_STEP, SETTLED, NEGLIGIBLE = 0.5, 3e-3, 1e-5
MAX_STEPS = 40
# The chi-square of a feature that is just selected, among some thousands.
SIGNIFICANT_SQUARE = 20.0


class Trait(NamedTuple):
    """A quantitative trait, or the linear model that stands in for another kind."""

    linear: Linear
    kinship: Kinship | None
    eta: Eta
    ratio: float
    """Of the random effect's variance to the noise's, in the null model."""
    seed: int | None

    def loss(self, samples: Indices | None = None) -> GaussianLoss:
        rows = slice(None) if samples is None else samples
        linear = Linear(*(None if part is None else part[rows] for part in self.linear))  # type: ignore[arg-type]
        kinship = self.kinship if self.kinship is None or samples is None else self.kinship.take(samples)
        roots = np.ones(len(linear.values)) if linear.weights is None else np.sqrt(linear.weights)
        if kinship is not None and kinship.markers is not None:
            return GaussianLoss(linear, Interpolated(kinship, roots, self.ratio, self.seed), self.eta)
        return GaussianLoss(linear, Formed(kinship, roots), self.eta)

    def error(self, train: Indices, test: Indices, nuisance: Nuisance, slope: Doubles, fitted: Doubles) -> float:
        values, covariates, weights = self.linear
        predicted = fitted + nuisance.fixed[0] + covariates[test] @ nuisance.fixed[1:]
        if self.kinship is not None:
            dual = np.zeros(len(values))
            dual[train] = nuisance.dual_scale * slope
            predicted += (self.kinship @ dual)[test]
        return float(np.mean((values[test] - predicted) ** 2 * (1 if weights is None else weights[test])))


class _Solver:
    """Generalised least squares on the unpenalised rows, at one η."""

    def __init__(self, covariance: Covariance, eta: float, rows: Doubles) -> None:
        self.eta, (self.logdet, self._solve) = eta, covariance.factor(eta)
        self._weighted = self._solve(rows)
        self._inverse = np.linalg.inv(times(self._weighted, rows.T))

    def coefficients(self, rows: Reals) -> Reals:
        return np.asarray(times(rows, self._weighted.T) @ self._inverse, rows.dtype)

    def __call__(self, rows: Reals) -> Reals:
        """V⁻¹ times the residuals."""
        return self._solve(rows) - times(self.coefficients(rows), self._weighted).astype(rows.dtype, copy=False)


class GaussianLoss:
    reach = math.inf

    def __init__(self, linear: Linear, covariance: Covariance, eta: Eta) -> None:
        self.covariance, self._size, self._mean = covariance, len(linear.values), float(linear.values.mean())
        self._unpenalised = Unpenalised(linear.covariates)
        rotated = covariance.rotate(np.vstack([linear.values - self._mean, self._unpenalised.rows]))
        self._values, self._rows = rotated[0].astype(np.float64), rotated[1:].astype(np.float64, order="C")
        self.width, self.is_growing = covariance.width, covariance.is_growing
        self.room = self.width - len(rotated) if self.is_growing else math.inf
        held = None if isinstance(eta, str) else eta * covariance.scale / (eta * covariance.scale + 1 - eta)
        if held is not None and held > covariance.most_eta and covariance.least_eigenvalue < 0:
            raise InputError(f"With η = {eta:g} the covariance is not positive definite. Choose a smaller η.")
        curve = None if held == 0 else covariance.logdet_curve(held)
        self._curves = None if curve is None else (curve.deriv(), curve.deriv(2))
        self._bounds = logit([LEAST_ETA, covariance.most_eta])
        self._estimating = held is None
        # The deviance may have several minima in η, so the first search covers its range.
        etas = expit(np.linspace(self._bounds[0], self._bounds[1], GRID)) if held is None else [held]
        self._move(min(etas, key=lambda eta: self._move(eta)._fit(self._values)))
        self.slope(np.zeros(self.width))
        self._estimating = eta == "estimate"

    def rotate(self, rows: Reals) -> Reals:
        rotated = self.covariance.rotate(rows)
        if self.is_growing:
            self._move(self._solver.eta)
        return rotated

    def slope(self, fitted: Doubles) -> Doubles:
        target = self._values - fitted
        self._fit(target)
        for _ in range(MAX_STEPS if self._estimating else 0):
            odds = logit(self._solver.eta)
            step = min(max(odds + self._newton_step(), self._bounds[0]), self._bounds[1]) - odds
            if abs(step) > NEGLIGIBLE:
                self._move(float(expit(odds + step)))._fit(target)
            if abs(step) < SETTLED:
                break
        return self._residuals.solved / self._trace

    def state(self) -> tuple[FitResiduals, float]:
        return self._residuals, self._trace

    def by_sample(self, states: Sequence[tuple[FitResiduals, float]]) -> Doubles:
        residuals, traces = zip(*states, strict=True)
        return np.asarray(self.covariance.by_sample(residuals) / np.array(traces)[:, None])

    def hessian(self) -> Callable[[Reals], Reals]:
        solver, trace = self._solver, self._trace
        return lambda rows: solver(rows) / trace

    def nuisance(self) -> Nuisance:
        share, scale = self._solver.eta, self.covariance.scale
        total = share / scale + 1 - share
        fixed = self._unpenalised.original() @ self._fixed
        fixed[0] += self._mean
        df = len(self._rows) + 1
        loglik = -(self._deviance() + self._size * math.log(2 * math.pi)) / 2
        eta, dual_scale = share / scale / total, share / scale * self._trace
        return Nuisance(fixed, loglik, df, eta, self._square / self._size * total, share, dual_scale)

    def deviance(self, n_features: int) -> float:
        """Of the last fit, for tests. With so many free coefficients, chance takes more from it than their number."""
        dropped = len(self._rows) + np.arange(n_features) + 1.5
        excess = np.sum(dropped / np.maximum(self._size - dropped, 1)) * SIGNIFICANT_SQUARE
        return self._deviance() + float(excess)

    def deviance_of(self, gain: Any, best_gain: float, n_features: int) -> Any:
        """What the deviance rises by at this η, if the loss's fall from no features is `gain` / 2 and not the best."""
        rise = (best_gain - gain) * self._trace
        return max(self._size - len(self._rows) - n_features - 0.5, 1) * np.log1p(np.maximum(rise / self._square, 0))

    def _move(self, eta: float) -> GaussianLoss:
        self._solver = _Solver(self.covariance, eta, self._rows)
        self._logdet_slope = 0.0 if self._curves is None else float(self._curves[0](logit(eta)))
        # V = I + η(K − I), so n = tr V⁻¹ + η d(log det V)/dη.
        self._trace = self._size - self._logdet_slope / (1 - eta)
        return self

    def _fit(self, target: Doubles) -> float:
        """Keeps the best unpenalised coefficients, and returns the deviance."""
        self._fixed = self._solver.coefficients(target[None])[0]
        solved = np.asarray(self._solver(target[None])[0], np.float64)
        self._residuals = FitResiduals(target - self._fixed @ self._rows, solved, self._solver.eta)
        self._square = max(float(target @ solved), 1e-300)
        return self._deviance()

    def _deviance(self) -> float:
        return self._solver.logdet + self._size * (math.log(self._square / self._size) + 1)

    def _newton_step(self) -> float:
        assert self._curves is not None
        eta, square, size = self._solver.eta, self._square, self._size
        first, second = self.covariance.derivatives(self._residuals, self._solver)
        slope = self._logdet_slope + size * first / square
        curvature = float(self._curves[1](logit(eta))) + size * (second / square - (first / square) ** 2)
        return -slope / max(curvature, abs(slope) / LONGEST_STEP, 1e-300)
