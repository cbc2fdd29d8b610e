"""NVRTC, and the cache of what it compiles."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from openadmix.compute.gpu import launching, nvrtc
from openadmix.errors import DeviceError


@pytest.fixture
def real_nvrtc(monkeypatch):
    monkeypatch.delenv("OPENADMIX_NVRTC", raising=False)


def test_nvrtc_compiles_the_kernels_without_spills(real_nvrtc):
    def spills(job):
        source, options = launching.program(*job)
        log = nvrtc.compile_source(source, [*options, "--ptxas-options=--verbose"]).log
        return re.findall(r"(\d+) bytes spill stores", log) == ["0"] * source.count("\nKERNEL ")

    jobs = [(16, 70), (None, 70), (1, 75), (13, 80), (16, 86), (10, 89), (16, 90), (32, 90)]
    with ThreadPoolExecutor(2) as pool:
        assert dict(zip(jobs, pool.map(spills, jobs), strict=True)) == dict.fromkeys(jobs, True)


def test_nvrtc_from_a_wheel_comes_before_the_systems(real_nvrtc):
    assert "nvidia" in Path(nvrtc.library_path()).parts


def test_what_nvrtc_cannot_do_is_explained(real_nvrtc, monkeypatch, tmp_path):
    with pytest.raises(DeviceError, match=r"cannot compile for this GPU.*gpu-architecture"):
        nvrtc.compile_source("", ["--gpu-architecture=sm_999"])
    monkeypatch.setenv("OPENADMIX_NVRTC", str(tmp_path / "absent.so"))
    with pytest.raises(DeviceError, match=r"cannot be loaded.*OPENADMIX_NVRTC"):
        nvrtc.compile_source("", [])


def test_kernels_are_compiled_once(real_nvrtc, monkeypatch, tmp_path):
    compiled = []

    def compile_source(source, options):
        compiled.append(options)
        return nvrtc.Compiled(f"{source}\n{options}".encode(), "")

    monkeypatch.setattr(nvrtc, "compile_source", compile_source)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    code = nvrtc.machine_code("source", ["-DK=2"])
    assert nvrtc.machine_code("source", ["-DK=2"]) == code
    assert len(compiled) == 1

    (path,) = (tmp_path / "openadmix").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert nvrtc.machine_code("source", ["-DK=2"]) == code
    assert code not in (nvrtc.machine_code("source", ["-DK=3"]), nvrtc.machine_code("other", ["-DK=2"]))

    monkeypatch.setenv("XDG_CACHE_HOME", str(path))
    assert nvrtc.machine_code("source", ["-DK=2"]) == code
    assert len(compiled) == 5
