"""The engine for this machine's CPUs."""

import itertools
from functools import cached_property
from typing import NamedTuple

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Bytes, Counts, Flags, Floats, Labels, floats
from openadmix.compute.engine import Engine, LocalEngine
from openadmix.compute.steps import (
    MODELLED_SNPS,
    Fold,
    FrequencyStep,
    Halves,
    Method,
    Point,
    Quadratics,
    SampleSums,
    Terms,
)
from openadmix.io.genotypes import Genotypes

# For each population, the ordinary calls from which a sample's Hessian is estimated. Twice as many save no sweep.
CALLS_PER_HESSIAN = 150
# So no call that is left to chance stands for more than a few per cent of its Hessian.
SURE_SIZE = 1.5
# All stored Hessians are dropped once the rows of Q have moved this far, in root mean square.
STALE_DISTANCE = 0.1
# With fewer samples, a SNP's Hessian is made again sooner than it is stored and checked.
LEAST_STORED_SAMPLES = 400
# Enough rows to tell how far Q has moved.
WATCHED_SAMPLES = 4096


class Plan(NamedTuple):
    """What the kernel is to do. rust/admixture/src/pass.rs describes each field."""

    moves_q: bool = True
    moves_p: bool = True
    em: bool = False
    fixed_p: Flags | None = None
    snp_weights: Bytes | None = None
    ploidy: Bytes | None = None
    thinning: int = 1
    phase: int = 0
    sure: float = SURE_SIZE
    modelled: int = MODELLED_SNPS


def stored_snps(n_samples: int, n_snps: int, k: int) -> int:
    """How many SNPs keep their Hessians: they may take 256 MB, or a tenth of the packed genotypes' size."""
    room = max(256 << 20, n_samples * n_snps // 40)
    return min(n_snps, room // (2 * k * (k + 3))) if n_samples >= LEAST_STORED_SAMPLES else 0


class CpuEngine(LocalEngine):
    def __init__(self, genotypes: Genotypes, share: float = 1.0) -> None:
        """`share` is how much of all the SNPs these are, if other engines' sums will be added to this one's."""
        super().__init__(genotypes)
        self._share = share
        # A sample whose Hessian one choice of SNPs underestimates would swing for ever on that choice.
        self._phases = itertools.count()
        self._stored: Floats | None = None
        self._stored_for: tuple[Floats, Terms] | None = None
        self._masked: tuple[Fold | None, _core.Packed] = None, genotypes.packed

    def on(self, genotypes: Genotypes) -> Engine:
        return CpuEngine(genotypes)

    def halves(self, point: Point, terms: Terms, method: Method) -> Halves:
        k, exact = point.q.shape[1], method is not Method.NEWTON
        moves_q, moves_p = terms.moves_q(method), terms.moves_p(method)
        is_modelled = moves_p and method is not Method.EM
        thinning = 1 if exact or not moves_q else self._fewest_calls // (CALLS_PER_HESSIAN * k)
        plan = Plan(
            moves_q,
            moves_p,
            em=method is Method.EM,
            fixed_p=None if isinstance(terms.fixed_p, bool) else terms.fixed_p,
            snp_weights=terms.snp_weights,
            ploidy=terms.ploidy,
            thinning=max(thinning, 1),
            phase=next(self._phases),
        )
        stored = self._hessian_store(point.q, terms, exact) if is_modelled else None
        outcome = _core.sweep(runtime.workers(), self.packed(terms.fold), *point, plan, stored)
        sample = outcome["p_models"]
        models = Quadratics(sample[:, :k], sample[:, k : 2 * k], sample[:, 2 * k :]) if len(sample) else None
        step = FrequencyStep(outcome["p"], outcome["p_gain"], outcome["multipliers"], outcome["p_slope"], models)
        return step, SampleSums(outcome["loglik"], outcome["q_gradient"], outcome["q_hessian"])

    def product(self, coding: Floats, operand: Floats, *, by_snp: bool) -> Floats:
        return self.genotypes.packed.product(runtime.workers(), floats(coding), floats(operand), by_snp)

    def counts(self, labels: Labels, clusters: int, fold: Fold | None = None) -> Counts:
        return self.packed(fold).counts_by_cluster(runtime.workers(), labels, clusters)

    def packed(self, fold: Fold | None) -> _core.Packed:
        if fold and fold != self._masked[0]:
            self._masked = fold, self.genotypes.packed.masked(*fold)
        return self._masked[1] if fold else self.genotypes.packed

    @cached_property
    def _fewest_calls(self) -> int:
        calls = self.genotypes.sample_counts.sum(axis=1)
        return int(calls.min(where=calls > 0, initial=self.genotypes.n_variants) / self._share)

    def _hessian_store(self, q: Floats, terms: Terms, clear: bool) -> Floats:
        k = q.shape[1]
        if self._stored is None or self._stored_for is None or self._stored_for[0].shape != q.shape:
            rows = stored_snps(len(q), self.genotypes.n_variants, k)
            self._stored = np.zeros((rows, k * (k + 3) // 2), np.float32)
        elif clear or _is_stale(*self._stored_for, q, terms):
            self._stored[:, -k] = 0
        else:
            return self._stored
        self._stored_for = q, terms
        return self._stored


def _is_stale(old_q: Floats, old: Terms, q: Floats, terms: Terms) -> bool:
    """A SNP's own weight does not enter its Hessian, so bootstrap replicates share one store."""
    same_calls = terms.fold == old.fold and np.array_equal(np.asarray(terms.ploidy), np.asarray(old.ploidy))
    return not same_calls or _distance(old_q, q) > STALE_DISTANCE


def _distance(old_q: Floats, q: Floats) -> float:
    """The root mean square move of an even sample of the rows."""
    move = q[:: 1 + len(q) // WATCHED_SAMPLES] - old_q[:: 1 + len(q) // WATCHED_SAMPLES]
    return float(np.sqrt(np.vdot(move, move) / len(move)))
