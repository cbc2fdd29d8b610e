"""Sparse K-means as a scikit-learn estimator."""

from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from openadmix import checks
from openadmix.aims.dense import DenseFeatures, Matrix
from openadmix.aims.seeding import Seeding
from openadmix.aims.skfr import Clusterer
from openadmix.arrays import Labels
from openadmix.errors import InputError


class SparseKMeans(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters the rows of any matrix, using only the few features that separate the clusters best.

    This is the method of `select_aims` as a scikit-learn estimator. Features are standardised, and NaN is missing.

    Parameters
    ----------
    n_clusters : int
        How many clusters to find.
    sparsity : int, optional
        How many features to keep. By default, all.
    per_cluster : bool
        Let each cluster keep `sparsity` features of its own.
    seeding : {"pca", "kmeans++"}
        Start from K-means on principal components, or from K-means++ on all features.
    n_init : int
        How many starts to try. The one with the lowest loss is kept.
    random_state : int, optional
        The seed of the starts.

    Attributes
    ----------
    labels_, cluster_centers_, inertia_, n_iter_
        As in scikit-learn's KMeans. The centres are in the units of X, and equal the overall mean at features that
        were not kept. The inertia is that of the standardised features.
    ranking_, scores_ : array
        The features that were kept, best first, and the inertia that each removes.

    Examples
    --------
    >>> matrix = oa.simulate(100, 500, 3).genotypes.to_numpy()
    >>> len(oa.SparseKMeans(n_clusters=3, sparsity=50, random_state=0).fit(matrix).ranking_)
    50
    """

    def __init__(
        self,
        n_clusters: int = 8,
        sparsity: int | None = None,
        *,
        per_cluster: bool = False,
        seeding: Seeding = "pca",
        n_init: int = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.sparsity = sparsity
        self.per_cluster = per_cluster
        self.seeding = seeding
        self.n_init = n_init
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validated(self, X: ArrayLike, reset: bool) -> Matrix:
        return np.asarray(
            validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
        )

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Clusters the rows of `X`, and returns the estimator. `y` is ignored."""
        features = DenseFeatures(self._validated(X, reset=True))
        k = checks.whole_number("n_clusters", self.n_clusters, 1)
        if k > features.n_samples:
            raise InputError(f"n_clusters={k} is more than n_samples={features.n_samples}.")
        sparsity = features.n_features if self.sparsity is None else self.sparsity
        checks.whole_number("sparsity", sparsity, 1, features.n_features)
        checks.one_of("seeding", self.seeding, get_args(Seeding))
        state = self.random_state
        rng = np.random.default_rng(state if isinstance(state, int) else check_random_state(state).randint(2**31))
        clusterer = Clusterer(features, k, self.seeding, self.per_cluster, rng)
        (best,) = clusterer.path(k, [sparsity], checks.whole_number("n_init", self.n_init, 1))
        self.labels_, self.ranking_, self.scores_ = best.labels, best.ranking, best.scores
        self.inertia_, self.n_iter_ = best.loss, best.iterations
        self._mean, self._inverse_sd, self._centres = features.mean, features.inverse_sd, best.centres
        scale = features.inverse_sd[best.ranking]
        self.cluster_centers_ = np.tile(features.mean, (k, 1))
        self.cluster_centers_[:, best.ranking] += best.centres.T / np.where(scale > 0, scale, 1)
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """The number of the nearest cluster for each row of `X`."""
        check_is_fitted(self)
        kept = self.ranking_
        features = DenseFeatures(self._validated(X, reset=False)[:, kept], self._mean[kept], self._inverse_sd[kept])
        return np.asarray(features.distances(np.arange(len(kept)), self._centres).argmin(axis=1), np.int32)
