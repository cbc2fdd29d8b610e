"""The part of a fit that can be applied to other samples, and its file."""

import os
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import polars as pl

from openadmix.arrays import Floats, floats
from openadmix.io.genotypes import VARIANT_COLUMNS
from openadmix.io.models import reading_model, write_model
from openadmix.io.results import ResultSet

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The allele frequencies of a fit, onto which other samples can be projected."""

    variants: pl.DataFrame
    """With whether each was `used` to estimate Q. Only those are used in a projection."""
    p: Floats
    """Variants × K frequencies of the allele `a2`."""
    populations: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Model: {len(self.populations)} populations, {len(self.p):,} variants>"

    def write(self, file: BinaryIO) -> None:
        frequencies = pl.from_numpy(self.p, _frequency_columns(len(self.populations)), orient="row")
        table = self.variants.select(*VARIANT_COLUMNS, "used").hstack(frequencies)
        write_model(file, table, FORMAT_VERSION, {"populations": self.populations})

    def save(self, path: str | os.PathLike[str]) -> None:
        with ResultSet(path, [""]) as results, results.open("") as file:
            self.write(file)


def _frequency_columns(k: int) -> list[str]:
    return [f"p{column + 1}" for column in range(k)]


def load_model(name: str | os.PathLike[str]) -> Model:
    """Reads a PREFIX.K.model file."""
    with reading_model(name, FORMAT_VERSION, "the PREFIX.K.model that `openadmix fit` wrote") as (table, record):
        populations = tuple(record["populations"])
        p = floats(table.select(_frequency_columns(len(populations))).to_numpy())
        if not np.all((p > 0) & (p < 1)):
            raise ValueError
        return Model(table.select(*VARIANT_COLUMNS, "used"), p, populations)
