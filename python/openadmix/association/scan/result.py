"""What a scan gives, and its files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from openadmix import _core
from openadmix.association.mixed.heritability import Heritability
from openadmix.association.mixed.tails import deviates_of
from openadmix.errors import InputError
from openadmix.io.results import ResultSet
from openadmix.io.sources import FilePath

GENOME_WIDE = 5e-8
# Of a chi-square with one degree of freedom.
MEDIAN_SQUARE = 0.4549364
# Tests of rarer alleles take few values, so their median says little.
INFLATION_COPIES = 20
LOG_COLUMN = "neg_log_10_p_value"
SUFFIXES = (".scan.tsv", ".scan.json")
DIGITS = 5


@dataclass(frozen=True, eq=False, repr=False)
class TraitScan:
    """The scan of one trait.

    Attributes
    ----------
    table : polars.DataFrame
        A row for each variant, with the GWAS Catalog's columns. `beta` is for each copy of `effect_allele`: on the
        trait's own scale, or a log odds ratio. `neg_log_10_p_value` holds where `p_value` is too small for a float.
        A variant that does not vary, beyond what the covariates explain, has nulls.
    family : str
        "gaussian" or "binomial".
    heritability : Heritability
        Its `estimate` and `se`, from the null model.
    is_by_ranks : bool
        Whether the trait is skewed, so that the p-values and the heritability are those of its normal scores.

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> oa.scan("cohort.bed", traits.select("IID", "disease"))["disease"].family
    'binomial'
    """

    name: str
    table: pl.DataFrame
    family: str
    n_samples: int
    heritability: Heritability
    is_by_ranks: bool

    def __repr__(self) -> str:
        return f"<TraitScan of {self.name}: {len(self.table):,} variants, {self.n_samples:,} samples>"

    @cached_property
    def inflation(self) -> float:
        """The genomic inflation factor: the median chi-square, over what it would be if no variant had an effect."""
        tested, frequency = self.table.drop_nulls(LOG_COLUMN), pl.col("effect_allele_frequency")
        common = tested.filter(2 * pl.col("n") * pl.min_horizontal(frequency, 1 - frequency) >= INFLATION_COPIES)
        logs = (common if len(common) else tested)[LOG_COLUMN].to_numpy()
        return float(deviates_of(-np.log(10) * np.median(logs, keepdims=True))[0] ** 2 / MEDIAN_SQUARE)

    @property
    def title(self) -> str:
        """The trait's name or, if it has only the number of its column, words that say so."""
        return f"Column {self.name}" if self.name.isdecimal() else self.name

    def summary(self) -> str:
        """In plain words."""
        logs, model = self.table[LOG_COLUMN], "logistic" if self.family == "binomial" else "linear"
        top = self.table.with_columns(p_value=_as_text(logs, 1)).row(logs.arg_max() or 0, named=True)
        lines = [
            f"{self.title}: tested {logs.count():,} variants in a {model} mixed model of {self.n_samples:,} samples.",
            f"Variants with p below 5e-8: {(logs > -np.log10(GENOME_WIDE)).sum():,}. The smallest p is "
            f"{top['p_value']}, for "
            f"{top['rsid']} at {top['chromosome']}:{top['base_pair_location']}.",
            f"{self.heritability.describe(self.family)} The inflation factor is {self.inflation:.3f}.",
        ]
        if untested := logs.null_count():
            lines.append(f"Not tested, as they do not vary in these samples beyond the covariates: {untested:,}.")
        if self.is_by_ranks:
            lines.append(
                "The trait is skewed or has outliers, so the p-values and the heritability use the normal scores of "
                "its ranks. Effects and their standard errors are on its own scale."
            )
        return "\n".join(lines)

    def record(self) -> dict[str, object]:
        return {
            "trait": self.name,
            "family": self.family,
            "samples": self.n_samples,
            "variants": len(self.table),
            **self.heritability.record(),
            "inflation": self.inflation,
            "normal_scores": self.is_by_ranks,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Mapping[str, TraitScan]):
    """The scans of one or more traits, as a mapping from each trait's name to its `TraitScan`.

    Attributes
    ----------
    left_out : str
        What was left out of the kinship as each variant was tested.
    provenance : dict
        The inputs, the options and the version.

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> list(oa.scan("cohort.bed", traits.select("IID", "height", "disease")))
    ['height', 'disease']
    """

    traits: dict[str, TraitScan]
    left_out: str
    provenance: dict[str, object] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Scan of {', '.join(self)}>"

    def __getitem__(self, name: str) -> TraitScan:
        return self.traits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.traits)

    def __len__(self) -> int:
        return len(self.traits)

    @property
    def table(self) -> pl.DataFrame:
        """That of the one trait, or those of all with a further column `trait`."""
        tables = [own.table.with_columns(trait=pl.lit(name)) for name, own in self.items()]
        return pl.concat(tables) if len(tables) > 1 else tables[0].drop("trait")

    def summary(self) -> str:
        """In plain words."""
        return "\n".join([*(own.summary() for own in self.values()), self.left_out])

    def save(self, prefix: FilePath) -> None:
        """Writes PREFIX.TRAIT.scan.tsv and PREFIX.TRAIT.scan.json for each trait."""
        with ResultSet(prefix, suffixes_of(self, SUFFIXES)) as results:
            self.write(results)

    def write(self, results: ResultSet) -> None:
        for name, own in self.items():
            table, record = suffixes_of([name], SUFFIXES)
            rows = own.table.with_columns(
                pl.col("beta", "standard_error", "effect_allele_frequency").cast(pl.Float32),
                p_value=_as_text(own.table[LOG_COLUMN], DIGITS),
            )
            results.write_table(table, rows.drop(LOG_COLUMN), exact=True)
            results.write_json(
                record, own.record() | {"left_out": self.left_out, "version": _core.__version__} | self.provenance
            )


def suffixes_of(names: Iterable[str], endings: Iterable[str]) -> list[str]:
    """Each trait's name, as far as a file's name can hold it, with each ending."""
    stems = {name: re.sub(r"[^\w.+-]+", "_", name) for name in names}
    if len({stem.lower() for stem in stems.values()}) < len(stems):
        raise InputError(f"Some of the traits {', '.join(stems)} would share their files. Give them other names.")
    return [f".{stem}{ending}" for stem in stems.values() for ending in endings]


def _as_text(logs: pl.Series, digits: int) -> pl.Series:
    """P-values in scientific notation, from minus their logs."""
    exponents = (-logs).floor()
    mantissas = (10 ** (-logs - exponents)).round(digits)
    frame = pl.DataFrame({"mantissa": mantissas, "exponent": exponents.cast(pl.Int64) + (mantissas >= 10)})
    mantissa = pl.when(pl.col("mantissa") >= 10).then(1.0).otherwise("mantissa")
    return frame.select(pl.format("{}e{}", mantissa, "exponent")).to_series()
