"""VCF and BCF. REF becomes A2, as in PLINK."""

from pathlib import Path

import polars as pl

from openadmix import _core, runtime
from openadmix.io.formats.columns import parse_tabs, variant_frame
from openadmix.io.formats.spool import report_skipped, spooling
from openadmix.io.genotypes import Genotypes, sample_frame


def open_variant_calls(path: Path, scratch: Path | None) -> Genotypes:
    with spooling(path, scratch) as spool:
        ids, text, multiallelic, without_genotypes = _core.convert_variant_calls(runtime.workers(), path, spool.path)
        skipped = {"multi-allelic records": multiallelic, "records with no GT field": without_genotypes}
        report_skipped(path, len(text), skipped)
        variants = parse_tabs(text, ("chromosome", "id", "position", "a1", "a2"))
        # A gVCF's stand-ins for an allele that was not seen.
        variants = variants.with_columns(pl.col("a1").replace(["<NON_REF>", "<*>"], "."))
        return spool.genotypes(sample_frame(ids), variant_frame(path, variants))
