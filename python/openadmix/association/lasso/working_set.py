"""The few columns that may have a coefficient, held dense, and the solution over them."""

from typing import Literal, NamedTuple

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Doubles, Indices, floats
from openadmix.association.design import Design
from openadmix.association.lasso.loss import Loss
from openadmix.compute.blas import precision, times
from openadmix.compute.eigen import BLOCK

Solver = Literal["cd", "ag"]

MAX_ROUNDS = 200
MAX_ITERATIONS = 3000
# If a round leaves more than this share of the violation, the Gram matrix may be too far from the Hessian.
SLOW = 0.4
# It is not made again until the rounds have grown by this factor.
PATIENCE = 4
# Cosines between steps, and the multiples of a step that may be taken.
PARALLEL, OPPOSED = 0.9, 0.3
SHORTEST, LONGEST, RECOVERY = 0.02, 4.0, 1.5
# On the Gram matrix's diagonal. It outweighs rounding among linked SNPs, and moves no solution.
RIDGE = 1e-5
# Fitted values this many times the reach are on their way to infinity, as when cases and controls separate.
RUNAWAY = 12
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
        self._columns = np.empty((capacity, loss.width), precision(design.n_samples))
        self._gram, self._hessian = np.zeros((0, 0), np.float32), loss.hessian()
        self._fitted = np.zeros(loss.width)
        self.members: Indices = np.zeros(0, np.int64)
        self.coefficients: Doubles = np.zeros(0)
        self.slope = loss.slope(self._fitted)

    def add(self, features: Indices) -> None:
        old, new = len(self.members), len(self.members) + len(features)
        step = max(1, CHUNK_VALUES // self._design.n_samples // BLOCK) * BLOCK
        for start in range(old, new, step):
            columns = self._design.columns(features[start - old :][:step], self._columns.dtype.type)
            self._columns[start : start + len(columns)] = self._loss.rotate(columns)
        if new > len(self._gram):
            self._gram = np.pad(self._gram[:old, :old], (0, min(self.capacity, new + new // 2) - old))
        self.members, self.coefficients = np.append(self.members, features), np.pad(self.coefficients, (0, new - old))
        if self._loss.is_growing:
            self.refresh()
            self._hessian, old = self._loss.hessian(), 0
        self._fill_gram(old)

    def refresh(self) -> None:
        """Brings the loss back to these coefficients."""
        self.slope = self._loss.slope(self._fitted)

    def columns_of(self, features: Indices) -> Doubles:
        """Of members, as rotated."""
        order = np.argsort(self.members)
        return self._columns[order[np.searchsorted(self.members, features, sorter=order)]].astype(np.float64)

    def move_to(self, coefficients: Doubles, reach: float = np.inf) -> None:
        """Or part of the way, if a fitted value would move beyond `reach`. Coefficients not given become 0."""
        goal = np.pad(coefficients, (0, len(self.members) - len(coefficients)))
        change = times(self._columns[: len(goal)].T, goal - self.coefficients)
        if (longest := float(np.abs(change).max())) > reach:
            goal, change = self.coefficients + reach / longest * (goal - self.coefficients), reach / longest * change
        self.coefficients, self._fitted = goal, self._fitted + change
        self.refresh()

    def solve(self, strength: float, tolerance: float) -> bool:
        """At λ = `strength`. Returns whether it converged."""
        lambdas = strength * self._penalty.factors[self.members]
        previous, refreshed, stretch, last_step = np.inf, 0, 1.0, np.zeros_like(lambdas)
        for rounds in range(MAX_ROUNDS):
            slopes = times(self._columns[: len(lambdas)], self.slope).astype(np.float64, copy=False)
            solved, violation = self._minimise(slopes, lambdas, tolerance)
            if violation <= tolerance:
                return True
            # The Gram matrix of a quadratic loss is exact, and so never comes to this.
            if violation > SLOW * previous and rounds > PATIENCE * refreshed + 1:
                self._hessian, refreshed, last_step = self._loss.hessian(), rounds, 0 * last_step
                self._fill_gram(0)
                solved, _ = self._minimise(slopes, lambdas, tolerance)
            if solved is None or np.abs(self._fitted).max() > RUNAWAY * self._loss.reach:
                return False
            step = solved - self.coefficients
            previous, stretch, last_step = violation, _stretch(stretch, last_step, step), step
            goal = self.coefficients + stretch * step
            # A long step stops at 0, and a short one gets there in the end.
            is_kept = (
                goal * solved > 0 if stretch >= 1 else (solved != 0) | (np.abs(goal) > 1e-3 * np.abs(solved).max())
            )
            self.move_to(np.where(is_kept, goal, 0), self._loss.reach)
        return False

    def _minimise(self, slopes: Doubles, lambdas: Doubles, tolerance: float) -> tuple[Doubles | None, float]:
        """The minimum of the model, if it has one, and the violation at the start."""
        solved, violation, _ = _core.minimise(
            runtime.workers(),
            self._gram,
            slopes,
            self.coefficients,
            lambdas,
            shape=self._penalty.shape,
            solver=self._penalty.solver,
            tolerance=tolerance,
            target=0.7 * tolerance,
            max_iterations=MAX_ITERATIONS,
        )
        return solved if np.abs(solved).max(initial=0) < 1e30 else None, violation

    def _fill_gram(self, first: int) -> None:
        step = min(512, max(1, CHUNK_VALUES // self._loss.width))
        for start in range(first, len(self.members), step):
            stop = min(start + step, len(self.members))
            block = times(self._columns[:stop], self._hessian(floats(self._columns[start:stop])).T)
            self._gram[:stop, start:stop], self._gram[start:stop, :stop] = block, block.T
            own = np.arange(start, stop)
            self._gram[own, own] *= 1 + RIDGE


def _stretch(last_stretch: float, last_step: Doubles, step: Doubles) -> float:
    """By the secant rule, where steps creep along one line or swing on it, as they do when η moves with them."""
    overlap, last_square = float(step @ last_step), float(last_step @ last_step)
    cosine = overlap / max(float(np.sqrt(last_square * (step @ step))), 1e-300)
    if -OPPOSED < cosine < PARALLEL:
        return min(1.0, RECOVERY * last_stretch)
    most = LONGEST if last_stretch >= 1 else RECOVERY
    growth = 1 / max(1 - overlap / last_square, 1 / most)
    return min(max(last_stretch * growth, SHORTEST), LONGEST)
