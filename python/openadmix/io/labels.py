"""Population labels, from a sample table or from Python."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from openadmix import runtime
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes
from openadmix.io.tables import IdColumn, column_named, read_sample_table
from openadmix.io.text import read_lines, without_missing
from openadmix.io.values import carries_ids, join_values

LEVELS = ("population", "superpopulation")
POPULATION_HEADING = re.compile(r"(pop(ulation)?|label|group)s?", re.IGNORECASE)

Labels = str | os.PathLike[str] | Iterable[object] | pl.DataFrame


def read_labels(
    name: str | os.PathLike[str],
    samples: pl.DataFrame | int,
    columns: Sequence[str] = (),
    *,
    id_column: IdColumn = (),
    quiet: bool = False,
) -> pl.DataFrame:
    """Reads which population each sample is from.

    Parameters
    ----------
    name : str or path
        A table with the samples' IDs and their labels, in any order. "fid" stands for the samples' FIDs.
    samples : DataFrame or int
        The cohort's `samples`. If only their number is given, the file must have a line for each, in order.
    columns : list of str
        The column of populations, and perhaps that of superpopulations, by heading or number.
    id_column : str, int or list
        The column of sample IDs, where the table leaves that open.
    quiet : bool
        Do not say how many rows matched.

    Returns
    -------
    DataFrame
        A row for each sample, with its `population` and any `superpopulation`. Null is unknown.

    Examples
    --------
    >>> oa.read_labels("labels.tsv", oa.open_genotypes("cohort.bed").samples)["population"][0]
    'north'
    """
    if len(columns) > 2:
        raise InputError("Name one column of labels, or two: the population and the superpopulation.")
    with runtime.running(quiet=quiet):
        if os.fspath(name).lower() == "fid" and not os.path.exists(name) and not isinstance(samples, int):
            return _known(name, samples["FID"]).to_frame("population")
        table = read_sample_table(name, samples, id_column=id_column).columns
        if not table:
            raise InputError(f"{name} holds only sample IDs. It needs a column of labels beside them.")
        levels = [table[column_named(name, table, column)] for column in columns] or _nested(name, table)
        labels = pl.DataFrame({level: _known(name, text) for level, text in zip(LEVELS, levels, strict=False)})
    if labels["population"].is_null().all():
        raise InputError(f"{name} gives no sample a label.")
    for level in labels:
        refuse_case_variants(name, level)
    return labels


def refuse_case_variants(name: object, labels: pl.Series) -> None:
    """Typing slips would each become a group of their own."""
    spellings = labels.drop_nulls().unique(maintain_order=True)
    plain = spellings.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if len(alike := spellings.filter(plain.is_duplicated())):
        raise InputError(
            f"{name}: the labels {', '.join(alike)} differ only in letter case, width or a final '.'. "
            "Spell each one way."
        )


def read_pop(path: Path, n_samples: int) -> pl.Series:
    """ADMIXTURE's file, with a line for each sample. As there, a label is whatever starts with a letter or a digit."""
    lines = [line.strip() for line in read_lines(path)]
    if len(lines) < n_samples or any(lines[n_samples:]):
        raise InputError(f"{path} needs a line for each of the {n_samples:,} samples, and has {len(lines):,}.")
    return pl.Series([line if line[:1].isalnum() else None for line in lines[:n_samples]], dtype=pl.String)


def as_labels(labels: Labels, samples: pl.DataFrame | int, name: str = "labels") -> pl.Series:
    """Labels from Python as text, joined to the samples if they carry IDs. None, NaN, "" and "-" become null."""
    return as_levels(labels, samples, name)[:, 0]


def as_levels(labels: Labels, samples: pl.DataFrame | int, name: str = "labels") -> pl.DataFrame:
    """`as_labels` for a file or a frame that may hold populations and superpopulations."""
    if isinstance(labels, str | os.PathLike):
        return read_labels(labels, samples)
    if not isinstance(labels, Iterable | pl.DataFrame):
        raise InputError(f"{name} must be a path, a dict, a list or a column, not {type(labels).__name__}.")
    if not isinstance(samples, int) and (joined := join_values(name, labels, samples)) is not None:
        labels = pl.DataFrame(_nested(name, {level.name: _as_text(level) for level in joined}, "Give only one."))
    elif isinstance(labels, Mapping):
        raise InputError(f"{name} is a dict, but nothing names the samples to join it to. Give a list in their order.")
    if isinstance(labels, pl.DataFrame):
        levels: list[Iterable[object]] = [*labels.get_columns()[:2]]
    else:
        # Iterating over a pandas frame gives its headings.
        levels = [labels[heading] for heading in list(labels)[:2]] if hasattr(labels, "iterrows") else [labels]  # type: ignore[index]
    frame = pl.DataFrame(dict(zip(LEVELS, map(_as_text, levels), strict=False)))
    if len(frame) != (count := samples if isinstance(samples, int) else len(samples)):
        raise InputError(f"There are {len(frame):,} {name} for {count:,} samples. Give None where it is unknown.")
    return frame


def labelled(genotypes: Genotypes, labels: Labels | None) -> Genotypes:
    """With the labels among the samples' columns, where they follow any choice of samples."""
    if labels is None:
        return genotypes
    samples = genotypes.samples.drop(LEVELS, strict=False).hstack(as_levels(labels, genotypes.samples))
    return replace(genotypes, samples=samples).noting(labels=name_of(labels))


def name_of(labels: Labels | None) -> str | None:
    """For a record."""
    return os.fspath(labels) if isinstance(labels, str | os.PathLike) else None if labels is None else "given in Python"


def levels_of_rows(labels: Labels, n_rows: int, samples: pl.DataFrame | None) -> pl.DataFrame:
    """Labels for the rows of a bare Q, which only `samples` can name."""
    if samples is None and carries_ids(labels):
        raise InputError(
            "The labels carry sample IDs, but proportions have none. Give samples=fit.samples to join them, "
            "or give the labels as a list in the order of the rows."
        )
    if samples is not None and len(samples) != n_rows:
        raise InputError(f"There are {len(samples):,} samples for {n_rows:,} rows of proportions.")
    return as_levels(labels, n_rows if samples is None else samples)


def _as_text(labels: Iterable[object]) -> pl.Series:
    if not (isinstance(labels, pl.Series) and labels.dtype == pl.String):
        # pandas' NA has no truth value, and so is known by how it prints.
        text = [None if label is None or str(label) == "<NA>" or label != label else str(label) for label in labels]
        labels = pl.Series(text, dtype=pl.String)
    return labels.replace(["", "-"], None)


def _known(name: object, text: pl.Series) -> pl.Series:
    labels = without_missing(text)
    # NA could be meant as North America.
    if len(words := text.filter(labels.is_null() & text.str.contains("[A-Za-z]"))):
        runtime.note(f"{name}: the label {words[0]} is taken to mean unknown, for {len(words):,} samples.")
    return labels.str.normalize("NFC")


def _nested(name: object, table: dict[str, pl.Series], mend: str = "Use --label-column.") -> list[pl.Series]:
    """The only column, or two of which the second groups the first."""
    named = (column.alias(heading) for heading, column in table.items())
    levels = sorted(named, key=lambda column: -without_missing(column).n_unique())
    fine, coarse = without_missing(levels[0]), without_missing(levels[-1])
    pairs = pl.DataFrame({"fine": fine, "coarse": coarse}).drop_nulls()
    is_nested = len(levels) <= 2 and pairs.n_unique() == pairs["fine"].n_unique()
    if len(levels) == 2 and is_nested and not POPULATION_HEADING.fullmatch(fine.name):
        # Any column groups one that never repeats or that is nearly empty, such as one of remarks.
        is_remark = fine.drop_nulls().is_unique().all() or 2 * fine.count() < coarse.count()
        if is_remark and POPULATION_HEADING.fullmatch(coarse.name):
            return levels[1:]
        is_nested = not is_remark
    if not is_nested:
        raise InputError(f"{name} has several columns that could be labels: {', '.join(table)}. {mend}")
    return levels if coarse.drop_nulls().n_unique() > 1 or "pop" in coarse.name.lower() else levels[:1]
