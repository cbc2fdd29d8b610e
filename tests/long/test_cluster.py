"""A real scheduler, with two worker processes on loopback."""

import io
import logging
import os
import signal
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix.ancestry import views
from openadmix.ancestry.ascent import Ascent
from openadmix.compute import cluster as engines
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.steps import Point, Terms
from support import random_calls, write_bed, write_vcf


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def panel(tmp_path):
    calls = random_calls(0, 120, 1500, 3, 0.05)[0]
    parts = [write_bed(tmp_path / f"part{i}", calls[:, i : i + 750], first_snp=i) for i in (0, 750)]
    return oa.open_genotypes(parts).subset(np.arange(119, 3, -1), np.arange(1500) % 7 > 0)


@pytest.mark.parametrize("fan_in", [8, 1])
def test_a_fit_over_ranges_of_snps_is_the_local_one(client, panel, monkeypatch, fan_in):
    local = oa.fit(panel, 3)
    monkeypatch.setattr(engines, "DIRECT_SHARDS", fan_in)
    # Nothing may be swept here.
    monkeypatch.setattr(CpuEngine, "halves", None)
    monkeypatch.setattr(views, "SEARCHED_HERE_CALLS", 0)
    remote = oa.fit(panel.subset(variants=slice(None)), 3, client=client)
    assert remote.loglik == pytest.approx(local.loglik, abs=0.01)
    assert_allclose(remote.q, local.q, atol=2e-3)
    assert_allclose(remote.intervals["pop1_se"], local.intervals["pop1_se"], rtol=0.2)
    assert remote.samples.equals(local.samples)


def test_what_a_sweep_sends_and_gathers_does_not_grow_with_the_snps(client, tmp_path, monkeypatch):
    moved, submit, gather = [], Client.submit, Client.gather

    def size(value):
        sizes = []
        pickler = cloudpickle.Pickler(
            io.BytesIO(), protocol=5, buffer_callback=lambda buffer: sizes.append(buffer.raw().nbytes)
        )
        pickler.dump(value)
        return sum(sizes)

    def sent(self, *task, **options):
        moved.append(size(task))
        return submit(self, *task, **options)

    def gathered(self, *futures, **options):
        moved.append(size(found := gather(self, *futures, **options)))
        return found

    totals = []
    for snps in (4096, 16_384):
        calls, q, p = random_calls(0, 60, snps, 3)
        with engines.open_cluster(
            oa.open_genotypes(write_bed(tmp_path / str(snps), calls)), "cpu", client, tmp_path
        ) as engine:
            ascent = Ascent(engine, Terms(), Point(0.8 * q + 0.2 / 3, p.clip(0.05, 0.95)))
            with monkeypatch.context() as patch:
                patch.setattr(Client, "submit", sent)
                patch.setattr(Client, "gather", gathered)
                moved.clear()
                ascent.run(0, 4)
            totals.append(sum(moved))
    assert 0 < totals[1] < 1.01 * totals[0]


def test_independent_fits_are_spread(client, panel):
    options = {"k": [2, 3], "runs": 2, "cv": 2, "bootstrap": 4}
    local, remote = oa.fit_range(panel, **options), oa.fit_range(panel, **options, client=client)
    assert_allclose(remote.table["loglik"], local.table["loglik"], atol=0.01)
    assert_allclose(remote.table["cv_error"], local.table["cv_error"], atol=1e-4)
    assert_allclose(remote[3].bootstrap.se, local[3].bootstrap.se, atol=0.005)


def test_markers_and_projection(client, panel):
    local, remote = (oa.gap_statistic(panel, [2, 3], 200, shuffles=1, client=c) for c in (None, client))
    assert_array_equal(remote.path[0].ranking, local.path[0].ranking)
    assert_allclose(remote.table["gap"], local.table["gap"], atol=0.003)
    model = oa.fit(panel, 3)
    assert_allclose(oa.project(model, panel, client=client).q, oa.project(model, panel).q, atol=2e-3)


def test_the_command_takes_an_address_and_a_vcf(client, cli, cohort):
    cli("fit", write_vcf("a.vcf", cohort[1]), "-k", 3, "--scheduler", client.scheduler.address)
    assert_allclose(np.loadtxt("a.3.Q"), oa.fit(cohort[0], 3).q, atol=2e-3)
    assert not list(Path().glob(".*"))


def test_an_absent_scheduler_is_named(cli, cohort, monkeypatch):
    monkeypatch.setattr(engines, "CONNECT_SECONDS", 0.2)
    assert "Cannot reach a Dask scheduler" in cli("fit", cohort[0], "-k", 2, "--scheduler", "nonsense://x", status=1)


@pytest.mark.parametrize(("change", "message"), [(Path.unlink, "cannot read"), (Path.write_bytes, "sees another file")])
def test_a_worker_that_lacks_the_file_or_sees_another_is_named(client, cohort, monkeypatch, change, message):
    bed, signature = Path(f"{cohort[0]}.bed"), engines.signature
    other = write_bed(bed.with_name("other"), cohort[1][::-1])

    def sign_and_change(path):
        found = signature(path)
        change(path, *([Path(f"{other}.bed").read_bytes()] if change is Path.write_bytes else []))
        return found

    monkeypatch.setattr(engines, "signature", sign_and_change)
    with pytest.raises(oa.DeviceError, match=f"worker tcp://127.0.0.1:.* {message}"):
        oa.fit(bed, 2, client=client)


def test_a_killed_worker_changes_only_the_time(client, panel, monkeypatch):
    stepped, victims = engines.RemoteFrequencies.stepped, list(client.run(os.getpid).values())[:1]
    count = iter(range(1000))

    def sweep(*arguments):
        if next(count) == 1:
            os.kill(victims.pop(), signal.SIGKILL)
        return stepped(*arguments)

    monkeypatch.setattr(engines.RemoteFrequencies, "stepped", sweep)
    assert oa.fit(panel, 3, client=client).loglik == pytest.approx(oa.fit(panel, 3).loglik, abs=0.01)
    assert not victims
