"""The `openadmix` command. Each module is one subcommand, and imports what it needs only when it runs."""

import click

from openadmix.cli.aims import aims
from openadmix.cli.common import launch
from openadmix.cli.compare import compare
from openadmix.cli.convert import convert
from openadmix.cli.demo import demo
from openadmix.cli.example import example
from openadmix.cli.fit import fit
from openadmix.cli.kinship import kinship
from openadmix.cli.merge import merge
from openadmix.cli.pca import pca
from openadmix.cli.plot import plot
from openadmix.cli.project import project
from openadmix.cli.report import report
from openadmix.cli.scan import scan
from openadmix.cli.score import score
from openadmix.cli.select import select
from openadmix.cli.simulate import simulate


@click.group(
    commands=[
        demo,
        example,
        fit,
        aims,
        project,
        pca,
        plot,
        report,
        compare,
        kinship,
        scan,
        select,
        score,
        simulate,
        convert,
        merge,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="openadmix", prog_name="openadmix")
def commands() -> None:
    """Population structure from genotypes, and association that adjusts for it, at biobank scale."""


def main() -> None:
    launch(commands, "openadmix")
