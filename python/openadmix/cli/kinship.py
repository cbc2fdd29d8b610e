import click

from openadmix import defaults
from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs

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
    from openadmix.association import kinship_files as files
    from openadmix.association.genomic import Markers, principal_components
    from openadmix.association.kinship import Kinship
    from openadmix.association.relatives import find_relatives
    from openadmix.io.chromosomes import find_autosomes

    checks.components(pcs, least=0)
    genotypes = inputs.filtered(inputs.open())
    suffixes = (*files.DENSE_SUFFIXES, *files.COMPONENT_SUFFIXES, *(files.RELATIVE_SUFFIXES if relatives else ()))
    if dense is None and not (dense := genotypes.n_samples <= DENSE_SAMPLES):
        runtime.note(f"With {genotypes.n_samples:,} samples the kinship is kept at low rank. --dense writes it all.")
    with inputs.results(suffixes, genotypes) as results, runtime.threaded_blas(genotypes.n_samples if dense else 0):
        genotypes = genotypes if all_chromosomes else genotypes.subset(variants=find_autosomes(genotypes))
        matrix = None
        if dense:
            markers = Markers(genotypes, all_chromosomes=True)
            files.write_dense(results, matrix := markers.dense(), markers.count, genotypes.samples)
        if pcs:
            source = genotypes if matrix is None else Kinship(matrix)
            files.write_components(
                results, principal_components(source, pcs, all_chromosomes=True, seed=seed), genotypes.samples
            )
        if relatives:
            files.write_relatives(results, found := find_relatives(genotypes, all_chromosomes=True), genotypes.samples)
            common.say(
                f"{len(found.pairs):,} pairs of relatives. "
                f"{found.unrelated.sum():,} of the {genotypes.n_samples:,} samples make an unrelated set."
            )
    common.say_written(results)
