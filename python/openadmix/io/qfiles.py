"""Ancestry proportions as any program writes them."""

import os
import re
from collections.abc import Sequence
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


class Proportions(NamedTuple):
    q: Doubles
    samples: pl.DataFrame | None
    """FID and IID, if the file names them."""


def read_q(name: str | os.PathLike[str]) -> Proportions:
    """Reads a row for each sample, with or without a header and leading IDs, or a row for each population."""
    path = Path(name)
    lines = read_lines(path)
    last = next((line for line in reversed(lines) if line.strip(" \t,;")), "")
    separator = next((s for s in "\t;" if s in last.strip()), "," if re.search(r",(?!\d+( |$))|^\S+$", last) else " ")
    rows = split_rows(lines, separator)
    if not rows:
        raise InputError(f"{path} is empty.")
    width = len(rows[-1].cells)
    top = next(index for index, row in enumerate(rows) if row is rows[-1] or _is_data(row, rows[index + 1]))
    body = rows[top:]
    if ragged := next((row for row in body if len(row.cells) != width), None):
        raise InputError(f"{path}: line {ragged.line} has {len(ragged.cells)} fields, but the last line has {width}.")
    text = pl.DataFrame([row.cells for row in body], orient="row")
    numbers = text.select(pl.all().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)).to_numpy()
    for leading in range(min(width, 4)):
        q = numbers[:, leading:]
        if (q >= 0).all() and np.allclose(q.sum(axis=1), 1, atol=SUM_TOLERANCE):
            ids = text[:, : min(leading, 2)]
            return Proportions(q, pl.DataFrame({"FID": ids[:, 0], "IID": ids[:, -1]}) if leading else None)
    if (numbers >= 0).all() and np.allclose(numbers.sum(axis=0), 1, atol=SUM_TOLERANCE):
        return Proportions(numbers.T, None)
    q = numbers[:, int(np.isfinite(numbers[0]).argmax()) :]
    wrong = body[int(np.argmax(~(np.abs(q.sum(axis=1) - 1) <= SUM_TOLERANCE) | (q < 0).any(axis=1)))]
    raise InputError(f"{path}: line {wrong.line} is not a sample's proportions, which add up to 1.")


def _is_data(row: Row, below: Row) -> bool:
    """As opposed to a title or a header, which may number its columns."""
    numbers = [cell for cell in row.cells if re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell)]
    counts_columns = len(numbers) > 2 and numbers in ([str(n + first) for n in range(len(numbers))] for first in (0, 1))
    return (
        bool(numbers)
        and row.cells[-1] == numbers[-1]
        and len(row.cells) >= len(below.cells) - 1 > -1
        and not (
            counts_columns or numbers[-2:] == ["1", "2"] or (len(row.cells) < len(below.cells) and len(numbers) < 2)
        )
    )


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
