"""The threads and the progress display of the work in hand."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial

import numpy  # noqa: F401  (its BLAS must be loaded before threadpoolctl looks for it)
from threadpoolctl import ThreadpoolController

from openadmix import _core, machine
from openadmix.errors import InputError
from openadmix.forks import refuse_forks
from openadmix.progress import Progress

# BLAS threads spin as they wait for each other, so on a busy machine small products are far slower with them.
THREADED_SAMPLES = 800

_workers: ContextVar[_core.Workers | None] = ContextVar("workers", default=None)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_dropped: ContextVar[list[str] | None] = ContextVar("dropped", default=None)
_libraries = cache(ThreadpoolController)


@cache
def _pool(threads: int | None, simd: str | None) -> _core.Workers:
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}.")
    if simd not in (None, *_core.simd_levels()):
        raise InputError(f"OPENADMIX_SIMD is {simd!r}, but this CPU has only {', '.join(_core.simd_levels())}.")
    return _core.Workers(threads or machine.usable_cpus(), simd)


def workers(threads: int | None = None) -> _core.Workers:
    refuse_forks()
    current = _workers.get()
    return current if current and threads is None else _pool(threads, os.environ.get("OPENADMIX_SIMD") or None)


def note(text: str) -> None:
    """Tells the user something that they should know about the result."""
    (_progress.get() or Progress(quiet=False)).note(text)


def note_dropped(text: str, for_record: str | None = None) -> None:
    """A note of data that were left out. The record of a result keeps it too, if need be in other words."""
    note(text)
    if (dropped := _dropped.get()) is not None:
        dropped.append(for_record or text)


@contextmanager
def collecting_dropped() -> Iterator[list[str]]:
    with _dropped.set(dropped := list[str]()):
        yield dropped


@contextmanager
def hushed() -> Iterator[None]:
    """For a second look at something of which the user has been told already."""
    with _progress.set(Progress(quiet=True)):
        yield


def status(text: str) -> None:
    """Says what the work is doing now, in case it turns out to be long."""
    if progress := _progress.get():
        progress.update(text)


@contextmanager
def running(threads: int | None = None, quiet: bool = False) -> Iterator[None]:
    """Wraps each entry point. One that is called by another keeps its caller's settings."""
    refuse_forks()
    if _progress.get():
        yield
        return
    pool = workers(threads)
    # BLAS gets only small jobs here. Its idle threads would spin against ours, and change its rounding.
    with (
        _libraries().limit(limits=1, user_api="blas"),
        Progress(quiet) as progress,
        _workers.set(pool),
        _progress.set(progress),
    ):
        yield


@contextmanager
def threaded_blas(n_samples: int) -> Iterator[None]:
    """For work that is mostly large dense products. It looks anew, since SciPy brings a BLAS of its own."""
    with ThreadpoolController().limit(limits=workers().threads if n_samples > THREADED_SAMPLES else 1, user_api="blas"):
        yield


def in_parallel[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """For jobs whose passes are too small to share among threads. Each runs on one, with the caller's settings."""
    return workers().map([partial(copy_context().run, work, job) for job in jobs])
