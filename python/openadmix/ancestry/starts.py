"""Rough values of Q and P from which the fit can climb."""

import numpy as np

from openadmix import _core
from openadmix.arrays import Doubles, Floats, floats
from openadmix.compute.engine import Engine
from openadmix.compute.moments import Moments
from openadmix.compute.steps import Method, Point, Quadratics, Terms

# As in Ko et al. (2023).
EM_STEPS = 5
# A start need only be rough, since sweeps follow.
ALTERNATIONS = 3
# Least squares may put a frequency at 0 although it has carriers. Keep it at this share of the pooled one.
FREQUENCY_FLOOR = 0.1


def on_simplex(q: Floats | Doubles) -> Floats:
    q = np.maximum(q, _core.BOUND)
    return floats(np.maximum(q / q.sum(axis=1, keepdims=True), _core.BOUND))


def nearest_mixtures(gram: Doubles, products: Doubles) -> Floats:
    """For each row b of `products`, the q on the simplex that minimises ½ q'·gram·q − b·q."""
    count, k = products.shape
    # Under so gentle a curvature, the solver's limits on a step do not bind.
    scale = 0.25 / max(float(gram.diagonal().max()), 1e-30)
    even = np.full((count, k), 1 / k)
    hessians = np.tile(floats(scale * gram[np.triu_indices(k)]), (count, 1))
    models = Quadratics(floats(even), floats(scale * (products - even @ gram)), hessians)
    return models.solver(simplex=True).solve()[0]


def proportions_from_scores(scores: Doubles, centres: Floats, rng: np.random.Generator) -> Floats:
    """Alternating least squares on principal components, from the given centres."""
    corners = centres.astype(np.float64)
    for _ in range(ALTERNATIONS):
        q = nearest_mixtures(corners @ corners.T, scores @ corners.T).astype(np.float64)
        corners = np.linalg.solve(q.T @ q + 1e-3 * np.eye(len(corners)), q.T @ scores).astype(np.float64)
    # Populations that start alike would stay alike.
    return on_simplex(q + 1e-4 * rng.random(q.shape))


def frequencies_from_proportions(engine: Engine, q: Floats) -> Floats:
    """By least squares, shrunk a little towards the pooled frequency."""
    moments = Moments.of(engine)
    gram = q.T.astype(np.float64) @ q + 0.5 * np.eye(q.shape[1])
    coding = moments.coding(len(q) / (2 * np.maximum(moments.calls, 1)))
    p = engine.product(coding, floats(q @ np.linalg.inv(gram)), by_snp=True)
    pooled = floats(moments.mean / 2)[:, None]
    p += pooled
    least = np.maximum(FREQUENCY_FLOOR * pooled, _core.BOUND)
    most = 1 - np.maximum(FREQUENCY_FLOOR * (1 - pooled), _core.BOUND)
    np.minimum(np.maximum(p, least, out=p), most, out=p)
    return p


def proportions_from_frequencies(engine: Engine, p: Floats) -> Floats:
    """By weighted least squares on the simplex."""
    pooled = p.mean(axis=1, keepdims=True)
    weighted = (p - pooled) / (pooled * (1 - pooled) + 0.01)
    coding = floats([0, 0.5, 1]) - pooled
    products = engine.product(coding, weighted, by_snp=False)
    called = np.maximum(engine.genotypes.sample_counts.sum(axis=1, keepdims=True), 1) / len(p)
    return nearest_mixtures(weighted.T.astype(np.float64) @ (p - pooled), products / called)


def em_start(engine: Engine, terms: Terms, k: int, rng: np.random.Generator) -> Point:
    """The paper's start: random values, and five steps of EM."""
    genotypes = engine.genotypes
    point = Point(
        on_simplex(rng.random((genotypes.n_samples, k))), floats(rng.uniform(0.05, 0.95, (genotypes.n_variants, k)))
    )
    state = engine.start(point, terms)
    for _ in range(EM_STEPS):
        state = state.sweep(Method.EM).end
    return state.fetch()
