"""Large dense products, all through SciPy's BLAS: NumPy bundles another, whose idle threads would spin against it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_blas_funcs

Reals = NDArray[np.floating[Any]]

# With more samples than this, kinships and columns are kept in float32.
DOUBLE_SAMPLES = 500
# Of a square matrix, so that what is turned or copied stays in the cache.
CHUNK_ROWS = 256


def precision(n_samples: int) -> type[np.floating[Any]]:
    return np.float64 if n_samples <= DOUBLE_SAMPLES else np.float32


def _by_columns(matrix: Reals) -> tuple[Reals, bool]:
    """What BLAS can read without a copy, and whether it must be transposed."""
    return (matrix, False) if matrix.flags.f_contiguous else (matrix.T, True)


def times(a: Reals, b: Reals) -> Reals:
    """a @ b for a matrix and a matrix or vector, in the precision of the larger."""
    if not (a.size and b.size):
        return np.asarray(a @ b)
    kind = (a if a.size >= b.size else b).dtype
    a, b = a.astype(kind, copy=False), b.astype(kind, copy=False)
    if b.ndim == 1:
        matrix, turned = _by_columns(a)
        return np.asarray(get_blas_funcs("gemv", dtype=kind)(1, matrix, b, trans=turned))
    (left, turn_left), (right, turn_right) = _by_columns(b.T), _by_columns(a.T)
    return np.asarray(get_blas_funcs("gemm", dtype=kind)(1, left, right, trans_a=turn_left, trans_b=turn_right)).T


def mirror(matrix: Reals) -> Reals:
    """Copies the upper triangle to the lower, in place."""
    for start in range(0, len(matrix), CHUNK_ROWS):
        own = slice(start, start + CHUNK_ROWS)
        matrix[own, own] = np.triu(matrix[own, own]) + np.triu(matrix[own, own], 1).T
        matrix[own.stop :, own] = matrix[own, own.stop :].T
    return matrix
