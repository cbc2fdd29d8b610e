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
from openadmix.errors import InputError
from openadmix.io.formats.columns import read_columns
from openadmix.io.ids import match_all_samples
from openadmix.io.name_lists import read_names
from openadmix.io.results import read_result
from openadmix.io.structure_output import read_structure_output
from openadmix.io.text import Row, read_lines, separators, split_rows

# Two decimals for each of many populations can be this far off.
SUM_TOLERANCE = 0.05
# IDs and remarks, on either side.
OTHER_COLUMNS = 3
PROBED_ROWS = 1000


class Proportions(NamedTuple):
    q: Doubles
    samples: pl.DataFrame | None
    """FID and IID, if the file names them."""


def read_q(name: str | os.PathLike[str]) -> Proportions:
    """Reads ancestry proportions as any program writes them.

    Parameters
    ----------
    name : str or path
        A table with a row for each sample, with or without a header and IDs, or with a row for each population. Or
        the results file of STRUCTURE, or the output of CLUMPP.

    Returns
    -------
    q : array
        Samples × K.
    samples : DataFrame or None
        FID and IID, if the file names them, and STRUCTURE's `population`.

    Examples
    --------
    >>> oa.fit("cohort.bed", 3).save("study")
    >>> oa.read_q("study.3.Q").q.shape
    (120, 3)
    """
    path = Path(name)
    lines = read_lines(path)
    if structure := read_structure_output(path, lines):
        return Proportions(*structure)
    separator = separators(lines)[0]
    rows = split_rows(lines[:PROBED_ROWS], separator)
    if not rows:
        raise InputError(f"{path} is empty.")
    top = next(index for index, row in enumerate(rows) if row is rows[-1] or _is_data(row))
    line_numbers, text = _cells(path, pl.Series(lines), rows[top].line, separator)
    del lines
    width = text.width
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
    wrong = line_numbers[int(np.argmax(~(np.abs(q.sum(axis=1) - 1) <= SUM_TOLERANCE) | (q < 0).any(axis=1)))]
    raise InputError(f"{path}: line {wrong} is not a sample's proportions, which add up to 1.")


def _cells(path: Path, lines: pl.Series, first_line: int, separator: str) -> tuple[pl.Series, pl.DataFrame]:
    """The numbers of the lines that hold anything, from `first_line` on, and their cells as text."""
    tidy = lines.str.strip_chars_end(f"{separator} \t\r")
    if separator == " " and tidy.str.contains(r"^ |  |\t").any():
        tidy = tidy.str.strip_chars().str.replace_all(r"\s+", " ")
    body = tidy.to_frame("text").with_row_index("line", 1)[first_line - 1 :].filter(pl.col("text") != "")
    fields = body["text"].str.replace_all('"[^"]*"', "").str.count_matches(separator, literal=True) + 1
    if len(ragged := (fields != fields[-1]).arg_true()):
        line, count = body["line"][ragged[0]], fields[ragged[0]]
        raise InputError(f"{path}: line {line} has {count} fields, but the last line has {fields[-1]}.")
    if len(unclosed := body.filter(pl.col("text").str.count_matches('"', literal=True) % 2 == 1)):
        raise InputError(f"{path}: line {unclosed['line'][0]} opens a quote and does not close it.")
    try:
        data = body["text"].str.join("\n").item().encode()
        cells = pl.read_csv(data, has_header=False, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        raise InputError(f"{path} has quotes inside a value. Quote a whole value, or none of it.") from None
    return body["line"], cells.select(pl.all().str.strip_chars(' \t"').fill_null(""))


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
    ids = [_samples_of(Path(name), file, fam) for name, file in zip(names, files, strict=True)]
    samples = next((table for table in ids if table is not None), None)
    matrices = []
    for name, file, table in zip(names, files, ids, strict=True):
        if table is None or samples is None or table.equals(samples):
            matrices.append(file.q)
        elif table["IID"].sort().equals(samples["IID"].sort()):
            is_in_order = table["IID"].equals(samples["IID"]) and table["IID"].is_unique().all()
            matrices.append(file.q if is_in_order else file.q[match_all_samples(name, table, samples)])
        else:
            raise InputError(f"{name} is not for the same samples as the other files.")
    return matrices, samples


def _samples_of(path: Path, file: Proportions, fam: str | None) -> pl.DataFrame | None:
    if file.samples is None:
        return _ids_beside(path, len(file.q), fam)
    # CLUMPP only numbers its rows.
    is_numbered = file.samples["IID"].to_list() == [str(number + 1) for number in range(len(file.q))]
    named = _ids_beside(path, len(file.q), fam) if fam and is_numbered else None
    return file.samples if named is None else file.samples.with_columns(named)


def _ids_beside(path: Path, n_samples: int, fam: str | None) -> pl.DataFrame | None:
    if not fam and (table := path.with_suffix(".ancestry.tsv")).is_file():
        ids = read_result(table, ("FID", "IID"), only=True)
    elif (beside := Path(fam) if fam else path.with_suffix("").with_suffix(".fam")).is_file() or fam:
        lines = read_lines(beside)
        if any(len(line.split()) > 1 for line in lines):
            ids = read_columns(beside, ("FID", "IID"), "\n".join(lines).encode())
        else:
            ids = pl.DataFrame(dict.fromkeys(("FID", "IID"), read_names(beside, lines)))
    else:
        return None
    if fam and len(ids) != n_samples:
        raise InputError(f"{fam} does not list the {n_samples:,} samples of {path}.")
    return ids if len(ids) == n_samples else None
