"""PLINK 2 sets, through pgenlib. REF becomes A2."""

import os
import re
from pathlib import Path

import numpy as np
import polars as pl

from openadmix.errors import InputError
from openadmix.io.column_names import SAMPLE_COLUMNS, VARIANT_COLUMNS
from openadmix.io.formats.columns import companion, read_columns
from openadmix.io.formats.spool import chunks, report_skipped, spooling
from openadmix.io.genotypes import Genotypes, sample_frame

PSAM_NAMES = {"FID": "FID", "PAT": "father", "MAT": "mother", "SEX": "sex"}


def _read_psam(path: Path) -> pl.DataFrame:
    text = path.read_bytes()
    header = re.search(rb"(?m)^(?:\xef\xbb\xbf)?#([FI]ID\b.*)", text)
    if not header:
        return read_columns(path, SAMPLE_COLUMNS, text)
    names = header[1].decode(errors="replace").split()
    if "IID" not in names or len(set(names)) < len(names):
        raise InputError(f"{path}: the header line must name an IID column, and no column twice.")
    # Blank lines in place of the header keep the line numbers in messages right.
    table = read_columns(path, names, b"\n" * text.count(b"\n", 0, header.end()) + text[header.end() :])
    return sample_frame(table["IID"], **{ours: table[name] for name, ours in PSAM_NAMES.items() if name in names})


def open_pgen(path: Path, scratch: Path | None) -> Genotypes:
    try:
        import pgenlib
    except ImportError:
        raise InputError(f"Reading {path} needs pgenlib. Install it, or convert with plink2 --make-bed.") from None
    pvar_path, psam_path = companion(path, ".pvar", ".pvar.zst", ".bim"), companion(path, ".psam", ".fam")
    samples = _read_psam(psam_path)
    try:
        with pgenlib.PvarReader(os.fsencode(pvar_path)) as pvar, spooling(path, scratch) as spool:
            total = pvar.get_variant_ct()
            kept = [index for index in range(total) if pvar.get_allele_ct(index) == 2]
            report_skipped(path, len(kept), {"multi-allelic variants": total - len(kept)})
            with pgenlib.PgenReader(os.fsencode(path), raw_sample_ct=len(samples), pvar=pvar) as pgen:
                for rows in chunks(len(kept), len(samples)):
                    counts = np.empty((len(kept[rows]), len(samples)), np.int8)
                    pgen.read_list(np.array(kept[rows], np.uint32), counts)
                    spool.append(2 - counts)
            columns = {
                "chromosome": [pvar.get_variant_chrom(index) for index in kept],
                "id": [pvar.get_variant_id(index) for index in kept],
                "a1": [pvar.get_allele_code(index, 1) for index in kept],
                "a2": [pvar.get_allele_code(index, 0) for index in kept],
            }
            positions = pl.Series([pvar.get_variant_pos(index) for index in kept], dtype=pl.Int64)
            variants = pl.DataFrame(columns).cast(pl.String).with_columns(cm=0.0, position=positions)
            return spool.genotypes(samples, variants.select(VARIANT_COLUMNS), pvar_path, psam_path)
    except (RuntimeError, pl.exceptions.PolarsError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InputError(f"{path}, with {pvar_path.name} and {psam_path.name}: {' '.join(reason.split())}") from None
