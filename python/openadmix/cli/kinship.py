from typing import TYPE_CHECKING

import click

from openadmix import defaults
from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs

if TYPE_CHECKING:
    from openadmix.io.genotypes import Genotypes
    from openadmix.io.results import ResultSet

DENSE_SAMPLES = 20_000


@click.command()
@click.option(
    "--dense/--low-rank",
    default=None,
    show_default=f"dense up to {DENSE_SAMPLES:,} samples",
    help="Write the whole matrix, or only its principal components.",
)
@click.option("--pcs", type=int, default=defaults.PCS, metavar="N", help="Principal components to write.")
@click.option("--relatives", is_flag=True, help="Also find pairs to the third degree, and an unrelated set.")
@genotype_inputs
@common.all_chromosomes
@common.seed
@common.running
def kinship(inputs: Inputs, dense: bool | None, pcs: int, relatives: bool, all_chromosomes: bool, seed: int) -> None:
    """Estimate the kinship matrix, principal components and close relatives."""
    from openadmix import checks, runtime
    from openadmix.association.kinship import writing as files
    from openadmix.association.kinship.relatives import find_relatives
    from openadmix.io.chromosomes import find_autosomes

    checks.components(pcs, least=0)
    genotypes = inputs.filtered(inputs.open())
    if dense is None:
        if genotypes.n_samples > DENSE_SAMPLES:
            runtime.note(
                f"With {genotypes.n_samples:,} samples the kinship is kept at low rank. --dense writes it all."
            )
        dense = genotypes.n_samples <= DENSE_SAMPLES
    # Other programs write files of these names too, so none is removed as stale.
    suffixes = files.DENSE_SUFFIXES * dense + files.COMPONENT_SUFFIXES * bool(pcs) + files.RELATIVE_SUFFIXES * relatives
    if not suffixes:
        raise click.UsageError("There is nothing to write. Use --dense, --pcs or --relatives.")
    with inputs.results(suffixes, genotypes) as results:
        genotypes = genotypes if all_chromosomes else genotypes.subset(variants=find_autosomes(genotypes))
        if dense or pcs:
            _write_matrix(results, genotypes, dense, pcs, seed)
        if relatives:
            files.write_relatives(results, found := find_relatives(genotypes, all_chromosomes=True), genotypes.samples)
            common.say(
                f"{len(found.pairs):,} pairs of relatives. "
                f"{found.unrelated.sum():,} of the {genotypes.n_samples:,} samples make an unrelated set."
            )
    common.say_written(results)


def _write_matrix(results: ResultSet, genotypes: Genotypes, dense: bool, pcs: int, seed: int) -> None:
    from openadmix import runtime
    from openadmix.association.kinship.genomic import Markers, principal_components
    from openadmix.association.kinship.matrix import Kinship
    from openadmix.association.kinship.writing import write_components, write_dense

    source: Genotypes | Kinship = genotypes
    if dense:
        markers = Markers(genotypes, all_chromosomes=True)
        with runtime.threaded_blas(genotypes.n_samples):
            source = Kinship(matrix := markers.dense())
        write_dense(results, matrix, markers.count, genotypes.samples)
    if pcs:
        vectors, eigenvalues = principal_components(source, pcs, all_chromosomes=True, seed=seed)
        write_components(results, vectors, eigenvalues, genotypes.samples)
