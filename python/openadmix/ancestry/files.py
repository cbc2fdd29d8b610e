"""The files that hold a fit."""

from collections.abc import Sequence
from pathlib import Path

from openadmix import _core, runtime
from openadmix.ancestry.fitting import Fit
from openadmix.io.results import ResultSet


def fit_suffixes(k: int) -> list[str]:
    return [f".{k}.Q", f".{k}.P", f".{k}.ancestry.tsv", ".samples.tsv", ".variants.tsv", f".{k}.json"]


def write_fit(results: ResultSet, fit: Fit, inputs: Sequence[Path]) -> None:
    k, options = fit.k, dict(fit.options)
    results.write_matrix(f".{k}.Q", fit.q)
    results.write_matrix(f".{k}.P", fit.p)
    results.write_table(f".{k}.ancestry.tsv", fit.ancestry)
    results.write_table(".samples.tsv", fit.samples)
    variants = fit.variants.select("id", "chromosome", "position", counted="a2", other="a1", used="used")
    results.write_table(".variants.tsv", variants)
    record = {
        "k": k,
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
        "inputs": [str(path) for path in inputs],
        "seed": options.pop("seed"),
        "options": options,
        "threads": runtime.workers().threads,
        "simd": runtime.workers().simd,
    }
    results.write_json(f".{k}.json", record)
