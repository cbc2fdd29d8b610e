"""A quantitative trait, with or without a random effect: the loss r'V⁻¹r / (2 tr V⁻¹)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from openadmix.arrays import Doubles, Indices
from openadmix.association.blas import Reals, times
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.lasso.loss import Nuisance, Unpenalised
from openadmix.association.mixed.covariance import LEAST_ETA, Covariance
from openadmix.errors import InputError

Eta = Literal["estimate", "null"] | float

GRID = 13
# In the log-odds of η. After a Newton step below SETTLED, what is left is about its square.
LONGEST_STEP, SETTLED, NEGLIGIBLE = 0.5, 3e-3, 1e-5
MAX_STEPS = 40


@dataclass(frozen=True, eq=False)
class Trait:
    values: Doubles
    covariates: Doubles
    kinship: Kinship | None
    eta: Eta

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def strata(self) -> Indices:
        return np.zeros(self.size, np.int64)

    def loss(self, samples: Indices | None = None) -> GaussianLoss:
        if samples is None:
            return GaussianLoss(self.values, self.covariates, Covariance(self.kinship), self.eta)
        covariance = Covariance(None if self.kinship is None else self.kinship.take(samples))
        return GaussianLoss(self.values[samples], self.covariates[samples], covariance, self.eta)

    def error(self, train: Indices, test: Indices, nuisance: Nuisance, slope: Doubles, fitted: Doubles) -> float:
        predicted = fitted + nuisance.fixed[0] + self.covariates[test] @ nuisance.fixed[1:]
        if self.kinship is not None:
            dual = np.zeros(self.size)
            dual[train] = nuisance.dual_scale * slope
            predicted += (self.kinship @ dual)[test]
        return float(np.mean((self.values[test] - predicted) ** 2))


class _Solver:
    """Generalised least squares on the unpenalised rows, at one η."""

    def __init__(self, covariance: Covariance, eta: float, rows: Doubles) -> None:
        self.eta, (self.logdet, self._solve) = eta, covariance.rotated.factor(eta)
        self._weighted = self._solve(rows)
        self._inverse = np.linalg.inv(times(self._weighted, rows.T))

    def coefficients(self, rows: Reals) -> Reals:
        return np.asarray(times(rows, self._weighted.T) @ self._inverse, rows.dtype)

    def __call__(self, rows: Reals) -> Reals:
        """V⁻¹ times the residuals."""
        return self._solve(rows) - times(self.coefficients(rows), self._weighted).astype(rows.dtype, copy=False)


class GaussianLoss:
    reach = math.inf

    def __init__(self, values: Doubles, covariates: Doubles, covariance: Covariance, eta: Eta) -> None:
        self.covariance, self._size, self._mean = covariance, len(values), float(values.mean())
        self._unpenalised = Unpenalised(covariates)
        rotated = self.rotate(np.vstack([values - self._mean, self._unpenalised.rows])).astype(np.float64, order="C")
        self._values, self._rows = rotated[0], rotated[1:]
        held = None if isinstance(eta, str) else eta * covariance.scale / (eta * covariance.scale + 1 - eta)
        if held is not None and held > covariance.most_eta and covariance.least_eigenvalue < 0:
            raise InputError(f"With η = {eta:g} the covariance is not positive definite. Choose a smaller η.")
        curve = None if held == 0 else covariance.logdet_curve(held)
        self._curves = None if curve is None else (curve.deriv(), curve.deriv(2))
        self._bounds = logit([LEAST_ETA, covariance.most_eta])
        self._estimating = held is None
        # The deviance may have several minima in η, so the first search covers its range.
        etas = expit(np.linspace(self._bounds[0], self._bounds[1], GRID)) if held is None else [held]
        self._move(min(etas, key=lambda eta: self._move(eta)._deviance(self._values)))
        self.slope(np.zeros(self._size))
        if not self._square > 1e-10 * (self._values @ self._values) > 0:
            raise InputError("The phenotype does not vary, beyond what the covariates explain.")
        self._estimating = eta == "estimate"

    def rotate(self, rows: Reals, *, back: bool = False) -> Reals:
        return self.covariance.rotated.rotate(rows, back=back)

    def slope(self, fitted: Doubles) -> Doubles:
        target = self._values - fitted
        self._deviance(target)
        for _ in range(MAX_STEPS if self._estimating else 0):
            odds = logit(self._solver.eta)
            step = min(max(odds + self._newton_step(target), self._bounds[0]), self._bounds[1]) - odds
            if abs(step) > NEGLIGIBLE:
                self._move(float(expit(odds + step)))._deviance(target)
            if abs(step) < SETTLED:
                break
        return self._weighted / self._trace

    def hessian(self) -> Callable[[Reals], Reals]:
        solver, trace = self._solver, self._trace
        return lambda rows: solver(rows) / trace

    def nuisance(self) -> Nuisance:
        share, scale, variance = self._solver.eta, self.covariance.scale, self._square / self._size
        total = share / scale + 1 - share
        loglik = -(self._size * (math.log(2 * math.pi * variance) + 1) + self._solver.logdet) / 2
        fixed = self._unpenalised.original() @ self._fixed
        fixed[0] += self._mean
        df = len(self._rows) + 1
        eta, dual_scale = share / scale / total, share / scale * self._trace
        return Nuisance(fixed, loglik, df, eta, variance * total, share, dual_scale)

    def _move(self, eta: float) -> GaussianLoss:
        self._solver = _Solver(self.covariance, eta, self._rows)
        self._logdet_slope = 0.0 if self._curves is None else float(self._curves[0](logit(eta)))
        # V = I + η(K − I), so n = tr V⁻¹ + η d(log det V)/dη.
        self._trace = self._size - self._logdet_slope / (1 - eta)
        return self

    def _deviance(self, target: Doubles) -> float:
        """With σ² and the unpenalised coefficients at their best, which it keeps."""
        self._fixed = self._solver.coefficients(target[None])[0]
        self._weighted: Doubles = np.asarray(self._solver(target[None])[0], np.float64)
        self._square = max(float(target @ self._weighted), 1e-300)
        return self._solver.logdet + self._size * math.log(self._square)

    def _newton_step(self, target: Doubles) -> float:
        assert self._curves is not None
        eta = self._solver.eta
        # The derivative of V by the log-odds, times V⁻¹r.
        pushed = (1 - eta) * (target - self._fixed @ self._rows - self._weighted)
        fall = float(pushed @ self._weighted) / self._square
        bend = 2 * float(pushed @ self._solver(pushed[None])[0]) / self._square - fall * (fall + 1 - 2 * eta)
        slope = self._logdet_slope - self._size * fall
        curvature = float(self._curves[1](logit(eta))) + self._size * bend
        return -slope / max(curvature, abs(slope) / LONGEST_STEP, 1e-300)
