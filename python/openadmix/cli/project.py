from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from openadmix.cli import common, long_runs
from openadmix.cli.inputs import Inputs, likelihood_inputs

if TYPE_CHECKING:
    from openadmix.ancestry.result import Fit

PRINTED_SAMPLES = 10


@click.command(cls=common.OptionalNumbers)
@click.argument("model_file", metavar="MODEL")
@common.estimator
@common.bootstrap
@common.labels
@common.label_column
@likelihood_inputs
@common.ploidy
@common.haploid
@common.tol
@common.max_sweeps
@common.seed
@long_runs.options
@common.running
def project(
    model_file: str,
    inputs: Inputs,
    labels: str | None,
    label_column: list[str],
    long_run: long_runs.LongRun,
    **options: Any,
) -> None:
    """Estimate new samples' ancestry in the populations of a PREFIX.K.model.

    Without --out, the results are STEM.projected.K.ancestry.tsv and so on.
    """
    from openadmix.ancestry import projection
    from openadmix.ancestry.model import load_model
    from openadmix.ancestry.records import update_scores
    from openadmix.ancestry.result import Study
    from openadmix.ancestry.study_files import FREQUENCY_ENDINGS, study_suffixes, unwritten_endings, write_study
    from openadmix.io.model_sites import with_model_sites

    model = load_model(model_file)
    genotypes, ks = with_model_sites(model.variants.filter("used"), inputs.open()), [len(model.populations)]
    columns = inputs.labels(labels, genotypes, label_column).to_dict() if labels else {}
    genotypes = inputs.narrowed(genotypes, **columns).noting(labels=labels, model=model_file)
    suffixes = study_suffixes(inputs.prefix(".projected"), ks)
    unwritten = [*FREQUENCY_ENDINGS, *unwritten_endings(options)]
    results = inputs.results(suffixes, genotypes, model_file, labels, ending=".projected", unwritten=unwritten)
    with long_run.keeping(results, ks) as settings, results:
        result = projection.project(model, genotypes, **options, **settings)
        write_study(results, Study({result.k: result}))
    update_scores(results.prefix)
    common.say(result.summary())
    for line in [*model.key().splitlines(), *(_sample_lines(result) if len(result.q) <= PRINTED_SAMPLES else ())]:
        common.say(line)
    common.say_written(results)


def _sample_lines(fit: Fit) -> Iterator[str]:
    intervals = fit.intervals
    for row in (fit.ancestry if intervals is None else intervals).iter_rows(named=True):
        shares = (
            f"{name} {row[name]:.0%}"
            + ("" if intervals is None else f" ({row[f'{name}_low']:.0%} to {row[f'{name}_high']:.0%})")
            for name in fit.populations
        )
        yield f"{row['IID']}: {', '.join(shares)}"
