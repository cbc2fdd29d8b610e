"""The default search beside the best of many random starts, on generated panels and on real ones."""

import os
from collections.abc import Iterable

import numpy as np

import openadmix as oa
from harness import OPENADMIX, WORK, choose, clocked, peer, print_header, print_row, timed
from make_truth import DATA
from score_fit import score
from wild import wild_panel

STARTS = 50
# The search's settings were chosen on seeds under 100.
SEEDS = range(*map(int, os.environ.get("OPENADMIX_BENCH_SEEDS", "1000 1100").split()))
SMALL = {"ipyrad": "ipyrad.vcf.gz", "anolis": "anolis.bed", "radseq": "radseq.bed"}
LARGE = {name: f"{name}.bed" for name in ("hapmap3", "hapmap3_957", "1kg_phase1", "1kg_phase3", "mouse_hs1940")}


def best_of_random_starts(genotypes: oa.Genotypes, k: int, starts: int = STARTS) -> float:
    return oa.fit(genotypes, k, start="em", runs=starts, estimator="ml", quiet=True).loglik


def lead(genotypes: oa.Genotypes, k: int) -> tuple[float, float, float]:
    """The default's log-likelihood, that less the random starts' best, and its seconds."""
    seconds, fit = clocked(lambda: oa.fit(genotypes, k, estimator="ml", quiet=True))
    return fit.loglik, fit.loglik - best_of_random_starts(genotypes, k), seconds


def generated() -> None:
    print_header("seed", "samples", "SNPs", "groups", "K", "less the best random start", "seconds")
    leads = []
    for seed in SEEDS:
        calls, q, k = wild_panel(seed)
        _, ahead, seconds = lead(oa.open_genotypes(calls), k)
        leads.append(ahead)
        print_row(seed, *calls.shape, q.shape[1], k, f"{ahead:+.1f}", f"{seconds:.1f}")
    within = [int(np.greater(leads, -gap).sum()) for gap in (1, 20)]
    print(
        f"Of {len(leads)}: {within[0]} within 1, {within[1]} within 20, {np.greater(leads, 1).sum()} above by over 1."
    )


def _real(sets: dict[str, str], ks: Iterable[int]) -> None:
    print_header("data", "K", "log-likelihood", "less the best random start", "seconds")
    for name, file in sets.items():
        genotypes = oa.open_genotypes(DATA / name / file)
        for k in ks:
            loglik, ahead, seconds = lead(genotypes, k)
            print_row(name, k, f"{loglik:.1f}", f"{ahead:+.1f}", f"{seconds:.1f}")


def small() -> None:
    _real(SMALL, range(2, 7))


def large() -> None:
    _real(LARGE, [4])


def versus_peer() -> None:
    """Beside the best of 20 seeds of fastmixture2, which refuses SNPs that do not vary."""
    print_header("data", "K", "log-likelihood", "less the peer's best")
    for name in ("anolis", "radseq"):
        prefix, ours, theirs = (WORK / f"{kind}{name}" for kind in ("", "ours.", "peer."))
        timed(OPENADMIX, "convert", DATA / name / SMALL[name], "--mac", 1, "--out", prefix, "--quiet")
        for k in range(2, 7):
            timed(OPENADMIX, "fit", prefix, "-k", k, "--estimator", "ml", "--ploidy", 2, "--out", ours, "--quiet")
            loglik, best = score(str(prefix), f"{ours}.{k}.Q", f"{ours}.{k}.P")["loglik"], -np.inf
            for seed in range(20):
                timed(peer(), "--bfile", prefix, "-k", k, "--seed", seed, "--out", theirs)
                best = max(best, score(str(prefix), *(f"{theirs}.K{k}.s{seed}.{end}" for end in "QP"))["loglik"])
            print_row(name, k, f"{loglik:.1f}", f"{loglik - best:+.1f}")


if __name__ == "__main__":
    choose(__doc__, generated, small, large, versus_peer)
