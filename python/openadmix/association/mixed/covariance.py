"""V = ηK + (1 − η)I for any η: solving with it, its determinant, and the trace of its inverse."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.linalg import eigh
from scipy.special import expit, logit

from openadmix import machine
from openadmix.arrays import Doubles
from openadmix.association.kinship.matrix import FAR_FROM_DEFINITE, IndefiniteError, Kinship
from openadmix.association.mixed.banded import Banded
from openadmix.association.mixed.families import Families
from openadmix.compute.blas import Reals, precision, times

# The limits that the R package ggmix has.
LEAST_ETA, MOST_ETA = 0.01, 0.99
# An eigenvalue above this is taken as a rounded 0.
ROUNDING = -1e-3
# Above this a kinship is reduced to a band, which costs less than its eigenvectors.
SPECTRAL_SAMPLES = 2000
# Of the polynomials in η: over its whole range, and within the last number of a known one in log-odds.
WIDE_DEGREE, NARROW_DEGREE, NARROW = 31, 4, 0.05


class Rotated(Protocol):
    """K in coordinates where V is quick to factor. Vectors are rows."""

    def rotate(self, rows: Reals, *, back: bool = False) -> Reals: ...

    def factor(self, eta: float) -> tuple[float, Callable[[Reals], Reals]]:
        """log det V, and a function that multiplies by V⁻¹ in the precision of its argument."""

    def least_eigenvalue(self, low: float, high: float) -> float:
        """Of K as it was given. It need be right only between these two."""


class Independent:
    """No random effect."""

    def rotate(self, rows: Reals, *, back: bool = False) -> Reals:
        return rows

    def factor(self, eta: float) -> tuple[float, Callable[[Reals], Reals]]:
        return 0.0, lambda rows: rows

    def least_eigenvalue(self, low: float, high: float) -> float:
        return 0.0


class Spectral:
    """The eigendecomposition, which for few samples costs less than the work that it saves."""

    def __init__(self, matrix: Reals) -> None:
        eigenvalues, self._vectors = eigh(matrix.T, overwrite_a=True, check_finite=False, driver="evd")
        self._least, self._eigenvalues = float(eigenvalues[0]), np.maximum(eigenvalues, 0, dtype=np.float64)

    def rotate(self, rows: Reals, *, back: bool = False) -> Reals:
        return times(rows.astype(self._vectors.dtype, copy=False), self._vectors.T if back else self._vectors)

    def factor(self, eta: float) -> tuple[float, Callable[[Reals], Reals]]:
        variances = eta * self._eigenvalues + 1 - eta
        return float(np.log(variances).sum()), lambda rows: rows / variances.astype(rows.dtype, copy=False)

    def least_eigenvalue(self, low: float, high: float) -> float:
        return self._least


class FitResiduals(NamedTuple):
    """Of a fit, in a covariance's coordinates."""

    values: Doubles
    solved: Doubles
    """V⁻¹ times those."""
    eta: float


class Covariance(ABC):
    """Samples are multiplied by the roots of their weights, and K is divided by its mean diagonal, `scale`.

    So η is a share of variance whatever the scale of the user's K. Vectors are rows of `width` coordinates.
    """

    scale: float
    width: int
    most_eta: float
    least_eigenvalue = 0.0
    is_clipped = False
    is_growing = False
    """Whether what was factored is out of date once more rows are rotated."""

    @abstractmethod
    def rotate(self, rows: Reals) -> Reals:
        """From samples into its coordinates."""

    @abstractmethod
    def factor(self, eta: float) -> tuple[float, Callable[[Reals], Reals]]:
        """log det V, and a function that multiplies by V⁻¹ in the precision of its argument."""

    @abstractmethod
    def logdet(self, eta: float) -> float: ...

    @abstractmethod
    def derivatives(self, residuals: FitResiduals, solve: Callable[[Reals], Reals]) -> tuple[float, float]:
        """The first two of r'V⁻¹r, by the log-odds of η."""

    @abstractmethod
    def by_sample(self, residuals: Sequence[FitResiduals]) -> Doubles:
        """V⁻¹r of each, for the samples."""

    def logdet_curve(self, eta: float | None) -> Chebyshev:
        """log det V by the log-odds of η, near `eta` or else over its whole range. Its slope gives the trace."""
        domain = logit([LEAST_ETA, self.most_eta]) if eta is None else logit(eta) + np.array([-NARROW, NARROW])

        def logdets(odds: Reals) -> Any:
            return np.array([self.logdet(value) for value in expit(odds)])

        return Chebyshev.interpolate(logdets, WIDE_DEGREE if eta is None else NARROW_DEGREE, domain)


class Formed(Covariance):
    """For a kinship that is held in memory, or none."""

    def __init__(self, kinship: Kinship | None, roots: Doubles) -> None:
        self._roots, self.width = roots, len(roots)
        kinship = None if kinship is None else kinship.scaled(roots)
        self.scale = 1.0 if kinship is None else kinship.mean_diagonal
        self._rotated: Rotated = (
            Independent() if kinship is None else _rotated(kinship, self.scale, roots / np.linalg.norm(roots))
        )
        least = self._rotated.least_eigenvalue(FAR_FROM_DEFINITE, ROUNDING)
        self.least_eigenvalue = least if least < ROUNDING else 0.0
        if least == -np.inf or (least < FAR_FROM_DEFINITE and not isinstance(self._rotated, Families)):
            raise IndefiniteError
        self.is_clipped = not isinstance(self._rotated, Banded)
        self.most_eta = MOST_ETA / (1 - (0 if self.is_clipped else self.least_eigenvalue))

    def rotate(self, rows: Reals) -> Reals:
        return self._rotated.rotate(rows * self._roots.astype(rows.dtype))

    def factor(self, eta: float) -> tuple[float, Callable[[Reals], Reals]]:
        return self._rotated.factor(eta)

    def logdet(self, eta: float) -> float:
        return self.factor(eta)[0]

    def derivatives(self, residuals: FitResiduals, solve: Callable[[Reals], Reals]) -> tuple[float, float]:
        # The derivative of V, times V⁻¹r.
        pushed = (1 - residuals.eta) * (residuals.values - residuals.solved)
        first = -float(pushed @ residuals.solved)
        return first, 2 * float(pushed @ solve(pushed[None])[0]) + first * (1 - 2 * residuals.eta)

    def by_sample(self, residuals: Sequence[FitResiduals]) -> Doubles:
        back = self._rotated.rotate(np.array([part.solved for part in residuals]), back=True)
        return np.ascontiguousarray(back * self._roots, np.float64)


def _rotated(kinship: Kinship, scale: float, mean: Doubles) -> Rotated:
    size = len(kinship)
    # The intercept absorbs the direction of the mean. A centred K has no variance there, which would reward η → 1
    # for nothing, so that direction is given the mean variance. No coefficient or prediction depends on it.
    along_mean = mean @ (kinship @ mean) / scale
    lift = mean * np.sqrt(1 - along_mean if along_mean < 0.5 else 0.0)
    if kinship.dense is None:
        factors = np.zeros((size, 0)) if kinship.factors is None else kinship.factors / np.sqrt(scale)
        sparse = None if kinship.sparse is None else kinship.sparse / scale
        return Families(sparse, np.column_stack([factors, lift]))
    machine.require_memory(16 * size * size, f"A dense kinship of {size:,} samples", "Use one of low rank.")
    matrix = kinship.to_numpy(precision(size))
    matrix /= scale
    matrix += np.outer(*[lift.astype(matrix.dtype)] * 2)
    return Spectral(matrix) if size <= SPECTRAL_SAMPLES else Banded(matrix)
