"""The samples that have all that `select` or `scan` needs, with their values."""

import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Doubles, Flags, Indices
from openadmix.cli.inputs import Inputs
from openadmix.errors import InputError, OutputError
from openadmix.io.genotypes import Genotypes
from openadmix.io.ownership import our_record
from openadmix.io.traits import Traits, covariates_of, located


class Cohort(NamedTuple):
    genotypes: Genotypes
    all_samples: pl.DataFrame
    rows: Indices
    """Of the samples that are kept, among all."""
    outcomes: dict[str, Doubles]
    """The phenotype; or time, event and perhaps entry; or a scan's traits by name, with NaN where one is missing."""
    covariates: Doubles
    covariate_names: list[str]
    groups: list[pl.Series]


def read_cohort(inputs: Inputs, options: dict[str, Any], scanned: list[str] | None = None) -> Cohort:
    """Takes the options that it uses out of `options`. `scanned` names a scan's traits, unless there is only one."""
    genotypes = inputs.open()
    samples = genotypes.samples
    # One table may serve as both, and may be a pipe, which can be read only once.
    read = cache(lambda name: Traits.read(name, samples, inputs.id_column))
    pheno = read(options["pheno"]) if "pheno" in options else Traits("the .fam", {"6": samples["phenotype"]})
    tables = [read(name) for name in options.get("covar", ())]
    names: dict[str, Any] = {role: options.pop(role) for role in ("time", "event", "entry") if role in options}
    if names and (not {"time", "event"} <= set(names) or "pheno_name" in options):
        raise click.UsageError("--time and --event go together, in place of --pheno-name.")
    is_timed = bool(names)
    if scanned is not None:
        names = {heading: heading for heading in [*map(pheno.heading, scanned)] or [pheno.heading(None)]}
    headings = {
        role: pheno.heading(name) for role, name in (names or {"phenotype": options.pop("pheno_name", None)}).items()
    }
    inputs.facts["trait"] = trait = list(headings.values())
    if not inputs.out and scanned is None:
        _refuse_other_trait(Path(f"{inputs.prefix()}.select.json"), pheno, trait, options)
    outcomes = {role: pheno.numbers(heading) for role, heading in headings.items()}
    for values in () if is_timed else outcomes.values():
        _mark_missing_controls(values, pheno, options.get("family", "auto"))
    grouping, wanted = options.pop("group", []), options.pop("covar_name", [])
    groups = [table.columns[heading] for table, heading in (located([*tables, pheno], name) for name in grouping)]
    # One table may serve as both, and then the outcome is no covariate. Columns without a header share their numbers.
    skipped = [
        *grouping,
        *(h for h in headings.values() if not h.isdigit() or options.get("pheno") in options.get("covar", ())),
    ]
    covariates = covariates_of([*tables, pheno] if wanted else tables, wanted, options.pop("categorical", []), skipped)

    filtered = inputs.filtered(genotypes, row=pl.int_range(len(samples), eager=True))
    rows = filtered.samples["row"].to_numpy()
    gaps: list[Flags] = [*map(np.isnan, covariates.values()), *(np.asarray(group.is_null()) for group in groups)]
    unknown = np.isnan(np.array([*outcomes.values()])).sum(axis=0) >= (1 if is_timed else len(outcomes))
    lacking: dict[str, Flags] = {
        "time or event" if is_timed else "phenotype": unknown,
        "covariate": np.any([*gaps, np.zeros(len(samples), bool)], axis=0),
    }
    complete = np.ones(len(rows), bool)
    for reason, missing in lacking.items():
        if count := int((missing[rows] & complete).sum()):
            runtime.note(f"Dropped {count:,} samples with a missing {reason}.")
        complete &= ~missing[rows]
    if not complete.any():
        raise InputError(
            f"No sample has a value in {pheno.name}" + (" and every covariate." if covariates else ". Use --pheno.")
        )
    rows = rows[complete]
    return Cohort(
        filtered.subset(complete),
        samples,
        rows,
        {role: values[rows] for role, values in outcomes.items()},
        np.reshape([values[rows] for values in covariates.values()], (len(covariates), len(rows))).T,
        list(covariates),
        [group[rows] for group in groups],
    )


def _refuse_other_trait(path: Path, pheno: Traits, trait: list[str], options: dict[str, Any]) -> None:
    """The default prefix is the genotypes', and so is the same for every trait."""
    if not (record := our_record(path)):
        return
    # Version 0.1 recorded only the options, and a table of one column needs none.
    named = record.get("trait") or [record[name] for name in ("pheno_name", "time", "event") if record.get(name)]
    earlier = named or (trait if len(pheno.columns) == 1 or pheno.is_plink else [])
    is_same = (
        os.path.abspath(record.get("pheno") or "") == os.path.abspath(options.get("pheno") or "")
        and [name.strip().lower() for name in earlier] == [name.lower() for name in trait[: len(earlier) or None]]
        and (record["options"].get("cause") or 1) == options.get("cause", 1)
    )
    if not is_same:
        raise OutputError(
            f"{path} and the files beside it are the results for another trait: {' and '.join(named) or 'the one'} "
            f"in {record.get('pheno') or 'the .fam'}. Choose a name for this trait's results with --out."
        )


def _mark_missing_controls(values: Doubles, table: Traits, family: str) -> None:
    """PLINK codes controls 1, cases 2 and unknown 0, which elsewhere could be a count."""
    if set(np.unique(values[~np.isnan(values)]).tolist()) == {0, 1, 2} and family != "gaussian":
        if family == "auto" and not table.is_plink:
            raise InputError(
                f"The phenotype in {table.name} is 0, 1 or 2. Use --family binomial if 0 is missing, as in PLINK, "
                "or --family gaussian if it is a number."
            )
        values[values == 0] = np.nan
