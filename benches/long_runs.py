"""Runs that are killed at random moments, and runs on a Dask cluster."""

import json
import shutil
import statistics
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
    seconds, expected, whole = timed(*command).seconds, results(), lines()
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
    k, prefix = PANELS["tall"][1], WORK / "cluster"
    command = OPENADMIX, "fit", panel("tall"), "-k", k, "--threads", 2, "--out", prefix, "--quiet"
    print_header("tall", "median of five (s)", "log-likelihood")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        for name, extra in (("two threads", []), ("two workers", ["--scheduler", local.scheduler_address])):
            seconds = statistics.median(timed(*command, *extra).seconds for _ in range(5))
            loglik = json.loads(prefix.with_suffix(f".{k}.json").read_text())["loglik"]
            print_row(name, f"{seconds:.2f}", f"{loglik:.2f}")


if __name__ == "__main__":
    choose(__doc__, kills, cluster)
