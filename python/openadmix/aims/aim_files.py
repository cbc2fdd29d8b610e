"""The files that hold selections of AIMs."""

from collections.abc import Mapping, Sequence

from openadmix import _core
from openadmix.aims.gap import Gap
from openadmix.aims.selection import Aims
from openadmix.io.formats.bed_writing import PLINK_SUFFIXES, write_plink
from openadmix.io.results import ResultSet

TABLE_SUFFIXES = (".aims.tsv", ".clusters.tsv")
AIM_SUFFIXES = (*TABLE_SUFFIXES, *(f".aims{suffix}" for suffix in PLINK_SUFFIXES))
GAP_SUFFIXES = (".gap.tsv", ".gap.json")


def path_suffixes(levels: Sequence[int]) -> list[str]:
    return [f".{level}{suffix}" for level in levels for suffix in TABLE_SUFFIXES if len(levels) > 1]


def _write_tables(results: ResultSet, stem: str, aims: Aims) -> None:
    results.write_table(f"{stem}.aims.tsv", aims.table)
    results.write_table(f"{stem}.clusters.tsv", aims.genotypes.samples.select("FID", "IID", cluster=aims.clusters + 1))


def write_aims(results: ResultSet, aims: Aims) -> None:
    _write_tables(results, "", aims)
    write_plink(results, ".aims", aims.panel)


def write_path(results: ResultSet, path: Sequence[Aims]) -> None:
    for aims in path if len(path) > 1 else ():
        _write_tables(results, f".{aims.n_aims}", aims)


def write_gap(results: ResultSet, gap: Gap, provenance: Mapping[str, object]) -> None:
    results.write_table(".gap.tsv", gap.table)
    record = {"k": gap.k, "aims": gap.n_aims, "curve": gap.table.to_dicts(), "version": _core.__version__}
    results.write_json(".gap.json", {**record, **provenance})
