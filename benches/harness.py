"""What the benchmarks share: panels, the peer's environment, and timing of whole processes."""

import argparse
import os
import re
import subprocess
import sys
import time
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("OPENADMIX_BENCH_DIR", HERE / "work"))
OPENADMIX = Path(sys.executable).with_name("openadmix")

# Settings that would hold a program to an older kernel, or to fewer threads than it is given.
INHERITED = re.compile(r"(OPENBLAS|GOTO|MKL|BLIS|NVPL|VECLIB|OMP|GOMP|KMP|NUMBA|NUMEXPR|NPY|RAYON|POLARS)_")
if any(map(INHERITED.match, os.environ)):
    # BLAS has read them by now, and some benchmarks time calls in this process, so it starts again without them.
    os.execve(sys.executable, sys.orig_argv, {key: os.environ[key] for key in os.environ if not INHERITED.match(key)})

# The arguments of make_panel.py, and the K to fit.
PANELS = {
    "psd5": ("--samples 2500 --snps 100000 --pops 5", 5),
    "wide": ("--samples 2500 --snps 100000 --pops 26 --model tree", 8),
    "tall": ("--samples 20000 --snps 20000 --pops 12 --model tree", 8),
    "many": ("--samples 2000 --snps 50000 --pops 20", 20),
    "long": ("--samples 300 --snps 500000 --pops 7 --model tree --seed 11", 4),
    "square": ("--samples 8000 --snps 30000 --pops 15 --model tree --seed 12", 10),
    # The headline. No setting was chosen on these six, and none may be.
    "few": ("--samples 150 --snps 300000 --pops 5 --model tree --seed 101", 4),
    "gappy": ("--samples 1000 --snps 80000 --pops 4 --missing 0.03 --seed 102", 4),
    "middling": ("--samples 4000 --snps 40000 --pops 10 --model tree --seed 103", 6),
    "crowd": ("--samples 12000 --snps 12000 --pops 7 --seed 104", 7),
    "dense": ("--samples 600 --snps 150000 --pops 14 --model tree --seed 105", 9),
    "dozen": ("--samples 3000 --snps 30000 --pops 12 --seed 106", 12),
    # For features.py. No setting was chosen on them either.
    "lesser": ("--samples 500 --snps 20000 --pops 6 --model tree --seed 31", 4),
    "greater": ("--samples 4000 --snps 50000 --pops 9 --model tree --seed 32", 6),
    # For study.py.
    "modest": ("--samples 1200 --snps 15000 --pops 6 --seed 21", 6),
    # For regression.py.
    "followed": ("--samples 10000 --snps 50000 --pops 5 --seed 22", 5),
    # For selection.py and scan.py.
    "predicted": ("--samples 15000 --snps 20000 --pops 6 --model tree --seed 42", 6),
    "scanned": ("--samples 8000 --snps 40000 --pops 5 --seed 41", 5),
    # For scale.py.
    "tenth": ("--samples 31623 --snps 31623 --pops 8", 8),
    "fifth": ("--samples 50000 --snps 80000 --pops 6 --seed 61", 6),
    "flat": ("--samples 20000 --snps 100000 --pops 8 --seed 62", 8),
    "towering": ("--samples 500000 --snps 4000 --pops 8 --seed 63", 8),
    "biobank": ("--samples 100000 --snps 100000 --pops 8", 8),
}


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int
    private_bytes: int


def panel(name: str) -> Path:
    """The panel's prefix. It is made on first use."""
    prefix = WORK / name
    if not Path(f"{prefix}.true.P").exists():
        WORK.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, HERE / "make_panel.py", prefix, *PANELS[name][0].split()], check=True)
    return prefix


def installed(folder: str, requirement: str, program: str) -> Path:
    """A peer's program, installed into an environment of its own on first use."""
    path = WORK / folder / "bin" / program
    if not path.exists():
        venv.create(WORK / folder, with_pip=True)
        subprocess.run([path.with_name("pip"), "install", "--quiet", requirement], check=True)
    return path


def peer() -> Path:
    return installed("peer", "fastmixture2==2.0.4", "fastmixture2")


def adelie_python() -> Path:
    return installed("adelie", "adelie==1.1.52", "python")


def adelie(job: str, **arrays: object) -> dict[str, np.ndarray]:
    """Runs a job of adelie_peer.py, which times itself once its arrays are in memory."""
    np.savez(WORK / "adelie.npz", **arrays)
    subprocess.run([adelie_python(), HERE / "adelie_peer.py", job, WORK / "adelie.npz"], check=True)
    return dict(np.load(WORK / "adelie.npz"))


def clocked(work: Callable[[], object], repeats: int = 1) -> tuple[float, Any]:
    """The least time of a call in this process, and its result."""
    seconds = []
    for _ in range(repeats):
        started, result = time.perf_counter(), work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def timed(*command: object, watch: Callable[[int], None] | None = None) -> float:
    """The seconds of a whole process. `watch` is called with its ID every few milliseconds."""
    started = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        while watch and process.poll() is None:
            watch(process.pid)
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")
    return time.perf_counter() - started


def usage_of(*command: object) -> Usage:
    """For Linux. The peak that wait4 reports would be this process's own, whenever that is higher."""
    peaks = {"VmHWM": 0, "RssAnon": 0}

    def read(pid: int) -> None:
        for name, kilobytes in re.findall(r"(VmHWM|RssAnon):\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            peaks[name] = max(peaks[name], 1024 * int(kilobytes))

    return Usage(timed(*command, watch=read), *peaks.values())


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|" + "---|" * len(names))


def choose(description: str, *parts: Callable[[], None]) -> None:
    """Runs the parts that the command line names, or all."""
    names = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=", ".join(names))
    chosen = parser.parse_args().parts or list(names)
    if unknown := set(chosen) - set(names):
        parser.error(f"no such part: {unknown.pop()}")
    WORK.mkdir(parents=True, exist_ok=True)
    for name in chosen:
        names[name]()
