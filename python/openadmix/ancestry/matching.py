"""Which population of one fit is which of another."""

import numpy as np
from numpy.typing import ArrayLike

from openadmix.arrays import Doubles, Indices
from openadmix.errors import InputError

# Programs write a proportion of 0 as their lower bound, which is at most this.
ABSENT = 1.5e-5


def as_proportions(q: ArrayLike) -> Doubles:
    matrix = np.asarray(q, np.float64)
    if matrix.ndim != 2 or matrix.size == 0 or not np.isfinite(matrix).all():
        raise InputError(
            f"Proportions must be a samples x K array of finite numbers; this has the shape {matrix.shape}."
        )
    return matrix


def padded(a: ArrayLike, b: ArrayLike) -> tuple[Doubles, Doubles]:
    """Both with as many columns as the wider."""
    a, b = as_proportions(a), as_proportions(b)
    if len(a) != len(b):
        raise InputError(f"Proportions for {len(a):,} samples cannot be compared with those for {len(b):,}.")
    k = max(a.shape[1], b.shape[1])
    return np.pad(a, ((0, 0), (0, k - a.shape[1]))), np.pad(b, ((0, 0), (0, k - b.shape[1])))


def similarity(a: Doubles, b: Doubles) -> Doubles:
    """The paper's, after Behr et al. (2016), of each column of `a` with each of `b`: 1 for equal columns.

    It is 1 less the root of half the mean squared difference, over the samples that have any of either.
    """
    squares = (a**2).sum(axis=0)[:, None] + (b**2).sum(axis=0) - 2 * a.T @ b
    carriers = len(a) - (a <= ABSENT).T.astype(np.float64) @ (b <= ABSENT)
    return np.asarray(1 - np.sqrt(np.maximum(squares, 0) / (2 * np.maximum(carriers, 1))))


def match_columns(q: ArrayLike, reference: ArrayLike) -> Indices:
    """For each column of `reference`, its column of `q`, which has no fewer, by the highest total similarity."""
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(similarity(as_proportions(reference), as_proportions(q)), maximize=True)[1])
