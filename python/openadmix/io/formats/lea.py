"""LEA's matrices of 0, 1, 2 and 9, which name nothing. As LEA makes them from a VCF they count ALT, which is A1."""

from itertools import batched, chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from openadmix import runtime
from openadmix.errors import InputError
from openadmix.io.formats.lines import Codes, cells, numbered_lines
from openadmix.io.formats.loci import unplaced_variants
from openadmix.io.formats.spool import CHUNK_CALLS, Spool, chunks, spooling
from openadmix.io.genotypes import Genotypes, sample_frame

COPIES_OF_A2 = {"0": 2, "1": 1, "2": 0, "9": -1, "-9": -1, "NA": -1}
DIGITS = b"0129"
DIGITS_TO_COPIES = bytes.maketrans(DIGITS, b"\2\1\0\xff")


def open_geno(path: Path, scratch: Path | None) -> Genotypes:
    """A line for each SNP, with a digit for each sample."""
    lines = ((number, line.strip().encode()) for number, line in numbered_lines(path))
    if (first := next(lines, None)) is None:
        raise InputError(f"{path} is empty.")
    n_samples, n_variants = len(first[1]), 0
    with spooling(path, scratch) as spool:
        for batch in batched(chain([first], lines), max(1, CHUNK_CALLS // n_samples), strict=False):
            for number, line in batch:
                if line.translate(None, DIGITS):
                    raise InputError(
                        f"{path}: line {number} is not a run of 0, 1, 2 and 9, as in LEA's .geno. EIGENSOFT's other "
                        "formats need their .snp and .ind files beside them."
                    )
                _check_width(path, number, len(line), n_samples)
            text = b"".join(line for _, line in batch).translate(DIGITS_TO_COPIES)
            spool.append(np.frombuffer(text, np.int8).reshape(-1, n_samples))
            n_variants += len(batch)
        runtime.note(
            f"{path} has no .snp or .ind file beside it, so it is read as LEA's, and its samples are numbered."
        )
        return _nameless(spool, n_samples, n_variants)


def open_lfmm(path: Path, scratch: Path | None) -> Genotypes:
    """A line for each sample, with a field for each SNP."""
    codes = Codes(path, COPIES_OF_A2.get, "0, 1, 2, or 9 for a missing call. A .lfmm has no header and no names")
    rows: list[NDArray[np.int8]] = []
    for number, line in numbered_lines(path, held=True):
        rows.append(codes.of(number, cells(line), np.int8))
        _check_width(path, number, len(rows[-1]), len(rows[0]))
    if not rows:
        raise InputError(f"{path} is empty.")
    with spooling(path, scratch) as spool:
        for part in chunks(len(rows[0]), len(rows)):
            spool.append(np.stack([row[part] for row in rows]).T)
        return _nameless(spool, len(rows), len(rows[0]))


def _check_width(path: Path, number: int, found: int, expected: int) -> None:
    if found != expected:
        raise InputError(
            f"{path}: line {number} has {found:,} calls, but the first has {expected:,}. Write 9 for a missing call."
        )


def _nameless(spool: Spool, n_samples: int, n_variants: int) -> Genotypes:
    return spool.genotypes(sample_frame([f"sample{i + 1}" for i in range(n_samples)]), unplaced_variants(n_variants))
