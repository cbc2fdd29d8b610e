"""Adding populations to a fit, and taking one away."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from openadmix import _core, runtime
from openadmix.ancestry.starts import nearest_mixtures, on_simplex
from openadmix.arrays import Doubles, Floats, floats
from openadmix.compute.steps import Point

# Of the K(K − 1)/2 merges only the cheapest few are worth a climb.
MERGES = 3
# Worth a thousandth of a sample. It keeps an empty population from making a solve singular.
RIDGE = 1e-3


def unexplained(q: Floats, scores: Doubles, least_eigenvalue: float, most: int) -> Doubles:
    """The strong axes of the scores that Q does not span, turned so that each picks out one group."""
    residual = scores - q @ np.linalg.lstsq(q, scores)[0]
    axes, singular, _ = np.linalg.svd(residual, full_matrices=False)
    axes = axes[:, : min(most, np.count_nonzero(singular**2 > least_eigenvalue))]
    if axes.size:
        for _ in range(30):
            # Quartimax. Relatives and small populations have nearly equal eigenvalues, and so come mixed.
            left, _, right = np.linalg.svd(axes.T @ axes**3)
            axes = axes @ left @ right
    return np.asarray(axes * np.where((axes**3).sum(axis=0) < 0, -1, 1))


def with_populations(q: Floats, axes: Doubles) -> Floats:
    """Q with a new population for the samples at the far end of each axis."""
    far = np.maximum(axes, 0)
    shares = np.minimum(far * (far**2).sum(axis=0) / (far**3).sum(axis=0), 1)
    return on_simplex(np.hstack([q * np.maximum(1 - shares.sum(axis=1, keepdims=True), 0), shares]))


class Removal(NamedTuple):
    """A population hands its share of each sample to the others, in the proportions `shares`."""

    columns: tuple[int, ...]
    """The one that goes and, in a merge, its sole heir."""
    shares: Doubles
    loss: float
    """Of log-likelihood, in the normal approximation. The true loss is within about a fifth of it."""

    def proportions(self, q: Floats) -> Floats:
        return on_simplex(np.delete(q + np.outer(q[:, self.columns[0]], self.shares), self.columns[0], axis=1))

    def apply(self, point: Point) -> Point:
        q, k = point.q.astype(np.float64), len(self.shares)
        kept = np.arange(k) != self.columns[0]
        merged = q + np.outer(q[:, self.columns[0]], self.shares)
        # The P that comes nearest to the old h, by least squares.
        basis = np.eye(k)
        basis[:, kept] = np.linalg.solve(_gram(merged[:, kept]), merged[:, kept].T @ q + RIDGE * np.eye(k)[kept]).T
        p = _core.rebase(runtime.workers(), point.p, None, floats(basis))
        return Point(on_simplex(merged[:, kept]), floats(p[:, kept]))


def _gram(q: Doubles) -> Doubles:
    return np.asarray(q.T @ q + RIDGE * np.eye(q.shape[1]))


def removals(point: Point, merges: bool) -> list[Removal]:
    """Each population shared out among those most like it, and, if `merges`, the few cheapest merges of two."""
    k = point.q.shape[1]
    pooled = point.p.mean(axis=1, keepdims=True)
    standardised = (point.p - pooled) / np.sqrt(pooled * (1 - pooled) / 2 + 1e-3)
    distance = (standardised.T @ standardised).astype(np.float64)
    leverage = np.linalg.inv(_gram(point.q.astype(np.float64)))
    identity = np.eye(k)

    def removal(columns: tuple[int, ...], shares: Doubles) -> Removal:
        lost = identity[columns[0]] - shares
        return Removal(columns, shares, float(lost @ distance @ lost / (2 * lost @ leverage @ lost)))

    # The penalty keeps a population from being its own heir.
    shares = nearest_mixtures(distance, distance - (10 * distance.max() + 1) * identity) * (1 - identity)
    shares /= shares.sum(axis=1, keepdims=True)
    options = [removal((a,), shares[a]) for a in range(k)]
    if merges:
        # Where one heir gets nearly everything, the merge is among the options already.
        pairs = [(a, b) for a, b in combinations(range(k), 2) if max(shares[a, b], shares[b, a]) < 0.9]
        options += sorted((removal(pair, identity[pair[1]]) for pair in pairs), key=lambda merge: merge.loss)[:MERGES]
    return options
