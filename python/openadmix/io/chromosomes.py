"""Telling autosomes from sex and mitochondrial chromosomes."""

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Flags, spread
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes

NAMED = ("X", "Y", "XY", "M", "MT", "Z", "W", "PAR1", "PAR2")
# PLINK's codes for human X, Y, XY and MT. In cattle and dogs they are autosomes.
CODED = ("23", "24", "25", "26")
# A pseudo-autosomal region leaves males a few heterozygotes on X.
MALE_X_HETEROZYGOSITY = 0.2
PROBED_SNPS = 5000
SEXES = {"male": ["1", "M", "MALE"], "female": ["2", "F", "FEMALE"]}


def plain_names(chromosomes: pl.Series) -> pl.Series:
    """chr1 is 1, and chrx is X."""
    names = chromosomes.unique()
    return chromosomes.replace(names, names.str.to_uppercase().str.strip_prefix("CHR"))


def of_sex(genotypes: Genotypes, sex: str) -> Flags:
    return np.asarray(genotypes.samples["sex"].str.to_uppercase().is_in(SEXES[sex]))


def find_autosomes(genotypes: Genotypes) -> Flags:
    """Which variants are on autosomes. Says what it sets aside."""
    chromosomes = genotypes.variants["chromosome"]
    names = chromosomes.unique(maintain_order=True)
    plain = plain_names(names)

    def on(*wanted: str) -> Flags:
        return np.asarray(chromosomes.is_in(names.filter(plain.is_in(wanted)).to_list()))

    aside = on(*NAMED)
    if plain.is_in(CODED).any():
        coded = on(*CODED)
        is_x = _males_are_homozygous(genotypes, on("23"), ~aside & ~coded)
        if is_x:
            aside = aside | coded
        elif is_x is None:
            runtime.note(
                "Chromosomes 23 to 26 are taken as autosomes: no male has calls on 23 to show otherwise. "
                "If they are X, Y, XY and MT, name them so or leave them out."
            )
    if aside.all():
        raise InputError("No variant is on an autosome. Use --all-chromosomes to count the others.")
    if aside.any():
        listed = ", ".join(chromosomes.filter(aside).unique(maintain_order=True))
        runtime.note(f"Set aside {aside.sum():,} variants on chromosomes {listed}. --all-chromosomes keeps them.")
    return ~aside


def _males_are_homozygous(genotypes: Genotypes, on_23: Flags, on_autosomes: Flags) -> bool | None:
    males = of_sex(genotypes, "male")

    def heterozygosity(variants: Flags) -> float | None:
        rows = np.flatnonzero(variants)
        counts = genotypes.subset(males, rows[spread(len(rows), PROBED_SNPS)]).sample_counts.sum(axis=0)
        return float(counts[1] / counts.sum()) if counts.any() else None

    if not males.any() or (rate := heterozygosity(on_23)) is None:
        return None
    usual = heterozygosity(on_autosomes)
    return rate <= MALE_X_HETEROZYGOSITY * (0.1 if usual is None else usual)
