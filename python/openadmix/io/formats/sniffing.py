"""Telling formats apart by their first lines, where their names do not."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from openadmix.errors import InputError
from openadmix.io.formats import beagle, consumer, genepop, hapmap
from openadmix.io.formats.lines import numbered_lines
from openadmix.io.genotypes import Genotypes

Reader = Callable[[Path, Path | None], Genotypes]

PROBED_LINES, PROBED_CHARACTERS = 200, 1000
BEAGLE = re.compile(r"(?i)#?marker[\s,;]+allele|\S+\s+[0-3ACGT]\s+[0-3ACGT](\s+[01]\.\d+){3}")
OXFORD = re.compile(r"(\S+\s+){2,3}\d+\s+\S+\s+\S+(\s+[01](\.\d+)?){3}(\s|$)")


def _first_lines(path: Path, count: int) -> list[str]:
    """Their starts, or nothing if the file is not text."""
    with suppress(InputError), closing(numbered_lines(path)) as lines:
        return [line[:PROBED_CHARACTERS] for _, line in islice(lines, count)]
    return []


def is_oxford(path: Path) -> bool:
    """Its .gen is Genepop's suffix too."""
    return any(map(OXFORD.match, _first_lines(path, 1)))


def reader_by_content(path: Path) -> Reader | None:
    lines = _first_lines(path, PROBED_LINES)
    if ".beagle" in path.name.lower() or (lines and BEAGLE.match(lines[0])):
        return beagle.open_beagle
    if any(map(hapmap.HEADER.match, lines)):
        return hapmap.open_hapmap
    if any(map(consumer.HEADER.match, lines)) or (lines and _is_consumer_record(lines[-1])):
        return consumer.open_consumer
    if any(map(genepop.POP.fullmatch, lines[2:])):
        return genepop.open_genepop
    return None


def _is_consumer_record(line: str) -> bool:
    record = consumer.RECORD.match(line)
    return bool(record and record["first"] and re.match(r"(rs|i)\d", record["id"]))
