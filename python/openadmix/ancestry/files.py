"""The files that hold a fit."""

from collections.abc import Mapping

from openadmix import _core, runtime
from openadmix.ancestry.result import Fit
from openadmix.io.results import ResultSet


def fit_suffixes(k: int) -> list[str]:
    return [f".{k}.Q", f".{k}.P", f".{k}.model", f".{k}.ancestry.tsv", ".samples.tsv", ".variants.tsv", f".{k}.json"]


def write_frequencies(results: ResultSet, fit: Fit) -> None:
    results.write_matrix(f".{fit.k}.P", fit.p)
    with results.open(f".{fit.k}.model") as file:
        fit.model.write(file)


def write_fit(results: ResultSet, fit: Fit, provenance: Mapping[str, object]) -> None:
    """Everything but the frequencies."""
    k, options = fit.k, dict(fit.options)
    results.write_matrix(f".{k}.Q", fit.q)
    results.write_table(f".{k}.ancestry.tsv", fit.ancestry)
    results.write_table(".samples.tsv", fit.samples)
    variants = fit.variants.select("id", "chromosome", "position", counted="a2", other="a1", used="used")
    results.write_table(".variants.tsv", variants)
    record = {
        "k": k,
        "populations": fit.populations,
        "loglik": fit.loglik,
        "converged": fit.converged,
        "sweeps": fit.sweeps,
        "seconds": round(fit.seconds, 3),
        "cv_error": None,
        "aic": fit.aic,
        "bic": fit.bic,
        "samples": len(fit.q),
        "variants": len(fit.p),
        "version": _core.__version__,
        **provenance,
        "seed": options.pop("seed"),
        "options": options,
        "threads": runtime.workers().threads,
        "simd": runtime.workers().simd,
    }
    results.write_json(f".{k}.json", record)
