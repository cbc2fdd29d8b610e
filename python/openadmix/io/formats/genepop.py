"""Genepop: a title, the loci, and then each population's samples after a line that says Pop."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from openadmix.errors import InputError
from openadmix.io.formats.lines import Codes, numbered_lines
from openadmix.io.formats.loci import STACKS_BASES, from_sample_rows, samples_in_populations
from openadmix.io.genotypes import Genotypes

POP = re.compile(r"\s*pop(?:[ \t]+([^,]*?))?[,;\s]*", re.IGNORECASE)
# A call's code holds its number of digits above its two alleles, each of which is below 1,000.
ALLELE_BITS = 10
ALLELE_MASK = (1 << ALLELE_BITS) - 1
LOST_ZEROS = "A spreadsheet may have dropped leading zeros: format the calls as text"


class Sample(NamedTuple):
    line: int
    name: str
    block: int
    calls: NDArray[np.int32]


def open_genepop(path: Path, scratch: Path | None) -> Genotypes:
    lines = numbered_lines(path, held=True)
    title, loci, headings = _read_header(path, lines)
    samples = list(_read_samples(path, lines, len(loci), headings))
    if not samples:
        raise InputError(f"{path} has no sample after its line that says Pop.")
    _check_digits(path, samples, loci)
    first, second = np.empty((2, len(samples), len(loci)), np.int16)
    for row, sample in enumerate(samples):
        first[row], second[row] = sample.calls >> ALLELE_BITS & ALLELE_MASK, sample.calls & ALLELE_MASK
    first[first == 0], second[second == 0] = -1, -1
    frame = samples_in_populations(path, [sample.name for sample in samples], _populations(samples, headings))
    bases = STACKS_BASES if "Stacks" in title and ".haps." not in path.name else {}
    return from_sample_rows(path, scratch, frame, loci, (first, second), lambda code: bases.get(code, str(code)))


def _read_header(path: Path, lines: Iterator[tuple[int, str]]) -> tuple[str, list[str], list[str]]:
    """The title, the loci, and a list that holds whatever follows the first Pop."""
    title, loci = "", list[str]()
    for number, line in lines:
        if number == 1:
            title = line
        elif pop := POP.fullmatch(line):
            if loci:
                return title, loci, [pop[1] or ""]
            raise InputError(f"{path} names no loci. They must come between a line of title and the first Pop.")
        else:
            loci += filter(None, map(str.strip, re.split("[,\t]", line)))
    raise InputError(f"{path} has no line that says Pop, so it is not a whole Genepop file.")


def _read_samples(path: Path, lines: Iterator[tuple[int, str]], n_loci: int, headings: list[str]) -> Iterator[Sample]:
    """Adds to `headings` at each Pop. A sample's calls may run over several lines."""
    codes = Codes(path, _parse_call, f"a call of 4 or 6 digits, such as 0102. {LOST_ZEROS}")
    for start, line in lines:
        if pop := POP.fullmatch(line):
            headings.append(pop[1] or "")
            continue
        name, comma, text = line.partition(",")
        if not comma:
            raise InputError(f"{path}: line {start} should be a sample's name, a comma and {n_loci:,} calls.")
        parts = [codes.of(start, text.replace(",", " ").split(), np.int32)]
        found = len(parts[0])
        while found < n_loci:
            number, line = next(lines, (0, ","))
            if "," in line or POP.fullmatch(line):
                break
            parts.append(codes.of(number, line.split(), np.int32))
            found += len(parts[-1])
        if found != n_loci:
            raise InputError(
                f"{path}: the sample on line {start} has {found:,} calls, but {n_loci:,} loci are named. The first "
                "line is a title, and the loci follow it, on a line each or with commas between them."
            )
        yield Sample(start, name.strip(), len(headings) - 1, np.concatenate(parts))


def _parse_call(word: str) -> int | None:
    """Two or three digits are a haploid call, which is stored as a homozygote."""
    if re.fullmatch("0{1,6}", word):
        return 0
    if not re.fullmatch("[0-9]{2,4}|[0-9]{6}", word):
        return None
    half = len(word) // 2
    first, second = (word[:half], word[half:]) if len(word) > 3 else (word, word)
    return (len(word) << ALLELE_BITS | int(first)) << ALLELE_BITS | int(second)


def _check_digits(path: Path, samples: list[Sample], loci: list[str]) -> None:
    """Without its first zero, the diploid call 0102 reads as the haploid 102."""
    usual, could_be_diploid = np.zeros(len(loci), np.int32), True
    for sample in samples:
        digits = sample.calls >> 2 * ALLELE_BITS
        usual = np.where(usual == 0, digits, usual)
        if len(odd := np.flatnonzero((digits != 0) & (digits != usual))):
            raise InputError(
                f"{path}: line {sample.line} has {digits[odd[0]]} digits for locus {loci[odd[0]]}, but earlier "
                f"lines have {usual[odd[0]]}. {LOST_ZEROS}."
            )
        could_be_diploid = could_be_diploid and bool(((sample.calls & ALLELE_MASK) % 100 <= len(STACKS_BASES)).all())
    if could_be_diploid and set(usual.tolist()) - {0} == {3}:
        raise InputError(f"{path} has calls such as 102 in place of 0102. {LOST_ZEROS}.")


def _populations(samples: list[Sample], headings: list[str]) -> list[str]:
    """The word after Pop, or the name that all of a population's samples share, or else its number."""
    members: dict[int, list[str]] = {}
    for sample in samples:
        members.setdefault(sample.block, []).append(sample.name)
    shared = {block: names[0] for block, names in members.items() if len(names) > 1 and len(set(names)) == 1}
    return [headings[sample.block] or shared.get(sample.block) or f"pop{sample.block + 1}" for sample in samples]
