from typing import Any

import click

from openadmix import defaults
from openadmix.cli import common


@click.command()
@common.inputs
@common.populations
@click.option("--aims", type=int, metavar="S", help="Select S markers first, and fit only those.")
@common.out
@common.all_chromosomes
@click.option("--ploidy", type=click.IntRange(1, 2), help="Alleles a call, for all samples.", show_default="inferred")
@click.option("--start", type=click.Choice(["search", "em"]), default="search", help="em is the paper's.")
@click.option(
    "--acceleration",
    type=click.Choice(["momentum", "quasi-newton", "none"]),
    default="momentum",
    help="quasi-newton is the paper's.",
)
@click.option("--tol", type=float, default=defaults.TOL, help="Stop when a sweep would gain less than this a call.")
@click.option("--max-sweeps", type=int, default=defaults.MAX_SWEEPS)
@common.seed
@common.running
def fit(inputs: tuple[str, ...], k: int, aims: int | None, out: str | None, **options: Any) -> None:
    """Estimate ancestry proportions and allele frequencies."""
    from openadmix.aims.files import AIM_SUFFIXES, write_aims
    from openadmix.ancestry import fitting
    from openadmix.ancestry.files import fit_suffixes, write_fit
    from openadmix.io.results import ResultSet
    from openadmix.io.sources import open_genotypes, stem

    genotypes = open_genotypes(inputs)
    suffixes = [*(AIM_SUFFIXES if aims else ()), *fit_suffixes(k)]
    with ResultSet(out or stem(genotypes), suffixes, genotypes.files) as results:
        result = fitting.fit(genotypes, k, aims=aims, **options)
        write_fit(results, result, genotypes.files)
        if result.aims:
            write_aims(results, result.aims)
    state = "converged" if result.converged else "NOT converged"
    common.say(
        f"K = {k}, {len(result.q):,} samples x {result.variants['used'].sum():,} variants: "
        f"log-likelihood {result.loglik:.2f}, {state} after {result.sweeps} sweeps, {result.seconds:.1f} s"
    )
    common.say_written(results)
