"""The part of a fit that can be applied to other samples, and its file."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from openadmix import _core
from openadmix.arrays import Floats, floats
from openadmix.errors import InputError, reading
from openadmix.io.genotypes import VARIANT_COLUMNS
from openadmix.io.results import ResultSet

FORMAT_VERSION = 1
METADATA_KEY = "openadmix"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    variants: pl.DataFrame
    """With whether each was `used` to estimate Q. Only those are used in a projection."""
    p: Floats
    """Variants × K frequencies of the allele `a2`."""
    populations: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Model: {len(self.populations)} populations, {len(self.p):,} variants>"

    def write(self, file: BinaryIO) -> None:
        frequencies = pl.from_numpy(self.p, _frequency_columns(len(self.populations)), orient="row")
        record = {"format": FORMAT_VERSION, "populations": self.populations, "version": _core.__version__}
        table = self.variants.select(*VARIANT_COLUMNS, "used").hstack(frequencies)
        table.write_parquet(file, compression="lz4", statistics=False, metadata={METADATA_KEY: json.dumps(record)})

    def save(self, path: str | os.PathLike[str]) -> None:
        with ResultSet(path, [""]) as results, results.open("") as file:
            self.write(file)


def _frequency_columns(k: int) -> list[str]:
    return [f"p{column + 1}" for column in range(k)]


def load_model(name: str | os.PathLike[str]) -> Model:
    """Reads a PREFIX.K.model file."""
    path = Path(name)
    with reading():
        data = path.read_bytes()
    try:
        record = json.loads(pl.read_parquet_metadata(data)[METADATA_KEY])
        if record["format"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by openadmix {record['version']}, in a newer format. Upgrade.")
        table, populations = pl.read_parquet(data), tuple(record["populations"])
        p = floats(table.select(_frequency_columns(len(populations))).to_numpy())
        if np.all((p > 0) & (p < 1)):
            return Model(table.select(*VARIANT_COLUMNS, "used"), p, populations)
    except InputError:
        raise
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, KeyError, TypeError, ValueError):
        pass
    raise InputError(f"{path} is not a whole model file. Give the PREFIX.K.model that `openadmix fit` wrote.")
