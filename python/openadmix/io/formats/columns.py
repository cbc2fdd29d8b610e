"""The text files that go with genotypes: a line for each sample or variant, with blanks between fields."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from openadmix import _core
from openadmix.errors import InputError
from openadmix.io.column_names import VARIANT_COLUMNS
from openadmix.io.text import decode


def companion(path: Path, *suffixes: str) -> Path:
    """The file beside `path` with the first of the suffixes that exists, in either case."""
    candidates = [path.with_suffix(case(suffix)) for suffix in suffixes for case in (str.lower, str.upper)]
    return next((candidate for candidate in candidates if candidate.exists()), candidates[0])


def first_width(text: bytes) -> int:
    """The number of fields on the first line."""
    return len(next(iter(text.lstrip()[:4096].splitlines()), b"").split())


def parse_tabs(text: bytes, columns: Sequence[str]) -> pl.DataFrame:
    schema = dict.fromkeys(columns, pl.String)
    return pl.read_csv(text, has_header=False, separator="\t", quote_char=None, schema=schema, encoding="utf8-lossy")


def read_columns(path: Path, columns: Sequence[str], text: bytes | None = None) -> pl.DataFrame:
    """The first columns of the file, as text. `text` stands in for its contents."""
    text = path.read_bytes() if text is None else text
    if not text.isascii():
        decode(path, text)
    try:
        text = _core.with_tabs(text, len(columns))
    except ValueError as error:
        raise InputError(f"{path}: {error}. It should hold {', '.join(columns)}, separated by blanks.") from None
    if not text:
        raise InputError(f"{path} is empty.")
    return parse_tabs(text, columns)


def read_variants(path: Path, columns: Sequence[str], optional: Sequence[str]) -> pl.DataFrame:
    """From a .bim, .map or .snp, which may have comments, and may lack the `optional` columns."""
    text = path.read_bytes()
    if b"#" in text:
        text = re.sub(rb"(?m)^(\xef\xbb\xbf)? *#[^\r\n]*", b"", text)
    if first_width(text) == len(columns) - len(optional):
        columns = [name for name in columns if name not in optional]
    return variant_frame(path, read_columns(path, columns, text))


def variant_frame(path: Path, text: pl.DataFrame) -> pl.DataFrame:
    """Variants from columns of text. A missing column of alleles or centimorgans becomes 0."""
    text = text.with_columns(pl.lit("0").alias(name) for name in VARIANT_COLUMNS if name not in text.columns)
    # R writes round positions as 1e+05.
    numbers = text.with_columns(pl.col("cm", "position").cast(pl.Float64, strict=False))
    numbers = numbers.with_columns(pl.col("position").cast(pl.Int64, strict=False), pl.col("cm").fill_null(0.0))
    if numbers["position"].has_nulls():
        row = numbers["position"].is_null().arg_true()[0]
        raise InputError(
            f"{path}: variant {row + 1} has the position {text['position'][row]!r}, which is not a number."
        )
    return numbers.select(VARIANT_COLUMNS)
