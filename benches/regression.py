"""The speed and the scale of the penalised fits."""

import numpy as np
import polars as pl

import openadmix as oa
from harness import OPENADMIX, WORK, adelie, choose, clocked, panel, print_header, print_row, usage_of
from traits import follow_up


def structured_trait(size: int, snps: int, causal: int, eta: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Genotypes, a trait, and a kinship from other SNPs with a mean diagonal of 1."""
    rng, cohort = np.random.default_rng(0), oa.simulate(size, snps + 10_000, 5, quiet=True).genotypes
    x, others = cohort.subset(variants=slice(snps)).to_numpy(), cohort.subset(variants=slice(snps, None))
    kinship = oa.kinship(others, quiet=True).to_numpy() + 1 / size
    kinship /= kinship.diagonal().mean()
    z = others.to_numpy()
    effect = (z - z.mean(axis=0, dtype=np.float32)) @ rng.normal(size=10_000).astype(np.float32)
    y = x[:, :causal] @ rng.normal(0, 0.3, causal) + np.sqrt(eta) * effect / effect.std()
    return np.ascontiguousarray(x, np.float64), y + rng.normal(0, np.sqrt(1 - eta), size), kinship


def versus_adelie(size: int, snps: int, repeats: int) -> None:
    x, y, kinship = structured_trait(size, snps, snps // 100, 0.3)
    largest = oa.MixedLasso(eta=0.3, n_lambdas=1).fit(x, y, kinship).lambda_
    for ratio in (0.1, 0.05, 0.01) if size < 5000 else (0.02,):
        lambdas = largest * np.geomspace(1, ratio, 100)

        def fit(eta: object, lambdas: np.ndarray = lambdas) -> oa.MixedLasso:
            return oa.MixedLasso(eta=eta, lambdas=lambdas, max_features=snps, quiet=True).fit(x, y, kinship)

        (held, model), (free, _) = (clocked(lambda eta=eta: fit(eta), repeats) for eta in (0.3, "estimate"))
        threads = [1, 2] * repeats if repeats > 1 else [2]
        peer = adelie("mixed", x=x, y=y, kinship=kinship, eta=0.3, lambdas=lambdas, threads=threads)
        gap = np.abs(model.coef_path_.toarray()[-1] * x.std(axis=0) - peer["last"]).max()
        times = (f"{value:.2f}" for value in (peer["seconds"], held, peer["seconds"] / held, free, free / held))
        print_row(f"{size:,} x {snps:,}", ratio, f"{model.path_['selected'][-1]:,}", *times, f"{gap:.0e}")


HEADS = (
    "samples x SNPs",
    "last λ",
    "selected",
    "adelie (s)",
    "η held (s)",
    "ratio",
    "η estimated (s)",
    "over held",
    "gap",
)


def small() -> None:
    print_header(*HEADS)
    versus_adelie(1000, 5000, 5)


def large() -> None:
    print_header(*HEADS)
    versus_adelie(10_000, 10_000, 1)


def causal_part(genotypes: oa.Genotypes, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Causal SNPs, and their sum with effects of equal size for each SD, which has a variance near 1."""
    causal = np.sort(rng.choice(genotypes.n_variants, count, replace=False))
    calls = np.ma.masked_less(genotypes.subset(variants=causal).to_numpy(), 0)
    standardised = ((calls - calls.mean(axis=0)) / calls.std(axis=0)).filled(0)
    return causal, standardised @ rng.choice([-1, 1], count) / np.sqrt(count)


def run_select(prefix: object, causal: np.ndarray, table: dict[str, np.ndarray], *options: object) -> None:
    genotypes, out = oa.open_genotypes(prefix), WORK / "select"
    genotypes.samples.select("IID", **table).write_csv(WORK / "traits.tsv", separator="\t")
    usage = usage_of(OPENADMIX, "select", prefix, "--pheno", WORK / "traits.tsv", "--out", out, *options)
    found = pl.read_csv(f"{out}.selected.tsv", separator="\t")["SNP"].is_in(genotypes.variants["id"][causal].to_list())
    print_header("samples x SNPs", "causal", "seconds", "peak (MB)", "not mapped (MB)", "true", "false")
    sizes = (f"{size / 1e6:,.0f}" for size in (usage.peak_bytes, usage.private_bytes))
    shape = f"{genotypes.n_samples:,} x {genotypes.n_variants:,}"
    print_row(shape, len(causal), f"{usage.seconds:.0f}", *sizes, found.sum(), (~found).sum())


def biobank() -> None:
    """The causal SNPs explain 30% of the variance, and ancestry 10%."""
    prefix, rng = panel("biobank"), np.random.default_rng(0)
    causal, genetic = causal_part(oa.open_genotypes(prefix), 100, rng)
    ancestry = np.loadtxt(f"{prefix}.true.Q") @ rng.normal(size=8)
    y = np.sqrt(0.3) * genetic + np.sqrt(0.1) * ancestry / ancestry.std() + rng.normal(0, np.sqrt(0.6), len(genetic))
    run_select(prefix, causal, {"y": y})


def survival() -> None:
    prefix, rng = panel("followed"), np.random.default_rng(0)
    genotypes = oa.open_genotypes(prefix)
    causal, genetic = causal_part(genotypes, 20, rng)
    run_select(prefix, causal, follow_up(0.7 * genetic, rng), "--time", "time", "--event", "event")

    genotypes = genotypes.subset(variants=slice(5000))
    table = follow_up(0.7 * causal_part(genotypes, 20, rng)[1], rng)
    seconds, model = clocked(
        lambda: oa.CaseBaseLasso(pcs=0, eta=0, criterion="hdbic", quiet=True).fit(genotypes, **table), 3
    )
    calls = np.ma.masked_less(genotypes.to_numpy(), 0).astype(np.float64)
    x, (rows, times, causes, _) = calls.filled(np.nan), model.moments_
    x = np.where(np.isnan(x), np.nanmean(x, axis=0), x)
    # Its loss is a mean over person-moments, and ours over people.
    lambdas = model.path_["lambda"].to_numpy() * len(x) / len(rows)
    peer = adelie(
        "logistic", x=x, terms=np.log(times)[:, None], rows=rows, y=1.0 * causes, lambdas=lambdas, threads=[2]
    )
    gap = np.abs(model.coef_path_.toarray()[-1] * x.std(axis=0) - peer["last"]).max()
    print_header("person-moments x SNPs", "λs", "adelie (s)", "openadmix (s)", "ratio", "gap")
    times = (f"{value:.2f}" for value in (peer["seconds"], seconds, peer["seconds"] / seconds))
    print_row(f"{len(rows):,} x 5,000", len(lambdas), *times, f"{gap:.0e}")


if __name__ == "__main__":
    choose(__doc__, small, large, biobank, survival)
