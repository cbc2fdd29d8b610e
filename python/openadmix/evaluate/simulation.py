"""Cohorts with a known truth, by the model of Pritchard, Stephens and Donnelly."""

from dataclasses import dataclass

import numpy as np

from openadmix import _core, checks, defaults
from openadmix.arrays import Doubles, floats
from openadmix.io.genotypes import Genotypes, numbered

CHUNK_CALLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Simulation:
    genotypes: Genotypes
    q: Doubles
    p: Doubles
    """Frequencies of the allele `a2`, as in a fit."""


def simulate(
    n_samples: int,
    n_variants: int,
    k: int,
    *,
    fst: float = 0.05,
    alpha: float = 0.2,
    missing: float = 0.0,
    seed: int = defaults.SEED,
) -> Simulation:
    """Populations drift by `fst` from one ancestor (Balding and Nichols), and ancestry is Dirichlet(`alpha`)."""
    checks.whole_number("The number of variants", n_variants, 1)
    k = checks.populations(k, checks.whole_number("The number of samples", n_samples, 1))
    checks.number("fst", fst, 1e-6, 0.999)
    checks.number("alpha", alpha, 1e-4, 1e6)
    checks.number("missing", missing, 0, 1)
    rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
    ancestral = rng.uniform(0.05, 0.95, (n_variants, 1))
    p = rng.beta(ancestral * (1 / fst - 1), (1 - ancestral) * (1 / fst - 1), (n_variants, k))
    q = rng.dirichlet(np.full(k, alpha), n_samples)
    step, chunks = max(1, CHUNK_CALLS // n_samples), []
    for start in range(0, n_variants, step):
        h = floats(p[start : start + step]) @ floats(q.T)
        draws = rng.random(h.shape, np.float32)
        calls = (draws < h * h).astype(np.int8) + (draws < h * (2 - h))
        if missing:
            calls[rng.random(h.shape, np.float32) < missing] = -1
        chunks.append(_core.Packed.pack(calls))
    return Simulation(numbered(_core.Packed.stack(chunks)), q, p)
