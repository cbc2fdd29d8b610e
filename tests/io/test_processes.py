"""Inputs and results in other processes."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import openadmix as oa
from openadmix.io import packing
from support import write_vcf

POOL = """
import multiprocessing, sys
import openadmix as oa

cohort = oa.open_genotypes(sys.argv[1])

def work(view):
    return oa.fit(cohort if view is None else view, 2, aims=100)

if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        fits = pool.map_async(work, [None, cohort]).get(60)
    assert all((fit.q == work(None).q).all() and fit.aims.panel.n_variants == 100 for fit in fits)
"""
FORK = """
import multiprocessing, sys, warnings
import polars as pl
warnings.simplefilter("ignore")

def work(task):
    import openadmix as oa
    try:
        eval(task)
    except oa.OpenAdmixError as error:
        assert "forkserver or spawn" in str(error)
        return "refused"
    return "done"

def forked(*tasks):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(work, tasks).get(60))

forked("oa.fit(sys.argv[1], 2)")
pl.DataFrame({"a": range(9)}).group_by("a").len()
forked("oa.fit(sys.argv[1], 2)")
import openadmix
cohort = openadmix.open_genotypes(sys.argv[1])
fit = openadmix.fit(cohort, 2, aims=50)
forked("cohort.to_numpy()", "fit.fst", "fit.aims.table", "oa.read_labels('fid', cohort.samples)", "fit.q.sum()")
"""


def run(script, cohort):
    (path := cohort[0].with_name("script.py")).write_text(script)
    result = subprocess.run([sys.executable, path, cohort[0]], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_a_script_that_opens_a_cohort_at_its_top_can_map_over_a_pool(cohort):
    assert run(POOL, cohort) == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows that a parent used polars")
def test_a_plain_fork_works_or_is_refused(cohort):
    assert run(FORK, cohort) == ["done", *["refused"] * 5, "done"]


@pytest.mark.parametrize("limit", [0, packing.PICKLED_BYTES])
@pytest.mark.parametrize("kind", ["bed", "vcf", "array"])
def test_views_are_pickled(cohort, tmp_path, monkeypatch, kind, limit):
    monkeypatch.setattr(packing, "PICKLED_BYTES", limit)
    monkeypatch.chdir(tmp_path)
    source = {"bed": "cohort", "vcf": write_vcf("a.vcf", cohort[1]), "array": cohort[1]}[kind]
    view = oa.open_genotypes(source).subset([5, 2, 9], slice(7, 90))
    monkeypatch.chdir("..")
    copy = pickle.loads(pickle.dumps(view))
    assert_array_equal(copy.to_numpy(), cohort[1][[5, 2, 9], 7:90])
    assert copy.samples.equals(view.samples)


def test_a_pickle_never_reads_another_file_than_was_opened(cohort, monkeypatch):
    monkeypatch.setattr(packing, "PICKLED_BYTES", 0)
    genotypes, bed = oa.open_genotypes(cohort[0]), Path(f"{cohort[0]}.bed")
    by_path = pickle.dumps(genotypes)
    (other := bed.with_name("other")).write_bytes(bed.read_bytes()[:3].ljust(bed.stat().st_size, b"\0"))
    os.utime(other, (0, 0))
    other.replace(bed)
    with pytest.raises(oa.InputError, match="has changed"):
        pickle.loads(by_path)
    assert_array_equal(pickle.loads(pickle.dumps(genotypes)).to_numpy(), cohort[1])
