from typing import Any

import click

from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs


@click.command()
@click.argument("model_file", metavar="MODEL")
@genotype_inputs
@common.ploidy
@common.tol
@common.max_sweeps
@common.running
def project(model_file: str, inputs: Inputs, **options: Any) -> None:
    """Estimate new samples' ancestry in the populations of a PREFIX.K.model."""
    from openadmix.ancestry import projection
    from openadmix.ancestry.files import fit_suffixes, write_fit
    from openadmix.ancestry.model import load_model

    model = load_model(model_file)
    genotypes = inputs.filtered(inputs.open())
    with inputs.results(fit_suffixes(len(model.populations)), genotypes, model_file, ending=".projected") as results:
        result = projection.project(model, genotypes, **options)
        write_fit(results, result, inputs.record(genotypes) | {"model": model_file})
    common.say(result.summary())
    common.say_written(results)
