"""Users' tables about samples. The samples' own IDs show how a table is laid out."""

import csv
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from openadmix.errors import InputError, reading

SEPARATORS = ("\t", ";", ",", " ")
ID_HEADER = re.compile(r"#?\s*(i?id|ind(iv(idual)?)?s?|samples?|names?|subjects?)[ _.]?(id|name)?", re.IGNORECASE)
PROBED_ROWS = 20_000


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_lines(path: Path) -> list[str]:
    try:
        with reading():
            text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV or tab-separated text, in UTF-8.") from None
    return text.removesuffix("\n").split("\n")


def split_rows(lines: Iterable[str], separator: str) -> list[Row]:
    """The lines that hold anything, without empty cells at their ends. A space stands for any run of blanks."""
    rows = []
    for number, line in enumerate(lines, 1):
        if '"' in line and len(line) < csv.field_size_limit():
            line = line.replace("\t", " ").strip() if separator == " " else line
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            cells = line.split(None if separator == " " else separator)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(number, cells))
    return rows


class SampleTable(NamedTuple):
    columns: dict[str, pl.Series]
    """Text for each sample, null where the table has nothing. Without a header, columns are numbered."""
    listed: pl.Series
    """Whether the table has a row for the sample."""


def read_sample_table(
    name: str | os.PathLike[str], samples: pl.DataFrame | int, *, ids_only: bool = False, fid_is_a_value: bool = True
) -> SampleTable:
    """Joins a table to the samples, on IID or, where IIDs repeat, on FID and IID.

    A file of one column has a value for each sample in order, unless it is known to hold `ids_only`.
    A lone column of FIDs is taken as the values if `fid_is_a_value`, since it often holds populations.
    """
    path = Path(name)
    ids, count = (set(), samples) if isinstance(samples, int) else (set(samples["IID"]), len(samples))
    lines = read_lines(path)
    if not ids_only and (values := _in_order(path, lines, ids, count)) is not None:
        return SampleTable({"1": pl.Series(values, dtype=pl.String)}, pl.Series([True] * count))
    if isinstance(samples, int):
        raise InputError(f"{path} is a table of sample IDs, but nothing names the samples to join it to. Use --fam.")
    separator = max(SEPARATORS, key=lambda s: max(_matches(split_rows(lines[:PROBED_ROWS], s), ids), default=0))
    if not any(_matches(split_rows(lines[:PROBED_ROWS], separator), ids)):
        separator = max(SEPARATORS, key=lambda s: max(_matches(split_rows(lines, s), ids), default=0))
    if broken := next((n for n, line in enumerate(lines, 1) if line.count('"') % 2 and f'{separator}"' in line), None):
        raise InputError(f"{path}: line {broken} opens a quote and does not close it. A value cannot span lines.")
    rows = split_rows(lines, separator)
    iid, header = _find_ids(path, rows, ids)
    body = [row for row in rows if row is not header and len(row.cells) > iid and row.cells[iid] in ids]
    width = _check_widths(path, body, header, separator)
    names = _column_names(header, width)
    # polars would take some names, such as *, for patterns, so columns go by number until the end.
    cells = [row.cells + [""] * (width - len(row.cells)) for row in body]
    table = pl.DataFrame(cells, [str(column) for column in range(width)], orient="row")
    # PLINK's convention where there is no header: the column before the IIDs holds the FIDs.
    fid = next((c for c in range(width) if names[c].upper() == "FID"), None) if header else 0 if iid == 1 else None
    wanted = (
        []
        if ids_only
        else [c for c in range(width) if c not in (iid, fid)]
        or [c for c in range(width) if c == fid and fid_is_a_value]
    )
    key = {"IID": str(iid)}
    if samples["IID"].filter(samples["IID"].is_in(table[str(iid)].implode())).is_duplicated().any():
        if fid is None:
            raise InputError(f"Some samples share an IID, so {path} needs a column of FIDs before its IIDs.")
        key["FID"] = str(fid)
    keyed = table.select(*(pl.col(str(column)).replace("", None) for column in wanted), **key).unique()
    if len(twice := keyed.filter(keyed.select(*key).is_duplicated())):
        numbers = [row.line for row in body if row.cells[iid] == twice["IID"][0]]
        raise InputError(
            f"{path}: lines {numbers[0]} and {numbers[-1]} differ about sample {twice['IID'][0]}. Keep one."
        )
    joined = samples.select(*key).join(keyed.with_columns(listed=True), on=list(key), how="left", maintain_order="left")
    return SampleTable({names[c]: joined[str(c)] for c in wanted}, joined["listed"].fill_null(False))


def column_named(name: object, columns: Collection[str], wanted: str) -> str:
    """The heading, whatever its letter case."""
    if (found := next((heading for heading in columns if heading.lower() == wanted.strip().lower()), None)) is None:
        raise InputError(f"{name} has no column {wanted!r}. Beside the IDs it has: {', '.join(columns)}.")
    return wanted if wanted in columns else found


def _in_order(path: Path, lines: list[str], ids: set[str], n_samples: int) -> list[str | None] | None:
    """The values of a file with one on each line, or None if it is a table. A blank line may stand for no value."""
    values = [line.strip(" \t,;").strip('"') for line in lines]
    filled = [value for value in values if value]
    if any(re.search("[\t,;]", value) for value in filled):
        return None
    # A label may hold a space, but then it repeats, and is no sample's ID.
    spaced = [value for value in filled if " " in value]
    if spaced and (len(set(spaced)) == len(filled) or not ids.isdisjoint(" ".join(spaced).replace('"', "").split())):
        return None
    if len(filled) > 1 and len(set(filled) & ids) > max(0.5 * n_samples, 0.9 * len(filled)):
        raise InputError(f"{path} holds only sample IDs. It needs a column of values beside them.")
    if len(values) >= n_samples and not any(values[n_samples:]):
        return [value or None for value in values[:n_samples]]
    if len(filled) == n_samples:
        return list(filled)
    raise InputError(
        f"{path} has no sample IDs, so it needs exactly one line for each of the {n_samples:,} samples, and no header. "
        f"It has {len(values):,}."
    )


def _matches(rows: list[Row], ids: set[str]) -> list[int]:
    """How many different samples each column names."""
    found = Counter(column for column, _ in {pair for row in rows for pair in enumerate(row.cells) if pair[1] in ids})
    return [found[column] for column in range(max(found, default=-1) + 1)]


def _find_ids(path: Path, rows: list[Row], ids: set[str]) -> tuple[int, Row | None]:
    """The column of IIDs, and the header if there is one. Rows above it are titles."""
    matches = _matches(rows, ids)
    if not matches:
        lowered = {sample.lower() for sample in ids}
        hint = (
            " They differ in letter case."
            if lowered & {*re.split(r'[\s,;"]+', " ".join(cell for row in rows for cell in row.cells).lower())}
            else ""
        )
        raise InputError(f"{path} names none of the samples, whose IDs are like {min(ids)!r}.{hint}")
    above = rows[: next(index for index, row in enumerate(rows) if not ids.isdisjoint(row.cells))]
    for row in reversed(above):
        named = [column for column, cell in enumerate(row.cells) if cell.lstrip("#").upper() == "IID"]
        if named and named[0] < len(matches) and matches[named[0]]:
            return named[0], row
    best = [column for column, count in enumerate(matches) if count == max(matches)]
    if len(best) > 1 and any(
        len({*(row.cells[c] for c in best if c < len(row.cells))}) > 1 for row in rows[len(above) :]
    ):
        raise InputError(f"{path}: columns {best[0] + 1} and {best[1] + 1} could both be the IDs. Head one with IID.")
    iid, width = best[-1], len(rows[len(above)].cells)
    wide = [row for row in above if len(row.cells) >= width]
    if header := next((row for row in wide if len(row.cells) > iid and ID_HEADER.fullmatch(row.cells[iid])), None):
        return iid, header
    # Otherwise the top row is a header, and not a sample that we lack, if it has nothing in common with the rest.
    below = {cell for row in rows[len(above) :] for cell in row.cells}
    is_header = wide and not any(cell in below or re.fullmatch(r"[-+.\deE]+", cell) for cell in wide[0].cells)
    return iid, wide[0] if is_header else None


def _check_widths(path: Path, body: list[Row], header: Row | None, separator: str) -> int:
    widths = Counter(len(row.cells) for row in body)
    if not body:
        raise InputError(f"{path} names none of the samples below its header.")
    width = len(header.cells) if header else widths.most_common(1)[0][0] if separator == " " else max(widths)
    if odd := next((row for row in body if len(row.cells) > width), None):
        raise InputError(
            f"{path}: line {odd.line} has {len(odd.cells)} fields, not {width}. "
            "Put quotes round a value that holds the separator, or separate the columns with tabs."
        )
    return width


def _column_names(header: Row | None, width: int) -> list[str]:
    given = [cell.lstrip("#") for cell in header.cells] if header else [""] * width
    return [
        name if name and not name.isdigit() and given.count(name) == 1 else str(n) for n, name in enumerate(given, 1)
    ]
