"""A forked child has its parent's thread pools without their threads, and would wait on them for ever."""

import os
import sys
from functools import cache
from pathlib import Path

from openadmix.errors import OpenAdmixError

# Linux's flag for a process that was forked, and has started no other program since.
FORKED_WITHOUT_EXEC = 0x40


def refuse_forks() -> None:
    """To be called before polars, or the threads of the core, are given any work."""
    if _first_process() != os.getpid() or _lacks_threads_of_polars(os.getpid()):
        raise OpenAdmixError(
            "openadmix cannot run in a process that was forked after it, or polars, had been used. "
            "Start workers by forkserver or spawn, as multiprocessing does unless it is told to fork."
        )


@cache
def _first_process() -> int:
    # The command starts no workers, and so saves the import.
    if "openadmix.cli" not in sys.modules:
        _keep_script_out_of_forkserver()
    return os.getpid()


def _keep_script_out_of_forkserver() -> None:
    """The server would run the top of the script, which may use openadmix, and then fork. Now each worker runs it."""
    from multiprocessing import forkserver

    # There is a function to set this list, but none to read it.
    modules = getattr(getattr(forkserver, "_forkserver", None), "_preload_modules", [])
    forkserver.set_forkserver_preload([name for name in modules if name != "__main__"])


@cache
def _lacks_threads_of_polars(process: int) -> bool:
    """For a parent that used polars, but not openadmix. Only Linux shows it."""
    import polars as pl

    own = Path(f"/proc/{process}")
    try:
        if not int((own / "stat").read_text().rpartition(")")[2].split()[6]) & FORKED_WITHOUT_EXEC:
            return False
        before = set((own / "task").iterdir())
        # This starts the pool, unless polars believes it to be running.
        pl.thread_pool_size()
        is_new = not set((own / "task").iterdir()) <= before
        return not is_new and not any((task / "comm").read_text().startswith("polars") for task in before)
    except OSError:
        return False
