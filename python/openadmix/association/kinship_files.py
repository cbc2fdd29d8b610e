"""Kinships as GCTA, KING and PLINK write them, or as a plain matrix."""

import gzip
import os
import zlib
from pathlib import Path

import numpy as np
import polars as pl

from openadmix import machine
from openadmix.arrays import Indices, floats
from openadmix.association.blas import Reals
from openadmix.association.genomic import PrincipalComponents, relatives_matrix
from openadmix.association.kinship import Kinship
from openadmix.association.relatives import Relatives
from openadmix.compute.relatives import DEGREES
from openadmix.errors import InputError, reading
from openadmix.io.formats.columns import first_width, read_columns
from openadmix.io.results import ResultSet
from openadmix.io.tables import read_lines, split_rows

GCTA_SUFFIXES = (".grm.bin", ".grm.sp", ".grm.gz")
DENSE_SUFFIXES = (".grm.bin", ".grm.N.bin", ".grm.id")
COMPONENT_SUFFIXES = (".eigenvec", ".eigenval")
RELATIVE_SUFFIXES = (".relatives.tsv", ".unrelated.tsv")


def write_dense(results: ResultSet, matrix: Reals, markers: int, samples: pl.DataFrame) -> None:
    """GCTA's files: the lower triangle by rows, in float32."""
    counts = np.full(len(matrix), markers, "<f4")
    with results.open(".grm.bin") as values, results.open(".grm.N.bin") as numbers:
        for row in range(len(matrix)):
            values.write(matrix[row, : row + 1].astype("<f4").data)
            numbers.write(counts[: row + 1].data)
    with results.open(".grm.id") as file:
        samples.select("FID", "IID").write_csv(file, separator="\t", include_header=False, quote_style="never")


def write_components(results: ResultSet, components: PrincipalComponents, samples: pl.DataFrame) -> None:
    vectors = pl.from_numpy(
        floats(components.vectors), [f"PC{n + 1}" for n in range(len(components.eigenvalues))], orient="row"
    )
    results.write_table(".eigenvec", samples.select(pl.col("FID").alias("#FID"), "IID").hstack(vectors), exact=True)
    results.write_matrix(".eigenval", components.eigenvalues[:, None])


def write_relatives(results: ResultSet, relatives: Relatives, samples: pl.DataFrame) -> None:
    results.write_table(".relatives.tsv", relatives.pairs)
    results.write_table(
        ".unrelated.tsv", samples.select(pl.col("FID").alias("#FID"), "IID").filter(relatives.unrelated)
    )


def read_kinship(name: str | os.PathLike[str], samples: pl.DataFrame, *, rows: Indices | None = None) -> Kinship:
    """For these `rows` of the samples, or all. The file may hold others too, in any order.

    It is GCTA's .grm.bin, .grm.sp or .grm.gz, or their prefix; a table of pairs with a column KINSHIP, as KING
    writes; or a square matrix of text. One with no IDs, in it or in NAME.id, must have all the samples in order.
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
            ids = _read_ids(Path(f"{base}.grm.id"))
            kinship = _gcta(path, len(ids), _places(ids, wanted, path))
        elif "KINSHIP" in "".join((lines := read_lines(path))[:5]).upper() and (pairs := _king(path, lines, wanted)):
            kinship = pairs
        else:
            matrix, named = _plain(path, lines)
            if named is None and len(matrix) != len(samples):
                raise InputError(
                    f"{path} has no IDs, so it needs {len(samples):,} rows, one a sample, not {len(matrix):,}."
                )
            places = _places(named, wanted, path) if named is not None else rows
            kinship = Kinship(matrix) if places is None else Kinship(matrix).take(places)
    return Kinship.of(kinship, len(wanted), str(path))


def _read_ids(path: Path) -> pl.DataFrame:
    text = path.read_bytes()
    ids = read_columns(path, ("FID", "IID") if first_width(text) > 1 else ("IID",), text)
    return ids[1:] if ids[0, 0] in ("#FID", "#IID") else ids


def _matched(ids: pl.DataFrame, samples: pl.DataFrame) -> pl.Series:
    """Each sample's row of `ids`, or null. The FID counts only where the IID is not enough."""
    repeats = ids["IID"].is_duplicated().any() or samples["IID"].is_duplicated().any()
    key = ["FID", "IID"] if repeats and "FID" in ids.columns else ["IID"]
    rows = ids.select(key).with_row_index().unique(key, keep="none")
    return samples.select(key).join(rows, on=key, how="left", maintain_order="left")["index"]


def _places(ids: pl.DataFrame, samples: pl.DataFrame, path: Path) -> Indices:
    if (rows := _matched(ids, samples)).has_nulls():
        raise InputError(
            f"The IDs of {path}, such as {ids['IID'][0]}, do not match: {rows.null_count():,} of the samples, such as "
            f"{samples['IID'].filter(rows.is_null())[0]}, are not there, or are there twice."
        )
    return rows.to_numpy().astype(np.int64)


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
    except (gzip.BadGzipFile, EOFError, zlib.error):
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


def _separator(line: str) -> str:
    return next((separator for separator in "\t;," if separator in line.strip()), " ")


def _king(path: Path, lines: list[str], samples: pl.DataFrame) -> Kinship | None:
    """KING's values are half of GCTA's. Pairs beyond the third degree are noise."""
    rows = split_rows(lines, _separator(next(line for line in reversed(lines) if line.strip(" \t,;"))))
    heads = ([cell.lstrip("#").upper().replace("IID", "ID") for cell in row.cells] for row in rows[:5])
    top, names = next(((n, head) for n, head in enumerate(heads) if {"ID1", "ID2", "KINSHIP"} <= set(head)), (0, []))
    if not names:
        return None
    body = rows[top + 1 :]
    if odd := next((row for row in body if len(row.cells) != len(names)), None):
        raise InputError(f"{path}: line {odd.line} has {len(odd.cells)} fields, not {len(names)}.")
    columns = {name: pl.Series([row.cells[n] for row in body], dtype=pl.String) for n, name in enumerate(names)}
    values = columns["KINSHIP"].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if values.has_nulls():
        raise InputError(f"{path}: line {body[values.is_null().arg_true()[0]].line} has no number under KINSHIP.")
    sides = (
        pl.DataFrame({"IID": columns[f"ID{n}"], "FID": columns.get(f"FID{n}", columns.get("FID", columns[f"ID{n}"]))})
        for n in (1, 2)
    )
    table = pl.DataFrame([_matched(samples, side).alias(name) for side, name in zip(sides, "ab", strict=True)])
    if body and table["a"].is_null().all() and table["b"].is_null().all():
        raise InputError(f"The IDs of {path}, such as {columns['ID1'][0]}, do not match any of the samples.")
    pairs = table.select(low=pl.min_horizontal("a", "b"), high=pl.max_horizontal("a", "b"), value=values.fill_nan(0))
    pairs = pairs.filter(pl.col("low") != pl.col("high"), pl.col("value") > DEGREES[-1]).unique(["low", "high"])
    rows_of_pairs = pairs.select("low", "high").to_numpy().astype(np.int64)
    return Kinship(sparse=relatives_matrix(len(samples), rows_of_pairs, 2 * pairs["value"].to_numpy()))


def _plain(path: Path, lines: list[str]) -> tuple[Reals, pl.DataFrame | None]:
    """The last rows and columns are the square. Above it may be titles and a header, and before it IDs."""
    lines = [line for line in lines if line.strip(" \t,;")]
    separator = _separator(lines[-1]) if lines else " "
    width = len(split_rows(lines[-1:], separator)[0].cells) if lines else 0
    for id_columns in range(3):
        size, ids = width - id_columns, []
        if not 1 < size <= len(lines):
            continue
        matrix = np.empty((size, size))
        try:
            for row, line in enumerate(lines[-size:]):
                cells = split_rows([line if separator == "," else line.replace(",", ".")], separator)[0].cells
                matrix[row] = np.array(cells[id_columns:], np.float64).reshape(size)
                ids.append(cells[:id_columns])
        except ValueError:
            continue
        above = split_rows(lines[:-size][-1:], separator)
        header = above[0].cells[-size:] if above and len(above[0].cells) >= size else None
        # Numeric IDs and a header of them look like one more row and column, which no variance could match.
        if header is not None and id_columns == 0 and len(lines) - size > 1 and len(above[0].cells) == width:
            continue
        if id_columns:
            return matrix, pl.DataFrame(ids, ["FID", "IID"][-id_columns:], orient="row")
        if (beside := Path(f"{path}.id")).is_file() and len(named := _read_ids(beside)) == size:
            return matrix, named
        return matrix, None if header is None else pl.DataFrame({"IID": header})
    raise InputError(
        f"{path} is not a square matrix of numbers, nor a table with the columns ID1, ID2 and KINSHIP. "
        f"It has {len(lines):,} lines, and the last has {width:,} fields."
    )
