"""Which columns of a table hold the sample IDs.

The header decides, and then the structure: IDs do not repeat and have no decimals. A column that names no sample is
ruled out, but one never wins by naming more than another. Where two are left, the table is refused.
"""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, NoReturn

import polars as pl

from openadmix import runtime
from openadmix.errors import InputError
from openadmix.io.headers import ID_HEADING, Table
from openadmix.io.ids import as_whole_number, no_match
from openadmix.io.text import NUMBER, PROBED_LINES

# What R, pandas and polars call their row numbers, also after reading them back.
INDEX_HEADING = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1|index|level_0|row[ _.]?(nr|id|names?|index)?", re.IGNORECASE)
# These are also names of real variables.
WEAK_INDEX_HEADING = re.compile(r"X(\.\d+)?|V1")
# A table may repeat a few samples by mistake, and is then refused for that.
DISTINCT_SHARE = 0.9


class Key(NamedTuple):
    iid: int
    fid: int | None = None
    on_fid: bool = False
    """Whether the user asked for a join on both."""


@dataclass(eq=False)
class Column:
    number: int
    heading: str | None
    rows: Sequence[Sequence[str]]
    ids: Set[str]

    def __str__(self) -> str:
        return repr(self.heading) if self.heading else str(self.number + 1)

    @cached_property
    def cells(self) -> list[str]:
        cells = (row[self.number] if self.number < len(row) else "" for row in self.rows)
        return [cell if cell in self.ids or cell.isalnum() else as_whole_number(cell) for cell in cells]

    @cached_property
    def named(self) -> set[str]:
        return set(self.cells) & self.ids

    @property
    def names_by_text(self) -> bool:
        """An age or a row number can equal an ID by chance, but a word cannot."""
        return not all(map(NUMBER.fullmatch, self.named))

    @cached_property
    def could_be_ids(self) -> bool:
        values = set(self.cells) - {""}
        fractions = sum(not cell.isdigit() and bool(NUMBER.fullmatch(cell)) for cell in values - self.named)
        return len(values) - fractions >= DISTINCT_SHARE * len(self.cells)

    @cached_property
    def is_row_numbers(self) -> bool:
        """In any order, since a sorted table keeps them."""
        return any(set(self.cells) == set(map(str, range(start, start + len(self.cells)))) for start in (0, 1))

    @property
    def is_index(self) -> bool:
        if self.heading is None:
            return False
        if WEAK_INDEX_HEADING.fullmatch(self.heading):
            return self.number < 2 and self.is_row_numbers
        if not INDEX_HEADING.fullmatch(self.heading):
            return False
        is_numbers = self.could_be_ids and all(map(str.isdigit, self.cells[:PROBED_LINES]))
        return (self.number == 0 and not self.heading) or (
            is_numbers and (self.number < 3 or self.is_row_numbers or not self.heading)
        )

    @property
    def is_headed_as_id(self) -> bool:
        return bool(self.heading and ID_HEADING.fullmatch(self.heading))


def columns_of(table: Table, ids: Set[str]) -> list[Column]:
    rows = list(dict.fromkeys(tuple(row.cells) for row in table.body))
    width = len(table.headings) or max(map(len, rows), default=0)
    # A title or a remark says nothing about the columns.
    rows = [row for row in rows if len(row) > 1 or row[0] in ids or width == 1]
    return [Column(number, table.headings[number] if table.headings else None, rows, ids) for number in range(width)]


def find_key(name: object, columns: list[Column], samples: pl.DataFrame, wanted: Sequence[str]) -> Key:
    """`wanted` is the user's choice, by heading or number: the IIDs, or the FIDs and the IIDs."""
    fid, iid = _headed(columns, "FID"), _headed(columns, "IID")
    if len(wanted) > 2:
        raise InputError("--id-column takes the column of IIDs, or two columns: the FIDs and then the IIDs.")
    # One command can read several tables, and the choice is for those that have such a column.
    chosen = [
        int(word) - 1 if found is None else found
        for word in wanted
        if (found := _headed(columns, word)) is not None
        or (iid is None and word.isdecimal() and 0 < int(word) <= len(columns))
    ]
    if chosen:
        return Key(chosen[-1], chosen[0], on_fid=True) if len(chosen) == 2 else Key(chosen[0])
    if wanted:
        runtime.note(f"{name} has no column {' or '.join(wanted)}, so its IDs are looked for in the others.")
    if iid is not None:
        return Key(iid, fid)
    is_bare = bool(columns) and columns[0].heading is None
    if len(columns) > 1 and _are_fid_and_iid(columns[0], columns[1], samples):
        return Key(1, 0) if is_bare or not columns[0].is_index else Key(1)
    iid = _only_candidate(name, [column for column in columns if column.number != fid] or columns, samples).number
    # PLINK's convention: without a header, the FIDs come before the IIDs.
    return Key(iid, iid - 1 if is_bare and (iid == 1 or (iid == 2 and columns[0].is_row_numbers)) else fid)


def _headed(columns: list[Column], heading: str) -> int | None:
    return next((c.number for c in columns if c.heading and c.heading.lower() == heading.strip().lower()), None)


def _are_fid_and_iid(first: Column, second: Column, samples: pl.DataFrame) -> bool:
    if "FID" not in samples.columns or not second.named or first.is_headed_as_id or first.is_index:
        return False
    known = set(samples.select("FID", "IID").rows())
    pairs = [pair for pair in zip(first.cells, second.cells, strict=True) if pair[1] in second.named]
    return 2 * sum(pair in known for pair in pairs) > len(pairs)


def _only_candidate(name: object, columns: list[Column], samples: pl.DataFrame) -> Column:
    naming = [column for column in columns if column.named]
    if not naming:
        raise InputError(
            no_match(name, pl.Series([c for column in columns for c in column.cells], dtype=pl.String), samples)
        )
    possible = [column for column in naming if column.could_be_ids]
    if headed := [column for column in naming if column.is_headed_as_id]:
        headed = [column for column in headed if column.could_be_ids] or headed
        # Databases head their own row numbers with "id".
        is_counter = all(str(column.heading).lower() == "id" and column.is_row_numbers for column in headed)
        rivals = [column for column in possible if not column.is_index and 2 * len(column.named) > len(column.cells)]
        return _one_of(name, headed + rivals * is_counter)
    if by_text := [column for column in possible or naming if column.names_by_text]:
        return _one_of(name, by_text)
    return _numeric_candidate(name, columns, possible, samples)


def _numeric_candidate(name: object, columns: list[Column], possible: list[Column], samples: pl.DataFrame) -> Column:
    """No heading says which, and the IDs are numbers, which any column of numbers can match by chance."""
    own = [column for column in columns if not column.is_index]
    if headed := [column for column in own if column.is_headed_as_id and column.could_be_ids]:
        raise InputError(
            no_match(f"The column {headed[0]} of {name}", pl.Series(headed[0].cells), samples)
            + " If another column holds the IDs, name it with --id-column."
        )
    rivals = [column for column in own if column.could_be_ids]
    indices = [column for column in possible if column.is_index]
    if found := [column for column in possible if not column.is_index]:
        column = _one_of(name, found + [index for index in indices if not index.is_row_numbers])
        if rivals[0].cells != column.cells:
            _refuse_both(name, rivals[0], column)
        is_doubtful = column.heading is not None and column is not columns[0]
        if not is_doubtful or 2 * len(column.named) > min(len(column.cells), len(samples)):
            return column
    elif indices:
        column = _one_of(name, indices)
        if others := [rival for rival in rivals if column.is_row_numbers or not NUMBER.fullmatch(rival.cells[0])]:
            _refuse_both(name, column, others[0])
        in_order = column.is_row_numbers and column.cells == sorted(column.cells, key=int)
        if not in_order or len(column.cells) != len(samples) or column.cells == samples["IID"].to_list():
            return column
    elif own and (column := own[0]).named and not rivals:
        return column
    else:
        column = next(column for column in columns if column.named)
    raise InputError(
        f"{name}: column {column} holds numbers that may be sample IDs, or may match them by chance. "
        "Name the column of IDs with --id-column, or head it with IID."
    )


def _one_of(name: object, candidates: list[Column]) -> Column:
    """Columns that say the same are one reading."""
    for other in candidates:
        if other.cells != candidates[0].cells:
            _refuse_both(name, candidates[0], other)
    return candidates[-1]


def _refuse_both(name: object, first: Column, second: Column) -> NoReturn:
    first, second = sorted((first, second), key=lambda column: column.number)
    raise InputError(
        f"{name}: columns {first} and {second} could both be the IDs. Name the right one with --id-column, "
        "or head it with IID."
    )
