"""Telling autosomes from sex and mitochondrial chromosomes, which PLINK may have given numbers."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Flags, spread
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes
from openadmix.io.ids import few

NAMED = ("X", "Y", "XY", "M", "MT", "Z", "W", "PAR1", "PAR2")
# PLINK numbers these after a species' last autosome: from 23 in people, from 30 in cattle and from 39 in dogs.
CODED = ("X", "Y", "XY", "MT")
HUMAN_X = 23
SYNONYMS = {"M": "MT", "PAR1": "XY", "PAR2": "XY"}
# A pseudo-autosomal region leaves males a few heterozygotes on X.
MALE_X_HETEROZYGOSITY = 0.2
# Fewer heterozygotes than this could be lacking by chance.
EVIDENT_HETEROZYGOTES = 20
PROBED_SNPS, PROBED_SAMPLES = 5000, 200
SEXES = {"male": ["1", "M", "MALE"], "female": ["2", "F", "FEMALE"]}


def plain_names(chromosomes: pl.Series) -> pl.Series:
    """chr1 is 1, and chrx is X."""
    names = chromosomes.unique()
    return chromosomes.replace(names, names.str.to_uppercase().str.strip_prefix("CHR"))


def standard_names(chromosomes: pl.Series) -> pl.Series:
    """`plain_names`, in which M is MT too."""
    return plain_names(chromosomes).replace(SYNONYMS)


def codes_from(x: int) -> dict[str, str]:
    """The names of PLINK's numbers, given that of X."""
    return {str(number): name for number, name in enumerate(CODED, x)}


def numbers_among(names: Iterable[str]) -> list[int]:
    return sorted(int(name) for name in names if name.isascii() and name.isdigit() and len(name) < 4)


def of_sex(genotypes: Genotypes, sex: str) -> Flags:
    return np.asarray(genotypes.samples["sex"].str.to_uppercase().is_in(SEXES[sex]))


def decoded_names(genotypes: Genotypes) -> pl.Series:
    """Each variant's `standard_names`, with X, Y, XY and MT for their numbers. In doubt, 23 to 26 are human."""
    names = standard_names(genotypes.variants["chromosome"])
    x = _number_of_x(genotypes, names)
    return names.replace(codes_from(x or HUMAN_X)) if x or (x is None and _could_be_human(names)) else names


def _could_be_human(names: pl.Series) -> bool:
    return HUMAN_X <= max(numbers_among(names.unique()), default=0) < HUMAN_X + len(CODED) and "X" not in names


def listed_chromosomes(view: Genotypes, wanted: str | Iterable[str | int]) -> list[str]:
    """The `standard_names` of those in a list such as 1-4,22,X. Says which of its words match none."""
    words = [word for word in (re.split(r"[,\s]+", wanted) if isinstance(wanted, str) else map(str, wanted)) if word]
    names = standard_names(view.variants["chromosome"])
    present = set(names.unique())
    # Each sex chromosome goes by its name and by PLINK's number, whichever the file has.
    numbered = codes_from(max([HUMAN_X - 1, *numbers_among(present)]) + 1)
    aliases = {name: code for code, name in numbered.items()}
    pairs = pl.DataFrame({"own": names, "decoded": decoded_names(view)}).unique().rows()
    aliases |= {own: decoded for own, decoded in pairs if own != decoded}
    numbers = {alias if name.isdigit() else name: name if name.isdigit() else alias for name, alias in aliases.items()}
    chosen: set[str] = set()
    for word, plain in zip(words, standard_names(pl.Series(words, dtype=pl.String)), strict=True):
        found = {name for name in present if plain in (name, aliases.get(name))}
        if not found and (span := re.fullmatch(r"(\w+)-(?:CHR)?(\w+)", plain)):
            ends = [numbers.get(end, end) for end in standard_names(pl.Series(span.groups()))]
            if all(map(str.isdecimal, ends)):
                places = {name: numbers.get(name, name) for name in present}
                found = {name for name, n in places.items() if n.isdecimal() and int(ends[0]) <= int(n) <= int(ends[1])}
        if not found:
            runtime.note(f"--chr: {word!r} matches no chromosome. They are {few(names.unique(maintain_order=True))}.")
        chosen |= found
    return sorted(chosen)


def find_autosomes(genotypes: Genotypes) -> Flags:
    """Which variants are on autosomes. Says what it sets aside."""
    chromosomes = genotypes.variants["chromosome"]
    names = plain_names(chromosomes)
    if (x := _number_of_x(genotypes, names)) is None and names.is_in(codes_from(HUMAN_X)).any():
        runtime.note(
            "Chromosomes from 23 on are taken as autosomes: no male has calls on them to show otherwise. "
            "If some are X, Y, XY and MT, name them so or leave them out."
        )
    aside = np.asarray(names.is_in([*NAMED, *(codes_from(x) if x else ())]))
    if aside.all():
        raise InputError("No variant is on an autosome. Use --all-chromosomes to count the others.")
    if aside.any():
        listed = ", ".join(chromosomes.filter(aside).unique(maintain_order=True))
        runtime.note(f"Set aside {aside.sum():,} variants on chromosomes {listed}. --all-chromosomes keeps them.")
    return ~aside


def _number_of_x(genotypes: Genotypes, names: pl.Series) -> int | None:
    """The one among the last on which one sex is homozygous. 0 if there is none, and None if no call shows it."""
    numbers, males = numbers_among(names.unique()), of_sex(genotypes, "male")
    last = [number for number in numbers if number + len(CODED) > numbers[-1] or number == HUMAN_X]
    if not last or not males.any():
        return None

    def counts(sex: Flags, variants: pl.Series) -> tuple[int, int]:
        """The heterozygotes, and all calls."""
        samples, rows = np.flatnonzero(sex), np.flatnonzero(variants)
        if not len(samples) or not len(rows):
            return 0, 0
        view = genotypes.subset(samples[spread(len(samples), PROBED_SAMPLES)], rows[spread(len(rows), PROBED_SNPS)])
        return int(view.sample_counts[:, 1].sum()), int(view.sample_counts.sum())

    females, is_probed = of_sex(genotypes, "female"), HUMAN_X not in numbers and numbers[-1] > HUMAN_X + len(CODED)
    for number in last:
        on = names == str(number)
        (own, calls), (other, other_calls) = counts(males, on), counts(females, on)
        is_probed |= number == HUMAN_X and calls > 0
        if not calls:
            continue
        # In birds it is the females that have one copy.
        (low, low_calls), (high, high_calls) = sorted(((own, calls), (other, other_calls)), key=_rate)
        expected = low_calls * _rate((high, high_calls))
        if expected >= EVIDENT_HETEROZYGOTES and low <= MALE_X_HETEROZYGOSITY * expected:
            return number
        if number == HUMAN_X or not other_calls:
            usual = counts(males, ~names.is_in([*NAMED, *codes_from(number)]))
            expected = calls * (_rate(usual) if usual[1] else 0.1)
            if (number == HUMAN_X or expected >= EVIDENT_HETEROZYGOTES) and own <= MALE_X_HETEROZYGOSITY * expected:
                return number
    return 0 if is_probed else None


def _rate(counts: tuple[int, int]) -> float:
    return counts[0] / max(counts[1], 1)
