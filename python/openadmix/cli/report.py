from typing import Any

import click

from openadmix.cli import common, figures


@click.command()
@click.argument("prefix")
@common.labels
@common.label_column
@common.id_column
@figures.order
@figures.sample_order
@figures.colors
@figures.names
@click.option(
    "--pca",
    metavar="PREFIX",
    show_default="those under the fits' prefix, or else new ones from their input",
    help="Saved principal components to show.",
)
@click.option("--no-pca", is_flag=True, help="Show none, and so do not read the genotypes again.")
@common.sample_ids
@click.option("-o", "--out", metavar="PREFIX", show_default="the fits' prefix", help="Where to write.")
@common.running
def report(prefix: str, label_column: list[str], pca: str | None, no_pca: bool, **options: Any) -> None:
    """Write PREFIX.html: one page with the figures, tables and checks of the fits under PREFIX."""
    from openadmix.plot.report import write_report

    common.say(f"Wrote {write_report(prefix, label_columns=label_column, pca=pca or not no_pca, **options)}")
