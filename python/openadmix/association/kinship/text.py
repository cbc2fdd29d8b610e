"""Kinships as a square matrix of text."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from openadmix.arrays import Doubles
from openadmix.errors import InputError
from openadmix.io.formats.columns import first_width, read_columns
from openadmix.io.text import separators, split_rows

PROBED_LINES = 20
FRACTION = re.compile(r"[-+−]?(\d*[.,]\d+([eE][-+]?\d+)?|\d[eE]-\d+)")


def read_ids(path: Path) -> pl.DataFrame:
    """The samples of a matrix, as GCTA and PLINK list them beside it."""
    text = path.read_bytes()
    ids = read_columns(path, ("FID", "IID") if first_width(text) > 1 else ("IID",), text)
    return ids[1:] if ids[0, 0] in ("#FID", "#IID") else ids


def read_square(path: Path, lines: list[str]) -> tuple[Doubles, pl.DataFrame | None]:
    """With the IDs, if it has them. Above the square may be titles and a header, and before it FIDs and IIDs."""
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip(" \t,;")]
    separator = separators([line for _, line in filled[-PROBED_LINES:]])[0]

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
