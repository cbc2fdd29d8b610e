import click

from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs


@click.command()
@genotype_inputs
@common.running
def convert(inputs: Inputs) -> None:
    """Write the genotypes that pass the filters as a PLINK .bed set, which opens fastest."""
    from openadmix.io.formats.bed import PLINK_SUFFIXES, write_plink

    genotypes = inputs.open()
    with inputs.results(PLINK_SUFFIXES, genotypes) as results:
        genotypes = inputs.narrowed(genotypes)
        write_plink(results, "", genotypes)
    common.say(f"{genotypes.n_samples:,} samples x {genotypes.n_variants:,} variants")
    common.say_written(results)
