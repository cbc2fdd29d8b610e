"""The proportions in STRUCTURE's results file, and in the same layout from CLUMPP."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from openadmix.arrays import Doubles
from openadmix.errors import InputError

HEADING = "Inferred ancestry of individuals"
# A row's number, any label, the percentage of missing calls, any population, and then the proportions.
ROW = re.compile(r"\s*(?P<number>\d+)\s+(?P<label>\S+)?\s*\(\s*\d+\)\s*(?P<population>-?\d+)?\s*:(?P<values>.*)")


def read_structure_output(path: Path, lines: list[str]) -> tuple[Doubles, pl.DataFrame] | None:
    """The proportions and the samples, or None if the lines are in another layout."""
    start = next((number for number, line in enumerate(lines, 1) if line.lstrip().startswith(HEADING)), 0)
    if not start and not ROW.fullmatch(next((line for line in lines if line.strip()), "")):
        return None
    rows: list[tuple[str, str, str]] = []
    values = []
    for number, line in enumerate(lines[start:], start + 1):
        if not (row := ROW.fullmatch(line)):
            if line.strip()[:1].isdecimal():
                raise InputError(f"{path}: line {number} is not a sample's proportions. The file may be cut short.")
            if rows and line.strip():
                break
            continue
        if "|" in row["values"]:
            raise InputError(
                f"{path} is from a run with USEPOPINFO, which gives no proportions. Give a run without it."
            )
        try:
            # Any intervals follow the proportions, in brackets.
            values.append([float(word) for word in row["values"].partition("(")[0].split()])
        except ValueError:
            values.append([])
        if len(values[-1]) != len(values[0]) or not abs(sum(values[-1]) - 1) < 0.05:
            raise InputError(f"{path}: line {number} is not a sample's proportions, which add up to 1.")
        rows.append((row["number"], row["label"] or row["number"], row["population"]))
    table = pl.DataFrame(rows, dict.fromkeys(["number", "IID", "population"], pl.String), orient="row")
    if table.is_empty() or table["number"].is_duplicated().any():
        raise InputError(
            f"{path} holds {'several runs' if len(table) else 'no proportions'}. Give a file for each run."
        )
    labels = ["population"] * (table["population"].n_unique() > 1)
    return np.array(values), table.select(pl.col("IID").alias("FID"), "IID", *labels)
