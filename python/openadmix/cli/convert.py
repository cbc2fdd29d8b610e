from typing import TYPE_CHECKING

import click

from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs

if TYPE_CHECKING:
    from openadmix.io.genotypes import Genotypes


@click.command()
@genotype_inputs
@common.running
def convert(inputs: Inputs) -> None:
    """Write the genotypes that pass the filters as a PLINK .bed set, which opens fastest."""
    write_filtered(inputs, inputs.open())


def write_filtered(inputs: Inputs, genotypes: Genotypes, ending: str = "") -> None:
    """`ending` follows the input's stem in the default prefix."""
    from openadmix.io.formats.bed_writing import PLINK_SUFFIXES, is_written, write_plink

    inputs.results(PLINK_SUFFIXES, genotypes, ending=ending, guarded=False).check()
    genotypes = inputs.narrowed(genotypes)
    # Nothing in a PLINK set says who wrote it, but one that is just what would be written is safe to replace.
    guarded = not inputs.out and not is_written(inputs.prefix(ending), genotypes)
    with inputs.results(PLINK_SUFFIXES, genotypes, ending=ending, guarded=guarded) as results:
        write_plink(results, "", genotypes)
    common.say(f"{genotypes.n_samples:,} samples x {genotypes.n_variants:,} variants")
    common.say_written(results)
