"""PLINK 1 binary sets: .bed, .bim and .fam."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from openadmix import _core, machine, runtime
from openadmix.arrays import spread
from openadmix.errors import InputError
from openadmix.io.genotypes import SAMPLE_COLUMNS, VARIANT_COLUMNS, Genotypes
from openadmix.io.results import ResultSet

BED_HEADER = b"\x6c\x1b\x01"
WRITE_BYTES = 32 << 20
PROBED_ROWS = 100


def read_columns(path: Path, columns: Sequence[str]) -> pl.DataFrame:
    """The first columns of a file whose fields are separated by blanks, as text."""
    try:
        text = _core.with_tabs(path.read_bytes(), len(columns))
    except ValueError as error:
        raise InputError(f"{path}: {error}. It should hold {', '.join(columns)}, separated by blanks.") from None
    if not text:
        raise InputError(f"{path} is empty.")
    schema = dict.fromkeys(columns, pl.String)
    return pl.read_csv(text, has_header=False, separator="\t", quote_char=None, schema=schema, encoding="utf8-lossy")


def read_bim(path: Path) -> pl.DataFrame:
    text = read_columns(path, VARIANT_COLUMNS)
    # R writes round positions as 1e+05.
    numbers = text.with_columns(pl.col("cm", "position").cast(pl.Float64, strict=False))
    numbers = numbers.with_columns(pl.col("position").cast(pl.Int64, strict=False), pl.col("cm").fill_null(0.0))
    if numbers["position"].has_nulls():
        row = numbers["position"].is_null().arg_true()[0]
        raise InputError(
            f"{path}: variant {row + 1} has the position {text['position'][row]!r}, which is not a number."
        )
    return numbers


def open_bed(bed: Path) -> Genotypes:
    bim, fam = (bed.with_suffix(suffix.upper() if bed.suffix.isupper() else suffix) for suffix in (".bim", ".fam"))
    with bed.open("rb") as file:
        header = file.read(3)
    if header == BED_HEADER[:2] + b"\0":
        raise InputError(f"{bed} is in the old sample-major order. Rewrite it with plink --make-bed.")
    if header != BED_HEADER:
        raise InputError(
            f"{bed} does not start as a PLINK .bed file does. It may be compressed, or a BED interval file."
        )
    samples, variants = read_columns(fam, SAMPLE_COLUMNS), read_bim(bim)
    size, expected = bed.stat().st_size, len(BED_HEADER) + len(variants) * -(-len(samples) // 4)
    if size != expected:
        raise InputError(
            f"{bed} has {size:,} bytes, but the {len(samples):,} samples in {fam.name} and {len(variants):,} variants "
            f"in {bim.name} need {expected:,}. It is cut short, or the three files are not one set."
        )
    _check_padding(bed, fam, len(samples), len(variants))
    # Page faults are slow over a network, and a map of more than fits in memory reads out of order.
    mapped = size < machine.usable_memory() / 2 and not machine.is_on_network(bed)
    packed = _core.Packed.open_bed(bed, len(variants), len(samples), mapped)
    return Genotypes(packed, samples, variants, (bed, bim, fam))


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


def write_plink(results: ResultSet, stem: str, genotypes: Genotypes) -> None:
    """Adds PREFIX + stem + .bed, .bim and .fam to the results."""
    with results.open(f"{stem}.bed") as file:
        file.write(BED_HEADER)
        step = max(1, 4 * WRITE_BYTES // genotypes.n_samples)
        for start in range(0, genotypes.n_variants, step):
            runtime.status(f"Writing variant {start + 1:,} of {genotypes.n_variants:,}")
            rows = pl.int_range(start, min(start + step, genotypes.n_variants), eager=True).to_numpy()
            file.write(genotypes.packed.select_snps(rows).bed_rows(runtime.workers()).data)
    for suffix, frame in (
        (".bim", genotypes.variants.select(VARIANT_COLUMNS)),
        (".fam", genotypes.samples.select(SAMPLE_COLUMNS)),
    ):
        with results.open(stem + suffix) as file:
            frame.write_csv(file, separator="\t", include_header=False, quote_style="never")
