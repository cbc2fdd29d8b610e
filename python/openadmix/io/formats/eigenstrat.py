"""EIGENSOFT's formats, which count the first allele of the .snp file. That one becomes A2."""

import re
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from openadmix import _core, runtime
from openadmix.errors import InputError
from openadmix.io.formats.columns import companion, first_width, read_columns, read_variants
from openadmix.io.formats.lea import open_geno
from openadmix.io.formats.spool import Spool, chunks, spooling
from openadmix.io.genotypes import Genotypes, sample_frame

PACKED_MARKS = (b"GENO", b"TGENO")
LEAST_RECORD_BYTES = 48
# A packed byte holds four counts from its high end, with 3 for a missing call.
PACKED_TO_BED = sum(np.array([0b00, 0b10, 0b11, 0b01])[np.arange(256) >> 6 - 2 * i & 3] << 2 * i for i in range(4))


def open_eigenstrat(path: Path, scratch: Path | None, check_hashes: bool = True) -> Genotypes:
    snp_path, ind_path = companion(path, ".snp"), companion(path, ".ind")
    if path.suffix.lower() == ".geno" and not (snp_path.exists() or ind_path.exists() or _is_packed(path)):
        return open_geno(path, scratch)
    columns = ("id", "chromosome", "cm", "position", "a2", "a1")
    variants = read_variants(snp_path, columns, optional=["a2", "a1"]).with_columns(
        pl.col("chromosome").replace({"90": "MT", "91": "XY"}), pl.col("cm") * 100, pl.col("a1", "a2").replace("X", "0")
    )
    table = read_columns(ind_path, ("IID", "sex", "population"))
    sex = table["sex"].str.to_uppercase().replace_strict({"M": "1", "F": "2"}, default="0")
    samples = sample_frame(table["IID"], FID=table["population"], sex=sex)
    with path.open("rb") as file, spooling(path, scratch) as spool:
        head = file.read(4096)
        file.seek(0)
        if head.startswith(PACKED_MARKS):
            _copy_packed(path, file, spool, len(samples), len(variants))
            if check_hashes:
                _check_hashes(path, head, {ind_path: samples["IID"], snp_path: variants["id"]})
        elif first_width(head) == 3:
            _copy_triples(path, spool, samples["IID"], variants["id"])
        else:
            _copy_text(path, file, spool, len(samples), len(variants))
        genotypes = spool.genotypes(samples, variants, snp_path, ind_path)
    if (ignored := np.asarray(table["population"] == "Ignore")).all():
        raise InputError(f"{ind_path} gives every sample the population Ignore, which leaves it out.")
    if ignored.any():
        runtime.note(f"{ind_path}: left out {genotypes.name_samples(ignored)} whose population is Ignore.")
    return genotypes.subset(~ignored)


def _is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(LEAST_RECORD_BYTES).startswith(PACKED_MARKS)


def _check_hashes(path: Path, head: bytes, lists: dict[Path, pl.Series]) -> None:
    """The header has a hash of the samples' IDs and one of the variants'. Some writers put 0, or nothing."""
    header = re.match(rb"T?GENO +\d+ +\d+ +([0-9a-fA-F]+) +([0-9a-fA-F]+)", head)
    for written, (name, ids) in zip(header.groups() if header else (), lists.items(), strict=False):
        if int(written, 16) and int(written, 16) % (1 << 32) != _hash(ids):
            raise InputError(
                f"{name} does not have the IDs, or the order, that {path} was written with, so calls could go to the "
                "wrong names. Use the original file or, if IDs were only renamed, --no-hash-check."
            )


def _hash(ids: pl.Series) -> int:
    """EIGENSOFT's, in 32 bits: 23x + byte along each ID, and 17h XOR x along the list."""
    each, total = np.zeros(len(ids), np.uint32), 0
    # The bytes are signed, as C's are, and 0 pads the shorter IDs.
    for column in np.array(ids.cast(pl.Binary).to_list(), bytes).view(np.int8).reshape(len(ids), -1).T:
        each = np.where(column != 0, 23 * each + column.astype(np.uint32), each)
    for value in each.tolist():
        total = (17 * total ^ value) & 0xFFFFFFFF
    return total


def _copy_packed(path: Path, file: BinaryIO, spool: Spool, n_samples: int, n_variants: int) -> None:
    row_bytes = -(-n_samples // 4)
    record = max(LEAST_RECORD_BYTES, row_bytes)
    header = re.match(rb"T?GENO +(\d{1,12}) +(\d{1,12})", head := file.read(record))
    expected = f"the {n_samples:,} samples and {n_variants:,} variants of its .ind and .snp files"
    if not header or (int(header[1]), int(header[2])) != (n_samples, n_variants):
        raise InputError(f"{path}: its header does not give {expected}. The three files are not one set.")
    is_transposed = head.startswith(b"T")
    needed = LEAST_RECORD_BYTES + n_samples * -(-n_variants // 4) if is_transposed else record * (n_variants + 1)
    if (size := path.stat().st_size) != needed:
        raise InputError(f"{path} has {size:,} bytes, but {expected} need {needed:,}.")
    if is_transposed:
        _core.convert_tgeno(runtime.workers(), path, n_variants, n_samples, spool.path)
        return
    table = np.asarray(PACKED_TO_BED, np.uint8)
    for rows in chunks(n_variants, n_samples):
        packed = np.frombuffer(file.read(record * (rows.stop - rows.start)), np.uint8).reshape(-1, record)
        spool.write(table[packed[:, :row_bytes]].tobytes())


def _copy_text(path: Path, file: BinaryIO, spool: Spool, n_samples: int, n_variants: int) -> None:
    stripped = (line.removeprefix(b"\xef\xbb\xbf").strip() for line in iter(lambda: file.readline(n_samples + 99), b""))
    lines = ((number, line) for number, line in enumerate(stripped, 1) if line)
    read = 0
    for rows in chunks(n_variants, n_samples):
        batch = list(islice(lines, rows.stop - rows.start))
        for number, line in batch:
            if len(line) != n_samples or line.translate(None, b"0129"):
                raise InputError(f"{path}: line {number} is not a 0, 1, 2 or 9 for each of the {n_samples:,} samples.")
        spool.append(np.frombuffer(b"".join(line for _, line in batch), np.int8).reshape(-1, n_samples) - np.int8(48))
        read += len(batch)
    if read < n_variants or next(lines, None):
        found = f"{read:,}" if read < n_variants else "more"
        raise InputError(f"{path} should have a line for each of the {n_variants:,} variants, but has {found}.")


def _copy_triples(path: Path, spool: Spool, samples: pl.Series, variants: pl.Series) -> None:
    """ANCESTRYMAP's format: a line for each call. A call that is not listed is missing."""
    text = read_columns(path, ("variant", "sample", "count"))
    if samples.is_duplicated().any() or variants.is_duplicated().any():
        raise InputError(f"{path} names each call's variant and sample, but its .snp or .ind file repeats a name.")
    calls = text.select(
        pl.col("variant").cast(pl.Enum(variants), strict=False).to_physical(),
        pl.col("sample").cast(pl.Enum(samples), strict=False).to_physical(),
        pl.col("count").replace_strict({"0": 0, "1": 1, "2": 2, "-1": -1, "9": -1}, default=None),
    )
    if len(wrong := calls.select(pl.any_horizontal(pl.all().is_null())).to_series().arg_true()):
        raise InputError(f"{path}: line {wrong[0] + 1} has an unknown variant, sample or count: {text.row(wrong[0])}.")
    variant, sample, count = calls.sort("variant").cast(pl.Int64).to_numpy().T
    for rows in chunks(len(variants), len(samples)):
        listed = slice(*np.searchsorted(variant, [rows.start, rows.stop]))
        counts = np.full((rows.stop - rows.start, len(samples)), -1, np.int8)
        counts[variant[listed] - rows.start, sample[listed]] = count[listed]
        spool.append(counts)
