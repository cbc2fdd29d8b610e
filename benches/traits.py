"""Traits with a known truth, for the studies of selection and of the scan, and the commands run on them."""

import json
from pathlib import Path

import numpy as np
import polars as pl

import openadmix as oa
from harness import WORK
from openadmix.association.features import linear
from openadmix.cli import commands
from openadmix.compute.moments import Moments


def real(name: str) -> Path:
    """A real panel, which must be put into the work folder by hand."""
    if not (WORK / f"{name}.bed").exists():
        raise SystemExit(f"Put {name}.bed, .bim and .fam into {WORK}.")
    return WORK / name


def frequencies(genotypes: oa.Genotypes) -> np.ndarray:
    """Of the minor allele."""
    mean = Moments.of_counts(genotypes.variant_counts).mean
    return np.minimum(mean, 2 - mean) / 2


def genetic(genotypes: oa.Genotypes, causal: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """With a variance of 1. The effects are for each SD, and the causal SNPs are in order."""
    moments = Moments.of_counts(genotypes.variant_counts)
    values = linear(genotypes, causal, effects * moments.inverse_sd()[causal], moments.mean[causal])
    return values / values.std()


def polygenic(
    genotypes: oa.Genotypes, eligible: np.ndarray, heritability: float, rng: np.random.Generator
) -> np.ndarray:
    """With a variance near 1. Every eligible SNP has an effect."""
    causal = np.flatnonzero(eligible)
    return with_noise(genetic(genotypes, causal, rng.normal(size=len(causal))), heritability, rng)


def with_noise(values: np.ndarray, heritability: float, rng: np.random.Generator) -> np.ndarray:
    return np.sqrt(heritability) * values + np.sqrt(1 - heritability) * rng.normal(size=len(values))


def cases(liability: np.ndarray, share: float) -> np.ndarray:
    return (liability > np.quantile(liability, 1 - share)).astype(int)


def follow_up(log_ratios: np.ndarray, rng: np.random.Generator, log_rate: float = -1.0) -> dict[str, np.ndarray]:
    """A Weibull hazard of shape 1.5, with uniform censoring. At the usual rate about a fifth have the event."""
    onset = (rng.exponential(size=len(log_ratios)) / np.exp(log_ratios + log_rate)) ** (1 / 1.5)
    end = rng.uniform(0, 1.4, len(log_ratios))
    return {"time": np.minimum(onset, end), "event": (onset < end).astype(int)}


def write_traits(genotypes: oa.Genotypes, name: str, table: dict[str, np.ndarray]) -> Path:
    path = WORK / f"{name}.traits.tsv"
    genotypes.samples.select("FID", "IID", **table).write_csv(path, separator="\t")
    return path


def run(*words: object) -> None:
    """The command, in this process."""
    commands.main([*map(str, words), "--quiet"], standalone_mode=False)


def selected(prefix: Path, table: dict[str, np.ndarray], *options: object) -> tuple[pl.Series, dict]:
    """The IDs that `openadmix select` chooses, and its record."""
    out, timed = WORK / f"{prefix.name}.selected", ("--time", "time", "--event", "event") * ("time" in table)
    run(
        "select",
        prefix,
        "--pheno",
        write_traits(oa.open_genotypes(prefix), out.name, table),
        "-o",
        out,
        *timed,
        *options,
    )
    chosen = pl.read_csv(f"{out}.selected.tsv", separator="\t", infer_schema=False)["SNP"]
    return chosen, json.loads(Path(f"{out}.select.json").read_text())
