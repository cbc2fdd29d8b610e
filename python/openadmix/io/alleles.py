"""Finding a reference's variants in a cohort, whatever the order, strand and naming of its alleles."""

from typing import NamedTuple

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Flags, Indices
from openadmix.errors import InputError
from openadmix.io.chromosomes import plain_names
from openadmix.io.genotypes import Genotypes
from openadmix.io.sources import VARIANT_CALLS

COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A"}
# Fewer variants than this are no evidence of a strand or a build.
EVIDENCE = 20
# A strand is evident if no more than this share of the other SNPs disagree.
STRAY_STRANDS = 0.01
# Unrelated variants that happen to share a position have compatible alleles about half the time.
CONCORDANT = 0.75
LEAST_CALLS = 50
# People of any population have two reference alleles at a third or more of common SNPs.
LEAST_REFERENCE_HOMOZYGOTES = 0.01


class Match(NamedTuple):
    """In the cohort's order."""

    reference: Indices
    cohort: Indices
    swapped: Flags
    """Whether the cohort's A2 is the reference's A1."""


def shared_variants(reference: pl.DataFrame, cohort: Genotypes) -> tuple[Genotypes, Match]:
    """The cohort at the variants that match a model's."""
    match = match_variants(reference, cohort.variants)
    _refuse_variants_only(shared := cohort.subset(variants=match.cohort))
    return shared, match


def _refuse_variants_only(shared: Genotypes) -> None:
    if not any(path.name.lower().endswith((*VARIANT_CALLS, ".pgen")) for path in shared.files):
        return
    calls, reference_homozygotes = shared.sample_counts.sum(axis=1), shared.sample_counts[:, 2]
    lacking = (calls >= LEAST_CALLS) & (reference_homozygotes < LEAST_REFERENCE_HOMOZYGOTES * calls)
    if lacking.any():
        raise InputError(
            f"{shared.files[0]} lists only the sites that differ from the reference genome: 0/0 calls are lacking in "
            f"{shared.name_samples(lacking)}, which would bias the ancestry. Call every site of the model, "
            "for example with bcftools call without --variants-only."
        )


def match_variants(reference: pl.DataFrame, cohort: pl.DataFrame) -> Match:
    """By unique ID, and the rest by chromosome, position and alleles. Says how many matched."""
    ours, theirs = _prepared(reference), _prepared(cohort)
    named = (frame.filter((pl.col("id") != ".") & pl.col("id").is_unique()) for frame in (ours, theirs))
    by_id = _compared(next(named).join(next(named), on="id"), "by ID", "The same IDs stand for other variants")
    columns = ["row", "row_right", "direct", "flipped", "direct_swap", "flipped_swap", "complete"]
    pairs = by_id.filter(pl.col("direct") | pl.col("flipped")).select(columns)
    # If the IDs show that positions have moved, the IDs are all there is to go on.
    moved = len(by_id) >= EVIDENCE and (by_id["position"] != by_id["position_right"]).sum() > len(by_id) / 2
    if not moved and len(pairs) < min(len(ours), len(theirs)):
        ours = ours.filter(~pl.col("row").is_in(pairs["row"].implode()))
        theirs = theirs.filter(~pl.col("row").is_in(pairs["row_right"].implode()))
        pairs = pl.concat([pairs, _by_position(ours, theirs, trusted=len(pairs) >= EVIDENCE).select(columns)])
    if pairs.is_empty():
        raise InputError(
            f"None of the model's variants, such as {_example(reference)}, is among the cohort's, such as "
            f"{_example(cohort)}. They must share IDs or a genome build, and write alleles alike."
        )
    return _oriented(pairs, len(reference))


def _example(variants: pl.DataFrame) -> str:
    return "{id} at {chromosome}:{position} {a1}/{a2}".format(**variants.row(0, named=True))


def _prepared(variants: pl.DataFrame) -> pl.DataFrame:
    alleles = pl.col("a1", "a2").str.to_uppercase().replace(["0", "."], None)
    return variants.select("id", plain_names(variants["chromosome"]), "position", alleles, row=pl.int_range(pl.len()))


def _compared(pairs: pl.DataFrame, how: str, fault: str | None) -> pl.DataFrame:
    """Adds whether the alleles agree as they are or on the other strand, and for each whether they are swapped."""

    def agree(first: pl.Expr, second: pl.Expr) -> pl.Expr:
        # An unknown allele agrees with any other, so long as the known one does.
        equal = pl.col("a1") == first, pl.col("a2") == second
        return (equal[0] | equal[1]).fill_null(False) & (equal[0] & equal[1]).fill_null(True)

    a1, a2 = pl.col("a1_right"), pl.col("a2_right")
    c1, c2 = (allele.replace_strict(COMPLEMENTS, default="") for allele in (a1, a2))
    c1, c2 = pl.when(a1.is_not_null()).then(c1), pl.when(a2.is_not_null()).then(c2)
    pairs = pairs.with_columns(
        direct=agree(a1, a2) | agree(a2, a1),
        flipped=agree(c1, c2) | agree(c2, c1),
        direct_swap=agree(a2, a1),
        flipped_swap=agree(c2, c1),
        complete=pl.col("a1").is_not_null() & pl.col("a2").is_not_null(),
    )
    known = pairs.filter("complete", a1.is_not_null() | a2.is_not_null())
    known = known.group_by("row").agg((pl.col("direct") | pl.col("flipped")).any()) if fault else known[:0]
    if len(known) >= EVIDENCE and (agreeing := known["direct"].sum()) < CONCORDANT * len(known):
        raise InputError(
            f"Of {len(known):,} variants that match the model's {how}, only {agreeing:,} have its alleles. "
            f"{fault}, or alleles are written differently."
        )
    return pairs


def _by_position(ours: pl.DataFrame, theirs: pl.DataFrame, trusted: bool) -> pl.DataFrame:
    """`trusted` says that variants matched by ID have shown the build to be the same."""
    site = ["chromosome", "position"]
    placed = (pl.col("position") > 0) & (pl.col("chromosome") != "0")
    ours, theirs = (frame.filter(placed, pl.len().over(site) <= EVIDENCE) for frame in (ours, theirs))
    other_build = "The cohort seems to be on another genome build: lift it over, or give it the model's IDs"
    pairs = _compared(ours.join(theirs, on=site), "by position", None if trusted else other_build)
    # Of the variants at one position, those that agree without a change of strand come first.
    pairs = pairs.filter(pl.col("direct") | (pl.col("flipped") & ~pl.col("direct").any().over("row")))
    pairs = pairs.filter(pl.col("row").is_unique() & pl.col("row_right").is_unique())
    by_chance = 0 < len(pairs) < min(EVIDENCE, min(len(ours), len(theirs)) / 100)
    if not trusted and (by_chance or _shifted(ours, theirs) > max(EVIDENCE, len(pairs))):
        raise InputError(f"Only {len(pairs):,} of the model's {len(ours):,} variants match by position. {other_build}.")
    return pairs


def _shifted(ours: pl.DataFrame, theirs: pl.DataFrame) -> int:
    """How many variants lie elsewhere in the cohort, but as far from both neighbours as in the model."""
    gaps = {"before": pl.col("position").diff(), "after": pl.col("position").diff(-1)}
    key = ["chromosome", *gaps]
    ours, theirs = (
        f.sort("chromosome", "position").with_columns(**gaps).unique(key, keep="none") for f in (ours, theirs)
    )
    return len(ours.join(theirs, on=key).filter(pl.col("position") != pl.col("position_right")))


def _oriented(pairs: pl.DataFrame, n_reference: int) -> Match:
    """A/T and C/G SNPs agree on both strands, so they follow the other SNPs if those are of one mind."""
    ambiguous = pl.col("direct") & pl.col("flipped") & (pl.col("direct_swap") != pl.col("flipped_swap"))
    witnesses = pairs.filter("complete", pl.col("direct") != pl.col("flipped"))["flipped"]
    flips = int(witnesses.sum())
    evident = len(witnesses) >= EVIDENCE and min(flips, len(witnesses) - flips) <= STRAY_STRANDS * len(witnesses)
    kept = (pairs if evident else pairs.filter(~ambiguous)).sort("row_right")
    if kept.is_empty():
        raise InputError("Only A/T and C/G SNPs match the model's, so their strand cannot be told.")
    on_other_strand = ~pl.col("direct") | (ambiguous & (2 * flips > len(witnesses)))
    kept = kept.with_columns(
        other_strand=on_other_strand, swapped=pl.when(on_other_strand).then("flipped_swap").otherwise("direct_swap")
    )
    runtime.note(
        f"Matched {len(kept):,} of the model's {n_reference:,} variants: "
        f"{kept['swapped'].sum():,} with swapped alleles, {kept['other_strand'].sum():,} on the other strand."
        + (
            ""
            if len(kept) == len(pairs)
            else f" Dropped {len(pairs) - len(kept):,} A/T and C/G SNPs of unclear strand."
        )
    )
    return Match(kept["row"].to_numpy(), kept["row_right"].to_numpy(), np.asarray(kept["swapped"]))
