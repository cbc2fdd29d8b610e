"""The engine for an NVIDIA GPU. A fit's genotypes, Q and P stay there."""

import threading
from contextlib import suppress
from functools import cache, cached_property
from typing import Self

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Counts, Floats, Indices, Labels, floats
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.engine import Engine, LocalEngine
from openadmix.compute.gpu.arrays import CardArray
from openadmix.compute.gpu.calls import CardCalls
from openadmix.compute.gpu.card import card as card
from openadmix.compute.gpu.plan import CardPlan
from openadmix.compute.gpu.state import CardState
from openadmix.compute.gpu.sweep import Sweeper
from openadmix.compute.state import State
from openadmix.compute.steps import Fold, Halves, Method, Point, Terms
from openadmix.errors import DeviceError
from openadmix.io.genotypes import Genotypes, from_array

# The CPUs search a thinned view with fewer calls sooner than kernels for each of the search's K would compile.
CPU_CALLS = 100_000_000
# Between the CPU's sweep and the GPU's: in Q and P, and as a share of the log-likelihood.
ROWS_DIFFER, LOGLIKS_DIFFER = 2e-3, 1e-5


class _Upload:
    """One view's calls, which go to the card when they are first wanted."""

    def __init__(self, card: _core.Card, packed: _core.Packed, larger: Self | None) -> None:
        self._card, self._packed, self._larger, self._lock = card, packed, larger, threading.Lock()
        self._calls: CardCalls | None = None

    def calls(self, fold: Fold | None = None) -> CardCalls:
        with self._lock:
            self._calls = self._calls or CardCalls(self._packed, self._nearest())
        return CardCalls(self._packed.masked(*fold), self._calls) if fold else self._calls

    def _nearest(self) -> CardCalls | None:
        return self._calls or (self._larger._nearest() if self._larger else None)

    def __del__(self) -> None:
        # A view keeps the one that it came from, so when the first goes, other programs may have the memory.
        self._calls = None
        if self._larger is None:
            with suppress(DeviceError):
                self._card.trim()


class CudaEngine(LocalEngine):
    def __init__(self, genotypes: Genotypes, larger: CudaEngine | None = None) -> None:
        super().__init__(genotypes)
        # Thinned views have at most half of all the calls.
        self._cpu_calls: int = larger._cpu_calls if larger else min(CPU_CALLS, _size(genotypes) // 2)
        shares = larger is not None and larger.genotypes is genotypes
        upload = larger.upload if larger else None
        self.upload: _Upload = upload if upload and shares else _Upload(card(), genotypes.packed, upload)
        self._last_sweeper: Sweeper | None = None

    def on(self, genotypes: Genotypes) -> Engine:
        if _size(genotypes) <= self._cpu_calls:
            return CpuEngine(genotypes)
        engine = CudaEngine(genotypes, self)
        if engine.upload.calls().is_resident:
            genotypes._count_with(engine._count)
        return engine

    def start(self, point: Point, terms: Terms) -> State:
        if terms.sparsity or (terms.haploid and terms.haploid.snps.any()):
            return super().start(point, terms)
        return CardState(self._sweeper(terms, point.q.shape[1]), CardArray.of(point.q), CardArray.of(point.p))

    def halves(self, point: Point, terms: Terms, method: Method) -> Halves:
        sweeper, k = self._last_sweeper, point.q.shape[1]
        if sweeper is None or sweeper.plan.terms is not terms or sweeper.plan.k != k:
            # The old one's memory is wanted for the new.
            sweeper = self._last_sweeper = None
            sweeper = self._last_sweeper = self._sweeper(terms, k)
        return sweeper.halves(CardArray.of(point.q), CardArray.of(point.p), method).fetch()

    def product(self, coding: Floats, operand: Floats, *, by_snp: bool) -> Floats:
        # The CPUs would take longer to send a call than to multiply by it.
        calls = self.upload.calls()
        return (calls if calls.is_resident else CpuEngine(self.genotypes)).product(coding, operand, by_snp=by_snp)

    def counts(self, labels: Labels, clusters: int, fold: Fold | None = None) -> Counts:
        if self.upload.calls().is_resident:
            return self.upload.calls(fold).counts(labels, clusters)
        return CpuEngine(self.genotypes).counts(labels, clusters, fold)

    def _count(self) -> tuple[Counts, Indices]:
        calls = self.upload.calls()
        return calls.counts(np.zeros(calls.samples, np.int32), 1)[:, 0], calls.sample_counts()

    @cached_property
    def _fewest_calls(self) -> int:
        calls = self.genotypes.sample_counts.sum(axis=1)
        return int(calls.min(where=calls > 0, initial=self.genotypes.n_variants))

    def _sweeper(self, terms: Terms, k: int) -> Sweeper:
        self._check(k)
        return Sweeper(CardPlan(self.upload.calls(terms.fold), terms, k), self._fewest_calls)

    def _check(self, k: int) -> None:
        check_against_cpu(k)


def _size(genotypes: Genotypes) -> int:
    return genotypes.n_samples * genotypes.n_variants


class _Unchecked(CudaEngine):
    def _check(self, k: int) -> None:
        pass


@cache
def check_against_cpu(k: int) -> None:
    """One small sweep by each method, with enough calls that every row's step is unique."""
    runtime.status(f"Compiling and checking the GPU's kernels for K = {k}")
    rng, samples, snps = np.random.default_rng(k), 20 * k + 50, 40 * k + 70
    point = Point(floats(rng.dirichlet(np.full(k, 0.3), samples).clip(1e-3)), floats(rng.uniform(0.1, 0.9, (snps, k))))
    point.q[:] /= point.q.sum(axis=1, keepdims=True)
    genotypes = from_array(np.where(rng.random((samples, snps)) < 0.05, -1, rng.binomial(2, point.q @ point.p.T)))
    terms = Terms(rng.integers(3, size=snps, dtype=np.uint8), rng.integers(1, 3, samples, np.uint8))
    for method in (Method.EXACT_NEWTON, Method.EM):
        cpu, gpu = (kind(genotypes).start(point, terms).sweep(method) for kind in (CpuEngine, _Unchecked))
        gap = np.max(
            [np.abs(ours - theirs).max() for ours, theirs in zip(cpu.end.fetch(), gpu.end.fetch(), strict=True)]
        )
        if not (gap < ROWS_DIFFER and abs(gpu.loglik / cpu.loglik - 1) < LOGLIKS_DIFFER):
            raise DeviceError(
                f"The GPU ({card().name}) and the CPU disagree on a small sweep at K = {k}, by {gap:.2g} in Q or P and "
                f"{gpu.loglik - cpu.loglik:.2g} in the log-likelihood. Use --device cpu, and please report this."
            )
