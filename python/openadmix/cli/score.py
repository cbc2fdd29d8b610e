import click

from openadmix.cli import common
from openadmix.cli.inputs import Inputs, genotype_inputs


@click.command()
@click.argument("model_file", metavar="MODEL")
@genotype_inputs
@common.running
def score(model_file: str, inputs: Inputs) -> None:
    """Give new samples polygenic scores, from the PREFIX.model of `select`."""
    from openadmix.association import scoring
    from openadmix.io.model_sites import with_model_sites

    model = scoring.load_score_model(model_file)
    genotypes = inputs.narrowed(with_model_sites(model.variants, inputs.open()))
    with inputs.results([".scores.tsv"], genotypes, model_file) as results:
        results.write_table(".scores.tsv", scoring.score(model, genotypes), exact=True)
    common.say_written(results)
