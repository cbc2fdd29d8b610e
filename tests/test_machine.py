"""The limits that Slurm and containers set through control groups."""

import os

import psutil
import pytest

import openadmix as oa
from openadmix import machine

VERSION_1 = "5:cpu,cpuacct:/job/step\n4:memory:/job/step\n3:pids:/other\n"
VERSION_2 = "0::/job/step\n"


@pytest.fixture
def limit(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}")

    return write


def quota(folder, microseconds):
    return {f"{folder}/cpu.cfs_quota_us": microseconds, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({}, 64),
        ({"own": VERSION_2, "job/step/cpu.max": "max 100000"}, 64),
        ({"own": VERSION_2, "job/step/cpu.max": "250000 100000", "elsewhere/cpu.max": "1 100000"}, 3),
        ({"own": VERSION_2, "job/step/cpu.max": "800000 100000", "job/cpu.max": "200000 50000"}, 4),
        ({"own": VERSION_2, "cpu.max": "9900000 100000"}, 64),
        ({"own": VERSION_1, **quota("cpu,cpuacct/job/step", -1), **quota("cpu,cpuacct/job", 50_000)}, 1),
        ({"own": VERSION_1, **quota("pids/other", 100_000)}, 64),
    ],
)
def test_the_tightest_quota_of_cpus_is_rounded_up(limit, files, cpus):
    limit(files)
    assert machine.usable_cpus() == cpus


@pytest.mark.parametrize(
    ("files", "memory"),
    [
        ({"own": VERSION_2, "job/step/memory.max": "max"}, None),
        ({"own": VERSION_2, "job/step/memory.max": 9000, "job/memory.max": 7000}, 7000),
        ({"own": VERSION_1, "memory/job/step/memory.limit_in_bytes": 5000}, 5000),
        ({"own": VERSION_1, "memory/job/memory.limit_in_bytes": 2**63 - 4096}, None),
    ],
)
def test_the_tightest_limit_of_memory_holds(limit, files, memory):
    limit(files)
    assert machine.usable_memory() == (memory or psutil.virtual_memory().total)


def test_a_job_above_the_limit_is_refused_with_both_sizes(limit):
    limit({"own": VERSION_2, "job/memory.max": 200_000_000})
    machine.require_memory(200_000_000, "A job", "")
    with pytest.raises(
        oa.MemoryLimitError, match=r"^A job needs about 1\.5 GB of memory, .* use 0\.2 GB\. Use less\.$"
    ):
        machine.require_memory(1_500_000_000, "A job", "Use less.")
