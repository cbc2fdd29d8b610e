"""INPUT, its filters and --out, for every subcommand that reads genotypes."""

import functools
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from openadmix.cli.common import Command, id_column

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    import polars as pl

    from openadmix.io.genotypes import Genotypes
    from openadmix.io.results import ResultSet

FILTERS: dict[str, dict[str, Any]] = {
    "keep": {"metavar": "FILE", "help": "Use only the samples listed."},
    "remove": {"metavar": "FILE", "help": "Drop the samples listed."},
    "extract": {"metavar": "FILE", "help": "Use only the variants listed."},
    "exclude": {"metavar": "FILE", "help": "Drop the variants listed."},
    "chr": {"metavar": "LIST", "help": "Use only these chromosomes, such as 1-4,22."},
    "mind": {"type": float, "help": "Drop samples that lack more than this share of their calls."},
    "geno": {"type": float, "help": "Drop variants that lack more than this share of their calls."},
    "maf": {"type": float, "help": "Drop variants whose minor allele frequency is below this."},
    "mac": {"type": int, "help": "Drop variants with fewer than this many copies of the minor allele."},
    "one-per-contig": {"is_flag": True, "help": "Keep only each contig's best-called variant, as for RADseq loci."},
    "indep-pairwise": {
        "nargs": 3,
        "metavar": "WINDOW STEP R2",
        "help": "Prune linked variants as PLINK does, such as with 50 10 0.1, or with 500kb 1 0.2.",
    },
}


@dataclass
class Inputs:
    names: tuple[str, ...]
    out: str | None
    filters: dict[str, Any]
    """Those that were given, by the names of their options."""
    id_column: list[str]
    check_hashes: bool
    facts: dict[str, object] = field(default_factory=dict)
    """More for the record, as found in reading."""
    reading: dict[str, Any] | None = None
    """The options of a command that can use genotype likelihoods."""

    def prefix(self, ending: str = "") -> str:
        from openadmix.io.sources import stem

        return self.out or stem(self.names[0]) + ending

    def open(self) -> Genotypes:
        """All the samples, since a table without IDs has a line for each of those."""
        from openadmix.io.sources import open_calls, open_genotypes

        if self.reading is None:
            command = f"openadmix {click.get_current_context().info_name}"
            return open_calls(self.names, command, self.scratch(), self.check_hashes)
        return open_genotypes(self.names, scratch=self.scratch(), check_hashes=self.check_hashes, **self.reading)

    def scratch(self) -> Path:
        """The folder of the results. Reading and filtering may take long, so it is tried first."""
        from openadmix.io.results import ResultSet

        ResultSet(self.prefix(), [".samples.tsv"]).check()
        return Path(self.prefix()).parent

    def filtered(self, genotypes: Genotypes, **columns: pl.Series) -> Genotypes:
        """`narrowed` and checked, for a command that estimates something from the cohort alone."""
        from openadmix.io.variants_only import refuse_variants_only

        refuse_variants_only(genotypes := self.narrowed(genotypes, **columns))
        return genotypes

    def narrowed(self, genotypes: Genotypes, **columns: pl.Series) -> Genotypes:
        """`columns` join the samples first, and so are filtered with them."""
        from openadmix.io.filters import filter_genotypes

        filters = {"chromosomes" if name == "chr" else name: value for name, value in self.filters.items()}
        labelled = replace(genotypes, samples=genotypes.samples.with_columns(**columns))
        return filter_genotypes(labelled, id_column=self.id_column, **filters)

    def labels(self, name: str, genotypes: Genotypes, columns: Sequence[str]) -> pl.DataFrame:
        from openadmix.io.labels import read_labels

        return read_labels(name, genotypes.samples, columns, id_column=self.id_column)

    def results(
        self, suffixes: Iterable[str], genotypes: Genotypes, *others: str | None, ending: str = "", **settings: Any
    ) -> ResultSet:
        """`others` are more files that were read, and so must not be written. `settings` are for `ResultSet`."""
        from openadmix.io.results import ResultSet

        lists = (self.filters.get(name) for name in ("keep", "remove", "extract", "exclude"))
        files = [*genotypes.files, *(Path(name) for name in (*lists, *others) if name)]
        settings.setdefault("guarded", not self.out)
        return ResultSet(self.prefix(ending), suffixes, files, **settings)

    def record(self, genotypes: Genotypes) -> dict[str, object]:
        return genotypes.provenance | self.facts


def likelihood_inputs(command: Command) -> Command:
    """`genotype_inputs`, for a command that can use genotype likelihoods."""

    @click.option(
        "--likelihoods/--calls",
        default=None,
        show_default="the likelihoods if depth is low",
        help="Use a VCF's genotype likelihoods (PL or GL), or its called genotypes (GT).",
    )
    @click.option(
        "--sample-list", metavar="FILE", help="The names of a Beagle file's samples, or their BAM files, one a line."
    )
    @functools.wraps(command)
    def run(inputs: Inputs, likelihoods: bool | None, sample_list: str | None, **arguments: Any) -> None:
        command(inputs=replace(inputs, reading={"likelihoods": likelihoods, "sample_list": sample_list}), **arguments)

    return genotype_inputs(run)


def genotype_inputs(command: Command) -> Command:
    """Passes the command one argument, `inputs`."""

    @functools.wraps(command)
    def run(
        files: tuple[str, ...], out: str | None, id_column: list[str], no_hash_check: bool, **arguments: Any
    ) -> None:
        values = {name: arguments.pop(name) for name in (option.replace("-", "_") for option in FILTERS)}
        given = {name: value for name, value in values.items() if value is not None and value is not False}
        command(inputs=Inputs(files, out, given, id_column, not no_hash_check), **arguments)

    click.option("--no-hash-check", is_flag=True, help="Read a packed .geno although its IDs have been renamed.")(run)
    id_column(run)
    for option, settings in reversed(FILTERS.items()):
        click.option(f"--{option}", **settings)(run)
    click.option(
        "-o", "--out", metavar="PREFIX", show_default="the input's stem", help="The start of the results' names."
    )(run)
    return click.argument("files", metavar="INPUT...", nargs=-1, required=True)(run)
