"""Result files, which appear whole and together or not at all."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix.errors import OutputError, writing

DECIMALS = 6


class ResultSet:
    """The files PREFIX + suffix, for the given suffixes.

    Entering checks that all can be written. They are written under temporary names and renamed on a clean exit,
    which also removes the old file of any suffix that was not written this time.
    """

    def __init__(self, prefix: str | os.PathLike[str], suffixes: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        if not os.path.basename(prefix):
            raise OutputError(f"The output prefix {os.fspath(prefix)!r} has no file name. Try {Path(prefix, 'study')}.")
        self.paths = {suffix: Path(os.fspath(prefix) + suffix) for suffix in suffixes}
        self.written: list[Path] = []
        self._inputs = tuple(inputs)
        self._tag = secrets.token_hex(4)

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

    def _temporary(self, path: Path) -> Path:
        return path.with_name(f".{path.name}.{self._tag}.tmp")

    @contextmanager
    def open(self, suffix: str) -> Iterator[BinaryIO]:
        path = self.paths[suffix]
        self.written.append(path)
        with writing(path), self._temporary(path).open("wb") as file:
            yield file

    def write_table(self, suffix: str, frame: pl.DataFrame) -> None:
        with self.open(suffix) as file:
            frame.write_csv(file, separator="\t", float_precision=DECIMALS, null_value="NA")

    def write_matrix(self, suffix: str, matrix: ArrayLike) -> None:
        """ADMIXTURE's layout: no header, single spaces."""
        with self.open(suffix) as file:
            frame = pl.from_numpy(np.asarray(matrix), orient="row")
            frame.write_csv(file, separator=" ", include_header=False, float_precision=DECIMALS)

    def write_json(self, suffix: str, record: Mapping[str, object]) -> None:
        with self.open(suffix) as file:
            file.write(json.dumps(record, indent=2, default=str).encode() + b"\n")
