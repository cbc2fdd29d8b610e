from typing import Any

import click

from openadmix.cli import common, traits
from openadmix.cli.inputs import Inputs, genotype_inputs

FIGURES = (".manhattan.png", ".qq.png")


@click.command()
@traits.options
@common.names("--pheno-name", "The traits' columns, if the table has several. Scanning them in one run saves time.")
@click.option("--pcs", type=int, metavar="N", help="Principal components to add to the covariates.")
@genotype_inputs
@common.all_chromosomes
@common.seed
@common.running
def scan(inputs: Inputs, tables: traits.TraitOptions, pheno_name: list[str], seed: int, **model: Any) -> None:
    """Test each variant for association with a trait (a GWAS), while adjusting for structure and relatives.

    It writes an effect and a p-value for each variant, a Manhattan plot and a Q-Q plot.
    """
    from dataclasses import replace

    from openadmix.association.scan.result import SUFFIXES, suffixes_of
    from openadmix.association.scan.scanning import Cohort, Scanning, scan_cohort
    from openadmix.cli.measured import Outcome, read_measured
    from openadmix.plot.canvas import save
    from openadmix.plot.scan import manhattan_plot, qq_plot

    columns: dict[str, str | None] = {name: name for name in pheno_name} or {"trait": None}
    read = read_measured(inputs, tables, Outcome(columns, model["family"] or "auto", is_scanned=True))
    with inputs.results(suffixes_of(read.outcomes, SUFFIXES + FIGURES), read.genotypes, *tables.files) as results:
        cohort = Cohort(read.genotypes, read.outcomes, read.covariates, read.kinships(tables), read.groupings)
        found = scan_cohort(cohort, Scanning(random_state=seed, **traits.given(**model)))
        record = inputs.record(read.genotypes) | tables.record | {"covariates": read.covariate_names}
        replace(found, provenance=found.provenance | record).write(results)
        for name, trait in found.items():
            for suffix, draw in zip(suffixes_of([name], FIGURES), (manhattan_plot, qq_plot), strict=True):
                with results.open(suffix) as file:
                    save(draw(trait), file, "png")
    common.say(found.summary())
    common.say_written(results)
