"""Two ways to apply (I + K)⁻¹ in a space, which give the same answers: exactly, or by iterations."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import get_lapack_funcs

from openadmix.arrays import Doubles, floats
from openadmix.association.kinship.matrix import IndefiniteError, Kinship
from openadmix.association.mixed.krylov import Krylov, Quadrature
from openadmix.association.mixed.space import Space
from openadmix.compute.blas import Reals, mirror, precision, times

# Up to here, forming and factoring a kinship costs about what iterating on the genotypes does.
EXACT_SAMPLES = 3000
# Residuals, as shares of the vector. The error of a variance or a test is about that many standard errors.
TOLERANCE, PROBE_TOLERANCE = 3e-3, 1e-2


class Solver(Protocol):
    """Vectors are rows that are in the space."""

    def solve(self, rows: Reals) -> Doubles: ...

    def trace(self) -> float:
        """Of (I + K)⁻¹."""

    def traces(self, parts: Sequence[Kinship]) -> Doubles:
        """Of (I + K)⁻¹ times each kinship."""


def cholesky(kinship: Kinship, space: Space) -> Reals:
    """The lower factor of I + K, where K has the space's weights but keeps the covariates' directions."""
    matrix = kinship.scaled(space.roots).to_numpy(precision(space.size))
    matrix[np.diag_indices(space.size)] += 1
    lower, failed = get_lapack_funcs("potrf", dtype=matrix.dtype)(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise IndefiniteError
    return np.asarray(lower)


class Exact:
    def __init__(self, kinship: Kinship, space: Space) -> None:
        self._space, lower = space, cholesky(kinship, space)
        inverse = get_lapack_funcs("potri", dtype=lower.dtype)(lower, lower=True, overwrite_c=True)[0]
        self._inverse = mirror(inverse.T)
        along = times(space.basis, self._inverse).astype(np.float64)
        self._inverse -= times(along.T.astype(lower.dtype), np.linalg.solve(along @ space.basis.T, along))

    def solve(self, rows: Reals) -> Doubles:
        return np.asarray(self._space.project(times(rows, self._inverse).astype(np.float64)), np.float64)

    def trace(self) -> float:
        return float(np.trace(self._inverse, dtype=np.float64))

    def traces(self, parts: Sequence[Kinship]) -> Doubles:
        roots = self._space.roots.astype(self._inverse.dtype)
        weighted = self._inverse if (roots == 1).all() else self._inverse * roots * roots[:, None]
        dense = (part.as_dense(roots.dtype.type) for part in parts)
        return np.array([np.vecdot(weighted, matrix).sum(dtype=np.float64) for matrix in dense])


class Iterative:
    """For `ratio` times the kinship of `krylov`."""

    def __init__(self, krylov: Krylov, ratio: float, spectrum: Quadrature | None = None) -> None:
        self.krylov, self._ratio, self._spectrum = krylov, ratio, spectrum

    def solve(self, rows: Reals) -> Doubles:
        return self.krylov.solve(rows, self._ratio, TOLERANCE).astype(np.float64)

    def trace(self) -> float:
        if self._spectrum is None:
            return float(np.vecdot(*self._probed).sum(dtype=np.float64))
        return float(self._spectrum.weights @ (1 / (1 + self._ratio * self._spectrum.nodes)))

    def traces(self, parts: Sequence[Kinship]) -> Doubles:
        """Summed over the directions that are set apart, and estimated from the probes in the rest."""
        rows, solved = self._probed
        return np.array(
            [np.vecdot(self.krylov.space.kinship(part)(rows), solved).sum(dtype=np.float64) for part in parts]
        )

    @cached_property
    def _probed(self) -> tuple[Reals, Reals]:
        krylov = self.krylov
        probes = krylov.probes / np.float32(np.sqrt(len(krylov.probes)))
        apart = krylov.vectors / floats(1 + self._ratio * krylov.values[:, None])
        return np.vstack([krylov.vectors, probes]), np.vstack(
            [apart, krylov.solve(probes, self._ratio, PROBE_TOLERANCE)]
        )


class NoEffect(NamedTuple):
    space: Space

    def solve(self, rows: Reals) -> Doubles:
        return np.asarray(rows, np.float64)

    def trace(self) -> float:
        return self.space.freedom

    def traces(self, parts: Sequence[Kinship]) -> Doubles:
        return np.zeros(0)
