"""Rough axes of a thinned view, from which searches start. They need a few products, and none of the care that
the principal components of `components` take over missing calls and convergence.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Doubles, Floats, Indices, floats, spread
from openadmix.compute.engine import Engine
from openadmix.compute.moments import Moments

# Iterating on a few more than are wanted makes the last wanted one converge sooner.
SPARE_COMPONENTS = 4
MAX_ROUNDS = 8
# Keeps SNPs with a handful of carriers from making components of their own.
LEAST_VARIANCE = 0.05
# The first view's sweep then takes a few milliseconds.
FIRST_SNPS = 2048
FIRST_SAMPLES = 2048
# The squared correlation that the weakest wanted component should have with what endless SNPs would give.
CLEAR_ENOUGH = 0.7
CLUSTERED_POINTS = 8192
ALWAYS_AFFORDABLE_CALLS = 10**8


class Components(NamedTuple):
    scores: Doubles
    """Samples × components. A column's sum of squares is its eigenvalue."""
    eigenvalues: Doubles
    """In units of the variance of one sample, so noise alone gives values near 1."""


class Survey(NamedTuple):
    """Principal components of an evenly thinned view."""

    samples: Indices
    snps: Indices
    components: Components


def principal_components(
    engine: Engine,
    count: int,
    rng: np.random.Generator,
    least_variance: float = LEAST_VARIANCE,
    rounds: int = MAX_ROUNDS,
) -> Components:
    n_samples = engine.genotypes.n_samples
    moments = Moments.of(engine)
    scale = 1 / np.sqrt(np.maximum(moments.mean * (1 - moments.mean / 2), least_variance))
    coding = moments.coding(scale)
    noise = max(float(moments.squares @ scale**2) / n_samples, 1e-9)

    def times_covariance(basis: Doubles) -> Doubles:
        loadings = engine.product(coding, floats(basis), by_snp=True)
        return engine.product(coding, loadings, by_snp=False).astype(np.float64) / noise

    return leading_components(times_covariance, n_samples, count, rng, rounds)


def leading_components(
    times_covariance: Callable[[Doubles], Doubles],
    n_samples: int,
    count: int,
    rng: np.random.Generator,
    rounds: int = MAX_ROUNDS,
) -> Components:
    """Of a samples × samples matrix that is known only by its products. Components beyond its rank are zero."""
    width = min(count + SPARE_COMPONENTS, n_samples)
    image = rng.standard_normal((n_samples, width))
    eigenvalues = np.zeros(width)
    for _ in range(rounds):
        basis = np.linalg.qr(image)[0]
        image = times_covariance(basis)
        # Nyström's approximation, which is a half step ahead of the eigenvalues of basis' · image.
        values, vectors = np.linalg.eigh(basis.T @ image)
        factor = image @ (vectors / np.sqrt(np.maximum(values, 1e-6 * values[-1] + 1e-30)))
        values, vectors = np.linalg.eigh(factor.T @ factor)
        previous, eigenvalues = eigenvalues, np.maximum(values[::-1], 0)
        if np.allclose(previous[:count], eigenvalues[:count], rtol=0.01):
            break
    padding = max(0, count - width)
    scores = (factor @ vectors[:, ::-1])[:, :count]
    return Components(np.pad(scores, ((0, 0), (0, padding))), np.pad(eigenvalues[:count], (0, padding)))


def survey(engine: Engine, needed: int, count: int, rng: np.random.Generator, first: tuple[int, int]) -> Survey:
    """`count` components of the smallest view, from the shape `first` up, in which `needed` stand clear of noise."""
    genotypes = engine.genotypes

    def components_of(samples: Indices, snps: Indices) -> Components:
        return principal_components(engine.on(genotypes.subset(samples, snps)), count, rng)

    return clear_view((genotypes.n_samples, genotypes.n_variants), needed, components_of, first)


def clear_view(
    whole: tuple[int, int],
    needed: int,
    components_of: Callable[[Indices, Indices], Components],
    first: tuple[int, int] | None = None,
) -> Survey:
    affordable = max(ALWAYS_AFFORDABLE_CALLS, whole[0] * whole[1] // 16)
    shape = first or first_shape(whole)
    while True:
        runtime.status(f"Principal components of {shape[0]:,} samples x {shape[1]:,} SNPs")
        samples, snps = spread(whole[0], shape[0]), spread(whole[1], shape[1])
        components = components_of(samples, snps)
        clarity = _clarity(components.eigenvalues[max(needed, 1) - 1], shape[0] / shape[1], shape[1] == whole[1])
        larger = next_shape(shape, whole)
        if clarity >= CLEAR_ENOUGH or larger == shape or larger[0] * larger[1] > affordable:
            return Survey(samples, snps, components)
        shape = larger


def first_shape(whole: tuple[int, int]) -> tuple[int, int]:
    return _thinned(whole[0], FIRST_SAMPLES), _thinned(whole[1], FIRST_SNPS)


def next_shape(shape: tuple[int, int], whole: tuple[int, int]) -> tuple[int, int]:
    """Samples and SNPs for about four times the calls. SNPs come first, since they sharpen every sample."""
    if shape[1] < whole[1]:
        return shape[0], _thinned(whole[1], 4 * shape[1])
    return _thinned(whole[0], 4 * shape[0]), shape[1]


def _thinned(length: int, wanted: int) -> int:
    """Thinning by less than half saves too little to pay for another level."""
    return length if length < 2 * wanted else wanted


def _clarity(eigenvalue: float, aspect: float, all_snps: bool) -> float:
    """By the spiked covariance model, in which a signal s shows as (1 + s)(1 + aspect/s)."""
    excess = eigenvalue - 1 - aspect
    if excess <= 2 * np.sqrt(aspect):
        return 0.0
    signal = (excess + np.sqrt(excess**2 - 4 * aspect)) / 2
    # With every SNP in, more samples can sharpen only the loadings, so those are what is judged.
    return float((1 - aspect / signal**2) / (1 + (1 if all_snps else aspect) / signal))


def cluster_centres(points: Doubles, k: int, tries: int, rng: np.random.Generator) -> list[Floats]:
    """The distinct results of several runs of K-means, best first."""
    runs = _core.kmeans(
        runtime.workers(),
        floats(points[spread(len(points), CLUSTERED_POINTS)]),
        k,
        rng.integers(2**63, size=tries).tolist(),
    )
    runs.sort(key=lambda run: run[1])
    return [centres for i, (centres, loss) in enumerate(runs) if i == 0 or loss > runs[i - 1][1] * (1 + 1e-3)]
