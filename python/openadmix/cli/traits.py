"""The options that name a trait and what to adjust it for, which `select` and `scan` share."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import click

from openadmix.cli import common


@dataclass(frozen=True)
class TraitOptions:
    """The tables, and which of their columns to use."""

    pheno: str | None
    covar: Sequence[str]
    covar_name: Sequence[str]
    categorical: Sequence[str]
    kinship: Sequence[str]
    group: Sequence[str]

    @property
    def files(self) -> list[str | None]:
        return [self.pheno, *self.covar, *self.kinship]

    @property
    def record(self) -> dict[str, object]:
        return {name: getattr(self, name) or None for name in ("pheno", "covar", "kinship", "group")}


_OPTIONS = (
    click.option(
        "--pheno",
        metavar="FILE",
        show_default="the sixth column of the .fam",
        help="A table with the samples' IDs and their traits.",
    ),
    click.option(
        "--covar",
        metavar="FILE",
        multiple=True,
        help="A table of covariates to adjust for, such as age, sex or a PREFIX.K.ancestry.tsv. It may be repeated.",
    ),
    common.names("--covar-name", "Use only these columns as covariates. They may also be in the table of traits."),
    common.names("--categorical", "Covariates whose numbers stand for categories, such as a batch."),
    click.option(
        "--family",
        type=click.Choice(["auto", "gaussian", "binomial"]),
        help="gaussian is for a measured trait and binomial for cases and controls. auto takes 0/1 and 1/2 as "
        "binomial.",
    ),
    click.option(
        "--kinship",
        metavar="FILE",
        multiple=True,
        help="A kinship to use in place of the one from the genotypes: GCTA's, KING's or a square matrix. "
        "Each one that is given is a random effect.",
    ),
    common.names("--group", "Columns, such as cage or cohort, whose members share a random effect."),
    click.option(
        "--rank",
        type=int,
        metavar="R",
        help="Approximate the kinship by R principal components and the close relatives. It is faster and less exact.",
    ),
    click.option(
        "--kinship-snps",
        type=int,
        metavar="N",
        show_default="all",
        help="Make the kinship from N evenly spaced SNPs, to save time.",
    ),
)


def options(command: common.Command) -> common.Command:
    """Passes the command the tables as one argument, `tables`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        names = {field.name for field in fields(TraitOptions)}
        tables = TraitOptions(**{name: arguments[name] for name in names})
        command(tables=tables, **{name: value for name, value in arguments.items() if name not in names})

    for option in reversed(_OPTIONS):
        option(run)
    return run


def given(**settings: Any) -> dict[str, Any]:
    """Those that the user set or that have a default here, so that the rest keep the model's own."""
    return {name: value for name, value in settings.items() if value is not None}
