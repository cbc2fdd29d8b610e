"""Climbing the likelihood from one start, a sweep at a time."""

import math
from collections import deque
from collections.abc import Callable

from openadmix import runtime
from openadmix.ancestry.acceleration import Accelerator, Momentum
from openadmix.arrays import floats
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Method, Point, Terms

# A proposal that gains less than this share of what was expected makes the next one more careful.
DISAPPOINTING = 0.3
STALL_SWEEPS = 6


class Ascent:
    """`loglik` is that of `best`, less any penalty, and never falls by more than rounding."""

    def __init__(
        self,
        engine: Engine,
        terms: Terms,
        start: Point,
        accelerator: Accelerator | None = None,
        method: Method = Method.NEWTON,
    ) -> None:
        start = Point(*map(floats, start))
        self.engine, self.terms = engine, terms
        self.best, self.loglik, self.sweeps = start, -math.inf, 0
        self.ahead = start
        """The plain step from `best`. It is nearly always better, but has not been scored."""
        self.expected = math.inf
        """What the models expect the next sweep to gain."""
        self.calls = max(1, int(engine.genotypes.sample_counts.sum()))
        self._rounding = 2e-10 * self.calls + 1e-6 * math.sqrt(self.calls)
        self._accelerator = accelerator or Momentum()
        self._trial, self._method, self._usual = start, method, method
        self._modelled_gains = deque([math.inf] * 2, maxlen=2)
        self._gains = deque([math.inf], maxlen=STALL_SWEEPS)

    @property
    def gain(self) -> float:
        """What the last good sweep gained."""
        return self._gains[-1]

    def step(self) -> None:
        trial, method = self._trial, self._method
        sweep = self.engine.sweep(trial, self.terms, method)
        self.sweeps += 1
        gain = sweep.loglik - self.loglik
        # A plain step of EM cannot lose, so there is nothing to fall back on.
        is_safe = method is Method.EM and (trial is self.ahead or trial is self.best)
        if not gain >= -self._rounding and not is_safe:
            self._fall_back()
            return
        if gain < DISAPPOINTING * self.expected < math.inf:
            self._accelerator.retreat(failed=False)
        self.best, self.loglik, self.ahead = Point(trial.q, sweep.point.p), sweep.loglik, sweep.point
        self._gains.append(gain)
        self._trial, self._method = sweep.point, self._usual
        if method is Method.EM and self._usual is not Method.EM:
            return
        self._trial, extra = self._accelerator.propose(trial, sweep)
        if method is not Method.EM:
            self.expected = sweep.q_gain + extra
            self._modelled_gains.append(self.expected + sweep.p_gain)
        if self._trial is not sweep.point and not self.terms.all_free:
            self._trial.q[self.terms.fixed_q] = trial.q[self.terms.fixed_q]
            self._trial.p[self.terms.fixed_p] = trial.p[self.terms.fixed_p]

    def _fall_back(self) -> None:
        """From a proposal to the plain step, then to half of it with exact Hessians, and then to EM."""
        self._accelerator.retreat(failed=True)
        if self._method is Method.EXACT_NEWTON:
            self._trial, self._method = self.best, Method.EM
        elif self._trial is self.ahead:
            halfway = floats((self.best.q + self.ahead.q) / 2)
            self._trial, self._method = Point(halfway, self.best.p), Method.EXACT_NEWTON
        else:
            self._trial = self.ahead

    @property
    def remaining(self) -> float:
        """An estimate of all that is still to gain, taking the gains as a geometric series."""
        before, last = self._modelled_gains
        if before == math.inf:
            return math.inf
        # Gains fall more slowly as the fast directions die out, so a fast fall is not trusted to last.
        ratio = min(max(last / max(before, 1e-30), 0.33), 0.9)
        return max(last, self.gain / 10) * ratio / (1 - ratio)

    def has_converged(self, tol: float) -> bool:
        """Whether less than `tol` a call remains, or was gained by the last few sweeps together."""
        enough = max(tol * self.calls, self._rounding / 10)
        return self.remaining < enough or sum(self._gains) < enough

    def run(self, tol: float, max_sweeps: int, stop: Callable[[Ascent], bool] = lambda _: False) -> bool:
        """Returns whether it converged. `stop` is asked after each sweep."""
        genotypes = self.engine.genotypes
        while not self.has_converged(tol) and self.sweeps < max_sweeps:
            runtime.status(
                f"K = {self.best.q.shape[1]}, {genotypes.n_samples:,} samples x {genotypes.n_variants:,} SNPs: "
                f"sweep {self.sweeps + 1}" + (f", last gain {self.gain:.3g}" if self.gain < math.inf else "")
            )
            self.step()
            if stop(self):
                break
        return self.has_converged(tol)

    def finish(self) -> tuple[Point, float]:
        """The best point, with its log-likelihood."""
        loglik = self.engine.score(self.ahead, self.terms)
        return (self.ahead, loglik) if loglik >= self.loglik - self._rounding else (self.best, self.loglik)
