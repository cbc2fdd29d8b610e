"""The scan, from Python."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from openadmix import defaults, runtime
from openadmix.arrays import Doubles
from openadmix.association.features import cohort_of
from openadmix.association.joining import joined
from openadmix.association.kinship.matrix import Kinship, listed
from openadmix.association.mixed.responses import Family
from openadmix.association.scan.result import Scan
from openadmix.association.scan.scanning import Cohort, Scanning, scan_cohort
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes
from openadmix.io.labels import as_labels
from openadmix.io.sources import Source

UNNAMED = "trait"


def scan(
    genotypes: Source,
    y: Any,
    covariates: Any = None,
    *,
    kinship: Any = None,
    grouping: Iterable[object] | None = None,
    family: Family = "auto",
    pcs: int = 0,
    rank: int | None = None,
    kinship_snps: int | None = None,
    all_chromosomes: bool = False,
    seed: int = defaults.SEED,
    threads: int | None = None,
    quiet: bool = False,
) -> Scan:
    """Tests each variant for association with a trait, in a mixed model that leaves the variant's chromosome out.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        Anything that `open_genotypes` takes.
    y : array, dict or frame
        One trait, or a column for each of several, which then share the passes over genotypes. NaN is missing.
        Values that carry IDs are joined on them, and others are in the order of the samples.
    covariates : array, dict or frame
        Numbers, given in the same way. A sample that lacks any is left out.
    kinship : matrix or list of matrices
        In place of that of the genotypes. Nothing can be left out of it.
    grouping : labels
        One for each sample, such as its cohort or its cage, for one more random effect.
    family : {"auto", "gaussian", "binomial"}
        "auto" takes a trait of 0/1 or 1/2 as binary.
    pcs : int
        Principal components to add to the covariates.
    rank : int
        In place of the whole kinship, use that many principal components and the close relatives.
    kinship_snps : int
        Make the kinship from that many evenly spaced SNPs. By default it has all of them.
    all_chromosomes : bool
        Treat sex and mitochondrial chromosomes as autosomes.
    seed, threads, quiet
        As for `fit`.

    Returns
    -------
    Scan
        Its `table` has the effect, standard error and p-value of each variant.

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> found = oa.scan("cohort.bed", traits["height"], covariates=traits["age"])
    >>> found.table.filter(pl.col("p_value") < 5e-8)["rsid"].to_list()
    ['snp1500']
    """
    with runtime.running(threads, quiet):
        genotypes = cohort_of(genotypes)
        size, traits = genotypes.n_samples, _columns("y", y, genotypes)
        given = () if covariates is None else _columns("covariates", covariates, genotypes).values()
        fixed = np.reshape([*given], (-1, size)).T
        labels = None if grouping is None else as_labels(grouping, genotypes.samples, "groups")
        is_complete = ~np.isnan(fixed).any(axis=1) & (True if labels is None else labels.is_not_null().to_numpy())
        if not is_complete.all():
            runtime.note(f"Dropped {(~is_complete).sum():,} samples with a missing covariate.")
        rows = np.flatnonzero(is_complete & ~np.isnan(np.array([*traits.values()])).all(axis=0))
        if not len(rows):
            raise InputError("No sample has a value of y and of every covariate.")
        kinships = [Kinship.of(matrix, size) for matrix in listed(kinship)]
        cohort = Cohort(
            genotypes.subset(rows),
            {name: values[rows] for name, values in traits.items()},
            fixed[rows],
            kinships if len(rows) == size else [matrix.take(rows) for matrix in kinships],
            [] if labels is None else [Kinship.of_groups(labels[rows], len(rows))],
        )
        settings = Scanning(
            family=family,
            pcs=pcs,
            rank=rank,
            kinship_snps=kinship_snps,
            all_chromosomes=all_chromosomes,
            random_state=seed,
        )
        return scan_cohort(cohort, settings)


def _columns(name: str, values: Any, genotypes: Genotypes) -> dict[str, Doubles]:
    """By their names, with a row for each sample."""
    if (frame := joined(name, values, genotypes, complete=False)) is not None:
        values = frame.rename({"value": UNNAMED}, strict=False)
    try:
        if isinstance(values, Mapping) or hasattr(values, "columns"):
            headings = values.columns if isinstance(values, pl.DataFrame) else list(values)
            columns = {str(heading): np.asarray(_filled(values[heading]), np.float64) for heading in headings}
        elif (array := np.asarray(_filled(values), np.float64)).ndim == 2:
            columns = {f"{UNNAMED}{number}": column for number, column in enumerate(array.T, 1)}
        else:
            columns = {str(getattr(values, "name", None) or UNNAMED): array}
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}.") from None
    for heading, column in columns.items():
        if column.shape != (genotypes.n_samples,):
            raise InputError(
                f"{name} must have {genotypes.n_samples:,} rows, but {heading} has the shape {column.shape}."
            )
        if np.isinf(column).any():
            raise InputError(f"{name} holds an infinite value in {heading}. Write NaN if it is missing.")
    if not columns and name == "y":
        raise InputError("y has no column.")
    return columns


def _filled(values: Any) -> Any:
    return values.to_numpy() if isinstance(values, pl.Series) else values
