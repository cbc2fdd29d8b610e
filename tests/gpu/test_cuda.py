"""Whole fits on the GPU, and cards that cannot be used."""

import gc
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import openadmix as oa
import twins
from openadmix.ancestry import views
from openadmix.compute import cuda
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.gpu.card import card, opened_card
from support import random_calls


def test_hapmap3_reaches_the_cpus_optimum(gpu, data):
    genotypes = oa.open_genotypes(data / "hapmap3/hapmap3").subset(variants=slice(None, None, 5))
    ours, theirs = (oa.fit(genotypes, 3, all_chromosomes=True, device=device) for device in ("cuda", "cpu"))
    assert ours.loglik == pytest.approx(theirs.loglik, abs=0.01)
    ml = oa.fit(genotypes, 3, all_chromosomes=True, device="cuda", estimator="ml")
    assert ours.loglik == pytest.approx(twins.loglik(genotypes.to_numpy(), ml.q, ml.p), abs=0.5)
    assert oa.rmse(ours.runs[0].q, theirs.runs[0].q) < 1e-4
    # Rounding can decide whether a trace of ancestry is set to 0.
    assert oa.rmse(ours.q, theirs.q) < 1e-3


def test_every_kind_of_fit_runs_there(gpu, monkeypatch):
    calls, q, _ = random_calls(0, 100, 700, 3, 0.05)
    labels = [str(row.argmax()) if row.max() > 0.9 else None for row in q]
    options = {"cv": 2, "bootstrap": 4, "refit_tol": 1e-9, "ploidy": np.arange(100) % 2 + 1}
    expected = oa.fit(calls, 3, **options), oa.fit(calls, supervised=labels), oa.fit(calls, 3, q_penalty=5)
    monkeypatch.setattr(CpuEngine, "halves", None)
    monkeypatch.setattr(views, "SEARCHED_HERE_CALLS", 0)
    monkeypatch.setattr(cuda, "check_against_cpu", lambda k: None)
    found = [oa.fit(calls, 3, **extra, device="cuda") for extra in (options, {"supervised": labels}, {"q_penalty": 5})]
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.objective == pytest.approx(theirs.objective, abs=0.02)
    assert found[0].cv.error == pytest.approx(expected[0].cv.error, abs=2e-4)
    assert_allclose(found[0].bootstrap.se, expected[0].bootstrap.se, atol=0.01)
    assert_allclose(
        oa.project(expected[1], calls, device="cuda", estimator="ml").q,
        oa.fit(calls, 3, fixed_p=found[1].p, device="cuda").q,
        atol=2e-3,
    )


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
    # Earlier tests' arrays must not be freed after the memory in use is read.
    gc.collect()
    card().trim()
    driver(name).value = value + driver("used").value * (name == "memory")
    opened_card.cache_clear()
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
