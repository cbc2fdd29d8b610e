"""Runs that are killed at random moments, and runs on a Dask cluster."""

import json
import shutil
import subprocess
import time

import numpy as np
from distributed import LocalCluster

from harness import OPENADMIX, PANELS, WORK, choose, panel, print_header, print_row, timed

KILLS = 20


def kills() -> None:
    folder, rng = WORK / "kills", np.random.default_rng(0)
    options = "-k", "5-6", "--runs", 2, "--cv", "--bootstrap", 10, "--checkpoint-every", 0, "--quiet"
    command = [str(word) for word in (OPENADMIX, "fit", panel("modest"), *options, "--out", folder / "run")]

    def results() -> dict[str, tuple[float, float]]:
        records = {path.name: json.loads(path.read_text()) for path in folder.glob("*.json")}
        return {name: (record["loglik"], record["cv_error"]) for name, record in records.items()}

    def lines() -> dict[str, int]:
        tables = (path for path in folder.rglob("[!.]*") if path.suffix not in (".checkpoint", ".model", ".runs"))
        return {path.name.removeprefix("run1").removeprefix("run2"): path.read_bytes().count(b"\n") for path in tables}

    shutil.rmtree(folder, ignore_errors=True)
    seconds, expected, whole = timed(*command), results(), lines()
    partial, resumed, worst = 0, 0, np.zeros(2)
    for moment in rng.uniform(0, seconds, KILLS):
        shutil.rmtree(folder)
        with subprocess.Popen(command) as process:
            time.sleep(moment)
            process.kill()
        partial += any(count != whole[name] for name, count in lines().items())
        resumed += any(folder.glob("*.checkpoint"))
        timed(*command, "--resume")
        worst = np.max([worst, *(np.abs(np.subtract(results()[name], expected[name])) for name in expected)], axis=0)
    print_header("kills", "with a checkpoint", "left a partial file", "worst log-likelihood", "worst CV error")
    print_row(KILLS, resumed, partial, f"{worst[0]:.4f}", f"{worst[1]:.1e}")


def cluster() -> None:
    """The two take turns, so that a drift in the machine's speed falls on both."""
    k = PANELS["tall"][1]
    command = OPENADMIX, "fit", panel("tall"), "-k", k, "--threads", 2, "--quiet"
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        ways = {"threads": [], "workers": ["--scheduler", local.scheduler_address]}
        rounds = [[timed(*command, "--out", WORK / way, *extra) for way, extra in ways.items()] for _ in range(7)]
    print_header("tall", "median of seven (s)", "log-likelihood")
    for way, seconds in zip(ways, np.median(rounds, axis=0), strict=True):
        loglik = json.loads((WORK / f"{way}.{k}.json").read_text())["loglik"]
        print_row(f"two {way}", f"{seconds:.2f}", f"{loglik:.2f}")


if __name__ == "__main__":
    choose(__doc__, kills, cluster)
