"""Solutions for falling λ. Several are found on a working set, and then checked against all features in one pass."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from openadmix import machine, runtime
from openadmix.arrays import Doubles, Indices
from openadmix.association.design import Design
from openadmix.association.lasso.loss import Loss, Nuisance
from openadmix.association.lasso.working_set import Penalty, WorkingSet
from openadmix.compute.blas import precision
from openadmix.errors import MemoryLimitError

# The candidates that each round keeps ready: this many, and this share of the active ones.
CANDIDATES, CANDIDATE_SHARE = 100, 0.6
# A round ends once this share of its idle candidates has been taken up.
USED_SHARE = 0.2
# The steps that a round tries. It grows while all of them pass the check.
FIRST_ROUND, LONGEST_ROUND = 6, 24
# Ridge selects everything at any λ, so its path starts where an elastic net with this share of lasso would.
LEAST_LASSO_SHARE = 0.001
# The tolerance follows λ down to this share of the largest, below which it would be chasing rounding errors.
FINEST = 0.1
# Nor does it fall below this many times the rounding error of the floats in use.
RESOLUTION = 80


class Step(NamedTuple):
    strength: float
    """λ."""
    features: Indices
    """Those with a coefficient, in order."""
    coefficients: Doubles
    """For each unit of the feature."""
    nuisance: Nuisance
    slope: Doubles


class Path:
    def __init__(self, design: Design, loss: Loss, penalty: Penalty, tol: float, memory_share: float) -> None:
        self._design, self._loss, self._penalty = design, loss, penalty
        self._eligible = (design.scale > 0) & np.isfinite(penalty.factors)
        room = memory_share * machine.usable_memory()
        capacity = int(min(int(self._eligible.sum()), room / 8 / design.n_samples, (room / 16) ** 0.5, loss.room))
        always = np.flatnonzero(self._eligible & (penalty.factors * penalty.lasso_share == 0))
        if len(always) > capacity:
            raise MemoryLimitError(
                f"Ridge, or a penalty factor of 0, keeps all of {len(always):,} features, and there is memory for "
                f"{capacity:,}. Use the elastic net. The random effect is itself a ridge on all markers."
            )
        self.working = WorkingSet(design, loss, penalty, capacity)
        self.stopped: str | None = None
        """Why the steps ended early."""
        self.working.add(always[penalty.factors[always] == 0])
        slopes = self._screen([loss.state()])[1][0]
        if len(self.working.members):
            self.working.solve(0.0, tol * float(np.abs(slopes).max()))
            slopes = self._screen([loss.state()])[1][0]
        self._scores = self._scored(slopes)
        self._tol = max(tol, RESOLUTION * float(np.finfo(precision(design.n_samples)).eps))
        self._least_scale = max(FINEST * float(np.abs(slopes).max()), 1e-100)
        self.largest_lambda = float(self._scores.max()) / max(penalty.lasso_share, LEAST_LASSO_SHARE)
        """At which no penalised feature has a coefficient."""
        self.working.add(always[penalty.factors[always] > 0])

    def steps(self, lambdas: Doubles) -> Iterator[Step]:
        working, done, length = self.working, 0, FIRST_ROUND
        trail: deque[tuple[float, Doubles]] = deque(maxlen=2)
        while done < len(lambdas):
            if not self._add_candidates(lambdas[done]):
                self.stopped = f"there is no memory for more than {working.capacity:,} candidates"
                return
            trials = list(self._try(lambdas[done : done + length], trail.copy()))
            if not trials:
                self.stopped = "the next step did not converge"
                return
            by_sample, by_feature = self._screen([state for _, _, state in trials])
            for passed, (coefficients, nuisance, _) in enumerate(trials):
                strength, self._scores = float(lambdas[done]), self._scored(by_feature[passed])
                if self._is_violated(by_feature[passed], strength):
                    # What the later steps lacked will be needed soon.
                    self._scores = np.maximum(
                        self._scores,
                        self._scored(by_feature[-1]) * strength / max(lambdas[done + len(trials) - passed - 1], 1e-300),
                    )
                    working.move_to(coefficients)
                    trail.clear()
                    length = max(passed + 2, length // 2)
                    break
                trail.append((strength, coefficients))
                active = np.flatnonzero(coefficients)
                active = active[np.argsort(working.members[active])]
                features = working.members[active]
                yield Step(
                    strength, features, coefficients[active] * self._design.scale[features], nuisance, by_sample[passed]
                )
                done += 1
            else:
                length = min(LONGEST_ROUND, length + length // 2 + 1)

    def _try(self, lambdas: Doubles, trail: deque[tuple[float, Doubles]]) -> Iterator[tuple[Doubles, Nuisance, object]]:
        """Solutions over the working set, as far as it is likely to hold all that they need."""
        working = self.working
        spare = len(working.members) - (active := np.count_nonzero(working.coefficients))
        for strength in lambdas:
            runtime.status(f"λ = {strength:.3g}: {len(working.members):,} candidates")
            # The lasso's path is straight between the points at which features enter or leave.
            if len(trail) == 2 and self._penalty.shape[0] == "elastic-net" and trail[0][0] > trail[1][0]:
                (far, older), (near, newer) = trail
                ahead = newer + (newer - np.pad(older, (0, len(newer) - len(older)))) * min(
                    1, (near - strength) / (far - near)
                )
                working.move_to(np.where(ahead * newer > 0, ahead, 0))
            if not working.solve(strength, self._tolerance(strength)):
                return
            trail.append((strength, working.coefficients))
            yield working.coefficients, self._loss.nuisance(), self._loss.state()
            if np.count_nonzero(working.coefficients) - active > USED_SHARE * spare and self._is_partial():
                return

    def _is_partial(self) -> bool:
        return len(self.working.members) < int(self._eligible.sum())

    def _tolerance(self, strength: float) -> float:
        return self._tol * max(min(strength, self.largest_lambda) * self._penalty.lasso_share, self._least_scale)

    def _is_violated(self, slopes: Doubles, strength: float) -> bool:
        """Whether some feature outside the working set should have a coefficient."""
        outside = self._eligible.copy()
        outside[self.working.members] = False
        thresholds = strength * self._penalty.lasso_share * self._penalty.factors[outside]
        return bool((np.abs(slopes[outside]) > thresholds + self._tolerance(strength)).any())

    def _screen(self, states: list[object]) -> tuple[Doubles, Doubles]:
        """The slopes by sample, and along every feature."""
        by_sample = self._loss.by_sample(states)
        return by_sample, self._design.slopes(by_sample).astype(np.float64)

    def _scored(self, slopes: Doubles) -> Doubles:
        """The λ below which each penalised feature would enter a lasso."""
        factors = self._penalty.factors
        return np.divide(np.abs(slopes), factors, out=np.zeros_like(slopes), where=self._eligible & (factors > 0))

    def _add_candidates(self, strength: float) -> bool:
        """Returns False if a feature that is needed has no room."""
        working, scores = self.working, self._scores.copy()
        active = working.members[working.coefficients != 0]
        scores[active] = 0
        count = min(CANDIDATES + int(CANDIDATE_SHARE * len(active)), len(scores))
        best = np.top_k(scores, count, sorted=False)[1]
        scores[working.members] = 0
        # Those that are needed must get in, even when members that are idle score higher.
        best = np.union1d(best, scores.argmax())
        new = best[scores[best] > 0]
        new = new[np.argsort(scores[new], descending=True)[: working.capacity - len(working.members)]]
        if not len(new) and scores.max() > strength * self._penalty.lasso_share:
            return False
        if len(new):
            working.add(np.sort(new))
        return True
