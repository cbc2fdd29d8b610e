"""PREFIX.K.json, the record of a fit, and what the records under one prefix say together."""

import glob
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from openadmix.ancestry.choice import scores_table
from openadmix.io.ownership import is_ours
from openadmix.io.results import ResultSet

Record = dict[str, Any]

# Scores compare only among fits that agree in these.
SCALE_OPTIONS = ("ploidy", "haploid", "q_penalty", "epsilon")
# What every record has had since the first release.
NEEDED = {"loglik", "options", "finished", "dataset"}


class Stored(NamedTuple):
    records: dict[int, Record]
    """By K: the latest, and the others that are of the same genotypes."""
    left_out: list[int]


def comparable(records: Iterable[Record]) -> list[Record]:
    """The fits whose scores can be compared with those of the latest cross-validated one."""
    records = list(records)
    validated = [record for record in records if record["cv_error"] is not None]
    scale = _scale(max(validated or records, key=lambda record: record.get("finished", "")))
    return [record for record in records if _scale(record) == scale]


def _scale(record: Record) -> list[object]:
    options, folds = record["options"], len(record["cv_folds"] or ())
    return [record["markers"], options.get("aims"), folds, *(options.get(name) or None for name in SCALE_OPTIONS)]


def _source(record: Record) -> list[object]:
    return [record["dataset"], record.get("filters") or None, record.get("model")]


def read_records(prefix: str | Path) -> Stored | None:
    prefix, records = Path(prefix), {}
    for path in prefix.parent.glob(f"{glob.escape(prefix.name)}.*.json"):
        if (middle := path.name[len(prefix.name) + 1 : -len(".json")]).isdecimal():
            # Another program's file, or one that another job is replacing, is not among ours.
            with suppress(OSError, ValueError):
                record = json.loads(path.read_bytes())
                if isinstance(record, dict) and record.get("k") == int(middle) and set(record) >= NEEDED:
                    records[record["k"]] = record
    if not records:
        return None
    latest = max(records.values(), key=lambda record: record["finished"])
    alike = {k: records[k] for k in sorted(records) if _source(records[k]) == _source(latest)}
    return Stored(alike, sorted(set(records) - set(alike)))


def update_scores(prefix: str | Path, guarded: bool = True) -> list[Path]:
    """Writes PREFIX.cv.tsv from the records, which other jobs may have added to, or removes it."""
    stored, results = read_records(prefix), ResultSet(prefix, [".cv.tsv"])
    if guarded and (path := results.paths[".cv.tsv"]).exists() and not is_ours(path):
        return []
    with results:
        if stored and len(scores := scores_table(comparable(stored.records.values())).drop_nulls("cv_error")):
            results.write_table(".cv.tsv", scores)
    return results.written
