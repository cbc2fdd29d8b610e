"""Polygenic scores for another cohort, and the file of the model that gives them."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, Self

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Flags, spread
from openadmix.association.features import linear
from openadmix.errors import InputError
from openadmix.io.alleles import shared_variants
from openadmix.io.column_names import VARIANT_COLUMNS
from openadmix.io.genotypes import Genotypes
from openadmix.io.models import reading_model, write_model
from openadmix.io.results import ResultSet
from openadmix.io.sources import FilePath, Source, open_calls

if TYPE_CHECKING:
    from openadmix.association.lasso.result import Selection

FORMAT_VERSION = 1
# Variants with no weight are kept too, since A/T and C/G SNPs take their strand from others.
WITNESSES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class ScoreModel:
    """The weights of a polygenic score, as `MixedLasso.model_` and `load_score_model` give them.

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> lasso = oa.MixedLasso().fit(oa.open_genotypes("cohort.bed"), traits["height"])
    >>> lasso.model_.family
    'gaussian'
    """

    variants: pl.DataFrame
    """With, for each copy of `a2`: its `mean`, the selected `beta`, and the `background` weight."""
    family: str
    """gaussian, binomial or hazard."""
    intercept: float
    """Where variants and covariates are at their means."""

    def __repr__(self) -> str:
        return f"<ScoreModel: {self.family}, {(self.variants['beta'] != 0).sum():,} selected variants>"

    @classmethod
    def of(cls, selection: Selection, variants: pl.DataFrame) -> Self:
        weights = {"mean": selection.mean, "beta": selection.coefficients, "background": selection.background}
        kept = (weights["beta"] != 0) | (weights["background"] != 0)
        kept[spread(len(kept), WITNESSES)] = True
        table = variants.select(*VARIANT_COLUMNS, **weights).filter(kept)
        return cls(table, selection.family, 0.0 if selection.family == "hazard" else selection.centre)

    def write(self, file: BinaryIO) -> None:
        write_model(file, self.variants, FORMAT_VERSION, {"family": self.family, "intercept": self.intercept})

    def save(self, path: FilePath) -> None:
        """Writes the model under this name, for `load_score_model` and `openadmix score`."""
        with ResultSet(path, [""]) as results, results.open("") as file:
            self.write(file)


def load_score_model(name: str | os.PathLike[str]) -> ScoreModel:
    """Reads the weights of a polygenic score.

    Parameters
    ----------
    name : str or path
        The PREFIX.model that `openadmix select` or `ScoreModel.save` wrote.

    Returns
    -------
    ScoreModel
        What `score` takes.

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> lasso = oa.MixedLasso().fit(oa.open_genotypes("cohort.bed"), traits["height"])
    >>> lasso.model_.save("height.model")
    >>> len(oa.load_score_model("height.model").variants)
    3000
    """
    with reading_model(name, FORMAT_VERSION, "the PREFIX.model that `openadmix select` wrote") as (table, record):
        weights = pl.col("mean", "beta", "background").cast(pl.Float64)
        if not np.isfinite(table.select(weights).to_numpy()).all():
            raise ValueError
        return ScoreModel(table.select(*VARIANT_COLUMNS, weights), str(record["family"]), float(record["intercept"]))


def score(
    model: ScoreModel | FilePath, genotypes: Source, *, threads: int | None = None, quiet: bool = False
) -> pl.DataFrame:
    """Predicts a trait for new samples from their genotypes: a polygenic score.

    Variants are matched as in `project`. One that is absent or not called counts as its mean in the fitted cohort.
    A cohort with none of the selected variants is refused, and a sample with no call at all gets null.

    Parameters
    ----------
    model : ScoreModel or path
        The weights, or the PREFIX.model of `openadmix select`.
    genotypes : path or Genotypes
        The samples to score.
    threads, quiet
        As for `fit`.

    Returns
    -------
    DataFrame
        FID, IID and the `score`, which is an intercept plus the `selected` variants' part plus the `background`. The
        background is the small effect of all other SNPs, and what any principal components explained.

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> lasso = oa.MixedLasso().fit(oa.open_genotypes("cohort.bed"), traits["height"])
    >>> len(oa.score(lasso.model_, "new.vcf.gz"))
    6
    """
    with runtime.running(threads, quiet):
        model = model if isinstance(model, ScoreModel) else load_score_model(model)
        shared, match = shared_variants(model.variants, open_calls(genotypes, "Scoring"))
        found = model.variants[match.reference]
        wanted, present = (int((table["beta"] != 0).sum()) for table in (model.variants, found))
        weighted = (pl.col("beta") != 0) | (pl.col("background") != 0)
        if (wanted and not present) or (len(model.variants.filter(weighted)) and found.filter(weighted).is_empty()):
            raise InputError(
                f"The cohort has none of the {wanted or len(model.variants.filter(weighted)):,} variants that carry "
                "the score, so its scores would mean nothing. Genotype or impute those, or select among the variants "
                "that both cohorts have."
            )
        if present < wanted:
            runtime.note(
                f"{wanted - present:,} of the {wanted:,} selected variants are absent, and count as their means."
            )
        mean, sign = np.where(match.swapped, 2 - found["mean"], found["mean"]), np.where(match.swapped, -1, 1)
        parts = {}
        for name, column in (("selected", "beta"), ("background", "background")):
            rows = np.flatnonzero(weights := sign * found[column].to_numpy())
            parts[name] = linear(shared, rows, weights[rows], mean[rows])
        total = model.intercept + parts["selected"] + parts["background"]
        scores = shared.samples.select("FID", "IID", score=total, **parts)
        is_called = pl.lit(pl.Series(_has_calls(shared, np.asarray(found["beta"] != 0))))
    return scores.with_columns(pl.when(is_called).then(pl.col("score", *parts)).name.keep())


def _has_calls(shared: Genotypes, selected: Flags) -> Flags:
    """Which samples can be scored at all. Names those whose selected part is only the mean."""
    if selected.any():
        if not (lacking := shared.subset(variants=selected).sample_counts.sum(axis=1) == 0).any():
            return np.asarray(~lacking)
        runtime.note(f"None of the selected variants is called in {shared.name_samples(lacking)}.")
    if (empty := shared.sample_counts.sum(axis=1) == 0).any():
        runtime.note(f"No score for {shared.name_samples(empty)}, with no call at any of the model's variants.")
    return np.asarray(~empty)
