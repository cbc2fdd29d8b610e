from typing import Any

import click

from openadmix import defaults
from openadmix.cli import common, traits
from openadmix.cli.inputs import Inputs, genotype_inputs


def _eta(text: str) -> str | float:
    return text if text in ("estimate", "null") else float(text)


@click.command()
@traits.options
@click.option("--pheno-name", metavar="NAME", help="The trait's column, if the table has several.")
@click.option(
    "--eta",
    type=_eta,
    metavar="estimate|null|X",
    help="The share of the trait's variance that the kinship explains. estimate finds it anew at each step of the "
    "path, null holds the value found with no SNP selected, and 0 drops the random effect.",
)
@click.option(
    "--method",
    type=click.Choice(["mixed", "two-step", "pcs"]),
    help="mixed, the default, fits the SNPs and the random effect together. The others are for comparison: two-step "
    "selects on the residuals of a mixed model, and pcs adjusts only for principal components.",
)
@click.option(
    "--pcs",
    type=int,
    metavar="N",
    show_default="0, or 10 without a random effect",
    help="Principal components to add to the covariates.",
)
@click.option(
    "--time", metavar="COLUMN", help="For a time to an event: the column with each sample's time of follow-up."
)
@click.option(
    "--event", metavar="COLUMN", help="The column that says how follow-up ended: 1 for the event, 0 for censored."
)
@click.option("--entry", metavar="COLUMN", help="The column with the time at which follow-up began, if that was not 0.")
@click.option("--cause", type=int, help="Where --event has several codes, the one to select for.")
@click.option(
    "--hazard",
    type=click.Choice(["exponential", "gompertz", "weibull", "spline"]),
    show_default="weibull",
    help="How the risk of the event changes with time.",
)
@click.option(
    "--ratio",
    type=float,
    show_default=str(defaults.PENALISED_RATIO),
    help="How many moments of follow-up are drawn as controls for each event. More is slower and a little more "
    "precise.",
)
@click.option(
    "--penalty",
    type=click.Choice(["lasso", "ridge", "elastic-net", "scad", "mcp"]),
    default="lasso",
    help="What holds the SNPs' effects towards 0. scad and mcp shrink large effects less, and ridge selects nothing.",
)
@click.option("--l1-ratio", type=float, show_default="0.5", help="For elastic-net: the lasso's share of the penalty.")
@click.option(
    "--gamma",
    type=float,
    show_default="3.7 for scad, 3 for mcp",
    help="For scad and mcp: a larger value is more like the lasso.",
)
@click.option("--always", metavar="FILE", help="A list of variants to keep in the model, such as known loci.")
@click.option(
    "--standardize/--no-standardize",
    default=True,
    help="Penalise each effect in units of its SNP's standard deviation, so that rare SNPs are not penalised more.",
)
@click.option(
    "--criterion",
    type=click.Choice(["refit", "hdbic", "bic", "cv"]),
    show_default="refit",
    help="How the model is chosen. refit keeps the SNPs that stay significant beside each other, cv keeps those that "
    "predict best, and hdbic is the strict criterion of the R package ggmix.",
)
@click.option(
    "--fdr",
    type=float,
    show_default=str(defaults.FDR),
    help="For refit: the share of the selected SNPs that may be false.",
)
@click.option("--folds", type=int, default=defaults.LASSO_FOLDS, help="For cv: the number of folds.")
@click.option(
    "--n-lambdas",
    type=int,
    default=defaults.LAMBDAS,
    help="How many strengths of the penalty, λ, to try along the path.",
)
@click.option("--lambda-min-ratio", type=float, help="The weakest penalty to try, as a share of the strongest.")
@click.option("--max-features", type=int, metavar="N", help="Weaken the penalty until the model has N variants.")
@click.option(
    "--solver",
    type=click.Choice(["cd", "ag"]),
    default="cd",
    help="cd is coordinate descent, and ag is accelerated gradient.",
)
@genotype_inputs
@common.all_chromosomes
@common.seed
@common.running
def select(
    inputs: Inputs,
    tables: traits.TraitOptions,
    pheno_name: str | None,
    time: str | None,
    event: str | None,
    entry: str | None,
    always: str | None,
    seed: int,
    **model: Any,
) -> None:
    """Select the SNPs that affect a trait or a time to an event, while adjusting for structure and relatives.

    It fits all SNPs together, so one locus gives about one SNP, and it writes a model with which `score` predicts.
    """
    from openadmix.cli.measured import Outcome
    from openadmix.cli.select.job import run, settings_of

    times = traits.given(time=time, event=event, entry=entry)
    if times and (not (time and event) or pheno_name):
        raise click.UsageError("--time and --event go together, in place of --pheno-name.")
    outcome = Outcome(
        times or {"phenotype": pheno_name}, model["family"] or "auto", bool(times), cause=model["cause"] or 1
    )
    run(inputs, tables, outcome, always, settings_of(bool(times), traits.given(random_state=seed, **model)))
