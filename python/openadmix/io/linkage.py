"""Pruning of variants in linkage disequilibrium, which the model assumes to be absent."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Flags
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes


def unlinked(genotypes: Genotypes, settings: Sequence[float | str]) -> Flags:
    """Which variants to keep. `settings` are PLINK's: the window, the step unless it is 1, and r²."""
    text = " ".join(map(str, settings))
    given = re.fullmatch(r"([1-9]\d{0,8}) ?(kb)?(?: ([1-9]\d{0,8}))? (0?\.\d+)", text, re.IGNORECASE)
    if not given or (not given[2] and int(given[3] or 1) > int(given[1])):
        raise InputError(f"--indep-pairwise takes a window, a step and an r² below 1, such as 50 10 0.1, not {text}.")
    window, step = int(given[1]), int(given[3] or 1)
    runtime.status("Pruning linked variants")
    rows = genotypes.variants.select("chromosome", "position", row=pl.int_range(pl.len()))
    rows = rows.with_columns(group=pl.col("row").first().over("chromosome")).sort("group", "position", "row")
    place = pl.int_range(pl.len()).over("group")
    if given[2]:
        start = pl.col("position").search_sorted(pl.col("position") - 1000 * window).over("group")
    else:
        # The earliest window that reaches this variant.
        start = ((place - window) // step + 1).clip(0) * step
    starts = rows.select(pl.int_range(pl.len()) - place + start).to_series().to_numpy()
    order, kept = rows["row"].to_numpy(), np.empty(len(rows), bool)
    kept[order] = genotypes.packed.select_snps(order).prune(runtime.workers(), starts, float(given[4]))
    return kept
