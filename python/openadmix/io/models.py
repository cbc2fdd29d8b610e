"""Model files: a Parquet table of variants, with a record of JSON in its metadata."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from openadmix import _core
from openadmix.errors import InputError, reading
from openadmix.forks import refuse_forks

METADATA_KEY = "openadmix"


def write_model(file: BinaryIO, table: pl.DataFrame, format_version: int, record: Mapping[str, object]) -> None:
    refuse_forks()
    metadata = json.dumps({"format": format_version, **record, "version": _core.__version__})
    table.write_parquet(file, compression="lz4", statistics=False, metadata={METADATA_KEY: metadata})


@contextmanager
def reading_model(
    name: str | os.PathLike[str], format_version: int, wanted: str
) -> Iterator[tuple[pl.DataFrame, dict[str, Any]]]:
    """Whatever the block finds missing or of the wrong kind is taken as a sign of a broken file."""
    refuse_forks()
    path = Path(name)
    with reading():
        data = path.read_bytes()
    try:
        record = json.loads(pl.read_parquet_metadata(data)[METADATA_KEY])
        if record["format"] > format_version:
            raise InputError(f"{path} was written by openadmix {record['version']}, in a newer format. Upgrade.")
        yield pl.read_parquet(data), record
    except InputError:
        raise
    except pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, KeyError, TypeError, ValueError:
        raise InputError(f"{path} is not a whole model file of the right kind. Give {wanted}.") from None
