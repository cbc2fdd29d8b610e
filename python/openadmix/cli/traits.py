"""The options that say what to adjust a trait for, which `select` and `scan` share."""

import click

from openadmix.cli import common

pheno = click.option("--pheno", metavar="FILE", show_default="the .fam's sixth column", help="A table of phenotypes.")

_ADJUSTING = (
    click.option("--covar", metavar="FILE", multiple=True, help="Covariates, such as PREFIX.K.ancestry.tsv."),
    common.names("--covar-name", "Use only these columns."),
    common.names("--categorical", "Columns of numbers that are categories."),
    click.option("--family", type=click.Choice(["auto", "gaussian", "binomial"]), help="auto: 0/1 and 1/2 are binary."),
    click.option(
        "--kinship", metavar="FILE", multiple=True, help="GCTA's, KING's or a matrix; each is a random effect."
    ),
    common.names("--group", "Columns, such as cohort, that are each one more random effect."),
    click.option(
        "--rank", type=int, metavar="R", help="Use R components and the close relatives, not the whole kinship."
    ),
    click.option(
        "--kinship-snps", type=int, metavar="N", show_default="all", help="Make the kinship from N evenly spaced SNPs."
    ),
)


def adjusting(command: common.Command) -> common.Command:
    for option in reversed(_ADJUSTING):
        command = option(command)
    return command
