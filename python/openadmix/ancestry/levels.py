"""Coarse to fine: the search runs on a thinned view, and its winner is carried up to all the genotypes."""

import numpy as np

from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.search import SPARE_POPULATIONS, Search
from openadmix.ancestry.starts import frequencies_from_proportions, proportions_from_frequencies
from openadmix.arrays import spread
from openadmix.compute.engine import Engine
from openadmix.compute.pca import next_shape, survey
from openadmix.compute.steps import Point, Terms

# A thinned view's own noise is worth about ½ for each free entry of Q. Climbing to within this much an entry is enough.
COARSE_GAIN = 0.01
COARSE_SWEEPS = 100


def coarse_start(engine: Engine, terms: Terms, k: int, rng: np.random.Generator, offset: float = 0.0) -> Point:
    """A start for all the genotypes, near the best optimum found. `offset` chooses among the thinned views."""
    genotypes = engine.genotypes
    whole = genotypes.n_samples, genotypes.n_variants
    samples, snps, components = survey(engine, k - 1, k - 1 + max(SPARE_POPULATIONS), rng, offset)
    view = engine.on(genotypes.subset(samples, snps))
    ascent = Search(view, terms.subset(samples, snps), components, rng).best(k)
    shape, point = (len(samples), len(snps)), ascent.ahead
    while shape != whole:
        ascent.run(COARSE_GAIN * k / shape[1], COARSE_SWEEPS)
        previous, shape = shape, next_shape(shape, whole)
        samples, snps = spread(whole[0], shape[0], offset), spread(whole[1], shape[1], offset)
        view, view_terms = engine.on(genotypes.subset(samples, snps)), terms.subset(samples, snps)
        q, p = ascent.ahead
        if shape[0] == previous[0]:
            point = Point(q, frequencies_from_proportions(view, q))
        else:
            point = Point(proportions_from_frequencies(view, p), p)
        ascent = Ascent(view, view_terms, point)
    return point
