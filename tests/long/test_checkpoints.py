"""Runs that are stopped, killed, forked or out of room."""

import resource
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import openadmix as oa
from openadmix.ancestry import runs
from openadmix.compute.checkpoint import Checkpoint
from openadmix.compute.cpu import CpuEngine
from openadmix.errors import Terminated
from support import random_calls, write_bed

OPTIONS = {"k": [2, 3], "runs": 2, "cv": 3, "bootstrap": 6}
COMMAND = [sys.executable, "-m", "openadmix", "fit"]


@pytest.fixture
def sweeps(monkeypatch):
    """Counts sweeps, and interrupts the one whose number is `stop`. A search is never saved, and so is not counted."""
    state, halves = {"count": 0, "stop": None}, CpuEngine.halves

    def uncounted(search, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(CpuEngine, "halves", halves)
            return search(*arguments)

    def counted(*arguments):
        state["count"] += 1
        if state["count"] == state["stop"]:
            raise KeyboardInterrupt
        return halves(*arguments)

    monkeypatch.setattr(CpuEngine, "halves", counted)
    for name in ("coarse_start", "start_from_neighbours"):
        monkeypatch.setattr(runs, name, partial(uncounted, getattr(runs, name)))
    return state


def interrupted(calls, path, sweeps, after, **options):
    sweeps.update(count=0, stop=after)
    with pytest.raises(KeyboardInterrupt):
        oa.fit_range(calls, checkpoint=Checkpoint(path, every=1e-9), **options)
    sweeps.update(count=0, stop=None)


@pytest.mark.parametrize("share", [0.05, 0.2, 0.4, 0.6, 0.8, 0.97])
def test_a_resumed_study_ends_as_an_uninterrupted_one_without_repeating_its_work(tmp_path, sweeps, share):
    calls, path = random_calls(0, 100, 1000, 3)[0], tmp_path / "checkpoint"
    whole = oa.fit_range(calls, **OPTIONS)
    total = sweeps["count"]
    interrupted(calls, path, sweeps, int(share * total), **OPTIONS)
    resumed = oa.fit_range(calls, checkpoint=path, resume=True, **OPTIONS)
    assert sweeps["count"] < (1 - share) * total + 12
    assert not path.exists()
    for k, fit in whole.items():
        assert resumed[k].loglik == pytest.approx(fit.loglik, abs=0.01)
        assert_allclose(resumed[k].q, fit.q, atol=0.002)
        assert resumed[k].cv.error == pytest.approx(fit.cv.error, abs=1e-4)
        assert_allclose(resumed[k].bootstrap.se, fit.bootstrap.se, atol=0.005)


def test_a_checkpoint_of_other_data_or_options_is_refused_and_kept(tmp_path, sweeps):
    calls, path = random_calls(0, 100, 1000, 3)[0], tmp_path / "checkpoint"
    interrupted(calls, path, sweeps, 30, k=3, cv=True)
    saved, changed = path.read_bytes(), calls.copy()
    changed[5, 5] = (changed[5, 5] + 1) % 3
    for genotypes, options, cause in [
        (changed, {}, "other genotypes"),
        (calls, {"seed": 2}, "seed was 1"),
        (calls, {"k": 4}, r"k was \[3\]"),
        (calls, {"supervised": ["a", "b"] + [None] * 98}, "labels"),
    ]:
        with pytest.raises(oa.InputError, match=cause):
            oa.fit(genotypes, **({"k": 3, "cv": True} | options), checkpoint=path, resume=True)
    oa.fit(changed, 2, checkpoint=path)
    assert path.read_bytes() == saved
    for broken in (b"", saved[: len(saved) // 2], saved[:600] + bytes(50) + saved[650:]):
        path.write_bytes(broken)
        with pytest.raises(oa.InputError, match="not a whole checkpoint"):
            oa.fit(calls, 3, cv=True, checkpoint=path, resume=True)


def test_a_costly_record_is_made_only_to_be_saved_and_its_loss_keeps_the_last_one(tmp_path):
    made = []

    def run():
        with Checkpoint(tmp_path / "checkpoint") as checkpoint:
            checkpoint.begin("data", {})
            checkpoint.put("lost", step=0)
            checkpoint.put_later("lost", lambda: {"step": 1 / 0})
            for step in range(3):
                checkpoint.put_later("kept", lambda step=step: made.append(step) or {"step": step})
            raise Terminated

    with pytest.raises(Terminated):
        run()
    resumed = Checkpoint(tmp_path / "checkpoint", resume=True)
    resumed.begin("data", {})
    assert (made, resumed.get("kept")["step"], resumed.get("lost")["step"]) == ([2], 2, 0)


def test_a_checkpoint_in_format_1_opens(tmp_path, sweeps):
    calls = np.load(Path(__file__).with_name("format1.calls.npy"))
    (path := tmp_path / "checkpoint").write_bytes(Path(__file__).with_name("format1.checkpoint").read_bytes())
    resumed = oa.fit(calls, 2, cv=2, bootstrap=6, checkpoint=path, resume=True)
    used, whole = sweeps["count"], oa.fit(calls, 2, cv=2, bootstrap=6)
    assert 3 * used < sweeps["count"]
    assert resumed.loglik == pytest.approx(whole.loglik, abs=0.01)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_a_checkpoint_and_no_result(cli, how):
    write_bed("a", random_calls(0, 200, 3000, 3)[0])
    options = ["a", "-k", "3", "--bootstrap", "150"]
    with subprocess.Popen(
        [*COMMAND, *options, "--checkpoint-every", "0"], stderr=subprocess.PIPE, text=True
    ) as process:
        while not Path("a.3.checkpoint").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(how)
        assert how == signal.SIGKILL or "--resume carries on" in process.stderr.read()
    assert process.returncode == (143 if how == signal.SIGTERM else -9)
    assert not Path("a.3.Q").exists()
    assert "Carrying on" in cli("fit", *options, "--resume")
    assert not [*Path().glob("*checkpoint*"), *Path().glob(".*")]


@pytest.mark.parametrize("room", [100, 5000, 12_000])
def test_a_full_disk_leaves_earlier_results_whole(cli, cohort, room):
    cli("fit", cohort[0], "-k", 3)
    before = {path: path.read_bytes() for path in Path().iterdir()}

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    command = [*COMMAND, cohort[0], "-k", "3", "--seed", "5", "--checkpoint-every", "0"]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert result.returncode == 1
    assert "Error: Cannot write cohort." in result.stderr
    assert "Traceback" not in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir() if path.suffix != ".checkpoint"} == before


FORK = """
import multiprocessing, sys, warnings
import openadmix as oa
warnings.simplefilter("ignore")
def work(_):
    try:
        return oa.fit(sys.argv[1], 3, bootstrap=3).loglik
    except oa.OpenAdmixError as error:
        return str(error)
print(work(0))
for method in ("fork", "fork"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        print(pool.map_async(work, [0]).get(20)[0])
"""


def test_a_forked_child_finishes_or_advises_spawn(cohort):
    result = subprocess.run([sys.executable, "-c", FORK, cohort[0]], capture_output=True, text=True, check=True)
    parent, *children = result.stdout.splitlines()
    assert all(line == parent or "spawn" in line for line in children)
    assert len(children) == 2
