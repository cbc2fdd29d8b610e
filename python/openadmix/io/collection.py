"""Several files, such as one for each chromosome, as one `Genotypes`."""

from collections.abc import Sequence

import polars as pl

from openadmix import _core
from openadmix.errors import InputError
from openadmix.io.chromosomes import plain_names
from openadmix.io.genotypes import Genotypes, Reserve
from openadmix.io.ids import match_all_samples


def join(parts: Sequence[Genotypes]) -> Genotypes:
    first = parts[0]
    if len(parts) == 1:
        return first
    aligned = [_in_order_of(first, part) for part in parts]
    variants = pl.concat([part.variants.with_columns(part=index) for index, part in enumerate(parts)], rechunk=True)
    _refuse_repeats(variants, parts)
    files = tuple(file for part in parts for file in part.files)
    packed, reserve = _core.Packed.stack([part.packed for part in aligned]), None
    if held := [part.reserve for part in aligned if part.reserve]:
        reserve = Reserve(_core.Packed.stack([rows.packed for rows in held]), pl.concat(rows.variants for rows in held))
    return Genotypes(packed, first.samples, variants.drop("part"), files, reserve)


def _in_order_of(first: Genotypes, part: Genotypes) -> Genotypes:
    wanted, found = first.samples["IID"], part.samples["IID"]
    # Formats differ in what they make of the FID, so it counts only where the IID is not enough.
    if wanted.equals(found) and (wanted.is_unique().all() or first.samples["FID"].equals(part.samples["FID"])):
        return part
    for here, there in ((first, part), (part, first)):
        ids = here.samples.select("FID", "IID")
        if len(extra := ids.join(there.samples, on="IID", how="anti")):
            raise InputError(
                f"Sample {extra['IID'][0]} is in {here.files[0]} but not in {there.files[0]}. "
                "Files that are read together must hold the same samples. To join different ones, use openadmix merge."
            )
        if len(repeated := ids.filter(ids.is_duplicated())):
            raise InputError(
                f"{here.files[0]} has sample {repeated['IID'][0]} twice, and its samples are not in the order "
                f"of {there.files[0]}, so they cannot be matched. Give each sample its own ID."
            )
    match_all_samples(first.files[0], first.samples, part.samples, report=False)
    return part.subset(samples=match_all_samples(part.files[0], part.samples, first.samples, report=False))


def _refuse_repeats(variants: pl.DataFrame, parts: Sequence[Genotypes]) -> None:
    placed = (pl.col("position") > 0) & (pl.col("chromosome") != "0")
    keys = variants.with_columns(plain_names(variants["chromosome"])).filter(placed | (pl.col("id") != "."))
    key: list[str | pl.Expr] = [
        "chromosome",
        "position",
        pl.min_horizontal("a1", "a2").alias("low"),
        pl.max_horizontal("a1", "a2").alias("high"),
    ]
    # Most variants are alone at their position, which is quick to see.
    shared = keys.filter(pl.struct("chromosome", "position").is_duplicated())
    groups = shared.group_by(*key, unplaced=pl.when(~placed).then("id"), maintain_order=True)
    repeats = groups.agg(pl.col("id").first(), pl.col("part").unique(maintain_order=True)).filter(
        pl.col("part").list.len() > 1
    )
    if len(repeats):
        repeat = repeats.row(0, named=True)
        here, there = (parts[index].files[0] for index in repeat["part"][:2])
        raise InputError(
            f"Variant {repeat['id']} at {repeat['chromosome']}:{repeat['position']} is in both {here} and {there}, "
            f"as are {len(repeats) - 1:,} others, and would count twice. Give each variant in one file only."
        )
