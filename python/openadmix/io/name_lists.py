"""Files that name one sample on each line, in order."""

import re
from pathlib import Path

from openadmix.errors import InputError
from openadmix.io.headers import ID_HEADING, heading_of
from openadmix.io.text import read_lines

ALIGNMENTS = re.compile(r"(?i)(?:.*[/\\])?(.+)\.(?:bam|cram|sam)")


def sample_name(word: str) -> str:
    """A BAM file stands for the sample of its name."""
    return match[1] if (match := ALIGNMENTS.fullmatch(word)) else word


def read_names(path: Path, lines: list[str] | None = None) -> list[str]:
    """Without any heading. `lines` are the file's, if it has been read."""
    cells = ((number, line.strip(" \t,;").strip('"')) for number, line in enumerate(lines or read_lines(path), 1))
    names = {number: sample_name(cell) for number, cell in cells if cell}
    for number, name in names.items():
        if re.search(r'[\s,;"]', name):
            raise InputError(f"{path}: line {number} has more than one word. Give only one name on each line.")
    listed = list(names.values())
    return listed[1:] if listed and ID_HEADING.fullmatch(heading_of(listed[0])) else listed
