"""Kinships as a table with a row for each pair of samples."""

from pathlib import Path

import numpy as np
import polars as pl

from openadmix import machine
from openadmix.arrays import Doubles, Indices
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.kinship.pedigree import relatives_matrix
from openadmix.compute.relatives import DEGREES
from openadmix.errors import InputError
from openadmix.io.headers import TITLE_ROWS, heading_of
from openadmix.io.ids import match_all_samples, match_samples
from openadmix.io.text import NUMBER, Row, separators, split_rows

# What turns each program's estimate for relatives into a kinship coefficient: KING, vcftools, GENESIS and PLINK 1.
COEFFICIENTS = {"KINSHIP": 1.0, "RELATEDNESS_PHI": 1.0, "KIN": 1.0, "PI_HAT": 0.5}
# A matrix with more of its pairs listed than this is quicker to use when it is dense.
SPARSE_SHARE = 0.25


def read_pairs(path: Path, lines: list[str], samples: pl.DataFrame) -> Kinship | None:
    """None if the lines are no table of pairs."""
    separator = separators(lines)[0]
    for row in (top := split_rows(lines[: 2 * TITLE_ROWS], separator)):
        names = [heading_of(cell).upper().replace("IID", "ID").replace("INDV", "ID") for cell in row.cells]
        if {"ID1", "ID2"} <= set(names) and (value := next((name for name in COEFFICIENTS if name in names), None)):
            return _relatives(path, split_rows(lines, separator)[top.index(row) + 1 :], names, value, samples)
    entries = [row for row in top if len(row.cells) == 3 and NUMBER.fullmatch(row.cells[2])]
    # A square matrix has no more rows than columns.
    if len(entries) > 3 and len(top[-1].cells) == 3:
        return _entries(path, split_rows(lines, separator)[top.index(entries[0]) :], samples)
    return None


def _relatives(path: Path, body: list[Row], names: list[str], value: str, samples: pl.DataFrame) -> Kinship:
    """Kinship coefficients are half of GCTA's values, and noise beyond the third degree."""
    pairs, values = np.empty((0, 2), np.int64), np.empty(0)
    if body:
        table = _table(path, body, names, value)
        ids = _ids(table)
        pairs, values = _pairs(path, table, ids, match_samples(path, ids, samples))
    values = COEFFICIENTS[value] * np.nan_to_num(values)
    related = (pairs[:, 0] != pairs[:, 1]) & (values > DEGREES[-1])
    return Kinship(sparse=relatives_matrix(len(samples), pairs[related], 2 * values[related]))


def _entries(path: Path, body: list[Row], samples: pl.DataFrame) -> Kinship:
    """A matrix as GEMMA lists it: two IDs and a value, which is taken as it is."""
    table, size = _table(path, body, ["ID1", "ID2", "value"], "value"), len(samples)
    ids = _ids(table)
    pairs, values = _pairs(path, table, ids, pl.Series(match_all_samples(path, ids, samples)))
    own = pairs[:, 0] == pairs[:, 1]
    if own.sum() < size:
        raise InputError(
            f"{path} lists pairs, but not every sample with itself, so the scale of its values is not known. "
            "Add those rows or, if a parent and a child have 0.25, head the columns ID1, ID2 and KINSHIP."
        )
    matrix = relatives_matrix(size, pairs[~own], values[~own], values[own][np.argsort(pairs[own, 0])])
    if len(pairs) - size <= SPARSE_SHARE * size * (size - 1) / 2:
        return Kinship(sparse=matrix)
    machine.require_memory(12 * size**2, f"Reading {path}", "Use a sparse kinship.")
    return Kinship(matrix.toarray())


def _table(path: Path, body: list[Row], names: list[str], value: str) -> pl.DataFrame:
    if odd := next((row for row in body if len(row.cells) != len(names)), None):
        raise InputError(f"{path}: line {odd.line} has {len(odd.cells)} fields, not {len(names)}.")
    wanted = {"ID1", "ID2", "FID", "FID1", "FID2", value}
    table = pl.DataFrame({name: [row.cells[n] for row in body] for n, name in enumerate(names) if name in wanted})
    values = table[value].str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)
    if values.has_nulls():
        raise InputError(f"{path}: line {body[values.is_null().arg_true()[0]].line} has no number under {value}.")
    return table.with_columns(value=values)


def _side(table: pl.DataFrame, side: int) -> pl.DataFrame:
    """KING's table of pairs within families has one FID for both."""
    fid = next(name for name in (f"FID{side}", "FID", f"ID{side}") if name in table.columns)
    return table.select(FID=fid, IID=f"ID{side}")


def _ids(table: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([_side(table, 1), _side(table, 2)]).unique(maintain_order=True)


def _pairs(path: Path, table: pl.DataFrame, ids: pl.DataFrame, rows: pl.Series) -> tuple[Indices, Doubles]:
    """Each pair of the samples once, with the lower number first. `rows` has each sample's row of `ids`."""
    numbered = ids.select(pl.all().gather(rows)).with_row_index("sample").drop_nulls()
    if len(twins := numbered.filter(numbered.select("FID", "IID").is_duplicated())):
        raise InputError(f"Several samples are called {twins['IID'][0]}, so {path} cannot tell them apart.")
    sides = [_side(table, n).join(numbered, ["FID", "IID"], "left", maintain_order="left")["sample"] for n in (1, 2)]
    pairs = pl.DataFrame({"a": sides[0], "b": sides[1], "value": table["value"]}).drop_nulls()
    pairs = pairs.select("value", low=pl.min_horizontal("a", "b"), high=pl.max_horizontal("a", "b"))
    pairs = pairs.unique(["low", "high"], keep="first", maintain_order=True)
    return pairs.select("low", "high").to_numpy().astype(np.int64), pairs["value"].to_numpy()
