"""Solving with a kinship that is known only by its products. Vectors are rows, and all advance together."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from openadmix import runtime
from openadmix.arrays import Doubles, Floats, Indices, floats
from openadmix.association.kinship.matrix import IndefiniteError
from openadmix.association.mixed.space import Multiply, Space
from openadmix.compute.blas import Reals, times
from openadmix.compute.eigen import BLOCK, leading
from openadmix.errors import InputError

# Three products find a strong direction of ancestry. One is set apart if its error is below this share of its value.
DEFLATION_ROUNDS, DEFLATION_ERROR = 3, 0.1
# Random vectors add 1/count to the variance of an estimate. Large cohorts have little to add to, and take fewer.
FEWEST_PROBES, MOST_PROBES, PROBED_SAMPLES = 6, 15, 600_000
MAX_STEPS = 400
# A step that leaves less than this, beside the mean eigenvalue, has found an invariant space.
BREAKDOWN = 1e-4


class Quadrature(NamedTuple):
    """Stands for Σ weights × f(nodes), whatever function f is applied to the kinship's eigenvalues."""

    nodes: Doubles
    weights: Doubles


class Ritz(NamedTuple):
    """What the Lanczos method has found for one row x: f(K) x is `(vectors @ (f(values) * start)) @ basis`."""

    values: Doubles
    vectors: Doubles
    start: Doubles
    overflow: float
    """The length of what the last step left outside the basis."""

    def error(self, ratio: float) -> float:
        """The length of the residual of (I + ratio × K)⁻¹ x, as a share of x's."""
        last = self.vectors[-1] @ (self.vectors[0] / np.maximum(1 + ratio * self.values, 1e-3))
        return float(abs(ratio * self.overflow * last))


class Krylov:
    """A kinship K in a space, with its largest eigenvalues set apart: those of ancestry would slow every method.

    Attributes:
        vectors, values: The eigenpairs that are set apart.
        floor: The mean of the other eigenvalues.
    """

    def __init__(self, multiply: Multiply, space: Space, scale: float, seed: int | None) -> None:
        """`scale` is the mean diagonal."""
        self.multiply, self.space, self.scale, self._seed = multiply, space, scale, seed
        found = leading(lambda rows: multiply(floats(space.project(rows))), space.size, 1, seed, DEFLATION_ROUNDS)
        is_apart = (found.values > 1e-6 * found.values[0]) & (found.errors < DEFLATION_ERROR * found.values)
        kept = np.flatnonzero(is_apart)[: min(2 * BLOCK, space.freedom // 2)]
        self.vectors, self.values = floats(space.project(found.vectors[kept])), found.values[kept]
        self.floor = max(scale * space.size - float(self.values.sum()), 0.0) / (space.size - len(kept))

    @cached_property
    def probes(self) -> Floats:
        """Random rows in the rest of the space, the mean of whose outer products is its identity."""
        count = min(max(PROBED_SAMPLES // self.space.size, FEWEST_PROBES), MOST_PROBES)
        signs = np.random.default_rng([1, self._seed or 0]).choice(np.float32([-1, 1]), (count, self.space.size))
        rows = self.rest(floats(self.space.project(signs)))
        return floats(rows * np.sqrt((self.space.freedom - len(self.values)) / np.vecdot(rows, rows))[:, None])

    def rest(self, rows: Floats) -> Floats:
        return floats(rows - times(times(rows, self.vectors.T), self.vectors))

    def lanczos(self, rows: Floats) -> Iterator[tuple[Floats, list[Ritz]]]:
        """In the rest of the space. Each step gives the next vector of each row's basis, and what is known so far."""
        current = self.rest(rows)
        lengths = np.linalg.norm(current, axis=1).astype(np.float64)
        current /= floats(np.maximum(lengths, 1e-30))[:, None]
        previous, diagonals, beside = 0 * current, [], [np.zeros(len(rows))]
        for step in range(MAX_STEPS):
            runtime.status(f"Solving with the kinship of {self.space.size:,} samples: step {step + 1}")
            image = floats(self.multiply(current)) - floats(beside[-1])[:, None] * previous
            diagonals.append(np.vecdot(image, current).astype(np.float64))
            image = self.rest(image - floats(diagonals[-1])[:, None] * current)
            left = np.linalg.norm(image, axis=1).astype(np.float64)
            beside.append(np.where(left > BREAKDOWN * self.scale, left, 0))
            found = []
            for main, off, length in zip(np.transpose(diagonals), np.transpose(beside), lengths, strict=True):
                values, vectors = eigh_tridiagonal(main, off[1:-1], check_finite=False)
                found.append(Ritz(values, vectors, length * vectors[0], off[-1]))
            yield current, found
            previous, current = current, image * floats((beside[-1] > 0) / np.maximum(left, 1e-30))[:, None]

    def spectrum(self, of_probes: list[Ritz]) -> Quadrature:
        """The sum over all eigenvalues."""
        nodes = np.concatenate([self.values, *(ritz.values for ritz in of_probes)])
        weights = (ritz.start**2 / len(of_probes) for ritz in of_probes)
        return Quadrature(nodes, np.concatenate([np.ones(len(self.values)), *weights]))

    def roughly_solve(self, rows: Floats, ratios: Doubles) -> Floats:
        """As if all the other eigenvalues were the floor."""
        usual = 1 / (1 + ratios[:, None] * self.floor)
        extra = times(rows, self.vectors.T) * floats(1 / (1 + ratios[:, None] * self.values) - usual)
        return floats(rows * floats(usual) + times(extra, self.vectors))

    def solve(
        self,
        rows: Reals,
        ratio: Doubles | float,
        tolerance: Doubles | float,
        multiply: Callable[[Floats, Indices], Reals] | None = None,
        start: tuple[Floats, Floats] | None = None,
    ) -> Floats:
        """(I + ratio × K)⁻¹ times each row, by conjugate gradients.

        `multiply` may give each row a kinship of its own near K: it gets some rows, and their numbers. `start` is a
        guess, and that times the kinship.
        """
        ratios, residuals = np.broadcast_to(ratio, len(rows)), np.array(rows, np.float32)
        enough = np.square(tolerance) * np.vecdot(residuals, self.roughly_solve(residuals, ratios))
        solutions, directions = np.zeros_like(residuals), np.zeros_like(residuals)
        if start:
            solutions += start[0]
            residuals -= start[0] + floats(ratios)[:, None] * start[1]
        active, last = np.arange(len(rows)), np.ones(len(rows), np.float32)
        for step in range(MAX_STEPS):
            rough = self.roughly_solve(residuals, ratios[active])
            squares = np.vecdot(residuals, rough)
            if not (going := squares > enough[active]).all():
                active, residuals, directions = active[going], residuals[going], directions[going]
                rough, squares, last = rough[going], squares[going], last[going]
            if not len(active):
                return solutions
            runtime.status(f"Solving with the kinship of {self.space.size:,} samples: step {step + 1}")
            directions, last = rough + (squares / last)[:, None] * directions, squares
            pushed = multiply(directions, active) if multiply else self.multiply(directions)
            images = directions + floats(ratios[active, None]) * floats(pushed)
            if not ((curvatures := np.vecdot(directions, images)) > 0).all():
                raise IndefiniteError
            solutions[active] += (squares / curvatures)[:, None] * directions
            residuals -= (squares / curvatures)[:, None] * images
        raise InputError(
            f"Solving with the kinship did not converge in {MAX_STEPS} steps. Check that it is a covariance, and "
            "that the trait is not an exact function of it."
        )
