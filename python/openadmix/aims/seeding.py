"""First clusters for sparse K-means."""

from collections.abc import Iterator

import numpy as np

from openadmix.aims.skfr import Features
from openadmix.arrays import Doubles, Labels
from openadmix.compute.pca import cluster_centres


def seeds_from_components(scores: Doubles, k: int, restarts: int, rng: np.random.Generator) -> Iterator[Labels]:
    """K-means on principal components. Restarts that agree are given once."""
    for centres in cluster_centres(scores, k, restarts, rng):
        yield ((centres**2).sum(axis=1) - 2 * scores @ centres.T).argmin(axis=1).astype(np.int32)


def seeds_from_samples(features: Features, k: int, restarts: int, rng: np.random.Generator) -> Iterator[Labels]:
    """The paper's K-means++ on all features. With many of them it tends to pick outliers."""
    norms, everything = features.squared_norms(), np.arange(features.n_features)
    for _ in range(restarts):
        labels, nearest = np.zeros(features.n_samples, np.int32), np.full(features.n_samples, np.inf)
        for cluster in range(k):
            weights = np.maximum(nearest, 1e-12) if cluster else np.ones(features.n_samples)
            centre = features.row(int(rng.choice(features.n_samples, p=weights / weights.sum())))
            distances = norms + features.distances(everything, centre[:, None])[:, 0]
            labels[distances < nearest] = cluster
            nearest = np.minimum(nearest, distances)
        yield labels
