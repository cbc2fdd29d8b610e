from pathlib import Path

import click

from openadmix.cli import common

SAMPLES, VARIANTS, K, AIMS = 1000, 50_000, 5, 5000


@click.command()
@click.option("-o", "--out", type=click.Path(path_type=Path), default="demo", metavar="DIR", help="Where to write.")
@common.seed
@common.running
def demo(out: Path, seed: int) -> None:
    """Simulate a cohort, select AIMs, fit ancestry, and compare it with the truth."""
    from openadmix.aims.files import AIM_SUFFIXES, write_aims
    from openadmix.ancestry.files import fit_suffixes, write_fit, write_frequencies
    from openadmix.ancestry.fitting import fit
    from openadmix.ancestry.matching import match_columns
    from openadmix.evaluate.files import SIMULATION_SUFFIXES, write_simulation
    from openadmix.evaluate.metrics import rmse
    from openadmix.evaluate.simulation import simulate
    from openadmix.io.results import ResultSet
    from openadmix.plot.bars import bar_plot

    suffixes = [*SIMULATION_SUFFIXES, *AIM_SUFFIXES, *fit_suffixes(K), ".png"]
    with ResultSet(out / "demo", suffixes) as results:
        truth = simulate(SAMPLES, VARIANTS, K, missing=0.01, seed=seed, scratch=out)
        write_simulation(results, truth)
        common.say(f"Simulated {SAMPLES:,} samples x {VARIANTS:,} SNPs from {K} populations.")

        result = fit(truth.genotypes, K, aims=AIMS, seed=seed)
        write_frequencies(results, result)
        write_fit(results, result, {"inputs": [results.paths[".bed"]]})
        if result.aims:
            write_aims(results, result.aims)
        common.say(f"Selected {AIMS:,} AIMs and fitted them in {result.seconds:.1f} s.")
        common.say(f"Error in the ancestry proportions (RMSE against the truth): {rmse(result.q, truth.q):.4f}")

        estimate = result.q[:, match_columns(result.q, truth.q)]
        with results.open(".png") as file:
            bar_plot({"Truth": truth.q, f"Estimated from {AIMS:,} AIMs": estimate}).savefig(file, format="png")
    common.say(f"Wrote the cohort and the results to {out}/. The bar plot is {results.paths['.png']}.")
