"""Where the calls of a STRUCTURE file begin, and whether a sample has one row or two."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from openadmix import runtime
from openadmix.arrays import spread
from openadmix.errors import InputError
from openadmix.io.formats.loci import Alleles

# The name, population, flag, place and phenotype, and any extra columns.
MOST_LEADING = 12
HEADING = re.compile(
    r"(?i)(ind(iv(idual)?)?|sample|pop(ulation)?)?[._ ]?(s|id|name|label|flag|data)?|loc(data|ation)|phenotype"
)
COPY_MARK = re.compile(r"(?i)[._-]?[12ab]$")
PROBED_LOCI = 2000
# With this many loci, a sample's two alleles are sure to agree more often than those of neighbouring loci.
EVIDENT_LOCI, EVIDENT_ERRORS = 200, 2.0
# A locus is unlikely to lack this many heterozygotes by chance.
EVIDENT_HETEROZYGOTES = 5
MEND = "Begin the file with a row that names each locus once"


class Layout(NamedTuple):
    rows: int
    """For each sample."""
    leading: int
    """The columns before the calls."""
    loci: list[str] | None

    def alleles(self, matrix: Alleles) -> tuple[Alleles, Alleles]:
        """Views of the first and the second alleles, as samples × loci."""
        calls = matrix[:, self.leading :]
        return (calls[::2], calls[1::2]) if self.rows == 2 else (calls[:, ::2], calls[:, 1::2])


def find_layout(
    path: Path, headers: list[tuple[int, list[str]]], leading: list[list[str]], matrix: Alleles, padded: int | None
) -> Layout:
    """`leading` has the first words of each row of `matrix`, and `padded` counts those that stand apart."""
    names, width = [words[0] for words in leading], matrix.shape[1]
    rows = _rows_per_sample(path, names)
    if loci := _locus_names(path, headers, width, rows):
        return Layout(rows, width - len(loci) * (3 - rows), loci)
    layout = Layout(rows, padded or _count_leading(leading, matrix, rows), None)
    first, second = layout.alleles(matrix)
    if first.shape != second.shape or not first.size or (rows == 1 and not _are_pairs(first, second)):
        raise InputError(f"{path}: its columns do not seem to be two alleles for each locus. {MEND}.")
    runtime.note(
        f"{path} names no loci. It is read as {first.shape[1]:,} loci from column {layout.leading + 1} on, with "
        f"{'one row' if rows == 1 else 'two rows'} a sample. If that is wrong, {MEND[0].lower()}{MEND[1:]}."
    )
    return layout


def _rows_per_sample(path: Path, names: list[str]) -> int:
    distinct = len(set(names))
    if names[::2] == names[1::2] and 4 * distinct > len(names):
        return 2
    repeats = [index for index in range(1, len(names)) if names[index] == names[index - 1]]
    if 4 * len(repeats) <= len(names) and 2 * distinct > len(names):
        return 1
    if 4 * distinct <= len(names):
        raise InputError(f"{path}: its first column has only {distinct} different values. It must name the samples.")
    alone = next((name for name, other in zip(names[::2], names[1::2], strict=False) if name != other), names[-1])
    raise InputError(f"{path}: each sample needs one row, or else two that follow each other, but see {alone!r}.")


def _locus_names(path: Path, headers: list[tuple[int, list[str]]], width: int, rows: int) -> list[str] | None:
    loci = None
    for line, words in headers:
        # Map distances begin with -1, and a title is short.
        if re.fullmatch(r"-1(\.0*)?", words[0]) or (loci is None and _is_title(words, width, rows)):
            continue
        if loci is not None:
            raise InputError(
                f"{path}: line {line} is neither map distances nor a sample with {width:,} fields. "
                "A row of recessive alleles cannot be used, since dominant markers are not read."
            )
        loci = _once_each(words, rows)
        if 2 * len(set(loci)) <= len(loci):
            raise InputError(f"{path}: line {line} has {len(words):,} fields, but most samples have {width:,}.")
        if not 0 < width - len(loci) * (3 - rows) <= MOST_LEADING:
            raise InputError(
                f"{path}: line {line} names {len(loci):,} loci, which does not fit samples of {width:,} fields. Each "
                "needs its name, and then two alleles for each locus: side by side, or in two rows of the same name."
            )
    return loci


def _is_title(words: list[str], width: int, rows: int) -> bool:
    return (3 - rows) * len(words) < min(width - MOST_LEADING, width / 2) or len(words) == 1 < width - 4


def _once_each(words: list[str], rows: int) -> list[str]:
    """Without the headings of the leading columns, and without a second name for each locus."""
    loci = words[next((index for index, word in enumerate(words) if not HEADING.fullmatch(word)), 0) :]
    if rows == 2 or len(loci) % 2:
        return loci
    firsts, seconds = loci[::2], [COPY_MARK.sub("", name) for name in loci[1::2]]
    if firsts in (loci[1::2], seconds):
        return firsts
    return seconds if [COPY_MARK.sub("", name) for name in firsts] == seconds else loci


def _count_leading(leading: list[list[str]], matrix: Alleles, rows: int) -> int:
    """Up to the last column that cannot be a locus. A second column that could be populations is taken as that."""
    width: int = matrix.shape[1]
    start = min(MOST_LEADING, (width + 1) // 2)
    later = matrix[:, start + spread(width - start, PROBED_LOCI)]
    known, count = {*np.unique(later).tolist()}, 1
    are_snps = len(known) <= len("ACGT") + 1
    for column in range(1, start):
        values, words = matrix[:, column], [row[column] for row in leading]
        if rows == 2 and words[::2] != words[1::2]:
            break
        is_foreign = are_snps and not {*values[values >= 0].tolist()} <= known
        if 2 * (values < -1).sum() > len(values) or (is_foreign and (rows == 2 or column <= count + 1)):
            count = column + 1
    if rows == 1:
        return count + (width - count) % 2
    return 2 if count == 1 and width > 2 and _is_population(matrix[:, 1], later) else count


def _is_population(values: Alleles, loci: Alleles) -> bool:
    """Its samples are grouped by it, or it lacks the heterozygotes that a locus would have."""
    if (values < 0).any() or (values[::2] != values[1::2]).any():
        return False
    shares = np.unique_counts(values).counts / len(values)
    expected = len(values) / 2 * (1 - shares @ shares) * ((loci[::2] != loci[1::2]).mean() > 0.05)
    return bool(np.count_nonzero(np.diff(values)) < len(shares) or expected >= EVIDENT_HETEROZYGOTES)


def _are_pairs(first: Alleles, second: Alleles) -> bool:
    """Haploid calls, or counts, have a column for each locus, and would be paired in silence."""
    if first.shape[1] < EVIDENT_LOCI:
        return True
    probed = spread(first.shape[1] - 1, PROBED_LOCI)
    gain = (first[:, probed] == second[:, probed]).mean(axis=0) - (first[:, probed + 1] == second[:, probed]).mean(
        axis=0
    )
    return bool(gain.mean() > EVIDENT_ERRORS * gain.std() / np.sqrt(len(gain)))
