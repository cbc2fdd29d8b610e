"""The few columns that may have a coefficient, held dense, and the solution over them."""

from typing import Literal, NamedTuple

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Doubles, Indices, floats
from openadmix.association.blas import precision, times
from openadmix.association.design import Design
from openadmix.association.loss import Loss

Solver = Literal["cd", "ag"]

MAX_ROUNDS = 200
MAX_ITERATIONS = 20_000
# If a round leaves more than this share of the violation, the Gram matrix may be too far from the Hessian.
SLOW = 0.4
# While the loss is not its own model, solving the model to more than this share is wasted.
INEXACT = 0.02
CHUNK_VALUES = 1 << 24


class Penalty(NamedTuple):
    shape: tuple[str, float]
    """elastic-net with the lasso's share, scad with a, or mcp with γ."""
    factors: Doubles
    solver: Solver

    @property
    def lasso_share(self) -> float:
        return self.shape[1] if self.shape[0] == "elastic-net" else 1.0


class WorkingSet:
    def __init__(self, design: Design, loss: Loss, penalty: Penalty, capacity: int) -> None:
        self._design, self._loss, self._penalty, self.capacity = design, loss, penalty, capacity
        # Pages take memory only once they are written.
        self._columns = np.empty((capacity, design.n_samples), precision(design.n_samples))
        self._gram, self._hessian = np.zeros((0, 0), np.float32), loss.hessian()
        self._fitted, self._is_quadratic = np.zeros(design.n_samples), True
        self.members: Indices = np.zeros(0, np.int64)
        self.coefficients: Doubles = np.zeros(0)
        self.slope = loss.slope(self._fitted)

    def add(self, features: Indices) -> None:
        old, new = len(self.members), len(self.members) + len(features)
        step = max(1, CHUNK_VALUES // self._design.n_samples)
        for start in range(old, new, step):
            columns = self._design.columns(features[start - old :][:step], self._columns.dtype.type)
            self._columns[start : start + len(columns)] = self._loss.rotate(columns)
        if new > len(self._gram):
            self._gram = np.pad(self._gram[:old, :old], (0, min(self.capacity, new + new // 2) - old))
        self.members, self.coefficients = np.append(self.members, features), np.pad(self.coefficients, (0, new - old))
        self._fill_gram(old)

    def move_to(self, coefficients: Doubles) -> None:
        """Coefficients beyond those given become 0."""
        step = -self.coefficients
        step[: len(coefficients)] += coefficients
        self._fitted = self._fitted + times(self._columns[: len(step)].T, step)
        self.coefficients = np.pad(coefficients, (0, len(step) - len(coefficients)))
        self.slope = self._loss.slope(self._fitted)

    def solve(self, strength: float, tolerance: float) -> bool:
        """At λ = `strength`. Returns whether it converged."""
        lambdas = strength * self._penalty.factors[self.members]
        previous, is_fresh, damping, is_quadratic = np.inf, False, 1.0, self._is_quadratic
        for rounds in range(MAX_ROUNDS):
            slopes = times(self._columns[: len(lambdas)], self.slope).astype(np.float64, copy=False)
            target = (
                0.8 * tolerance if is_quadratic else max(tolerance / 2, INEXACT * min(previous * INEXACT, strength))
            )
            solved, violation = self._minimise(slopes, lambdas, tolerance, target)
            if violation <= tolerance:
                self._is_quadratic = is_quadratic and rounds <= 1
                return True
            if violation > SLOW * previous and not is_fresh and rounds > 1:
                self._hessian, is_fresh = self._loss.hessian(), True
                self._fill_gram(0)
                solved, _ = self._minimise(slopes, lambdas, tolerance, target)
            elif violation > previous and is_fresh:
                damping, is_fresh = max(damping / 2, 0.1), False
            # A coefficient that the model sets to 0 goes there at once, or it would never arrive.
            previous = violation
            self.move_to(np.where(solved == 0, 0, solved + (1 - damping) * (self.coefficients - solved)))
        return False

    def _minimise(self, slopes: Doubles, lambdas: Doubles, tolerance: float, target: float) -> tuple[Doubles, float]:
        solved, violation, _ = _core.minimise(
            runtime.workers(),
            self._gram,
            slopes,
            self.coefficients,
            lambdas,
            shape=self._penalty.shape,
            solver=self._penalty.solver,
            tolerance=tolerance,
            target=target,
            max_iterations=MAX_ITERATIONS,
        )
        return solved, violation

    def _fill_gram(self, first: int) -> None:
        step = min(512, max(1, CHUNK_VALUES // self._design.n_samples))
        for start in range(first, len(self.members), step):
            stop = min(start + step, len(self.members))
            block = times(self._columns[:stop], self._hessian(floats(self._columns[start:stop])).T)
            self._gram[:stop, start:stop], self._gram[start:stop, :stop] = block, block.T
