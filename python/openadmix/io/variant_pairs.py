"""Pairs of a model's variant and a cohort's, and whether their alleles can be the same."""

import polars as pl

from openadmix.io.chromosomes import HUMAN_X, codes_from, numbers_among, standard_names

COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A"}
SITE = ["chromosome", "position"]


def comparable(model: pl.DataFrame, cohort: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both tables of variants, with their chromosomes and alleles written alike, and each one's `row`."""
    names = [standard_names(frame["chromosome"]) for frame in (model, cohort)]
    alleles = pl.col("a1", "a2").str.to_uppercase().replace(["0", "."], None)
    first, second = (
        frame.select("id", _decoded(own, other), "position", alleles, row=pl.int_range(pl.len()))
        for frame, own, other in zip((model, cohort), names, names[::-1], strict=True)
    )
    return first, second


def _decoded(own: pl.Series, other: pl.Series) -> pl.Series:
    """PLINK's numbers for X, Y, XY and MT, if the other side has names in their place. XY is a part of X."""
    ours, theirs = set(own.unique()), set(other.unique())
    for x in (HUMAN_X, max(numbers_among(theirs), default=0) + 1):
        codes = codes_from(x)
        is_next = x == HUMAN_X or max(numbers_among(ours), default=0) < x + len(codes)
        if is_next and theirs.isdisjoint(codes) and any(codes[code] in theirs - ours for code in ours & set(codes)):
            own = own.replace(codes)
            break
    return own.replace("XY", "X")


def with_agreement(pairs: pl.DataFrame) -> pl.DataFrame:
    """Adds whether the alleles agree as they are or on the other strand, and for each whether they are swapped."""

    def agree(first: pl.Expr, second: pl.Expr) -> pl.Expr:
        # An unknown allele agrees with any other, so long as the known one does.
        equal = pl.col("a1") == first, pl.col("a2") == second
        return (equal[0] | equal[1]).fill_null(False) & (equal[0] & equal[1]).fill_null(True)

    a1, a2 = pl.col("a1_right"), pl.col("a2_right")
    c1, c2 = (allele.replace_strict(COMPLEMENTS, default="") for allele in (a1, a2))
    c1, c2 = pl.when(a1.is_not_null()).then(c1), pl.when(a2.is_not_null()).then(c2)
    return pairs.with_columns(
        direct=agree(a1, a2) | agree(a2, a1),
        flipped=agree(c1, c2) | agree(c2, c1),
        direct_swap=agree(a2, a1),
        flipped_swap=agree(c2, c1),
        complete=pl.col("a1").is_not_null() & pl.col("a2").is_not_null(),
        indel=(pl.col("a1").str.len_bytes() != pl.col("a2").str.len_bytes()).fill_null(False),
    )
