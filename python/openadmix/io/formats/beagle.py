"""Genotype likelihoods in Beagle's layout, as ANGSD writes them. `allele2` becomes A2, as in NGSadmix."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from openadmix import _core, runtime
from openadmix.errors import InputError
from openadmix.io.formats.columns import parse_tabs, variant_frame
from openadmix.io.formats.spool import report_skipped, spooling
from openadmix.io.genotypes import Genotypes, sample_frame
from openadmix.io.name_lists import read_names, sample_name

BASES = dict(zip("0123acgt", "ACGTACGT", strict=True))
# ANGSD joins the contig and the position with an underscore, and vcftools with a colon.
MARKER = r"^(?<chromosome>.+)[_:](?<position>\d{1,15})$"


def open_beagle(path: Path, scratch: Path | None) -> Genotypes:
    with spooling(path, scratch) as spool:
        found = _core.convert_variant_calls(
            runtime.workers(), path, spool.path, spool.path, likelihoods=True, is_beagle=True
        )
        odd = {f"odd lines (the first is {found['first_fault']})": found["odd"]}
        report_skipped(path, found["with_likelihoods"], odd)
        site = pl.col("id").str.extract_groups(MARKER).struct.unnest().fill_null("0")
        variants = parse_tabs(found["variants"], ("id", "a1", "a2")).with_columns(
            site, pl.col("a1", "a2").replace(BASES)
        )
        return spool.genotypes(sample_frame(found["samples"]), variant_frame(path, variants), table=found["table"])


def named(genotypes: Genotypes, sample_list: str | os.PathLike[str] | Iterable[str]) -> Genotypes:
    """With the samples' own names in place of ANGSD's Ind0, Ind1 and so on."""
    files, source = genotypes.files, "The list of samples"
    if not genotypes.has_likelihoods or genotypes.packed.called():
        raise InputError("--sample-list names the samples of a Beagle file. To choose among samples, use --keep.")
    if isinstance(sample_list, str | os.PathLike):
        genotypes, files, source = (
            genotypes.noting(sample_list=str(sample_list)),
            (*files, Path(sample_list)),
            str(sample_list),
        )
        sample_list = read_names(Path(sample_list))
    names = pl.Series([sample_name(str(name)) for name in sample_list], dtype=pl.String)
    if len(names) != genotypes.n_samples:
        raise InputError(
            f"{source} has {len(names):,} names, but there are likelihoods for {genotypes.n_samples:,} samples. "
            "Give one name or BAM file a line, as in the list that ANGSD was given."
        )
    if names.is_duplicated().any():
        raise InputError(f"{source} gives two samples the name {names.filter(names.is_duplicated())[0]}. Rename one.")
    return replace(genotypes, samples=sample_frame(names), files=files)
