"""The columns that a regression selects among: packed genotypes, or any dense matrix."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from openadmix import runtime
from openadmix.arrays import Doubles, Indices, floats
from openadmix.association.features import Features, shape_of
from openadmix.compute.blas import Reals, times
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.engine import Engine
from openadmix.compute.moments import Moments
from openadmix.io.genotypes import Genotypes

CHUNK_VALUES = 1 << 17


class Design(ABC):
    """Columns are centred and multiplied by `scale`, with a missing value at 0."""

    def __init__(self, features: Features, mean: Doubles, squares: Doubles, standardize: bool) -> None:
        self.features, self.mean, self.standardize = features, mean, standardize
        self.n_samples, self.n_features = shape_of(features)
        varies = squares > 1e-20 * self.n_samples * mean**2
        self.inverse_sd = np.sqrt(np.divide(self.n_samples, squares, out=np.zeros_like(mean), where=varies))
        self.scale = self.inverse_sd if standardize else varies.astype(np.float64)
        """0 for a column that does not vary."""

    @abstractmethod
    def columns(self, which: Indices, kind: type[np.floating[Any]]) -> Reals:
        """A row for each."""

    @abstractmethod
    def slopes(self, by_sample: Reals) -> Reals:
        """For each row of `by_sample`, its product with every column."""

    @abstractmethod
    def combine(self, weights: Reals) -> Reals:
        """For each row of `weights`, that mixture of the columns."""


class PackedDesign(Design):
    def __init__(self, engine: Engine, standardize: bool) -> None:
        self.engine, self.moments = engine, Moments.of(engine)
        super().__init__(engine.genotypes, self.moments.mean, self.moments.squares, standardize)
        self.coding = self.moments.coding(self.scale)

    def columns(self, which: Indices, kind: type[np.floating[Any]]) -> Reals:
        packed = self.engine.genotypes.packed.select_snps(which)
        return packed.decode(runtime.workers(), self.coding[which]).astype(kind, copy=False)

    def slopes(self, by_sample: Reals) -> Reals:
        return self.engine.product(self.coding, floats(by_sample.T), by_snp=True).T

    def combine(self, weights: Reals) -> Reals:
        return self.engine.product(self.coding, floats(weights.T), by_snp=False).T


class DenseDesign(Design):
    def __init__(self, matrix: NDArray[Any], standardize: bool) -> None:
        self._matrix, mean = matrix, matrix.mean(axis=0, dtype=np.float64)
        if gaps := np.isnan(mean).any():
            mean = np.nansum(matrix, axis=0, dtype=np.float64) / np.maximum((matrix == matrix).sum(axis=0), 1)
        # Products with all columns only screen them, for which float32 is enough.
        self._centred, squares = np.empty(matrix.shape, np.float32), np.zeros_like(mean)
        step = max(1, CHUNK_VALUES // matrix.shape[1])
        for start in range(0, len(matrix), step):
            rows = matrix[start : start + step] - mean
            self._centred[start : start + step] = rows = np.nan_to_num(rows, copy=False) if gaps else rows
            squares += np.einsum("ij,ij->j", rows, rows)
        self._gaps = gaps
        super().__init__(matrix, mean, squares, standardize)

    def columns(self, which: Indices, kind: type[np.floating[Any]]) -> Reals:
        if kind is np.float32:
            return floats(floats(self._centred.take(which, axis=1).T) * floats(self.scale[which, None]))
        rows: Doubles = (
            np.ascontiguousarray((self._matrix.take(which, axis=1) - self.mean[which]).T) * self.scale[which, None]
        )
        return np.nan_to_num(rows, copy=False) if self._gaps else rows

    def slopes(self, by_sample: Reals) -> Reals:
        return times(floats(by_sample), self._centred) * floats(self.scale)

    def combine(self, weights: Reals) -> Reals:
        return times(floats(weights * self.scale), self._centred.T)


def design_of(features: Features, standardize: bool = True) -> Design:
    if isinstance(features, Genotypes):
        return PackedDesign(CpuEngine(features), standardize)
    return DenseDesign(features, standardize)
