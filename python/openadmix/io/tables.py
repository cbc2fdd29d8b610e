"""Users' tables about samples: labels, lists, phenotypes and covariates."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence, Set
from pathlib import Path
from typing import NamedTuple

import polars as pl

from openadmix import runtime
from openadmix.errors import InputError
from openadmix.io.headers import Table, split_header
from openadmix.io.id_columns import Column, Key, columns_of, find_key
from openadmix.io.ids import match_samples, spellings
from openadmix.io.text import (
    BLANKS,
    NUMBER,
    PROBED_LINES,
    Row,
    is_missing,
    read_lines,
    refuse_open_quotes,
    separators,
    split_rows,
)

IdColumn = str | Sequence[str]
"""The column of IIDs, or those of FIDs and IIDs, each by its heading or its number from 1."""

# What heads a lone column of values: by hand, or from R, pandas and polars.
VALUE_HEADING = re.compile(r"#?((super|sub)?[ _]?pop(ulation)?|label|group|cluster|ancestry|region)s?|x|v1|column_0")


class SampleTable(NamedTuple):
    columns: dict[str, pl.Series]
    """Text for each sample, null where the table has nothing. Without a header, columns are numbered."""
    listed: pl.Series
    """Whether the table has a row for the sample."""


def read_sample_table(
    name: str | os.PathLike[str],
    samples: pl.DataFrame | int,
    *,
    id_column: IdColumn = (),
    ids_only: bool = False,
    fid_is_a_value: bool = True,
) -> SampleTable:
    """Joins a table to the samples, and says how many rows matched.

    A file without IDs has a line for each sample in order, unless it is known to hold `ids_only`.
    A lone column of FIDs is taken as the values if `fid_is_a_value`, since it often holds populations.
    """
    path, wanted = Path(name), id_column.split(",") if isinstance(id_column, str) else list(map(str, id_column))
    lines, count = read_lines(path), samples if isinstance(samples, int) else len(samples)
    if not any(line.strip(" \t,;") for line in lines):
        if not ids_only:
            raise InputError(f"{path} is empty.")
        return SampleTable({}, pl.Series([False] * count))
    ids = set() if isinstance(samples, int) else set(samples["IID"])
    if not ids_only and (values := _in_order(path, lines, ids, count)) is not None:
        runtime.note(f"{path} has no IDs, so its {count:,} lines are taken in the order of the samples.")
        columns = {str(number): pl.Series(column, dtype=pl.String) for number, column in enumerate(values, 1)}
        return SampleTable(columns, pl.Series([True] * count))
    if isinstance(samples, int):
        raise InputError(f"{path} is a table of sample IDs, but nothing names the samples to join it to. Use --fam.")
    table, separator, found = _split(path, lines, samples, ids)
    if ids_only and table.headings and not table.body:
        return SampleTable({}, pl.Series([False] * count))
    if table.has_row_names and found[0].names_by_text and found[1].is_headed_as_id and not found[1].named:
        _refuse_width(path, table.body[0], len(found) - 1)
    key = find_key(path, found, samples, wanted)
    width = _check_widths(path, table, found[key.iid], ids_only, separator)
    kept = [] if ids_only else _value_columns(path, found[:width], key, fid_is_a_value)
    return _joined(path, table, key, kept, samples, _column_names(table.headings or [""] * width))


def column_named(name: object, columns: Collection[str], wanted: str) -> str:
    """The heading, whatever its letter case."""
    if (found := next((heading for heading in columns if heading.lower() == wanted.strip().lower()), None)) is None:
        raise InputError(f"{name} has no column {wanted!r}. Beside the IDs it has the columns: {', '.join(columns)}.")
    return wanted if wanted in columns else found


def _split(path: Path, lines: list[str], samples: pl.DataFrame, ids: set[str]) -> tuple[Table, str, list[Column]]:
    """By the likeliest separator, unless that leaves no column that could be the samples' IDs."""
    readings = []
    for other_spellings in (False, True):
        names = ids | spellings(samples) if other_spellings else ids
        # A tab leaves whole the lines of a list whose IDs hold spaces.
        for separator in dict.fromkeys([*separators(lines), "\t"]):
            table = split_header(split_rows(lines, separator), names, separator)
            readings.append((table, separator, columns := columns_of(table, names)))
            if any(c.named and (c.could_be_ids or c.names_by_text or c.is_headed_as_id) for c in columns):
                refuse_open_quotes(path, lines, separator)
                return readings.pop()
            del readings[1:]
    return readings[0]


def _in_order(path: Path, lines: list[str], ids: Set[str], n_samples: int) -> list[list[str | None]] | None:
    """The columns of a file without IDs, or None if it is a table to join. A blank line may stand for no value."""
    values = [line.strip(" \t,;").strip('"') for line in lines]
    filled = [value for value in values if value]
    if not any(re.search("[ \t,;]", value) for value in filled):
        if len(filled) > 1 and len(set(filled) & ids) > max(0.5 * n_samples, 0.9 * len(filled)):
            raise InputError(f"{path} holds only sample IDs. It needs a column of values beside them.")
        return [_one_value_a_line(path, values, n_samples)]
    separator = separators(lines)[0]
    if 2 * sum(_is_numbers(row) for row in split_rows(lines[:PROBED_LINES], separator)) > min(
        len(filled), PROBED_LINES
    ):
        return _block_of_numbers(path, split_rows(lines, separator), ids, n_samples, separator)
    # A label may hold a space, but then it repeats, and is no sample's ID.
    spaced = {value for value in filled if " " in value}
    if any(re.search("[\t,;]", value) for value in filled) or len(spaced) >= len(filled) - 1:
        return None
    return [_one_value_a_line(path, values, n_samples)] if ids.isdisjoint(_words(spaced)) else None


def _is_numbers(row: Row) -> bool:
    return all(NUMBER.fullmatch(cell) or is_missing(cell) for cell in row.cells)


def _block_of_numbers(
    path: Path, rows: list[Row], ids: Set[str], n_samples: int, separator: str
) -> list[list[str | None]] | None:
    """GEMMA's phenotypes and covariates. Numbers that could be IDs, even of other samples, are never taken so."""
    columns = columns_of(Table([], [row for row in rows if _is_numbers(row)]), ids)
    if any(column.could_be_ids or 2 * len(column.named) > n_samples for column in columns[:2]):
        return None
    if not _is_numbers(rows[0]) or len(rows) != n_samples:
        # A header can name a column of IDs further to the right.
        return None
    if separator == "," and not any("." in cell for row in rows for cell in row.cells):
        raise InputError(f"{path}: its commas could mark decimals or columns. Use decimal points, and tabs.")
    if odd := next((row for row in rows if row.fields < len(columns) or not _is_numbers(row)), None):
        raise InputError(f"{path} has no IDs, and line {odd.line} is not {len(columns)} numbers. Write NA for a gap.")
    return [[row.cells[c.number] if c.number < len(row.cells) else None for row in rows] for c in columns]


def _words(values: Set[str]) -> list[str]:
    return " ".join(values).replace('"', "").split()


def _one_value_a_line(path: Path, values: list[str], n_samples: int) -> list[str | None]:
    filled = [value for value in values if value]
    fits_with_blanks = len(values) >= n_samples and not any(values[n_samples:])
    rule = (
        f"{path} has no sample IDs, so it needs exactly one line for each of the {n_samples:,} samples, and no header."
    )
    if not fits_with_blanks and len(filled) != n_samples:
        raise InputError(f"{rule} It has {len(values):,}.")
    # A header and a blank line cancel out in the count, and would give samples the values of their neighbours.
    first = filled[0] if filled else ""
    is_lone_word = filled.count(first) == 1 and not (NUMBER.fullmatch(first) or is_missing(first))
    if is_lone_word and (len(values) > n_samples or VALUE_HEADING.fullmatch(first.lower())):
        raise InputError(f"{rule} Its first line, {first!r}, may be one. Remove it, or else the spare blank lines.")
    return [value or None for value in values[:n_samples]] if fits_with_blanks else list(filled)


def _check_widths(path: Path, table: Table, iids: Column, ids_only: bool, separator: str) -> int:
    """A line with a field too few or too many has its values under the wrong headings."""
    rows = [row for row in table.body if not iids.ids.isdisjoint(row.cells[: iids.number + 1])]
    valued = [row for row in rows if len(row.cells) > iids.number + 1] or rows
    usual = Counter(row.fields for row in valued).most_common(1)[0][0] if valued else iids.number + 1
    width = len(table.headings) or min(usual, max((len(row.cells) for row in valued), default=usual))
    for row in rows:
        has_values = len(row.cells) > iids.number + 1 and not (ids_only and (iids.number == 0 or separator != BLANKS))
        if (len(row.cells) > width or row.fields < width) and (has_values or len(row.cells) <= iids.number):
            _refuse_width(path, row, width)
    return max(width, iids.number + 1)


def _refuse_width(path: Path, row: Row, width: int) -> None:
    raise InputError(
        f"{path}: line {row.line} has {row.fields} fields, not {width}. Write NA for a missing value, and put quotes "
        "round a value that holds the separator, or separate the columns with tabs."
    )


def _value_columns(path: Path, columns: list[Column], key: Key, fid_is_a_value: bool) -> list[int]:
    """Those that say something about the samples, and do not just name or number them."""
    iids, others = columns[key.iid], [column for column in columns if column.number not in (key.iid, key.fid)]
    is_bare = iids.heading is None
    families = [c for c in columns if c.number == key.fid or str(c.heading).upper() == "FID"]
    if is_bare and key.iid == 1 and key.fid is None:
        families = columns[:1]
    elif is_bare and key.fid == 1:
        others = others[1:]
    others = [c for c in others if c not in families and not c.is_index and (c.heading or any(c.cells))]
    others = [c for c in others if c.cells[:1] != iids.cells[:1] or c.cells != iids.cells]
    if (values := [c for c in others if not (c.is_headed_as_id and c.could_be_ids)]) and len(values) < len(others):
        runtime.note(f"{path}: left out {', '.join(str(c) for c in others if c not in values)}, as more IDs.")
    return [column.number for column in values or others or families[: int(fid_is_a_value)]]


def _joined(
    path: Path, table: Table, key: Key, kept: list[int], samples: pl.DataFrame, names: list[str]
) -> SampleTable:
    body = [row for row in table.body if len(row.cells) > key.iid and row.cells[key.iid]]

    def column(number: int) -> pl.Series:
        return pl.Series([row.cells[number] if number < len(row.cells) else "" for row in body], dtype=pl.String)

    # polars would take some names, such as *, for patterns, so columns go by number until the end.
    cells = {str(number): column(number).replace("", None) for number in kept} | {"IID": column(key.iid)}
    frame = pl.DataFrame(cells if key.fid is None else cells | {"FID": column(key.fid)})
    frame = frame.with_columns(line=pl.Series([row.line for row in body], dtype=pl.Int64))
    frame = frame.unique(frame.columns[:-1], keep="first", maintain_order=True)
    rows = match_samples(path, frame, samples, lines=frame["line"].to_list(), on_fid=key.on_fid, is_list=not kept)
    return SampleTable({names[number]: frame[str(number)].gather(rows) for number in kept}, rows.is_not_null())


def _column_names(headings: list[str]) -> list[str]:
    """A column whose heading is blank, repeated or like another's number goes by its own number."""
    counts = Counter(headings)
    return [
        name if name and counts[name] == 1 and not (name.isdecimal() and int(name) <= len(headings)) else str(number)
        for number, name in enumerate(headings, 1)
    ]
