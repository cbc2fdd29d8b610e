"""Result files, which appear whole and together or not at all."""

import json
import os
import re
import secrets
import socket
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

import numpy as np
import polars as pl
import psutil
from numpy.typing import ArrayLike

from openadmix.errors import InputError, OutputError, reading, writing

DECIMALS = 6


class ResultSet:
    """The files PREFIX + suffix, for the given suffixes.

    Entering checks that all can be written. They are written under temporary names and renamed on a clean exit,
    which also removes the old file of any suffix that was not written this time. If `durable` says so, they reach
    the disk before they are renamed.
    """

    def __init__(
        self,
        prefix: str | os.PathLike[str],
        suffixes: Iterable[str],
        inputs: Iterable[Path] = (),
        *,
        durable: Callable[[], bool] = lambda: False,
    ) -> None:
        if not os.path.basename(prefix):
            raise OutputError(f"The output prefix {os.fspath(prefix)!r} has no file name. Try {Path(prefix, 'study')}.")
        self.paths = {suffix: Path(os.fspath(prefix) + suffix) for suffix in suffixes}
        self.written: list[Path] = []
        self.prefix, self.durable = Path(prefix), durable
        self._inputs = tuple(inputs)
        self._tag = f"{_host()}-{os.getpid()}-{secrets.token_hex(4)}"

    def check(self) -> None:
        for path in self.paths.values():
            with writing(path):
                if path.is_dir():
                    raise OutputError(f"Cannot write {path}: it is a folder. Choose another output prefix.")
                if path.exists() and any(source.exists() and path.samefile(source) for source in self._inputs):
                    raise OutputError(f"Cannot write {path}: it is an input. Choose another output prefix.")
                path.parent.mkdir(parents=True, exist_ok=True)
                self._temporary(path).touch(exist_ok=False)
                self._temporary(path).unlink()
        for folder in {path.parent for path in self.paths.values()}:
            _remove_orphans(folder)

    def __enter__(self) -> Self:
        self.check()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            for path in self.paths.values() if kind is None else ():
                with writing(path):
                    if path in self.written:
                        self._temporary(path).replace(path)
                    else:
                        path.unlink(missing_ok=True)
        finally:
            for path in self.written:
                self._temporary(path).unlink(missing_ok=True)
            for folder in {path.parent for path in self.paths.values()} - {self.prefix.parent}:
                with suppress(OSError):
                    folder.rmdir()

    def _temporary(self, path: Path) -> Path:
        return path.with_name(f".{path.name}.{self._tag}.tmp")

    @contextmanager
    def open(self, suffix: str) -> Iterator[BinaryIO]:
        path = self.paths[suffix]
        self.written.append(path)
        with writing(path):
            # Another job that shares the prefix may have removed a folder that was still empty.
            path.parent.mkdir(exist_ok=True)
            with self._temporary(path).open("wb") as file:
                yield file
                if self.durable():
                    file.flush()
                    os.fsync(file.fileno())

    def write_table(self, suffix: str, frame: pl.DataFrame, *, exact: bool = False) -> None:
        """Numbers that may be of any size need to be `exact`."""
        with self.open(suffix) as file:
            frame.write_csv(file, separator="\t", float_precision=None if exact else DECIMALS, null_value="NA")

    def write_matrix(self, suffix: str, matrix: ArrayLike) -> None:
        """ADMIXTURE's layout: no header, single spaces."""
        with self.open(suffix) as file:
            frame = pl.from_numpy(np.asarray(matrix), orient="row")
            frame.write_csv(file, separator=" ", include_header=False, float_precision=DECIMALS)

    def write_json(self, suffix: str, record: Mapping[str, object]) -> None:
        with self.open(suffix) as file:
            file.write(json.dumps(record, indent=2, default=str).encode() + b"\n")


def read_result(path: Path, needed: Sequence[str] = (), *, only: bool = False) -> pl.DataFrame:
    """A table that `write_table` wrote, as text: all of it, or `only` the columns needed. A label of NA is null."""
    with reading():
        data = path.read_bytes()
    with suppress(pl.exceptions.PolarsError):
        table = pl.read_csv(data, separator="\t", infer_schema=False, columns=list(needed) if only else None)
        if set(needed) <= set(table.columns):
            return table.with_columns(pl.col("^(super)?population$").replace("NA", None))
    raise InputError(f"{path} is not as openadmix wrote it. Run the fit again.")


def _host() -> str:
    """Containers can share a host's name, but not its process numbers."""
    with suppress(OSError):
        return f"{zlib.crc32((socket.gethostname() + os.readlink('/proc/self/ns/pid')).encode()):08x}"
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


def _remove_orphans(folder: Path) -> None:
    """The temporary files of runs on this machine that were killed."""
    pattern = re.compile(rf"\..+\.{_host()}-(\d+)-[0-9a-f]{{8}}\.tmp")
    with suppress(OSError):
        for name in os.listdir(folder):
            if (match := pattern.fullmatch(name)) and not psutil.pid_exists(int(match[1])):
                (folder / name).unlink(missing_ok=True)
