"""One person's raw data from 23andMe, AncestryDNA, MyHeritage, FamilyTreeDNA or Living DNA."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from openadmix.errors import InputError
from openadmix.io.formats.columns import variant_frame
from openadmix.io.formats.lines import numbered_lines
from openadmix.io.formats.spool import report_skipped, spooling
from openadmix.io.genotypes import Genotypes, sample_frame

GAP = r"[\s,;]+"
HEADER = re.compile(rf"(?i)^[#\s]*(rs_?id|name|snp){GAP}chr(om(osome)?)?{GAP}pos(ition)?{GAP}(genotype|result|allele)")
# The alleles are one field or two. There is only one on a man's X, and 23andMe has none for some deletions.
RECORD = re.compile(
    rf"(?i)^\s*(?P<id>[^\s,;]+){GAP}(?P<chromosome>\w+){GAP}(?P<position>\d+|[\d.]+e\+\d+)"
    rf"(?:{GAP}(?P<first>[-ACGTID0N?])[\s,;/]*(?P<second>[-ACGTID0N?])?)?[\s,;]*$"
)
BASES = list("ACGT")


def open_consumer(path: Path, scratch: Path | None) -> Genotypes:
    records = _records(path)
    first = pl.col("first").str.to_uppercase()
    second = pl.col("second").str.to_uppercase().fill_null(first)
    # Their alleles are only I and D, which no other file could be matched with.
    snps = records.filter(~first.is_in(["I", "D"]).fill_null(False))
    report_skipped(path, len(snps), {"insertions and deletions": len(records) - len(snps)})
    is_called = (first.is_in(BASES) & second.is_in(BASES)).fill_null(False)
    snps = snps.with_columns(
        a2=pl.when(is_called).then(pl.min_horizontal(first, second)).otherwise(pl.lit("0")),
        a1=pl.when(is_called & (first != second)).then(pl.max_horizontal(first, second)).otherwise(pl.lit("0")),
        count=pl.when(is_called).then(1 + (first == second)).otherwise(-1),
    )
    if (snps["count"] < 0).all():
        raise InputError(f"{path} has no calls. Each line needs one, such as AG, after the SNP's position.")
    name = re.sub(r"(?i)(\.(txt|csv|tsv|gz|zip))+$", "", path.name) or path.name
    with spooling(path, scratch) as spool:
        spool.append(snps["count"].to_numpy().astype(np.int8)[:, None])
        return spool.genotypes(sample_frame([name]), variant_frame(path, snps))


def _records(path: Path) -> pl.DataFrame:
    lines = pl.DataFrame(numbered_lines(path, held=True), {"number": pl.Int64, "text": pl.String}, orient="row")
    text = pl.col("text")
    lines = lines.with_columns(
        text.str.extract_groups(RECORD.pattern).struct.unnest(), heads=text.str.contains(HEADER.pattern)
    )
    # A title may stand above the header, and FamilyTreeDNA repeats the header before X.
    is_title = (pl.col("heads").cum_sum() == 0) & pl.col("heads").any() & pl.col("id").is_null()
    lines = lines.filter(~(is_title | pl.col("heads") | text.str.contains(r"^\s*#")))
    if len(odd := lines.filter(pl.col("id").is_null())):
        raise InputError(
            f"{path}: line {odd['number'][0]} is {odd['text'][0][:60]!r}, but should be a SNP's ID, chromosome, "
            "position and call, such as AG. Give the file as the company sent it."
        )
    return lines
