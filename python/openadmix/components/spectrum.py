"""The leading eigenvectors of a kinship, and how far they shrink a sample that took no part in them."""

from collections.abc import Callable
from typing import NamedTuple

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


class Noise(NamedTuple):
    """What noise does to each component."""

    shrinkage: Doubles
    """A new sample's expected score over that of a like sample which took part, and so drew the component to it."""
    share: Doubles
    """The part of the eigenvector's squared length that is noise."""


def noise_in(
    multiply: Callable[[Reals], Reals], values: Doubles, vectors: Doubles, trace: float, n_snps: int, seed: int
) -> Noise:
    """By the spiked model.

    The other eigenvalues are taken as Marchenko and Pastur's, with their own mean and variance.
    """
    # Where nearly every component is in hand, the later ones must stand for the noise.
    n_samples, kept = len(vectors), min(len(values), (len(vectors) - 1) // 2)
    mean = (trace - values[:kept].sum()) / max(n_samples - 1 - kept, 1)
    if mean < NEGLIGIBLE * values[0]:
        return Noise(np.ones(len(values)), np.zeros(len(values)))
    probes = np.random.default_rng(seed).standard_normal((BLOCK, n_samples))
    probes -= probes.mean(axis=1, keepdims=True) + probes @ vectors[:, :kept] @ vectors[:, :kept].T
    aspect = float(np.square(multiply(probes) - mean * probes).sum() / np.square(probes).sum() / mean**2)
    # Unlinked SNPs spread the eigenvalues this far, though a few samples may not show it.
    aspect = max(aspect, (n_samples - 1 - kept) / n_snps)
    # A signal s shows as the eigenvalue (1 + s)(1 + aspect/s). One within the noise counts as one at its edge.
    excess = np.maximum(values / mean - 1 - aspect, 2 * np.sqrt(aspect))
    signal = (excess + np.sqrt(np.maximum(excess**2 - 4 * aspect, 0))) / 2
    return Noise(signal / (1 + signal), 1 - (1 - aspect / signal**2) / (1 + aspect / signal))
