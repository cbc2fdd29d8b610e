"""The part of a fit that can be applied to other samples, and its file."""

import os
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import polars as pl

from openadmix.ancestry.correction.estimator import Reference
from openadmix.arrays import Floats, floats
from openadmix.io.column_names import VARIANT_COLUMNS
from openadmix.io.models import reading_model, write_model
from openadmix.io.results import ResultSet

# Format 2 adds what a corrected projection needs. A model without that is written in format 1.
FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The allele frequencies of a fit, onto which other samples can be projected.

    Examples
    --------
    >>> model = oa.fit("cohort.bed", 3).model
    >>> model.populations
    ('pop1', 'pop2', 'pop3')
    """

    variants: pl.DataFrame
    """With whether each was `used` to estimate Q. Only those are used in a projection."""
    p: Floats
    """Variants × K frequencies of the allele `a2`."""
    populations: tuple[str, ...]
    reference: Reference | None = None
    """What a corrected projection needs. A maximum-likelihood fit has none, and projects by maximum likelihood."""
    descriptions: tuple[str, ...] = ()
    """For each population, the labels whose samples have most of it, if the fit had labels."""

    def key(self) -> str:
        """A line for each population that says what it stands for, or nothing without labels."""
        return "\n".join(f"{name} is {text}." for name, text in zip(self.populations, self.descriptions, strict=False))

    def __repr__(self) -> str:
        return f"<Model: {len(self.populations)} populations, {len(self.p):,} variants>"

    def write(self, file: BinaryIO) -> None:
        frequencies = pl.from_numpy(self.p, _frequency_columns(len(self.populations)), orient="row")
        table = self.variants.select(*VARIANT_COLUMNS, "used").hstack(frequencies)
        record: dict[str, object] = {"populations": self.populations, "descriptions": self.descriptions}
        if self.reference:
            predictors, record["corner_variances"] = self.reference.predictors, self.reference.corner_variances.tolist()
            table = table.hstack(pl.from_numpy(predictors, _predictor_columns(len(self.populations)), orient="row"))
        write_model(file, table, FORMAT_VERSION if self.reference else 1, record)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model under this name, for `load_model` and `openadmix project`."""
        with ResultSet(path, [""]) as results, results.open("") as file:
            self.write(file)


def _frequency_columns(k: int) -> list[str]:
    return [f"p{column + 1}" for column in range(k)]


def _predictor_columns(k: int) -> list[str]:
    return [*(f"predictor{column + 1}" for column in range(k)), "pooled"]


def load_model(name: str | os.PathLike[str]) -> Model:
    """Reads a model that any release of openadmix wrote.

    Parameters
    ----------
    name : str or path
        A PREFIX.K.model file.

    Returns
    -------
    Model
        What `project` takes.

    Examples
    --------
    >>> oa.fit("cohort.bed", 3).model.save("panel.model")
    >>> oa.load_model("panel.model").p.shape
    (3000, 3)
    """
    with reading_model(name, FORMAT_VERSION, "the PREFIX.K.model that `openadmix fit` wrote") as (table, record):
        populations = tuple(record["populations"])
        p = floats(table.select(_frequency_columns(len(populations))).to_numpy())
        if not np.all((p > 0) & (p < 1)):
            raise ValueError
        reference = None
        if record["format"] > 1:
            k = len(populations)
            variances = np.array(record["corner_variances"], np.float64).reshape(k, k)
            reference = Reference(floats(table.select(_predictor_columns(k)).to_numpy()), variances)
            if not all(np.isfinite(array).all() for array in reference):
                raise ValueError
        return Model(
            table.select(*VARIANT_COLUMNS, "used"), p, populations, reference, tuple(record.get("descriptions", ()))
        )
