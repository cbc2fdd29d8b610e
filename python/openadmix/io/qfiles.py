"""Ancestry proportions as any program writes them."""

import os
import re
from collections.abc import Sequence
from itertools import product, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from openadmix.arrays import Doubles
from openadmix.errors import InputError, reading
from openadmix.io.formats.columns import read_columns
from openadmix.io.tables import Row, read_lines, split_rows

# Two decimals for each of many populations can be this far off.
SUM_TOLERANCE = 0.05
# IDs and remarks, on either side.
OTHER_COLUMNS = 3


class Proportions(NamedTuple):
    q: Doubles
    samples: pl.DataFrame | None
    """FID and IID, if the file names them."""


def read_q(name: str | os.PathLike[str]) -> Proportions:
    """Reads a row for each sample, with or without a header and IDs, or a row for each population."""
    path = Path(name)
    lines = read_lines(path)
    last_line = next((line for line in reversed(lines) if line.strip(" \t,;")), "")
    separator = next(
        (s for s in "\t;" if s in last_line.strip()), "," if re.search(r",(?!\d+( |$))|^\S+$", last_line) else " "
    )
    rows = split_rows(lines, separator)
    if not rows:
        raise InputError(f"{path} is empty.")
    width = len(rows[-1].cells)
    top = next(index for index, row in enumerate(rows) if row is rows[-1] or _is_data(row))
    body = rows[top:]
    if ragged := next((row for row in body if len(row.cells) != width), None):
        raise InputError(f"{path}: line {ragged.line} has {len(ragged.cells)} fields, but the last line has {width}.")
    text = pl.DataFrame([row.cells for row in body], orient="row")
    numbers = text.select(pl.all().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)).to_numpy()
    spans = product(range(min(width, OTHER_COLUMNS + 1)), range(width, max(width - OTHER_COLUMNS - 1, 0), -1))
    # The widest span first, since a column of ones, such as an FID, adds up to 1 as well.
    for first, last in sorted(spans, key=lambda span: span[0] - span[1]):
        q = numbers[:, first:last]
        if _add_up(q) and (last - first > 1 or last == width):
            others = [*range(first), *range(last, width)]
            return Proportions(q, _samples(text, others, rows[top - 1].cells if top else []))
    if _add_up(numbers.T):
        return Proportions(numbers.T, None)
    q = numbers[:, int(np.isfinite(numbers[0]).argmax()) :]
    wrong = body[int(np.argmax(~(np.abs(q.sum(axis=1) - 1) <= SUM_TOLERANCE) | (q < 0).any(axis=1)))]
    raise InputError(f"{path}: line {wrong.line} is not a sample's proportions, which add up to 1.")


def _samples(text: pl.DataFrame, others: list[int], header: list[str]) -> pl.DataFrame | None:
    """From the columns that are not proportions: the one headed IID, or else the last in which no value repeats."""
    named = [column for column in others if len(header) == text.width and header[column].lstrip("#").upper() == "IID"]
    found = named or [column for column in others[:2] if text[:, column].is_unique().all()]
    if not found:
        return None
    return pl.DataFrame({"FID": text[:, found[-1] - (found[-1] - 1 in others)], "IID": text[:, found[-1]]})


def _add_up(q: Doubles) -> bool:
    return bool((q >= 0).all()) and np.allclose(q.sum(axis=1), 1, atol=SUM_TOLERANCE)


def _is_data(row: Row) -> bool:
    """As opposed to a title or a header, in which the only numbers count things."""
    numbers = [cell for cell in row.cells if re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell)]
    if not all(number.isdigit() for number in numbers):
        return True
    # One unadmixed sample, perhaps after numeric IDs.
    zeros_and_ones = "".join(takewhile({"0", "1"}.__contains__, reversed(row.cells)))
    return "1" in zeros_and_ones and (len(zeros_and_ones) > 1 or len(row.cells) == 1)


def read_together(names: Sequence[str], fam: str | None = None) -> tuple[list[Doubles], pl.DataFrame | None]:
    """Several files for the same samples, in one order, and the samples if anything names them.

    A bare X.K.Q takes its IDs from `fam`, or from the X.K.ancestry.tsv or X.fam beside it.
    """
    files = [read_q(name) for name in names]
    for name, file in zip(names, files, strict=True):
        if len(file.q) != len(files[0].q):
            raise InputError(f"{name} has {len(file.q):,} samples, but {names[0]} has {len(files[0].q):,}.")
    ids = [
        _ids_beside(Path(name), len(f.q), fam) if f.samples is None else f.samples
        for name, f in zip(names, files, strict=True)
    ]
    samples = next((table for table in ids if table is not None), None)
    matrices = []
    for name, file, table in zip(names, files, ids, strict=True):
        if table is None or samples is None or table["IID"].equals(samples["IID"]):
            matrices.append(file.q)
        elif table["IID"].is_unique().all() and table["IID"].sort().equals(samples["IID"].sort()):
            matrices.append(file.q[samples.join(table.with_row_index(), on="IID", maintain_order="left")["index"]])
        else:
            raise InputError(f"{name} is not for the same samples as the other files.")
    return matrices, samples


def _ids_beside(path: Path, n_samples: int, fam: str | None) -> pl.DataFrame | None:
    if (table := path.with_suffix(".ancestry.tsv")).is_file():
        ids = read_q(table).samples
    elif (beside := Path(fam) if fam else path.with_suffix("").with_suffix(".fam")).is_file() or fam:
        with reading():
            ids = read_columns(beside, ("FID", "IID"))
    else:
        return None
    if fam and (ids is None or len(ids) != n_samples):
        raise InputError(f"{fam} does not list the {n_samples:,} samples of {path}.")
    return ids if ids is not None and len(ids) == n_samples else None
