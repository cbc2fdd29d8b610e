"""Checks and times the GPU engine on a real card, within ten minutes.

It needs the dev dependencies, and installs fastmixture2 with its GPU extra unless the work folder has it.
"""

import os
import shutil
import subprocess
import sys

import numpy as np

import openadmix as oa
from harness import HERE, OPENADMIX, WORK, choose, clocked, installed, print_header, print_row, timed
from openadmix import machine, runtime
from openadmix.arrays import floats
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.cuda import CudaEngine, card
from openadmix.compute.steps import Method, Point, Terms

SAMPLES, SNPS, K = map(int, os.environ.get("OPENADMIX_BENCH_SHAPE", "20000 200000 8").split())
PREFIX = WORK / f"gpu{SAMPLES}x{SNPS}"
SWEEP_TESTS = HERE.parent / "tests/compute/test_sweep.py"


def cohort() -> oa.Genotypes:
    if not PREFIX.with_suffix(".bed").exists():
        shape = "--samples", SAMPLES, "--snps", SNPS, "-k", K
        timed(OPENADMIX, "simulate", *shape, "--missing", 0.01, "--out", WORK / "unfiltered", "--quiet")
        # fastmixture2 refuses SNPs that do not vary.
        timed(OPENADMIX, "convert", WORK / "unfiltered", "--mac", 1, "--out", PREFIX, "--quiet")
    return oa.open_genotypes(PREFIX)


def checks() -> None:
    """The engine's tests, and a few of them under compute-sanitizer."""
    pytest, environment = [sys.executable, "-m", "pytest"], os.environ | {"OPENADMIX_TEST_GPU": "1"}
    tests = [SWEEP_TESTS, HERE.parent / "tests/gpu", "-k", "cuda and not nvrtc"]
    subprocess.run([*pytest, *tests], env=environment, check=True)
    if not shutil.which("compute-sanitizer"):
        print("compute-sanitizer is not on the PATH, so it was not run.")
        return
    for tool in ("memcheck", "racecheck", "initcheck"):
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        cases = [f"{SWEEP_TESTS}::test_{name}_sweep[cuda-1]" for name in ("newton", "em")]
        subprocess.run([*sanitizer, *pytest, *cases], env=environment, check=True)


def sweeps() -> None:
    genotypes, rng = cohort(), np.random.default_rng(0)
    point = Point(floats(rng.dirichlet(np.ones(K), SAMPLES)), floats(rng.uniform(0.1, 0.9, (genotypes.n_variants, K))))
    print_header("engine", "a fresh sweep (ps a genotype)", "log-likelihood")
    with runtime.running(quiet=True):
        for name, kind in ((card().name, CudaEngine), (f"{machine.usable_cpus()} CPUs", CpuEngine)):
            engine = kind(genotypes)
            seconds, sweep = clocked(lambda engine=engine: engine.start(point, Terms()).sweep(Method.EXACT_NEWTON), 3)
            print_row(name, f"{seconds / SAMPLES / genotypes.n_variants * 1e12:.1f}", f"{sweep.loglik:.1f}")


def fits() -> None:
    genotypes, out = cohort(), WORK / "gpu"
    peer = installed("gpu-peer", "fastmixture2[gpu-cuda13]==2.0.4", "fastmixture2")
    options = "-k", K, "--threads", machine.usable_cpus(), "--out", out
    runs = {
        "openadmix --device cuda": (OPENADMIX, "fit", PREFIX, "--device", "cuda", *options),
        "openadmix": (OPENADMIX, "fit", PREFIX, *options),
        "fastmixture2 --gpu": (peer, "--bfile", PREFIX, "--gpu", *options),
    }
    print_header("program", "seconds", "log-likelihood")
    for name, command in runs.items():
        seconds, stem = timed(*command), f"{out}.K{K}.s42" if command[0] == peer else f"{out}.{K}"
        q, p = np.loadtxt(f"{stem}.Q"), np.loadtxt(f"{stem}.P").clip(1e-5, 1 - 1e-5)
        # Programs differ in the allele that they count.
        points = (Point(floats(q / q.sum(axis=1, keepdims=True)), floats(counted)) for counted in (p, 1 - p))
        print_row(name, f"{seconds:.1f}", f"{max(CpuEngine(genotypes).score(point, Terms()) for point in points):.1f}")


if __name__ == "__main__":
    choose(__doc__, checks, sweeps, fits)
