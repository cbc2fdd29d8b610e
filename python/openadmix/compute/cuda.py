"""The engine for an NVIDIA GPU. Sweeps run there, and the other passes on the CPUs."""

import ctypes
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Counts, Floats, Labels, floats
from openadmix.compute.cpu import CpuEngine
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
from openadmix.errors import DeviceError
from openadmix.io.genotypes import Genotypes, from_array

# A thinned view with fewer calls is swept on the CPUs sooner than kernels for each of the search's K would compile.
CPU_CALLS = 20_000_000
# Between the CPU's sweep and the GPU's: in Q and P, and as a share of the log-likelihood.
ROWS_DIFFER, LOGLIKS_DIFFER = 2e-3, 1e-5


@cache
def load_compiler() -> None:
    """NVRTC from PyPI is on no search path, but once it is loaded, its name finds it."""
    package = find_spec("nvidia")
    for folder in package.submodule_search_locations or () if package else ():
        for pattern in ("*/libnvrtc-builtins.so.*", "*/libnvrtc.so.*", "*/nvrtc-builtins64_*.dll", "*/nvrtc64_*_0.dll"):
            for library in Path(folder, "cuda_nvrtc").glob(pattern):
                ctypes.CDLL(str(library))


@cache
def card() -> _core.Card:
    opened = _core.Card()
    load_compiler()
    return opened


class _Upload:
    """One view's calls on the card, under one fold mask at a time."""

    def __init__(self) -> None:
        self._held: tuple[Fold | None, _core.Uploaded] | None = None

    def of(self, packed: _core.Packed, fold: Fold | None) -> _core.Uploaded:
        if self._held is None or self._held[0] != fold:
            self._held = None
            self._held = fold, card().upload(runtime.workers(), packed.masked(*fold) if fold else packed)
        return self._held[1]


class CudaEngine(LocalEngine):
    def __init__(self, genotypes: Genotypes, cpu_calls: int | None = None) -> None:
        super().__init__(genotypes)
        card()
        calls = genotypes.n_samples * genotypes.n_variants
        self._cpu_calls = min(CPU_CALLS, calls // 4) if cpu_calls is None else cpu_calls
        self._cpu = CpuEngine(genotypes)
        self.upload = _Upload()

    def on(self, genotypes: Genotypes) -> Engine:
        if genotypes.n_samples * genotypes.n_variants < self._cpu_calls:
            return CpuEngine(genotypes)
        engine = CudaEngine(genotypes, self._cpu_calls)
        if genotypes is self.genotypes:
            engine.upload = self.upload
        return engine

    def halves(self, point: Point, terms: Terms, method: Method) -> Halves:
        k, count = point.q.shape[1], len(point.p)
        self._check(k)
        rows = np.arange(0, count, -(-count // min(count, MODELLED_SNPS)))
        kept = np.zeros((min(count, MODELLED_SNPS), k * (k + 1) // 2), np.float32)
        p, pressure, gain, *sums = self.upload.of(self.genotypes.packed, terms.fold).sweep(
            runtime.workers(),
            *point,
            terms.moves_q(method),
            terms.moves_p(method),
            method is Method.EM,
            None if isinstance(terms.fixed_p, bool) else terms.fixed_p,
            terms.snp_weights,
            terms.ploidy,
            kept,
        )
        weights = np.ones(len(p), np.uint8) if terms.snp_weights is None else terms.snp_weights[: len(p)]
        models = None
        if len(p) and method is not Method.EM:
            models = Quadratics(p[rows], pressure[rows], kept[: len(rows)]).weighted(weights[rows])
        slope = ((pressure * weights[:, None]).T @ p).astype(np.float64)
        return FrequencyStep(p, gain, pressure, slope, models), SampleSums._make(sums)

    def product(self, coding: Floats, operand: Floats, *, by_snp: bool) -> Floats:
        return self._cpu.product(coding, operand, by_snp=by_snp)

    def counts(self, labels: Labels, clusters: int, fold: Fold | None = None) -> Counts:
        return self._cpu.counts(labels, clusters, fold)

    def _check(self, k: int) -> None:
        check_against_cpu(k)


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
