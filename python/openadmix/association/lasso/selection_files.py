"""The files that hold a selection."""

from collections.abc import Mapping, Sequence
from dataclasses import fields

from openadmix import _core, runtime
from openadmix.association.lasso.result import Selection
from openadmix.association.lasso.search import PathSettings
from openadmix.association.scoring import ScoreModel
from openadmix.io.genotypes import Genotypes
from openadmix.io.results import ResultSet

SELECTION_SUFFIXES = (".selected.tsv", ".path.tsv", ".effects.tsv", ".model", ".select.json")


def write_selection(
    results: ResultSet,
    selection: Selection,
    genotypes: Genotypes,
    covariates: Sequence[str],
    settings: PathSettings,
    provenance: Mapping[str, object],
) -> None:
    model, table = selection.model, selection.table
    selected = genotypes.variants[model.features].select(
        CHR="chromosome", SNP="id", EFFECT_ALLELE="a2", BETA=model.coefficients, POS="position", OTHER_ALLELE="a1"
    )
    ids = genotypes.variants["id"]
    if (selected["SNP"] == ".").any() or selected["SNP"].is_in(ids.filter(ids.is_duplicated()).implode()).any():
        runtime.note("Some selected variants have no ID of their own, which plink2 --score needs and `score` does not.")
    results.write_table(".selected.tsv", selected, exact=True)
    results.write_table(".path.tsv", table, exact=True)
    if selection.duals:
        effects = genotypes.samples.select("FID", "IID", random_effect=selection.random_effects)
        results.write_table(".effects.tsv", effects, exact=True)
    with results.open(".model") as file:
        ScoreModel.of(selection, genotypes.variants).write(file)
    options = {field.name: getattr(settings, field.name) for field in fields(settings)}
    record = {
        "family": selection.family,
        "criterion": selection.criterion,
        **table.drop("chosen").row(selection.walk.best, named=True),
        "selected": len(model.features),
        "intercept": selection.intercept,
        **({"eta": model.eta, "sigma2": model.sigma2} if selection.family == "gaussian" else {}),
        **(selection.heritability.record() if selection.heritability else {}),
        "normal_scores": selection.is_by_ranks,
        "summary": selection.summary(),
        "shares": selection.shares,
        "covariates": dict(zip(covariates, model.fixed[1:].tolist(), strict=True)),
        "stopped": selection.walk.stopped,
        "samples": genotypes.n_samples,
        "variants": genotypes.n_variants,
        "version": _core.__version__,
        **provenance,
        "seed": options.pop("random_state"),
        "options": options | {"penalty_factors": settings.penalty_factors is not None},
    }
    results.write_json(".select.json", record)
