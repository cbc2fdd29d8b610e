"""A study from its files."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from openadmix import defaults, runtime
from openadmix.ancestry.bootstrap import Bootstrap
from openadmix.ancestry.crossvalidation import CrossValidation
from openadmix.ancestry.model import Model, load_model
from openadmix.ancestry.records import Record, read_records
from openadmix.ancestry.residuals import Residuals
from openadmix.ancestry.result import ORIGIN_KEYS, Checks, Fit, Study
from openadmix.ancestry.runs import NO_ROWS, Run
from openadmix.arrays import Floats, floats
from openadmix.errors import InputError
from openadmix.io.column_names import VARIANT_COLUMNS
from openadmix.io.results import read_result


def load_study(prefix: str | os.PathLike[str], *, quiet: bool = False) -> Study:
    """Reads the fits that `openadmix fit`, `openadmix project` or `Study.save` wrote.

    Parameters
    ----------
    prefix : str or path
        The files' names without their endings, such as "study" for study.3.Q.
    quiet : bool
        Print no notes.

    Returns
    -------
    Study
        Each K under the prefix that is of the same genotypes as the latest. Proportions have six decimals. The files
        of a projection hold no P, and those of a corrected fit do not hold its best run's uncorrected Q.

    Examples
    --------
    >>> oa.fit_range("cohort.bed", [2, 3]).save("study")
    >>> oa.load_study("study")
    <Study: K = 2, 3>
    """
    prefix = os.fspath(prefix)
    if not (stored := read_records(prefix)):
        raise InputError(f"There is no fit under {prefix}, such as {prefix}.3.json. Give the --out of a fit.")
    with runtime.running(quiet=quiet):
        samples = read_result(Path(f"{prefix}.samples.tsv"), ("FID", "IID", "calls", "ploidy", "few_calls"))
        try:
            kinds = pl.col("calls").cast(pl.Int64), pl.col("ploidy").cast(pl.UInt8), pl.col("few_calls") == "true"
            fits = {k: _fit(prefix, record, samples.with_columns(kinds)) for k, record in stored.records.items()}
        except InputError:
            raise
        except pl.exceptions.PolarsError, ValueError, KeyError, TypeError:
            raise InputError(f"The files {prefix}.* are not as openadmix wrote them. Run the fit again.") from None
        study = Study(fits, prefix, stored.left_out)
        if study.omission:
            runtime.note(study.omission)
    return study


def _fit(prefix: str, record: Record, samples: pl.DataFrame) -> Fit:
    k, options = record["k"], record["options"] | {"seed": record.get("seed", defaults.SEED)}
    stem, estimator = f"{prefix}.{k}", record.get("estimator", "ml")

    def matrix(path: str) -> Floats:
        values = read_result(Path(path), separator=" ", has_header=False).cast(pl.Float32).to_numpy()
        if values.shape != (len(samples), k):
            raise InputError(f"{path} is not for the samples in {prefix}.samples.tsv. Fit K = {k} again.")
        return floats(values)

    def run(own: Record) -> Run:
        path = f"{prefix}.runs/run{own['number']}.{k}.Q"
        # Version 0.1 gave a run's objective as its log-likelihood.
        figures = {"objective": own["loglik"]} | own
        if own is record["runs"][0]:
            return Run(q=q if estimator == "ml" else NO_ROWS, **figures)
        return Run(q=matrix(path) if Path(path).exists() else NO_ROWS, **figures)

    q, model = matrix(f"{stem}.Q"), _model(prefix, record)
    bounds = bootstrap = cv = None
    if (path := Path(f"{stem}.intervals.tsv")).exists():
        bounds = floats(read_result(path)[:, -4 * k :].cast(pl.Float32).to_numpy().reshape(len(q), k, 4)[:, :, 1:])
    if options.get("bootstrap") and Path(f"{stem}.Q_se").exists():
        facts = options["bootstrap"], record["block_snps"], record.get("unconverged_replicates") or 0
        bootstrap = Bootstrap(matrix(f"{stem}.Q_se"), matrix(f"{stem}.Q_bias"), *facts)
    if record["cv_error"] is not None:
        errors = tuple(record["cv_folds"]), tuple(record.get("stretch_errors") or ())
        counts = (record.get(name) or 0 for name in ("unconverged_folds", "families"))
        cv = CrossValidation(record["cv_error"], record["cv_se"], *errors, *counts)
    return Fit(
        q=q,
        p=model.p,
        populations=tuple(record["populations"]),
        samples=samples.select("FID", "IID", "calls", "ploidy", "few_calls"),
        variants=model.variants,
        n_parameters=round(record["aic"] / 2 + record["loglik"]),
        options=options,
        aims=None,
        runs=tuple(map(run, record["runs"])),
        fitted_p=not record.get("model"),
        cv=cv,
        bootstrap=bootstrap,
        estimator=estimator,
        uncorrected=tuple(record.get("uncorrected", ())),
        from_likelihoods=record.get("from_likelihoods", False),
        labels=labels if (labels := samples.select("^(super)?population$")).width else None,
        origin={name: record[name] for name in ORIGIN_KEYS if name in record},
        _bounds=bounds,
        _reference=model.reference,
        _checks=Checks(_residuals(Path(f"{stem}.residuals.tsv")), record.get("narrow_populations", {})),
        **{
            name: record[name]
            for name in ("loglik", "objective", "converged", "sweeps", "seconds", "dataset", "markers")
        },
    )


def _model(prefix: str, record: Record) -> Model:
    """Without frequencies, if its file is not there."""
    if (path := Path(f"{prefix}.{record['k']}.model")).exists() and not record.get("model"):
        return load_model(path)
    table = read_result(Path(f"{prefix}.variants.tsv")).rename({"counted": "a2", "other": "a1"})
    table = table.with_columns(pl.col("position").cast(pl.Int64), pl.col("used") == "true", cm=0.0)
    return Model(table.select(*VARIANT_COLUMNS, "used"), np.zeros((0, record["k"]), np.float32), ())


def _residuals(path: Path) -> Residuals | None:
    if not path.exists():
        return None
    table = read_result(path, ("samples",))
    correlation, sizes = table[:, 2:].cast(pl.Float64, strict=False).to_numpy(), table["samples"].cast(pl.Int64)
    return Residuals(correlation, tuple(table[:, 0].fill_null("NA")), sizes.to_numpy(), table.columns[0] != "IID")
