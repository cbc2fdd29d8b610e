"""The state of a long run, kept in one file so that the run can be taken up again."""

import glob
import json
import os
import time
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from openadmix import _core, checks, defaults, runtime
from openadmix.errors import InputError, OutputError, Terminated, reading
from openadmix.io.results import ResultSet

FORMAT_VERSION = 1
# Saving may take at most this share of the time.
SAVING_SHARE = 0.05

Record = Mapping[str, NDArray[Any]]


class Checkpoint:
    """Records of finished and unfinished work, saved to `path` every so many seconds.

    Leaving the outermost `with` block removes the file or, after a failure, brings it up to date. A file that is
    there already, and is not resumed, is left alone: this run then saves to `path`.2, or the next number that is free.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        resume: bool = False,
        every: float = defaults.CHECKPOINT_SECONDS,
    ) -> None:
        self.path = None if path is None else Path(path)
        self.is_saved = False
        """Whether the file holds this run's work."""
        self._resume, self._every = resume, checks.number("The time between checkpoints", every, 0)
        self._records: dict[str, Record] = {}
        self._unmade: dict[str, Callable[[], Mapping[str, ArrayLike]]] = {}
        self._header: dict[str, Any] = {}
        self._due, self._depth = time.monotonic() + every, 0

    def __reduce__(self) -> tuple[type[Checkpoint], tuple[()]]:
        """A job that is sent to another machine saves nothing there."""
        return Checkpoint, ()

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._depth -= 1
        if self._depth or self.path is None:
            return
        if kind is None and self.is_saved:
            self.path.unlink(missing_ok=True)
        elif kind and (self.is_saved or kind is Terminated):
            self._save(after_failure=True)
            if self.is_saved:
                runtime.note(f"The work so far is in {self.path}. --resume carries on from it.")

    def begin(self, data: str, options: Mapping[str, object]) -> None:
        """Says what the run is, and reads what was saved of it."""
        self._header = json.loads(
            json.dumps({"format": FORMAT_VERSION, "version": _core.__version__, "data": data, "options": options})
        )
        if self.path is None:
            return
        if self._resume and (found := self._saved(self.path)):
            self._records, self.is_saved = self._read_one_of(found), True
            runtime.note(f"Carrying on from {self.path}.")
        elif self._resume:
            runtime.note(f"There is no {self.path} to carry on from, so the run starts at the beginning.")
        elif self.path.exists():
            runtime.note(f"Starting at the beginning. --resume would carry on from {self.path}, which is kept.")

    @staticmethod
    def _saved(path: Path) -> list[Path]:
        """The file and its numbered fellows, the latest first."""
        numbered = [other for other in path.parent.glob(f"{glob.escape(path.name)}.*") if other.suffix[1:].isdecimal()]
        found = [other for other in (path, *numbered) if other.exists() and path.name in (other.name, other.stem)]
        return sorted(found, key=lambda other: -other.stat().st_mtime)

    def _read_one_of(self, paths: list[Path]) -> dict[str, Record]:
        """The first that is of this run becomes its file."""
        refusals = []
        for path in paths:
            try:
                records, self.path = self._read(path), path
                return records
            except InputError as error:
                refusals.append(error)
        raise refusals[0]

    def get(self, name: str) -> Record | None:
        if name in self._unmade:
            self._keep(name, self._unmade[name]())
        return self._records.get(name)

    def put(self, name: str, **arrays: ArrayLike) -> Record:
        """The arrays are not copied, and must not change afterwards."""
        record = self._keep(name, arrays)
        self._save_if_due()
        return record

    def put_later(self, name: str, make: Callable[[], Mapping[str, ArrayLike]]) -> None:
        """For a record that is costly to fetch, as from a GPU: it is made only to be saved, or for `get`."""
        self._unmade[name] = make
        self._save_if_due()

    def _keep(self, name: str, arrays: Mapping[str, ArrayLike]) -> Record:
        self._unmade.pop(name, None)
        record = self._records[name] = {field: np.asarray(array) for field, array in arrays.items()}
        return record

    def _save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._save()

    def _save(self, after_failure: bool = False) -> None:
        if self.path is None:
            return
        started = time.monotonic()
        for name in list(self._unmade):
            # What failed may be the machine that held the record. Its earlier state is then saved.
            with suppress(*[Exception] * after_failure):
                self.get(name)
        if not self._records:
            return
        if not self.is_saved:
            names = chain([self.path], (Path(f"{self.path}.{number}") for number in count(2)))
            self.path = next(name for name in names if not os.path.lexists(name))
        arrays: dict[str, Any] = {
            f"{name}/{field}": array for name, record in self._records.items() for field, array in record.items()
        }
        try:
            with ResultSet(self.path, [""], durable=lambda: True) as results, results.open("") as file:
                np.savez(file, header=json.dumps(self._header), **arrays)
            self.is_saved = True
        except OutputError as error:
            # The run itself may yet succeed.
            runtime.note(f"No checkpoint was saved. {error}")
        self._due = max(time.monotonic() + self._every, started + (time.monotonic() - started) / SAVING_SHARE)

    def _read(self, path: Path) -> dict[str, Record]:
        records: dict[str, dict[str, NDArray[Any]]] = {}
        with reading(), path.open("rb") as file:
            try:
                arrays = dict(np.lib.npyio.NpzFile(file))
                header = json.loads(arrays.pop("header").item())
                newer, data, options = header["format"] > FORMAT_VERSION, header["data"], dict(header["options"])
            except zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError:
                raise InputError(f"{path} is not a whole checkpoint. Leave out --resume to start again.") from None
        if newer:
            raise InputError(f"{path} was written by openadmix {header['version']}, in a newer format. Upgrade.")
        if data != self._header["data"]:
            raise InputError(f"{path} was made from other genotypes or filters. Leave out --resume to start again.")
        # An option that is newer than the file cannot be compared.
        now = self._header["options"]
        if changed := [f"{name} was {was!r}" for name, was in options.items() if now.get(name) != was]:
            raise InputError(
                f"{path} was made with other options: {', '.join(changed)}. Leave out --resume to start again."
            )
        for key, array in arrays.items():
            name, _, field = key.rpartition("/")
            records.setdefault(name, {})[field] = array
        return dict(records)
