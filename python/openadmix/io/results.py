"""Result files, which appear whole and together or not at all."""

import json
import os
import re
import secrets
import socket
import stat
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
from openadmix.forks import refuse_forks
from openadmix.io.marks import put_mark
from openadmix.io.ownership import is_ours

DECIMALS = 6
NAMED_FILES = 5
ACCESS_LIST = "system.posix_acl_access"


class ResultSet:
    """The files PREFIX + suffix, for the given suffixes.

    Entering checks that all can be written. They are written under temporary names and take their own on a clean
    exit, all or none. That also removes our earlier file of any suffix that was not written this time.

    Args:
        inputs: Files that must never be replaced.
        guarded: The user did not choose the prefix, so only files that openadmix wrote may be replaced.
        unwritten: Endings of the suffixes that this run will not write, and lists only to remove them if stale.
        subject: What the results are of. It is kept in each file's mark.
        durable: Whether the files must reach the disk before they are renamed.
    """

    def __init__(
        self,
        prefix: str | os.PathLike[str],
        suffixes: Iterable[str],
        inputs: Iterable[Path] = (),
        *,
        guarded: bool = False,
        unwritten: Iterable[str] = (),
        subject: str = "",
        durable: Callable[[], bool] = lambda: False,
    ) -> None:
        refuse_forks()
        if not os.path.basename(prefix):
            raise OutputError(f"The output prefix {os.fspath(prefix)!r} has no file name. Try {Path(prefix, 'study')}.")
        self.paths = {suffix: Path(os.fspath(prefix) + suffix) for suffix in suffixes}
        self.written: list[Path] = []
        self.prefix, self.guarded, self.subject, self.durable = Path(prefix), guarded, subject, durable
        self._inputs, self._unwritten = tuple(inputs), tuple(unwritten)
        self._tag = f"{_host()}-{os.getpid()}-{secrets.token_hex(4)}"

    def check(self) -> None:
        for path in self.paths.values():
            with writing(path):
                if path.is_dir():
                    raise OutputError(f"Cannot write {path}: it is a folder. Choose another output prefix.")
                if path.exists() and any(source.exists() and path.samefile(source) for source in self._inputs):
                    raise OutputError(f"Cannot write {path}: it is an input. Choose another output prefix.")
        if foreign := self._foreign(
            path for suffix, path in self.paths.items() if not suffix.endswith(self._unwritten)
        ):
            raise OutputError(
                f"{_in_the_way(foreign)} Move {'them' if foreign[1:] else 'it'}, or choose a name with --out."
            )
        for path in self.paths.values():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                self._hidden(path).touch(exist_ok=False)
                self._hidden(path).unlink()
        for folder in {path.parent for path in self.paths.values()}:
            _remove_orphans(folder)

    def __enter__(self) -> Self:
        self.check()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                self._commit()
        finally:
            for path in self.written:
                self._hidden(path).unlink(missing_ok=True)
            for folder in {path.parent for path in self.paths.values()} - {self.prefix.parent}:
                with suppress(OSError):
                    folder.rmdir()

    def _foreign(self, paths: Iterable[Path]) -> list[Path]:
        suspects = [path for path in paths if self.guarded and not is_ours(path) and os.path.lexists(path)]
        # A job for another K may have been replacing a table that the two share.
        return [path for path in suspects if not is_ours(path) and os.path.lexists(path)]

    def _commit(self) -> None:
        if foreign := self._foreign(self.written):
            # They came while the run lasted. Neither they nor its work may be lost.
            spare = f"{self.prefix}.{self._tag[-8:]}"
            for suffix, path in self.paths.items():
                if path in self.written:
                    with writing(target := Path(spare + suffix)):
                        target.parent.mkdir(exist_ok=True)
                        self._hidden(path).replace(target)
            raise OutputError(f"{_in_the_way(foreign)} The results are in {spare}.* instead.")
        written = [path for path in self.paths.values() if path in self.written]
        stale = [path for path in self.paths.values() if path not in self.written and is_ours(path)]
        if len(written) == 1 and not stale:
            with writing(written[0]):
                self._hidden(written[0]).replace(written[0])
        else:
            self._exchange([*written, *stale][::-1], written)

    def _exchange(self, old: list[Path], new: list[Path]) -> None:
        """All the old files step aside before any new one comes, so that not even a kill can leave some of each."""
        try:
            for path in old:
                with writing(path), suppress(FileNotFoundError):
                    path.replace(self._hidden(path, "old"))
            for path in new:
                with writing(path):
                    self._hidden(path).replace(path)
        except BaseException:
            for path in new:
                if not self._hidden(path).exists():
                    path.unlink(missing_ok=True)
            for path in reversed(old):
                with suppress(FileNotFoundError):
                    self._hidden(path, "old").replace(path)
            raise
        for path in old:
            self._hidden(path, "old").unlink(missing_ok=True)

    def _hidden(self, path: Path, ending: str = "tmp") -> Path:
        return path.with_name(f".{path.name}.{self._tag}.{ending}")

    @contextmanager
    def open(self, suffix: str) -> Iterator[BinaryIO]:
        path = self.paths[suffix]
        self.written.append(path)
        with writing(path):
            # Another job that shares the prefix may have removed a folder that was still empty.
            path.parent.mkdir(exist_ok=True)
            with (temporary := self._hidden(path)).open("wb") as file:
                # Before the data, which may be for few eyes.
                mode = _inherit_access(path, temporary)
                yield file
                if self.durable():
                    file.flush()
                    os.fsync(file.fileno())
            put_mark(temporary, path.name, self.subject)
            if mode is not None:
                temporary.chmod(mode)

    def write_table(self, suffix: str, frame: pl.DataFrame, *, exact: bool = False) -> None:
        """Numbers that may be of any size need to be `exact`."""
        with self.open(suffix) as file:
            frame.write_csv(file, separator="\t", float_precision=None if exact else DECIMALS, null_value="NA")

    def write_matrix(self, suffix: str, matrix: ArrayLike) -> None:
        """ADMIXTURE's layout: no header, single spaces."""
        with self.open(suffix) as file:
            # Decimals are written in under half the time of floats.
            frame = pl.from_numpy(np.asarray(matrix), orient="row").lazy().cast(pl.Decimal(scale=DECIMALS))
            frame.sink_csv(file, separator=" ", include_header=False)

    def write_json(self, suffix: str, record: Mapping[str, object]) -> None:
        with self.open(suffix) as file:
            file.write(json.dumps(record, indent=2, default=str).encode() + b"\n")


def _in_the_way(paths: list[Path]) -> str:
    names = ", ".join(map(str, paths[:NAMED_FILES])) + f" and {len(paths) - NAMED_FILES} more" * (
        len(paths) > NAMED_FILES
    )
    return f"This run would replace {names}, which openadmix did not write or which changed since."


def _inherit_access(old: Path, new: Path) -> int | None:
    """Gives the new file the old one's group and permissions, and returns the mode that it is to have in the end."""
    with suppress(OSError):
        status = old.stat()
        with suppress(OSError, AttributeError):
            os.chown(new, -1, status.st_gid)
        with suppress(OSError, AttributeError):
            os.setxattr(new, ACCESS_LIST, os.getxattr(old, ACCESS_LIST))
        new.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
        return stat.S_IMODE(status.st_mode)
    return None


def read_result(
    path: Path, needed: Sequence[str] = (), *, only: bool = False, separator: str = "\t", has_header: bool = True
) -> pl.DataFrame:
    """A table that `write_table` wrote, as text: all of it, or `only` the columns needed. A label of NA is null."""
    with reading():
        data = path.read_bytes()
    with suppress(pl.exceptions.PolarsError):
        table = pl.read_csv(
            data, separator=separator, has_header=has_header, infer_schema=False, columns=list(needed) if only else None
        )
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
