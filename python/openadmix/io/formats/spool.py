"""The temporary .bed file into which other formats are streamed."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from openadmix import _core, runtime
from openadmix.arrays import Counts
from openadmix.errors import InputError, writing
from openadmix.io.formats.bed_writing import BED_HEADER
from openadmix.io.genotypes import Genotypes
from openadmix.io.packing import open_rows

CHUNK_CALLS = 1 << 24


class Spool:
    def __init__(self, file: IO[bytes], source: Path) -> None:
        self.path, self._file, self._source = Path(file.name), file, source

    def write(self, data: bytes | memoryview) -> None:
        with writing(self.path):
            self._file.write(data)
            self._file.flush()

    def append(self, counts: NDArray[np.int8]) -> None:
        """Adds variants × samples counts of A2. Any other value than 0, 1 and 2 is a missing call."""
        if counts.size:
            self.write(_core.Packed.pack(counts).bed_rows(runtime.workers()).data)

    def genotypes(
        self, samples: pl.DataFrame, variants: pl.DataFrame, *companions: Path, table: Counts | None = None
    ) -> Genotypes:
        """With a `table`, the rows hold genotype likelihoods."""
        packed = open_rows(self.path, len(variants), len(samples), table)
        return Genotypes(packed, samples, variants, (self._source, *companions))


@contextmanager
def spooling(source: Path, folder: Path | None) -> Iterator[Spool]:
    """The file loses its name on exit, and its space when the last view of it goes."""
    runtime.status(f"Reading {source}")
    with writing(Path(folder or tempfile.gettempdir())):
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        file = tempfile.NamedTemporaryFile(dir=folder, prefix=f".{source.name}.", suffix=".tmp")  # noqa: SIM115
    with file:
        spool = Spool(file, source)
        spool.write(BED_HEADER)
        yield spool


def chunks(n_variants: int, n_samples: int) -> Iterator[slice]:
    """Runs of variants that are small enough to hold unpacked."""
    step = max(1, CHUNK_CALLS // n_samples)
    return (slice(start, min(start + step, n_variants)) for start in range(0, n_variants, step))


def report_skipped(source: Path, kept: int, skipped: dict[str, int]) -> None:
    """`skipped` counts variants by the reason."""
    reasons = " and ".join(f"{count:,} {reason}" for reason, count in skipped.items() if count)
    if not kept:
        raise InputError(f"{source} has no variants that can be used{f', only {reasons}' if reasons else ''}.")
    if reasons:
        # A fault may name a sample, and a folder a person.
        runtime.note_dropped(
            f"{source}: skipped {reasons}.", f"{source.name}: skipped {re.sub(r' \(.*\)', '', reasons)}."
        )
