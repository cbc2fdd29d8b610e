"""Standardised genotypes, as sparse K-means needs to see them."""

import numpy as np

from openadmix import _core, runtime
from openadmix.aims.features import Products
from openadmix.arrays import Counts, Doubles, Indices, Labels, floats
from openadmix.compute.engine import Engine
from openadmix.compute.moments import Moments


class PackedFeatures:
    """Nothing is unpacked: centres come from counts of genotypes, and distances from products."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.n_samples, self.n_features = engine.genotypes.n_samples, engine.genotypes.n_variants
        moments = Moments.of(engine)
        self._slope = moments.inverse_sd()
        self._intercept = -self._slope * moments.mean
        self._values = moments.coding(self._slope)
        self.total = float(moments.squares @ self._slope**2)
        self._complete = bool((moments.calls == self.n_samples).all())
        self._labels: Labels | None = None
        self._counts: Counts = np.zeros((0, 0, 3), np.uint32)

    def scores(self, labels: Labels, k: int) -> Doubles:
        old = self._labels
        moved = labels != old
        # Counting costs a little for each cluster in each run of 64 samples, so few moves are cheaper to follow.
        if old is None or self._counts.shape[1] != k or 2 * moved.sum() > k * self.n_samples // 64:
            self._counts = self._engine.counts(labels, k)
        elif moved.any():
            self._counts += self._engine.counts(np.where(moved, labels, -1), k)
            self._counts -= self._engine.counts(np.where(moved, old, -1), k)
        self._labels = labels
        return _core.feature_scores(runtime.workers(), self._counts, self._slope, self._intercept)

    def totals(self, features: Indices) -> tuple[Doubles, Doubles]:
        none, one, two = np.moveaxis(self._counts[features], 2, 0).astype(np.float64)
        calls = none + one + two
        return self._slope[features, None] * (one + 2 * two) + self._intercept[features, None] * calls, calls

    def distances(self, features: Indices, centres: Doubles) -> Doubles:
        view = self._engine.on(self._engine.genotypes.subset(variants=features))
        distances = -2 * view.product(self._values[features], floats(centres), by_snp=False).astype(np.float64)
        if self._complete:
            return np.asarray(distances + (centres**2).sum(axis=0))
        return distances + view.product(np.ones((len(features), 3), np.float32), floats(centres**2), by_snp=False)

    def row(self, sample: int) -> Doubles:
        calls = self._engine.genotypes.subset(samples=[sample]).to_numpy()[0]
        return np.asarray(np.where(calls < 0, 0.0, self._slope * calls + self._intercept))

    def squared_norms(self) -> Doubles:
        ones = np.ones((self.n_features, 1), np.float32)
        return self._engine.product(self._values**2, ones, by_snp=False)[:, 0].astype(np.float64)

    def part(self, samples: Indices, features: Indices) -> Products:
        view, values = self._engine.on(self._engine.genotypes.subset(samples, features)), self._values[features]
        return Products(
            lambda operand: view.product(values, floats(operand), by_snp=True).astype(np.float64),
            lambda operand: view.product(values, floats(operand), by_snp=False).astype(np.float64),
        )
