"""PLINK's text format: .ped and .map."""

from pathlib import Path

import numpy as np
import polars as pl

from openadmix import _core, runtime
from openadmix.io.formats.columns import companion, first_width, parse_tabs, read_columns, variant_frame
from openadmix.io.formats.spool import report_skipped, spooling
from openadmix.io.genotypes import SAMPLE_COLUMNS, Genotypes


def open_ped(path: Path, scratch: Path | None) -> Genotypes:
    map_path = companion(path, ".map", ".pedsnp")
    text = map_path.read_bytes()
    columns = ("chromosome", "id", "position") if first_width(text) == 3 else ("chromosome", "id", "cm", "position")
    variants = variant_frame(map_path, read_columns(map_path, columns, text))
    with spooling(path, scratch) as spool:
        samples, alleles, multiallelic = _core.convert_ped(runtime.workers(), path, len(variants), spool.path)
        report_skipped(path, multiallelic.count(False), {"variants with more than two alleles": sum(multiallelic)})
        variants = variants.with_columns(pl.DataFrame(alleles, ["a1", "a2"], orient="row"))
        genotypes = spool.genotypes(parse_tabs(samples, SAMPLE_COLUMNS), variants, map_path)
    return genotypes.subset(variants=~np.array(multiallelic))
