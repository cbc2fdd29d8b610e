"""The engine for this machine's CPUs."""

import itertools
from functools import cached_property
from typing import Any

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Counts, Floats, Indices, Labels, floats, spread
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

# For each population, the ordinary calls from which a sample's Hessian is estimated.
CALLS_PER_HESSIAN = 300
# All stored Hessians are dropped once the rows of Q have moved this far, in root mean square.
STALE_DISTANCE = 0.1
BLOCK_SNPS = 128


def stored_snps(n_samples: int, n_snps: int, k: int) -> int:
    """How many SNPs keep their Hessians: they may take 256 MB, or a tenth of the packed genotypes' size."""
    room = max(256 << 20, n_samples * n_snps // 40)
    return min(n_snps, room // (2 * k * (k + 3)))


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
        is_modelled = method is not Method.EM and terms.moves_p(method)
        stored = self._hessian_store(point.q, terms, exact) if is_modelled else None
        thinning = 1 if exact or np.all(terms.fixed_q) else max(1, self._fewest_calls // (CALLS_PER_HESSIAN * k))
        step, sums = self._halves(point, terms, method, thinning=thinning, phase=next(self._phases), stored=stored)
        if stored is not None:
            # A store that ends inside a block holds nothing for that block.
            rows = spread(len(stored) if len(stored) == len(step.p) else len(stored) - BLOCK_SNPS, MODELLED_SNPS)
            step = step._replace(models=frequency_models(step.p, step.pressure, stored[rows, :-k], rows, terms))
        return step, sums

    def _halves(self, point: Point, terms: Terms, method: Method, **hardware: Any) -> Halves:
        outcome = _core.sweep(
            runtime.workers(),
            self.packed(terms.fold),
            *point,
            moves_q=terms.moves_q(method),
            moves_p=terms.moves_p(method),
            em=method is Method.EM,
            fixed_p=None if isinstance(terms.fixed_p, bool) else terms.fixed_p,
            snp_weights=terms.snp_weights,
            ploidy=terms.ploidy,
            **hardware,
        )
        sums = SampleSums(outcome["loglik"], outcome["q_gradient"], outcome["q_hessian"])
        p, pressure = outcome["p"], outcome["pressure"]
        weighted = pressure if terms.snp_weights is None or not len(p) else pressure * terms.snp_weights[:, None]
        return FrequencyStep(p, outcome["p_gain"], pressure, (weighted.T @ p).astype(np.float64), None), sums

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


def frequency_models(p: Floats, pressure: Floats, hessians: Floats, rows: Indices, terms: Terms) -> Quadratics:
    """Around these rows of P, for which the `hessians` are given."""
    models = Quadratics(p[rows], pressure[rows], hessians)
    return models if terms.snp_weights is None else models.weighted(terms.snp_weights[rows])


def _is_stale(old_q: Floats, old: Terms, q: Floats, terms: Terms) -> bool:
    """A SNP's own weight does not enter its Hessian, so bootstrap replicates share one store."""
    same_calls = terms.fold == old.fold and np.array_equal(np.asarray(terms.ploidy), np.asarray(old.ploidy))
    return not same_calls or bool(np.square(q - old_q).sum() > len(q) * STALE_DISTANCE**2)
