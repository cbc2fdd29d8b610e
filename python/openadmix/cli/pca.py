from typing import Any

import click

from openadmix import defaults
from openadmix.cli import common, figures
from openadmix.cli.inputs import Inputs, likelihood_inputs


@click.command()
@click.option("--pcs", type=int, default=defaults.PCS, metavar="N", help="How many principal components to find.")
@click.option(
    "--project",
    "projected",
    metavar="INPUT",
    multiple=True,
    help="Other samples to place on the axes without changing them, such as ancient ones. Repeat it for each file.",
)
@common.labels
@common.label_column
@click.option("--ancestry", metavar="Q", help="Colour the samples by these proportions, rather than by their labels.")
@likelihood_inputs
@common.all_chromosomes
@common.seed
@figures.order
@figures.colors
@figures.names
@figures.size
@figures.dpi
@figures.formats
@common.running
def pca(
    inputs: Inputs,
    pcs: int,
    projected: tuple[str, ...],
    labels: str | None,
    label_column: list[str],
    ancestry: str | None,
    all_chromosomes: bool,
    seed: int,
    formats: tuple[str, ...],
    **layout: Any,
) -> None:
    """Find the principal components, and draw the samples on the first two.

    Samples with missing calls are placed by the calls that they have, and are not drawn towards the centre.
    """
    from dataclasses import replace

    import polars as pl

    from openadmix.components import analysis
    from openadmix.components.result import PCA_SUFFIXES, write_pca
    from openadmix.io.labels import read_labels
    from openadmix.io.sources import open_genotypes
    from openadmix.plot.canvas import inches, write_figure
    from openadmix.plot.panel_files import read_panels
    from openadmix.plot.scatter import pca_plot

    inches(layout["size"])
    genotypes, proportions = inputs.open(), ancestry and read_panels([ancestry], None)
    others = open_genotypes(projected, scratch=inputs.scratch()) if projected else None
    columns = {}
    if labels:
        # One table may label both sets, and one without IDs has a line for each sample of both.
        samples = pl.concat([part.samples.select("FID", "IID") for part in (genotypes, others) if part])
        levels = read_labels(labels, samples, label_column, id_column=inputs.id_column)
        columns = levels[: genotypes.n_samples].to_dict()
        others = others and replace(others, samples=others.samples.hstack(levels[genotypes.n_samples :]))
    genotypes = inputs.filtered(genotypes, **columns).noting(labels=labels)
    drawn = {f".pca.{name}": name for name in formats or ["png"]}
    with inputs.results(
        [*drawn, *PCA_SUFFIXES], genotypes, labels, *map(str, others.files if others else ())
    ) as results:
        result = analysis.pca(genotypes, pcs, project=others, all_chromosomes=all_chromosomes, seed=seed)
        write_pca(results, result)
        if len(result.names) > 1:
            write_figure(results, pca_plot(result, ancestry=proportions or None, **layout), drawn)
    shares = ", ".join(f"{name} {share:.2%}" for name, share in zip(result.names, result.explained, strict=True))
    common.say(f"{repr(result)[1:-1]}. Shares of the variance: {shares}")
    common.say_written(results)
