"""PLINK's text format: .ped and .map."""

from pathlib import Path

import numpy as np
import polars as pl

from openadmix import _core, runtime
from openadmix.io.column_names import SAMPLE_COLUMNS
from openadmix.io.formats.columns import companion, parse_tabs, read_variants
from openadmix.io.formats.spool import report_skipped, spooling
from openadmix.io.genotypes import Genotypes
from openadmix.io.text import decode


def open_ped(path: Path, scratch: Path | None) -> Genotypes:
    map_path = companion(path, ".map", ".pedsnp")
    variants = read_variants(map_path, ("chromosome", "id", "cm", "position"), optional=["cm"])
    with spooling(path, scratch) as spool:
        samples, alleles, multiallelic = _core.convert_ped(runtime.workers(), path, len(variants), spool.path)
        decode(path, samples)
        report_skipped(path, multiallelic.count(False), {"variants with more than two alleles": sum(multiallelic)})
        variants = variants.with_columns(pl.DataFrame(alleles, ["a1", "a2"], orient="row"))
        genotypes = spool.genotypes(parse_tabs(samples, SAMPLE_COLUMNS), variants, map_path)
    return genotypes.subset(variants=~np.array(multiallelic))
