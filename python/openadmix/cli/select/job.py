"""One run of `select`."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import click
import numpy as np

from openadmix import runtime
from openadmix.association.lasso.fitting import Adjustment, select
from openadmix.association.lasso.selection_files import SELECTION_SUFFIXES, write_selection
from openadmix.association.survival.fitting import Sampling, Survival, select_for_survival
from openadmix.association.survival.hazards import FollowUp
from openadmix.cli import common
from openadmix.cli.inputs import Inputs
from openadmix.cli.measured import Measured, Outcome, read_measured
from openadmix.cli.traits import TraitOptions
from openadmix.io.filters import listed_variants
from openadmix.plot import selection as plots
from openadmix.plot.canvas import save

FIGURES = (".path.png", ".criterion.png", ".risk.png", ".poptime.png")
PERCENTILES = (95, 50, 5)


def settings_of(is_timed: bool, options: Mapping[str, Any]) -> Adjustment | Sampling:
    kind, job = (Sampling, "a hazard model") if is_timed else (Adjustment, "a trait without --time")
    if foreign := sorted(set(options) - {field.name for field in fields(kind)}):
        raise click.UsageError(f"--{foreign[0].replace('_', '-')} does not apply to {job}.")
    return kind(**options)


def run(
    inputs: Inputs, tables: TraitOptions, outcome: Outcome, always: str | None, settings: Adjustment | Sampling
) -> None:
    cohort = read_measured(inputs, tables, outcome)
    genotypes, size = cohort.genotypes, len(cohort.rows)
    if always:
        settings = replace(settings, penalty_factors=1.0 - listed_variants(genotypes, always))
    with (
        inputs.results([*FIGURES, *SELECTION_SUFFIXES], genotypes, *tables.files, always) as results,
        runtime.threaded_blas(size),
    ):
        effects: tuple[Any, Any] = cohort.kinships(tables) or [None], cohort.groupings
        if isinstance(settings, Sampling):
            follow_up = FollowUp.of(cohort.outcomes["time"], cohort.outcomes["event"], cohort.outcomes.get("entry"))
            survival = select_for_survival(genotypes, follow_up, cohort.covariates, np.arange(size), *effects, settings)
            selection, names = survival.selection, survival.terms.names + cohort.covariate_names
            figures = _survival_figures(survival, cohort)
        else:
            selection = select(genotypes, cohort.outcomes["phenotype"], cohort.covariates, *effects, settings)
            names, figures = cohort.covariate_names, []
        columns = {"pheno_name": outcome.columns.get("phenotype")} | {
            role: outcome.columns.get(role) for role in ("time", "event")
        }
        write_selection(
            results, selection, genotypes, names, settings, inputs.record(genotypes) | tables.record | columns
        )
        for suffix, figure in zip(
            FIGURES, [plots.path_plot(selection), plots.criterion_plot(selection), *figures], strict=False
        ):
            with results.open(suffix) as file:
                save(figure, file, "png")
    common.say(selection.summary())
    common.say_written(results)


def _survival_figures(survival: Survival, cohort: Measured) -> list[Any]:
    selection, follow_up = survival.selection, survival.follow_up
    scores = np.percentile(selection.genetic(cohort.genotypes, selection.coefficients), PERCENTILES)
    usual = cohort.covariates.mean(axis=0) @ selection.model.fixed[1 + len(survival.terms.names) :]
    times = np.linspace(follow_up.entry.min(), follow_up.time.max(), 200)
    risks = survival.risk(scores + usual, times, float(times[0]))
    curves = {
        f"{percentile}th percentile of the score": risk for percentile, risk in zip(PERCENTILES, risks, strict=True)
    }
    return [plots.risk_plot(times, curves), plots.population_time_plot(*follow_up, survival.moments)]
