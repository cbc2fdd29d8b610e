import click

from openadmix.cli import common


@click.command()
@click.argument("prefix")
@common.labels
@common.label_column
@common.sample_ids
@common.running
def report(prefix: str, labels: str | None, label_column: list[str], sample_ids: bool) -> None:
    """Write PREFIX.html: one offline page about the fits under PREFIX."""
    from openadmix.plot.report import write_report

    common.say(f"Wrote {write_report(prefix, labels=labels, label_columns=label_column, sample_ids=sample_ids)}")
