"""Panels with known ancestry, unlike those of make_truth.py. No setting of the corrected estimator was chosen on them.

Each gives calls as make_truth.py does (SNPs × samples, with MISSING), and the true Q.
"""

import numpy as np
from numpy.typing import NDArray

from make_panel import MISSING, drift

type Design = tuple[NDArray[np.uint8], NDArray[np.float64]]


def _frequencies(rng: np.random.Generator, snps: int, *fsts: float) -> NDArray[np.float64]:
    root = rng.beta(0.5, 1.5, snps).clip(0.02, 0.98)
    return np.column_stack([drift(rng, root, fst) for fst in fsts])


def _calls(rng: np.random.Generator, p: NDArray[np.float64], q: NDArray[np.float64]) -> NDArray[np.uint8]:
    return rng.binomial(2, (p @ q.T).clip(0, 1)).astype(np.uint8)


def cline(rng: np.random.Generator) -> Design:
    """A hybrid zone sampled along a transect, at uneven depth."""
    share = 1 / (1 + np.exp(rng.uniform(-6, 6, 70)))
    q = np.column_stack([share, 1 - share])
    calls = _calls(rng, _frequencies(rng, 6000, 0.04, 0.1), q)
    calls[rng.random(calls.shape) < rng.uniform(0, 0.6, len(q))] = MISSING
    return calls, q


def crosses(rng: np.random.Generator) -> Design:
    """Five populations of 6 to 30 in two clades, with first crosses and backcrosses."""
    clades = _frequencies(rng, 12_000, 0.1, 0.1)
    p = np.column_stack([drift(rng, clades[:, clade], 0.04) for clade in (0, 0, 0, 1, 1)])
    parents = np.eye(5)[np.array([rng.choice(5, 2, replace=False) for _ in range(20)])]
    shares = rng.choice([0.5, 0.25], (20, 1))
    q = np.vstack(
        [np.repeat(np.eye(5), [30, 12, 6, 20, 8], axis=0), shares * parents[:, 0] + (1 - shares) * parents[:, 1]]
    )
    return _calls(rng, p, q), q


def ancient(rng: np.random.Generator) -> Design:
    """Living samples from three sources, and old admixed ones with one read at a fifth of the SNPs."""
    q = np.vstack([np.repeat(np.eye(3), [25, 15, 8], axis=0), rng.dirichlet([2, 1, 1], 40)])
    p = _frequencies(rng, 40_000, 0.02, 0.03, 0.06)
    calls = _calls(rng, p, q)
    reads = 2 * rng.binomial(1, calls[:, 48:] / 2)
    calls[:, 48:] = np.where(rng.random(reads.shape) < 0.2, reads, MISSING)
    return calls, q


def selfing(rng: np.random.Generator) -> Design:
    """A plant whose two alleles are copies of one at four SNPs in five."""
    q = rng.dirichlet(np.full(4, 0.5), 160)
    q[:60] = np.repeat(np.eye(4), 15, axis=0)
    calls = _calls(rng, _frequencies(rng, 9000, 0.05, 0.1, 0.15, 0.25), q)
    return np.where(rng.random(calls.shape) < 0.8, 2 * rng.binomial(1, calls / 2), calls).astype(np.uint8), q


def breeds(rng: np.random.Generator) -> Design:
    """Seven drifted breeds of 4 to 40, and village animals that draw on all of them."""
    q = np.vstack([np.repeat(np.eye(7), [40, 25, 15, 10, 6, 5, 4], axis=0), rng.dirichlet(np.full(7, 0.6), 45)])
    calls = _calls(rng, _frequencies(rng, 15_000, 0.05, 0.08, 0.12, 0.2, 0.1, 0.25, 0.15), q)
    calls[rng.random(calls.shape) < 0.05] = MISSING
    return calls, q


DESIGNS = {design.__name__: design for design in (cline, crosses, ancient, selfing, breeds)}
