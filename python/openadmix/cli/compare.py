import click

from openadmix.cli import common


@click.command()
@click.argument("files", metavar="A.Q [B.Q]...", nargs=-1, required=True)
@common.labels
@common.label_column
@common.id_column
@common.fam
@common.running
def compare(
    files: tuple[str, ...], labels: str | None, label_column: list[str], id_column: list[str], fam: str | None
) -> None:
    """Print how each file of proportions agrees with the first, and with labels."""
    import polars as pl

    from openadmix.evaluate import metrics
    from openadmix.io.labels import read_labels
    from openadmix.io.qfiles import read_together

    if len(files) == 1 and not labels:
        raise click.UsageError("Give a second file, or --labels.")
    matrices, samples = read_together(files, fam)
    estimates = dict(zip(files, matrices, strict=True))
    if labels:
        levels = read_labels(
            labels, len(matrices[0]) if samples is None else samples, label_column, id_column=id_column
        )
        table = pl.concat(metrics.compare(estimates, level).with_columns(labels=pl.lit(level.name)) for level in levels)
    else:
        table = metrics.compare(estimates)
    click.echo(table.write_csv(separator="\t", float_precision=6), nl=False)
