"""PLINK 1 binary sets: .bed, .bim and .fam."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import spread
from openadmix.errors import InputError
from openadmix.io.formats.columns import companion, first_width, read_columns, read_variants
from openadmix.io.genotypes import SAMPLE_COLUMNS, VARIANT_COLUMNS, Genotypes
from openadmix.io.packing import open_rows
from openadmix.io.results import ResultSet

BED_HEADER = b"\x6c\x1b\x01"
PLINK_SUFFIXES = (".bed", ".bim", ".fam")
WRITE_BYTES = 4 << 20
PROBED_ROWS = 100


def open_bed(bed: Path) -> Genotypes:
    # EIGENSOFT gives the same two files other names.
    bim, fam = companion(bed, ".bim", ".pedsnp"), companion(bed, ".fam", ".pedind")
    with bed.open("rb") as file:
        header = file.read(3)
    if header == BED_HEADER[:2] + b"\0":
        raise InputError(f"{bed} is in the old sample-major order. Rewrite it with plink --make-bed.")
    if header != BED_HEADER:
        raise InputError(
            f"{bed} does not start as a PLINK .bed file does. It may be compressed, or a BED interval file."
        )
    samples, variants = read_fam(fam), read_variants(bim, VARIANT_COLUMNS, optional=["cm"])
    size, expected = bed.stat().st_size, len(BED_HEADER) + len(variants) * -(-len(samples) // 4)
    if size != expected:
        raise InputError(
            f"{bed} has {size:,} bytes, but the {len(samples):,} samples in {fam.name} and {len(variants):,} variants "
            f"in {bim.name} need {expected:,}. It is cut short, or the three files are not one set."
        )
    _check_padding(bed, fam, len(samples), len(variants))
    return Genotypes(open_rows(bed, len(variants), len(samples)), samples, variants, (bed, bim, fam))


def read_fam(path: Path) -> pl.DataFrame:
    samples = read_columns(path, SAMPLE_COLUMNS, text := path.read_bytes())
    # More columns may be more phenotypes, or the rest of a line that a space in an ID has shifted.
    if first_width(text) > len(SAMPLE_COLUMNS) and b"\t" not in text and samples[:, :2].is_duplicated().any():
        raise InputError(
            f"{path} has more than six fields a line, and repeats its IDs, which seem to hold spaces. "
            "Separate the fields with tabs, or write _ for each space in an ID."
        )
    return samples


def _check_padding(bed: Path, fam: Path, n_samples: int, n_variants: int) -> None:
    """A .fam that lost a line or two can still give the right size, and would shift every later sample's ID."""
    if n_samples % 4 == 0:
        return
    row_bytes, padding = -(-n_samples // 4), set()
    with bed.open("rb") as file:
        for row in spread(n_variants, PROBED_ROWS):
            file.seek(len(BED_HEADER) + (int(row) + 1) * row_bytes - 1)
            padding.add(file.read(1)[0] >> 2 * (n_samples % 4) & 3)
    # Writers pad with one code or another, but only a sample has both heterozygotes and homozygotes.
    if 0b10 in padding and len(padding) > 1:
        raise InputError(f"{bed} holds more samples than the {n_samples:,} in {fam.name}. The files are not one set.")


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
