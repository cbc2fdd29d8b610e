"""What the path asks of a loss. Each one fits its own unpenalised terms, so the path sees only the selected part."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from openadmix.arrays import Doubles, Indices
from openadmix.association.blas import Reals

# Proportions with six decimals add up to 1 within this, beside their spread.
COLLINEAR = 1e-4


class Nuisance(NamedTuple):
    """All of a fit but its penalised coefficients."""

    fixed: Doubles
    """The intercept where the features are at their means, and then the covariates' coefficients."""
    loglik: float
    df: int
    eta: float = 0.0
    """With `sigma2`, for the kinship as it was given."""
    sigma2: float = np.nan
    heritability: float = 0.0
    dual_scale: float = 0.0
    """The random effect is this times the kinship times the loss's slope."""


class Loss(Protocol):
    reach: float
    """How far a fitted value may move before the quadratic model is not to be trusted."""

    def rotate(self, rows: Reals, *, back: bool = False) -> Reals:
        """Into the coordinates of the two methods below, or back to the samples'."""

    def slope(self, fitted: Doubles) -> Doubles:
        """Refits the nuisance to this penalised part, and says how fast the loss falls along each of its entries."""

    def hessian(self) -> Callable[[Reals], Reals]:
        """Multiplies rows by the curvature as it is now."""

    def nuisance(self) -> Nuisance: ...


class Outcome(Protocol):
    @property
    def size(self) -> int:
        """How many observations it is worth: samples, or else events."""

    @property
    def strata(self) -> Indices:
        """For each sample. Folds share each stratum evenly."""

    def loss(self, samples: Indices | None = None) -> Loss: ...

    def error(self, train: Indices, test: Indices, nuisance: Nuisance, slope: Doubles, fitted: Doubles) -> float:
        """The mean over held-out samples, whose penalised part is `fitted`."""


class Unpenalised:
    """An intercept, and those covariates that add something to the ones before them, standardised."""

    def __init__(self, covariates: Doubles) -> None:
        self._mean, self._sd = covariates.mean(axis=0), covariates.std(axis=0)
        basis, self.kept = np.zeros((0, len(covariates))), np.zeros(covariates.shape[1], bool)
        for column in np.flatnonzero(self._sd > 1e-10 * np.abs(self._mean)):
            values = (covariates[:, column] - self._mean[column]) / self._sd[column]
            if (spread := (rest := values - basis.T @ (basis @ values)).std()) > COLLINEAR:
                basis, self.kept[column] = np.vstack([basis, rest / (spread * np.sqrt(len(rest)))]), True
        standardised = (covariates[:, self.kept] - self._mean[self.kept]) / self._sd[self.kept]
        self.rows = np.vstack([np.ones(len(covariates)), standardised.T])

    def original(self) -> Doubles:
        """The matrix that turns coefficients of `rows` into the intercept and those of all the covariates."""
        matrix, kept = np.zeros((len(self.kept) + 1, len(self.rows))), np.flatnonzero(self.kept)
        matrix[0] = [1, *(-self._mean[kept] / self._sd[kept])]
        matrix[kept + 1, np.arange(1, len(self.rows))] = 1 / self._sd[kept]
        return matrix
