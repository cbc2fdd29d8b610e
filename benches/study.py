"""Cross-validation, the bootstrap and plots. `peers` also takes hapmap3_957 if that PLINK set is in the work folder."""

import numpy as np

import openadmix as oa
from harness import OPENADMIX, PANELS, WORK, choose, panel, peer, print_header, print_row, timed, usage_of
from openadmix.ancestry.bootstrap import Blocks


def peers() -> None:
    cases = [(WORK / "hapmap3_957", 5), (panel("modest"), PANELS["modest"][1])]
    print_header("data", "K", "option", "fastmixture2 (s)", "openadmix (s)", "ratio")
    for prefix, k in (case for case in cases if case[0].with_suffix(".bed").exists()):
        block = Blocks.of(oa.open_genotypes(prefix).variants).length
        for option, value, extra in (("--cv", 5, []), ("--bootstrap", 200, ["--bootstrap-block", block])):
            common = "-k", k, "--threads", 2, "--out", WORK / "study", option, value
            theirs = timed(peer(), "--bfile", prefix, *common, *extra)
            ours = timed(OPENADMIX, "fit", prefix, *common, "--quiet")
            print_row(prefix.name, k, option, f"{theirs:.1f}", f"{ours:.2f}", f"{theirs / ours:.1f}")


def coverage() -> None:
    """How often q ± 1.96 standard errors holds the true proportion."""
    print_header("samples", "SNPs", "K", "α", "all entries", "true q from 0.05 to 0.95", "the same, less the bias")
    for samples, snps, k, alpha in (
        (500, 10_000, 3, 0.2),
        (2000, 5000, 5, 0.2),
        (200, 20_000, 3, 0.2),
        (500, 10_000, 3, 1),
    ):
        truth = oa.simulate(samples, snps, k, alpha=alpha, quiet=True)
        fit = oa.fit(truth.genotypes, k, bootstrap=100, estimator="ml", quiet=True)
        order = oa.match_columns(fit.q, truth.q)
        error, reach = fit.q[:, order] - truth.q, 1.96 * fit.bootstrap.se[:, order]
        covered, corrected = (np.abs(error - shift) <= reach for shift in (0, fit.bootstrap.bias[:, order]))
        inner = (truth.q > 0.05) & (truth.q < 0.95)
        shares = (f"{hits.mean():.1%}" for hits in (covered, covered[inner], corrected[inner]))
        print_row(f"{samples:,}", f"{snps:,}", k, alpha, *shares)


def plots() -> None:
    print_header("samples", "labels", "seconds", "peak (MB)")
    for samples in (2500, 500_000):
        rng, prefix = np.random.default_rng(0), WORK / f"plot{samples}"
        groups = rng.integers(30, size=samples)
        q = rng.gamma(20 * rng.dirichlet(np.full(10, 0.2), 30)[groups] + 0.02)
        np.savetxt(f"{prefix}.10.Q", q / q.sum(axis=1, keepdims=True), "%.6f")
        prefix.with_suffix(".fam").write_text("".join(f"s{i} s{i} 0 0 0 -9\n" for i in range(samples)))
        rows = (f"s{i}\tP{group}\tS{group % 5}\n" for i, group in enumerate(groups))
        prefix.with_suffix(".tsv").write_text("IID\tpop\tsuperpop\n" + "".join(rows))
        for labels in ([], ["--labels", prefix.with_suffix(".tsv")]):
            usage = usage_of(OPENADMIX, "plot", f"{prefix}.10.Q", *labels, "--out", prefix, "--quiet")
            print_row(
                f"{samples:,}",
                "30 populations" if labels else "none",
                f"{usage.seconds:.1f}",
                usage.peak_bytes // 10**6,
            )


if __name__ == "__main__":
    choose(__doc__, peers, coverage, plots)
