import errno
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
import twins
from openadmix.io.results import ResultSet
from support import random_calls, write_bed


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_fit_writes_admixtures_layout(cli, cohort):
    prefix, calls = cohort
    cli("fit", f"{prefix}.bed", "-k", 3, "--estimator", "ml")
    assert re.fullmatch(r"(0\.\d{6} 0\.\d{6} 0\.\d{6}\n){61}", Path("cohort.3.Q").read_text())
    q, p, record = np.loadtxt("cohort.3.Q"), np.loadtxt("cohort.3.P"), json.loads(Path("cohort.3.json").read_text())
    assert record["loglik"] == pytest.approx(twins.loglik(calls, q / q.sum(axis=1, keepdims=True), p), abs=0.01)
    assert (record["converged"], record["seed"], record["version"]) == (True, 1, oa.__version__)
    table = pl.read_csv("cohort.3.ancestry.tsv", separator="\t")
    assert table.columns == ["FID", "IID", "pop1", "pop2", "pop3"]
    assert_array_equal(table[:, 2:], q)
    assert_allclose(q, oa.fit(prefix, 3, estimator="ml").q, atol=1e-6)
    assert_array_equal(pl.read_csv("cohort.samples.tsv", separator="\t")["calls"], (calls >= 0).sum(axis=1))
    assert set(pl.read_csv("cohort.variants.tsv", separator="\t")["counted"]) == {"G"}


def test_fit_with_aims_is_aims_and_then_fit(cli, cohort):
    prefix, calls = cohort
    cli("aims", prefix, "-k", 3, "--aims", 120, "--out", "steps/a")
    cli("fit", "steps/a.aims", "-k", 3, "--out", "steps/a")
    cli("fit", prefix, "-k", 3, "--aims", 120)
    for suffix in (".3.Q", ".3.P", ".aims.tsv", ".clusters.tsv", ".aims.bed"):
        assert Path(f"cohort{suffix}").read_bytes() == Path(f"steps/a{suffix}").read_bytes()
    ranked = pl.read_csv("cohort.aims.tsv", separator="\t")
    assert_array_equal(oa.open_genotypes("cohort.aims").to_numpy(), calls[:, sorted(int(i[2:]) for i in ranked["id"])])
    assert set(pl.read_csv("cohort.clusters.tsv", separator="\t")["cluster"]) == {1, 2, 3}


def test_demo(cli):
    assert float(re.search(r"truth\): (\S+)", cli("demo"))[1]) < 0.04
    assert Path("demo/demo.png").read_bytes().startswith(b"\x89PNG")


def test_quiet(cli, cohort):
    assert cli("fit", cohort[0], "-k", 2, "--max-sweeps", 1, "--quiet") == ""


def test_failures_leave_earlier_results_whole(cli, cohort, monkeypatch):
    cli("fit", cohort[0], "-k", 2)
    before = folder()
    assert "Cannot select 9,999 AIMs" in cli("fit", cohort[0], "-k", 2, "--aims", 9999, status=1)

    def full_disk(self, suffix, record):
        with self.open(suffix):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(ResultSet, "write_json", full_disk)
    assert "cohort.2.json: No space left" in cli("fit", cohort[0], "-k", 2, "--start", "em", status=1)
    assert folder() == before


@pytest.mark.parametrize("out", ["file/x", "taken", "folder/"])
def test_an_unwritable_output_is_found_before_computing(cli, cohort, monkeypatch, out):
    Path("file").touch()
    Path("taken.2.P").mkdir()
    monkeypatch.setattr("openadmix.ancestry.fitting.fit_range", None)
    assert out.rstrip("/") in cli("fit", cohort[0], "-k", 2, "--out", out, status=1)


def test_an_input_is_never_overwritten(cli):
    write_bed("a.aims", random_calls(0, 9, 30, 2)[0])
    before = folder()
    assert "is an input" in cli("aims", "a.aims", "-k", 2, "--aims", 5, "--out", "a", status=1)
    assert folder() == before


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"]])
def test_help_loads_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "openadmix", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: openadmix" in result.stdout
    assert not re.search("numpy|polars", result.stderr)


def test_greek_letters_do_not_break_an_old_locale():
    command, locale = [sys.executable, "-m", "openadmix", "select", "--help"], {"PYTHONIOENCODING": "latin-1"}
    assert b"--eta" in subprocess.run(command, capture_output=True, check=True, env=os.environ | locale).stdout


def test_progress_is_shown_and_ctrl_c_stops_a_long_fit(tmp_path):
    prefix = write_bed(tmp_path / "a", np.random.default_rng(0).integers(3, size=(2000, 20_000), dtype=np.int8))
    command = [sys.executable, "-m", "openadmix", "fit", prefix, "-k", "128", "--start", "em", "--out", tmp_path / "b"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert re.match(r"\[\d+ s\] ", process.stderr.readline())
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "Interrupted. Earlier results are unchanged.\n"
    assert process.returncode == 130
    assert len(list(tmp_path.iterdir())) == 3
