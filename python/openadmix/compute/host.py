"""The state of a fit whose Q is in this process's memory, wherever its P is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from openadmix import _core
from openadmix.arrays import Floats, floats, spread
from openadmix.compute.frequencies import Frequencies, SnpSums, extrapolated_rows
from openadmix.compute.state import MODELLED_SAMPLES, Curvature, State, Sweep
from openadmix.compute.steps import Method, Point, Quadratics, Terms

MULTIPLIER_STEPS = 30


@dataclass(frozen=True, eq=False)
class HostState(State):
    terms: Terms
    hold: Callable[[Floats], Frequencies]
    q: Floats
    p: Frequencies

    def sweep(self, method: Method = Method.NEWTON) -> Sweep:
        p, sums = self.p.stepped(self.q, method)
        midway, sparsity = replace(self, p=p), self.terms.sparsity
        loglik = sums.by_sample.loglik - (sparsity.value(self.q) if sparsity else 0)
        price = sparsity.slope(self.q) if sparsity else None
        p_gain, q_gain = (np.nan, np.nan) if method is Method.EM else (sums.gain, 0.0)
        if not self.terms.moves_q(method):
            return Sweep(midway, midway, loglik, p_gain, q_gain)
        if method is Method.EM:
            q, curvature = _em_proportions(self.q, sums.by_sample.gradient, price), None
        else:
            q, q_gain, curvature = midway._newton_step(sums, price)
        q[self.terms.fixed_q] = self.q[self.terms.fixed_q]
        return Sweep(midway, replace(midway, q=q), loglik, p_gain, q_gain, curvature)

    def _newton_step(self, sums: SnpSums, price: Floats | None) -> tuple[Floats, float, Curvature | None]:
        gradient = sums.by_sample.gradient if price is None else sums.by_sample.gradient - price
        if not self.terms.all_free:
            gradient = np.where(np.reshape(self.terms.fixed_q, (-1, 1)), 0, gradient)
        models = Quadratics(self.q, gradient, sums.by_sample.hessian)
        solver = models.solver(simplex=True)
        q, gain, slope = solver.solve()
        if sums.models is None or not self.terms.all_free:
            return q, gain, None

        def shifted(shift: Floats, basis: Floats) -> State:
            return replace(self, q=solver.solve(shift)[0], p=self.p.rebased(basis))

        slope += sums.slope if price is None else sums.slope - self.q.T @ price
        sample = models if len(q) <= MODELLED_SAMPLES else models.take(spread(len(q), MODELLED_SAMPLES))
        return q, gain, Curvature(sample, sums.models, slope, shifted)

    def score(self) -> float:
        return self.sweep(Method.SCORE).loglik

    def extrapolated(self, previous: Self, factor: float) -> Self:
        q = extrapolated_rows(self.q, previous.q, factor, self.terms.fixed_q, simplex=True)
        return replace(self, q=q, p=self.p if self.p is previous.p else self.p.extrapolated(previous.p, factor))

    def alignment(self, first: Self, second: Self) -> float:
        return float(np.vdot(self.q - first.q, self.q - second.q))

    def at(self, point: Point) -> Self:
        return replace(self, q=floats(point.q), p=self.hold(floats(point.p)))

    def proportions(self) -> Floats:
        return self.q

    def fetch(self) -> Point:
        return Point(self.q, self.p.fetch())


def _em_proportions(q: Floats, factors: Floats, price: Floats | None) -> Floats:
    # A sample with no calls has factors of 0, and keeps its row.
    alleles = q * np.maximum(factors, 1e-20)
    if price is not None:
        # Each q is alleles / (multiplier + price). Newton's method rises to the multiplier that makes them add to 1.
        excess = (price - price.min(axis=1, keepdims=True)).astype(np.float64)
        multiplier = (alleles - excess).max(axis=1, keepdims=True)
        for _ in range(MULTIPLIER_STEPS):
            shares = alleles / (multiplier + excess)
            multiplier += (shares.sum(axis=1) - 1)[:, None] / (shares / (multiplier + excess)).sum(axis=1)[:, None]
        alleles = floats(shares)
    return floats(np.maximum(alleles / alleles.sum(axis=1, keepdims=True), _core.BOUND))
