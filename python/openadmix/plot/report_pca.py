"""The report's principal components: those that were saved with a study, or new ones from its genotypes."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.ancestry.result import Fit, Study
from openadmix.arrays import spread
from openadmix.components.analysis import pca
from openadmix.components.result import PCA, load_pca
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes
from openadmix.io.sources import open_genotypes
from openadmix.plot.canvas import figure_of, new_axes
from openadmix.plot.page import Markup, caption, image, tag
from openadmix.plot.panels import Panels
from openadmix.plot.scatter import draw_by_ancestry, pca_plot
from openadmix.plot.style import WIDTH, styled

# Enough for the first components of any cohort, and few enough for a biobank's to take a minute.
COMPONENTS, MOST_SNPS, MOST_CALLS = 4, 100_000, 2_000_000_000
LEAST_SAMPLES = 3
SITE = ["chromosome", "id", "position", "a1", "a2"]


def pca_of(study: Study) -> PCA | None:
    fit = study[max(study)]
    with suppress(InputError), runtime.hushed():
        if study.prefix and (saved := load_pca(study.prefix)).samples.filter(~pl.col("projected"))["IID"].equals(
            fit.samples["IID"]
        ):
            return saved
    with suppress(InputError), runtime.hushed():
        if fit.origin.get("inputs") and len(fit.q) >= LEAST_SAMPLES and (genotypes := _fitted(fit, study.prefix)):
            snps = spread(genotypes.n_variants, min(MOST_SNPS, MOST_CALLS // genotypes.n_samples))
            return pca(genotypes.subset(variants=snps), COMPONENTS, all_chromosomes=True)
    return None


def _fitted(fit: Fit, prefix: str | None) -> Genotypes | None:
    """The genotypes that counted, unless the files have changed."""
    if fit._genotypes is not None:
        return fit._genotypes.subset(variants=fit.variants["used"])

    def found(name: str) -> Path:
        return Path(name) if os.path.exists(name) else Path(prefix or ".").parent / Path(name).name

    sample_list = fit.origin.get("sample_list")
    files = [found(name) for name in fit.origin["inputs"] if name != sample_list]
    whole = open_genotypes(files, likelihoods=fit.from_likelihoods, sample_list=sample_list and found(sample_list))
    rows = _rows(whole.samples, fit.samples, ["FID", "IID"]), _rows(whole.variants, fit.variants.filter("used"), SITE)
    genotypes = whole.subset(*rows)
    return genotypes if genotypes.digest == fit.markers else None


def _rows(whole: pl.DataFrame, part: pl.DataFrame, key: list[str]) -> np.typing.NDArray[np.uint32]:
    return whole.with_row_index().join(part, key, "semi", maintain_order="left")["index"].to_numpy()


def pca_section(axes: PCA | None, panels: Panels) -> Iterator[Markup]:
    yield tag("h2", "Principal components")
    if axes is None or len(axes.names) < 2:
        yield caption("None is shown. To add them, run openadmix pca with this study's --out, or in Python give pca=.")
        return
    with styled():
        draw_by_ancestry(own := new_axes((WIDTH / 2, WIDTH / 2.3)), axes, panels)
    figures = [image(figure_of(own), "The samples on PC1 and PC2, coloured by ancestry")]
    if panels.labels is not None and panels.samples is not None:
        labels = panels.samples.select("FID", "IID").hstack(panels.labels)
        order = [group.name for group in panels.arrangement.populations]
        with runtime.hushed(), suppress(InputError):
            figure = pca_plot(axes, labels, order=order)
            figures.append(image(figure, "The samples on PC1 and PC2, coloured by population"))
    yield tag("div", *figures, class_="side")
    yield caption(
        f"From {len(axes.variants):,} variants, without the admixture model. The first figure mixes the colours of "
        "each sample's bar at the largest K. Samples with missing calls are placed by the calls that they have."
    )
