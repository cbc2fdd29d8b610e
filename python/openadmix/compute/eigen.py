"""The leading eigenvectors of a symmetric matrix that is known only by its products."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from openadmix.arrays import Doubles
from openadmix.compute.blas import Reals, times

# Passes over genotypes take their vectors 16 at a time.
BLOCK = 16
SPARE_VECTORS = 4
# The blocks of the search space that outlast a round.
KEPT_BLOCKS = 3


class Eigenpairs(NamedTuple):
    values: Doubles
    """From the largest down."""
    vectors: Doubles
    """A row for each."""
    errors: Doubles
    """The length of each one's residual."""


def leading(
    multiply: Callable[[Reals], Reals], size: int, count: int, seed: int | None, rounds: int, tolerance: float = 0.0
) -> Eigenpairs:
    """By the block Lanczos method with thick restarts. It returns at least `count`, or all.

    It stops after `rounds` products, or once each of the first `count` errors is below `tolerance` times its value.
    """
    width = -(-(count + SPARE_VECTORS) // BLOCK) * BLOCK
    is_small = size <= (KEPT_BLOCKS + 2) * width
    block = np.eye(size) if is_small else np.random.default_rng(seed).standard_normal((width, size))
    vectors, images = np.zeros((2, 0, size))
    for _ in range(1 if is_small else rounds):
        if not len(block := _orthonormal(_orthonormal(block, vectors), vectors)):
            break
        vectors, images = np.vstack([vectors, block]), np.vstack([images, multiply(block)])
        small = times(vectors, images.T)
        values, rotation = np.linalg.eigh(small + small.T)
        values, rotation = values[::-1][: KEPT_BLOCKS * width] / 2, rotation.T[::-1][: KEPT_BLOCKS * width].copy()
        vectors, images = np.asarray(times(rotation, vectors)), np.asarray(times(rotation, images))
        residuals = images - values[:, None] * vectors
        errors, block = np.linalg.norm(residuals, axis=1), residuals[:width]
        if (errors[:count] <= tolerance * values[:count]).all():
            break
    return Eigenpairs(values, vectors, errors)


def _orthonormal(block: Doubles, others: Doubles) -> Doubles:
    """Rows that add nothing to the rest are dropped."""
    block = block / np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-300)
    block = block - times(times(block, others.T), others)
    values, rotation = np.linalg.eigh(times(block, block.T))
    real = values > 1e-12
    return np.asarray(times((rotation[:, real] / np.sqrt(values[real])).T.copy(), block), np.float64)
