"""The samples that have all that `select` or `scan` needs, with their values."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Doubles, Flags, Indices
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.kinship.reading import read_kinship
from openadmix.cli.inputs import Inputs
from openadmix.cli.traits import TraitOptions
from openadmix.errors import InputError, OutputError
from openadmix.io.genotypes import Genotypes
from openadmix.io.ownership import our_record
from openadmix.io.traits import Traits, covariates_of, located


class Measured(NamedTuple):
    genotypes: Genotypes
    all_samples: pl.DataFrame
    rows: Indices
    """Of the samples that are kept, among all."""
    outcomes: dict[str, Doubles]
    """The phenotype; or time, event and perhaps entry; or a scan's traits by name, with NaN where one is missing."""
    covariates: Doubles
    covariate_names: list[str]
    groups: list[pl.Series]

    def kinships(self, options: TraitOptions) -> list[Kinship]:
        return [read_kinship(name, self.all_samples, rows=self.rows) for name in options.kinship]

    @property
    def groupings(self) -> list[Kinship]:
        return [Kinship.of_groups(labels, len(self.rows)) for labels in self.groups]


class Outcome(NamedTuple):
    """Which columns hold what is to be explained."""

    columns: Mapping[str, str | None]
    """By role, such as "time". None stands for the table's only column."""
    family: str = "auto"
    is_timed: bool = False
    is_scanned: bool = False
    """Then each role is a trait of its own, and is known by its heading."""
    cause: int = 1


def read_measured(inputs: Inputs, options: TraitOptions, outcome: Outcome) -> Measured:
    genotypes, is_timed = inputs.open(), outcome.is_timed
    samples = genotypes.samples
    # One table may serve as both, and may be a pipe, which can be read only once.
    read = cache(lambda name: Traits.read(name, samples, inputs.id_column))
    if not options.pheno and (named := {*outcome.columns.values()} - {None, "6"}):
        raise InputError(f"Name the table that has the column {named.pop()!r} with --pheno, even if it is the .fam.")
    pheno = read(options.pheno) if options.pheno else Traits("the .fam", {"6": samples["phenotype"]})
    tables = [read(name) for name in options.covar]
    headings = {role: pheno.heading(name) for role, name in outcome.columns.items()}
    headings = {heading: heading for heading in headings.values()} if outcome.is_scanned else headings
    inputs.facts["trait"] = trait = list(headings.values())
    if not inputs.out and not outcome.is_scanned:
        _refuse_other_trait(Path(f"{inputs.prefix()}.select.json"), pheno, trait, options.pheno, outcome.cause)
    outcomes = {role: pheno.numbers(heading) for role, heading in headings.items()}
    for values in () if is_timed else outcomes.values():
        _mark_missing_controls(values, pheno, outcome.family)

    groups = [table.columns[heading] for table, heading in (located([*tables, pheno], name) for name in options.group)]
    # One table may serve as both, and then the outcome is no covariate. Columns without a header share their numbers.
    skipped = [*options.group, *(h for h in headings.values() if not h.isdigit() or options.pheno in options.covar)]
    wanted = list(options.covar_name)
    covariates = covariates_of([*tables, pheno] if wanted else tables, wanted, list(options.categorical), skipped)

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
    return Measured(
        filtered.subset(complete),
        samples,
        rows,
        {role: values[rows] for role, values in outcomes.items()},
        np.reshape([values[rows] for values in covariates.values()], (len(covariates), len(rows))).T,
        list(covariates),
        [group[rows] for group in groups],
    )


def _refuse_other_trait(path: Path, pheno: Traits, trait: list[str], table: str | None, cause: int) -> None:
    """The default prefix is the genotypes', and so is the same for every trait."""
    if not (record := our_record(path)):
        return
    # Version 0.1 recorded only the options, and a table of one column needs none.
    named = record.get("trait") or [record[name] for name in ("pheno_name", "time", "event") if record.get(name)]
    earlier = named or (trait if len(pheno.columns) == 1 or pheno.is_plink else [])
    is_same = (
        os.path.abspath(record.get("pheno") or "") == os.path.abspath(table or "")
        and [name.strip().lower() for name in earlier] == [name.lower() for name in trait[: len(earlier) or None]]
        and (record["options"].get("cause") or 1) == cause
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
