"""Principal components, and their files."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from openadmix import _core, runtime
from openadmix.arrays import Doubles, Floats, floats
from openadmix.components import gaps
from openadmix.compute.cpu import CpuEngine
from openadmix.errors import InputError, reading
from openadmix.io.alleles import shared_variants
from openadmix.io.column_names import VARIANT_COLUMNS
from openadmix.io.genotypes import Genotypes
from openadmix.io.labels import Labels, labelled
from openadmix.io.results import ResultSet, read_result
from openadmix.io.sources import Source, open_genotypes
from openadmix.notebook import summary_html

EIGEN_SUFFIXES = (".eigenvec", ".eigenval")
PCA_SUFFIXES = (*EIGEN_SUFFIXES, ".loadings.tsv", ".pca.tsv", ".pca.json")
# In simulations, axes from four samples or fewer threw projected ones far outside the figure.
LEAST_REFERENCES = 10
LEVELS = pl.col("^(super)?population$")


@dataclass(frozen=True, eq=False, repr=False)
class PCA:
    """Principal components, as `pca` and `load_pca` return them.

    Examples
    --------
    >>> axes = oa.pca("cohort.bed", 3)
    >>> axes.save("cohort")
    >>> oa.load_pca("cohort")
    <PCA: 3 components of 120 samples x 3,000 variants>
    """

    samples: pl.DataFrame
    """FID, IID, the `calls` that were used, whether the sample was `projected`, and any labels."""
    vectors: Doubles
    """Samples × components. Over the samples that were not projected each column has a length of 1, as in PLINK."""
    eigenvalues: Doubles
    """Of the genomic kinship."""
    explained: Doubles
    """Each component's share of all the variance of the standardised genotypes."""
    variants: pl.DataFrame
    """With the `mean` and the `scale` by which each one's copies of `a2` were standardised."""
    axes: Floats
    """Variants × components loadings. Each column has a length of 1."""
    shrinkage: Doubles
    """For each component, how far a new sample's score would fall short. Projection divides by it."""
    origin: Mapping[str, Any]
    """The inputs, filters and options."""

    def __repr__(self) -> str:
        projected = self.samples["projected"].sum()
        size = f"{len(self.samples) - projected:,} samples x {len(self.variants):,} variants"
        return f"<PCA: {len(self.names)} components of {size}{f', and {projected:,} projected' * bool(projected)}>"

    def _repr_html_(self) -> str:
        return summary_html(repr(self)[1:-1], self.scores)

    @property
    def names(self) -> list[str]:
        """PC1, PC2 and so on."""
        return [f"PC{number + 1}" for number in range(len(self.eigenvalues))]

    @property
    def scores(self) -> pl.DataFrame:
        """FID, IID and each sample's place on each component. Projected samples come last."""
        return self.samples.select("FID", "IID").hstack(pl.from_numpy(floats(self.vectors), self.names, orient="row"))

    @property
    def loadings(self) -> pl.DataFrame:
        """Each variant, with what a standardised copy of its allele `a2` adds to each component."""
        columns = self.variants.select(*VARIANT_COLUMNS, "mean", "scale")
        return columns.hstack(pl.from_numpy(self.axes, self.names, orient="row"))

    def project(
        self, genotypes: Source, *, labels: Labels | None = None, threads: int | None = None, quiet: bool = False
    ) -> Self:
        """Places other samples on these axes, and returns them alone.

        They are matched to the variants as by `openadmix project`, and corrected for the shrinkage towards the
        centre that new samples would otherwise show. `labels`, `threads` and `quiet` are as for `pca`.
        """
        if (count := int((~self.samples["projected"]).sum())) in range(1, LEAST_REFERENCES):
            raise InputError(
                f"Axes from {count} samples are too few to project onto, since their signal cannot be told from their "
                f"noise. Find the axes from at least {LEAST_REFERENCES} samples, or from all the samples together."
            )
        with runtime.running(threads, quiet):
            cohort = labelled(open_genotypes(genotypes), labels)
            shared, match = shared_variants(self.variants, cohort, "the components'")
            mean, scale = (self.variants[name].to_numpy()[match.reference] for name in ("mean", "scale"))
            loadings = self.axes[match.reference].astype(np.float64) * np.where(match.swapped, -1, 1)[:, None]
            scores = gaps.scores_given(CpuEngine(shared), np.where(match.swapped, 2 - mean, mean), scale, loadings)
        vectors = scores / np.maximum(self.shrinkage * np.sqrt(self.eigenvalues), 1e-12)
        origin = {**self.origin, "projected": cohort.provenance["inputs"]}
        return replace(self, samples=sample_table(shared, projected=True), vectors=vectors, origin=origin)

    def with_projected(self, genotypes: Source) -> Self:
        """These samples, and after them those that `project` places."""
        new = self.project(genotypes)
        samples = pl.concat([self.samples, new.samples], how="diagonal")
        return replace(new, samples=samples, vectors=np.vstack([self.vectors, new.vectors]))

    def save(self, prefix: str | os.PathLike[str]) -> None:
        """Writes the tables of `openadmix pca` as PREFIX.eigenvec and so on. `load_pca` reads them."""
        with ResultSet(prefix, PCA_SUFFIXES, map(Path, self.origin["inputs"])) as results:
            write_pca(results, self)


def sample_table(genotypes: Genotypes, projected: bool) -> pl.DataFrame:
    calls = pl.Series(genotypes.sample_counts.sum(axis=1))
    return genotypes.samples.select("FID", "IID", calls.alias("calls"), pl.lit(projected).alias("projected"), LEVELS)


def write_eigen(results: ResultSet, result: PCA) -> None:
    """The two files that PLINK writes."""
    results.write_table(".eigenvec", result.scores.rename({"FID": "#FID"}), exact=True)
    results.write_matrix(".eigenval", result.eigenvalues[:, None])


def write_pca(results: ResultSet, result: PCA) -> None:
    write_eigen(results, result)
    results.write_table(".loadings.tsv", result.loadings, exact=True)
    results.write_table(".pca.tsv", result.samples)
    figures = {name: getattr(result, name).tolist() for name in ("eigenvalues", "explained", "shrinkage")}
    results.write_json(".pca.json", {**figures, **result.origin, "version": _core.__version__})


def load_pca(prefix: str | os.PathLike[str]) -> PCA:
    """Reads the principal components that `openadmix pca` or `PCA.save` wrote.

    Parameters
    ----------
    prefix : str or path
        The files' names without their endings.

    Returns
    -------
    PCA

    Examples
    --------
    >>> oa.pca("cohort.bed", 2).save("cohort")
    >>> oa.load_pca("cohort").names
    ['PC1', 'PC2']
    """
    prefix = os.fspath(prefix).removesuffix(".eigenvec")
    with reading():
        text = Path(f"{prefix}.pca.json").read_bytes()
    samples = read_result(Path(f"{prefix}.pca.tsv"), ("FID", "IID", "calls", "projected"))
    scores, loadings = read_result(Path(f"{prefix}.eigenvec"), ("IID",)), read_result(Path(f"{prefix}.loadings.tsv"))
    try:
        record = json.loads(text)
        eigenvalues, explained, shrinkage = (
            np.array(record.pop(name)) for name in ("eigenvalues", "explained", "shrinkage")
        )
        vectors, axes = (table.select(r"^PC\d+$").cast(pl.Float64).to_numpy() for table in (scores, loadings))
        kinds = {"position": pl.Int64, "cm": pl.Float64, "mean": pl.Float64, "scale": pl.Float64}
        variants = loadings.select(*VARIANT_COLUMNS, "mean", "scale").cast(pl.Schema(kinds))
        samples = samples.with_columns(pl.col("calls").cast(pl.Int64), pl.col("projected") == "true")
        is_one_set = scores["IID"].equals(samples["IID"]) and vectors.shape[1] == axes.shape[1] == len(eigenvalues)
    except pl.exceptions.PolarsError, ValueError, KeyError, TypeError:
        is_one_set = False
    if not is_one_set:
        raise InputError(
            f"{prefix}.eigenvec and {prefix}.pca.json are not from one run of openadmix pca. Run it again."
        )
    return PCA(samples, vectors, eigenvalues, explained, variants, floats(axes), shrinkage, record)
