import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from openadmix.ancestry import effort
from openadmix.cli import commands
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.cuda import CudaEngine
from support import random_calls, write_bed

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def lacking(reason):
    (pytest.fail if os.environ.get("OPENADMIX_REQUIRE_DATA") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    if not SHARED_DATA.is_dir():
        lacking("the real genotypes in ../shared/data are absent")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def brief_searches(request, monkeypatch):
    """Most tests fit noise on a few dozen samples, where a search would spend seconds that prove nothing."""
    if not request.node.get_closest_marker("full_search"):
        for name in ("LEAST_SECONDS", "DOUBT_SECONDS", "RUGGED_SECONDS"):
            monkeypatch.setattr(effort, name, 0.02)


def program(name):
    if not shutil.which(name):
        lacking(f"{name} is not installed")
    return lambda *words: subprocess.run([name, *map(str, words)], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="session")
def plink2():
    return program("plink2")


@pytest.fixture(scope="session")
def bcftools():
    return program("bcftools")


@pytest.fixture
def cohort(tmp_path):
    """The prefix of a small PLINK set with three populations, and its calls."""
    calls = random_calls(0, 61, 400, 3, 0.03)[0]
    return write_bed(tmp_path / "cohort", calls), calls


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in an empty folder. A traceback is an error, whatever the exit status."""
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    monkeypatch.setattr(os, "environ", os.environ.copy())

    def run(*arguments, status=0):
        result = CliRunner().invoke(commands, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture(scope="session")
def gpu(tmp_path_factory):
    """A stand-in for the driver, which runs the kernels on the CPU. With OPENADMIX_TEST_GPU=1, None and a real card."""
    folder, sources = tmp_path_factory.mktemp("gpu"), Path(__file__).with_name("gpu")
    os.environ["XDG_CACHE_HOME"] = str(folder)
    if os.environ.get("OPENADMIX_TEST_GPU"):
        return None
    # A library that is loaded already is found by its name. This one is NVRTC too.
    library = os.environ["OPENADMIX_NVRTC"] = str(folder / "libcuda.so")
    paths = f'-DFOLDER="{folder}"', f'-DTHREADS_HEADER="{sources / "threads.h"}"'
    program("c++")("-shared", "-fPIC", "-Wl,-soname,libcuda.so", *paths, sources / "stand_in.cpp", "-o", library)
    return ctypes.CDLL(library)


@pytest.fixture(params=["cpu", "cuda"])
def engine_kind(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return {"cpu": CpuEngine, "cuda": CudaEngine}[request.param]
