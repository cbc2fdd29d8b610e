"""Reproduces Tables 1 to 4 of Ko et al. (2023) on a labelled panel, such as 1000 Genomes."""

import argparse
import time

import numpy as np

import openadmix as oa
from harness import print_header, print_row
from openadmix.aims.gap import knee

SHAPES = [(samples, snps, k) for k in (5, 10) for samples in (1000, 10_000) for snps in (10_000, 100_000)]


class Paper:
    def __init__(self, panel: str, labels: str) -> None:
        self.panel = oa.open_genotypes(panel)
        self.labels = oa.read_labels(labels, self.panel.samples)[:, -1].to_numpy()
        self.frequency, self.fst = oa.panel_parameters(self.panel, self.labels)

    def simulate(self, shape: tuple[int, int, int], alpha: float, seed: int = 1) -> oa.Simulation:
        return oa.simulate(*shape, frequency=self.frequency, fst=self.fst, alpha=alpha, seed=seed, quiet=True)

    def table1(self) -> None:
        """The error of Q, by the share of SNPs selected."""
        percents = (20, 17.5, 15, 12.5, 10, 7.5, 5, 2.5)
        print_header("samples", "SNPs", "K", *(f"{percent}%" for percent in (*percents[::-1], 100)))
        for shape in SHAPES:
            truth, (_, snps, k) = self.simulate(shape, alpha=0.2), shape
            path = oa.aims_path(truth.genotypes, k, [round(snps * percent / 100) for percent in percents], quiet=True)
            panels = [*(aims.panel for aims in path[::-1]), truth.genotypes]
            print_row(*shape, *(f"{oa.rmse(oa.fit(panel, k, quiet=True).q, truth.q):.4f}" for panel in panels))

    def table2(self) -> None:
        """The K that the gap statistic chooses, by the share of SNPs selected."""
        percents = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)
        print_header("samples", "SNPs", "K", *(f"{percent}%" for percent in percents))
        for shape in SHAPES:
            levels = [round(shape[1] * percent / 100) for percent in percents]
            genotypes = self.simulate(shape, alpha=0.02).genotypes
            table = oa.gap_statistic(
                genotypes, range(2, shape[2] + 3), levels, shuffles=1, restarts=1, quiet=True
            ).table
            print_row(*shape, *(knee(table.filter(aims=level)) for level in levels))

    def seeds(self) -> None:
        """The K that the gap statistic chooses over ten seeds, for 1,000 × 10,000 with 10% as AIMs."""
        print_header("data", "chosen K")
        for k in (5, 10, 1):
            cohorts = [self.simulate((1000, 10_000, max(k, 5)), 0.02, seed).genotypes for seed in range(1, 11)]
            if k == 1:
                cohorts = [np.random.default_rng(0).permuted(cohort.to_numpy(), axis=0) for cohort in cohorts]
            chosen = [oa.gap_statistic(cohort, range(2, 14), 1000, quiet=True).k for cohort in cohorts]
            print_row("shuffled" if k == 1 else f"K = {k}", " ".join(map(str, chosen)))

    def tables34(self) -> None:
        """Clusters and proportions at K = 8 against the labels, with and without AMR."""
        scores = ("ARI", "NMI", "accuracy", "cross-entropy")
        print_header("AIMs", *scores, *(f"{score}, no AMR" for score in scores), "RMSE from all SNPs")
        whole = oa.fit(self.panel, 8, estimator="ml", quiet=True)
        levels = [int(whole.variants["used"].sum()), 20_000, 10_000, 5000]
        for aims in oa.aims_path(self.panel, 8, levels, quiet=True)[::-1]:
            q = whole.q if aims.n_aims == levels[0] else oa.fit(aims.panel, 8, estimator="ml", quiet=True).q
            cells = []
            for rows in (slice(None), self.labels != "AMR"):
                accuracy, entropy = oa.softmax_scores(q[rows], self.labels[rows])
                cells += [
                    *(f"{x:.3f}" for x in (*oa.agreement(aims.clusters[rows], self.labels[rows]), accuracy)),
                    f"{entropy:.1f}",
                ]
            print_row(aims.n_aims, *cells, f"{oa.rmse(q, whole.q):.3f}")


if __name__ == "__main__":
    parts = ["table1", "table2", "seeds", "tables34"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel")
    parser.add_argument("labels")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    paper = Paper(args.panel, args.labels)
    for part in args.only:
        started = time.perf_counter()
        print(f"\n{getattr(paper, part).__doc__}\n")
        getattr(paper, part)()
        print(f"\n{time.perf_counter() - started:.0f} s")
