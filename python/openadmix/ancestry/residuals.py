"""A check of fit: what the model leaves unexplained should not be shared between samples."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from openadmix import _core, runtime
from openadmix.arrays import Doubles, Floats, Indices, spread
from openadmix.arrays import Labels as Groups
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes
from openadmix.io.labels import Labels, as_labels
from openadmix.io.sources import Source, open_genotypes

if TYPE_CHECKING:
    from openadmix.ancestry.result import Fit

# They give a correlation between two samples to about 0.006.
MAX_SNPS = 30_000
# As many as a figure can name, and the second as many as it can show.
MAX_SAMPLES = 120
MAX_POPULATIONS = 300


class Residuals(NamedTuple):
    correlation: Doubles
    """Groups × groups: the mean over pairs of different samples, less what fitting P causes. NaN with no pair."""
    names: tuple[str, ...]
    sizes: Indices
    by_population: bool
    """Otherwise each group is one sample, named by its IID."""


def residual_correlation(
    fit: Fit,
    genotypes: Source,
    labels: Labels | None = None,
    *,
    threads: int | None = None,
    quiet: bool = False,
) -> Residuals:
    """Checks a fit by the correlation, between samples, of what it leaves unexplained.

    It is near 0 where the model holds, and above 0 between samples that share ancestry which the fit lacks. Up to
    30,000 evenly spaced SNPs are read.

    Parameters
    ----------
    fit : Fit
        The fit to check.
    genotypes : path, array or Genotypes
        Those that were fitted.
    labels : path, dict, list or column, optional
        Each sample's population. The 300 largest populations are compared or, without labels, 120 samples.
    threads, quiet
        As for `fit`.

    Returns
    -------
    correlation : array
        Groups × groups.
    names, sizes
        Each group's name and number of samples.
    by_population : bool
        False if each group is one sample.

    Examples
    --------
    >>> oa.residual_correlation(oa.fit("cohort.bed", 3), "cohort.bed", "labels.tsv").correlation.shape
    (3, 3)
    """
    with runtime.running(threads, quiet):
        view, p = fitted_view(fit, genotypes, MAX_SNPS)
        rows, groups, names, by_population = _groups(fit, labels)
        sums = _core.residual_sums(runtime.workers(), view.subset(rows).packed, fit.q[rows], p, groups, len(names))
        products = (sums[:, 0].T @ sums[:, 0]).astype(np.float64)
        observed = _correlation(products, sums[:, 1].sum(axis=0, dtype=np.float64), sizes := np.bincount(groups))
        expected = _correlation(*_expected(fit, p, rows, groups), sizes) if fit.fitted_p else 0
    return Residuals(observed - expected, names, sizes, by_population)


def fitted_view(fit: Fit, genotypes: Source, most: int) -> tuple[Genotypes, Floats]:
    """Evenly spaced variants among those that were used, and their rows of P."""
    genotypes = fit.aims.panel if fit.aims else open_genotypes(genotypes)
    if not (
        genotypes.samples["IID"].equals(fit.samples["IID"])
        and genotypes.variants["position"].equals(fit.variants["position"])
    ):
        raise InputError(f"{genotypes} are not the genotypes that were fitted. Give those, with the same filters.")
    used = np.flatnonzero(fit.variants["used"])
    snps = used[spread(len(used), most)]
    return genotypes.subset(variants=snps), fit.p[snps]


def _groups(fit: Fit, labels: Labels | None) -> tuple[Indices, Groups, tuple[str, ...], bool]:
    """The samples that take part, each one's group, the groups' names, and whether those are populations."""
    rows = np.flatnonzero(fit.samples["calls"])
    table = (
        pl.DataFrame() if labels is None else as_labels(labels, fit.samples).to_frame("label").with_row_index()[rows]
    )
    if (table := table.drop_nulls()).is_empty():
        rows = rows[spread(len(rows), MAX_SAMPLES)]
        return rows, np.arange(len(rows), dtype=np.int32), tuple(fit.samples["IID"][rows]), False
    sizes = table.group_by("label", maintain_order=True).len().sort("len", descending=True, maintain_order=True)
    names = sizes["label"].head(MAX_POPULATIONS).sort()
    table = table.filter(pl.col("label").is_in(names.implode()))
    groups = table["label"].cast(pl.Enum(names)).to_physical().to_numpy()
    return table["index"].to_numpy().astype(np.int64), groups.astype(np.int32), tuple(names), True


def _correlation(products: Doubles, squares: Doubles, sizes: Indices) -> Doubles:
    """From the products of the groups' sums, of which `squares` are due to each sample with itself."""
    pairs, spreads = np.outer(sizes, sizes) - np.diag(sizes), np.sqrt(np.maximum(squares, 0) / sizes)
    scale = pairs * np.outer(spreads, spreads)
    return np.asarray(np.divide(products - np.diag(squares), scale, out=np.full_like(scale, np.nan), where=scale > 0))


def _expected(fit: Fit, p: Floats, rows: Indices, groups: Groups) -> tuple[Doubles, Doubles]:
    """The same sums under the model. Fitting a row of P is near to weighted least squares on Q, whose residuals
    have the covariance D − Q(Q'D⁻¹Q)⁻¹Q' for variances D. A missing call takes no part.
    """
    q, frequencies = fit.q.astype(np.float64), p.astype(np.float64)
    called = fit.samples["calls"].to_numpy() / fit.variants["used"].sum()
    heterozygosity = np.einsum("ia,ia->i", q @ (frequencies.T @ (1 - frequencies) / len(p)), q)
    variances = 4 * heterozygosity / fit.samples["ploidy"].to_numpy()
    inverse = np.linalg.pinv((q.T * (called / variances)) @ q, hermitian=True)
    q, called, variances = q[rows], called[rows], variances[rows]
    leverage = np.einsum("ia,ia->i", q @ inverse, q)
    # Where two samples are both called, more than the usual share of a small population is.
    weights = called / np.sqrt(1 + (1 - called) * leverage / variances)
    totals = np.column_stack([np.bincount(groups, weights * column) for column in q.T])
    squares = np.bincount(groups, called * np.maximum(variances - leverage, 0.01 * variances)).astype(np.float64)
    return np.diag(squares + np.bincount(groups, weights**2 * leverage)) - totals @ inverse @ totals.T, squares
