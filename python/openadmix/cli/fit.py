from typing import Any

import click

from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs


@click.command()
@click.option("-k", "-K", "k", type=int, help="The number of populations.", show_default="the labels of --supervised")
@click.option("--aims", type=int, metavar="S", help="Select S markers first, and fit only those.")
@click.option("--supervised", metavar="FILE", help="Labels of the samples that belong wholly to one population.")
@common.label_column
@genotype_inputs
@common.all_chromosomes
@common.ploidy
@click.option("--start", type=click.Choice(["search", "em"]), default="search", help="em is the paper's.")
@click.option(
    "--acceleration",
    type=click.Choice(["momentum", "quasi-newton", "none"]),
    default="momentum",
    help="quasi-newton is the paper's.",
)
@common.tol
@common.max_sweeps
@common.seed
@common.running
def fit(
    inputs: Inputs, k: int | None, aims: int | None, supervised: str | None, label_column: list[str], **options: Any
) -> None:
    """Estimate ancestry proportions and allele frequencies."""
    from openadmix.aims.files import AIM_SUFFIXES, write_aims
    from openadmix.ancestry import fitting
    from openadmix.ancestry.files import fit_suffixes, write_fit, write_frequencies
    from openadmix.io.labels import read_labels

    if k is None and not supervised:
        raise click.UsageError("Missing option '-k'.")
    genotypes = inputs.open()
    columns = {}
    if supervised:
        levels = read_labels(supervised, genotypes.samples, label_column).get_columns()
        columns["label"] = next((level for level in levels if level.drop_nulls().n_unique() == k), levels[0])
    genotypes = inputs.filtered(genotypes, **columns)
    labels = genotypes.samples["label"] if supervised else None
    k = k if k is not None else genotypes.samples["label"].drop_nulls().n_unique()
    with inputs.results([*(AIM_SUFFIXES if aims else ()), *fit_suffixes(k)], genotypes, supervised) as results:
        result = fitting.fit(genotypes, k, aims=aims, supervised=labels, **options)
        write_frequencies(results, result)
        write_fit(results, result, inputs.record(genotypes) | {"supervised": supervised})
        if result.aims:
            write_aims(results, result.aims)
    common.say(result.summary())
    common.say_written(results)
