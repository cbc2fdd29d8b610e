"""Writing a PLINK 1 binary set."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.io.column_names import SAMPLE_COLUMNS, VARIANT_COLUMNS
from openadmix.io.results import ResultSet

if TYPE_CHECKING:
    from openadmix.io.genotypes import Genotypes

BED_HEADER = b"\x6c\x1b\x01"
PLINK_SUFFIXES = (".bed", ".bim", ".fam")
WRITE_BYTES = 4 << 20


def bed_chunks(genotypes: Genotypes) -> Iterator[memoryview]:
    """What follows the header of a .bed."""
    step = max(1, 4 * WRITE_BYTES // genotypes.n_samples)
    for start in range(0, genotypes.n_variants, step):
        runtime.status(f"Writing variant {start + 1:,} of {genotypes.n_variants:,}")
        rows = np.arange(start, min(start + step, genotypes.n_variants))
        yield genotypes.packed.select_snps(rows).bed_rows(runtime.workers()).data


def write_plink(results: ResultSet, stem: str, genotypes: Genotypes) -> None:
    """Adds PREFIX + stem + .bed, .bim and .fam to the results."""
    with results.open(f"{stem}.bed") as file:
        file.write(BED_HEADER)
        file.writelines(bed_chunks(genotypes))
    for suffix, (text, had_blanks) in _tables(genotypes).items():
        if had_blanks:
            runtime.note(f"A {suffix} file cannot hold blanks in names, so each is written as _.")
        with results.open(stem + suffix) as file:
            file.write(text)


def is_written(prefix: str, genotypes: Genotypes) -> bool:
    """Whether the set under this prefix is, byte for byte, what `write_plink` would write."""
    try:
        with open(f"{prefix}.bed", "rb") as file:
            return (
                all(Path(prefix + suffix).read_bytes() == text for suffix, (text, _) in _tables(genotypes).items())
                and file.read(len(BED_HEADER)) == BED_HEADER
                and all(file.read(chunk.nbytes) == chunk.tobytes() for chunk in bed_chunks(genotypes))
                and not file.read(1)
            )
    except OSError:
        return False


def _tables(genotypes: Genotypes) -> dict[str, tuple[bytes, bool]]:
    """The text of the .bim and of the .fam, and whether blanks in it had to be replaced."""
    tables, text = {}, pl.col(pl.String)
    for suffix, frame in (
        (".bim", genotypes.variants.select(VARIANT_COLUMNS)),
        (".fam", genotypes.samples.select(SAMPLE_COLUMNS)),
    ):
        if has_blanks := frame.select(pl.any_horizontal(text.str.contains(r"\s|^$").any())).item():
            frame = frame.with_columns(text.str.replace_all(r"\s|^$", "_"))
        tables[suffix] = frame.write_csv(separator="\t", include_header=False, quote_style="never").encode(), has_blanks
    return tables
