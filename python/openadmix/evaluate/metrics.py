"""How far one estimate of ancestry is from another."""

import numpy as np
from numpy.typing import ArrayLike

from openadmix.arrays import Indices


def match_columns(q: ArrayLike, reference: ArrayLike) -> Indices:
    """The order of `q`'s columns that brings them nearest to those of `reference`."""
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(np.asarray(reference).T @ np.asarray(q), maximize=True)[1])


def rmse(q: ArrayLike, reference: ArrayLike) -> float:
    """The root-mean-square difference, after matching columns."""
    return float(np.sqrt(np.mean((np.asarray(q)[:, match_columns(q, reference)] - np.asarray(reference)) ** 2)))
