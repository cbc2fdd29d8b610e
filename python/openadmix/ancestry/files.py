"""The files that hold a fit."""

import glob
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from openadmix import _core, runtime
from openadmix.ancestry.choice import scores_table
from openadmix.ancestry.result import Fit
from openadmix.io.ownership import is_ours
from openadmix.io.results import ResultSet

Record = dict[str, Any]

ENDINGS = ("Q", "P", "model", "ancestry.tsv", "intervals.tsv", "Q_se", "Q_bias", "fst.tsv")
BOOTSTRAP_ENDINGS = (".Q_se", ".Q_bias")
# Scores compare only among fits that agree in these.
SCALE_OPTIONS = ("ploidy", "haploid", "q_penalty", "epsilon")


def fit_suffixes(prefix: str | Path, k: int, runs: int = 1) -> list[str]:
    """With those of earlier runs, so that none is left stale. The record is last, and so marks a whole set."""
    earlier = (path.name for path in Path(f"{prefix}.runs").glob(f"run*.{k}.Q") if is_ours(path))
    names = {name for name in earlier if re.fullmatch(r"run\d+\.\d+\.Q", name)}
    names |= {f"run{number}.{k}.Q" for number in range(1, runs + 1) if runs > 1}
    own = [f".{k}.{ending}" for ending in ENDINGS] + [f".runs/{name}" for name in sorted(names)]
    return [*own, ".samples.tsv", ".variants.tsv", f".{k}.json"]


def unwritten_endings(options: Mapping[str, Any]) -> list[str]:
    """The files of a fit that these options do not give."""
    is_plain = options["estimator"] == "ml" or options.get("q_penalty")
    return [*(() if options["bootstrap"] else BOOTSTRAP_ENDINGS), *([".intervals.tsv"] if is_plain else ())]


def write_frequencies(results: ResultSet, fit: Fit) -> None:
    results.write_matrix(f".{fit.k}.P", fit.p)
    with results.open(f".{fit.k}.model") as file:
        fit.model.write(file)
    if fit.k > 1:
        heading = "fst_of_aims" if fit.aims else "fst"
        names = pl.DataFrame({heading if heading not in fit.populations else f"_{heading}": fit.populations})
        results.write_table(f".{fit.k}.fst.tsv", names.hstack(pl.from_numpy(fit.fst, list(fit.populations))))


def write_rows(results: ResultSet, fit: Fit, labels: pl.DataFrame | None = None) -> None:
    """What the rows of Q and P stand for, which is the same for every K."""
    results.write_table(".samples.tsv", fit.samples if labels is None else fit.samples.hstack(labels))
    variants = fit.variants.select("id", "chromosome", "position", counted="a2", other="a1", used="used")
    results.write_table(".variants.tsv", variants)


def write_proportions(results: ResultSet, fit: Fit) -> None:
    """The files that ADMIXTURE writes for Q."""
    results.write_matrix(f".{fit.k}.Q", fit.q)
    if fit.bootstrap:
        results.write_matrix(f".{fit.k}.Q_se", fit.bootstrap.se)
        results.write_matrix(f".{fit.k}.Q_bias", fit.bootstrap.bias)


def write_fit(results: ResultSet, fit: Fit, labels: pl.DataFrame | None, provenance: Mapping[str, object]) -> None:
    """Q, its intervals, the other runs and the record."""
    k, options = fit.k, dict(fit.options)
    write_proportions(results, fit)
    results.write_table(f".{k}.ancestry.tsv", fit.ancestry)
    if (intervals := fit.intervals) is not None:
        columns = [*intervals[:, :2], *(() if labels is None else labels), *intervals[:, 2:]]
        results.write_table(f".{k}.intervals.tsv", pl.DataFrame(columns))
    for run in fit.runs[1:]:
        results.write_matrix(f".runs/run{run.number}.{k}.Q", run.q)
    record = {
        **fit.scores,
        "populations": fit.populations,
        "estimator": fit.estimator,
        "uncorrected": fit.uncorrected,
        "from_likelihoods": fit.from_likelihoods,
        "objective": fit.objective,
        "converged": fit.converged,
        "sweeps": fit.sweeps,
        "seconds": round(fit.seconds, 3),
        "cv_folds": fit.cv and fit.cv.folds,
        "unconverged_folds": fit.cv and fit.cv.unconverged,
        "unconverged_replicates": fit.bootstrap and fit.bootstrap.unconverged,
        "block_snps": fit.bootstrap and fit.bootstrap.block_snps,
        "runs": [{name: value for name, value in run._asdict().items() if name != "q"} for run in fit.runs],
        "samples": len(fit.q),
        "variants": len(fit.p),
        "variants_used": int(fit.variants["used"].sum()),
        "aims_score": fit.aims and float(fit.aims.scores.sum()),
        "dataset": fit.dataset,
        "markers": fit.markers,
        "version": _core.__version__,
        "finished": datetime.now(UTC).isoformat(),
        **provenance,
        "seed": options.pop("seed"),
        "options": options,
        "threads": runtime.workers().threads,
        "simd": runtime.workers().simd,
    }
    results.write_json(f".{k}.json", record)


class Stored(NamedTuple):
    """The records under a prefix."""

    records: dict[int, Record]
    """By K: the latest, and the others that are of the same genotypes."""
    latest: Record
    left_out: list[int]

    @property
    def comparable(self) -> list[Record]:
        """The fits that can be compared with the latest cross-validated one."""
        validated = [record for record in self.records.values() if record.get("cv_error") is not None]
        scale = _scale(max(validated or [self.latest], key=lambda record: record["finished"]))
        return [record for record in self.records.values() if _scale(record) == scale]

    @property
    def scores(self) -> pl.DataFrame:
        return scores_table(self.comparable)


def _scale(record: Record) -> list[object]:
    options = record["options"]
    folds = len(record.get("cv_folds") or ())
    return [record.get("markers"), options.get("aims"), folds, *(options.get(name) or None for name in SCALE_OPTIONS)]


def _source(record: Record) -> list[object]:
    """The first release wrote no digest."""
    data = record.get("dataset") or [record.get(name) for name in ("inputs", "samples", "variants")]
    return [data, record.get("filters") or None, record.get("model")]


def read_records(prefix: str | Path) -> Stored | None:
    prefix, records = Path(prefix), {}
    for path in prefix.parent.glob(f"{glob.escape(prefix.name)}.*.json"):
        if (middle := path.name[len(prefix.name) + 1 : -len(".json")]).isdecimal():
            # Another program's file, or one that another job is replacing, is not among ours.
            with suppress(OSError, ValueError):
                record = json.loads(path.read_bytes())
                if isinstance(record, dict) and record.get("k") == int(middle) and {"loglik", "options"} <= set(record):
                    written = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat()
                    records[record["k"]] = {"finished": written} | record
    if not records:
        return None
    latest = max(records.values(), key=lambda record: record["finished"])
    alike = {k: records[k] for k in sorted(records) if _source(records[k]) == _source(latest)}
    return Stored(alike, latest, sorted(set(records) - set(alike)))


def update_scores(prefix: str | Path, guarded: bool = True) -> list[Path]:
    """Writes PREFIX.cv.tsv from the records, which other jobs may have added to, or removes it."""
    stored, results = read_records(prefix), ResultSet(prefix, [".cv.tsv"])
    if guarded and (path := results.paths[".cv.tsv"]).exists() and not is_ours(path):
        return []
    with results:
        if stored and len(scores := stored.scores.drop_nulls("cv_error")):
            results.write_table(".cv.tsv", scores)
    return results.written
