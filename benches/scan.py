"""`openadmix scan` beside GEMMA and BOLT-LMM, against a known truth, and at scale.

It needs the programs gemma and bolt, and 1kg_phase3 and mouse_hs1940 in the work folder.
"""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl

import openadmix as oa
from harness import OPENADMIX, WORK, choose, panel, print_header, print_row, timed, usage_of
from make_panel import pack
from traits import cases, frequencies, polygenic, real, run, with_noise, write_traits

REPLICATES = 4


def table_of(out: Path, trait: str) -> pl.DataFrame:
    return pl.read_csv(
        f"{out}.{trait}.scan.tsv", separator="\t", null_values="NA", schema_overrides={"chromosome": pl.String}
    )


def gemma() -> None:
    """GEMMA gets our kinship without each chromosome, and estimates the variances anew for each SNP."""
    genotypes, out = oa.open_genotypes(real("mouse_hs1940")), WORK / "gemma"
    y = genotypes.samples["phenotype"].cast(float, strict=False).to_numpy()
    run("scan", real("mouse_hs1940"), "--pheno", write_traits(genotypes, "cd8", {"cd8": y}), "-o", out)
    genotypes, parts = genotypes.subset(np.isfinite(y)), []
    np.savetxt(f"{out}.y", y[np.isfinite(y)])
    for chromosome in genotypes.variants["chromosome"].unique(maintain_order=True):
        own = (genotypes.variants["chromosome"] == chromosome).to_numpy()
        kinship = oa.kinship(genotypes.subset(variants=~own), quiet=True).to_numpy()
        pl.DataFrame(kinship).write_csv(f"{out}.kinship", separator="\t", include_header=False, float_precision=6)
        calls = pl.DataFrame(genotypes.subset(variants=own).to_numpy().T)
        genotypes.variants.filter(own).select("id", "a2", "a1").hstack(calls).write_csv(
            f"{out}.g", include_header=False
        )
        words = "-g", f"{out}.g", "-p", f"{out}.y", "-k", f"{out}.kinship", "-lmm", "1", "-outdir", WORK, "-o", "gemma"
        subprocess.run(["gemma", *words], check=True, capture_output=True)
        parts.append(pl.read_csv(f"{out}.assoc.txt", separator="\t").select("p_wald", rsid="rs"))
    both = table_of(out, "cd8").join(pl.concat(parts), "rsid", maintain_order="left")
    ours, theirs = (-both[name].log10() for name in ("p_value", "p_wald"))
    print_header("SNPs", "correlation of -log10 p", "our top SNP", "its -log10 p", "GEMMA's", "its -log10 p")
    tops = (cell for logs in (ours, theirs) for cell in (both["rsid"][logs.arg_max()], f"{logs.max():.2f}"))
    print_row(f"{len(both):,}", f"{np.corrcoef(ours, theirs)[0, 1]:.5f}", *tops)


def polygenic_traits(prefix: Path, count: int) -> Path:
    """A twentieth of the SNPs explain half of each trait."""
    genotypes, rng = oa.open_genotypes(prefix), np.random.default_rng(0)
    traits = {f"y{n}": polygenic(genotypes, rng.random(genotypes.n_variants) < 0.05, 0.5, rng) for n in range(count)}
    return write_traits(genotypes, prefix.name, traits)


def bolt() -> None:
    """Both have two threads. BOLT-LMM is far slower if its BLAS has threads too."""
    traits, out = polygenic_traits(prefix := panel("scanned"), 1), WORK / "bolt"
    ours = min(timed(OPENADMIX, "scan", prefix, "--pheno", traits, "-o", out, "-t", 2, "-q") for _ in range(2))
    words = f"--bfile {prefix} --phenoFile {traits} --phenoCol y0 --statsFile {out}.stats --numThreads 2"
    started, options = time.perf_counter(), "--lmmInfOnly --verboseStats --noMapCheck"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(["bolt", *words.split(), *options.split()], check=True, capture_output=True, env=environment)
    seconds, theirs = time.perf_counter() - started, pl.read_csv(f"{out}.stats", separator="\t")["CHISQ_BOLT_LMM_INF"]
    squares = table_of(out, "y0").select((pl.col("beta") / pl.col("standard_error")) ** 2).to_series()
    print_header("correlation of chi-squares", "ratio of their means", "BOLT-LMM (s)", "openadmix (s)", "ratio")
    agreement = f"{np.corrcoef(squares, theirs)[0, 1]:.4f}", f"{squares.mean() / theirs.mean():.3f}"
    print_row(*agreement, f"{seconds:.1f}", f"{ours:.1f}", f"{seconds / ours:.1f}")


def families() -> Path:
    """1,000 sibships of four from three populations, at 8,000 common and 8,000 rare SNPs on 20 chromosomes."""
    if not (prefix := WORK / "families").with_suffix(".bed").exists():
        rng = np.random.default_rng(0)
        root = np.where(np.arange(16_000) % 2, rng.uniform(0.05, 0.95, 16_000), rng.uniform(0.003, 0.012, 16_000))
        own = rng.beta(19 * root[:, None], 19 * (1 - root[:, None]), (16_000, 3)) @ rng.dirichlet([0.1] * 3, 1000).T
        parents = rng.binomial(2, own.clip(0, 1), (2, *own.shape)).astype(np.int8).repeat(4, axis=2)
        calls = sum(2 * rng.random(parent.shape, np.float32) < parent for parent in parents)
        Path(f"{prefix}.bim").write_text("".join(f"{1 + j // 800} snp{j} 0 {j + 1} A G\n" for j in range(16_000)))
        Path(f"{prefix}.fam").write_text("".join(f"f{i // 4} id{i} 0 0 0 -9\n" for i in range(4000)))
        Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + pack(calls))
    return prefix


def calibration_on(prefix: Path) -> None:
    """Odd chromosomes explain 40% of each trait, and ancestry 10%. The even ones are judged."""
    genotypes, rng, out = oa.open_genotypes(prefix), np.random.default_rng(1), WORK / "calibration"
    is_odd, frequency = genotypes.variants["chromosome"].cast(int).to_numpy() % 2 == 1, frequencies(genotypes)
    ancestry = oa.principal_components(genotypes, 1, quiet=True).vectors[:, 0] * np.sqrt(genotypes.n_samples)
    kinds = {"normal": lambda y: y, "log-normal": lambda y: np.exp(1.5 * y), "1-to-50": lambda y: cases(y, 1 / 51)}
    traits = {}
    for number in range(REPLICATES):
        for kind, make in kinds.items():
            genetic = np.sqrt(0.8) * polygenic(genotypes, is_odd & (frequency > 0.01), 1, rng) + np.sqrt(0.2) * ancestry
            traits[f"{kind}{number}"] = make(with_noise(genetic, 0.5, rng))
    run("scan", prefix, "--pheno", write_traits(genotypes, "null", traits), "--pheno-name", ",".join(traits), "-o", out)
    copies = 2 * genotypes.n_samples * frequency
    print_header("panel", "trait", "p below 0.001, in a thousand", "among alleles with 20 to 100 copies")
    for kind in kinds:
        p = np.array([table_of(out, f"{kind}{number}")["p_value"] for number in range(REPLICATES)])
        judged = (p[:, ~is_odd & own] for own in (copies > 0, (copies >= 20) & (copies <= 100)))
        print_row(prefix.name, kind, *(f"{1000 * np.mean(own < 1e-3):.2f} of {own.size:,}" for own in judged))


def relatives() -> None:
    calibration_on(families())


def populations() -> None:
    calibration_on(real("1kg_phase3"))


def mice() -> None:
    calibration_on(real("mouse_hs1940"))


def scale_on(name: str, counts: tuple[int, ...]) -> None:
    traits = polygenic_traits(prefix := panel(name), max(counts))
    print_header("panel", "traits", "seconds", "not mapped (MB)")
    for count in counts:
        names = ",".join(f"y{number}" for number in range(count))
        usage = usage_of(
            OPENADMIX, "scan", prefix, "--pheno", traits, "--pheno-name", names, "-o", WORK / "scale", "-q"
        )
        print_row(name, count, f"{usage.seconds:.1f}", f"{usage.private_bytes / 1e6:,.0f}")


def tenth() -> None:
    scale_on("tenth", (1, 10))


def biobank() -> None:
    scale_on("biobank", (1,))


if __name__ == "__main__":
    choose(__doc__, gemma, bolt, relatives, populations, mice, tenth, biobank)
