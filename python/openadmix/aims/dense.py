"""Any dense matrix, as sparse K-means needs to see it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from openadmix.aims.features import Products
from openadmix.arrays import Doubles, Indices, Labels

Matrix = NDArray[np.floating[Any]]


class DenseFeatures:
    """Holds one centred copy, with 0 for NaN. The scale of each feature is applied to the results."""

    def __init__(self, matrix: Matrix, mean: Doubles | None = None, inverse_sd: Doubles | None = None) -> None:
        self.n_samples, self.n_features = matrix.shape
        totals = matrix.sum(axis=0, dtype=np.float64)
        self._observed = ~np.isnan(matrix) if np.isnan(totals).any() else None
        calls = self.n_samples if self._observed is None else self._observed.sum(axis=0)
        if self._observed is not None:
            totals = matrix.sum(axis=0, dtype=np.float64, where=self._observed)
        self.mean: Doubles = totals / np.maximum(calls, 1) if mean is None else mean
        self._centred = matrix - self.mean.astype(matrix.dtype)
        if self._observed is not None:
            np.copyto(self._centred, 0, where=~self._observed)
        squares = np.einsum("ij,ij->j", self._centred, self._centred).astype(np.float64)
        if inverse_sd is None:
            # What is left of a constant feature is rounding error.
            varies = squares > calls * (4 * np.finfo(matrix.dtype).eps * self.mean) ** 2
            inverse_sd = np.sqrt(np.divide(calls - 1, squares, out=np.zeros_like(squares), where=varies))
        self.inverse_sd = inverse_sd
        self.total = float(squares @ inverse_sd**2)
        self._picked = np.arange(self.n_features), self._centred, self._observed
        self._labels: Labels | None = None
        self._sums = self._calls = np.zeros((0, 0))

    def scores(self, labels: Labels, k: int) -> Doubles:
        if self._labels is None or self._sums.shape[1] != k or (labels != self._labels).mean() > 0.2:
            self._sums, self._calls = self._totals(np.eye(k)[labels], slice(None))
        else:
            moved = np.flatnonzero(labels != self._labels)
            sums, calls = self._totals(np.eye(k)[labels[moved]] - np.eye(k)[self._labels[moved]], moved)
            self._sums, self._calls = self._sums + sums, self._calls + calls
        self._labels = labels
        return np.asarray((self._sums**2 / np.maximum(self._calls, 1)).sum(axis=1))

    def _totals(self, members: Doubles, rows: Indices | slice) -> tuple[Doubles, Doubles]:
        weights = members.T.astype(self._centred.dtype)
        sums = (weights @ self._centred[rows]).T * self.inverse_sd[:, None]
        calls = members.sum(axis=0) if self._observed is None else (weights @ self._observed[rows]).T
        return sums, np.broadcast_to(calls, sums.shape).astype(np.float64)

    def totals(self, features: Indices) -> tuple[Doubles, Doubles]:
        return self._sums[features], self._calls[features]

    def distances(self, features: Indices, centres: Doubles) -> Doubles:
        # The selection soon settles, and then its columns are picked out only once.
        if not np.array_equal(features, self._picked[0]):
            observed = None if self._observed is None else self._observed.take(features, axis=1)
            self._picked = features, self._centred.take(features, axis=1), observed
        _, values, observed = self._picked
        squares = (centres**2).sum(axis=0) if observed is None else observed @ (centres**2).astype(values.dtype)
        return np.asarray(
            values @ (-2 * centres * self.inverse_sd[features, None]).astype(values.dtype) + squares, np.float64
        )

    def row(self, sample: int) -> Doubles:
        return np.asarray(self._centred[sample] * self.inverse_sd)

    def squared_norms(self) -> Doubles:
        return np.asarray(np.einsum("ij,ij,j->i", self._centred, self._centred, self.inverse_sd**2))

    def part(self, samples: Indices, features: Indices) -> Products:
        matrix, scale = self._centred, self.inverse_sd[features, None]
        matrix = matrix if len(samples) == self.n_samples else matrix[samples]
        matrix = matrix if len(features) == self.n_features else matrix.take(features, axis=1)
        return Products(
            lambda operand: (operand.T.astype(matrix.dtype) @ matrix).T * scale,
            lambda operand: (matrix @ (operand * scale).astype(matrix.dtype)).astype(np.float64),
        )
