"""The files that hold a selection of AIMs."""

from openadmix.aims.selection import Aims
from openadmix.io.formats.bed import write_plink
from openadmix.io.results import ResultSet

AIM_SUFFIXES = (".aims.tsv", ".clusters.tsv", ".aims.bed", ".aims.bim", ".aims.fam")


def write_aims(results: ResultSet, aims: Aims) -> None:
    results.write_table(".aims.tsv", aims.table)
    results.write_table(".clusters.tsv", aims.genotypes.samples.select("FID", "IID", cluster=aims.clusters + 1))
    write_plink(results, ".aims", aims.panel)
