"""The first half of a sweep on the card: the step of P, a chunk of SNPs at a time."""

import math

import numpy as np

from openadmix.arrays import Doubles, floats, spread
from openadmix.compute.gpu import rows
from openadmix.compute.gpu.arrays import CardArray, rows_of
from openadmix.compute.gpu.plan import CardPlan, Mode
from openadmix.compute.steps import MODELLED_SNPS, Method, Quadratics

# These are the CPU's. All stored Hessians are dropped once the rows of Q have moved this far, in root mean square.
STALE_DISTANCE = 0.1
# One is dropped if its SNP gained this many times the mean, and more than rounding.
OUTLYING_GAIN, LEAST_OUTLYING_GAIN = 8.0, 1e-5


class StoredHessians:
    """Those of one SNP in `every`, each followed by the row of P at which it was taken."""

    def __init__(self, plan: CardPlan) -> None:
        snps, width = plan.calls.snps, plan.pairs + plan.k
        self.every = -(-snps // max(MODELLED_SNPS, plan.room // (4 * width)))
        self.records = CardArray.zeros(-(-snps // self.every), width)
        self.gains = CardArray.zeros(snps, dtype=np.float64)
        """Of each SNP's last step."""
        self.total_gain = 0.0
        self._q: CardArray | None = None

    def outlying_gain(self, q: CardArray, *, reuse: bool) -> float:
        """The last gain above which a SNP needs a new Hessian in a sweep from this Q."""
        if reuse and self._q is not None and rows.alignment(q, self._q, self._q) <= len(q) * STALE_DISTANCE**2:
            return max(OUTLYING_GAIN * self.total_gain / len(self.gains), LEAST_OUTLYING_GAIN)
        self._q = q
        return -math.inf


class CardFrequencyStep:
    def __init__(self, plan: CardPlan, stored: StoredHessians, q: CardArray, p: CardArray, method: Method) -> None:
        self._plan, self._stored, self._q, self._old = plan, stored, q, p
        self.p, self.multipliers = CardArray.empty(*p.shape), CardArray.zeros(*p.shape)
        self._mode, self._outlying_gain = Mode.EM, -math.inf
        if method is not Method.EM:
            self._mode, self._outlying_gain = Mode.NEWTON, stored.outlying_gain(q, reuse=method is Method.NEWTON)
        self._alleles = rows.outer_sum(plan.sample_weights, q)
        self._queue = CardArray.empty(2, plan.chunk_snps, dtype=np.int32), CardArray.empty(2, dtype=np.uint32)
        self._totals = plan.new_totals(self._mode, plan.chunk_snps, len(q))
        self._scratch = CardArray.empty(2 * plan.pairs, plan.chunk_snps)

    def move(self, snps: slice, calls: CardArray, oriented: CardArray, flipped: CardArray) -> None:
        """Steps these rows, in `p` and in `oriented`."""
        plan, stored, mode, totals, queue = self._plan, self._stored, self._mode, self._totals, self._queue
        count, old, new, gains = snps.stop - snps.start, self._old[snps], self.p[snps], stored.gains[snps]
        weights, place = rows_of(plan.snp_weights, snps), (snps.start, stored.every)

        queue[1].memory.clear()
        arrays = old, weights, gains, stored.records, new, *queue
        plan.launch("queue_snps", count, *arrays, count, *place, self._outlying_gain)

        totals.memory.clear()
        grid, operands = (count, len(totals), plan.squares(mode)), (self._q, plan.sample_weights, oriented, flipped)
        plan.launch("snp_sums", grid, calls, *operands, *queue, totals, count, len(self._q), plan.calls.words, mode)

        inputs = totals, *queue, old, flipped, weights, rows_of(plan.fixed_p, snps), self._alleles
        outputs = oriented, new, self.multipliers[snps], gains, stored.records, self._scratch
        plan.launch("snp_step", count, *inputs, *outputs, count, len(totals), *place, mode)

    def summary(self) -> tuple[float, Doubles, Quadratics | None]:
        """The gain, slope and models of a `FrequencyStep`, once all rows have moved."""
        plan, stored = self._plan, self._stored
        if self._mode is Mode.EM:
            return 0.0, np.zeros((plan.k, plan.k)), None
        stored.total_gain = rows.total(stored.gains)
        models = Quadratics(
            rows.spread_rows(self.p, MODELLED_SNPS, stored.every),
            rows.spread_rows(self.multipliers, MODELLED_SNPS, stored.every),
            floats(rows.spread_rows(stored.records, MODELLED_SNPS)[:, : plan.pairs]),
        )
        if (weights := plan.terms.snp_weights) is not None:
            models = models.weighted(weights[stored.every * spread(len(stored.records), MODELLED_SNPS)])
        return stored.total_gain, rows.outer_sum(self.multipliers, self.p, plan.snp_weights).fetch()[0], models
