from typing import TYPE_CHECKING

import click

from openadmix import defaults
from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs

if TYPE_CHECKING:
    from openadmix.association.kinship.genomic import Formula

DENSE_SAMPLES = 20_000


@click.command()
@click.option(
    "--dense/--low-rank",
    default=None,
    show_default=f"dense up to {DENSE_SAMPLES:,} samples",
    help="Write the whole matrix, or only its principal components.",
)
@click.option(
    "--formula",
    type=click.Choice(["gcta", "ggmix"]),
    default="gcta",
    help="gcta counts the calls that a pair shares. ggmix scales by the sample SD, with missing calls at the mean.",
)
@click.option("--pcs", type=int, default=defaults.PCS, metavar="N", help="How many principal components to write.")
@click.option("--relatives", is_flag=True, help="Also find pairs to the third degree, and an unrelated set.")
@click.option("--king", is_flag=True, help="Find relatives by KING's kinship, which admixture and inbreeding mislead.")
@genotype_inputs
@common.all_chromosomes
@common.seed
@common.running
def kinship(
    inputs: Inputs,
    dense: bool | None,
    formula: Formula,
    pcs: int,
    relatives: bool,
    king: bool,
    all_chromosomes: bool,
    seed: int,
) -> None:
    """Estimate the kinship matrix, principal components and close relatives."""
    from openadmix import checks, runtime
    from openadmix.association.kinship import writing as files
    from openadmix.association.kinship.genomic import whole_matrix
    from openadmix.association.kinship.markers import Markers
    from openadmix.association.kinship.relatives import find_relatives
    from openadmix.components.analysis import pca
    from openadmix.components.result import EIGEN_SUFFIXES, write_eigen
    from openadmix.io.chromosomes import find_autosomes

    checks.components(pcs, least=0)
    relatives = relatives or king
    genotypes = inputs.filtered(inputs.open())
    if dense is None:
        if genotypes.n_samples > DENSE_SAMPLES:
            runtime.note(
                f"With {genotypes.n_samples:,} samples the kinship is kept at low rank. --dense writes it all."
            )
        dense = genotypes.n_samples <= DENSE_SAMPLES
    # Other programs write files of these names too, so none is removed as stale.
    suffixes = files.DENSE_SUFFIXES * dense + EIGEN_SUFFIXES * bool(pcs) + files.RELATIVE_SUFFIXES * relatives
    if not suffixes:
        raise click.UsageError("There is nothing to write. Use --dense, --pcs or --relatives.")
    with inputs.results(suffixes, genotypes) as results:
        genotypes = genotypes if all_chromosomes else genotypes.subset(variants=find_autosomes(genotypes))
        if dense:
            files.write_dense(
                results, *whole_matrix(Markers.of(genotypes, all_chromosomes=True), formula), genotypes.samples
            )
        if pcs:
            write_eigen(results, pca(genotypes, pcs, all_chromosomes=True, seed=seed))
        if relatives:
            found = find_relatives(genotypes, estimator="king" if king else "adjusted", all_chromosomes=True)
            files.write_relatives(results, found, genotypes.samples)
            common.say(
                f"{len(found.pairs):,} pairs of relatives. "
                f"{found.unrelated.sum():,} of the {genotypes.n_samples:,} samples make an unrelated set."
            )
    common.say_written(results)
