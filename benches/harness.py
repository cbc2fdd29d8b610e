"""What the benchmarks share: panels, the peer's environment, and timing of whole processes."""

import argparse
import os
import subprocess
import sys
import time
import venv
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("OPENADMIX_BENCH_DIR", HERE / "work"))
OPENADMIX = Path(sys.executable).with_name("openadmix")
PEER_VERSION = "2.0.4"

# The arguments of make_panel.py, and the K to fit.
PANELS = {
    "psd5": ("--samples 2500 --snps 100000 --pops 5", 5),
    "wide": ("--samples 2500 --snps 100000 --pops 26 --model tree", 8),
    "tall": ("--samples 20000 --snps 20000 --pops 12 --model tree", 8),
    "many": ("--samples 2000 --snps 50000 --pops 20", 20),
    # No setting was chosen on these two.
    "long": ("--samples 300 --snps 500000 --pops 7 --model tree --seed 11", 4),
    "square": ("--samples 8000 --snps 30000 --pops 15 --model tree --seed 12", 10),
    # For study.py.
    "modest": ("--samples 1200 --snps 15000 --pops 6 --seed 21", 6),
    # For scale.py.
    "tenth": ("--samples 31623 --snps 31623 --pops 8", 8),
    "biobank": ("--samples 100000 --snps 100000 --pops 8", 8),
}


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int


def panel(name: str) -> Path:
    """The panel's prefix. It is made on first use."""
    prefix = WORK / name
    if not Path(f"{prefix}.true.P").exists():
        WORK.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, HERE / "make_panel.py", prefix, *PANELS[name][0].split()], check=True)
    return prefix


def peer() -> Path:
    """fastmixture2, installed into an environment of its own on first use."""
    program = WORK / "peer" / "bin" / "fastmixture2"
    if not program.exists():
        venv.create(WORK / "peer", with_pip=True)
        subprocess.run([program.with_name("pip"), "install", "--quiet", f"fastmixture2=={PEER_VERSION}"], check=True)
    return program


def timed(*command: object, watch: Callable[[int], None] | None = None) -> Usage:
    """`watch` is called with the process ID every few milliseconds."""
    started = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        while watch and not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            watch(process.pid)
            time.sleep(0.01)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")
    return Usage(time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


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
