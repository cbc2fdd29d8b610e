"""The files that hold a fit."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from openadmix import runtime
from openadmix.aims.aim_files import AIM_SUFFIXES, write_aims
from openadmix.ancestry.records import update_scores
from openadmix.io.ownership import is_ours
from openadmix.io.results import ResultSet

if TYPE_CHECKING:
    from openadmix.ancestry.result import Fit, Study

ENDINGS = ("residuals.tsv", "Q", "P", "model", "ancestry.tsv", "intervals.tsv", "Q_se", "Q_bias", "fst.tsv")
BOOTSTRAP_ENDINGS = (".Q_se", ".Q_bias")
# A projection has no frequencies of its own.
FREQUENCY_ENDINGS = (".P", ".model", ".fst.tsv", ".residuals.tsv")


def study_suffixes(prefix: str | os.PathLike[str], ks: list[int], runs: int = 1, aims: bool = False) -> list[str]:
    """With those of earlier runs, so that none is left stale. A record is last, and so marks a whole set."""
    suffixes = [*AIM_SUFFIXES] * aims
    for k in ks:
        earlier = (path.name for path in Path(f"{prefix}.runs").glob(f"run*.{k}.Q") if is_ours(path))
        names = {name for name in earlier if re.fullmatch(r"run\d+\.\d+\.Q", name)}
        names |= {f"run{number}.{k}.Q" for number in range(1, runs + 1) if runs > 1}
        suffixes += [f".{k}.{ending}" for ending in ENDINGS] + [f".runs/{name}" for name in sorted(names)]
        suffixes += [".samples.tsv", ".variants.tsv", f".{k}.json"]
    return suffixes


def unwritten_endings(options: Mapping[str, Any]) -> list[str]:
    """The files of a fit that these options do not give."""
    is_plain = options["estimator"] == "ml" or options.get("q_penalty")
    return [*(() if options["bootstrap"] else BOOTSTRAP_ENDINGS), *([".intervals.tsv"] if is_plain else ())]


def save_study(study: Study, prefix: str | os.PathLike[str]) -> None:
    fits = list(study.values())
    suffixes = study_suffixes(prefix, list(study), max(len(fit.runs) for fit in fits), bool(fits[-1].aims))
    with runtime.running(), ResultSet(prefix, suffixes, map(Path, fits[-1].origin.get("inputs", ()))) as results:
        write_study(results, study)
    update_scores(Path(prefix), guarded=not fits[-1].cv)


def write_study(results: ResultSet, study: Study) -> None:
    """Checks each fit, and writes it with what the checks found."""
    advice = {"recommended_k": study.recommended_k} if study.recommended else {}
    for k, fit in study.items():
        runtime.status(f"K = {k}: checking and writing the fit")
        record = fit.record
        if len(fit.p) and "model" not in fit.origin:
            _write_frequencies(results, fit)
            record["narrow_populations"] = fit.checks.narrow_populations
            for name, carriers in fit.checks.narrow_populations.items():
                runtime.note(f"K = {k}: {name} is carried by {carriers}, and may not be an ancestry.")
        _write_samples(results, fit)
        machine = {"threads": runtime.workers().threads, "simd": runtime.workers().simd}
        results.write_json(f".{k}.json", record | advice | machine | {"finished": datetime.now(UTC).isoformat()})
    results.write_table(".samples.tsv", fit.samples if fit.labels is None else fit.samples.hstack(fit.labels))
    variants = fit.variants.select("id", "chromosome", "position", counted="a2", other="a1", used="used")
    results.write_table(".variants.tsv", variants)
    if fit.aims:
        write_aims(results, fit.aims)


def write_proportions(results: ResultSet, fit: Fit) -> None:
    """The files that ADMIXTURE writes for Q."""
    results.write_matrix(f".{fit.k}.Q", fit.q)
    if fit.bootstrap:
        results.write_matrix(f".{fit.k}.Q_se", fit.bootstrap.se)
        results.write_matrix(f".{fit.k}.Q_bias", fit.bootstrap.bias)


def _write_frequencies(results: ResultSet, fit: Fit) -> None:
    if residuals := fit.checks.residuals:
        groups = {"population" if residuals.by_population else "IID": residuals.names, "samples": residuals.sizes}
        correlation = pl.from_numpy(residuals.correlation, [str(n + 1) for n in range(len(residuals.names))])
        results.write_table(f".{fit.k}.residuals.tsv", pl.DataFrame(groups).hstack(correlation.fill_nan(None)))
    results.write_matrix(f".{fit.k}.P", fit.p)
    with results.open(f".{fit.k}.model") as file:
        fit.model.write(file)
    if fit.k > 1:
        heading = "fst_of_aims" if fit.options.get("aims") else "fst"
        names = pl.DataFrame({heading if heading not in fit.populations else f"_{heading}": fit.populations})
        results.write_table(f".{fit.k}.fst.tsv", names.hstack(pl.from_numpy(fit.fst, list(fit.populations))))


def _write_samples(results: ResultSet, fit: Fit) -> None:
    write_proportions(results, fit)
    results.write_table(f".{fit.k}.ancestry.tsv", fit.ancestry)
    if (intervals := fit.intervals) is not None:
        columns = [*intervals[:, :2], *(() if fit.labels is None else fit.labels), *intervals[:, 2:]]
        results.write_table(f".{fit.k}.intervals.tsv", pl.DataFrame(columns))
    for run in fit.runs[1:]:
        if len(run.q):
            results.write_matrix(f".runs/run{run.number}.{fit.k}.Q", run.q)
