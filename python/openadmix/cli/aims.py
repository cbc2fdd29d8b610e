from typing import Any

import click

from openadmix import defaults
from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs


@click.command()
@click.option("-k", "-K", "k", type=int, required=True, help="The number of clusters.")
@click.option("--aims", "n_aims", type=int, required=True, metavar="S", help="How many markers to select.")
@genotype_inputs
@common.all_chromosomes
@click.option("--restarts", type=int, default=defaults.RESTARTS, help="Runs, of which the best is kept.")
@click.option("--seeding", type=click.Choice(["pca", "kmeans++"]), default="pca", help="kmeans++ is the paper's.")
@common.seed
@common.running
def aims(inputs: Inputs, k: int, n_aims: int, **options: Any) -> None:
    """Select ancestry-informative markers, without labels."""
    import numpy as np

    from openadmix.aims.files import AIM_SUFFIXES, write_aims
    from openadmix.aims.selection import select_aims

    genotypes = inputs.filtered(inputs.open())
    with inputs.results(AIM_SUFFIXES, genotypes) as results:
        selection = select_aims(genotypes, k, n_aims, **options)
        write_aims(results, selection)
    sizes = ", ".join(map(str, np.bincount(selection.clusters)))
    common.say(f"Selected {n_aims:,} of {genotypes.n_variants:,} variants. Cluster sizes: {sizes}")
    common.say_written(results)
