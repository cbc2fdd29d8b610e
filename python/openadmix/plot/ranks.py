"""An order as users give it: a list or a file of populations or of samples, or a column of numbers."""

import os
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Doubles
from openadmix.errors import InputError
from openadmix.io.headers import ID_HEADING, heading_of
from openadmix.io.ids import few
from openadmix.io.labels import POPULATION_HEADING
from openadmix.io.text import read_lines, separators, split_rows, without_missing
from openadmix.io.values import join_values
from openadmix.plot.ordering import UNLABELLED, Ranks
from openadmix.plot.style import listed

type Order = str | os.PathLike[str] | Iterable[object] | None


def ranks_of(
    order: Order, sample_order: Order, names: pl.DataFrame, columns: Mapping[str, pl.Series], n_samples: int
) -> Ranks:
    """`names` has each sample's IID and labels, as far as they are known, and `columns` the rest of their table."""

    def ranks(argument: str, given: Order) -> Doubles:
        if given is None:
            return np.full(n_samples, np.nan)
        if isinstance(given, str | os.PathLike):
            if os.path.isfile(given):
                return _of_names(argument, _in_file(Path(given), names), names, n_samples)
            if heading := next((own for own in columns if own.lower() == os.fspath(given).lower()), None):
                return _of_values(columns[heading])
            return _of_names(argument, listed(os.fspath(given)), names, n_samples)
        if not isinstance(given, Iterable):
            raise InputError(f"{argument} must be a list of names, a file or a column, not {type(given).__name__}.")
        if "IID" in names.columns and (joined := join_values(argument, given, names)) is not None:
            return _of_values(joined[:, 0])
        values = list(given)
        if len(values) == n_samples and all(value is None or isinstance(value, Real) for value in values):
            return np.array(values, np.float64)
        return _of_names(argument, listed(values), names, n_samples)

    of_populations = ranks("order", order)
    return Ranks(of_populations, of_populations if sample_order is None else ranks("sample_order", sample_order))


def _of_values(column: pl.Series) -> Doubles:
    """Numbers as they are, and anything else by the alphabet."""
    text = without_missing(column.cast(pl.String))
    numbers = text.str.replace(",", ".").str.replace("−", "-").cast(pl.Float64, strict=False)
    return (numbers if numbers.count() == text.count() else text.rank("dense").cast(pl.Float64)).to_numpy()


def _levels(names: pl.DataFrame) -> list[pl.Series]:
    levels = (level for level in ("population", "superpopulation", "IID") if level in names.columns)
    return [names[level].fill_null(UNLABELLED) if level == "population" else names[level] for level in levels]


def _of_names(argument: str, wanted: list[str], names: pl.DataFrame, n_samples: int) -> Doubles:
    """Each name may be that of a population, a superpopulation or a sample."""
    levels, places = _levels(names), {name: place for place, name in enumerate(dict.fromkeys(filter(None, wanted)))}
    if not levels:
        raise InputError(f"{argument} lists names, but the samples have neither labels nor IDs. Give labels too.")
    known = {name for level in levels for name in level}
    # A filter may have emptied a population, so only a list that is mostly unknown is a mistake.
    if len(strangers := pl.Series([name for name in places if name not in known], dtype=pl.String)):
        text = f"{argument}: no population or sample is called {few(strangers)}"
        alike = not set(strangers.str.to_lowercase()).isdisjoint(str(name).lower() for name in known)
        if 2 * len(strangers) >= len(places) or alike or set(levels[0]) - set(places):
            raise InputError(
                f"{text}, and no file or column either. They are {few(levels[0].unique(maintain_order=True), 12)}."
            )
        runtime.note(f"{text}.")
    ranks = np.full(n_samples, np.nan)
    for level in levels:
        own = level.replace_strict(places, default=None, return_dtype=pl.Float64).to_numpy()
        ranks = np.where(np.isnan(ranks), own, ranks)
    return ranks


def _in_file(path: Path, names: pl.DataFrame) -> list[str]:
    """One name a line, or all on one. Of several columns, the one with the most different names that are known."""
    lines, known = read_lines(path), {name for level in _levels(names) for name in level}
    whole = [line.strip(' \t,;"') for line in lines if line.strip(" \t,;")]
    rows = [row.cells for row in split_rows(lines, separators(lines)[0])]
    if not rows:
        raise InputError(f"{path} is empty.")
    readings = [whole, *([row[column] for row in rows if column < len(row)] for column in range(len(rows[-1])))]
    found = max(readings + rows * (len(rows) == 1), key=lambda reading: len(known.intersection(reading)))
    heading = heading_of(found[0])
    is_heading = (
        ID_HEADING.fullmatch(heading) or POPULATION_HEADING.fullmatch(heading) or heading.lower() in ("order", "x")
    )
    return found[1:] if is_heading and found[0] not in known else found
