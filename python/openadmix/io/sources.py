"""From whatever the user names to `Genotypes`."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from openadmix import _core
from openadmix.errors import InputError
from openadmix.io import plink
from openadmix.io.genotypes import Genotypes, from_array

FilePath = str | os.PathLike[str]
Source = Genotypes | FilePath | Sequence[FilePath] | NDArray[np.generic]


def open_genotypes(source: Source) -> Genotypes:
    """Opens a PLINK set by its prefix or any of its files, several as one, or a samples × SNPs array."""
    if isinstance(source, Genotypes):
        return source
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, np.ndarray) or not all(isinstance(item, str | os.PathLike) for item in source):
        return from_array(np.asanyarray(source))
    if not source:
        raise InputError("No genotype file was given.")
    try:
        # A shell pattern such as chr1.* names each set three times.
        beds = {bed.resolve(): bed for bed in map(_find_bed, source)}
        return _join([plink.open_bed(bed) for bed in beds.values()])
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def stem(genotypes: Genotypes) -> str:
    """The default output prefix."""
    return genotypes.files[0].stem


def _find_bed(name: FilePath) -> Path:
    path = Path(name)
    if path.suffix.lower() in (".bed", ".bim", ".fam"):
        return path.with_suffix(".BED" if path.suffix.isupper() else ".bed")
    bed = Path(f"{path}.bed")
    if path.exists() and not bed.exists():
        raise InputError(f"{path} is not a PLINK binary set. Convert it with plink2 --make-bed.")
    return bed


def _join(parts: Sequence[Genotypes]) -> Genotypes:
    first = parts[0]
    if len(parts) == 1:
        return first
    aligned = [_in_order_of(first, part) for part in parts]
    return Genotypes(
        _core.Packed.stack([part.packed for part in aligned]),
        first.samples,
        pl.concat([part.variants for part in aligned], rechunk=True),
        tuple(file for part in parts for file in part.files),
    )


def _in_order_of(first: Genotypes, part: Genotypes) -> Genotypes:
    wanted, found = (genotypes.samples.select("FID", "IID") for genotypes in (first, part))
    if wanted.equals(found):
        return part
    for ids, others, here, there in ((wanted, found, first, part), (found, wanted, part, first)):
        if len(extra := ids.join(others, on=["FID", "IID"], how="anti")):
            raise InputError(
                f"Sample {' '.join(extra.row(0))} is in {here.files[0]} but not in {there.files[0]}. "
                "Files that are read together must hold the same samples."
            )
        if len(repeated := ids.filter(ids.is_duplicated())):
            raise InputError(
                f"{here.files[0]} has sample {' '.join(repeated.row(0))} twice, and its samples are not in the order "
                f"of {there.files[0]}, so they cannot be matched. Give each sample its own ID."
            )
    rows = wanted.join(found.with_row_index(), on=["FID", "IID"], how="left", maintain_order="left")["index"]
    return part.subset(samples=rows)
