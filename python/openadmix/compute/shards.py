"""Genotypes as a Dask worker gets them: paths and indices, never calls."""

import threading
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl
from distributed import Worker, get_worker

from openadmix import _core, runtime
from openadmix.arrays import spread
from openadmix.compute.devices import Device, local_engine
from openadmix.compute.engine import Engine
from openadmix.errors import DeviceError
from openadmix.io.genotypes import Genotypes, digest_of
from openadmix.io.packing import reopen

if TYPE_CHECKING:
    from openadmix._core import Layout

PROBES, PROBE_BYTES = 256, 1 << 16
KEPT_SHARDS = 4


def signature(path: Path) -> str:
    """Of all of a small file. Of a large one, it covers the size, the time of writing and pieces from all over."""
    status = path.stat()
    pieces = -(-status.st_size // PROBE_BYTES)
    parts = [f"{status.st_size} {int(status.st_mtime) if pieces > PROBES else ''}".encode()]
    with path.open("rb") as file:
        for piece in spread(pieces, PROBES):
            file.seek(int(piece) * PROBE_BYTES)
            parts.append(file.read(PROBE_BYTES))
    return digest_of(*parts)


@dataclass(frozen=True)
class Files:
    """What the client sees."""

    signatures: tuple[tuple[Path, str], ...]
    folder: Path
    """That relative paths start from."""
    version: str = _core.__version__
    visit: str = field(default_factory=lambda: uuid.uuid4().hex)


_checked: deque[Files] = deque(maxlen=KEPT_SHARDS)


def check_files(files: Files, dask_worker: Worker) -> None:
    """Dask knows the second argument by its name."""
    worker = f"The worker {dask_worker.address}"
    if files in _checked:
        return
    if files.version != _core.__version__:
        raise DeviceError(f"{worker} has openadmix {_core.__version__}, not {files.version}. Install one everywhere.")
    for path, expected in files.signatures:
        try:
            found = signature(path)
        except OSError as error:
            raise DeviceError(
                f"{worker} cannot read {path}: {error.strerror}. The input and the output's folder must be on "
                "storage that all workers share, under the same path."
            ) from None
        if found != expected:
            raise DeviceError(f"{worker} sees another file at {path} than this machine does. Use shared storage.")
    _checked.append(files)


@dataclass(frozen=True)
class Shard:
    """Two are equal only if they are copies of one, so that a worker keeps one engine for each."""

    name: str
    layout: Layout = field(compare=False)
    files: Files = field(compare=False)
    device: Device = field(compare=False)
    share: float = field(compare=False)

    @classmethod
    def of(cls, packed: _core.Packed, files: Files, device: Device, share: float = 1.0) -> Self:
        return cls(uuid.uuid4().hex, _core.layout(packed), files, device, share)

    def packed(self) -> _core.Packed:
        def open_bed(path: Path, snps: int, samples: int) -> _core.Packed:
            # Dask counts mapped pages as a worker's own, and kills it for them.
            return _core.Packed.open_bed(self.files.folder / path, snps, samples, False)

        return reopen(self.layout, open_bed)


@lru_cache(KEPT_SHARDS)
def _opened(shard: Shard) -> tuple[Engine, threading.Lock]:
    check_files(shard.files, get_worker())
    packed = shard.packed()
    samples, variants = (pl.select(pl.repeat(None, rows)) for rows in (packed.samples, packed.snps))
    return local_engine(Genotypes(packed, samples, variants), shard.device, shard.share), threading.Lock()


def on_shard[Result](shard: Shard, work: Callable[..., Result], *arguments: object) -> Result:
    """The task that workers run. If a worker is lost, another opens the shard again."""
    with runtime.running(get_worker().state.nthreads, quiet=True):
        engine, lock = _opened(shard)
        with lock:
            return work(engine, *arguments)
