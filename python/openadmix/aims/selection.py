"""Selecting ancestry-informative markers (AIMs) without labels."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import polars as pl

from openadmix import checks, defaults, machine, runtime
from openadmix.aims.features import PackedFeatures
from openadmix.aims.seeding import seeds_from_components, seeds_from_samples
from openadmix.aims.skfr import sparse_kmeans
from openadmix.arrays import Doubles, Indices, Labels
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.pca import scores_of_everyone
from openadmix.errors import InputError
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.genotypes import Genotypes
from openadmix.io.sources import Source, open_genotypes

Seeding = Literal["pca", "kmeans++"]


@dataclass(frozen=True, eq=False, repr=False)
class Aims:
    genotypes: Genotypes
    """What the markers were selected from."""
    ranking: Indices
    """Rows of `genotypes.variants`, most informative first."""
    scores: Doubles
    """The part of the loss that each marker of `ranking` removes."""
    clusters: Labels
    """Each sample's cluster, from 0 for the largest."""
    centers: Doubles
    """Clusters × `ranking`, in standardised genotypes."""
    loss: float
    iterations: int
    converged: bool

    def __repr__(self) -> str:
        return f"<Aims: {len(self.ranking):,} markers, {len(self.centers)} clusters, loss {self.loss:.1f}>"

    @property
    def panel(self) -> Genotypes:
        """The genotypes at the markers, in their original order."""
        return self.genotypes.subset(variants=np.sort(self.ranking))

    @property
    def table(self) -> pl.DataFrame:
        markers = self.genotypes.variants[self.ranking].select("id", "chromosome", "position", "a1", "a2")
        return markers.with_columns(rank=pl.int_range(1, pl.len() + 1), score=self.scores)


def select_aims(
    genotypes: Source,
    k: int,
    n_aims: int,
    *,
    restarts: int = defaults.RESTARTS,
    seeding: Seeding = "pca",
    all_chromosomes: bool = False,
    seed: int = defaults.SEED,
    threads: int | None = None,
    quiet: bool = False,
) -> Aims:
    """Finds `k` clusters, and the `n_aims` SNPs that separate them best, by sparse K-means.

    Of `restarts` runs, the one with the lowest loss is kept. Each begins from K-means on principal components or,
    with `seeding="kmeans++"`, from the paper's K-means++ on all SNPs.
    """
    with runtime.running(threads, quiet):
        genotypes = open_genotypes(genotypes)
        eligible = np.arange(genotypes.n_variants) if all_chromosomes else np.flatnonzero(find_autosomes(genotypes))
        return select_among(genotypes, eligible, k, n_aims, restarts, seeding, seed)


def select_among(
    genotypes: Genotypes, eligible: Indices, k: int, n_aims: int, restarts: int, seeding: Seeding, seed: int
) -> Aims:
    k = checks.populations(k, genotypes.n_samples)
    if k == 1:
        raise InputError("Selecting AIMs needs K of at least 2, since they are what tells clusters apart.")
    if checks.whole_number("The number of AIMs", n_aims, 1) > len(eligible):
        raise InputError(f"Cannot select {n_aims:,} AIMs from {len(eligible):,} variants. Ask for fewer.")
    checks.whole_number("restarts", restarts, 1)
    checks.one_of("seeding", seeding, get_args(Seeding))
    rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
    needed = len(eligible) * (24 * k + 150) + (genotypes.n_samples + n_aims) * 48 * k
    machine.require_memory(needed, f"Selecting AIMs with K = {k}", "Use fewer variants or a smaller K.")

    engine = CpuEngine(genotypes.subset(variants=eligible))
    features = PackedFeatures(engine)
    if seeding == "pca":
        seeds = seeds_from_components(scores_of_everyone(engine, k - 1, rng), k, restarts, rng)
    else:
        seeds = seeds_from_samples(features, k, restarts, rng)
    best = min((sparse_kmeans(features, labels, k, n_aims) for labels in seeds), key=lambda run: run.loss)
    if not best.converged:
        runtime.note(f"The clusters were still changing after {best.iterations} iterations.")
    by_size = np.argsort(-np.bincount(best.labels, minlength=k), kind="stable")
    clusters = np.argsort(by_size).astype(np.int32)[best.labels]
    ranking, centers = eligible[best.ranking], best.centres.T[by_size]
    return Aims(genotypes, ranking, best.scores, clusters, centers, best.loss, best.iterations, best.converged)
