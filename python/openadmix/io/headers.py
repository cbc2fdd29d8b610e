"""Telling a table's titles, its header and its body apart."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from typing import NamedTuple

from openadmix.io.text import BLANKS, NUMBER, PROBED_LINES, Row, is_missing

ID_HEADING = re.compile(
    r"(f\.)?[ie]?id|(ind(iv(idual)?)?|sample|subject|participant|patient|person|name)s?[ _.-]?(ids?|names?)?",
    re.IGNORECASE,
)
TITLE_ROWS = 20


class Table(NamedTuple):
    headings: list[str]
    """Empty if there is no header."""
    body: list[Row]
    has_row_names: bool = False
    """R leaves the heading of its row names out, so that the header is one field short. It is then "" here."""


def split_header(rows: list[Row], ids: Set[str], separator: str) -> Table:
    """`ids` are what the samples can be called. A row that names one is no title."""
    if rows and rows[0].cells[0] == "#eigvals:":
        # smartpca heads its components with their eigenvalues, and ends each row with the population.
        headings = ["IID", *(f"PC{number}" for number in range(1, len(rows[0].cells)))]
        return Table(headings, [row._replace(cells=row.cells[: len(headings)]) for row in rows[1:]])
    if (top := _header_row(rows, ids, separator)) is None:
        return Table([], rows)
    headings, body = [heading_of(cell) for cell in rows[top].cells], rows[top + 1 :]
    named = [row for row in body if not ids.isdisjoint(row.cells)]
    longest = max((len(row.cells) for row in named), default=0)
    if longest == rows[top].fields + 1 and 10 * sum(row.fields < longest for row in named) <= len(named):
        return Table(["", *headings], body, has_row_names=True)
    return Table(headings + [""] * (min(rows[top].fields, longest) - len(headings)), body)


def heading_of(cell: str) -> str:
    return cell.lstrip("# ")


def _header_row(rows: list[Row], ids: Set[str], separator: str) -> int | None:
    if not rows:
        return None
    usual = Counter(row.fields for row in rows[: -PROBED_LINES - 1 : -1]).most_common(1)[0][0]
    filled = Counter(len(row.cells) for row in rows[: -PROBED_LINES - 1 : -1]).most_common(1)[0][0]

    def is_data(row: Row) -> bool:
        # A number in a title, or pandas' heading 0, can be a sample's ID by chance.
        named = ids & set(row.cells)
        return not all(map(str.isdigit, named)) or bool(named and row.fields == usual and row.cells[0])

    def is_wide(row: Row) -> bool:
        return len(row.cells) >= max(filled - 1, 1) and (separator != BLANKS or row.fields <= usual + 1)

    first = next((index for index, row in enumerate(rows) if is_data(row)), len(rows))
    top = rows[: max(first, TITLE_ROWS)]
    if headed := [n for n, row in enumerate(top) if any(heading_of(cell).upper() == "IID" for cell in row.cells)]:
        return next((n for n in reversed(headed) if n < first), headed[0])
    below = rows[first : first + PROBED_LINES]
    values = {cell for row in below for cell in row.cells}
    above = [
        n
        for n, row in enumerate(rows[: min(first, PROBED_LINES)])
        # A title that Excel has padded with separators is as wide as the table.
        if is_wide(row) and (len(row.cells) > 1 or filled == 1 or row.fields < usual)
    ]
    for n in reversed(above):
        if any(ID_HEADING.fullmatch(heading_of(cell)) and cell not in values for cell in rows[n].cells):
            return n
    numeric = [_is_numeric(below, column) for column in range(usual)]
    # Otherwise a header differs from the row of a sample that the genotypes lack, in being unlike the rest.
    unlike = [n for n in above if _is_unlike(rows[n], values, numeric[max(0, usual - rows[n].fields) :])]
    # A title in plain words can be as wide as the header below it.
    unlike = [n for n in unlike if len(rows[n].cells) > 1] or unlike[-1:]
    return unlike[-1 if separator == BLANKS and any(numeric) else 0] if unlike else None


def _is_numeric(rows: Sequence[Row], column: int) -> bool:
    cells = [row.cells[column] for row in rows if column < len(row.cells) and not is_missing(row.cells[column])]
    return bool(cells) and all(map(NUMBER.fullmatch, cells))


def _is_unlike(row: Row, values: Set[str], numeric: Sequence[bool]) -> bool:
    words = [not (NUMBER.fullmatch(cell) or is_missing(cell) or cell in values) for cell in row.cells]
    is_over_numbers = any(word and number for word, number in zip(words, numeric, strict=False))
    return is_over_numbers or all(words) or (not row.cells[0] and "" not in values)
