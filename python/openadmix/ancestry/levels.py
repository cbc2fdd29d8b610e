"""Coarse to fine: a start is found on a thinned view, and carried up to all the genotypes."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from openadmix import runtime
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.candidates import Candidates
from openadmix.ancestry.effort import CHEAP_SWEEP_SECONDS
from openadmix.ancestry.guided import SPARE_POPULATIONS, GuidedSearch
from openadmix.ancestry.matching import largest_difference
from openadmix.ancestry.race import Entrant, race
from openadmix.ancestry.search import SAME_GROUPS, Search
from openadmix.ancestry.starts import proportions_from_frequencies
from openadmix.ancestry.views import View
from openadmix.arrays import Floats, spread
from openadmix.compute.steps import Point
from openadmix.compute.survey import first_shape, next_shape, survey

# A thinned view's own noise is worth about ½ for each free entry of Q. Climbing to within this much an entry is enough.
COARSE_GAIN = 0.01
COARSE_SWEEPS = 100
# Genotypes whose sweep takes less than this are never thinned.
UNTHINNED_SECONDS = 2 * CHEAP_SWEEP_SECONDS
# Up to this many groupings go on to more SNPs, if each is within so many standard errors of the best.
CONTENDERS, CONTENDING_ERRORS = 3, 2.5
# The candidates that are drawn from each neighbouring K, if the view is cheap.
OFFERS = 4


def coarse_start(whole: View, k: int, rng: np.random.Generator) -> Point:
    """A start for all the genotypes, near the best optimum that the search finds."""
    runtime.status(f"K = {k}: searching for the best optimum")
    count, seed = k - 1 + max(SPARE_POPULATIONS), int(rng.integers(2**63))
    samples, snps, components = survey(whole.engine, k - 1, count, rng, _first_shape(whole, k))
    view = whole.part(samples, snps)
    first = GuidedSearch(view, components, rng).best(k)
    if k == 1:
        return _carried_up(whole, view, [first])[0].ahead
    search = Search(view, Candidates(view.engine, count, seed, components), [first], seed)
    search.explore(is_thinned=view.shape != whole.shape)
    if view.shape != whole.shape:
        search = Search(whole, Candidates(whole.engine, count, seed), _carried_up(whole, view, search.optima), seed)
        search.explore(is_thinned=False)
    return search.optima[0].ahead


def random_start(whole: View, k: int, rng: np.random.Generator) -> Point:
    """A start that owes nothing to the search: random values, climbed on a thinned view of its own."""
    shape, offset = _first_shape(whole, k), rng.random()
    view = whole.part(*(spread(length, count, offset) for length, count in zip(whole.shape, shape, strict=True)))
    return _carried_up(whole, view, [view.from_random(k, rng)], offset)[0].ahead


def start_from_neighbours(whole: View, q: Floats, neighbours: Sequence[Floats], seed: int) -> Point | None:
    """A start that promises more than the optimum `q`, made from the fits at other K, if there is one."""
    k = q.shape[1]
    samples, snps = map(spread, whole.shape, _first_shape(whole, k), strict=True)
    view = whole.part(samples, snps)
    own = view.from_proportions(q[samples])
    own.run(COARSE_GAIN * k / len(snps), COARSE_SWEEPS)
    search = Search(view, Candidates(view.engine, k, seed), [own], seed)
    draws = OFFERS if view.sweep_seconds(k) < UNTHINNED_SECONDS else 1
    sources = [partial(search.from_neighbour, other[samples]) for other in neighbours]
    search.try_all(
        [s for s, other in zip(sources, neighbours, strict=True) for _ in range(draws if other.shape[1] < k else 1)], 0
    )
    best = search.optima[0]
    if best is own or (view.shape != whole.shape and best.loglik - own.loglik < _standard_error(best.ahead, own.ahead)):
        return None
    # The first search missed this, and so never looked around it.
    search.explore(is_thinned=view.shape != whole.shape)
    return _carried_up(whole, view, search.optima[:1])[0].ahead


def _first_shape(whole: View, k: int) -> tuple[int, int]:
    return whole.shape if whole.sweep_seconds(k) < UNTHINNED_SECONDS else first_shape(whole.shape)


def _carried_up(whole: View, view: View, optima: list[Ascent], offset: float = 0.0) -> list[Ascent]:
    """The best of a view's optima on all the genotypes. It has not been swept there, unless it had to race."""
    shape = view.shape
    while shape != whole.shape:
        optima[0].run(COARSE_GAIN * optima[0].k / shape[1], optima[0].sweeps + COARSE_SWEEPS)
        points, previous, shape = _contenders(optima), shape, next_shape(shape, whole.shape)
        view = whole.part(spread(whole.shape[0], shape[0], offset), spread(whole.shape[1], shape[1], offset))
        if shape[0] == previous[0]:
            optima = [view.from_proportions(q) for q, _ in points]
        else:
            optima = [view.ascent(Point(proportions_from_frequencies(view.engine, p), p)) for _, p in points]
        if len(optima) > 1:
            race([Entrant.of(ascent) for ascent in optima], least_sweeps=2)
            optima.sort(key=lambda ascent: -ascent.loglik)
    return optima


def _contenders(optima: list[Ascent]) -> list[Point]:
    """The best, and those with other groupings that more SNPs might put first."""
    points = [optima[0].ahead]
    for other in optima[1:]:
        is_near = optima[0].loglik - other.loglik < CONTENDING_ERRORS * _standard_error(points[0], other.ahead)
        if (
            is_near
            and len(points) < CONTENDERS
            and all(largest_difference(other.q, q) > SAME_GROUPS for q, _ in points)
        ):
            points.append(other.ahead)
    return points


def _standard_error(first: Point, second: Point) -> float:
    """Of the difference of two fits' log-likelihoods, from each SNP's part in it by the normal approximation."""
    pooled = first.p @ first.q.mean(axis=0)
    explained = [
        np.einsum("ja,ja->j", (p - pooled[:, None]) @ (q.T @ q), p - pooled[:, None]) for q, p in (first, second)
    ]
    return float(np.std((explained[0] - explained[1]) / (pooled * (1 - pooled) + 0.01)) * math.sqrt(len(pooled)))
