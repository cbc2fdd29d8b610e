"""VCF and BCF. REF becomes A2, as in PLINK."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from openadmix import _core, runtime
from openadmix.io.formats.columns import parse_tabs, variant_frame
from openadmix.io.formats.spool import report_skipped, spooling
from openadmix.io.genotypes import Genotypes, Reserve, sample_frame


def open_variant_calls(path: Path, scratch: Path | None, likelihoods: bool | None = None) -> Genotypes:
    """`likelihoods` says whether to use those rather than the calls. With None the file's depth decides."""
    with spooling(path, scratch) as calls, spooling(path, scratch) as cells:
        found = _core.convert_variant_calls(
            runtime.workers(), path, calls.path, cells.path, likelihoods=likelihoods, is_beagle=False
        )
        table = found["table"] if found["with_likelihoods"] else None
        reserved, ends = found["reserved"].astype(np.int64).reshape(-1, 2).T
        is_kept = np.ones(found["variants"].count(b"\n"), bool)
        is_kept[found["uncalled"]] = table is not None
        reserved, ends = reserved[is_kept[reserved]], ends[is_kept[reserved]]
        skipped = {
            "multi-allelic records": found["multiallelic"],
            "reference blocks": int(np.count_nonzero(ends)),
            "records with no GT field": found["without_genotypes"] + int(np.count_nonzero(~is_kept)),
            f"odd records (the first is {found['first_fault']})": found["odd"],
        }
        is_kept[reserved] = False
        report_skipped(path, int(is_kept.sum()), skipped)
        if table is None and (dropped := found["without_reads"]):
            runtime.note(f"{path}: {dropped:,} calls of 0/0 rest on no read, and are taken as missing.")
        variants = variant_frame(path, parse_tabs(found["variants"], ("chromosome", "id", "position", "a1", "a2")))
        rows = calls.genotypes(sample_frame(found["samples"]), variants)
        has_choice = likelihoods is None and found["with_likelihoods"] and len(found["uncalled"]) < len(variants)
        if table is not None:
            packed = cells.genotypes(rows.samples, variants, table=table).packed
            rows = replace(rows, packed=packed.with_calls(rows.packed) if has_choice else packed)
    if has_choice:
        runtime.note(
            f"{path}: using the genotype likelihoods, since low depth leaves calls in doubt. --calls uses the calls."
            if rows.has_likelihoods
            else f"{path}: using the calls, which the genotype likelihoods would not better. --likelihoods uses those."
        )
    held = rows.subset(variants=reserved)
    reserve = Reserve(held.packed, held.variants.with_columns(end=ends)) if len(reserved) else None
    return replace(rows.subset(variants=is_kept), reserve=reserve)
