import os
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from openadmix.cli import commands
from support import random_calls, write_bed

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def lacking(reason):
    (pytest.fail if os.environ.get("OPENADMIX_REQUIRE_DATA") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    if not SHARED_DATA.is_dir():
        lacking("the real genotypes in ../shared/data are absent")
    return SHARED_DATA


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
