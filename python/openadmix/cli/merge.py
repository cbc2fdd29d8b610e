import click

from openadmix.cli import common
from openadmix.cli.convert import write_filtered
from openadmix.cli.inputs import Inputs, genotype_inputs


@click.command()
@genotype_inputs
@common.running
def merge(inputs: Inputs) -> None:
    """Join sets of different samples, on the variants that all share, as one PLINK .bed set.

    The first INPUT gives the variants' order, names and alleles. Filters apply to the merged set.
    """
    from openadmix.io import merging

    merged = merging.merge(inputs.names, scratch=inputs.scratch(), check_hashes=inputs.check_hashes)
    write_filtered(inputs, merged, ".merged")
