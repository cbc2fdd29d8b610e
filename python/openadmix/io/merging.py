"""Sets of different samples as one, on the variants that they share."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Flags
from openadmix.errors import InputError
from openadmix.io.alleles import shared_variants
from openadmix.io.column_names import VARIANT_COLUMNS
from openadmix.io.formats.spool import chunks, spooling
from openadmix.io.genotypes import Genotypes
from openadmix.io.ids import few
from openadmix.io.model_sites import with_model_sites
from openadmix.io.sources import FilePath, Source, main_file, open_calls
from openadmix.io.variant_pairs import COMPLEMENTS, comparable
from openadmix.io.variants_only import refuse_variants_only_at_model


class Aligned(NamedTuple):
    """One set, at the variants that have matched so far."""

    genotypes: Genotypes
    swapped: Flags


def merge(
    sources: Sequence[Source],
    *,
    scratch: FilePath | None = None,
    check_hashes: bool = True,
    threads: int | None = None,
    quiet: bool = False,
) -> Genotypes:
    """Joins sets of different samples, such as a study and a reference panel, on the variants that all share.

    Variants are matched as `project` matches them, allowing for swapped alleles and for the other strand.

    Parameters
    ----------
    sources : sequence
        Two or more of anything that `open_genotypes` takes. The first gives the variants' order, names and alleles.
    scratch : str or path, optional
        The folder for the nameless file that holds the merged calls. By default, the system's.
    check_hashes : bool, default True
        Whether to refuse a packed EIGENSOFT set whose IDs have changed since it was written.
    threads : int, optional
        By default, all that may be used.
    quiet : bool, default False
        Whether to keep silent on what was matched, swapped and dropped.

    Returns
    -------
    Genotypes
        The samples of each source in turn. Its `write_bed` saves it.

    Raises
    ------
    InputError
        If a sample is in two sources, or if the sources share no IDs of variants and no genome build.

    Examples
    --------
    >>> oa.merge(["cohort.bed", "new.vcf.gz"])
    <Genotypes: 126 samples x 3,000 variants>
    """
    if isinstance(sources, str | os.PathLike | Genotypes) or len(sources := _without_companions(sources)) < 2:
        raise InputError("Merging takes two or more sets of genotypes, each with its own samples.")
    with runtime.running(threads, quiet):
        parts = [open_calls(source, "Merging", scratch, check_hashes) for source in sources]
        names = [str(part.files[0]) if part.files else f"set {number}" for number, part in enumerate(parts, 1)]
        samples = _all_samples(parts, names)
        variants, aligned = _align(parts, names)
        for name, part in zip(names, parts, strict=True):
            if (dropped := part.n_variants - len(variants)) > 0:
                runtime.note(f"{name}: dropped {dropped:,} of {part.n_variants:,} variants, which not all sets share.")
        with spooling(Path("merged"), None if scratch is None else Path(scratch)) as spool:
            for rows in chunks(len(variants), len(samples)):
                runtime.status(f"Merging variant {rows.start + 1:,} of {len(variants):,}")
                spool.append(np.concatenate([_counts(part, rows) for part in aligned], axis=1))
            merged = spool.genotypes(samples, variants)
    return replace(merged, files=tuple(file for part in parts for file in part.files))


def _without_companions(sources: Sequence[Source]) -> list[Source]:
    """A shell pattern such as panel.* names a set by each of its files. One name twice is a repeat."""
    first_names: dict[Path, FilePath] = {}
    return [
        source
        for source in sources
        if not isinstance(source, str | os.PathLike)
        or first_names.setdefault(main_file(source).resolve(), source) == source
    ]


def _all_samples(parts: list[Genotypes], names: list[str]) -> pl.DataFrame:
    samples = pl.concat([part.samples.with_columns(part=index) for index, part in enumerate(parts)], how="diagonal")
    # Formats differ in what they make of the FID, so it counts only where a set needs it to tell its own apart.
    key = ["IID"] if all(part.samples["IID"].is_unique().all() for part in parts) else ["FID", "IID"]
    repeats = samples.filter(pl.col("part").n_unique().over(key) > 1)
    if len(repeats):
        holders = repeats.join(repeats[:1], on=key, how="semi")["part"].unique().sort()
        here, there = (names[index] for index in holders[:2])
        raise InputError(
            f"{here} and {there} have samples in common, which would count twice: "
            f"{few(repeats['IID'].unique(maintain_order=True))}. Drop them from one with openadmix convert --remove "
            "or, if they are different samples, rename them."
        )
    return samples.drop("part")


def _align(parts: list[Genotypes], names: list[str]) -> tuple[pl.DataFrame, list[Aligned]]:
    first = with_model_sites(parts[1].variants, parts[0])
    variants, aligned = first.variants.select(VARIANT_COLUMNS), [Aligned(first, np.zeros(first.n_variants, bool))]
    for part, name in zip(parts[1:], names[1:], strict=True):
        runtime.note(f"Matching {name} with {names[0]}.")
        variants = _with_unseen_alleles(variants, part.variants, [view for view, _ in aligned])
        part = replace(part, variants=_with_unseen_alleles(part.variants, variants, [part]))
        try:
            shared, match = shared_variants(variants, part, "the first set's")
        except InputError as error:
            raise InputError(f"Cannot merge {name} with {names[0]}. {error}") from None
        order = np.argsort(match.reference)
        rows, added = match.reference[order], Aligned(shared.subset(variants=order), match.swapped[order])
        aligned = [*(Aligned(view.subset(variants=rows), swapped[rows]) for view, swapped in aligned), added]
        variants = _completed(variants[rows], added)
        _note_moved(name, variants, added.genotypes.variants)
    refuse_variants_only_at_model(*aligned[0], parts[1].n_variants)
    return variants, aligned


def _with_unseen_alleles(variants: pl.DataFrame, others: pl.DataFrame, holders: list[Genotypes]) -> pl.DataFrame:
    """One person's file names only the alleles that they have, so AA would not match another's GG, nor would no call.

    A variant that lacks an allele takes it from its namesake among `others`. `holders` have its calls.
    """
    ours, theirs = comparable(variants, others)
    if not ours["a1"].has_nulls():
        return variants
    named = (frame.filter(pl.col("id") != ".", pl.col("id").is_unique()) for frame in (ours, theirs))
    pairs = ours.join(
        next(named).select("row", "id").join(next(named), on="id"), on="row", how="left", maintain_order="left"
    )
    a1, a2, other_a1, other_a2 = map(pl.col, ("a1", "a2", "a1_right", "a2_right"))
    has_no_call = pl.Series(~np.any([view.variant_counts.any(axis=1) for view in holders], axis=0))
    is_blank = a1.is_null() & a2.is_null() & has_no_call
    found = pairs.select(
        a1=pl.when(is_blank).then(other_a1).when(a1.is_null() & other_a1.is_null() & (a2 != other_a2)).then(other_a2),
        a2=pl.when(is_blank).then(other_a2),
    )
    return variants.with_columns(found[name].fill_null(variants[name]) for name in ("a1", "a2"))


def _completed(variants: pl.DataFrame, added: Aligned) -> pl.DataFrame:
    """With the alleles that only the added set names, on the first set's strand."""
    ours, theirs = comparable(variants, added.genotypes.variants)
    a1, a2 = (
        theirs[own].zip_with(pl.Series(~added.swapped), theirs[other]) for own, other in (("a1", "a2"), ("a2", "a1"))
    )
    is_direct = ((ours["a1"] == a1) | (ours["a2"] == a2)).fill_null(False)
    found = {name: allele.zip_with(is_direct, allele.replace(COMPLEMENTS)) for name, allele in (("a1", a1), ("a2", a2))}
    return variants.with_columns(
        variants[name].zip_with(ours[name].is_not_null() | allele.is_null(), allele) for name, allele in found.items()
    )


def _note_moved(name: str, ours: pl.DataFrame, theirs: pl.DataFrame) -> None:
    here, there = ours["position"], theirs["position"]
    if moved := ((here != there) & (here > 0) & (there > 0)).sum():
        runtime.note(
            f"{name}: {moved:,} variants match by ID and alleles but lie at other positions, as on another genome "
            "build. They take the first set's positions."
        )


def _counts(part: Aligned, rows: slice) -> np.typing.NDArray[np.int8]:
    """Variants × samples. A missing call that is swapped becomes 3, which is missing too."""
    counts = part.genotypes.packed.select_snps(np.arange(rows.start, rows.stop)).unpack(runtime.workers())
    counts[part.swapped[rows]] = 2 - counts[part.swapped[rows]]
    return counts
