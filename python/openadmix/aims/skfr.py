"""Sparse K-means with feature ranking: Algorithms 1A and 1B of Ko et al. (2023).

With missing values, 1B imputes them from the centres and repeats 1A. Each step here goes straight to where that
repetition would end, by averaging and comparing over observed values only. The loss is the same, and a solution
here is a fixed point of 1B.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from openadmix import runtime
from openadmix.arrays import Doubles, Indices, Labels

MAX_ITERATIONS = 100


class Features(Protocol):
    """A standardised samples × features matrix, with missing values."""

    n_samples: int
    n_features: int
    total: float
    """The sum of squares."""

    def scores(self, labels: Labels, k: int) -> Doubles:
        """The loss that each feature removes: Σ over clusters of observed values × centre²."""

    def centres(self, features: Indices) -> Doubles:
        """Features × clusters, for the labels that were last scored."""

    def distances(self, features: Indices, centres: Doubles) -> Doubles:
        """Samples × clusters: the squared distance over observed values, less that from the origin."""

    def row(self, sample: int) -> Doubles:
        """With 0 for a missing value."""

    def squared_norms(self) -> Doubles: ...


@dataclass(frozen=True)
class Clustering:
    labels: Labels
    ranking: Indices
    """The selected features, best first."""
    scores: Doubles
    """Of `ranking`."""
    centres: Doubles
    """`ranking` × clusters."""
    loss: float
    iterations: int
    converged: bool


def sparse_kmeans(features: Features, labels: Labels, k: int, sparsity: int) -> Clustering:
    labels, iterations = _fill_empty(labels, np.zeros(len(labels)), k), 0
    while True:
        iterations += 1
        runtime.status(f"Sparse K-means with K = {k}: iteration {iterations}")
        scores = features.scores(labels, k)
        selected = _highest(scores, sparsity)
        centres = features.centres(selected)
        assigned = _assign(features.distances(selected, centres), labels)
        converged = np.array_equal(assigned, labels)
        if converged or iterations == MAX_ITERATIONS:
            order = np.argsort(-scores[selected], kind="stable")
            ranking = selected[order]
            loss = features.total - float(scores[ranking].sum())
            return Clustering(labels, ranking, scores[ranking], centres[order], loss, iterations, converged)
        labels = assigned


def _highest(scores: Doubles, count: int) -> Indices:
    """In increasing order. Ties go to the earlier feature."""
    threshold = np.partition(scores, -count)[-count]
    chosen = scores > threshold
    chosen[np.flatnonzero(scores == threshold)[: count - chosen.sum()]] = True
    return np.flatnonzero(chosen)


def _assign(distances: Doubles, labels: Labels) -> Labels:
    nearest, present = distances.min(axis=1), distances[np.arange(len(labels)), labels]
    # A sample moves only for more than rounding error, or it could move back and forth for ever.
    moves = nearest < present - 1e-5 * np.abs(distances).max(axis=1)
    return _fill_empty(np.where(moves, distances.argmin(axis=1), labels).astype(np.int32), nearest, distances.shape[1])


def _fill_empty(labels: Labels, misfit: Doubles, k: int) -> Labels:
    """Gives each empty cluster the worst-fitted sample that can be spared."""
    labels = labels.copy()
    for cluster in np.flatnonzero(np.bincount(labels, minlength=k) == 0):
        labels[np.where(np.bincount(labels)[labels] > 1, misfit, -np.inf).argmax()] = cluster
    return labels
