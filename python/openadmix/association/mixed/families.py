"""A kinship of sparse family blocks and a few factors, rotated so that the blocks are diagonal."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from openadmix import machine
from openadmix.arrays import Doubles
from openadmix.association.kinship.pedigree import families_of
from openadmix.compute.blas import Reals, times


class Families:
    def __init__(self, sparse: Any, factors: Doubles) -> None:
        size = len(factors)
        self._eigenvalues, self._rotation = _block_eigenvectors(
            scipy.sparse.csr_array((size, size) if sparse is None else sparse)
        )
        self._least = float(self._eigenvalues.min())
        # Leaving out distant relatives makes a family's block indefinite.
        self._eigenvalues = np.maximum(self._eigenvalues, 0)
        self._factors = np.ascontiguousarray(self.rotate(factors.T))

    def rotate(self, rows: Reals, *, back: bool = False) -> Reals:
        rotation = (self._rotation if back else self._rotation.T).astype(rows.dtype, copy=False)
        return np.asarray(rotation @ rows.T).T

    def factor(self, eta: float) -> tuple[float, Callable[[Reals], Reals]]:
        """By Woodbury's identity."""
        inverse = 1 / (eta * self._eigenvalues + 1 - eta)
        scaled = self._factors * inverse
        core = np.eye(len(scaled)) / eta + times(scaled, self._factors.T)
        logdet = np.linalg.slogdet(eta * core)[1] - np.log(inverse).sum()
        inverse_core = np.linalg.inv(core)

        def solve(rows: Reals) -> Reals:
            own = scaled.astype(rows.dtype, copy=False)
            correction = times(times(rows, own.T) @ inverse_core, own)
            return np.asarray(rows * inverse.astype(rows.dtype, copy=False) - correction)

        return float(logdet), solve

    def least_eigenvalue(self, low: float, high: float) -> float:
        return self._least


def _block_eigenvectors(matrix: Any) -> tuple[Doubles, Any]:
    """Families of one size are decomposed together."""
    size = matrix.shape[0]
    family = families_of(matrix)
    sizes = np.bincount(family)[family]
    machine.require_memory(
        60 * int(sizes.sum()), f"A family of {sizes.max():,} relatives", "Use fewer relatives, or a dense kinship."
    )
    order, eigenvalues = np.lexsort((family, sizes)), np.empty(size)
    rows, columns, values = [], [], []
    for count in np.unique(sizes):
        members = order[sizes[order] == count].reshape(-1, count)
        entries = matrix[members.ravel()][:, members.ravel()].tocoo()
        blocks = np.zeros((len(members), count, count))
        blocks[entries.row // count, entries.row % count, entries.col % count] = entries.data
        eigenvalues[members], vectors = np.linalg.eigh(blocks)
        rows.append(np.repeat(members, count))
        columns.append(np.tile(members, count).ravel())
        values.append(vectors.ravel())
    places = np.concatenate(rows), np.concatenate(columns)
    return eigenvalues, scipy.sparse.csr_array((np.concatenate(values), places), (size, size))
