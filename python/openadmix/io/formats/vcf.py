"""VCF and BCF. REF becomes A2, as in PLINK."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from openadmix import _core, runtime
from openadmix.io.formats.columns import parse_tabs, variant_frame
from openadmix.io.formats.spool import report_skipped, spooling
from openadmix.io.genotypes import Genotypes, Reserve, sample_frame


def open_variant_calls(path: Path, scratch: Path | None) -> Genotypes:
    with spooling(path, scratch) as spool:
        found = _core.convert_variant_calls(runtime.workers(), path, spool.path)
        reserved, ends = found["reserved"].astype(np.int64).reshape(-1, 2).T
        skipped = {
            "multi-allelic records": found["multiallelic"],
            "reference blocks": int(np.count_nonzero(ends)),
            "records with no GT field": found["without_genotypes"],
            f"odd records (the first is {found['first_fault']})": found["odd"],
        }
        report_skipped(path, found["variants"].count(b"\n") - len(reserved), skipped)
        if dropped := found["without_reads"]:
            runtime.note(f"{path}: {dropped:,} calls of 0/0 rest on no read, and are taken as missing.")
        variants = parse_tabs(found["variants"], ("chromosome", "id", "position", "a1", "a2"))
        rows = spool.genotypes(sample_frame(found["samples"]), variant_frame(path, variants))
    if not len(reserved):
        return rows
    held, is_variant = rows.subset(variants=reserved), np.ones(rows.n_variants, bool)
    is_variant[reserved] = False
    return replace(rows.subset(variants=is_variant), reserve=Reserve(held.packed, held.variants.with_columns(end=ends)))
