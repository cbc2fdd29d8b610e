import click

from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs


@click.command()
@genotype_inputs
@common.running
def convert(inputs: Inputs) -> None:
    """Write the genotypes that pass the filters as a PLINK .bed set, which opens fastest."""
    from openadmix.io.formats.bed import PLINK_SUFFIXES, is_written, write_plink

    genotypes = inputs.open()
    inputs.results(PLINK_SUFFIXES, genotypes, guarded=False).check()
    genotypes = inputs.narrowed(genotypes)
    # Nothing in a PLINK set says who wrote it, but one that is just what would be written is safe to replace.
    guarded = not inputs.out and not is_written(inputs.prefix(), genotypes)
    with inputs.results(PLINK_SUFFIXES, genotypes, guarded=guarded) as results:
        write_plink(results, "", genotypes)
    common.say(f"{genotypes.n_samples:,} samples x {genotypes.n_variants:,} variants")
    common.say_written(results)
