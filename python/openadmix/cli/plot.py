from typing import TYPE_CHECKING, Any

import click

from openadmix.cli import common, figures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The options that each kind of figure takes, beside its size.
KINDS = {
    "bars": {"labels", "fam", "order", "sample_order", "colors", "names", "sample_ids", "pca"},
    "pca": {"labels", "order", "colors", "names", "ancestry", "components"},
    "cv": set(),
    "residuals": {"k", "order"},
    "fst": {"k", "colors", "names"},
}


@click.command()
@click.argument("files", metavar="Q...|PREFIX", nargs=-1, required=True)
@click.option(
    "--kind",
    type=click.Choice(list(KINDS)),
    default="bars",
    help="What to draw: the proportions, saved principal components, the cross-validation curve, the correlation of "
    "residuals, or Fst between the ancestral populations.",
)
@common.labels
@common.label_column
@common.id_column
@common.fam
@figures.order
@figures.sample_order
@figures.colors
@figures.names
@common.sample_ids
@click.option("--pca", metavar="PREFIX", help="Draw the principal components saved under PREFIX beside the bars.")
@click.option("--ancestry", metavar="Q", help="For --kind pca: colour the samples by these proportions.")
@click.option(
    "--components", type=int, nargs=2, metavar="X Y", show_default="1 2", help="For --kind pca: the two to draw."
)
@click.option(
    "-k", "-K", "k", type=int, show_default="the recommended K", help="For residuals and Fst: the fit to draw."
)
@figures.size
@figures.dpi
@figures.formats
@click.option(
    "-o",
    "--out",
    metavar="PREFIX",
    show_default="the first file's stem",
    help="Where to write. An ending such as .pdf or .svg chooses the format.",
)
@common.running
def plot(
    files: tuple[str, ...],
    kind: str,
    label_column: list[str],
    id_column: list[str],
    size: str | None,
    dpi: float | None,
    formats: tuple[str, ...],
    out: str | None,
    **options: Any,
) -> None:
    """Draw ancestry proportions as stacked bars, or another figure of a study.

    Give the PREFIX of a fit, or files of proportions from any program: openadmix, ADMIXTURE, STRUCTURE, CLUMPP and
    others. Each file is a row of bars. The results of a fit that was given --labels keep those labels.
    """
    from openadmix.io.results import ResultSet
    from openadmix.plot.canvas import figure_files, write_figure
    from openadmix.plot.panel_files import default_prefix

    given = {name: value for name, value in options.items() if value not in (None, False, ())}
    if stray := sorted(set(given) - KINDS[kind]):
        raise click.UsageError(f"--{stray[0].replace('_', '-')} does not apply to --kind {kind}.")
    prefix, chosen = figure_files(out or default_prefix(files[0]) + f".{kind}" * (kind != "bars"), formats)
    with ResultSet(prefix, chosen, guarded=not out) as results:
        write_figure(results, _drawn(files, kind, given, label_column, id_column, {"size": size, "dpi": dpi}), chosen)
    common.say_written(results)


def _drawn(
    files: tuple[str, ...],
    kind: str,
    given: dict[str, Any],
    columns: list[str],
    id_column: list[str],
    canvas: dict[str, Any],
) -> Figure:
    from openadmix.io.labels import read_labels
    from openadmix.io.named_rows import samples_among
    from openadmix.plot import bars, checks, scatter
    from openadmix.plot.panel_files import read_panels, study_prefix
    from openadmix.plot.panels import Panels

    prefix, name = study_prefix(files[0]), given.pop("labels", None)
    if kind == "pca":
        axes = scatter.as_pca(prefix)
        if "ancestry" in given:
            given["ancestry"] = read_panels([given["ancestry"]], None)
        return scatter.pca_plot(
            axes, name and read_labels(name, axes.samples, columns, id_column=id_column), **given, **canvas
        )
    if kind != "bars":
        draw: Any = {"cv": checks.cv_plot, "residuals": checks.residual_plot, "fst": checks.fst_plot}[kind]
        figure: Figure = draw(prefix, **given, **canvas)
        return figure
    parts = read_panels(files, given.get("fam"))
    samples = samples_among(parts.values())
    rows = len(next(iter(parts.values())).q) if samples is None else samples
    labels = name and read_labels(name, rows, columns, id_column=id_column)
    panels = Panels.of(
        parts, labels, samples, given.get("order"), given.get("sample_order"), name and (name, id_column)
    )
    panels = panels.with_key(given.get("colors"), given.get("names"))
    return bars.draw_bars(panels, "sample_ids" in given, given.get("pca"), **canvas)
