from typing import Any

import click

from openadmix.cli import common, traits
from openadmix.cli.inputs import Inputs, genotype_inputs

FIGURES = (".manhattan.png", ".qq.png")


@click.command()
@traits.pheno
@common.names("--pheno-name", "Its columns, if it has several. Traits in one run share the passes over genotypes.")
@traits.adjusting
@click.option("--pcs", type=int, metavar="N", help="Principal components to add to the covariates.")
@genotype_inputs
@common.all_chromosomes
@common.seed
@common.running
def scan(inputs: Inputs, pheno_name: list[str], seed: int, **settings: Any) -> None:
    """Test each variant for association with a trait, in a mixed model."""
    from dataclasses import replace

    from openadmix.association.kinship.matrix import Kinship
    from openadmix.association.kinship.reading import read_kinship
    from openadmix.association.scan.result import SUFFIXES, suffixes_of
    from openadmix.association.scan.scanning import Cohort, Scanning, scan_cohort
    from openadmix.cli.select.cohort import read_cohort
    from openadmix.plot.canvas import save
    from openadmix.plot.scan import manhattan_plot, qq_plot

    options = {name: value for name, value in settings.items() if value not in (None, (), [])}
    tables = {name: options.get(name) for name in ("pheno", "covar", "kinship", "group")}
    read = read_cohort(inputs, options, pheno_name)
    matrices = options.pop("kinship", ())
    files = options.pop("pheno", None), *options.pop("covar", ()), *matrices
    with inputs.results(suffixes_of(read.outcomes, SUFFIXES + FIGURES), read.genotypes, *files) as results:
        kinships = [read_kinship(name, read.all_samples, rows=read.rows) for name in matrices]
        groupings = [Kinship.of_groups(labels, len(read.rows)) for labels in read.groups]
        cohort = Cohort(read.genotypes, read.outcomes, read.covariates, kinships, groupings)
        found = scan_cohort(cohort, Scanning(random_state=seed, **options))
        record = inputs.record(read.genotypes) | tables | {"covariates": read.covariate_names}
        replace(found, provenance=found.provenance | record).write(results)
        for name, trait in found.items():
            for suffix, draw in zip(suffixes_of([name], FIGURES), (manhattan_plot, qq_plot), strict=True):
                with results.open(suffix) as file:
                    save(draw(trait), file, "png")
    common.say(found.summary())
    common.say_written(results)
