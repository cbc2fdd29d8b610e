"""Finding a reference's variants in a cohort, whatever the order, strand and naming of its alleles."""

from typing import NamedTuple

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Flags, Indices
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes
from openadmix.io.model_sites import with_model_sites
from openadmix.io.variant_pairs import SITE, comparable, with_agreement
from openadmix.io.variants_only import refuse_variants_only_at_model

# Fewer variants than this are no evidence of a strand or a build.
EVIDENCE = 20
# A strand is evident if no more than this share of the other SNPs disagree.
STRAY_STRANDS = 0.01
# Unrelated variants that happen to share a position have compatible alleles about half the time.
CONCORDANT = 0.75
MODELS = "the model's"


class Match(NamedTuple):
    """In the cohort's order."""

    reference: Indices
    cohort: Indices
    swapped: Flags
    """Whether the cohort's A2 is the reference's A1."""


def shared_variants(reference: pl.DataFrame, cohort: Genotypes, whose: str = MODELS) -> tuple[Genotypes, Match]:
    """The cohort at the variants that match a model's."""
    cohort = with_model_sites(reference, cohort)
    match = match_variants(reference, cohort.variants, whose)
    refuse_variants_only_at_model(shared := cohort.subset(variants=match.cohort), match.swapped, len(reference))
    return shared, match


def match_variants(reference: pl.DataFrame, cohort: pl.DataFrame, whose: str = MODELS) -> Match:
    """By unique ID, and the rest by chromosome, position and alleles. Says how many of `whose` matched."""
    ours, theirs = comparable(reference, cohort)
    if ours.equals(theirs) and ((ours["id"] != ".") | (ours["position"] > 0)).all():
        runtime.note(f"Matched {len(ours):,} of {whose} {len(ours):,} variants: the two lists are the same.")
        return Match(np.arange(len(ours)), np.arange(len(ours)), np.zeros(len(ours), bool))
    named = (frame.filter((pl.col("id") != ".") & pl.col("id").is_unique()) for frame in (ours, theirs))
    by_id = _compared(next(named).join(next(named), on="id"), "by ID", "The same IDs stand for other variants", whose)
    columns = ["row", "row_right", "direct", "flipped", "direct_swap", "flipped_swap", "complete", "indel", "a1", "a2"]
    pairs = by_id.filter(pl.col("direct") | pl.col("flipped")).select(*columns, by_id=True)
    # If the IDs show that positions have moved, the IDs are all there is to go on.
    moved = len(by_id) >= EVIDENCE and (by_id["position"] != by_id["position_right"]).sum() > len(by_id) / 2
    if not moved and len(pairs) < min(len(ours), len(theirs)):
        ours = ours.filter(~pl.col("row").is_in(pairs["row"].implode()))
        theirs = theirs.filter(~pl.col("row").is_in(pairs["row_right"].implode()))
        placed = _by_position(ours, theirs, whose, trusted=len(pairs) >= EVIDENCE)
        pairs = pl.concat([pairs, placed.select(*columns, by_id=False)])
    pairs = _without_other_indels(pairs)
    if pairs.is_empty():
        raise InputError(
            f"None of {whose} variants, such as {_example(reference)}, is among the cohort's, such as "
            f"{_example(cohort)}. They must share IDs or a genome build, and write alleles alike."
        )
    return _oriented(pairs, len(reference), whose)


def _example(variants: pl.DataFrame) -> str:
    return "{id} at {chromosome}:{position} {a1}/{a2}".format(**variants.row(0, named=True))


def _compared(pairs: pl.DataFrame, how: str, fault: str | None, whose: str) -> pl.DataFrame:
    """`with_agreement`, unless so few pairs agree that they cannot be the same variants."""
    pairs, a1, a2 = with_agreement(pairs), pl.col("a1_right"), pl.col("a2_right")
    known = pairs.filter("complete", a1.is_not_null() | a2.is_not_null())
    known = known.group_by("row").agg((pl.col("direct") | pl.col("flipped")).any()) if fault else known[:0]
    if len(known) >= EVIDENCE and (agreeing := known["direct"].sum()) < CONCORDANT * len(known):
        raise InputError(
            f"Of {len(known):,} variants that match {whose} {how}, only {agreeing:,} have its alleles. "
            f"{fault}, or alleles are written differently."
        )
    return pairs


def _by_position(ours: pl.DataFrame, theirs: pl.DataFrame, whose: str, trusted: bool) -> pl.DataFrame:
    """`trusted` says that variants matched by ID have shown the build to be the same."""
    placed = (pl.col("position") > 0) & (pl.col("chromosome") != "0")
    ours, theirs = (frame.filter(placed, pl.len().over(SITE) <= EVIDENCE) for frame in (ours, theirs))
    other_build = f"The cohort seems to be on another genome build: lift it over, or give it {whose} IDs"
    # Where both sides have one variant twice, the first goes with the first.
    ours, theirs = (frame.with_columns(copy=pl.int_range(pl.len()).over(*SITE, "a1", "a2")) for frame in (ours, theirs))
    pairs = _compared(ours.join(theirs, on=[*SITE, "copy"]), "by position", None if trusted else other_build, whose)
    # Of the variants at one position, those that agree without a change of strand come first.
    pairs = pairs.filter(pl.col("direct") | (pl.col("flipped") & ~pl.col("direct").any().over("row")))
    # Then those that agree as written: A>AT and AT>A are two variants.
    exact = pl.col("direct") & ~pl.col("direct_swap")
    pairs = pairs.filter(exact | ~(exact.any().over("row") | exact.any().over("row_right")))
    pairs = pairs.filter(pl.col("row").is_unique() & pl.col("row_right").is_unique())
    by_chance = 0 < len(pairs) < min(EVIDENCE, min(len(ours), len(theirs)) / 100)
    if not trusted and (by_chance or _shifted(ours, theirs) > max(EVIDENCE, len(pairs))):
        raise InputError(f"Only {len(pairs):,} of {whose} {len(ours):,} variants match by position. {other_build}.")
    return pairs


def _without_other_indels(pairs: pl.DataFrame) -> pl.DataFrame:
    """An insertion with its alleles swapped reads as a deletion, so the SNPs must show that alleles are swapped."""
    swaps = pairs.filter("complete", "direct", ~pl.col("flipped"), ~pl.col("indel"))["direct_swap"]
    share = swaps.sum() / max(len(swaps), 1)
    is_believed = (pl.col("by_id") & (share > 0 or swaps.is_empty())) | (share >= 1 - STRAY_STRANDS)
    return pairs.filter(~(pl.col("indel") & pl.col("direct_swap")) | is_believed)


def _shifted(ours: pl.DataFrame, theirs: pl.DataFrame) -> int:
    """How many variants lie elsewhere in the cohort, but as far from both neighbours as in the model."""
    gaps = {"before": pl.col("position").diff(), "after": pl.col("position").diff(-1)}
    key = ["chromosome", *gaps]
    ours, theirs = (
        f.sort("chromosome", "position").with_columns(**gaps).unique(key, keep="none") for f in (ours, theirs)
    )
    return len(ours.join(theirs, on=key).filter(pl.col("position") != pl.col("position_right")))


def _are_as_written(ambiguous: pl.DataFrame) -> bool:
    """For A/T and C/G SNPs with no others to follow. The other strand would swap the alleles of many.

    Where all have the same two alleles, those are dummies, as from DArT, and have no strand.
    """
    alleles = {*ambiguous["a1"].unique(), *ambiguous["a2"].unique()}
    swaps = ambiguous["direct_swap"].sum()
    return len(ambiguous) >= EVIDENCE and (len(alleles) == 2 or swaps <= STRAY_STRANDS * len(ambiguous))


def _oriented(pairs: pl.DataFrame, n_reference: int, whose: str) -> Match:
    """A/T and C/G SNPs agree on both strands, so they follow the other SNPs if those are of one mind."""
    ambiguous = pl.col("direct") & pl.col("flipped") & (pl.col("direct_swap") != pl.col("flipped_swap"))
    witnesses = pairs.filter("complete", pl.col("direct") != pl.col("flipped"))["flipped"]
    flips = int(witnesses.sum())
    evident = len(witnesses) >= EVIDENCE and min(flips, len(witnesses) - flips) <= STRAY_STRANDS * len(witnesses)
    if len(witnesses) < EVIDENCE and not flips:
        evident = _are_as_written(pairs.filter(ambiguous))
    kept = (pairs if evident else pairs.filter(~ambiguous)).sort("row_right")
    if kept.is_empty():
        raise InputError(f"Only A/T and C/G SNPs match {whose}, so their strand cannot be told.")
    on_other_strand = ~pl.col("direct") | (ambiguous & (2 * flips > len(witnesses)))
    kept = kept.with_columns(
        other_strand=on_other_strand, swapped=pl.when(on_other_strand).then("flipped_swap").otherwise("direct_swap")
    )
    runtime.note(
        f"Matched {len(kept):,} of {whose} {n_reference:,} variants: "
        f"{kept['swapped'].sum():,} with swapped alleles, {kept['other_strand'].sum():,} on the other strand."
        + (
            ""
            if len(kept) == len(pairs)
            else f" Dropped {len(pairs) - len(kept):,} A/T and C/G SNPs of unclear strand."
        )
    )
    return Match(kept["row"].to_numpy(), kept["row_right"].to_numpy(), np.asarray(kept["swapped"]))
