from typing import Any

import click

from openadmix import defaults
from openadmix.cli import common


@click.command()
@common.inputs
@common.populations
@click.option("--aims", "n_aims", type=int, required=True, metavar="S", help="How many markers to select.")
@common.out
@common.all_chromosomes
@click.option("--restarts", type=int, default=defaults.RESTARTS, help="Runs, of which the best is kept.")
@click.option("--seeding", type=click.Choice(["pca", "kmeans++"]), default="pca", help="kmeans++ is the paper's.")
@common.seed
@common.running
def aims(inputs: tuple[str, ...], k: int, n_aims: int, out: str | None, **options: Any) -> None:
    """Select ancestry-informative markers, without labels."""
    import numpy as np

    from openadmix.aims.files import AIM_SUFFIXES, write_aims
    from openadmix.aims.selection import select_aims
    from openadmix.io.results import ResultSet
    from openadmix.io.sources import open_genotypes, stem

    genotypes = open_genotypes(inputs)
    with ResultSet(out or stem(genotypes), AIM_SUFFIXES, genotypes.files) as results:
        selection = select_aims(genotypes, k, n_aims, **options)
        write_aims(results, selection)
    sizes = ", ".join(map(str, np.bincount(selection.clusters)))
    common.say(f"Selected {n_aims:,} of {genotypes.n_variants:,} variants. Cluster sizes: {sizes}")
    common.say_written(results)
