from typing import Any

import click

from openadmix import defaults
from openadmix.cli import common, traits
from openadmix.cli.inputs import Inputs, genotype_inputs


def _eta(text: str) -> str | float:
    return text if text in ("estimate", "null") else float(text)


@click.command()
@traits.pheno
@click.option("--pheno-name", metavar="NAME", help="Its column, if it has several.")
@traits.adjusting
@click.option(
    "--eta",
    type=_eta,
    metavar="estimate|null|X",
    help="Estimate the random effect's share at each λ, or hold it. 0 drops it.",
)
@click.option("--method", type=click.Choice(["mixed", "two-step", "pcs"]), help="The last two are baselines.")
@click.option("--pcs", type=int, metavar="N", show_default="10 without a random effect", help="Unpenalised components.")
@click.option("--time", metavar="COLUMN", help="Of follow-up, for a hazard model.")
@click.option("--event", metavar="COLUMN", help="0 for censored, and 1 for the event.")
@click.option("--entry", metavar="COLUMN", help="The time at which follow-up starts.")
@click.option("--cause", type=int, help="The event code to select for, among several.")
@click.option(
    "--hazard",
    type=click.Choice(["exponential", "gompertz", "weibull", "spline"]),
    show_default="weibull",
    help="Its shape in time.",
)
@click.option("--ratio", type=float, show_default=str(defaults.PENALISED_RATIO), help="Base moments for each event.")
@click.option(
    "--penalty",
    type=click.Choice(["lasso", "ridge", "elastic-net", "scad", "mcp"]),
    default="lasso",
    help="On the variants.",
)
@click.option("--l1-ratio", type=float, show_default="0.5", help="The lasso's share of the elastic net.")
@click.option("--gamma", type=float, show_default="3.7 for scad, 3 for mcp", help="Less is more concave.")
@click.option("--always", metavar="FILE", help="Variants to keep in the model whatever λ is.")
@click.option("--standardize/--no-standardize", default=True, help="Penalise each variant in units of its SD.")
@click.option(
    "--criterion",
    type=click.Choice(["refit", "hdbic", "bic", "cv"]),
    show_default="refit",
    help="refit keeps the variants that are significant beside each other. cv predicts best. hdbic is ggmix's.",
)
@click.option("--fdr", type=float, show_default=str(defaults.FDR), help="The false discovery rate of refit.")
@click.option("--folds", type=int, default=defaults.LASSO_FOLDS, help="For cv.")
@click.option("--n-lambdas", type=int, default=defaults.LAMBDAS, help="The steps of the path.")
@click.option("--lambda-min-ratio", type=float, help="The smallest λ, as a share of the largest.")
@click.option("--max-features", type=int, metavar="N", help="Follow the path until it has N variants.")
@click.option("--solver", type=click.Choice(["cd", "ag"]), default="cd", help="ag is accelerated gradient.")
@genotype_inputs
@common.all_chromosomes
@common.seed
@common.running
def select(inputs: Inputs, **options: Any) -> None:
    """Select SNPs for a trait or a time to event, while adjusting for structure."""
    from openadmix.cli.select.job import run

    run(inputs, {name: value for name, value in options.items() if value not in (None, (), [])})
