"""Every feature, through the command and through Python, beside a peer or a baseline. plink2 must be on the PATH.

The command is timed as a whole process. Python is timed in a process that has loaded the libraries, from opening
the input to the result in memory. Peers' times are kept in the work folder: delete peers.json to take them anew.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

import openadmix as oa
from harness import (
    HERE,
    OPENADMIX,
    PANELS,
    WORK,
    adelie,
    adelie_python,
    clocked,
    panel,
    peer,
    print_header,
    print_row,
    timed,
)
from openadmix import runtime
from openadmix.ancestry.bootstrap import Blocks
from regression import causal_part
from traits import follow_up

SIZES = ("lesser", "greater")
REPLICATES = 10


class Feature(NamedTuple):
    name: str
    command: list[object]
    python: Callable[[], object]
    peer: str
    peer_seconds: Callable[[], float] | None


def processes(*commands: list[object]) -> Callable[[], float]:
    return lambda: sum(timed(*command) for command in commands)


def ancestry(data: str, k: int, out: str) -> Iterator[Feature]:
    def fastmixture(*options: object) -> tuple[str, Callable[[], float]]:
        return "fastmixture2", processes([peer(), "-b", data, "-k", k, "-t", 2, "-o", out, *options])

    def baseline(*arguments: object) -> Callable[[], float]:
        return processes([sys.executable, HERE / "baselines.py", *arguments])

    result, fit = oa.fit(data, k), ["fit", data, "-k", k]
    timed(OPENADMIX, *fit, "--out", f"{data}.fit", "--quiet")
    q, model, block = f"{data}.fit.{k}.Q", f"{data}.fit.{k}.model", Blocks.of(result.variants).length
    labels = [f"P{row.argmax()}" if row.max() > 0.9 and i % 2 else "-" for i, row in enumerate(result.q)]
    # The peer counts the other allele, and numbers populations from 1.
    np.savetxt(f"{out}.P", 1 - result.p, "%.6f")
    np.savetxt(f"{out}.pop", labels, "%s")
    np.savetxt(f"{out}.numbers", [0 if label == "-" else int(label[1:]) + 1 for label in labels], "%d")
    yield Feature("fit", fit, lambda: oa.fit(data, k), *fastmixture())
    yield Feature("fit --cv", [*fit, "--cv"], lambda: oa.fit(data, k, cv=5), *fastmixture("--cv", 5))
    theirs = fastmixture("--bootstrap", REPLICATES, "--bootstrap-block", block)
    ours = [*fit, "--bootstrap", REPLICATES], lambda: oa.fit(data, k, bootstrap=REPLICATES)
    yield Feature(f"fit --bootstrap {REPLICATES}", *ours, *theirs)
    ours = [*fit, "--supervised", f"{out}.pop"], lambda: oa.fit(data, k, supervised=labels)
    yield Feature("fit --supervised", *ours, *fastmixture("--supervised", f"{out}.numbers"))
    ours = ["project", model, data], lambda: oa.project(model, data)
    yield Feature("project", *ours, *fastmixture("--projection", f"{out}.P"))
    ours = ["aims", data, "-k", k, "--aims", 5000], lambda: oa.select_aims(data, k, 5000)
    yield Feature("aims", *ours, "KMeans", baseline("kmeans", data, k))
    ours = ["plot", q], lambda: oa.bar_plot({"": oa.read_q(q).q}).savefig(f"{out}.png", dpi=300)
    yield Feature("plot", *ours, "matplotlib's bar", baseline("bars", q, f"{out}.png"))
    yield Feature("report", ["report", f"{data}.fit"], lambda: oa.write_report(f"{data}.fit"), "", None)
    ours = ["compare", q, f"{data}.fit.{k}.ancestry.tsv"], lambda: oa.compare({"a": oa.read_q(q).q, "b": result.q})
    yield Feature("compare", *ours, "scikit-learn", baseline("compare", q, q))
    size, snps = len(result.q), len(result.p)
    theirs = processes([sys.executable, HERE / "make_panel.py", out, "--samples", size, "--snps", snps, "--pops", k])
    ours = ["simulate", "--samples", size, "--snps", snps, "-k", k], lambda: oa.simulate(size, snps, k)
    yield Feature("simulate", *ours, "NumPy", theirs)


def beside_plink(data: str, out: str) -> Iterator[Feature]:
    plink2 = ["plink2", "--threads", 2, "--silent", "--out", out]
    source, vcf, prune = [*plink2, "--bfile", data], f"{out}.vcf.gz", ["--indep-pairwise", 50, 10, 0.1]
    timed(*source, "--export", "vcf", "bgz")
    theirs = processes([*plink2, "--vcf", vcf, "--make-bed"])
    yield Feature("convert a VCF", ["convert", vcf], lambda: oa.open_genotypes(vcf), "plink2", theirs)
    theirs = processes([*source, *prune], [*source, "--extract", f"{out}.prune.in", "--make-bed"])
    ours = ["convert", data, *prune], lambda: oa.filter_genotypes(data, indep_pairwise=(50, 10, 0.1))
    yield Feature("prune", *ours, "plink2", theirs)
    ours = ["kinship", data], lambda: oa.principal_components(oa.kinship(data))
    yield Feature("kinship", *ours, "plink2", processes([*source, "--make-grm-bin", "--pca", 10]))
    ours = ["kinship", data, "--low-rank"], lambda: oa.principal_components(data)
    yield Feature("kinship --low-rank", *ours, "plink2", processes([*source, "--pca", 10, "approx"]))
    ours = ["kinship", data, "--low-rank", "--pcs", 0, "--relatives"], lambda: oa.find_relatives(data)
    theirs = processes([*source, "--make-king-table", "--king-table-filter", 0.0442])
    yield Feature("kinship --relatives", *ours, "plink2", theirs)
    model = oa.load_score_model(f"{data}.selected.model")
    model.variants.select("id", "a2", "beta", "background").write_csv(f"{out}.weights", separator="\t")
    theirs = processes([*source, "--score", f"{out}.weights", "header", "--score-col-nums", "3,4"])
    ours = ["score", f"{data}.selected.model", data], lambda: oa.score(f"{data}.selected.model", data)
    yield Feature("score", *ours, "plink2", theirs)


def association(data: str, out: str) -> Iterator[Feature]:
    """adelie follows the λs of our default path. It reads no .bed, so its time is that of its import and its fit."""
    genotypes, rng = oa.open_genotypes(data), np.random.default_rng(0)
    genetic = causal_part(genotypes, 10, rng)[1]
    y, times = genetic + rng.normal(size=len(genetic)), follow_up(0.7 * genetic, rng)
    genotypes.samples.select("IID", y=y, ill=1 * (y > 0.5), **times).write_csv(f"{out}.tsv", separator="\t")
    select = ["select", data, "--pheno", f"{out}.tsv", "--criterion", "hdbic"]
    timed(OPENADMIX, *select, "--pheno-name", "y", "--out", f"{data}.selected", "--quiet")

    def against(
        job: str, fit: Callable[[], object], **arrays: object
    ) -> tuple[Callable[[], object], str, Callable[[], float]]:
        def seconds() -> float:
            model, calls = fit(), genotypes.to_numpy()
            x = np.where(calls < 0, np.ma.masked_less(calls, 0).mean(axis=0).data, calls)
            lambdas, given = model.path_["lambda"].to_numpy(), arrays
            if hasattr(model, "moments_"):
                rows, moments, causes, _ = model.moments_
                lambdas, given = (
                    lambdas * len(x) / len(rows),
                    {"terms": np.log(moments)[:, None], "rows": rows, "y": 1.0 * causes},
                )
            fitting = float(adelie(job, x=x, lambdas=lambdas, threads=[2], **given)["seconds"])
            return fitting + timed(adelie_python(), "-c", "import adelie")

        return fit, "adelie", seconds

    def fitted(estimator: type, *outcome: object, **options: object) -> Callable[[], object]:
        return lambda: estimator(**options).fit(oa.open_genotypes(data), *outcome)

    yield Feature(
        "select",
        [*select, "--pheno-name", "y"],
        *against("mixed", fitted(oa.MixedLasso, y, criterion="hdbic"), y=y, eta=0.3),
    )
    arrays = {"y": 1.0 * (y > 0.5), "rows": np.arange(len(y)), "terms": oa.principal_components(data).vectors}
    ours = fitted(oa.MixedLasso, y > 0.5, criterion="hdbic", eta=0)
    yield Feature("select, binary", [*select, "--pheno-name", "ill", "--eta", 0], *against("logistic", ours, **arrays))
    command = [*select, "--time", "time", "--event", "event", "--pcs", 0, "--eta", 0, "--ratio", 5]
    ours = fitted(oa.CaseBaseLasso, times["time"], times["event"], criterion="hdbic", pcs=0, eta=0, ratio=5)
    yield Feature("select --time", command, *against("logistic", ours))


def measure(size: str, wanted: list[str], peers: dict[str, float]) -> Iterator[tuple[Feature, list[str]]]:
    data, out = str(panel(size)), str(WORK / f"features.{size}")
    for group in (ancestry(data, PANELS[size][1], out), association(data, out), beside_plink(data, out)):
        for feature in (feature for feature in group if not wanted or feature.name in wanted):
            output = [] if feature.command[0] in ("report", "compare") else ["--out", f"{out}.ours"]
            command = min(timed(OPENADMIX, *feature.command, *output, "--quiet") for _ in range(2))
            cells, key = [f"{command:.2f}", f"{clocked(feature.python, 2)[0]:.2f}", "", ""], f"{size} {feature.name}"
            if feature.peer_seconds:
                peers[key] = peers.get(key) or feature.peer_seconds()
                (WORK / "peers.json").write_text(json.dumps(peers))
                cells[2:] = f"{peers[key]:.2f}", f"{peers[key] / command:.2g}"
            yield feature, cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help="by their names in the table")
    wanted, kept = parser.parse_args().features, WORK / "peers.json"
    peers = json.loads(kept.read_text()) if kept.exists() else {}
    print_header(
        "feature",
        "peer",
        *(
            f"{size}: {name}" if name == "command" else name
            for size in ("small", "large")
            for name in ("command", "Python", "peer", "ratio")
        ),
    )
    with runtime.running(quiet=True):
        for (feature, small), (_, large) in zip(*(measure(size, wanted, peers) for size in SIZES), strict=True):
            print_row(feature.name, feature.peer, *small, *large)


if __name__ == "__main__":
    main()
