"""Phenotypes and covariates, from tables of samples."""

import os
from collections.abc import Sequence

import numpy as np
import polars as pl

from openadmix.arrays import Doubles
from openadmix.errors import InputError
from openadmix.io.labels import refuse_case_variants
from openadmix.io.tables import IdColumn, column_named, read_sample_table
from openadmix.io.text import without_missing

WORDS = ({"control": 0, "case": 1}, {"no": 0, "yes": 1}, {"false": 0, "true": 1}, {"unaffected": 0, "affected": 1})
NONE = ["None", "none", "NONE"]
MAX_LEVELS = 500
PEDIGREE_COLUMNS = 3


class Traits:
    """The columns of a table, as text with a row for each sample. Null is missing."""

    def __init__(self, name: str, columns: dict[str, pl.Series]) -> None:
        self.name = name
        self.columns = {heading: without_missing(column) for heading, column in columns.items()}

    @classmethod
    def read(cls, name: str | os.PathLike[str], samples: pl.DataFrame, id_column: IdColumn = ()) -> Traits:
        columns = read_sample_table(name, samples, id_column=id_column, fid_is_a_value=False).columns
        if os.fspath(name).lower().endswith(".fam"):
            columns = dict(list(columns.items())[PEDIGREE_COLUMNS:])
        if not columns:
            raise InputError(f"{name} holds only sample IDs. It needs a column of values beside them.")
        return cls(os.fspath(name), columns)

    @property
    def is_plink(self) -> bool:
        return self.name.lower().endswith(".fam")

    def heading(self, wanted: str | None) -> str:
        if wanted is not None:
            return column_named(self.name, self.columns, wanted)
        if len(self.columns) > 1 and not self.is_plink:
            raise InputError(f"{self.name} has several columns: {', '.join(self.columns)}. Use --pheno-name.")
        return next(iter(self.columns))

    def numbers(self, heading: str) -> Doubles:
        """NaN is missing. Two-valued words such as case and control are 1 and 0."""
        # Among numbers this is Python's None, but among words it is a level.
        text = self.columns[heading].str.normalize("NFKC").replace(NONE, None)
        found = set(text.drop_nulls().str.to_lowercase().unique())
        if words := next((pair for pair in WORDS if found and found <= set(pair)), None):
            text = text.str.to_lowercase().replace({word: str(value) for word, value in words.items()})
        values = self._parsed(heading, text)
        if len(odd := text.filter(text.is_not_null() & values.is_null())):
            raise InputError(
                f"{self.name}: column {heading} holds {odd[0]!r}, which is no number. Write NA if it is missing."
            )
        return values.fill_null(np.nan).to_numpy().copy()

    def covariate(self, heading: str, is_categorical: bool) -> dict[str, Doubles]:
        """One column of numbers or, for text, one for each level but the commonest."""
        text = self.columns[heading].str.normalize("NFKC")
        levels = (
            text.drop_nulls().alias("level").value_counts().sort("count", "level", descending=[True, False])["level"]
        )
        # A column of numbers with a few stray words is a mistake, and not a list of categories.
        others = levels.filter(~levels.is_in(NONE))
        is_two_valued = len(others) < len(levels) and len(others) == 1
        if not (is_categorical or is_two_valued) and 2 * self._parsed(heading, others).null_count() <= len(others):
            return {heading: self.numbers(heading)}
        refuse_case_variants(self.name, levels)
        if len(levels) > min(MAX_LEVELS, max(2, text.count() // 2)):
            raise InputError(
                f"{self.name}: column {heading} has {len(levels):,} different values, such as {levels[0]!r}, too many "
                "for a covariate. Leave it out with --covar-name, or make it a random effect with --group."
            )
        return {
            f"{heading}={level}": (text == level).cast(pl.Float64).fill_null(np.nan).to_numpy() for level in levels[1:]
        }

    def _parsed(self, heading: str, text: pl.Series) -> pl.Series:
        commas = text.filter(text.str.contains(r"^[-+]?\d[\d.]*,\d"))
        if len(commas) and (
            commas.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$").all() or text.str.contains(r"\d\.\d").any()
        ):
            raise InputError(
                f"{self.name}: in column {heading}, the comma of {commas[0]!r} could mark decimals or thousands. "
                "Write numbers with a decimal point only."
            )
        values = text.str.replace(",", ".", literal=True).str.replace("−", "-").cast(pl.Float64, strict=False)
        return pl.select(pl.when(values.is_finite()).then(values)).to_series()


def covariates_of(
    tables: Sequence[Traits], names: Sequence[str], categorical: Sequence[str], skipped: Sequence[str]
) -> dict[str, Doubles]:
    """The columns with these `names`, or else all that are not `skipped`."""
    chosen = [located(tables, name) for name in names]
    chosen = chosen or [
        (table, h) for table in tables for h in table.columns if h.lower() not in map(str.lower, skipped)
    ]
    forced, columns = [located(tables, name) for name in categorical], {}
    for table, heading in chosen:
        for name, values in table.covariate(heading, (table, heading) in forced).items():
            columns[f"{table.name}:{name}" if name in columns else name] = values
    return columns


def located(tables: Sequence[Traits], name: str) -> tuple[Traits, str]:
    """The first table that has this column, and the heading as it is spelled there."""
    if not tables:
        raise InputError(f"There is no table to find the column {name!r} in.")
    table = next((table for table in tables if name.strip().lower() in map(str.lower, table.columns)), tables[0])
    return table, table.heading(name)
