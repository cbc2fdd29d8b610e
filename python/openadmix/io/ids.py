"""Finding samples in a list of IDs."""

from pathlib import Path

import numpy as np
import polars as pl

from openadmix.arrays import Indices
from openadmix.errors import InputError
from openadmix.io.formats.columns import first_width, read_columns


def read_ids(path: Path) -> pl.DataFrame:
    text = path.read_bytes()
    ids = read_columns(path, ("FID", "IID") if first_width(text) > 1 else ("IID",), text)
    return ids[1:] if ids[0, 0] in ("#FID", "#IID") else ids


def rows_in(ids: pl.DataFrame, samples: pl.DataFrame) -> pl.Series:
    """Each sample's row of `ids`, or null. The FID counts only where the IID is not enough."""
    repeats = ids["IID"].is_duplicated().any() or samples["IID"].is_duplicated().any()
    key = ["FID", "IID"] if repeats and "FID" in ids.columns else ["IID"]
    rows = ids.select(key).with_row_index().unique(key, keep="none")
    return samples.select(key).join(rows, on=key, how="left", maintain_order="left")["index"]


def places_in(ids: pl.DataFrame, samples: pl.DataFrame, path: Path) -> Indices:
    if (rows := rows_in(ids, samples)).has_nulls():
        raise InputError(
            f"The IDs of {path}, such as {ids['IID'][0]}, do not match: {rows.null_count():,} of the samples, such as "
            f"{samples['IID'].filter(rows.is_null())[0]}, are not there, or are there twice."
        )
    return rows.to_numpy().astype(np.int64)
