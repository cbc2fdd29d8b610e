"""From two named alleles for each call, as the text formats have them, to counts."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from openadmix import runtime
from openadmix.arrays import Flags
from openadmix.errors import InputError
from openadmix.io.formats.spool import chunks, report_skipped, spooling
from openadmix.io.genotypes import Genotypes, sample_frame
from openadmix.io.ids import few

Alleles = NDArray[np.int16]
"""Each allele as a number, which is negative if it is missing."""

NO_ALLELE = -1
MULTIALLELIC = "loci with more than two alleles"
# Stacks numbers the bases. Other programs do too, but not all in this order.
STACKS_BASES = {1: "A", 2: "C", 3: "G", 4: "T"}


class Counted(NamedTuple):
    counts: NDArray[np.int8]
    """Loci × samples, for the loci that are kept."""
    alleles: Alleles
    """A2 and A1 of each of those."""
    kept: Flags


def count_alleles(first: Alleles, second: Alleles, listed: Alleles | None = None) -> Counted:
    """From loci × samples. A2 is the lower number, unless the calls agree with the A2 and A1 that are `listed`."""
    lower, upper = np.minimum(first, second), np.maximum(first, second)
    missing = lower < 0
    high = np.where(missing, NO_ALLELE, upper).max(axis=1)
    low = np.where(missing, high[:, None], lower).min(axis=1)
    alleles = np.stack([low, np.where(high == low, NO_ALLELE, high)], axis=1)
    if listed is not None:
        agree = ((alleles[:, :, None] == listed[:, None, :]).any(axis=2) | (alleles < 0)).all(axis=1)
        alleles = np.where(agree[:, None], listed, alleles)
    a2, a1 = alleles.T[:, :, None]
    counts = (first == a2).astype(np.int8) + (second == a2)
    kept = ((counts + (first == a1) + (second == a1) == 2) | missing).all(axis=1)
    counts[missing] = -1
    return Counted(counts[kept], alleles[kept], kept)


def allele_names(alleles: Alleles, name: Callable[[int], str]) -> dict[str, pl.Series]:
    """The columns `a2` and `a1`."""
    codes, places = np.unique(alleles, return_inverse=True)
    names = pl.Series([name(code) if code >= 0 else "0" for code in codes.tolist()], dtype=pl.String)
    return {column: names.gather(places[:, side]) for side, column in enumerate(("a2", "a1"))}


def unplaced_variants(count: int, names: Sequence[str] | None = None) -> pl.DataFrame:
    """Made-up names hold the number of loci, so that they do not match those of another study."""
    ids = pl.format("snp{}of{}", pl.int_range(1, count + 1), pl.lit(count)) if names is None else pl.Series(names)
    ids = pl.select(id=ids).to_series()
    return pl.select(
        chromosome=pl.lit("0"), id=ids, cm=0.0, position=pl.lit(0, pl.Int64), a1=pl.lit("1"), a2=pl.lit("2")
    )


def samples_in_populations(path: Path, ids: Sequence[str], populations: Sequence[str] | None) -> pl.DataFrame:
    """The populations become the FIDs. Names that repeat, or are blank, are numbered."""
    name = pl.col("name")
    numbered = pl.format("{}_{}", name.replace("", "sample"), pl.int_range(1, pl.len() + 1))
    frame = pl.DataFrame({"name": ids}).with_columns(is_unclear=name.is_duplicated() | (name == ""))
    if unclear := frame["is_unclear"].sum():
        runtime.note(f"{path}: {unclear:,} samples have no name of their own, so each one's number is added to it.")
    names = frame.select(pl.when("is_unclear").then(numbered).otherwise(name)).to_series()
    if populations is None:
        return sample_frame(names)
    if len(distinct := (labels := pl.Series(populations)).unique(maintain_order=True)) > 1:
        runtime.note(f"{path}: its populations ({few(distinct)}) are the FIDs. --labels fid uses them.")
    return sample_frame(names, FID=labels)


def from_sample_rows(
    path: Path,
    scratch: Path | None,
    samples: pl.DataFrame,
    loci: Sequence[str] | None,
    calls: tuple[Alleles, Alleles],
    name: Callable[[int], str],
) -> Genotypes:
    """`calls` are the first and the second alleles, as samples × loci. `name` gives an allele's text."""
    n_samples, n_loci = calls[0].shape
    parts = list(chunks(n_loci, n_samples))
    used = np.unique(np.concatenate([np.unique_values(side[:, part]) for side in calls for part in parts]))
    used, alleles, masks = used[used >= 0], [], []
    with spooling(path, scratch) as spool:
        for part in parts:
            # In a file of only two codes, a locus that does not vary has both too.
            listed = np.tile(used, (part.stop - part.start, 1)) if len(used) == 2 else None
            counted = count_alleles(calls[0][:, part].T, calls[1][:, part].T, listed)
            spool.append(counted.counts)
            alleles.append(counted.alleles)
            masks.append(counted.kept)
        kept = np.concatenate(masks)
        _refuse_microsatellites(path, kept, len(used))
        report_skipped(path, int(kept.sum()), {MULTIALLELIC: int((~kept).sum())})
        variants = unplaced_variants(n_loci, loci).filter(kept)
        return spool.genotypes(samples, variants.with_columns(**allele_names(np.concatenate(alleles), name)))


def _refuse_microsatellites(path: Path, kept: Flags, n_codes: int) -> None:
    if 2 * kept.sum() >= len(kept):
        return
    found = f"{path}: {(~kept).sum():,} of its {len(kept):,} loci have more than two alleles"
    if n_codes > len(STACKS_BASES):
        raise InputError(
            f"{found}, so they seem to be microsatellites or haplotypes. openadmix needs SNPs: use STRUCTURE for these."
        )
    raise InputError(
        f"{found}. If they are microsatellites, use STRUCTURE, since openadmix needs SNPs. If they are SNPs, "
        "each call must be two alleles rather than a count, and a missing one must be marked as the format asks."
    )
