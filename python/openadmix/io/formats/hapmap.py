"""HapMap text, as TASSEL and GAPIT write it: a line for each SNP, with 11 columns before the samples'."""

import re
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.errors import InputError
from openadmix.io.formats.columns import variant_frame
from openadmix.io.formats.lines import Codes, cells, numbered_lines
from openadmix.io.formats.loci import MULTIALLELIC, NO_ALLELE, Counted, allele_names, count_alleles
from openadmix.io.formats.spool import CHUNK_CALLS, report_skipped, spooling
from openadmix.io.genotypes import Genotypes, sample_frame
from openadmix.io.variant_pairs import COMPLEMENTS

HEADER = re.compile(r"\s*rs\S{0,3}[\s,;]+alleles[\s,;]", re.IGNORECASE)
FIXED_COLUMNS = 11
LINES_PER_BATCH = 20_000
ALLELES = "ACGTID+-"
# IUPAC's letters, and TASSEL's 0 for an insertion with a deletion.
HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
UNKNOWN = "NX?.0"


def open_hapmap(path: Path, scratch: Path | None) -> Genotypes:
    lines = numbered_lines(path)
    header = cells(next((line for _, line in lines if HEADER.match(line)), ""))
    # With a column too few, the first sample would be taken for the last of them.
    if len(header) <= FIXED_COLUMNS or "qc" not in header[FIXED_COLUMNS - 1].lower():
        raise InputError(
            f"{path} needs a header of HapMap's 11 columns, from rs# and alleles to QCcode, and then the samples."
        )
    frames, total = [], 0
    with spooling(path, scratch) as spool:
        size = min(LINES_PER_BATCH, max(1, CHUNK_CALLS // len(header)))
        for batch in batched(_records(path, lines, len(header)), size, strict=False):
            sites = pl.DataFrame(
                [site for site, _ in batch], ["id", "alleles", "chromosome", "position", "strand"], orient="row"
            )
            counted = _count(sites["alleles"], np.stack([calls for _, calls in batch]))
            spool.append(counted.counts)
            sites = sites.with_columns(pl.all().str.strip_chars())
            frames.append(sites.filter(counted.kept).with_columns(**allele_names(counted.alleles, chr)))
            total += len(batch)
        kept = sum(map(len, frames))
        report_skipped(path, kept, {MULTIALLELIC: total - kept})
        # pandas writes whole numbers as 1.0 in a column that has a gap.
        places = pl.col("chromosome", "position").str.strip_suffix(".0").replace(["", "NA"], "0")
        sites = pl.concat(frames).with_columns(places)
        samples = sample_frame([name.strip() for name in header[FIXED_COLUMNS:]])
        return spool.genotypes(samples, variant_frame(path, _on_forward_strand(path, sites)))


def _records(
    path: Path, lines: Iterator[tuple[int, str]], width: int
) -> Iterator[tuple[list[str], np.typing.NDArray[np.uint16]]]:
    codes = Codes(path, _parse_call, "a call such as AG, R or NN")
    for number, line in lines:
        if len(fields := cells(line)) != width:
            raise InputError(
                f"{path}: line {number} has {len(fields):,} columns, but the header has {width:,}. "
                "Write NN for a missing call."
            )
        yield fields[:5], codes.of(number, fields[FIXED_COLUMNS:], np.uint16)


def _parse_call(word: str) -> int | None:
    """The two alleles' letters as two bytes, or 0."""
    pair = HETEROZYGOTES.get(word, 2 * word) if len(word) == 1 else word.replace("/", "")
    if len(pair) != 2 or pair.strip(ALLELES + UNKNOWN):
        return None if word else 0
    return 0 if pair.strip(ALLELES) else ord(pair[0]) << 8 | ord(pair[1])


def _count(listed: pl.Series, calls: np.typing.NDArray[np.uint16]) -> Counted:
    """A2 is the first allele that a line lists."""
    first, second = (calls >> 8).astype(np.int16), (calls & 0xFF).astype(np.int16)
    # Unless it is listed, a dash is a missing call rather than a deletion.
    dashes = ((first == ord("-")) | (second == ord("-"))) & ~np.asarray(listed.str.contains("-"))[:, None]
    first[(calls == 0) | dashes] = NO_ALLELE
    pairs = [re.fullmatch(rf"\s*([{ALLELES}])/(?!\1)([{ALLELES}])\s*", text.upper()) for text in listed]
    named = [[ord(pair[1]), ord(pair[2])] if pair else [NO_ALLELE] * 2 for pair in pairs]
    return count_alleles(first, second, np.array(named, np.int16))


def _on_forward_strand(path: Path, sites: pl.DataFrame) -> pl.DataFrame:
    if reverse := (sites["strand"] == "-").sum():
        runtime.note(f"{path}: the alleles of {reverse:,} SNPs on the − strand are turned to the + strand.")
    turned = (
        pl.when(pl.col("strand") == "-").then(pl.col(name).replace(COMPLEMENTS)).otherwise(name).alias(name)
        for name in ("a1", "a2")
    )
    return sites.with_columns(*turned)
