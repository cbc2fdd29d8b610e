"""Checks and times the GPU engine on a real card.

It needs the dev dependencies, and installs fastmixture2 with its GPU extra unless the work folder has it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import openadmix as oa
from harness import HERE, WORK, choose, clocked, installed, print_header, print_row, timed
from openadmix import machine, runtime
from openadmix.arrays import floats
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.cuda import CudaEngine, card
from openadmix.compute.steps import Method, Point, Terms

# The arguments of make_panel.py, and the K to fit.
PANELS = {
    "gpu-tree": ("--samples 20000 --snps 200000 --pops 12 --model tree --seed 1", 8),
    "gpu-large": ("--samples 100000 --snps 200000 --pops 8 --seed 2", 8),
}
TESTS = HERE.parent / "tests"


def cohort(name: str) -> Path:
    if not (WORK / f"{name}.fam").exists():
        timed(sys.executable, HERE / "make_panel.py", WORK / name, *PANELS[name][0].split())
    return WORK / name


def checks() -> None:
    """The engine's tests, and those that between them launch every kernel under compute-sanitizer."""
    pytest, environment = [sys.executable, "-m", "pytest"], os.environ | {"OPENADMIX_TEST_GPU": "1"}
    sweeps = TESTS / "compute/test_sweep.py"
    subprocess.run([*pytest, sweeps, TESTS / "gpu", "-k", "cuda or gpu"], env=environment, check=True)
    if not shutil.which("compute-sanitizer"):
        print("compute-sanitizer is not on the PATH, so it was not run.")
        return
    chosen = "sweep[cuda-1] or curvature or moves or products or chunks or until"
    cases = [sweeps, TESTS / "gpu/test_state.py", TESTS / "gpu/test_calls.py", "-k", chosen]
    for tool in ("memcheck", "racecheck", "initcheck"):
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        subprocess.run([*sanitizer, *pytest, *cases], env=environment, check=True)


def sweeps() -> None:
    """After five sweeps from random values."""
    genotypes, rng = oa.open_genotypes(cohort("gpu-tree")), np.random.default_rng(0)
    samples, snps = genotypes.n_samples, genotypes.n_variants
    print_header("engine", "K", "a sweep with exact Hessians (ps a genotype)", "a usual one")
    with runtime.running(quiet=True):
        for name, kind in ((card().name, CudaEngine), (f"{machine.usable_cpus()} CPUs", CpuEngine)):
            engine = kind(genotypes)
            for k in (4, 8, 16):
                point = Point(floats(rng.dirichlet(np.ones(k), samples)), floats(rng.uniform(0.1, 0.9, (snps, k))))
                state = engine.start(point, Terms())
                for _ in range(5):
                    state = state.sweep().end
                methods = Method.EXACT_NEWTON, Method.NEWTON
                seconds = [clocked(lambda state=state, method=method: state.sweep(method), 2)[0] for method in methods]
                print_row(name, k, *(f"{time / samples / snps * 1e12:.1f}" for time in seconds))


def fits() -> None:
    """Whole processes. Each GPU program runs twice, first with no compiled kernels on disk."""
    peer, out = installed("gpu-peer", "fastmixture2[gpu-cuda13]==2.0.4", "fastmixture2"), WORK / "gpu"
    print_header("panel", "program", "first run (s)", "second run (s)", "log-likelihood")
    for name, (_, k) in PANELS.items():
        prefix, options = cohort(name), ("-k", k, "--threads", machine.usable_cpus(), "--out", out)
        ours = sys.executable, "-m", "openadmix", "fit", prefix, *options, "--quiet"
        runs = {
            "openadmix --device cuda": ((*ours, "--device", "cuda"), f"{out}.{k}"),
            "openadmix": (ours, f"{out}.{k}"),
            "fastmixture2 --gpu": ((peer, "--bfile", prefix, "--gpu", *options), f"{out}.K{k}.s42"),
        }
        engine = CudaEngine(oa.open_genotypes(prefix))
        for program, (command, stem) in runs.items():
            with tempfile.TemporaryDirectory() as cache:
                os.environ.update(XDG_CACHE_HOME=cache, CUPY_CACHE_DIR=cache)
                seconds = [f"{timed(*command):.1f}" for _ in range(2)]
                print_row(name, program, *seconds, f"{loglik(engine, stem):.1f}")


def loglik(engine: CudaEngine, stem: str) -> float:
    q, p = np.loadtxt(f"{stem}.Q"), np.loadtxt(f"{stem}.P").clip(1e-5, 1 - 1e-5)
    # Programs differ in the allele that they count.
    points = (Point(floats(q / q.sum(axis=1, keepdims=True)), floats(counted)) for counted in (p, 1 - p))
    return max(engine.score(point, Terms()) for point in points)


if __name__ == "__main__":
    choose(__doc__, checks, sweeps, fits)
