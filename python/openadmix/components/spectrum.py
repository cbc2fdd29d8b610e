"""The leading eigenvectors of a kinship, and how far they shrink a sample that took no part in them."""

from collections.abc import Callable

import numpy as np

from openadmix import runtime
from openadmix.arrays import Doubles
from openadmix.compute.blas import Reals
from openadmix.compute.eigen import BLOCK, leading

# Components that stand clear of the noise need few products. Those within it need many, and get them while that
# takes no more than this many calls in all.
AFFORDABLE_CALLS, LEAST_ROUNDS, MOST_ROUNDS = 1e10, 12, 200
# Residuals, as shares of the eigenvalue: the one that is aimed for, and the one above which the user is told.
TOLERANCE, UNSETTLED = 3e-6, 2e-3
# An eigenvalue below this share of the first is a rounding error.
NEGLIGIBLE = 1e-6


def leading_axes(
    multiply: Callable[[Reals], Reals], shape: tuple[int, int], count: int, seed: int
) -> tuple[Doubles, Doubles]:
    """Eigenvalues and samples × components eigenvectors, from products with rows. Each reads a matrix of `shape`."""

    def reported(rows: Reals) -> Reals:
        runtime.status(f"Principal components of {shape[0]:,} samples")
        return multiply(rows)

    rounds = int(np.clip(AFFORDABLE_CALLS / shape[0] / shape[1], LEAST_ROUNDS, MOST_ROUNDS))
    values, vectors, errors = (part[:count] for part in leading(reported, shape[0], count, seed, rounds, TOLERANCE))
    if len(loose := np.flatnonzero(errors > UNSETTLED * values + NEGLIGIBLE * values[0]) + 1):
        runtime.note(
            f"These principal components did not converge: {', '.join(map(str, loose))}. Their eigenvalues are so "
            "close to the next that they are mostly noise, and another seed would give others. Use fewer."
        )
    return np.maximum(values, 0), vectors.T


def usual_signs(vectors: Doubles) -> Doubles:
    """Those that make the largest entry of each column positive."""
    return np.where(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])] < 0, -1.0, 1.0)


def shrinkage(
    multiply: Callable[[Reals], Reals], values: Doubles, vectors: Doubles, trace: float, seed: int
) -> Doubles:
    """For each component, a new sample's expected score over that of a like sample which took part.

    A sample's own noise pulls a component towards it. The ratio is 1/(λ·m(λ)), where m(λ) is the mean of 1/(λ − μ)
    over the other eigenvalues μ (Dey and Lee 2019). Those are taken as Marchenko and Pastur's, with their own mean
    and variance.
    """
    n_samples, count = vectors.shape
    if (others := n_samples - 1 - count) < 1 or (mean := (trace - values.sum()) / others) < NEGLIGIBLE * values[0]:
        # With every component in hand, the last half stand for the noise.
        kept = count // 2
        ratios = shrinkage(multiply, values[:kept], vectors[:, :kept], trace, seed) if kept else np.ones(1)
        return np.pad(ratios, (0, count - len(ratios)), "edge")
    probes = np.random.default_rng(seed).standard_normal((BLOCK, n_samples))
    probes -= probes.mean(axis=1, keepdims=True) + probes @ vectors @ vectors.T
    aspect = np.square(multiply(probes) - mean * probes).sum() / np.square(probes).sum() / mean**2
    # A component within the noise is shrunk as much as one at its edge.
    excess = np.maximum(values / mean, (1 + np.sqrt(aspect)) ** 2) - 1 + aspect
    height = excess + 1 - aspect
    return np.asarray((excess + np.sqrt(np.maximum(excess**2 - 4 * aspect * height, 0))) / (2 * height))
