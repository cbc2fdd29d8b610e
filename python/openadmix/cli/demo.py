from pathlib import Path

import click

from openadmix.cli import common

SAMPLES, VARIANTS, K, AIMS, RUNS = 1000, 50_000, 5, 5000, 2


@click.command()
@click.option("-o", "--out", type=click.Path(path_type=Path), default="demo", metavar="DIR", help="Where to write.")
@common.seed
@common.running
def demo(out: Path, seed: int) -> None:
    """Simulate a cohort, select AIMs, fit ancestry, compare it with the truth, and write a report."""
    from openadmix.ancestry.fitting import fit_range
    from openadmix.ancestry.records import update_scores
    from openadmix.ancestry.study_files import BOOTSTRAP_ENDINGS, study_suffixes, write_study
    from openadmix.evaluate.metrics import rmse
    from openadmix.evaluate.simulation import simulate
    from openadmix.evaluate.simulation_files import SIMULATION_SUFFIXES, write_simulation
    from openadmix.io.results import ResultSet
    from openadmix.plot.bars import bar_plot
    from openadmix.plot.canvas import save
    from openadmix.plot.report import write_report

    prefix, ks = out / "demo", list(range(K - 2, K + 2))
    suffixes = [*SIMULATION_SUFFIXES, *study_suffixes(prefix, ks, RUNS, aims=True), ".png"]
    guarded = common.is_default("out")
    ResultSet(prefix, [*suffixes, ".cv.tsv", ".html"], guarded=guarded, unwritten=BOOTSTRAP_ENDINGS).check()
    with ResultSet(prefix, suffixes, guarded=guarded, unwritten=BOOTSTRAP_ENDINGS) as results:
        truth = simulate(SAMPLES, VARIANTS, K, missing=0.01, seed=seed, scratch=out)
        write_simulation(results, truth)
        common.say(f"Simulated {SAMPLES:,} samples x {VARIANTS:,} SNPs from {K} populations.")

        labels = [f"mostly {chr(ord('A') + main)}" for main in truth.q.argmax(axis=1)]
        cohort = truth.genotypes.noting(inputs=[str(results.paths[".bed"])])
        study = fit_range(cohort, ks, labels=labels, aims=AIMS, runs=RUNS, cv=True, seed=seed)
        write_study(results, study)
        common.say(f"Selected {AIMS:,} AIMs, and fitted K = {ks[0]} to {ks[-1]}. {study.recommended}")
        common.say(f"Error in the ancestry proportions (RMSE against the truth): {rmse(study[K].q, truth.q):.4f}")

        with results.open(".png") as file:
            save(bar_plot({"Estimate": study[K].q, "Truth": truth.q}, labels), file, "png")
    update_scores(prefix, guarded)
    report = write_report(prefix, out=None if guarded else prefix)
    common.say(f"Wrote the cohort and the results to {out}/. The report is {report}.")
