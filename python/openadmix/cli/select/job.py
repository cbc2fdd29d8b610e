"""One run of `select`."""

from dataclasses import fields
from typing import Any

import click
import numpy as np

from openadmix import runtime
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.kinship.reading import read_kinship
from openadmix.association.lasso.files import SELECTION_SUFFIXES, write_selection
from openadmix.association.lasso.fitting import Adjustment, select
from openadmix.association.lasso.search import Search
from openadmix.association.survival.fitting import Sampling, Survival, select_for_survival
from openadmix.association.survival.hazards import FollowUp
from openadmix.cli import common
from openadmix.cli.inputs import Inputs
from openadmix.cli.select.cohort import Cohort, read_cohort
from openadmix.io.filters import listed_variants
from openadmix.plot import selection as plots
from openadmix.plot.canvas import save

FIGURES = (".path.png", ".criterion.png", ".risk.png", ".poptime.png")
PERCENTILES = (95, 50, 5)


def run(inputs: Inputs, options: dict[str, Any]) -> None:
    given = dict(options)
    cohort = read_cohort(inputs, options)
    genotypes, size = cohort.genotypes, len(cohort.rows)
    files = [
        options.pop("pheno", None),
        *options.pop("covar", ()),
        *options.get("kinship", ()),
        options.get("always"),
    ]
    options["random_state"] = options.pop("seed")
    if "always" in options:
        options["penalty_factors"] = 1.0 - listed_variants(genotypes, options.pop("always"))
    with inputs.results([*FIGURES, *SELECTION_SUFFIXES], genotypes, *files) as results, runtime.threaded_blas(size):
        settings: Search
        kinships = [read_kinship(name, cohort.all_samples, rows=cohort.rows) for name in options.pop("kinship", ())]
        groups = [Kinship.of_groups(labels, size) for labels in cohort.groups]
        if "time" in cohort.outcomes:
            settings = _settings(Sampling, options, "a hazard model")
            follow_up = FollowUp.of(cohort.outcomes["time"], cohort.outcomes["event"], cohort.outcomes.get("entry"))
            survival = select_for_survival(
                genotypes, follow_up, cohort.covariates, np.arange(size), kinships or [None], groups, settings
            )
            selection, names = survival.selection, survival.terms.names + cohort.covariate_names
            figures = _survival_figures(survival, cohort)
        else:
            settings = _settings(Adjustment, options, "a trait without --time")
            values = cohort.outcomes["phenotype"]
            selection = select(genotypes, values, cohort.covariates, kinships or [None], groups, settings)
            names, figures = cohort.covariate_names, []
        tables = {
            name: given.get(name) for name in ("pheno", "pheno_name", "covar", "kinship", "group", "time", "event")
        }
        write_selection(results, selection, genotypes, names, settings, inputs.record(genotypes) | tables)
        for suffix, figure in zip(
            FIGURES, [plots.path_plot(selection), plots.criterion_plot(selection), *figures], strict=False
        ):
            with results.open(suffix) as file:
                save(figure, file, "png")
    common.say(selection.summary())
    common.say_written(results)


def _settings[Settings: Search](kind: type[Settings], options: dict[str, Any], job: str) -> Settings:
    if foreign := sorted(set(options) - {field.name for field in fields(kind)}):
        raise click.UsageError(f"--{foreign[0].replace('_', '-')} does not apply to {job}.")
    return kind(**options)


def _survival_figures(survival: Survival, cohort: Cohort) -> list[Any]:
    selection, follow_up = survival.selection, survival.follow_up
    scores = np.percentile(selection.genetic(cohort.genotypes, selection.coefficients), PERCENTILES)
    usual = cohort.covariates.mean(axis=0) @ selection.model.fixed[1 + len(survival.terms.names) :]
    times = np.linspace(follow_up.entry.min(), follow_up.time.max(), 200)
    risks = survival.risk(scores + usual, times, float(times[0]))
    curves = {
        f"{percentile}th percentile of the score": risk for percentile, risk in zip(PERCENTILES, risks, strict=True)
    }
    return [plots.risk_plot(times, curves), plots.population_time_plot(*follow_up, survival.moments)]
