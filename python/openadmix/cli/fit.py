from typing import Any

import click

from openadmix import defaults
from openadmix.cli import common, long_runs
from openadmix.cli.inputs import Inputs, likelihood_inputs


@click.command(cls=common.OptionalNumbers)
@click.option(
    "-k",
    "-K",
    "ks",
    type=common.numbers,
    metavar="K|2-10|2,4,6",
    help="The number of populations.",
    show_default="the labels of --supervised",
)
@common.estimator
@click.option(
    "--runs",
    type=int,
    default=1,
    metavar="R",
    help="Also fit from R - 1 random starts, to see whether other solutions come close. The best is kept.",
)
@common.optional_number("--cv", defaults.FOLDS, "FOLDS", "Cross-validate, and recommend a K.")
@common.bootstrap
@click.option("--aims", type=int, metavar="S", help="Select S ancestry-informative markers first, and fit only those.")
@click.option("--supervised", metavar="FILE", help="Labels of the samples that belong wholly to one population.")
@common.labels
@common.label_column
@likelihood_inputs
@common.all_chromosomes
@common.ploidy
@common.haploid
@click.option(
    "--q-penalty",
    type=float,
    default=0.0,
    metavar="LAMBDA",
    help="Push small proportions to 0, as ADMIXTURE's -l does. Larger is stronger.",
)
@click.option(
    "--epsilon",
    type=float,
    default=defaults.EPSILON,
    help="For --q-penalty: the size of proportion that counts as small.",
)
@click.option(
    "--start",
    type=click.Choice(["search", "em"]),
    default="search",
    help="search looks for the best optimum. em starts from random values and five EM steps, as in Ko et al. (2023).",
)
@click.option(
    "--method",
    type=click.Choice(["newton", "em"]),
    default="newton",
    help="How each step is taken. em reaches the same optimum far more slowly.",
)
@click.option(
    "--acceleration",
    type=click.Choice(["momentum", "quasi-newton", "none"]),
    default="momentum",
    help="How steps are lengthened, which changes only the speed. quasi-newton is ADMIXTURE's way.",
)
@click.option("--secants", type=int, default=defaults.SECANTS, help="For quasi-newton: how many earlier steps it uses.")
@common.tol
@common.max_sweeps
@click.option("--refit-tol", type=float, help="Like --tol, for each fold of --cv and each replicate of --bootstrap.")
@click.option("--refit-sweeps", type=int, help="Like --max-sweeps, for each fold and each replicate.")
@common.seed
@long_runs.options
@common.running
def fit(
    inputs: Inputs,
    ks: list[int] | None,
    supervised: str | None,
    labels: str | None,
    label_column: list[str],
    long_run: long_runs.LongRun,
    **options: Any,
) -> None:
    """Estimate ancestry proportions and allele frequencies, for one K or several."""
    from openadmix import checks
    from openadmix.ancestry import fitting
    from openadmix.ancestry.records import update_scores
    from openadmix.ancestry.study_files import study_suffixes, unwritten_endings, write_study

    if ks is None and not supervised:
        raise click.UsageError("Missing option '-k'.")
    genotypes = inputs.open()
    columns = inputs.labels(labels, genotypes, label_column).to_dict() if labels else {}
    if supervised:
        known = inputs.labels(supervised, genotypes, () if labels else label_column).get_columns()
        columns["label"] = next((level for level in known if [level.drop_nulls().n_unique()] == ks), known[0])
    genotypes = inputs.filtered(genotypes, **columns).noting(supervised=supervised, labels=labels)
    members = genotypes.samples["label"] if supervised else None
    ks = [checks.populations(k) for k in ks or [genotypes.samples["label"].drop_nulls().n_unique()]]
    runs = checks.whole_number("runs", options["runs"], 1, defaults.MAX_RUNS)
    suffixes = study_suffixes(inputs.prefix(), ks, runs, bool(options["aims"]))
    results = inputs.results(suffixes, genotypes, supervised, labels, unwritten=unwritten_endings(options))
    if options["cv"]:
        inputs.results([".cv.tsv"], genotypes, supervised, labels).check()
    with long_run.keeping(results, ks) as settings, results:
        study = fitting.fit_range(genotypes, ks, supervised=members, **options, **settings)
        write_study(results, study)
    results.written += update_scores(results.prefix, guarded=results.guarded or not options["cv"])
    for result in study.values():
        common.say(result.summary())
    if study.recommended:
        common.say(str(study.recommended))
    if key := study[study.recommended_k or ks[-1]].model.key():
        common.say(f"At K = {study.recommended_k or ks[-1]}:\n{key}")
    common.say_written(results)
