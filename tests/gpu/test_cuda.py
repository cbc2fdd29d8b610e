"""What is particular to the GPU. Its sweeps meet their twins in compute/test_sweep.py."""

import ctypes
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
import twins
from openadmix.arrays import floats
from openadmix.compute import cuda
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.steps import Method, Point, Terms
from support import random_calls

COMPILE = """
import sys
from openadmix import _core
from openadmix.compute.cuda import load_compiler
load_compiler()
for k in sys.argv[2:]:
    print(_core.compile_kernels(int(k), int(sys.argv[1])))
"""


@pytest.fixture
def driver(gpu):
    """Gives a variable of the stand-in, which gets its value back afterwards."""
    if gpu is None:
        pytest.skip("a real card cannot be told to fail")
    old = {}

    def variable(name):
        old.setdefault(name, (found := ctypes.c_int64.in_dll(gpu, name)).value)
        return found

    yield variable
    for name in set(old) - {"used"}:
        variable(name).value = old[name]


def test_nvrtc_compiles_the_kernels_without_spills():
    def report(job):
        command = [sys.executable, "-c", COMPILE, *map(str, job)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    jobs = [(70, 1, 16), (75, 8, 16), (80, 13, 16), (86, 3, 16), (89, 5, 16), (90, 8, 16)]
    with ThreadPoolExecutor(2) as pool:
        for job, text in zip(jobs, pool.map(report, jobs), strict=True):
            spills = re.findall(r"(\d+) bytes spill stores", text)
            assert spills == ["0"] * 10 * (len(job) - 1), job


def test_hapmap3_reaches_the_cpus_optimum(gpu, data):
    genotypes = oa.open_genotypes(data / "hapmap3/hapmap3").subset(variants=slice(None, None, 5))
    ours, theirs = (oa.fit(genotypes, 3, all_chromosomes=True, device=device) for device in ("cuda", "cpu"))
    assert ours.loglik == pytest.approx(theirs.loglik, abs=0.01)
    assert ours.loglik == pytest.approx(twins.loglik(genotypes.to_numpy(), ours.q, ours.p), abs=0.5)
    assert oa.rmse(ours.q, theirs.q) < 1e-4


def test_every_kind_of_fit_runs_there(gpu, monkeypatch):
    calls, q, _ = random_calls(0, 100, 700, 3, 0.05)
    labels = [str(row.argmax()) if row.max() > 0.9 else None for row in q]
    options = {"cv": 2, "bootstrap": 4, "refit_tol": 1e-9, "ploidy": np.arange(100) % 2 + 1}
    expected = oa.fit(calls, 3, **options), oa.fit(calls, supervised=labels), oa.fit(calls, 3, q_penalty=5)
    monkeypatch.setattr(CpuEngine, "halves", None)
    monkeypatch.setattr(cuda, "check_against_cpu", lambda k: None)
    found = [oa.fit(calls, 3, **extra, device="cuda") for extra in (options, {"supervised": labels}, {"q_penalty": 5})]
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.objective == pytest.approx(theirs.objective, abs=0.02)
    assert found[0].cv.error == pytest.approx(expected[0].cv.error, abs=2e-4)
    assert_allclose(found[0].bootstrap.se, expected[0].bootstrap.se, atol=0.01)
    assert_allclose(
        oa.project(expected[1], calls, device="cuda").q,
        oa.fit(calls, 3, fixed_p=found[1].p, device="cuda").q,
        atol=2e-3,
    )


@pytest.mark.parametrize("k", [20, 35])
def test_hessians_in_several_squares(gpu, k):
    calls, q, p = random_calls(k, 150, 200, k, 0.1)
    point, genotypes = Point(floats(0.9 * q + 0.1 / k), floats(p.clip(0.05, 0.95))), oa.open_genotypes(calls)
    for method in (Method.EXACT_NEWTON, Method.EM):
        ours, theirs = (
            kind(genotypes).halves(point, Terms(fixed_p=True), method)[1] for kind in (cuda.CudaEngine, CpuEngine)
        )
        for found, expected in zip(ours, theirs, strict=True):
            assert_allclose(found, expected, rtol=1e-4, atol=1e-3)


def test_genotypes_larger_than_the_card_are_streamed(driver):
    calls, q, p = random_calls(0, 300, 6000, 2, 0.05)
    point, genotypes = Point(floats(q.clip(1e-3, 0.999)), floats(p.clip(0.05, 0.95))), oa.open_genotypes(calls)
    whole = cuda.CudaEngine(genotypes).start(point, Terms()).sweep()
    driver("memory").value = (before := driver("used").value) + 300_000
    engine = cuda.CudaEngine(genotypes)
    streamed = engine.start(point, Terms()).sweep()
    assert 0 < engine.upload.of(genotypes.packed, None).resident_snps < 3000
    assert streamed.loglik == pytest.approx(whole.loglik, rel=1e-8)
    for found, expected in zip(streamed.end.fetch(), whole.end.fetch(), strict=True):
        assert_allclose(found, expected, atol=2e-5)
    assert_allclose(streamed.curvature.p.hessians, whole.curvature.p.hessians, rtol=1e-4)
    del engine, streamed
    assert driver("used").value == before


def test_a_sweep_is_repeatable(gpu):
    calls, q, p = random_calls(0, 300, 2500, 3)
    point, engine = Point(floats(q), floats(p.clip(0.05, 0.95))), cuda.CudaEngine(oa.open_genotypes(calls))
    first, second = (engine.start(point, Terms()).sweep() for _ in range(2))
    assert first.loglik == second.loglik
    assert_array_equal(first.end.proportions(), second.end.proportions())


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("cards", 0, "sees no GPU"),
        ("driver_version", 11040, "for CUDA 11.4, and 12.0 is needed"),
        ("capability", 6, "compute capability 6.0"),
        ("memory", 1000, "too little free memory"),
        ("corrupts", 1, "disagree on a small sweep"),
    ],
)
def test_an_unusable_card_is_refused(driver, cli, cohort, name, value, message):
    driver(name).value = value + driver("used").value * (name == "memory")
    cuda.card.cache_clear()
    cuda.check_against_cpu.cache_clear()
    assert message in cli("fit", cohort[0], "-k", 2, "--device", "cuda", status=1)
    assert not os.listdir()


def test_no_driver_is_no_panic(cohort, tmp_path):
    command = [
        sys.executable,
        "-m",
        "openadmix",
        "fit",
        cohort[0],
        "-k",
        "2",
        "--device",
        "cuda",
        "--out",
        tmp_path / "a",
    ]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 1
    assert re.fullmatch(r"Error: (No NVIDIA driver was found|The NVIDIA driver sees no GPU)\..*\n", result.stderr)
