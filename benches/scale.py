"""Measures what versus_peer.py does not: threads, a sweep, SKFR, and memory, PCA and TGENO at biobank size."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import openadmix as oa
from harness import HERE, OPENADMIX, PANELS, WORK, choose, panel, print_header, print_row, timed, usage_of
from openadmix import runtime
from openadmix.arrays import floats
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.steps import Method, Point, Terms


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(repeats))


def fit_command(name: str, threads: int) -> list[object]:
    return [OPENADMIX, "fit", panel(name), "-k", PANELS[name][1], "-t", threads, "-o", WORK / f"ours.{name}", "-q"]


def threads() -> None:
    print_header("panel", "1 thread (s)", "2 threads (s)", "ratio")
    for name in ("wide", "tall"):
        pairs = [[timed(*fit_command(name, count)) for count in (1, 2)] for _ in range(5)]
        one, two = np.median(pairs, axis=0)
        print_row(name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}")


def sweep_nanoseconds(name: str, method: Method) -> float:
    """Core time for each genotype, at the point that the last `openadmix fit` of the panel wrote."""
    k, genotypes = PANELS[name][1], oa.open_genotypes(panel(name))
    point = Point(*(floats(np.loadtxt(WORK / f"ours.{name}.{k}.{part}")) for part in "QP"))
    engine, terms = CpuEngine(genotypes), Terms()
    with runtime.running(threads=2, quiet=True):
        seconds = best_seconds(lambda: engine.start(point, terms).sweep(method))
    return 2e9 * seconds / (genotypes.n_samples * genotypes.n_variants)


def sweeps() -> None:
    command = ["cargo", "run", "--quiet", "--release", "--package", "openadmix-genotypes", "--example", "fma_peak"]
    peak = float(subprocess.run(command, cwd=HERE, check=True, capture_output=True).stdout)
    print(f"Peak: {peak} G FMA/s a core\n")
    print_header("panel", "K", "exact Hessians (ns)", "share of peak", "usual sweep (ns)")
    for name in ("psd5", "wide", "many"):
        timed(*fit_command(name, 2))
        k, exact, usual = PANELS[name][1], *(sweep_nanoseconds(name, m) for m in (Method.EXACT_NEWTON, Method.NEWTON))
        print_row(name, k, f"{exact:.2f}", f"{(k * k + 5 * k) / exact / peak:.0%}", f"{usual:.2f}")


def skfr() -> None:
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    prefix = panel("wide")
    one = best_seconds(lambda: oa.select_aims(prefix, 8, 10_000, restarts=1, threads=2))
    default = best_seconds(lambda: oa.select_aims(prefix, 8, 10_000, threads=2))
    dense = np.ascontiguousarray(oa.open_genotypes(prefix).to_numpy(), np.float32)
    dense[dense < 0] = np.nan
    dense = np.nan_to_num((dense - np.nanmean(dense, axis=0)) / np.nanstd(dense, axis=0), copy=False)
    with threadpool_limits(2):
        starts = [best_seconds(lambda s=seed: KMeans(8, n_init=1, random_state=s).fit(dense), 1) for seed in range(3)]
    kmeans = float(np.median(starts))
    print_header("KMeans, one start (s)", "SKFR, one run (s)", "ratio", "SKFR, default restarts (s)")
    print_row(f"{kmeans:.1f}", f"{one:.2f}", f"{kmeans / one:.0f}", f"{default:.2f}")


def aim_methods() -> None:
    from sklearn.cluster import KMeans

    wide, levels = oa.open_genotypes(panel("wide")), [100_000, 80_000, 60_000, 40_000, 20_000, 10_000, 5000]
    first, path = (best_seconds(lambda n=count: oa.aims_path(wide, 8, levels[:n], quiet=True), 2) for count in (1, 7))
    gap = timed(OPENADMIX, "aims", panel("wide"), "-k", "2-12", "--aims", 10_000, "-o", WORK / "ours.gap", "-q")
    print_header("job", "seconds", "beside", "seconds")
    print_row("a path of seven levels on wide", f"{path:.1f}", "its first level", f"{first:.1f}")
    print_row("the gap for K = 2 to 12 on wide", f"{gap:.0f}", "", "")
    rng = np.random.default_rng(0)
    matrices = {
        "2,500 x 20,000 genotypes": wide.subset(variants=slice(20_000)).to_numpy().astype(np.float32, order="C"),
        "50,000 x 200 normal": rng.normal(size=(50_000, 200))
        + rng.normal(size=(8, 200))[rng.integers(8, size=50_000)] / 3,
    }
    for name, matrix in matrices.items():
        models = [
            (oa.SparseKMeans(8, matrix.shape[1] // 10, random_state=s), KMeans(8, random_state=s)) for s in range(5)
        ]
        ours, theirs = np.median(
            [[best_seconds(partial(model.fit, matrix), 1) for model in pair] for pair in models], axis=0
        )
        print_row(f"SparseKMeans on {name}", f"{ours:.2f}", "KMeans", f"{theirs:.2f}")


def memory() -> None:
    print_header("panel", ".bed (MB)", "fit (s)", "peak resident (MB)", "not mapped (MB)", "usual sweep (ns)")
    for name in ("tenth", "flat", "towering", "fifth", "biobank"):
        usage = usage_of(*fit_command(name, 2))
        sizes = Path(f"{panel(name)}.bed").stat().st_size, usage.peak_bytes, usage.private_bytes
        bed, peak, private = (f"{size / 1e6:.0f}" for size in sizes)
        print_row(name, bed, f"{usage.seconds:.0f}", peak, private, f"{sweep_nanoseconds(name, Method.NEWTON):.2f}")


def components() -> None:
    """plink2's time grows with the genotypes, so that on the biobank is taken as ten times that on a tenth of it."""
    words = "--bfile", panel("tenth"), "--pca", "approx", 10, "--threads", 2, "--out", WORK / "plink"
    theirs = timed("plink2", *words)
    print_header("panel", "openadmix pca (s)", "not mapped (MB)", "plink2 --pca approx (s)", "ratio")
    for name, seconds in (("tenth", theirs), ("biobank", 10 * theirs)):
        usage = usage_of(OPENADMIX, "pca", panel(name), "-t", 2, "-o", WORK / "pca", "-q")
        figures = usage.seconds, usage.private_bytes / 1e6, seconds, seconds / usage.seconds
        print_row(name, *(f"{figure:.0f}" for figure in figures))


def tgeno() -> None:
    """Opening 20,000 x 200,000 random calls, which have to be turned from rows of samples to rows of SNPs."""
    samples, snps, path = 20_000, 200_000, WORK / "random.tgeno"
    path.write_bytes(
        f"TGENO {samples} {snps} 0 0".encode().ljust(48, b"\0") + np.random.default_rng(0).bytes(samples * snps // 4)
    )
    path.with_suffix(".ind").write_text("".join(f"id{i} U pop\n" for i in range(samples)))
    path.with_suffix(".snp").write_text("".join(f"rs{j} 1 0 {j + 1} A G\n" for j in range(snps)))
    copying = timed("cp", "--reflink=never", path, path.with_suffix(".copy"))
    usage = usage_of(sys.executable, "-c", f"import openadmix as oa; oa.open_genotypes({str(path)!r}, threads=2)")
    print_header("copying (s)", "opening (s)", "not mapped (MB)")
    print_row(f"{copying:.1f}", f"{usage.seconds:.1f}", f"{usage.private_bytes / 1e6:.0f}")


if __name__ == "__main__":
    choose(__doc__, threads, sweeps, skfr, aim_methods, memory, components, tgeno)
