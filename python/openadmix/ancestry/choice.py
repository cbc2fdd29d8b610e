"""Choosing K."""

from collections.abc import Iterable, Mapping
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix.arrays import Doubles

SCORES = ("cv_error", "cv_se", "loglik", "aic", "bic", "prediction_error")
# A larger K must predict better by this many standard errors. It is above the usual 2 as several K are compared.
CLEARLY_BETTER = 3.0


class _Choice(NamedTuple):
    k: int
    """The smallest K that predicts hidden calls as well as any."""
    edge: str | None
    """"largest" or "smallest" if K is that end of those tried, so that a better one may lie beyond."""


class Recommendation(_Choice):
    """The number of populations that the genotypes support."""

    lowest_cv: int | None = None
    """The K with the lowest of ADMIXTURE's cross-validation errors, if that is another."""
    has_families: bool = False
    """Whether a larger K predicts better, but only by giving close relatives a population of their own."""
    ties: tuple[int, ...] = ()
    """The other values of K whose predictions are not clearly worse than the best."""

    def __str__(self) -> str:
        text = f"K = {self.k} is recommended: no larger K predicts hidden calls clearly better."
        if self.edge == "largest":
            text = f"K = {self.k} is recommended, but it is the largest K tried: a larger one may be better."
        elif self.edge:
            text = f"K = {self.k} is recommended, but it is the smallest K tried: a smaller one may be better."
        if self.has_families:
            text = f"K = {self.k} is recommended: a larger K only gives a family of close relatives its own population."
        if self.lowest_cv is None:
            return f"{text} ADMIXTURE's measure agrees: K = {self.k} has the lowest cross-validation error."
        why = (
            "it takes the fitted allele frequencies as exact, and in a small sample their noise counts against every "
            "population"
            if self.lowest_cv < self.k
            else "it counts any gain, even one that comes from relatives or is no larger than its own noise"
        )
        return f"{text} ADMIXTURE's CV error is lowest at K = {self.lowest_cv}, because {why}."


def scores_table(records: Iterable[Mapping[str, object]]) -> pl.DataFrame:
    rows = [[record.get(name) for name in ("k", *SCORES)] for record in records]
    return pl.DataFrame(rows, {"k": pl.Int64} | dict.fromkeys(SCORES, pl.Float64), orient="row").sort("k")


def shortfalls(stretch_errors: ArrayLike) -> tuple[Doubles, Doubles]:
    """How far each K's prediction error is above the lowest, and how far chance could put it there."""
    errors = np.asarray(stretch_errors)
    # Every K is tried on the same calls, so their differences are far surer than the errors themselves.
    behind = errors - errors[errors.sum(axis=1).argmin()]
    return behind.sum(axis=1), CLEARLY_BETTER * behind.std(axis=1) * np.sqrt(behind.shape[1])


def recommend(records: Iterable[Mapping[str, Any]]) -> Recommendation | None:
    """From the records of fits with the same folds. Without errors by stretch, ADMIXTURE's error decides."""
    validated = {record["k"]: record for record in records if record.get("cv_error") is not None}
    if len(validated) < 2:
        return None
    ks = sorted(validated)
    ties: list[int] = []
    chosen = lowest = min(ks, key=lambda k: validated[k]["cv_error"])
    if all(record.get("stretch_errors") for record in validated.values()):
        behind, margins = shortfalls([validated[k]["stretch_errors"] for k in ks])
        chosen, *ties = compress(ks, behind <= margins)
    predictive = chosen
    for smaller, larger in reversed([*pairwise(ks[: ks.index(chosen) + 1])]):
        if (validated[larger].get("families") or 0) - (validated[smaller].get("families") or 0) < larger - smaller:
            break
        chosen = smaller
    recommendation = Recommendation(
        chosen, "largest" if chosen == ks[-1] else "smallest" if 1 < chosen == ks[0] else None
    )
    recommendation.lowest_cv = None if lowest == chosen else lowest
    recommendation.has_families = chosen < predictive
    recommendation.ties = () if chosen < predictive else tuple(ties)
    return recommendation
