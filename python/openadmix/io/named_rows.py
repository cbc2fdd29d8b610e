"""The samples of a bare array of proportions that a fit gave out, so that labels with IDs can still be joined to it."""

import weakref
from collections.abc import Iterable

import polars as pl

_SAMPLES: dict[int, pl.DataFrame] = {}


def remember_samples(rows: object, samples: pl.DataFrame) -> None:
    if id(rows) not in _SAMPLES:
        weakref.finalize(rows, _SAMPLES.pop, id(rows))
    _SAMPLES[id(rows)] = samples


def samples_among(results: Iterable[object]) -> pl.DataFrame | None:
    """Those of the first that names any. A copy or a part of an array names none, since its rows may be others."""
    found = (getattr(result, "samples", _SAMPLES.get(id(result))) for result in results)
    return next((samples for samples in found if isinstance(samples, pl.DataFrame)), None)
