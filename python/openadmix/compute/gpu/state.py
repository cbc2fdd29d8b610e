"""The state of a fit whose Q and P are on the card."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from openadmix.arrays import Floats
from openadmix.compute.gpu import rows
from openadmix.compute.gpu.arrays import CardArray
from openadmix.compute.gpu.sweep import CardHalves, Sweeper
from openadmix.compute.state import MODELLED_SAMPLES, Curvature, State, Sweep
from openadmix.compute.steps import Method, Point, Quadratics


@dataclass(frozen=True, eq=False)
class CardState(State):
    sweeper: Sweeper
    q: CardArray
    p: CardArray

    def sweep(self, method: Method = Method.NEWTON) -> Sweep:
        plan, halves = self.sweeper.plan, self.sweeper.halves(self.q, self.p, method)
        midway = replace(self, p=halves.p) if plan.terms.moves_p(method) else self
        p_gain, q_gain = (np.nan, np.nan) if method is Method.EM else (halves.p_gain, 0.0)
        if not plan.terms.moves_q(method):
            return Sweep(midway, midway, halves.loglik, p_gain, q_gain)
        if method is Method.EM:
            q, curvature = CardArray.empty(*self.q.shape), None
            plan.launch("sample_em_step", len(q), self.q, halves.gradient, plan.fixed_q, q, len(q))
        else:
            q, multipliers, gains = self._best_proportions(halves)
            q_gain, curvature = rows.total(gains), self._curvature(halves, multipliers)
        return Sweep(midway, replace(midway, q=q), halves.loglik, p_gain, q_gain, curvature)

    def _best_proportions(self, halves: CardHalves, shift: CardArray | None = None) -> tuple[CardArray, ...]:
        """The rows at which the models of Q are highest, the multipliers on their bounds, and each one's gain."""
        plan, (count, k) = self.sweeper.plan, self.q.shape
        outputs = CardArray.empty(count, k), CardArray.empty(count, k), CardArray.empty(count, dtype=np.float64)
        inputs = self.q, halves.gradient, halves.hessian, plan.fixed_q, shift
        plan.launch("sample_newton_step", count, *inputs, *outputs, CardArray.empty(2 * plan.pairs, count), count)
        return outputs

    def _curvature(self, halves: CardHalves, q_multipliers: CardArray) -> Curvature | None:
        plan = self.sweeper.plan
        if halves.p_models is None or plan.fixed_q is not None or plan.fixed_p is not None:
            return None

        def shifted(shift: Floats, basis: Floats) -> State:
            q = self._best_proportions(halves, CardArray.of(shift))[0]
            return replace(self, q=q, p=rows.rebased(halves.p, halves.multipliers, basis))

        sample = (rows.spread_rows(array, MODELLED_SAMPLES) for array in (self.q, halves.gradient, halves.hessian))
        slope = halves.p_slope - rows.outer_sum(self.q, q_multipliers).fetch()[0]
        return Curvature(Quadratics(*sample), halves.p_models, slope, shifted)

    def score(self) -> float:
        return self.sweep(Method.SCORE).loglik

    def extrapolated(self, previous: Self, factor: float) -> Self:
        plan = self.sweeper.plan
        q = rows.extrapolated(self.q, previous.q, factor, plan.fixed_q, simplex=True)
        return replace(self, q=q, p=rows.extrapolated(self.p, previous.p, factor, plan.fixed_p, simplex=False))

    def alignment(self, first: Self, second: Self) -> float:
        return rows.alignment(self.q, first.q, second.q)

    def at(self, point: Point) -> Self:
        if (point.q.shape, point.p.shape) != (self.q.shape, self.p.shape):
            raise ValueError(f"q and p have the wrong shapes, {point.q.shape} and {point.p.shape}")
        return replace(self, q=CardArray.of(point.q), p=CardArray.of(point.p))

    def proportions(self) -> Floats:
        return self.q.fetch()

    def fetch(self) -> Point:
        return Point(self.q.fetch(), self.p.fetch())
