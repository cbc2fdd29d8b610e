"""Which population of one fit is which of another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from openadmix.arrays import Doubles, Floats, Indices, floats, spread
from openadmix.compute.steps import Point
from openadmix.errors import InputError

# Programs write a proportion of 0 as their lower bound, which is at most this.
ABSENT = 1.5e-5
MATCHED_SAMPLES = 100_000


def as_proportions(q: ArrayLike) -> Doubles:
    """From an array, or from anything that holds one as `q`, such as a fit."""
    try:
        matrix = np.asarray(q.q if isinstance(getattr(q, "q", None), np.ndarray) else q, np.float64)  # type: ignore[union-attr]
    except TypeError, ValueError:
        raise InputError(
            f"Proportions must be a fit or a samples x K array of numbers, not {type(q).__name__}."
        ) from None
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
    """Pairs the populations of two estimates, whose columns may come in any order.

    Parameters
    ----------
    q : array
        Samples × K proportions.
    reference : array
        Proportions of the same samples, with no more columns than `q`.

    Returns
    -------
    array of int
        For each column of `reference`, the column of `q` that goes with it.

    Examples
    --------
    >>> oa.match_columns([[0.9, 0.1], [0.2, 0.8]], [[0.1, 0.9], [0.8, 0.2]]).tolist()
    [1, 0]
    """
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(similarity(as_proportions(reference), as_proportions(q)), maximize=True)[1])


def nearest_columns(q: Floats, reference: Floats) -> Floats:
    """For each column of `reference`, the nearest of `q`. It is quick, but may take one twice."""
    return q[:, (np.einsum("ia,ia->a", q, q)[:, None] - 2 * q.T @ reference).argmin(axis=0)]


def largest_difference(q: Floats, reference: Floats) -> float:
    """Between two fits' proportions, in any order of the columns."""
    return float(np.abs(nearest_columns(q, reference) - reference).max())


def moved_share(q: Floats, reference: Floats) -> float:
    """The share of all ancestry that two fits put in different populations."""
    return float(np.abs(nearest_columns(q, reference) - reference).sum() / (2 * len(q)))


def following(q: ArrayLike, previous: ArrayLike) -> Indices:
    """The columns of `q` that match those of `previous`, which has no more, and then the rest."""
    matched = match_columns(q, previous)
    return np.concatenate([matched, np.setdiff1d(np.arange(np.shape(q)[1]), matched)])


def aligning_orders(matrices: Sequence[Floats]) -> list[Indices]:
    """For each Q, the order of columns that keeps each population in place, going from the smallest K up."""
    if len(lengths := {len(q) for q in matrices}) > 1:
        raise InputError(f"Proportions for {min(lengths):,} samples cannot be matched with those for {max(lengths):,}.")
    orders = [np.arange(q.shape[1]) for q in matrices]
    rows = spread(len(matrices[0]), MATCHED_SAMPLES)
    leader: Floats | None = None
    for index in sorted(range(len(matrices)), key=lambda index: matrices[index].shape[1]):
        q = matrices[index][rows]
        if leader is not None:
            orders[index] = following(q, leader)
        if leader is None or leader.shape != q.shape:
            leader = q[:, orders[index]]
    return orders


def with_columns(point: Point, order: Indices) -> Point:
    return Point(*(floats(rows.take(order, axis=1)) for rows in point))
