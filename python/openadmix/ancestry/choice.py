"""Choosing K."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

SCORES = ("cv_error", "cv_se", "loglik", "aic", "bic")


class Recommendation(NamedTuple):
    k: int
    """With the lowest cross-validation error."""
    edge: str | None
    """"largest" or "smallest" if K is that end of those tried, so that a better one may lie beyond."""

    def __str__(self) -> str:
        text = f"K = {self.k} has the lowest cross-validation error"
        beyond = "larger" if self.edge == "largest" else "smaller"
        return f"{text}, but it is the {self.edge} K tried: a {beyond} one may be better." if self.edge else f"{text}."


def scores_table(records: Iterable[Mapping[str, object]]) -> pl.DataFrame:
    rows = [[record.get(name) for name in ("k", *SCORES)] for record in records]
    return pl.DataFrame(rows, {"k": pl.Int64} | dict.fromkeys(SCORES, pl.Float64), orient="row").sort("k")


def recommend(scores: pl.DataFrame) -> Recommendation | None:
    ks = scores.drop_nulls("cv_error").sort("cv_error", "k")["k"].to_list()
    if len(ks) < 2:
        return None
    return Recommendation(ks[0], "largest" if ks[0] == max(ks) else "smallest" if 1 < ks[0] == min(ks) else None)
