"""The part of a sweep that reads genotypes. What goes in and what comes out stay on the card."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from openadmix.arrays import Doubles
from openadmix.compute.gpu import rows
from openadmix.compute.gpu.arrays import CardArray, rows_of
from openadmix.compute.gpu.frequency_step import CardFrequencyStep, StoredHessians
from openadmix.compute.gpu.plan import CardPlan, Mode
from openadmix.compute.steps import FrequencyStep, Halves, Method, Quadratics, SampleSums

# As on the CPU: for each population, the ordinary calls from which a sample's Hessian is estimated.
CALLS_PER_HESSIAN = 300
# A call's Hessian costs about K/5 times the rest of its work, so thinning beyond 2K would save under a tenth.
THINNING_PER_POPULATION = 2


class CardHalves(NamedTuple):
    """A `FrequencyStep`, and then `SampleSums`."""

    p: CardArray
    multipliers: CardArray
    p_gain: float
    p_slope: Doubles
    p_models: Quadratics | None
    loglik: float
    gradient: CardArray
    hessian: CardArray

    def fetch(self) -> Halves:
        step = FrequencyStep(self.p.fetch(), self.p_gain, self.multipliers.fetch(), self.p_slope, self.p_models)
        return step, SampleSums(self.loglik, self.gradient.fetch(), self.hessian.fetch())


class Sweeper:
    """For one fit. It knows nothing of `terms.haploid` or `terms.sparsity`."""

    def __init__(self, plan: CardPlan, fewest_calls: int) -> None:
        self.plan = plan
        self._thinning = max(1, min(THINNING_PER_POPULATION * plan.k, fewest_calls // (CALLS_PER_HESSIAN * plan.k)))
        # A sample whose Hessian one choice of SNPs underestimates would swing for ever on that choice.
        self._phase = 0

    @cached_property
    def _stored(self) -> StoredHessians:
        return StoredHessians(self.plan)

    def halves(self, q: CardArray, p: CardArray, method: Method) -> CardHalves:
        """If P does not move, `p` and `multipliers` are empty."""
        plan, k, samples = self.plan, self.plan.k, self.plan.calls.samples
        if (q.shape, p.shape) != ((samples, k), (plan.calls.snps, k)):
            raise ValueError(f"q and p have the wrong shapes, {q.shape} and {p.shape}")
        mode = Mode.SCORE if not plan.terms.moves_q(method) else Mode.EM if method is Method.EM else Mode.NEWTON
        thinning = self._thinning if method is Method.NEWTON else 1
        self._phase += 1
        step = CardFrequencyStep(plan, self._stored, q, p, method) if plan.terms.moves_p(method) else None
        oriented, flipped = CardArray.empty(plan.chunk_snps, k), CardArray.empty(plan.chunk_snps, dtype=np.uint8)
        totals = plan.new_totals(mode, samples, plan.chunk_snps)
        totals.memory.clear()
        for snps, calls in plan.calls.chunks(plan.chunk_snps):
            count = snps.stop - snps.start
            plan.launch("orient", count, p[snps], oriented, flipped, count)
            if step:
                step.move(snps, calls, oriented, flipped)
            arrays = calls, q, rows_of(plan.snp_weights, snps), oriented, flipped, totals
            sizes = count, samples, plan.calls.words, mode, thinning, (snps.start + self._phase) % thinning
            plan.launch("sample_sums", (samples, len(totals), plan.squares(mode)), *arrays, *sizes)

        logliks = CardArray.empty(samples, dtype=np.float64)
        gradient = CardArray.empty(samples, 0 if mode is Mode.SCORE else k)
        hessian = CardArray.empty(samples, plan.pairs if mode is Mode.NEWTON else 0)
        outputs = logliks, gradient, hessian
        plan.launch("gather_samples", samples, totals, plan.sample_weights, *outputs, samples, len(totals), mode)
        if step:
            return CardHalves(step.p, step.multipliers, *step.summary(), rows.total(logliks), gradient, hessian)
        empty = CardArray.empty(0, k)
        return CardHalves(empty, empty, 0.0, np.zeros((k, k)), None, rows.total(logliks), gradient, hessian)
