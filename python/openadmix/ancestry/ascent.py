"""Climbing the likelihood from one start, a sweep at a time."""

import math
from collections import deque
from collections.abc import Callable

from openadmix import defaults, runtime
from openadmix.ancestry.acceleration import Acceleration, new_accelerator
from openadmix.arrays import Floats
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Method, Point, Terms

# A proposal that gains less than this share of what was expected makes the next one more careful.
DISAPPOINTING = 0.3
# A climb also ends when so many sweeps together gain less than the tolerance, as they do where the models mislead.
STALL_SWEEPS = 6
# The ratio of one gain to the one before is taken as within these. Gains fall more slowly as the fast directions die
# out, and on real panels settle at about a third, so a faster fall is not trusted to last.
FASTEST_FALL, SLOWEST_FALL = 0.33, 0.9
# The models miss what momentum gains, so they are taken to foresee no less than this share of the last real gain.
LEAST_FORESEEN = 0.1
# The rounding error of a log-likelihood summed in float32: a drift for each call, and noise for their root.
ROUNDING_DRIFT, ROUNDING_NOISE = 2e-10, 1e-6
# The model of a step that gains so few times the rounding error is as exact as a pass that scored it would be.
SURE_ROUNDINGS = 3


class Ascent:
    """`loglik` is that of `best`, less any penalty, and never falls by more than rounding."""

    def __init__(
        self,
        engine: Engine,
        terms: Terms,
        start: Point,
        acceleration: Acceleration = "momentum",
        method: Method = Method.NEWTON,
        secants: int = defaults.SECANTS,
    ) -> None:
        self.engine, self.terms, self.k = engine, terms, start.q.shape[1]
        self._best = self._ahead = self._trial = engine.start(start, terms)
        self.loglik, self.sweeps = -math.inf, 0
        self.expected = math.inf
        """What the models expect the next sweep to gain."""
        self.calls = max(1, int(engine.genotypes.sample_counts.sum()))
        self._rounding = ROUNDING_DRIFT * self.calls + ROUNDING_NOISE * math.sqrt(self.calls)
        independent = method is not Method.EM and not (terms.moves_q(method) and terms.moves_p(method))
        self._accelerator = new_accelerator(acceleration, secants, (len(start.q), len(start.p)), independent)
        self._method = self._usual = method
        self._modelled_gains = deque([math.inf] * 2, maxlen=2)
        self._last_step = math.inf
        self._gains = deque([math.inf], maxlen=STALL_SWEEPS)

    @property
    def best(self) -> Point:
        return self._best.fetch()

    @property
    def ahead(self) -> Point:
        """The plain step from `best`. It is nearly always better, but has not been scored."""
        return self._ahead.fetch()

    @property
    def q(self) -> Floats:
        """That of `ahead`."""
        return self._ahead.proportions()

    @property
    def gain(self) -> float:
        """What the last good sweep gained."""
        return self._gains[-1]

    @property
    def modelled_gain(self) -> float:
        """What the last Newton steps of P and Q gain by their models."""
        return self._modelled_gains[-1]

    def step(self) -> None:
        trial, method = self._trial, self._method
        sweep = trial.sweep(method)
        self.sweeps += 1
        gain = sweep.loglik - self.loglik
        # A plain step of EM cannot lose, so there is nothing to fall back on.
        is_safe = method is Method.EM and (trial is self._ahead or trial is self._best)
        if not gain >= -self._rounding and not is_safe:
            self._fall_back()
            return
        if gain < DISAPPOINTING * self.expected < math.inf:
            self._accelerator.retreat(failed=False)
        self._best, self.loglik, self._ahead = sweep.midway, sweep.loglik, sweep.end
        self._gains.append(gain)
        self._last_step = sweep.q_gain
        self._trial, self._method = sweep.end, self._usual
        if method is Method.EM and self._usual is not Method.EM:
            return
        self._trial, extra = self._accelerator.propose(trial, sweep)
        if method is not Method.EM:
            self.expected = sweep.q_gain + extra
            self._modelled_gains.append(self.expected + sweep.p_gain)

    def _fall_back(self) -> None:
        """From a proposal to the plain step, then to half of it with exact Hessians, and then to EM."""
        self._accelerator.retreat(failed=True)
        if self._method is Method.EXACT_NEWTON:
            self._trial, self._method = self._best, Method.EM
        elif self._trial is self._ahead:
            self._trial, self._method = self._ahead.extrapolated(self._best, -0.5), Method.EXACT_NEWTON
        else:
            self._trial = self._ahead

    @property
    def remaining(self) -> float:
        """An estimate of all that is still to gain, taking the gains as a geometric series."""
        before, last = self._modelled_gains
        if before == math.inf:
            return math.inf
        ratio = min(max(last / max(before, 1e-30), FASTEST_FALL), SLOWEST_FALL)
        return max(last, LEAST_FORESEEN * self.gain) * ratio / (1 - ratio)

    def has_converged(self, tol: float) -> bool:
        """Whether less than `tol` a call remains, or was gained by the last few sweeps together."""
        enough = max(tol * self.calls, self._rounding / 10)
        return self.remaining < enough or sum(self._gains) < enough

    def run(self, tol: float, max_sweeps: int, stop: Callable[[Ascent], bool] = lambda _: False) -> bool:
        """Returns whether it converged. `stop` is asked after each sweep."""
        genotypes = self.engine.genotypes
        while not self.has_converged(tol) and self.sweeps < max_sweeps:
            runtime.status(
                f"K = {self.k}, {genotypes.n_samples:,} samples x {genotypes.n_variants:,} SNPs: "
                f"sweep {self.sweeps + 1}" + (f", last gain {self.gain:.3g}" if self.gain < math.inf else "")
            )
            self.step()
            if stop(self):
                break
        return self.has_converged(tol)

    def finish(self) -> tuple[Point, float]:
        """The best point, with its log-likelihood."""
        if self._last_step < SURE_ROUNDINGS * self._rounding:
            return self.ahead, self.loglik + self._last_step
        loglik = self._ahead.score()
        return (self.ahead, loglik) if loglik >= self.loglik - self._rounding else (self.best, self.loglik)
