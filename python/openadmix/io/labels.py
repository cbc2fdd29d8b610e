"""Population labels from a sample table."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from openadmix import runtime
from openadmix.errors import InputError
from openadmix.io.tables import column_named, read_lines, read_sample_table

UNKNOWN = ("NA", "N/A", "NAN")


def read_labels(name: str | os.PathLike[str], samples: pl.DataFrame | int, columns: Sequence[str] = ()) -> pl.DataFrame:
    """A row for each sample, with `population` and, if the table has one, `superpopulation`. Null is unknown.

    The name "fid" stands for the samples' FIDs. `columns` picks one or two by name or number. If only the number
    of samples is given, the file must have a line for each.
    """
    if os.fspath(name).lower() == "fid" and not os.path.exists(name) and not isinstance(samples, int):
        return samples.select(population="FID")
    table = read_sample_table(name, samples).columns
    if not table:
        raise InputError(f"{name} holds only sample IDs. It needs a column of labels beside them.")
    if len(columns) > 2:
        raise InputError("Name one column of labels, or two: the population and the superpopulation.")
    levels = [table[column_named(name, table, column)] for column in columns] or _nested(name, table)
    if written_out := levels[0].str.to_uppercase().is_in(UNKNOWN).sum():
        runtime.note(f"{name}: the label NA is taken to mean unknown, for {written_out:,} samples.")
    labels = pl.DataFrame(dict(zip(("population", "superpopulation"), map(_known, levels), strict=False)))
    if labels["population"].is_null().all():
        raise InputError(f"{name} gives no sample a label.")
    for level in labels:
        refuse_case_variants(name, level)
    return labels


def refuse_case_variants(name: object, labels: pl.Series, ignored: str = "") -> None:
    """Labels that differ only in `ignored` characters at their ends are refused too."""
    spellings = labels.drop_nulls().unique(maintain_order=True)
    if len(alike := spellings.filter(spellings.str.to_lowercase().str.strip_chars_end(ignored).is_duplicated())):
        way = f"letter case or a final {ignored!r}" if ignored else "letter case"
        raise InputError(f"{name}: the labels {', '.join(alike)} differ only in {way}. Spell each one way.")


def read_pop(path: Path, n_samples: int) -> pl.Series:
    """ADMIXTURE's file, with a line for each sample. Here NA is a label, as it is there."""
    lines = [line.strip() for line in read_lines(path)]
    if len(lines) < n_samples or any(lines[n_samples:]):
        raise InputError(f"{path} needs a line for each of the {n_samples:,} samples, and has {len(lines):,}.")
    return _known(pl.Series(lines[:n_samples], dtype=pl.String), ())


def as_labels(labels: Iterable[object], n_samples: int) -> pl.Series:
    """Labels from Python as text. None, NaN, "" and "-" are unknown, and become null."""
    if not (isinstance(labels, pl.Series) and labels.dtype == pl.String):
        text = [None if label is None or label != label else str(label) for label in labels]
        labels = pl.Series(text, dtype=pl.String)
    if len(labels) != n_samples:
        raise InputError(f"There are {len(labels):,} labels for {n_samples:,} samples. Give None where it is unknown.")
    return labels.replace(["", "-"], None)


def _known(labels: pl.Series, unknown: Sequence[str] = UNKNOWN) -> pl.Series:
    """As in ADMIXTURE, a label starts with a letter or a digit."""
    is_label = labels.str.contains(r"^[\p{L}\p{N}]") & ~labels.str.to_uppercase().is_in(unknown)
    return pl.select(pl.when(is_label).then(labels)).to_series().str.normalize("NFC")


def _nested(name: object, table: dict[str, pl.Series]) -> list[pl.Series]:
    """The only column, or two of which the second groups the first."""
    levels = sorted(table.values(), key=lambda column: -_known(column).n_unique())
    pairs = pl.DataFrame({"fine": _known(levels[0]), "coarse": _known(levels[-1])}).drop_nulls()
    if len(levels) > 2 or pairs.n_unique() > pairs["fine"].n_unique():
        raise InputError(f"{name} has several columns that could be labels: {', '.join(table)}. Use --label-column.")
    return levels
