"""The files that hold a kinship, its components and relatives."""

from typing import Any

import polars as pl
from numpy.typing import NDArray

from openadmix.arrays import Counts
from openadmix.association.kinship.relatives import Relatives
from openadmix.io.results import ResultSet

DENSE_SUFFIXES = (".grm.bin", ".grm.N.bin", ".grm.id")
RELATIVE_SUFFIXES = (".relatives.tsv", ".unrelated.tsv")


def write_dense(results: ResultSet, matrix: NDArray[Any], markers: Counts, samples: pl.DataFrame) -> None:
    """GCTA's files: the lower triangle by rows, in float32."""
    with results.open(".grm.bin") as values, results.open(".grm.N.bin") as numbers:
        for row in range(len(matrix)):
            values.write(matrix[row, : row + 1].astype("<f4").data)
            numbers.write(markers[row, : row + 1].astype("<f4").data)
    with results.open(".grm.id") as file:
        samples.select("FID", "IID").write_csv(file, separator="\t", include_header=False, quote_style="never")


def write_relatives(results: ResultSet, relatives: Relatives, samples: pl.DataFrame) -> None:
    results.write_table(".relatives.tsv", relatives.pairs)
    results.write_table(
        ".unrelated.tsv", samples.select(pl.col("FID").alias("#FID"), "IID").filter(relatives.unrelated)
    )
