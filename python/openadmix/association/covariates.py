"""The terms that are always in a model."""

import numpy as np
from scipy.linalg import solve_triangular

from openadmix.arrays import Doubles
from openadmix.compute.blas import times

# A column is a mixture of the earlier ones if it has less than this share of its spread left over.
COLLINEAR = 1e-4
# Or if it has less than the first share left, and that is within so many times what rounding would leave.
NEARLY_COLLINEAR, ROUNDING_MARGIN = 0.1, 2.0
MOST_DECIMALS = 6


class Unpenalised:
    """An intercept, and those covariates that add something to the ones before them, standardised."""

    def __init__(self, covariates: Doubles) -> None:
        self._mean, self._sd = covariates.mean(axis=0), covariates.std(axis=0)
        varying = np.flatnonzero(self._sd > 1e-10 * np.abs(self._mean))
        rows = ((covariates[:, varying] - self._mean[varying]) / self._sd[varying]).T
        chosen = _independent(rows, covariates[:, varying], self._sd[varying])
        self.kept = np.isin(np.arange(covariates.shape[1]), varying[chosen])
        self.rows = np.vstack([np.ones(len(covariates)), rows[chosen]])

    def original(self) -> Doubles:
        """The matrix that turns coefficients of `rows` into the intercept and those of all the covariates."""
        matrix, kept = np.zeros((len(self.kept) + 1, len(self.rows))), np.flatnonzero(self.kept)
        matrix[0] = [1, *(-self._mean[kept] / self._sd[kept])]
        matrix[kept + 1, np.arange(1, len(self.rows))] = 1 / self._sd[kept]
        return matrix


def orthonormal(rows: Doubles) -> Doubles:
    """Rows of length 1 at right angles, with the same span."""
    for _ in range(2):
        values, rotation = np.linalg.eigh(times(rows, rows.T))
        real = values > 1e-14 * values[-1]
        rows = np.asarray(times((rotation[:, real] / np.sqrt(values[real])).T.copy(), rows), np.float64)
    return rows


def _independent(rows: Doubles, columns: Doubles, sds: Doubles) -> list[int]:
    """By a Cholesky factor of the correlations, which grows by each column that is kept."""
    correlations, lower = times(rows, rows.T) / rows.shape[1], np.zeros((len(rows),) * 2)
    kept: list[int] = []
    for column in range(len(rows)):
        own = lower[: len(kept), : len(kept)]
        along = solve_triangular(own, correlations[kept, column], lower=True) if kept else np.zeros(0)
        left, least = np.sqrt(max(1 - along @ along, 0)), COLLINEAR
        if left < NEARLY_COLLINEAR:
            # Proportions add up to 1 only as far as their decimals go.
            mixture, involved = np.append(solve_triangular(own.T, along), 1), [*kept, column]
            noise = [_rounding_error(columns[:, other]) / sds[other] for other in involved]
            least = max(least, ROUNDING_MARGIN * float(np.linalg.norm(mixture * noise)))
        if left > least:
            lower[len(kept), : len(kept) + 1] = *along, left
            kept.append(column)
    return kept


def _rounding_error(values: Doubles) -> float:
    """Its standard deviation. Whole numbers are taken as exact."""
    for decimals in range(MOST_DECIMALS + 1):
        if np.abs(values - values.round(decimals)).max() < 1e-3 * 10.0**-decimals:
            return float(10.0**-decimals / np.sqrt(12)) if decimals else 0.0
    return 0.0
