"""A dense kinship, rotated into a band.

That is the first and quick stage of an eigendecomposition, all in matrix products. A band is then cheap to
factor anew for each η, and only the columns that a fit needs are ever rotated.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs, lapack

from openadmix import runtime
from openadmix.arrays import Doubles
from openadmix.compute.blas import Reals, times

# The matrix is copied into a smaller one once this share of it is finished.
FINISHED_SHARE = 0.08
BISECTIONS = 12


class Banded:
    def __init__(self, matrix: Reals) -> None:
        """`matrix` is symmetric, and is used up."""
        size, kind = len(matrix), matrix.dtype
        self._width = width = min(size - 1, 64 if size < 6000 else 128)
        symm, syr2k = get_blas_funcs(("symm", "syr2k"), dtype=kind)
        geqrt, self._apply = get_lapack_funcs(("geqrt", "gemqrt"), dtype=kind)
        self._reflectors = np.zeros((size - width, size - width), kind, "F")
        self._blocks = np.zeros((min(width, size - width), size - width), kind, "F")
        strips = np.zeros((2 * width, size))
        rest, first = matrix if matrix.flags.f_contiguous else matrix.T, 0
        del matrix
        for start in range(0, size - width, width):
            runtime.status(f"Preparing the kinship: sample {start + 1:,} of {size:,}")
            if start - first > FINISHED_SHARE * len(rest):
                rest, first = np.array(rest[start - first :, start - first :], order="F"), start
            own, count = slice(start - first, start - first + width), min(width, size - start - width)
            panel, block, _ = geqrt(count, rest[own.stop :, own])
            strips[:width, start : start + width] = rest[own, own]
            strips[width : width + count, start : start + width] = np.triu(panel[:count])
            vectors = np.zeros((len(rest), count), kind, "F")
            vectors[own.stop :] = panel[:, :count]
            vectors[own.stop : own.stop + count] = np.tril(panel[:count, :count], -1) + np.eye(count)
            self._reflectors[start:, start : start + count] = vectors[own.stop :]
            self._blocks[:count, start : start + count] = block = np.triu(block)
            image = times(symm(1, rest, vectors, lower=True), block)
            image -= times(vectors, times(block.T, times(vectors.T, image)) / 2)
            rest = syr2k(-1, vectors, image, 1, rest, lower=True, overwrite_c=True)
        last = size - (size - 1) % width - 1
        strips[: size - last, last:] = rest[last - first :, last - first :]
        rows = np.arange(width + 1)[:, None] + np.arange(size) % width
        self._band = np.asfortranarray(np.take_along_axis(strips, rows, axis=0))

    def rotate(self, rows: Reals, *, back: bool = False) -> Reals:
        rows = np.array(rows, self._reflectors.dtype, order="F")
        tail = rows[:, self._width :]
        tail[:] = self._apply(self._reflectors, self._blocks, tail, b"R", b"T" if back else b"N", overwrite_c=True)[0]
        return rows

    def factor(self, eta: float) -> tuple[float, Callable[[Reals], Reals]]:
        lower = self._cholesky(eta, 1 - eta)
        assert lower is not None, "η is kept where V is positive definite"
        return 2 * float(np.log(lower[0]).sum()), _BandSolver(lower)

    def least_eigenvalue(self, low: float, high: float) -> float:
        if self._cholesky(1, -high) is not None:
            return 0.0
        if self._cholesky(1, -low) is None:
            return -np.inf
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            low, high = (low, middle) if self._cholesky(1, -middle) is None else (middle, high)
        return low

    def _cholesky(self, weight: float, ridge: float) -> Doubles | None:
        band = weight * self._band
        band[0] += ridge
        lower, failed = lapack.dpbtrf(band, lower=True, overwrite_ab=True)
        return None if failed else lower


class _BandSolver:
    def __init__(self, lower: Doubles) -> None:
        self._lower = lower

    def __call__(self, rows: Reals) -> Reals:
        """LAPACK takes one vector at a time, so many go through square blocks, in float32."""
        if rows.dtype == np.float64:
            return np.asarray(lapack.dpbtrs(self._lower, rows.T, lower=True)[0].T)
        inverses, below = self._squares
        count, width, size = *inverses.shape[:2], rows.shape[1]
        parts = np.zeros((count + 1, width, len(rows)), np.float32)
        parts.reshape(-1, len(rows))[:size] = rows.T
        for i in range(count):
            parts[i] = times(inverses[i], parts[i])
            parts[i + 1] -= times(below[i], parts[i])
        for i in reversed(range(count)):
            parts[i] = times(inverses[i].T, parts[i] - times(below[i].T, parts[i + 1]))
        return parts.reshape(-1, len(rows))[:size].T

    @cached_property
    def _squares(self) -> tuple[Reals, Reals]:
        """The inverses of the factor's diagonal blocks, and the blocks below those."""
        reach, size = self._lower.shape
        width = reach - 1
        band = np.zeros((reach, -(-size // width) * width))
        band[0], band[:, :size] = 1, self._lower
        strips, columns = np.zeros((band.shape[1] // width, 2 * width, width)), np.arange(width)
        strips[:, np.arange(reach)[:, None] + columns, columns] = band.reshape(reach, -1, width).swapaxes(0, 1)
        inverses = [lapack.dtrtri(strip[:width], lower=True)[0] for strip in strips]
        return np.array(inverses, np.float32), strips[:, width:].astype(np.float32)
