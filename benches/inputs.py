"""Times reading, pruning and projection on the wide panel, beside plink2 (from the PATH) and fastmixture2."""

import numpy as np

from harness import OPENADMIX, WORK, panel, peer, print_header, print_row, timed


def best(*commands: list[object], repeats: int = 5) -> float:
    return min(sum(timed(*command).seconds for command in commands) for _ in range(repeats))


def row(job: str, name: str, theirs: float, ours: float) -> None:
    print_row(job, name, f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}")


def main() -> None:
    out, wide = WORK / "inputs", panel("wide")
    plink2, ours = (
        ["plink2", "--threads", 2, "--silent", "--out", out],
        ["--threads", 2, "--quiet", "--out", f"{out}.ours"],
    )
    print_header("job", "peer", "peer (s)", "openadmix (s)", "ratio")

    timed(*plink2, "--bfile", wide, "--export", "vcf", "bgz")
    vcf = f"{out}.vcf.gz"
    row(
        "bgzipped VCF to .bed",
        "plink2",
        best([*plink2, "--vcf", vcf, "--make-bed"]),
        best([OPENADMIX, "convert", vcf, *ours]),
    )

    for name, settings in (
        ("wide", (50, 10, 0.1)),
        ("wide", (200, 25, 0.2)),
        ("tall", (50, 10, 0.1)),
        ("tenth", (50, 10, 0.1)),
    ):
        source, prune = [*plink2, "--bfile", panel(name)], ["--indep-pairwise", *settings]
        theirs = best([*source, *prune], [*source, "--extract", f"{out}.prune.in", "--make-bed"])
        job = f"prune {name} at {' '.join(map(str, settings))}, and write it"
        row(job, "plink2", theirs, best([OPENADMIX, "convert", panel(name), *prune, *ours]))

    model = WORK / "inputs.model"
    timed(OPENADMIX, "fit", wide, "-k", 8, "--quiet", "--out", model)
    # The peer counts the other allele.
    np.savetxt(WORK / "inputs.A1.P", 1 - np.loadtxt(f"{model}.8.P"), "%.6f")
    theirs = best([peer(), "-b", wide, "-k", 8, "-t", 2, "--projection", WORK / "inputs.A1.P", "-o", out], repeats=1)
    row("project wide at K = 8", "fastmixture2", theirs, best([OPENADMIX, "project", f"{model}.8.model", wide, *ours]))


if __name__ == "__main__":
    main()
