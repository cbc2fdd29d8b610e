"""Filters with PLINK's names, meanings and order. Each makes a view."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path

import numpy as np
import polars as pl

from openadmix import checks, runtime
from openadmix.arrays import Doubles, Flags
from openadmix.errors import InputError
from openadmix.io.chromosomes import decoded_names, listed_chromosomes, of_sex, standard_names
from openadmix.io.genotypes import NAMES_IN_A_MESSAGE, Genotypes, Reserve
from openadmix.io.ids import few
from openadmix.io.linkage import unlinked
from openadmix.io.sources import FilePath, Source, open_genotypes
from openadmix.io.tables import IdColumn, read_sample_table
from openadmix.io.text import read_lines, split_rows
from openadmix.io.values import listed_in

Names = FilePath | Iterable[str]
SITE_COLUMNS = ["id", "chromosome", "position", "a1", "a2"]
# A share that equals its threshold passes, whatever the rounding.
SLACK = 1e-12
LABEL_COLUMNS = ("population", "superpopulation", "label")
# FIDs with fewer samples than this on average are families, which filters empty all the time.
POPULATION_SIZE = 4


def filter_genotypes(
    genotypes: Source,
    *,
    keep: Names | None = None,
    remove: Names | None = None,
    extract: Names | None = None,
    exclude: Names | None = None,
    chromosomes: str | Iterable[str | int] | None = None,
    mind: float | None = None,
    geno: float | None = None,
    maf: float | None = None,
    mac: int | None = None,
    one_per_contig: bool = False,
    indep_pairwise: Sequence[float | str] | None = None,
    id_column: IdColumn = (),
    threads: int | None = None,
    quiet: bool = False,
) -> Genotypes:
    """Drops samples and variants, as PLINK's options of the same names do, and says what each filter dropped.

    The filters apply in the order of these arguments.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        Anything that `open_genotypes` takes.
    keep, remove : path or list of str
        The samples to use, and those to drop, as a file or as IIDs.
    extract, exclude : path or list of str
        The same for variants.
    chromosomes : str or list
        Those to use, such as "1-4,22,X".
    mind, geno : float
        The highest share of missing calls that a sample may have, and that a variant may have.
    maf, mac : float, int
        The lowest frequency, and the lowest count, of a variant's minor allele.
    one_per_contig : bool
        Keep only each contig's best-called variant, as for RADseq loci.
    indep_pairwise : tuple
        Prune linked variants: the window (in variants, or as "500kb"), the step, and the highest r² to allow.
    id_column : str, int or list
        The column of sample IDs in `keep` and `remove`, where a file leaves that open.
    threads, quiet
        As for `fit`.

    Returns
    -------
    Genotypes
        A view of what is left. No call is copied.

    Examples
    --------
    >>> oa.filter_genotypes("cohort.bed", chromosomes="1-5", remove=["s001"])
    <Genotypes: 119 samples x 1,500 variants>
    """
    for name, share, most in (
        ("--mind", mind, 1.0),
        ("--geno", geno, 1.0),
        ("--maf", maf, 0.5),
        ("--mac", mac, np.inf),
    ):
        if share is not None:
            checks.number(name, share, 0, most)
    given: dict[str, object] = {
        "keep": keep,
        "remove": remove,
        "extract": extract,
        "exclude": exclude,
        "chr": chromosomes,
    }
    given |= {"mind": mind, "geno": geno, "maf": maf, "mac": mac, "one_per_contig": one_per_contig or None}
    filters = {name: _for_record(value) for name, value in given.items() if value is not None}
    filters |= {} if indep_pairwise is None else {"indep_pairwise": [*map(str, indep_pairwise)]}
    with runtime.running(threads, quiet):
        view = open_genotypes(genotypes)
        if keep is not None:
            view = _narrow(view, "--keep", samples=_listed_samples(view, "keep", keep, id_column))
        if remove is not None:
            view = _narrow(view, "--remove", samples=~_listed_samples(view, "remove", remove, id_column))
        if extract is not None:
            view = _narrow(view, "--extract", variants=listed_variants(view, extract))
        if exclude is not None:
            view = _narrow(view, "--exclude", variants=~listed_variants(view, exclude))
        if chromosomes is not None:
            view = _on_chromosomes(view, chromosomes)
        if mind is not None:
            view = _narrow(view, "--mind", samples=_missing_shares(view, by_sample=True) <= mind + SLACK)
        if geno is not None:
            view = _narrow(view, "--geno", variants=_missing_shares(view, by_sample=False) <= geno + SLACK)
        if maf is not None:
            alleles = np.maximum(2 * view.variant_counts.sum(axis=1), 1)
            view = _narrow(view, "--maf", variants=_minor_counts(view) / alleles >= maf - SLACK)
        if mac is not None:
            view = _narrow(view, "--mac", variants=_minor_counts(view) >= mac)
        if one_per_contig:
            view = _narrow(view, "--one-per-contig", variants=_best_of_each_contig(view))
        if indep_pairwise is not None:
            view = _narrow(view, "--indep-pairwise", variants=unlinked(view, indep_pairwise))
    return view.noting(filters=view.origin.get("filters", {}) | filters) if filters else view


def _for_record(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value if isinstance(value, str | Real) else "LIST"


def _narrow(view: Genotypes, option: str, **which: Flags) -> Genotypes:
    ((rows, kept),) = which.items()
    if not kept.any():
        raise InputError(f"{option} leaves none of the {len(kept):,} {rows}.")
    runtime.note(text := f"{option} dropped {len(kept) - kept.sum():,} {rows}, leaving {kept.sum():,}.")
    narrowed = view.subset(**which).noting([text])
    if rows == "samples" and len(emptied := _emptied(view.samples, narrowed.samples)):
        runtime.note(f"{option} left no sample of {few(emptied, NAMES_IN_A_MESSAGE)}.")
    return narrowed


def _emptied(before: pl.DataFrame, after: pl.DataFrame) -> pl.Series:
    """The populations that are gone: by any labels among the samples' columns, or else by FIDs that many share."""
    levels = [level for level in LABEL_COLUMNS if level in before.columns]
    if not levels and len(before) >= POPULATION_SIZE * before["FID"].n_unique():
        levels = ["FID"]
    gone = (before[level].filter(~before[level].is_in(after[level].implode())) for level in levels)
    return pl.concat([pl.Series(dtype=pl.String), *gone]).drop_nulls().unique(maintain_order=True)


def _missing_shares(view: Genotypes, by_sample: bool) -> Doubles:
    """As in PLINK, only males can lack a call on Y. The same goes for females and W."""
    calls = (view.sample_counts if by_sample else view.variant_counts).sum(axis=1).astype(np.float64)
    possible, names = np.full(len(calls), view.n_variants if by_sample else view.n_samples), decoded_names(view)
    for chromosome, sex in (("Y", "male"), ("W", "female")):
        others, variants = ~of_sex(view, sex), np.asarray(names == chromosome)
        if others.any() and variants.any():
            block, rows = view.subset(others, variants), others if by_sample else variants
            calls[rows] -= (block.sample_counts if by_sample else block.variant_counts).sum(axis=1)
            possible[rows] -= block.n_variants if by_sample else block.n_samples
    return np.asarray((possible - calls) / np.maximum(possible, 1))


def _minor_counts(view: Genotypes) -> Doubles:
    """Likelihoods give the expected count at the likeliest frequency, to which errors in reads add nothing."""
    none, one, two = view.variant_counts.T.astype(np.float64)
    if not view.has_likelihoods:
        return np.asarray(one + 2 * np.minimum(none, two))
    frequencies = view.packed.likeliest_frequencies(runtime.workers())
    return np.asarray((2 * (none + one + two) * np.minimum(frequencies, 1 - frequencies)).round(2))


def _listed_samples(view: Genotypes, option: str, names: Names, id_column: IdColumn) -> Flags:
    if isinstance(names, str | os.PathLike):
        return np.asarray(read_sample_table(names, view.samples, id_column=id_column, ids_only=True).listed)
    return np.asarray(listed_in(option, names, view.samples))


def listed_variants(view: Genotypes, names: Names) -> Flags:
    if isinstance(names, str | os.PathLike):
        lines = read_lines(Path(names))
        if lines[0].split("\t")[: len(SITE_COLUMNS)] == SITE_COLUMNS:
            # A table of AIMs, whose IDs may all be ".".
            listed = {tuple(row.cells[: len(SITE_COLUMNS)]) for row in split_rows(lines[1:], "\t")}
            sites = view.variants.select(SITE_COLUMNS).cast(pl.String)
            named = view.variants["id"].is_in([site[0] for site in listed]) & view.variants["id"].is_unique()
            return np.asarray(named | pl.Series([site in listed for site in sites.iter_rows()]))
        # An ID may itself hold a comma or a semicolon.
        words = "\n".join(lines).split()
        names = [*words, *re.split(r'[\s,;"]+', " ".join(words))]
    return np.asarray(view.variants["id"].is_in(list({*map(str, names)} - {"."})))


def _on_chromosomes(view: Genotypes, wanted: str | Iterable[str | int]) -> Genotypes:
    chosen = listed_chromosomes(view, wanted)
    names = standard_names(view.variants["chromosome"])
    narrowed = _narrow(view, "--chr", variants=np.asarray(names.is_in(chosen)))
    if view.reserve is None:
        return narrowed
    rows = np.flatnonzero(standard_names(view.reserve.variants["chromosome"]).is_in(chosen))
    return replace(narrowed, reserve=Reserve(view.reserve.packed.select_snps(rows), view.reserve.variants[rows]))


def _best_of_each_contig(view: Genotypes) -> Flags:
    """The first variant with the most calls, among those that vary. Going by frequency would bias the fit."""
    if view.variants["chromosome"].n_unique() == 1:
        raise InputError("--one-per-contig would leave one variant: all are on one contig. Name loci in its column.")
    merit = view.variant_counts.sum(axis=1) * (_minor_counts(view) > 0)
    table = view.variants.select("chromosome", merit=merit)
    return np.asarray(
        table.select((pl.int_range(pl.len()) == pl.col("merit").arg_max()).over("chromosome")).to_series()
    )
