from pathlib import Path
from typing import Any

import click

from openadmix import defaults
from openadmix.cli import common


@click.command()
@click.option("--samples", "n_samples", type=int, default=1000, help="The number of samples.")
@click.option("--snps", "n_variants", type=int, default=10_000, help="The number of SNPs.")
@click.option("-k", "-K", "k", type=int, default=5, help="The number of populations.")
@click.option("--fst", type=float, show_default=str(defaults.FST), help="Each population's drift from the ancestor.")
@click.option("--frequency", type=float, show_default="uniform", help="The ancestor's allele frequency.")
@click.option("--panel", metavar="INPUT", help="Draw frequency and Fst from these genotypes, with --labels.")
@common.labels
@common.label_column
@common.id_column
@click.option("--weak", is_flag=True, help="Make the populations nearly alike, with each SNP's Fst from 0 to 0.01.")
@click.option(
    "--alpha",
    type=float,
    default=defaults.ALPHA,
    help="How admixed the samples are: ancestry is Dirichlet(ALPHA), and near 0 most are unmixed.",
)
@click.option("--missing", type=float, default=0.0, help="The share of missing calls.")
@click.option("-o", "--out", metavar="PREFIX", default="simulated", help="Where to write.")
@common.seed
@common.running
def simulate(
    panel: str | None, labels: str | None, label_column: list[str], id_column: list[str], out: str, **options: Any
) -> None:
    """Simulate an admixed cohort, and write it with its true Q and P."""
    from openadmix.evaluate import simulation
    from openadmix.evaluate.simulation_files import SIMULATION_SUFFIXES, write_simulation
    from openadmix.io.labels import read_labels
    from openadmix.io.results import ResultSet
    from openadmix.io.sources import open_calls

    options = {name: value for name, value in options.items() if value is not None}
    if bool(panel) != bool(labels) or (panel and {"fst", "frequency"} & set(options)):
        raise click.UsageError("--panel and --labels go together, in place of --fst and --frequency.")
    scratch, inputs = Path(out).parent, []
    if panel and labels:
        genotypes = open_calls(panel, "--panel", scratch)
        groups = read_labels(labels, genotypes.samples, label_column, id_column=id_column)[:, -1]
        inputs = [*genotypes.files, Path(labels)]
        options["frequency"], options["fst"] = simulation.panel_parameters(genotypes, groups)
    with ResultSet(out, SIMULATION_SUFFIXES, inputs, guarded=common.is_default("out")) as results:
        write_simulation(results, simulation.simulate(**options, scratch=scratch))
    common.say_written(results)
