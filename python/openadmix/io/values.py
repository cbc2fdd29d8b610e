"""Labels, traits and covariates that are given in Python with their IDs: a dict, a pandas index or a frame."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np
import polars as pl

from openadmix.errors import InputError
from openadmix.io.headers import ID_HEADING, heading_of
from openadmix.io.ids import match_all_samples, match_samples


def join_values(name: str, values: object, samples: pl.DataFrame, *, complete: bool = False) -> pl.DataFrame | None:
    """The values with a row for each sample and without their IDs, or None if they carry none and so go by position.

    IDs are a dict's keys, a frame's column IID (or id, sample and the like), or a pandas index. A key or an index may
    be a pair of FID and IID. A sample without a row gets null or, if the values must be `complete`, is an error.
    """
    if (parts := _split(name, values, samples)) is None:
        return None
    ids, frame = parts
    if not frame.width:
        raise InputError(f"{name} holds only sample IDs. It needs a column of values beside them.")
    rows = match_all_samples(name, ids, samples) if complete else match_samples(name, ids, samples)
    return pl.DataFrame([column.gather(rows) for column in frame])


def listed_in(name: str, listed: Iterable[object], samples: pl.DataFrame) -> pl.Series:
    """Which samples are among the IIDs, the pairs of FID and IID, or the rows of a frame."""
    parts = _split(name, listed, samples) if hasattr(listed, "columns") else None
    if parts is None and not (listed := list(listed)):
        return pl.Series([False] * len(samples))
    ids = parts[0] if parts else _ids(name, list(listed))
    return match_samples(name, ids.unique(maintain_order=True), samples, is_list=True).is_not_null()


def carries_ids(values: Any) -> bool:
    """Whether the values name their samples, as far as can be told without the samples."""
    if any(ID_HEADING.fullmatch(heading_of(str(heading))) for heading in getattr(values, "columns", ())):
        return True
    if hasattr(values, "iloc"):
        return any(values.index.names) or values.index.dtype.kind not in "iu"
    return isinstance(values, Mapping)


def _split(name: str, values: Any, samples: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """The IDs and the values."""
    if isinstance(values, pl.DataFrame):
        return _by_columns(name, values, samples)
    if isinstance(values, Mapping):
        if not any(isinstance(value, Sized) and not isinstance(value, str) for value in values.values()):
            return _ids(name, list(values)), _series("value", list(values.values())).to_frame()
        if {len(value) for value in values.values()} == {len(samples)} or "IID" in values:
            columns = pl.DataFrame([_series(str(heading), list(column)) for heading, column in values.items()])
            if (parts := _by_columns(name, columns, samples)) or set(samples["IID"]).isdisjoint(map(str, values)):
                return parts
        return _ids(name, list(values)), pl.DataFrame([list(row) for row in values.values()], orient="row")
    # pandas is known by its attributes, since importing it takes a second.
    if not hasattr(values, "iloc"):
        return None
    table = values.to_frame() if values.ndim == 1 else values
    frame = pl.DataFrame(
        _series(str(heading), column.astype(object).where(column.notna(), None).tolist())
        for heading, column in table.items()
    )
    if values.ndim > 1 and (parts := _by_columns(name, frame, samples)):
        return parts
    return (_ids(name, table.index.tolist()), frame) if _index_holds_ids(name, table.index, samples) else None


def _series(heading: str, values: list[Any]) -> pl.Series:
    plain = (value.item() if isinstance(value, np.generic) else value for value in values)
    return pl.Series(heading, [None if value != value else value for value in plain], strict=False)


def _ids(name: str, keys: list[Any]) -> pl.DataFrame:
    rows = [[str(part) for part in key] if isinstance(key, tuple) else [str(key)] for key in keys]
    if (widths := set(map(len, rows))) not in ({1}, {2}):
        raise InputError(f"The keys of {name} must be IIDs, or pairs of FID and IID.")
    return pl.DataFrame(rows, ["FID", "IID"][-widths.pop() :], orient="row")


def _by_columns(name: str, frame: pl.DataFrame, samples: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    headed = {heading_of(column.name).upper(): column for column in frame}
    found = [headed["IID"]] if "IID" in headed else [c for c in frame if ID_HEADING.fullmatch(heading_of(c.name))]
    known = samples["IID"].filter(~samples["IID"].str.contains(r"^\d+$")).implode()
    # Where each sample is a population of its own, the labels that `read_labels` gives are IDs too.
    text = [column for column in frame if column.dtype == pl.String and not column.name.endswith("population")]
    found = found or [column for column in text if column.is_in(known).any() and column.is_unique().all()]
    if len(found) > 1:
        raise InputError(
            f"The columns {found[0].name} and {found[1].name} of {name} could both be the IDs. Name one IID."
        )
    if not found:
        return None
    keys = {"IID": found[0]} | ({"FID": headed["FID"]} if "FID" in headed else {})
    others = [column for column in frame if column.name not in {key.name for key in keys.values()}]
    return pl.DataFrame(keys).cast(pl.String), pl.DataFrame(others)


def _index_holds_ids(name: str, index: Any, samples: pl.DataFrame) -> bool:
    """As opposed to row numbers."""
    keys, ids = list(map(str, index.get_level_values(-1))), set(samples["IID"])
    is_one_each = len(keys) == len(samples)
    if ids.isdisjoint(keys) and samples["IID"].str.contains(r"^sample\d+$").all():
        # The genotypes came as an array, and have no names of their own.
        return False
    if any(index.names) or index.dtype.kind not in "iu":
        return True
    if ids.isdisjoint(keys) or (is_one_each and keys == list(map(str, range(len(keys))))):
        return False
    if is_one_each and ids != set(keys):
        raise InputError(
            f"The index of {name} could hold sample IDs or row numbers. Name it with .rename_axis('IID') to join on "
            "it, or pass .to_numpy() to go by position."
        )
    return True
