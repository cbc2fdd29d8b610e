"""The engine for this machine's CPUs."""

import itertools
from functools import cached_property

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Counts, Floats, Labels, floats, spread
from openadmix.compute.engine import Curvature, Fold, Method, Point, Quadratics, Sweep, Terms
from openadmix.io.genotypes import Genotypes

# For each population, the ordinary calls from which a sample's Hessian is estimated.
CALLS_PER_HESSIAN = 300
# All stored Hessians are dropped once the rows of Q have moved this far, in root mean square.
STALE_DISTANCE = 0.1
MODELLED_SNPS = 1000
BLOCK_SNPS = 128


def stored_snps(n_samples: int, n_snps: int, k: int) -> int:
    """How many SNPs keep their Hessians: they may take 256 MB, or a tenth of the packed genotypes' size."""
    room = max(256 << 20, n_samples * n_snps // 40)
    return min(n_snps, room // (2 * k * (k + 3)))


class CpuEngine:
    def __init__(self, genotypes: Genotypes) -> None:
        self.genotypes = genotypes
        # A sample whose Hessian one choice of SNPs underestimates would swing for ever on that choice.
        self._phases = itertools.count()
        self._stored: Floats | None = None
        self._stored_at: Floats | None = None
        self._stored_terms: Terms | None = None

    def on(self, genotypes: Genotypes) -> "CpuEngine":
        return CpuEngine(genotypes)

    def sweep(self, point: Point, terms: Terms, method: Method = Method.NEWTON) -> Sweep:
        q, p = point
        moves_q, moves_p = not np.all(terms.fixed_q), not np.all(terms.fixed_p)
        exact = method is not Method.NEWTON
        stored = self._hessian_store(q, terms, exact) if moves_p and method is not Method.EM else None
        outcome = _core.sweep(
            runtime.workers(),
            self._packed(terms.fold),
            q,
            p,
            moves_q=moves_q,
            moves_p=moves_p,
            em=method is Method.EM,
            fixed_p=None if isinstance(terms.fixed_p, bool) else terms.fixed_p,
            snp_weights=terms.snp_weights,
            ploidy=terms.ploidy,
            thinning=1 if exact else max(1, self._fewest_calls // (CALLS_PER_HESSIAN * q.shape[1])),
            phase=next(self._phases),
            stored=stored,
        )
        if moves_p:
            p = outcome["p"]
        if method is Method.EM:
            if moves_q:
                q = np.where(np.reshape(terms.fixed_q, (-1, 1)), q, _em_proportions(q, outcome["q_gradient"]))
            return Sweep(Point(q, p), outcome["loglik"], np.nan, np.nan)
        q_gain, curvature = 0.0, None
        if moves_q:
            outcome["q_gradient"][terms.fixed_q] = 0
            models = Quadratics(q, outcome["q_gradient"], outcome["q_hessian"])
            solver = models.solver(simplex=True)
            q, q_gain = solver.solve()
            q[terms.fixed_q] = point.q[terms.fixed_q]
            if stored is not None and terms.all_free:
                curvature = Curvature(models, solver, *_frequency_models(p, outcome["pressure"], stored, terms))
        return Sweep(Point(q, p), outcome["loglik"], outcome["p_gain"], q_gain, curvature)

    def score(self, point: Point, terms: Terms) -> float:
        outcome = _core.sweep(
            runtime.workers(),
            self._packed(terms.fold),
            *point,
            moves_q=False,
            moves_p=False,
            snp_weights=terms.snp_weights,
            ploidy=terms.ploidy,
        )
        return outcome["loglik"]

    def product(self, coding: Floats, operand: Floats, *, by_snp: bool, fold: Fold | None = None) -> Floats:
        return self._packed(fold).product(runtime.workers(), floats(coding), floats(operand), by_snp)

    def counts(self, labels: Labels, clusters: int, fold: Fold | None = None) -> Counts:
        return self._packed(fold).counts_by_cluster(runtime.workers(), labels, clusters)

    def _packed(self, fold: Fold | None) -> _core.Packed:
        return self.genotypes.packed.masked(*fold) if fold else self.genotypes.packed

    @cached_property
    def _fewest_calls(self) -> int:
        calls = self.genotypes.sample_counts.sum(axis=1)
        return int(calls.min(where=calls > 0, initial=self.genotypes.n_variants))

    def _hessian_store(self, q: Floats, terms: Terms, clear: bool) -> Floats:
        k = q.shape[1]
        if self._stored is None or self._stored_at is None or self._stored_at.shape != q.shape:
            rows = stored_snps(len(q), self.genotypes.n_variants, k)
            self._stored = np.zeros((rows, k * (k + 3) // 2), np.float32)
        elif (
            clear
            or terms is not self._stored_terms
            or np.square(q - self._stored_at).sum() > len(q) * STALE_DISTANCE**2
        ):
            self._stored[:, -k] = 0
        else:
            return self._stored
        self._stored_at, self._stored_terms = q, terms
        return self._stored


def _em_proportions(q: Floats, factors: Floats) -> Floats:
    # A sample with no calls has factors of 0, and keeps its row.
    weighted = q * np.maximum(factors, 1e-20)
    return floats(np.maximum(weighted / weighted.sum(axis=1, keepdims=True), _core.BOUND))


def _frequency_models(p: Floats, pressure: Floats, stored: Floats, terms: Terms) -> tuple[Quadratics, Floats]:
    # A store that ends inside a block holds nothing for that block.
    rows = spread(len(stored) if len(stored) == len(p) else len(stored) - BLOCK_SNPS, MODELLED_SNPS)
    hessians = stored[rows, : -p.shape[1]]
    if terms.snp_weights is not None:
        pressure *= terms.snp_weights[:, None]
        hessians *= terms.snp_weights[rows, None]
    return Quadratics(p[rows], pressure[rows], hessians), pressure
