"""The defaults of `openadmix select` against a known truth. It needs 1kg_phase3 and mouse_hs1940 in the work folder."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize_scalar

import openadmix as oa
import traits
from harness import WORK, choose, panel, print_header, print_row
from traits import cases, follow_up, frequencies, genetic, polygenic, real, selected, with_noise

COMMON = 0.05
NULL_TRAITS = 40

type Maker = Callable[[np.ndarray, np.random.Generator], dict[str, np.ndarray]]


def loci() -> None:
    """35 common SNPs of equal effect."""
    genotypes = oa.open_genotypes(prefix := real("1kg_phase3"))
    print_header("heritability", "true", "false")
    for heritability in (0.3, 0.5):
        counts = []
        for seed in range(10):
            rng = np.random.default_rng([seed, 35])
            causal = np.sort(rng.choice(np.flatnonzero(frequencies(genotypes) > COMMON), 35, replace=False))
            y = with_noise(genetic(genotypes, causal, rng.choice([-1, 1], 35)), heritability, rng)
            is_true = selected(prefix, {"y": y})[0].is_in(genotypes.variants["id"][causal].to_list())
            counts.append((is_true.sum(), (~is_true).sum()))
        print_row(heritability, *np.mean(counts, axis=0))


def null(name: str, kind: str, make: Maker, rarest: Sequence[float] = (0,)) -> None:
    """`make` gets a polygenic part with a variance of 1. The traits are split among the `rarest` frequencies."""
    genotypes = oa.open_genotypes(prefix := real(name))
    print_header("panel", "trait", "causal SNPs above", "select anything", "heritability", "its SD", "its mean SE")
    for least in rarest:
        records = []
        for seed in range(NULL_TRAITS // len(rarest)):
            rng = np.random.default_rng([seed, len(kind), least > 0])
            records.append(selected(prefix, make(polygenic(genotypes, frequencies(genotypes) > least, 1, rng), rng))[1])
        estimates, errors = np.array([(record["heritability"], record["heritability_se"]) for record in records]).T
        figures = (f"{value:.3f}" for value in (estimates.mean(), estimates.std(ddof=1), errors.mean()))
        print_row(name, kind, least, f"{sum(record['selected'] > 0 for record in records)} of {len(records)}", *figures)


def normal() -> None:
    null("1kg_phase3", "normal", lambda g, rng: {"y": with_noise(g, 0.5, rng)}, (COMMON, 0))


def skewed() -> None:
    """Half of the traits have no genetic part at all."""
    null("1kg_phase3", "log-normal", lambda g, rng: {"y": np.exp(1.5 * with_noise(g, rng.choice([0, 0.5]), rng))})


def binary() -> None:
    null("mouse_hs1940", "3 cases to 7", lambda g, rng: {"y": cases(with_noise(g, 0.5, rng), 0.3)})


def rare() -> None:
    null("mouse_hs1940", "1 case to 30 controls", lambda g, rng: {"y": cases(with_noise(g, 0.5, rng), 1 / 31)})


def survival() -> None:
    """The log hazard has a variance of 1, which is a heritability of 0.38."""
    null("mouse_hs1940", "time to an event", lambda g, rng: follow_up(g, rng, -0.5))


def prediction() -> None:
    """12,000 samples to fit and 3,000 to predict, beside REML and GBLUP with the whole matrix."""
    genotypes, size = oa.open_genotypes(prefix := panel("predicted")), 12_000
    y = polygenic(genotypes, frequencies(genotypes) > 0, 0.5, np.random.default_rng(0))
    record = selected(prefix, {"y": np.where(np.arange(len(y)) < size, y, np.nan)})[1]
    traits.run("score", WORK / "predicted.selected.model", prefix, "-o", WORK / "predicted")
    scores = pl.read_csv(WORK / "predicted.scores.tsv", separator="\t")["score"].to_numpy()

    kinship = oa.kinship(genotypes, quiet=True).dense
    kinship /= kinship.diagonal().mean()
    both, duals = np.float32([y[:size], np.ones(size)]).T, {}

    def deviance(share: float) -> float:
        matrix = np.float32(share) * kinship[:size, :size]
        matrix[np.diag_indices(size)] += 1 - share
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        of_y, of_one = cho_solve(factor, both, check_finite=False).T.astype(np.float64)
        duals[share] = of_y - of_one * of_y.sum() / of_one.sum()
        logdet = 2 * np.log(factor[0].diagonal(), dtype=np.float64).sum() + np.log(of_one.sum())
        return logdet + (size - 1) * np.log(y[:size] @ duals[share])

    exact = minimize_scalar(deviance, bounds=(0.3, 0.7), options={"xatol": 0.004}).x
    ours, theirs = (
        np.corrcoef(s, y[size:])[0, 1] ** 2 for s in (scores[size:], kinship[size:, :size] @ np.float32(duals[exact]))
    )
    print_header("heritability", "its SE", "exact REML", "held-out R²", "exact GBLUP", "ratio")
    print_row(
        *(f"{v:.3f}" for v in (record["heritability"], record["heritability_se"], exact, ours, theirs, ours / theirs))
    )


if __name__ == "__main__":
    choose(__doc__, loci, normal, skewed, binary, rare, survival, prediction)
