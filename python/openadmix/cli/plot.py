from pathlib import Path

import click

from openadmix.cli import common


@click.command()
@click.argument("files", metavar="Q...", nargs=-1, required=True)
@common.labels
@common.label_column
@common.id_column
@common.fam
@common.sample_ids
@click.option(
    "-o",
    "--out",
    metavar="PREFIX",
    show_default="the first file's stem",
    help="Where to write. It may end in .png, .pdf or .svg.",
)
@click.option(
    "--format",
    "formats",
    type=click.Choice(["png", "pdf", "svg"]),
    multiple=True,
    show_default="png",
    help="May be repeated.",
)
@common.running
def plot(
    files: tuple[str, ...],
    labels: str | None,
    label_column: list[str],
    id_column: list[str],
    fam: str | None,
    sample_ids: bool,
    out: str | None,
    formats: tuple[str, ...],
) -> None:
    """Draw any program's ancestry proportions as stacked bars, a row for each file."""
    from openadmix.io.results import ResultSet
    from openadmix.plot.files import default_prefix, plot_files
    from openadmix.plot.style import FORMATS, save

    prefix, chosen = out or default_prefix(files[0]), {f".{name}": name for name in formats}
    if (suffix := Path(prefix).suffix).lower()[1:] in FORMATS:
        prefix, chosen = prefix.removesuffix(suffix), chosen | {suffix: suffix.lower()[1:]}
    chosen = chosen or {".png": "png"}
    with ResultSet(prefix, chosen, guarded=not out) as results:
        figure = plot_files(files, labels, label_column, id_column, fam, sample_ids)
        for suffix, name in chosen.items():
            with results.open(suffix) as file:
                save(figure, file, name)
    common.say_written(results)
