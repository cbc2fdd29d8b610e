"""STRUCTURE's input. Its layout is set in a file of parameters that seldom travels with it, so it is worked out."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from openadmix import runtime
from openadmix.arrays import spread
from openadmix.errors import InputError
from openadmix.io.formats.lines import Codes, cells, numbered_lines
from openadmix.io.formats.loci import NO_ALLELE, STACKS_BASES, Alleles, from_sample_rows, samples_in_populations
from openadmix.io.formats.structure_layout import MOST_LEADING, Layout, find_layout
from openadmix.io.genotypes import Genotypes

# Letters are numbered from here on, above any allele's size.
LETTERS = 30_000
WORD = -2
"""In a leading column, what is no allele."""
NUMBERS_FOR_MISSING = (0, 9, 99, 999)
PROBED_LOCI = 2000


class SampleLine(NamedTuple):
    line: int
    text: str
    width: int


def open_structure(path: Path, scratch: Path | None) -> Genotypes:
    rows = [SampleLine(number, line, len(_words(line))) for number, line in numbered_lines(path, held=True)]
    above, rows = _split_header(path, rows)
    codes = Codes(path, _parse_allele, "an allele's number, or -9 for a missing one")
    matrix, leading = np.empty((len(rows), rows[0].width), np.int16), []
    for row, values in zip(rows, matrix, strict=True):
        words = _words(row.text)
        leading.append([word.strip() for word in words[:MOST_LEADING]])
        values[:MOST_LEADING] = [
            WORD if (code := _parse_allele(word.upper())) is None else code for word in leading[-1]
        ]
        values[MOST_LEADING:] = codes.of(row.line, words[MOST_LEADING:], np.int16)
    headers = [(row.line, [word.strip() for word in _words(row.text)]) for row in above if row.text[0] != "#"]
    layout = find_layout(path, headers, leading, matrix, _before_padding(rows[0].text))
    for row, words in zip(rows, leading, strict=True):
        codes.of(row.line, words[layout.leading :], np.int16)
    first, second = layout.alleles(matrix)
    is_stacks = any("Stacks" in row.text for row in above[:1])
    for code in [0] if is_stacks else _numbers_for_missing(path, first, second):
        matrix[matrix == code] = NO_ALLELE
    bases = STACKS_BASES if is_stacks else {}
    samples = samples_in_populations(path, *_names(layout, leading))
    return from_sample_rows(
        path, scratch, samples, layout.loci, (first, second), lambda code: bases.get(code) or _name(code)
    )


def _words(line: str) -> list[str]:
    """Names may hold spaces where something else separates the fields, but some writers mix tabs and spaces."""
    words = cells(line)
    if line.count(" ") > len(words) and "\t" in line:
        return line.split()
    return list(filter(str.strip, words))


def _before_padding(line: str) -> int | None:
    """ipyrad leaves empty columns between a sample's description and its calls."""
    before, padding, _ = line.partition("\t\t\t")
    return len(_words(before)) if padding and 0 < len(_words(before)) < MOST_LEADING else None


def _split_header(path: Path, rows: list[SampleLine]) -> tuple[list[SampleLine], list[SampleLine]]:
    if not rows:
        raise InputError(f"{path} is empty.")
    width = Counter(row.width for row in reversed(rows)).most_common(1)[0][0]
    ends_in_call = (
        row.width == width and _parse_allele(_words(row.text)[-1].strip().upper()) is not None for row in rows
    )
    start = next((index for index, is_sample in enumerate(ends_in_call) if is_sample), None)
    if start is None or width < 2:
        raise InputError(f"{path} has no line with a sample's name and then alleles, as a STRUCTURE file has.")
    if ragged := next((row for row in rows[start:] if row.width != width), None):
        raise InputError(
            f"{path}: line {ragged.line} has {ragged.width:,} fields, but most have {width:,}. Write -9 for a missing "
            "allele and _ for a space in a name, and remove any rows of phase."
        )
    return rows[:start], rows[start:]


def _parse_allele(word: str) -> int | None:
    if re.fullmatch(r"-[0-9]+|NA?|[?.-]", word):
        return NO_ALLELE
    if re.fullmatch("[0-9]{1,4}", word):
        return int(word)
    return LETTERS + ord(word) if word in ("A", "C", "G", "T") else None


def _name(code: int) -> str:
    """To PLINK and to `project`, 0 is an allele that is not known, so the allele 0 is written as 00."""
    return chr(code - LETTERS) if code >= LETTERS else str(code or "00")


def _numbers_for_missing(path: Path, first: Alleles, second: Alleles) -> list[int]:
    """Any number may be chosen to mean missing: PLINK and Stacks use 0, which to ipyrad is an allele."""
    probed = spread(first.shape[1], PROBED_LOCI)
    first, second = first[:, probed], second[:, probed]
    both, heterozygous, found = np.concatenate([first, second]), first != second, []
    for code in NUMBERS_FOR_MISSING:
        if not (has_code := (both == code).any(axis=0)).any():
            continue
        is_other = (both != code) & (both >= 0)
        high = np.where(is_other, both, NO_ALLELE).max(axis=0)
        is_third = (is_other & (both != high)).any(axis=0)[has_code].mean() > 0.5
        is_never_mixed = heterozygous.any() and not (heterozygous & ((first == code) | (second == code))).any()
        if is_third or (is_never_mixed and len(np.unique(both[is_other])) > 1):
            runtime.note(f"{path}: {code} is taken to mean a missing allele.")
            found.append(code)
    return found


def _names(layout: Layout, leading: list[list[str]]) -> tuple[list[str], list[str] | None]:
    """The samples' names, and their populations if there is a second column."""
    rows = leading[:: layout.rows]
    return [row[0] for row in rows], [row[1] for row in rows] if layout.leading > 1 else None
