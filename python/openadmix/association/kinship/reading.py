"""Reading kinships as GCTA, KING, PLINK and others write them, or as a plain matrix."""

import gzip
import os
import zlib
from pathlib import Path

import numpy as np
import polars as pl

from openadmix import machine
from openadmix.arrays import Indices
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.kinship.pair_tables import read_pairs
from openadmix.association.kinship.pedigree import relatives_matrix
from openadmix.association.kinship.text import read_ids, read_square
from openadmix.association.kinship.writing import DENSE_SUFFIXES
from openadmix.errors import InputError, reading
from openadmix.io.formats.columns import read_columns
from openadmix.io.ids import match_all_samples
from openadmix.io.text import read_lines

GCTA_SUFFIXES = (".grm.bin", ".grm.sp", ".grm.gz")


def read_kinship(name: str | os.PathLike[str], samples: pl.DataFrame, *, rows: Indices | None = None) -> Kinship:
    """Reads a kinship that any program wrote.

    Parameters
    ----------
    name : str or path
        GCTA's .grm.bin, .grm.sp or .grm.gz, or their prefix; a table of pairs, as KING, PLINK, vcftools and GEMMA
        write; or a square matrix of text. It may hold other samples too, in any order. One with no IDs, in it or in
        NAME.id, must have all the samples in order.
    samples : DataFrame
        The cohort's `samples`.
    rows : array of int, optional
        Those of them to read. By default, all.

    Returns
    -------
    Kinship
        In the order of the samples.

    Examples
    --------
    >>> import numpy as np
    >>> cohort = oa.open_genotypes("cohort.bed")
    >>> np.savetxt("kinship.txt", oa.kinship(cohort).to_numpy())
    >>> oa.read_kinship("kinship.txt", cohort.samples).to_numpy().shape
    (120, 120)
    """
    path = Path(name)
    base = next(
        (str(path).removesuffix(s) for s in (*GCTA_SUFFIXES, *DENSE_SUFFIXES) if str(path).endswith(s)), str(path)
    )
    if not path.is_file() or path.name.endswith(DENSE_SUFFIXES):
        path = next((found for suffix in GCTA_SUFFIXES if (found := Path(base + suffix)).is_file()), path)
    wanted = samples if rows is None else samples[rows]
    with reading():
        if path.name.endswith(GCTA_SUFFIXES):
            ids = read_ids(Path(f"{base}.grm.id"))
            kinship = _gcta(path, len(ids), match_all_samples(path, ids, wanted))
        elif pairs := read_pairs(path, lines := read_lines(path), wanted):
            kinship = pairs
        else:
            matrix, named = read_square(path, lines)
            if named is None and len(matrix) != len(samples):
                raise InputError(
                    f"{path} has no IDs, so it needs {len(samples):,} rows, one a sample, not {len(matrix):,}."
                )
            places = match_all_samples(path, named, wanted) if named is not None else rows
            kinship = Kinship(matrix) if places is None else Kinship(matrix).take(places)
    return Kinship.of(kinship, len(wanted), str(path))


def _gcta(path: Path, size: int, places: Indices) -> Kinship:
    if path.suffix != ".sp":
        machine.require_memory(12 * len(places) ** 2, f"Reading {path}", "Use a sparse kinship.")
    if path.suffix == ".bin":
        if path.stat().st_size != 2 * size * (size + 1):
            raise InputError(f"{path} is not the size of a kinship of the {size:,} samples in its .grm.id.")
        stored, matrix = np.memmap(path, "<f4", "r"), np.empty((len(places),) * 2, np.float32)
        for row, place in enumerate(places):
            earlier = np.flatnonzero(places <= place)
            matrix[row, earlier] = matrix[earlier, row] = stored[place * (place + 1) // 2 + places[earlier]]
        return Kinship(matrix)
    is_sparse = path.suffix == ".sp"
    try:
        text = path.read_bytes() if is_sparse else gzip.decompress(path.read_bytes())
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise InputError(f"{path} is not a whole gzip file.") from None
    cells = read_columns(path, ("row", "column", "value") if is_sparse else ("row", "column", "markers", "value"), text)
    numbers = cells.cast(pl.Float64, strict=False).to_numpy()
    indices = numbers[:, :2] - (not is_sparse)
    if not ((indices >= 0) & (indices < size)).all():
        raise InputError(f"{path} has sample numbers that are not among the {size:,} of its .grm.id.")
    pairs, first = np.unique(np.sort(indices.astype(np.int64), axis=1), axis=0, return_index=True)
    own, values = pairs[:, 0] == pairs[:, 1], numbers[first, -1]
    diagonal = np.ones(size)
    diagonal[pairs[own, 0]] = values[own]
    kinship = Kinship(sparse=relatives_matrix(size, pairs[~own], values[~own], diagonal)).take(places)
    return kinship if is_sparse else Kinship(kinship.to_numpy(np.float32))
