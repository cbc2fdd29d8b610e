"""Bars from files of proportions, with whatever lies beside them."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from openadmix.errors import InputError
from openadmix.io.labels import read_labels
from openadmix.io.qfiles import read_together
from openadmix.io.results import read_result
from openadmix.plot.bars import bar_plot

ENDING = re.compile(r"(\.\d+)?(\.ancestry\.tsv|\.[^./\\]*)$")


def default_prefix(name: str) -> str:
    """study for study.3.Q."""
    return ENDING.sub("", Path(name).name) or "ancestry"


def plot_files(
    names: Sequence[str],
    labels: str | None,
    label_columns: Sequence[str],
    id_column: Sequence[str],
    fam: str | None,
    sample_ids: bool,
) -> Figure:
    """Rows are in order of K. Labels default to those that `fit` was given."""
    names = list(dict.fromkeys(names))
    matrices, samples = read_together(names, fam)
    if sample_ids and samples is None:
        raise InputError("Nothing names the samples. Use --fam.")
    facts = _facts_beside(names[0], samples)
    levels = facts.select(pl.col("^.*population$"))
    if labels:
        levels = read_labels(
            labels, len(matrices[0]) if samples is None else samples, label_columns, id_column=id_column
        )
    ks = Counter(q.shape[1] for q in matrices)
    stems = [default_prefix(name) for name in names]
    distinct = len({*zip(stems, (q.shape[1] for q in matrices), strict=True)}) == len(names)
    panels = {
        f"K = {q.shape[1]}" + (f", {stem if distinct else name}" if ks[q.shape[1]] > 1 else ""): q
        for name, stem, q in sorted(zip(names, stems, matrices, strict=True), key=lambda row: row[2].shape[1])
    }
    return bar_plot(
        panels,
        levels if levels.width else None,
        few_calls=np.asarray(facts["few_calls"] == "true") if facts.width else None,
        sample_ids=samples["IID"].to_list() if sample_ids and samples is not None else (),
    )


def _facts_beside(name: str, samples: pl.DataFrame | None) -> pl.DataFrame:
    path = Path(name).with_name(f"{default_prefix(name)}.samples.tsv")
    if samples is not None and path.is_file():
        facts = read_result(path)
        if {"IID", "few_calls"} <= set(facts.columns) and facts["IID"].equals(samples["IID"]):
            return facts
    return pl.DataFrame()
