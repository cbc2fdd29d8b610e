"""The files that hold a simulation, and a fit with its checks."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from openadmix import runtime
from openadmix.aims.files import write_aims
from openadmix.ancestry.files import fit_suffixes, write_fit, write_frequencies, write_rows
from openadmix.ancestry.result import Study
from openadmix.evaluate.carriers import narrow_populations
from openadmix.evaluate.residuals import residual_correlation
from openadmix.evaluate.simulation import Simulation
from openadmix.io.formats.bed import PLINK_SUFFIXES, write_plink
from openadmix.io.genotypes import Genotypes
from openadmix.io.results import ResultSet

SIMULATION_SUFFIXES = (*PLINK_SUFFIXES, ".true.Q", ".true.P")


def write_simulation(results: ResultSet, simulation: Simulation) -> None:
    write_plink(results, "", simulation.genotypes)
    results.write_matrix(".true.Q", simulation.q)
    results.write_matrix(".true.P", simulation.p)


def study_suffixes(prefix: str | Path, ks: list[int], runs: int = 1) -> list[str]:
    return [suffix for k in ks for suffix in (f".{k}.residuals.tsv", *fit_suffixes(prefix, k, runs))]


def write_study(
    results: ResultSet,
    study: Study,
    genotypes: Genotypes,
    labels: pl.DataFrame | None,
    provenance: Mapping[str, object],
) -> None:
    """Checks each fit, and writes it with what the checks found."""
    populations = None if labels is None else labels["population"]
    advice = {"recommended_k": study.recommended_k} if study.recommended else {}
    for k, fit in study.items():
        runtime.status(f"K = {k}: checking and writing the fit")
        residuals = residual_correlation(fit, genotypes, populations)
        groups = {"population" if residuals.by_population else "IID": residuals.names, "samples": residuals.sizes}
        correlation = pl.from_numpy(residuals.correlation, [str(n + 1) for n in range(len(residuals.names))])
        results.write_table(f".{k}.residuals.tsv", pl.DataFrame(groups).hstack(correlation.fill_nan(None)))
        narrow = narrow_populations(fit, genotypes)
        for name, carriers in narrow.items():
            runtime.note(f"K = {k}: {name} is carried by {carriers}, and may not be an ancestry.")
        write_frequencies(results, fit)
        write_fit(results, fit, labels, {"narrow_populations": narrow, **advice, **provenance})
    write_rows(results, fit, labels)
    if fit.aims:
        write_aims(results, fit.aims)
