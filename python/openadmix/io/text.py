"""Users' tables as rows of text: the one place that knows their separators and their words for a missing value."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from openadmix.errors import InputError, reading
from openadmix.forks import refuse_forks

BLANKS = " "
"""As a separator, any run of spaces and tabs."""
PROBED_LINES = 500
# Nothing but punctuation, or what R, pandas, Excel, SQL and PLINK write.
MISSING = r"(?i)^([-.?*_–—]*|<?na>?|#?n/a|nan|null|-9([.,]0*)?)$"
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Without the empty ones at the end."""
    fields: int
    """How many there were with those."""


def decode(path: Path, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text, at line {line}. Save it as plain text or CSV, in UTF-8.") from None


def read_lines(path: Path) -> list[str]:
    """Read each file once only, since it may be a pipe."""
    refuse_forks()
    with reading():
        text = decode(path, path.read_bytes())
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")


def separators(lines: Sequence[str]) -> list[str]:
    """Those that the lines' structure allows, the likeliest first: any that most lines hold, and then blanks."""
    probed = lines if len(lines) <= 2 * PROBED_LINES else [*lines[:PROBED_LINES], *lines[-PROBED_LINES:]]
    bare = (re.sub('"[^"]*"', "x", line).strip(" ") for line in probed if line.strip(" \t;,"))
    divided = [line for line in bare if re.search("[ \t;,]", line)]
    found = [
        separator
        for separator in "\t;,"
        if 2 * sum(separator in line for line in divided) > len(divided)
        and any(separator in line.strip() for line in divided)
    ]
    if found == [","] and 2 * sum(map(_has_decimal_commas, divided)) > len(divided):
        return [BLANKS, ","]
    return [*found, BLANKS]


def _has_decimal_commas(line: str) -> bool:
    words = line.split()
    return len(words) > 1 and all(
        NUMBER.fullmatch(word) and word[-1] != "," != word[0] for word in words if "," in word
    )


def split_rows(lines: Iterable[str], separator: str) -> list[Row]:
    """The lines that hold anything."""
    rows = []
    for number, line in enumerate(lines, 1):
        if '"' in line and len(line) < csv.field_size_limit():
            line = line.replace("\t", " ").strip() if separator == BLANKS else line
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            cells = line.split(None if separator == BLANKS else separator)
        cells, fields = [cell.strip() for cell in cells], len(cells)
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(number, cells, fields))
    return rows


def refuse_open_quotes(path: Path, lines: Iterable[str], separator: str) -> None:
    for number, line in enumerate(lines, 1):
        if line.count('"') % 2 and f'{separator}"' in separator + line:
            raise InputError(f"{path}: line {number} opens a quote and does not close it. A value cannot span lines.")


def is_missing(cell: str) -> bool:
    return re.match(MISSING, cell) is not None


def without_missing(text: pl.Series) -> pl.Series:
    """Null wherever the text stands for no value."""
    return pl.select(pl.when(~text.str.contains(MISSING)).then(text)).to_series().alias(text.name)
