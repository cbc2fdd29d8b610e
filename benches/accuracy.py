"""The default proportions, their intervals and the recommended K against a known truth."""

import json
import os
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

import make_truth
import openadmix as oa
from designs import DESIGNS
from harness import WORK, choose, print_header, print_row
from openadmix.cli import commands

# The estimator's settings were chosen on seeds 1 to 3.
SEEDS = range(*map(int, os.environ.get("OPENADMIX_BENCH_SEEDS", "11 16").split()))
CASES = os.environ.get("OPENADMIX_BENCH_CASES", "").split()
PANEL, OUT = WORK / f"truth{os.getpid()}", WORK / f"estimate{os.getpid()}"
COLUMNS = "case", "ML's RMSE", "RMSE", "ratio", "coverage", "foreign ancestry of the unmixed"


def run(*words: object) -> None:
    with redirect_stdout(None):
        commands([*map(str, words), "--quiet"], standalone_mode=False)


def made(case: str, seed: int, repeats: int = 1) -> tuple[NDArray[np.float64], int]:
    """Writes the panel, with each SNP so many times in a row. Returns its true Q and its number of references."""
    rng, settings = np.random.default_rng(seed), (make_truth.SIMULATED | make_truth.MOSAICS).get(case, {})
    if case in DESIGNS:
        (calls, q), labels = DESIGNS[case](rng), []
    elif case == "none":
        calls, q, labels = make_truth.simulated(rng, n=100, snps=10_000, k=1, fst=0.05, alpha=1.0)
    else:
        kinds = {"colony": make_truth.colony} | dict.fromkeys(make_truth.MOSAICS, make_truth.mosaics)
        calls, q, labels = kinds.get(case, make_truth.simulated)(rng, **settings)
    make_truth.write(PANEL, np.repeat(calls, repeats, axis=0), q, labels)
    return q, len(labels)


def judged(truth: NDArray[np.float64], ml: NDArray[np.float64], rows: slice = slice(None)) -> list[float]:
    """ML's error, ours, the proportions covered and those that count, and the unmixed samples' other ancestry."""
    k = truth.shape[1]
    values = pl.read_csv(f"{OUT}.{k}.intervals.tsv", separator="\t")[:, -4 * k :].to_numpy().reshape(-1, k, 4)[rows]
    q, _, low, high = values[:, oa.match_columns(values[:, :, 0], truth)].transpose(2, 0, 1)
    inner, unmixed = (truth > 0.05) & (truth < 0.95), truth.max(axis=1) == 1
    foreign = 1 - (q * truth).sum(axis=1)[unmixed].mean() if unmixed.any() else np.nan
    return [
        oa.rmse(ml, truth),
        oa.rmse(q, truth),
        ((low <= truth) & (truth <= high))[inner].sum(),
        inner.sum(),
        foreign,
    ]


def report(results: dict[str, list[list[float]]]) -> None:
    print_header(*COLUMNS)
    means = {case: np.mean(rows, axis=0) for case, rows in results.items()}
    for case, (ml, ours, covered, count, foreign) in means.items():
        other = "" if np.isnan(foreign) else f"{foreign:.2%}"
        print_row(case, f"{ml:.4f}", f"{ours:.4f}", f"{ours / ml:.2f}", f"{covered / count:.1%}", other)
    ml, ours, covered, count, _ = np.transpose([*means.values()])
    print_row("all", "", "", f"{np.exp(np.log(ours / ml).mean()):.2f}", f"{covered.sum() / count.sum():.1%}", "")


def _unsupervised(repeats: int) -> None:
    results: dict[str, list[list[float]]] = {}
    for case in CASES or [*make_truth.SIMULATED, *DESIGNS]:
        for seed in SEEDS:
            truth, _ = made(case, seed, repeats)
            # Its one run holds the maximum-likelihood Q, which saves a second search.
            fit = oa.fit(PANEL, truth.shape[1], quiet=True)
            fit.intervals.write_csv(f"{OUT}.{fit.k}.intervals.tsv", separator="\t")
            results.setdefault(case, []).append(judged(truth, fit.runs[0].q))
    report(results)


def unsupervised() -> None:
    _unsupervised(1)


def linked() -> None:
    _unsupervised(5)


def references() -> None:
    results: dict[str, list[list[float]]] = {}
    labels, repeats = f"{PANEL}.labels.tsv", int(os.environ.get("OPENADMIX_BENCH_REPEATS", 1))
    for case in CASES or ["colony", *make_truth.MOSAICS]:
        for seed in SEEDS:
            truth, known = made(case, seed, repeats)
            k, found = truth.shape[1], {}
            for estimator in ("ml", "corrected"):
                options = "--estimator", estimator, "--out", OUT
                run("fit", PANEL, "--supervised", labels, "--keep", labels, *options)
                run("project", Path(f"{OUT}.{k}.model").rename(f"{PANEL}.model"), PANEL, "--remove", labels, *options)
                if estimator == "ml":
                    found["projected"] = np.loadtxt(f"{OUT}.{k}.Q")
                else:
                    results.setdefault(f"{case}, projected", []).append(judged(truth[known:], found["projected"]))
                run("fit", PANEL, "--supervised", labels, *options)
                found[estimator] = np.loadtxt(f"{OUT}.{k}.Q")[known:]
            results.setdefault(f"{case}, supervised", []).append(judged(truth[known:], found["ml"], slice(known, None)))
    report(results)


def choice() -> None:
    print_header("case", "true K", "recommended", "by ADMIXTURE's CV error")
    for case in CASES or ["none", "few", "faint", "weak", "uneven", "ten"]:
        ours, theirs = [], []
        for seed in SEEDS:
            k = made(case, seed)[0].shape[1]
            ks = range(1 if k < 6 else k - 1, k + 2 + (k == 1))
            run("fit", PANEL, "-k", f"{ks[0]}-{ks[-1]}", "--cv", "--out", OUT)
            records = [json.loads(Path(f"{OUT}.{tried}.json").read_text()) for tried in ks]
            ours.append(records[0]["recommended_k"])
            theirs.append(min(records, key=lambda record: record["cv_error"])["k"])
        print_row(case, k, *(" ".join(map(str, chosen)) for chosen in (ours, theirs)))


if __name__ == "__main__":
    choose(__doc__, unsupervised, linked, references, choice)
