"""Guesses at Q from unlike sources. None is trusted: the search climbs them, and the likelihood chooses."""

from collections.abc import Callable
from functools import cache

import numpy as np

from openadmix.ancestry import edits
from openadmix.ancestry.matching import nearest_columns
from openadmix.ancestry.starts import on_simplex, proportions_from_scores
from openadmix.arrays import Doubles, Floats, Indices, floats, spread
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Point
from openadmix.compute.survey import LEAST_VARIANCE, Components, cluster_centres, principal_components

# Floors on the variance that scales a SNP. The highest scales none, and the lowest lets rare alleles count in full.
VARIANCE_FLOORS = (LEAST_VARIANCE, 0.5, 0.002)
# The leaves of the tree, which takes the square of this many steps for each join.
TREE_SAMPLES = 200
# The axes along which one population's members may be split.
SPLIT_AXES = 4
# Rounds of subspace iteration. A guess needs the axes only roughly.
ROUGH_ROUNDS = 3


def by_rank(count: int, rng: np.random.Generator) -> int:
    """One of so many choices that are listed best first, with odds of 1, 1/2, 1/3 and so on."""
    odds = np.cumsum(1 / np.arange(1, count + 1))
    return int(np.searchsorted(odds, rng.random() * odds[-1]))


class Candidates:
    """Safe to draw from on several threads: what it keeps depends on `seed` alone."""

    def __init__(self, engine: Engine, count: int, seed: int, components: Components | None = None) -> None:
        """It uses `count` principal components. The `components` under the usual scaling may be known already."""
        self._engine, self._count, self._known, self._seed = engine, count, components, seed
        calls = engine.genotypes.sample_counts.sum(axis=1, keepdims=True)
        self._call_rates = np.maximum(calls / calls.max(initial=1), 0.1)
        self._scores: Callable[[float], Doubles] = cache(self._scaled_scores)
        self._joins: Callable[[float], Indices] = cache(lambda floor: _ward_tree(self._leaves(floor)))
        self._axes: Callable[[bytes, float], Doubles] = cache(self._inner_axes)

    def clustered(self, k: int, rng: np.random.Generator) -> Floats:
        """K-means on some of the principal components, under one scaling of the SNPs."""
        scores = self._scores(rng.choice(VARIANCE_FLOORS))
        scores = scores[:, : rng.integers(min(k - 1, scores.shape[1]), scores.shape[1] + 1)]
        return proportions_from_scores(scores, cluster_centres(scores, k, 1, rng)[0], rng)

    def from_tree(self, k: int, rng: np.random.Generator) -> Floats:
        """K of the branches of a tree of the samples, cut at or a little past K branches."""
        floor = rng.choice(VARIANCE_FLOORS)
        leaves, joins = self._leaves(floor), self._joins(floor)
        branches = joins[min(k - 1 + by_rank(k + 2, rng), len(joins) - 1)]
        names, sizes = np.unique(branches, return_counts=True)
        chosen = rng.choice(names, k, replace=len(names) < k, p=np.sqrt(sizes) / np.sqrt(sizes).sum())
        centres = np.array([leaves[branches == name].mean(axis=0) for name in chosen])
        return proportions_from_scores(self._scores(floor), floats(centres), rng)

    def split(self, q: Floats, rng: np.random.Generator) -> Floats:
        """With one more population, made of the members of another that lie at one end of an axis among them."""
        weights = np.sqrt(q.sum(axis=0, dtype=np.float64))
        column = rng.choice(len(weights), p=weights / weights.sum())
        members = q[:, column] >= q[:, column].max() / 2
        axes = self._axes(members.tobytes(), rng.choice(VARIANCE_FLOORS))
        axis = axes @ (rng.standard_normal(SPLIT_AXES) / np.arange(1, SPLIT_AXES + 1))
        shares = np.zeros(len(q))
        shares[members] = axis > rng.choice([0, axis.max() / 2])
        taken = shares * q[:, column]
        return on_simplex(np.column_stack([q - np.outer(taken, np.arange(len(weights)) == column), taken]))

    def _leaves(self, floor: float) -> Doubles:
        scores = self._scores(floor)
        return scores[spread(len(scores), TREE_SAMPLES)]

    def _scaled_scores(self, floor: float) -> Doubles:
        known = self._known if floor == LEAST_VARIANCE else None
        components = known or principal_components(
            self._engine, self._count, np.random.default_rng(self._seed), floor, ROUGH_ROUNDS
        )
        # Missing calls draw a sample towards the origin.
        return np.asarray(components.scores / self._call_rates)

    def _inner_axes(self, members: bytes, floor: float) -> Doubles:
        view = self._engine.on(self._engine.genotypes.subset(samples=np.frombuffer(members, bool)))
        return principal_components(view, SPLIT_AXES, np.random.default_rng(self._seed), floor, ROUGH_ROUNDS).scores


def shaken(q: Floats, rng: np.random.Generator) -> Floats:
    """A sample's own alleles hold it in its population, so some samples are set loose."""
    loose = rng.random((len(q), 1)) < 0.5 * 10 ** -rng.random()
    return on_simplex(np.where(loose, rng.dirichlet(np.full(q.shape[1], 5.0), len(q)), q))


def softened(q: Floats, rng: np.random.Generator) -> Floats:
    """Every sample goes part of the way to a random start."""
    share = rng.uniform(0.05, 0.9)
    return on_simplex((1 - share) * q + share * rng.dirichlet(np.ones(q.shape[1]), len(q)))


def nudged(q: Floats, rng: np.random.Generator) -> Floats:
    """A trace of another population may explain a sample's rare alleles, though a smaller trace would not."""
    shares = 0.2 * (rng.random((len(q), 1)) < rng.uniform(0.05, 0.3))
    return on_simplex((1 - shares) * q + shares * np.eye(q.shape[1])[rng.integers(q.shape[1], size=len(q))])


def blended(q: Floats, other: Floats, rng: np.random.Generator) -> Floats:
    """Near-copies of an optimum differ in a few samples, and each may have the better place for some."""
    return on_simplex(np.where(rng.random((len(q), 1)) < rng.uniform(0.2, 0.6), nearest_columns(other, q), q))


def borrowed(q: Floats, other: Floats, rng: np.random.Generator) -> Floats:
    """With one more population: one of another optimum's that `q` does not span."""
    novelty = np.square(other - q @ np.linalg.lstsq(q, other)[0]).sum(axis=0) / np.square(other).sum(axis=0)
    column = other[:, [np.argsort(novelty, descending=True)[by_rank(len(novelty), rng)]]]
    return on_simplex(np.hstack([q * (1 - column), column]))


def reduced(point: Point, rng: np.random.Generator) -> Floats:
    """With one population fewer, most often one that costs little to lose."""
    removals = sorted(edits.removals(point, merges=True), key=lambda removal: removal.loss)
    return removals[by_rank(len(removals), rng)].proportions(point.q)


def _ward_tree(points: Doubles) -> Indices:
    """Row i names each point's branch when there are i + 1. SciPy's would take longer to import than a small search."""
    squares = np.square(points).sum(axis=1)
    costs, sizes = squares[:, None] + squares - 2 * points @ points.T, np.ones(len(points))
    np.fill_diagonal(costs, np.inf)
    branches = [np.arange(len(points))]
    for _ in range(len(points) - 1):
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        joined = (sizes + sizes[a]) * costs[a] + (sizes + sizes[b]) * costs[b] - sizes * costs[a, b]
        costs[a] = costs[:, a] = joined / (sizes + sizes[a] + sizes[b])
        costs[b] = costs[:, b] = np.inf
        sizes[a] += sizes[b]
        branches.append(np.where(branches[-1] == b, a, branches[-1]))
    return np.array(branches[::-1])
