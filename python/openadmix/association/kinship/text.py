"""Kinships as text: a table of pairs, or a square matrix."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from openadmix.arrays import Doubles
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.kinship.pedigree import relatives_matrix
from openadmix.compute.relatives import DEGREES
from openadmix.errors import InputError
from openadmix.io.ids import read_ids, rows_in
from openadmix.io.tables import split_rows

HEADER_LINES = 10
PROBED_LINES = 20
FRACTION = re.compile(r"[-+−]?(\d*[.,]\d+([eE][-+]?\d+)?|\d[eE]-\d+)")


def _separator(line: str) -> str:
    return next((separator for separator in "\t;," if separator in line.strip()), " ")


def read_pairs(path: Path, lines: list[str], samples: pl.DataFrame) -> Kinship | None:
    """None if the lines are no table of pairs. KING's values are half of GCTA's, and noise beyond the third degree."""
    if "KINSHIP" not in "".join(lines[:HEADER_LINES]).upper():
        return None
    rows = split_rows(lines, _separator(next(line for line in reversed(lines) if line.strip(" \t,;"))))
    heads = ([cell.lstrip("#").upper().replace("IID", "ID") for cell in row.cells] for row in rows[:HEADER_LINES])
    top, names = next(((n, head) for n, head in enumerate(heads) if {"ID1", "ID2", "KINSHIP"} <= set(head)), (0, []))
    if not names:
        return None
    body = rows[top + 1 :]
    if odd := next((row for row in body if len(row.cells) != len(names)), None):
        raise InputError(f"{path}: line {odd.line} has {len(odd.cells)} fields, not {len(names)}.")
    columns = {name: pl.Series([row.cells[n] for row in body], dtype=pl.String) for n, name in enumerate(names)}
    values = columns["KINSHIP"].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if values.has_nulls():
        raise InputError(f"{path}: line {body[values.is_null().arg_true()[0]].line} has no number under KINSHIP.")
    sides = (
        pl.DataFrame({"IID": columns[f"ID{n}"], "FID": columns.get(f"FID{n}", columns.get("FID", columns[f"ID{n}"]))})
        for n in (1, 2)
    )
    table = pl.DataFrame([rows_in(samples, side).alias(name) for side, name in zip(sides, "ab", strict=True)])
    if body and table["a"].is_null().all() and table["b"].is_null().all():
        raise InputError(f"The IDs of {path}, such as {columns['ID1'][0]}, do not match any of the samples.")
    pairs = table.select(low=pl.min_horizontal("a", "b"), high=pl.max_horizontal("a", "b"), value=values.fill_nan(0))
    pairs = pairs.filter(pl.col("low") != pl.col("high"), pl.col("value") > DEGREES[-1]).unique(["low", "high"])
    rows_of_pairs = pairs.select("low", "high").to_numpy().astype(np.int64)
    return Kinship(sparse=relatives_matrix(len(samples), rows_of_pairs, 2 * pairs["value"].to_numpy()))


def read_square(path: Path, lines: list[str]) -> tuple[Doubles, pl.DataFrame | None]:
    """With the IDs, if it has them. Above the square may be titles and a header, and before it FIDs and IIDs."""
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip(" \t,;")]
    separator = _separator(filled[-1][1]) if filled else " "

    def cells(index: int) -> list[str]:
        return split_rows([filled[index][1]], separator)[0].cells

    width = len(cells(-1)) if filled else 0
    last = [cells(index) for index in range(-max(1, min(PROBED_LINES, width - 2, len(filled))), 0) if filled]
    skipped = next((count for count in (2, 1) if _are_ids([row[count - 1 : count] for row in last])), 0)
    size = width - skipped
    # One line more than the square can be a header, but a second of its width cannot.
    if not 1 < size <= len(filled) or (len(filled) > size + 1 and len(cells(-size - 2)) == width):
        raise InputError(
            f"{path} is not a square matrix, nor a table with the columns ID1, ID2 and KINSHIP. "
            f"It has {len(filled):,} lines, and the last has {max(size, 0):,} values."
        )
    matrix, ids = np.empty((size, size)), []
    for row in range(size):
        own = cells(row - size)
        numbers = pl.Series(own[skipped:], dtype=pl.String).str.replace_many([",", "−"], [".", "-"])
        values = numbers.cast(pl.Float64, strict=False)
        if len(own) != width or values.has_nulls():
            raise InputError(f"{path}: line {filled[row - size][0]} is not a row of {size:,} numbers.")
        matrix[row] = values.to_numpy()
        ids.append(own[:skipped])
    header = cells(-size - 1)[-size:] if len(filled) > size else []
    if skipped:
        named = pl.DataFrame(ids, ["FID", "IID"][-skipped:], orient="row")
        is_reordered = sorted(header) == sorted(named["IID"]) and named["IID"].is_unique().all()
        return matrix[:, np.argsort(header)[np.argsort(named["IID"].arg_sort())]] if is_reordered else matrix, named
    if (beside := Path(f"{path}.id")).is_file() and len(named := read_ids(beside)) == size:
        return matrix, named
    return matrix, pl.DataFrame({"IID": header}) if len(header) == size else None


def _are_ids(cells: list[list[str]]) -> bool:
    """A column of kinships holds fractions, or else repeats itself."""
    values = [cell for row in cells for cell in row]
    return 0 < len(set(values) - {"0"}) == len(cells) and not any(map(FRACTION.fullmatch, values))
