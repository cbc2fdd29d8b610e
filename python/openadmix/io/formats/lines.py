"""Genotypes that are kept as text, line by line."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from openadmix import machine, runtime
from openadmix.errors import InputError

LINE_CHARACTERS = 1 << 28
# For the formats that are held whole while they are read, which takes up to this many times their size.
HELD_BYTES, MEMORY_PER_BYTE = 2 << 30, 4
LINES_PER_STATUS = 10_000


def numbered_lines(path: Path, *, held: bool = False) -> Generator[tuple[int, str]]:
    """The lines that hold anything, without quotes, of a plain, gzipped or zipped file. `held` limits its size."""
    number = size = 0
    if held:
        _check_size(path, path.stat().st_size)
        machine.require_memory(MEMORY_PER_BYTE * path.stat().st_size, f"Reading {path}", "Give it as VCF or .bed.")
    try:
        with ExitStack() as stack:
            text = io.TextIOWrapper(_unpacked(path, stack), "utf-8-sig")
            for number, line in enumerate(iter(lambda: text.readline(LINE_CHARACTERS), ""), 1):
                if len(line) == LINE_CHARACTERS:
                    raise InputError(f"{path}: line {number} is longer than the limit of 256 MiB.")
                if held and (size := size + len(line)) > HELD_BYTES:
                    _check_size(path, size)
                if number % LINES_PER_STATUS == 0:
                    runtime.status(f"Reading line {number:,} of {path}")
                if (line := line.replace('"', "").rstrip()).strip(",; \t"):
                    yield number, line
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain text, in UTF-8.") from None
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise InputError(
            f"{path} is cut short or damaged after line {number} ({error}). Copy or download it again."
        ) from None


def _check_size(path: Path, size: int) -> None:
    if size > HELD_BYTES:
        raise InputError(f"{path} has more than the 2 GiB of text that is read in its format. Give it as VCF or .bed.")


def _unpacked(path: Path, stack: ExitStack) -> IO[bytes] | gzip.GzipFile:
    file = stack.enter_context(path.open("rb"))
    if file.peek(2).startswith(b"\x1f\x8b"):
        return stack.enter_context(gzip.GzipFile(fileobj=file))
    if not file.peek(4).startswith(b"PK\x03\x04"):
        return file
    archive = stack.enter_context(zipfile.ZipFile(file))
    members = [info for info in archive.infolist() if not info.is_dir() and not info.filename.startswith("__MACOSX")]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise InputError(f"{path} holds several files, or is locked. Unzip it, and give the one with the genotypes.")
    return stack.enter_context(archive.open(members[0]))


def cells(line: str) -> list[str]:
    """Split at tabs, or else at a spreadsheet's semicolons or commas, or else at spaces."""
    separator = next((separator for separator in "\t;," if separator in line), None)
    return line.rstrip(";, \t").split(separator)


class Codes(dict[str, int]):
    """The number for each word of a file's calls. `parse` sees each word once, and gives None if it is no call."""

    def __init__(self, path: Path, parse: Callable[[str], int | None], expected: str) -> None:
        self._path, self._parse, self._expected = path, parse, expected

    def __missing__(self, word: str) -> int:
        if (code := self._parse(word.strip().upper())) is None:
            raise KeyError(word)
        self[word] = code
        return code

    def of[T: np.integer](self, number: int, words: Sequence[str], dtype: type[T]) -> NDArray[T]:
        """For the words of the line with this number."""
        try:
            return np.fromiter(map(self.__getitem__, words), dtype, len(words))
        except KeyError as error:
            raise InputError(
                f"{self._path}: line {number} has {error.args[0][:40]!r} where there should be {self._expected}."
            ) from None
