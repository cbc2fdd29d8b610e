"""A model's variants that a VCF holds in multi-allelic records, or in a gVCF's blocks of reference calls."""

from dataclasses import replace

import numpy as np
import polars as pl

from openadmix import _core, runtime
from openadmix.errors import InputError
from openadmix.io.column_names import VARIANT_COLUMNS
from openadmix.io.genotypes import Genotypes
from openadmix.io.variant_pairs import SITE, comparable, with_agreement

# It takes this many of a gVCF's variants, all but this share in agreement, to show which of a model's alleles is REF.
EVIDENCE, STRAY_SHARE = 20, 0.01


def with_model_sites(model: pl.DataFrame, cohort: Genotypes) -> Genotypes:
    """The cohort, with a variant more for each of the model's that only its reserve holds."""
    if (reserve := cohort.reserve) is None:
        return cohort
    count = cohort.n_variants
    everything = pl.concat([cohort.variants.select(VARIANT_COLUMNS), reserve.variants.select(VARIANT_COLUMNS)])
    ours, theirs = comparable(model, everything)
    held = theirs[count:].with_columns(end=reserve.variants["end"])
    splits = _fitting(ours, held.filter(pl.col("end") == 0))["row_right"].unique().sort()
    added = everything[splits].with_columns(row=splits)
    if len(blocks := held.filter(pl.col("end") > 0)):
        records = pl.concat([theirs[:count], held.filter(pl.col("end") == 0).drop("end")])
        inside = _in_blocks(cohort, ours, records, blocks)
        inside = inside.with_columns(chromosome=everything["chromosome"].gather(inside["row"]), cm=0.0)
        added = pl.concat([added, inside.select(added.columns)])
    if added.is_empty():
        return replace(cohort, reserve=None)
    runtime.note(f"Took {len(added):,} of the model's variants from multi-allelic records or reference blocks.")
    packed = _core.Packed.stack([cohort.packed, reserve.packed.select_snps(added["row"].to_numpy() - count)])
    variants = pl.concat([cohort.variants, added.drop("row")], how="diagonal")
    order = variants.select(pl.arg_sort_by(pl.int_range(pl.len()).min().over("chromosome"), "position"))
    return replace(cohort, packed=packed, variants=variants, reserve=None).subset(
        variants=np.asarray(order.to_series())
    )


def _fitting(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """The pairs at one site, or of one ID, whose alleles agree."""
    named = ours.filter(pl.col("id") != ".", pl.col("id").is_unique()).join(theirs, on="id")
    columns = ["row", "row_right", "a1", "a2", "a1_right", "a2_right"]
    pairs = pl.concat(
        [ours.filter(pl.col("position") > 0).join(theirs, on=SITE).select(columns), named.select(columns)]
    )
    pairs = with_agreement(pairs.unique())
    return pairs.filter(pl.col("direct") | (pl.col("flipped") & ~pl.col("direct").any().over("row")))


def _in_blocks(cohort: Genotypes, ours: pl.DataFrame, records: pl.DataFrame, blocks: pl.DataFrame) -> pl.DataFrame:
    """The model's variants that have no record of their own, with REF as `a2` and their block's `row`."""
    spans = blocks.select(*SITE, "end", block="row").sort("position")
    inside = ours.join(records, on=SITE, how="anti").sort("position")
    inside = inside.join_asof(spans, on="position", by="chromosome", check_sortedness=False)
    inside = inside.filter(pl.col("position") <= pl.col("end"))
    # A block gives its first base only, so the variants that were called must show which allele is REF.
    witnesses = _fitting(ours, records.drop_nulls()).filter("complete", pl.col("direct") != pl.col("flipped"))
    as_written, swapped = (len(witnesses.filter("direct", pl.col("direct_swap") == swap)) for swap in (False, True))
    if len(inside) and (len(witnesses) < EVIDENCE or max(as_written, swapped) < (1 - STRAY_SHARE) * len(witnesses)):
        raise InputError(
            f"{cohort.files[0]} has {len(inside):,} of the model's variants inside reference blocks, but the "
            f"{len(witnesses):,} that it has as records do not show which of the model's alleles is REF. If both are "
            "on one genome build, write the blocks out with bcftools convert --gvcf2vcf --fasta-ref GENOME."
        )
    other, reference = ("a1", "a2") if as_written >= swapped else ("a2", "a1")
    alleles = {"a1": pl.col(other).fill_null("."), "a2": pl.col(reference).fill_null(".")}
    return inside.select("id", "position", row="block", **alleles)
