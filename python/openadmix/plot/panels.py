"""Whatever holds proportions, as the rows of a figure: matched, named, coloured and in one order."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix import runtime
from openadmix.ancestry.loading import load_study
from openadmix.ancestry.matching import aligning_orders, as_proportions
from openadmix.ancestry.result import Fit, Study
from openadmix.arrays import Flags, Floats, Indices, floats
from openadmix.errors import InputError
from openadmix.forks import refuse_forks
from openadmix.io.labels import Labels, levels_of_rows
from openadmix.io.named_rows import samples_among
from openadmix.io.qfiles import Proportions, read_q
from openadmix.io.results import DECIMALS
from openadmix.io.tables import IdColumn, read_sample_table
from openadmix.plot.ordering import Arrangement, Group, arrange
from openadmix.plot.ranks import Order, ranks_of
from openadmix.plot.style import chosen_colours, colours, completed, listed

type Ancestry = Study | Fit | ArrayLike | Mapping[Any, Any] | os.PathLike[str]

MAX_PANELS = 200


def as_study(study: Study | Fit | str | os.PathLike[str], argument: str = "study") -> Study:
    if isinstance(study, str | os.PathLike):
        return load_study(study)
    if not isinstance(study, Study | Fit):
        raise InputError(f"{argument} must be a Study, a Fit or the prefix of their files, not {type(study).__name__}.")
    return study if isinstance(study, Study) else Study({study.k: study})


def as_written(values: ArrayLike) -> Floats:
    """With the decimals of a file, so that a result gives the same figure before and after it is saved."""
    return floats(np.round(np.asarray(values, np.float64), DECIMALS))


@dataclass(frozen=True, eq=False)
class Panels:
    titles: list[str]
    matrices: list[Floats]
    """With each population in the same column of each."""
    columns: list[Indices]
    """For each matrix, the column that each of those was when it was given."""
    features: Floats
    """What likeness is judged by."""
    samples: pl.DataFrame | None
    labels: pl.DataFrame | None
    few_calls: Flags | None
    colours: list[str]
    names: list[str]
    """Of the colours, or empty."""
    arrangement: Arrangement

    @classmethod
    def of(
        cls,
        ancestry: Ancestry,
        labels: Labels | None = None,
        samples: pl.DataFrame | None = None,
        order: Order = None,
        sample_order: Order = None,
        table: tuple[str, IdColumn] | None = None,
    ) -> Self:
        """`table` is a file in which `order` may name a column, where that is not `labels`."""
        refuse_forks()
        parts = _titled(ancestry)
        given, fits = [_matrix(part) for part in parts.values()], [p for p in parts.values() if isinstance(p, Fit)]
        columns, n_samples = aligning_orders(given), len(given[0])
        matrices = [q[:, own] for q, own in zip(given, columns, strict=True)]
        samples = samples_among(parts.values()) if samples is None else samples
        levels = fits[0].labels if fits else None
        if labels is not None:
            levels = levels_of_rows(labels, n_samples, samples)
        elif levels is None and samples is not None and "population" in samples.columns:
            levels = samples.select("^(super)?population$")
        features = _features([*map(as_written, fits[0]._study)] if fits and fits[0]._study else given)
        names = pl.DataFrame(
            [*(() if samples is None else samples.select("^[FI]ID$")), *(() if levels is None else levels)]
        )
        others = _other_columns(labels, table, samples, n_samples, [order, sample_order])
        arrangement = arrange(features, levels, ranks_of(order, sample_order, names, others, n_samples))
        few_calls = np.asarray(fits[0].samples["few_calls"]) if fits else None
        widest = max(q.shape[1] for q in given)
        panels = cls(
            list(parts), matrices, columns, features, samples, levels, few_calls, colours(widest), [], arrangement
        )
        named = [fit for fit in fits if not all(re.fullmatch(r"pop\d+", name) for name in fit.populations)]
        return panels.with_key(names=named[0].populations) if named else panels

    def with_key(self, colors: str | Iterable[Any] | None = None, names: str | Iterable[str] | None = None) -> Self:
        """Each list is for the columns of the proportions that have as many, and follows them into the other rows."""
        panels, widest = self, len(self.colours)
        if colors is not None:
            given = self._followed("colors", chosen_colours(colors)[:widest])
            panels = replace(panels, colours=completed(given, widest))
        if names is not None:
            given = self._followed("names", listed(names))
            panels = replace(panels, names=[*given, *(f"pop{place + 1}" for place in range(len(given), widest))])
        return panels

    def without_labels(self, levels: list[str]) -> Self:
        """Their names are hidden, and the order stays."""
        order, populations, _ = self.arrangement
        if self.labels is None or "population" in levels:
            return replace(self, labels=None, arrangement=Arrangement(order, [Group("", 0, len(order))], []))
        return replace(self, labels=self.labels.drop(levels), arrangement=Arrangement(order, populations, []))

    def _followed(self, argument: str, values: Sequence[str]) -> list[str]:
        if (columns := next((own for own in self.columns if len(own) == len(values)), None)) is None:
            ks = " or ".join(map(str, sorted({len(own) for own in self.columns})))
            raise InputError(f"{argument} has {len(values)} entries, but K is {ks}. Give one for each column of Q.")
        return [values[column] for column in columns]


def _titled(ancestry: Any) -> dict[str, Any]:
    if isinstance(ancestry, str | os.PathLike):
        ancestry = read_q(ancestry) if os.path.isfile(ancestry) else load_study(ancestry)
    if not isinstance(ancestry, Mapping):
        is_several = type(ancestry) in (list, tuple) and all(hasattr(own, "q") or np.ndim(own) == 2 for own in ancestry)
        parts = ancestry if is_several else [ancestry]
        titles = [f"K = {_matrix(part).shape[1]}" for part in parts]
        numbered = (
            f"{title}, run {titles[: n + 1].count(title)}" if titles.count(title) > 1 else title
            for n, title in enumerate(titles)
        )
        ancestry = dict(zip(numbered, parts, strict=True))
    if not 0 < len(ancestry) <= MAX_PANELS:
        raise InputError(f"A plot takes from 1 to {MAX_PANELS} sets of proportions, not {len(ancestry)}.")
    parts = {f"K = {title}" if isinstance(title, Integral) else str(title): part for title, part in ancestry.items()}
    return {title: _from_table(part) if hasattr(part, "columns") else part for title, part in parts.items()}


def _from_table(table: Any) -> Any:
    """One with IDs, such as `fit.ancestry`."""
    if "IID" not in table.columns:
        return table
    ids = pl.DataFrame({name: list(map(str, table[name])) for name in ("FID", "IID") if name in table.columns})
    return Proportions(np.column_stack([table[name] for name in table.columns if name not in ids.columns]), ids)


def _matrix(part: Any) -> Floats:
    return as_written(as_proportions(_from_table(part) if hasattr(part, "columns") else part))


def _features(matrices: list[Floats]) -> Floats:
    """The first set of each K, matched, from the smallest K up."""
    firsts = sorted({q.shape[1]: q for q in reversed(matrices)}.values(), key=lambda q: q.shape[1])
    return np.hstack([q[:, own] for q, own in zip(firsts, aligning_orders(firsts), strict=True)])


def _other_columns(
    labels: Any, table: tuple[str, IdColumn] | None, samples: pl.DataFrame | None, n_samples: int, orders: list[Order]
) -> dict[str, pl.Series]:
    """Those beside the labels, if an order could be the name of one."""
    if not any(isinstance(order, str) and "," not in order for order in orders):
        return {}
    name, id_column = table or (labels, ())
    if isinstance(name, str | os.PathLike) and os.path.isfile(name):
        with runtime.hushed():
            return read_sample_table(name, n_samples if samples is None else samples, id_column=id_column).columns
    return {}
