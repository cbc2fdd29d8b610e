"""PLINK 1 binary sets: .bed, .bim and .fam."""

from pathlib import Path

import polars as pl

from openadmix.arrays import spread
from openadmix.errors import InputError
from openadmix.io.column_names import SAMPLE_COLUMNS, VARIANT_COLUMNS
from openadmix.io.formats.bed_writing import BED_HEADER
from openadmix.io.formats.columns import companion, first_width, read_columns, read_variants
from openadmix.io.genotypes import Genotypes
from openadmix.io.packing import open_rows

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
