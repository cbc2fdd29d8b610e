import click

from openadmix.cli import common


@click.command()
@click.argument("prefix")
@common.labels
@common.label_column
@common.id_column
@common.sample_ids
@click.option("-o", "--out", metavar="PREFIX", show_default="the fits' prefix", help="Where to write.")
@common.running
def report(
    prefix: str, labels: str | None, label_column: list[str], id_column: list[str], sample_ids: bool, out: str | None
) -> None:
    """Write PREFIX.html: one offline page about the fits under PREFIX."""
    from openadmix.plot.report import write_report

    path = write_report(
        prefix, out=out, labels=labels, label_columns=label_column, id_column=id_column, sample_ids=sample_ids
    )
    common.say(f"Wrote {path}")
