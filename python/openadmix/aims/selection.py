"""Selecting ancestry-informative markers (AIMs) without labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

import numpy as np
import polars as pl

from openadmix import checks, defaults, machine, runtime
from openadmix.aims.packed import PackedFeatures
from openadmix.aims.seeding import Seeding
from openadmix.aims.skfr import Clusterer
from openadmix.arrays import Doubles, Indices, Labels
from openadmix.compute.engine import Engine
from openadmix.compute.engines import open_engine
from openadmix.errors import InputError
from openadmix.forks import refuse_forks
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.genotypes import Genotypes
from openadmix.io.sources import FilePath, Source
from openadmix.io.variants_only import refuse_variants_only

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, eq=False, repr=False)
class Aims:
    """Ancestry-informative markers, best first, and the clusters that they separate, as `select_aims` returns them.

    Examples
    --------
    >>> oa.select_aims("cohort.bed", 3, 300).panel
    <Genotypes: 120 samples x 300 variants>
    """

    genotypes: Genotypes
    """What the markers were selected from."""
    n_aims: int
    """How many were asked for: in all or, if `per_cluster`, for each cluster."""
    per_cluster: bool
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
        """The markers, best first, with their `rank` and `score`."""
        refuse_forks()
        markers = self.genotypes.variants[self.ranking].select("id", "chromosome", "position", "a1", "a2")
        markers = markers.with_columns(rank=pl.int_range(1, pl.len() + 1), score=self.scores)
        if not self.per_cluster:
            return markers
        owners = (
            pl.when(pl.lit(pl.Series(centre != 0))).then(cluster) for cluster, centre in enumerate(self.centers, 1)
        )
        return markers.with_columns(clusters=pl.concat_str(owners, separator=",", ignore_nulls=True))


def select_aims(
    genotypes: Source,
    k: int,
    n_aims: int,
    *,
    per_cluster: bool = False,
    restarts: int = defaults.RESTARTS,
    seeding: Seeding = "pca",
    all_chromosomes: bool = False,
    seed: int = defaults.SEED,
    client: Client | str | None = None,
    scratch: FilePath | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> Aims:
    """Finds ancestry-informative markers (AIMs) without labels: the SNPs that best separate clusters of the samples.

    The clusters and the markers are found together, by sparse K-means.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        Anything that `open_genotypes` takes.
    k : int
        The number of clusters.
    n_aims : int
        How many markers to select.
    per_cluster : bool
        Let each cluster select `n_aims` markers of its own.
    restarts : int
        How many starts to try. The one with the lowest loss is kept.
    seeding : {"pca", "kmeans++"}
        Start from K-means on principal components, or from K-means++ on all SNPs as in Ko et al. (2023).
    all_chromosomes, seed, client, scratch, threads, quiet
        As for `fit`.

    Returns
    -------
    Aims
        The markers, and each sample's cluster.

    Examples
    --------
    >>> aims = oa.select_aims("cohort.bed", k=3, n_aims=300)
    >>> len(aims.table), len(aims.clusters)
    (300, 120)
    """
    with runtime.running(threads, quiet):
        (aims,) = aims_path(
            genotypes,
            k,
            [n_aims],
            per_cluster=per_cluster,
            restarts=restarts,
            seeding=seeding,
            all_chromosomes=all_chromosomes,
            seed=seed,
            client=client,
            scratch=scratch,
        )
        return aims


def aims_path(
    genotypes: Source,
    k: int,
    levels: Iterable[int],
    *,
    per_cluster: bool = False,
    restarts: int = defaults.RESTARTS,
    seeding: Seeding = "pca",
    all_chromosomes: bool = False,
    seed: int = defaults.SEED,
    client: Client | str | None = None,
    scratch: FilePath | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> list[Aims]:
    """Selects marker panels of several sizes, each starting from the next larger one.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        Anything that `open_genotypes` takes.
    k : int
        The number of clusters.
    levels : iterable of int
        The panels' numbers of markers.
    per_cluster, restarts, seeding, all_chromosomes, seed, client, scratch, threads, quiet
        As for `select_aims`.

    Returns
    -------
    list of Aims
        From the largest panel to the smallest.

    Examples
    --------
    >>> [len(aims.ranking) for aims in oa.aims_path("cohort.bed", 3, [100, 500])]
    [500, 100]
    """
    levels = checks.whole_numbers("The number of AIMs", levels)[::-1]
    with (
        runtime.running(threads, quiet),
        open_engine(genotypes, client=client, scratch=scratch, calls_for="The choice of AIMs") as engine,
    ):
        refuse_variants_only(engine.genotypes)
        eligible = eligible_variants(engine.genotypes, all_chromosomes)
        path = Selector(engine, eligible, k, levels, seeding, per_cluster, seed).path(k, restarts)
        if not all(aims.converged for aims in path):
            runtime.note("The clusters were still changing when the iterations ran out.")
        return path


def eligible_variants(genotypes: Genotypes, all_chromosomes: bool) -> Indices:
    return np.arange(genotypes.n_variants) if all_chromosomes else np.flatnonzero(find_autosomes(genotypes))


class Selector:
    """Selects from the eligible variants, at each of the decreasing `levels`, for any K up to `largest_k`."""

    def __init__(
        self,
        engine: Engine,
        eligible: Indices,
        largest_k: int,
        levels: Sequence[int],
        seeding: Seeding,
        per_cluster: bool,
        seed: int,
    ) -> None:
        genotypes = engine.genotypes
        k = checks.populations(largest_k, genotypes.n_samples)
        if k == 1:
            raise InputError("Selecting AIMs needs K of at least 2, since they are what tells clusters apart.")
        if levels[0] > len(eligible):
            raise InputError(f"Cannot select {levels[0]:,} AIMs from {len(eligible):,} variants. Ask for fewer.")
        checks.one_of("seeding", seeding, get_args(Seeding))
        rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
        dense_rows = genotypes.n_samples + (len(eligible) if per_cluster else sum(levels))
        needed = len(eligible) * (24 * k + 150) + dense_rows * 48 * k
        machine.require_memory(needed, f"Selecting AIMs with K = {k}", "Use fewer variants or a smaller K.")
        features = PackedFeatures(engine.on(genotypes.subset(variants=eligible)))
        self._genotypes, self._eligible, self._levels, self._per_cluster = genotypes, eligible, levels, per_cluster
        self._clusterer = Clusterer(features, k, seeding, per_cluster, rng)
        self.total = features.total

    def path(self, k: int, restarts: int = defaults.RESTARTS, tol: float = 0.0) -> list[Aims]:
        runs = self._clusterer.path(k, self._levels, checks.whole_number("restarts", restarts, 1), tol)
        return [
            Aims(
                self._genotypes,
                level,
                self._per_cluster,
                self._eligible[run.ranking],
                run.scores,
                run.labels,
                run.centres.T,
                run.loss,
                run.iterations,
                run.converged,
            )
            for level, run in zip(self._levels, runs, strict=True)
        ]
