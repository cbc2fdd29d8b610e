"""First clusters for sparse K-means."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from openadmix.aims.features import Features
from openadmix.arrays import Doubles, Indices, Labels
from openadmix.compute.survey import Components, clear_view, cluster_centres, leading_components

Seeding = Literal["pca", "kmeans++"]

# K-means on a few components costs little, and one run in thirty misses.
LEAST_TRIES = 10


def principal_scores(features: Features, count: int, rng: np.random.Generator) -> Doubles:
    """Of every sample, up to a common factor, from as small a part of the matrix as shows them clearly."""

    def components_of(samples: Indices, columns: Indices) -> Components:
        part = features.part(samples, columns)
        noise = max(features.total / features.n_samples * len(columns) / features.n_features, 1e-9)
        return leading_components(
            lambda basis: part.by_sample(part.by_feature(basis)) / noise, len(samples), count, rng
        )

    samples, columns, (scores, eigenvalues) = clear_view(
        (features.n_samples, features.n_features), count, components_of
    )
    if len(samples) == features.n_samples:
        return scores
    loadings = features.part(samples, columns).by_feature(scores / np.maximum(eigenvalues, 1e-9))
    return features.part(np.arange(features.n_samples), columns).by_sample(loadings)


def seeds_from_components(scores: Doubles, k: int, restarts: int, rng: np.random.Generator) -> Iterator[Labels]:
    """K-means on principal components. The best distinct results come first, and may be fewer than `restarts`."""
    for centres in cluster_centres(scores, k, max(restarts, LEAST_TRIES), rng)[:restarts]:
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
