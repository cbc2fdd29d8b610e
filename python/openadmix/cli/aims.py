from typing import Any

import click

from openadmix import defaults
from openadmix.cli import common, long_runs
from openadmix.cli.inputs import Inputs, genotype_inputs


@click.command()
@click.option(
    "-k",
    "-K",
    "ks",
    type=common.numbers,
    required=True,
    help="The number of clusters, or a range such as 2-12 to choose from.",
)
@click.option(
    "--aims",
    "levels",
    type=common.numbers,
    required=True,
    metavar="S[,S...]",
    help="How many markers to select. Several numbers give a panel of each size.",
)
@click.option("--per-cluster", is_flag=True, help="Each cluster selects S markers of its own.")
@click.option("--gap", is_flag=True, help="Choose among the values of S by the gap statistic.")
@click.option(
    "--shuffles", type=int, default=defaults.SHUFFLES, help="How many shuffled copies the gap statistic compares with."
)
@genotype_inputs
@common.all_chromosomes
@click.option("--restarts", type=int, default=defaults.RESTARTS, help="How many starts to try. The best is kept.")
@click.option(
    "--seeding",
    type=click.Choice(["pca", "kmeans++"]),
    default="pca",
    help="pca starts from principal components, and kmeans++ from all SNPs as in Ko et al. (2023).",
)
@common.seed
@long_runs.scheduler
@common.running
def aims(
    inputs: Inputs, ks: list[int], levels: list[int], gap: bool, shuffles: int, client: str | None, **options: Any
) -> None:
    """Select ancestry-informative markers, without labels."""
    import numpy as np

    from openadmix.aims import aim_files as files
    from openadmix.aims.gap import gap_statistic
    from openadmix.aims.selection import aims_path

    genotypes = inputs.filtered(inputs.open())
    suffixes = [*files.AIM_SUFFIXES, *files.GAP_SUFFIXES, *files.path_suffixes(levels)]
    with inputs.results(suffixes, genotypes, unwritten=() if gap or len(ks) > 1 else files.GAP_SUFFIXES) as results:
        level = min(levels)
        cluster: dict[str, Any] = {"client": client, "scratch": results.prefix.parent}
        if gap or len(ks) > 1:
            statistic = gap_statistic(genotypes, ks, levels, shuffles=shuffles, **options, **cluster)
            path, level = statistic.path, statistic.n_aims if gap else level
            files.write_gap(results, statistic, inputs.record(genotypes) | options | {"shuffles": shuffles})
            common.say(f"The gap statistic chooses K = {statistic.k}" + f" and {level:,} AIMs" * gap + ".")
        else:
            path = aims_path(genotypes, ks[0], levels, **options, **cluster)
        files.write_path(results, path)
        for selection in path:
            sizes = ", ".join(map(str, np.bincount(selection.clusters)))
            common.say(
                f"Selected {len(selection.ranking):,} of {genotypes.n_variants:,} variants. Cluster sizes: {sizes}"
            )
            if selection.n_aims == level:
                files.write_aims(results, selection)
    common.say_written(results)
