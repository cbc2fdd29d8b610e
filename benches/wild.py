"""Panels like those of wild species: few samples in uneven groups, rare and private alleles, and missing calls."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Wild(NamedTuple):
    calls: NDArray[np.int8]
    """Samples × SNPs, with -1 for no call."""
    q: NDArray[np.float64]
    k: int
    """A K to fit, from 2 to 8, which may be above or below the number of groups."""


def _between(rng: np.random.Generator, low: float, high: float, size: int | None = None) -> NDArray[np.float64]:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def wild_panel(seed: int) -> Wild:
    rng = np.random.default_rng([seed, 17])
    groups, samples, snps = int(rng.integers(2, 10)), _between(rng, 40, 300), int(_between(rng, 1000, 5000))
    weights = _between(rng, 1, 15, groups)
    sizes = np.maximum(2, np.round(samples * weights / weights.sum())).astype(int)

    # Groups split from a random earlier one, and each branch drifts and gains alleles of its own.
    branches, private = [_between(rng, 0.005, 0.5, snps)], rng.random(snps) < rng.uniform(0, 0.6)
    branches[0][private] = 0
    owner, scale = rng.integers(2 * groups - 2, size=snps), _between(rng, 0.02, 0.25)
    for branch in range(groups - 1):
        parent = branches.pop(rng.integers(len(branches)))
        for child in (2 * branch, 2 * branch + 1):
            fst = min(scale * _between(rng, 0.3, 3), 0.6)
            start = np.where(private & (owner == child), rng.beta(0.6, 1.5, snps), parent).clip(1e-9, 1 - 1e-9)
            branches.append(rng.beta(start * (1 / fst - 1), (1 - start) * (1 / fst - 1)))

    q = np.repeat(np.eye(groups), sizes, axis=0)
    for hybrid in np.flatnonzero(rng.random(len(q)) < rng.uniform(0, 0.2)):
        share = rng.uniform(0.1, 0.5)
        q[hybrid] = (1 - share) * q[hybrid] + share * np.eye(groups)[rng.integers(groups)]
    calls = rng.binomial(2, (q @ np.array(branches)).clip(0, 1)).astype(np.int8)

    # Samples differ in their depth, and a group loses whole loci where a restriction site has mutated.
    missing = rng.uniform(0, 0.35)
    calls[rng.random(calls.shape) < rng.beta(2, 2 / max(missing, 0.01) - 2, (len(q), 1))] = -1
    calls[(rng.random((groups, snps)) < missing / 2)[q.argmax(axis=1)]] = -1
    varies = (calls > 0).any(axis=0) & ((calls == 0) | (calls == 1)).any(axis=0)
    return Wild(calls[:, varies], q, int(rng.integers(2, 9)))
