"""Sparse K-means with feature ranking: Algorithms 1A and 1B of Ko et al. (2023).

With missing values, 1B imputes them from the centres and repeats 1A. Each step here goes straight to where that
repetition would end, by averaging and comparing over observed values only. The loss is the same, and a solution
here is a fixed point of 1B.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from openadmix import runtime
from openadmix.aims.features import Features
from openadmix.aims.seeding import Seeding, principal_scores, seeds_from_components, seeds_from_samples
from openadmix.arrays import Doubles, Indices, Labels

MAX_ITERATIONS = 100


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

    def largest_first(self) -> Clustering:
        order = np.argsort(np.bincount(self.labels), stable=True, descending=True)
        return replace(self, labels=np.argsort(order).astype(np.int32)[self.labels], centres=self.centres[:, order])


class Clusterer:
    """Restarts and paths on one matrix, for any K up to `largest_k`."""

    def __init__(
        self, features: Features, largest_k: int, seeding: Seeding, per_cluster: bool, rng: np.random.Generator
    ) -> None:
        self._features, self._per_cluster, self._rng = features, per_cluster, rng
        self._scores = principal_scores(features, max(largest_k - 1, 1), rng) if seeding == "pca" else None

    def path(self, k: int, levels: Sequence[int], restarts: int, tol: float = 0.0) -> list[Clustering]:
        """The best of the restarts at the first level of sparsity, and each later level from the one before."""
        if self._scores is None:
            seeds = seeds_from_samples(self._features, k, restarts, self._rng)
        else:
            seeds = seeds_from_components(self._scores[:, : max(k - 1, 1)], k, restarts, self._rng)
        runs = (sparse_kmeans(self._features, labels, k, levels[0], self._per_cluster, tol) for labels in seeds)
        path = [min(runs, key=lambda run: run.loss)]
        for sparsity in levels[1:]:
            path.append(sparse_kmeans(self._features, path[-1].labels, k, sparsity, self._per_cluster, tol))
        return [clustering.largest_first() for clustering in path]


def sparse_kmeans(
    features: Features, labels: Labels, k: int, sparsity: int, per_cluster: bool = False, tol: float = 0.0
) -> Clustering:
    """Runs until no sample moves, or an iteration adds less than the share `tol` to the loss that is removed."""
    labels, iterations, removed = _fill_empty(labels, np.zeros(len(labels)), k), 0, -np.inf
    while True:
        iterations += 1
        runtime.status(f"Sparse K-means with K = {k} and {sparsity:,} features: iteration {iterations}")
        selected, scores, centres = _select(features, features.scores(labels, k), sparsity, per_cluster)
        previous, removed = removed, float(scores.sum())
        settled = tol > 0 and removed - previous < tol * removed
        assigned = labels if settled else _assign(features.distances(selected, centres), labels)
        converged = np.array_equal(assigned, labels)
        if converged or iterations == MAX_ITERATIONS:
            order, loss = np.argsort(scores, stable=True, descending=True), features.total - removed
            return Clustering(labels, selected[order], scores[order], centres[order], loss, iterations, converged)
        labels = assigned


def _select(features: Features, scores: Doubles, sparsity: int, per_cluster: bool) -> tuple[Indices, Doubles, Doubles]:
    """The features that are kept, with their scores and centres."""
    selected = np.arange(features.n_features) if per_cluster else _highest(scores, sparsity)
    sums, calls = features.totals(selected)
    centres = sums / np.maximum(calls, 1)
    if not per_cluster:
        return selected, scores[selected], centres
    # SKFR2 of Zhang, Lange and Xu (2020): a centre is 0 except at its own cluster's features.
    gains, own = sums * centres, np.zeros(centres.shape, bool)
    for cluster, column in enumerate(gains.T):
        own[_highest(column, sparsity), cluster] = True
    selected = np.flatnonzero(own.any(axis=1))
    return selected, (gains * own)[selected].sum(axis=1), (centres * own)[selected]


def _highest(scores: Doubles, count: int) -> Indices:
    """In increasing order. Ties go to the earlier feature."""
    threshold = np.partition(scores, -count)[-count]
    chosen = scores > threshold
    chosen[np.flatnonzero(scores == threshold)[: count - chosen.sum()]] = True
    return np.flatnonzero(chosen)


def _assign(distances: Doubles, labels: Labels) -> Labels:
    samples, best = np.arange(len(labels)), distances.argmin(axis=1)
    nearest, present = distances[samples, best], distances[samples, labels]
    # A sample moves only for more than rounding error, or it could move back and forth for ever.
    moves = nearest < present - 1e-5 * (np.abs(present) + np.abs(nearest).mean())
    return _fill_empty(np.where(moves, best, labels).astype(np.int32), nearest, distances.shape[1])


def _fill_empty(labels: Labels, misfit: Doubles, k: int) -> Labels:
    """Gives each empty cluster the worst-fitted sample that can be spared."""
    labels = labels.copy()
    for cluster in np.flatnonzero(np.bincount(labels, minlength=k) == 0):
        labels[np.where(np.bincount(labels)[labels] > 1, misfit, -np.inf).argmax()] = cluster
    return labels
