"""The gap statistic: how much better the genotypes cluster than they do with each SNP shuffled across samples."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from openadmix import checks, defaults, runtime
from openadmix.aims.seeding import Seeding
from openadmix.aims.selection import Aims, Selector, eligible_variants
from openadmix.compute.engines import open_engine
from openadmix.io.sources import FilePath, Source

if TYPE_CHECKING:
    from distributed import Client

# A cluster is real if it widens the gap by this many times what a cluster of noise gains. One outlier can
# widen it by about once that.
REAL_CLUSTER = 2.0
# Clusters of noise take very many iterations to settle, and gain far less than the rule above can see.
REAL_TOL, SHUFFLED_TOL = 1e-3, 2e-2


@dataclass(frozen=True, eq=False)
class Gap:
    """The number of clusters and of markers that the data support, as `gap_statistic` returns them.

    Examples
    --------
    >>> gap = oa.gap_statistic("cohort.bed", range(2, 6), 300)
    >>> gap.table.columns
    ['k', 'aims', 'loss', 'shuffled_loss', 'gap', 'sd', 'sparsity_gap']
    """

    table: pl.DataFrame
    """For each `k` and number of `aims`: the `loss`, the `shuffled_loss`, the `gap` between their logarithms with
    its `sd` over shuffles, and the `sparsity_gap`, which compares the loss that was removed in the same way."""
    k: int
    """Chosen at the largest number of AIMs."""
    n_aims: int
    """The number with the largest sparsity gap at that K."""
    path: list[Aims]
    """The selections at that K, from most AIMs to fewest. Empty if K is 1."""


def knee(curve: pl.DataFrame) -> int:
    """The last K at which the gap still rises, from one level's rows of the table.

    The SD over shuffles is so small that the usual rule of one standard error follows every ripple.
    """
    k, gap, shuffled = curve.sort("k").select("k", "gap", "shuffled_loss").to_numpy().T
    noise_gain = np.log(shuffled[0] / shuffled[-1]) / (k[-1] - 1)
    rises = gap[1:] - np.maximum.accumulate(gap)[:-1] > REAL_CLUSTER * noise_gain * np.diff(k)
    return int(k[1:][rises].max(initial=1))


def gap_statistic(
    genotypes: Source,
    k: int | Iterable[int],
    n_aims: int | Iterable[int],
    *,
    shuffles: int = defaults.SHUFFLES,
    per_cluster: bool = False,
    restarts: int = defaults.RESTARTS,
    seeding: Seeding = "pca",
    all_chromosomes: bool = False,
    seed: int = defaults.SEED,
    client: Client | str | None = None,
    scratch: FilePath | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> Gap:
    """Chooses the number of clusters and of markers, by comparing the clusters with those of shuffled genotypes.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        Anything that `open_genotypes` takes.
    k : int or iterable of int
        The numbers of clusters to choose among, to which 1 is added. A single number is taken as given.
    n_aims : int or iterable of int
        The numbers of markers to choose among.
    shuffles : int
        How many shuffled copies to compare with.
    per_cluster, restarts, seeding, all_chromosomes, seed, client, scratch, threads, quiet
        As for `select_aims`.

    Returns
    -------
    Gap
        The choices, and the curve that they come from.

    Examples
    --------
    >>> oa.gap_statistic("cohort.bed", range(2, 6), 300).k
    3
    """
    ks, levels = checks.whole_numbers("K", k), checks.whole_numbers("The number of AIMs", n_aims)[::-1]
    given, ks = ks[0] if len(ks) == 1 else None, [value for value in ks if value > 1] or [1]
    checks.whole_number("shuffles", shuffles, 1)
    with (
        runtime.running(threads, quiet),
        open_engine(genotypes, client=client, scratch=scratch, calls_for="The choice of AIMs") as engine,
    ):
        genotypes = engine.genotypes
        eligible = eligible_variants(genotypes, all_chromosomes)
        selector = Selector(engine, eligible, ks[-1], levels, seeding, per_cluster, seed)
        real = [[aims.loss for aims in selector.path(value, restarts, REAL_TOL)] for value in ks]
        # Restarts gain next to nothing on noise.
        shuffled = []
        for number in np.random.default_rng(seed).integers(2**63, size=shuffles).tolist():
            view = replace(genotypes, packed=genotypes.packed.shuffled(number))
            null = Selector(engine.on(view), eligible, ks[-1], levels, seeding, per_cluster, number)
            shuffled.append([[aims.loss for aims in null.path(value, 1, SHUFFLED_TOL)] for value in ks])

        total = max(selector.total, 1e-9)
        loss = np.pad(real, ((1, 0), (0, 0)), constant_values=total)
        null_loss = np.pad(shuffled, ((0, 0), (1, 0), (0, 0)), constant_values=total)
        (log_loss, log_null), (log_removed, log_null_removed) = (
            [np.log(np.maximum(values, 1e-12 * total)) for values in pair]
            for pair in ((loss, null_loss), (total - loss, total - null_loss))
        )
        columns = {
            "k": np.repeat([1, *ks], len(levels)),
            "aims": np.tile(levels, len(ks) + 1),
            "loss": loss,
            "shuffled_loss": np.exp(log_null.mean(axis=0)),
            "gap": (log_null - log_loss).mean(axis=0),
            "sd": log_null.std(axis=0),
            "sparsity_gap": (log_removed - log_null_removed).mean(axis=0),
        }
        table = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
        chosen = given or knee(table.filter(aims=levels[0]))
        if not given and chosen == ks[-1]:
            runtime.note(f"The gap is still rising at K = {chosen}, the largest that was tried.")
        path = selector.path(chosen, restarts) if chosen > 1 else []
    best_level = table.filter(k=chosen).sort("sparsity_gap", "aims")["aims"][-1]
    return Gap(table, chosen, best_level, path)
