"""Fits from genotype likelihoods: beside fastmixture2, and against a known truth at each depth."""

import gzip
import sys
from pathlib import Path

import numpy as np

import openadmix as oa
from harness import HERE, OPENADMIX, WORK, choose, peer, print_header, print_row, timed, usage_of

# The arguments of make_reads.py, and the K to fit.
PANELS = {
    "reads": ("--samples 200 --snps 20000 --pops 4 --seed 51", 4),
    "more-reads": ("--samples 500 --snps 80000 --pops 5 --seed 52", 5),
}


def reads(name: str, arguments: str) -> Path:
    if not (WORK / f"{name}.beagle.gz").exists():
        timed(sys.executable, HERE / "make_reads.py", WORK / name, *arguments.split())
    return WORK / name


def logliks(beagle: str, *stems: str) -> list[float]:
    """Of each fit's Q and P, from the file's own six decimals."""
    fits, totals = [(np.loadtxt(f"{stem}.Q"), np.loadtxt(f"{stem}.P")) for stem in stems], np.zeros(len(stems))
    with gzip.open(beagle, "rt") as lines:
        next(lines)
        for snp, line in enumerate(lines):
            none, one, two = np.fromstring(line.split("\t", 3)[3], sep="\t").reshape(-1, 3).T
            h = np.array([q @ p[snp] / q.sum(axis=1) for q, p in fits])
            totals += np.log(none * (1 - h) ** 2 + 2 * one * h * (1 - h) + two * h**2).sum(axis=1)
    return totals.tolist()


def versus_peer() -> None:
    print_header(
        "panel", "program", "seconds", "peak (MB)", "error of Q", "less the peer's log-likelihood", "Q from its Q"
    )
    for name, (arguments, k) in PANELS.items():
        beagle, out = f"{reads(name, arguments)}.beagle.gz", WORK / "likelihoods"
        ours = OPENADMIX, "fit", beagle, "-k", k, "--threads", 2, "--quiet", "--out"
        runs = {
            "fastmixture2": ((peer(), "--beagle", beagle, "-k", k, "--threads", 2, "--out", out), f"{out}.K{k}.s42"),
            "ml": ((*ours, f"{out}.ml", "--estimator", "ml"), f"{out}.ml.{k}"),
            "default": ((*ours, out), f"{out}.{k}"),
        }
        usages = [usage_of(*command) for command, _ in runs.values()]
        qs, heights = (
            [np.loadtxt(f"{stem}.Q") for _, stem in runs.values()],
            logliks(beagle, *(s for _, s in runs.values())),
        )
        for program, usage, q, height in zip(runs, usages, qs, heights, strict=True):
            error, apart = (
                oa.rmse(q, np.loadtxt(WORK / f"{name}.true.Q")),
                np.abs(q[:, oa.match_columns(q, qs[0])] - qs[0]),
            )
            figures = f"{error:.4f}", f"{height - heights[0]:+.3f}", f"{apart.max():.4f}"
            print_row(name, program, f"{usage.seconds:.1f}", f"{usage.peak_bytes / 1e6:.0f}", *figures)


def depths() -> None:
    """The error of Q from one VCF's calls and likelihoods, and which of them is the default."""
    print_header("depth", "calls, ml", "likelihoods, ml", "calls", "likelihoods", "default")
    for low, high in ((0.3, 1), (0.5, 6), (2, 2), (4, 4), (6, 6), (8, 8), (12, 12)):
        arguments = f"--samples 150 --snps 8000 --pops 3 --seed 53 --depth {low} {high} --vcf"
        prefix = reads(f"depth{low}-{high}", arguments)
        truth, errors = np.loadtxt(f"{prefix}.true.Q"), {}
        for likelihoods in (False, True):
            fit = oa.fit(oa.open_genotypes(f"{prefix}.vcf.gz", likelihoods=likelihoods, quiet=True), 3, quiet=True)
            errors |= {(0, likelihoods): oa.rmse(fit.runs[0].q, truth), (1, likelihoods): oa.rmse(fit.q, truth)}
        chosen = "likelihoods" if oa.open_genotypes(f"{prefix}.vcf.gz", quiet=True).has_likelihoods else "calls"
        print_row(f"{low} to {high}" if low < high else low, *(f"{errors[key]:.4f}" for key in sorted(errors)), chosen)


if __name__ == "__main__":
    choose(__doc__, versus_peer, depths)
