"""The options and the manners that all subcommands share."""

import functools
import gc
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import TYPE_CHECKING, Any, cast

import click

from openadmix import defaults
from openadmix.errors import OpenAdmixError, Terminated

if TYPE_CHECKING:
    from openadmix.io.results import ResultSet

Command = Callable[..., None]

LISTED_FILES = 16


def names(option: str, help: str) -> Callable[[Command], Command]:
    def split(_context: click.Context, _option: click.Parameter, lists: tuple[str, ...]) -> list[str]:
        return [name for text in lists for name in text.split(",") if name]

    return click.option(option, metavar="NAME[,NAME]", multiple=True, callback=split, help=help)


ploidy = click.option(
    "--ploidy",
    type=click.IntRange(1, 2),
    help="1 counts each call as one allele, as for pseudo-haploid or inbred samples, and 2 as two.",
    show_default="1 for a sample with no heterozygote",
)
estimator = click.option(
    "--estimator",
    type=click.Choice(["corrected", "ml"]),
    default="corrected",
    help="corrected removes the bias of maximum likelihood and gives 95% intervals. ml is what ADMIXTURE reports.",
)
tol = click.option(
    "--tol",
    type=float,
    default=defaults.TOL,
    help="Stop when the log-likelihood left to gain, divided by the number of calls, is below this.",
)
max_sweeps = click.option(
    "--max-sweeps",
    type=int,
    show_default=str(defaults.MAX_SWEEPS),
    help="Give up after this many passes over the genotypes.",
)
haploid = click.option(
    "--haploid",
    metavar="SPEC",
    help="Which samples are haploid on which chromosomes, such as `male:23` for X, or `*:Y,MT`.",
)
fam = click.option(
    "--fam", metavar="FILE", help="The samples of files of proportions that have no IDs: a .fam file, or one ID a line."
)
sample_ids = click.option("--sample-ids", is_flag=True, help="Write each sample's ID under its bar.")
labels = click.option("--labels", metavar="FILE", help="A table of the samples' populations, or fid to use the FIDs.")
label_column = names(
    "--label-column", "The column of populations in the table of labels, and perhaps that of superpopulations."
)
id_column = names(
    "--id-column",
    "The column of sample IDs, if a table has several that could be: its heading or number. Two are FID and IID.",
)
seed = click.option(
    "--seed",
    type=int,
    default=defaults.SEED,
    help="The seed of the random choices. The same seed gives the same result.",
)
all_chromosomes = click.option("--all-chromosomes", is_flag=True, help="Count sex and mitochondrial chromosomes too.")


def optional_number(name: str, usual: int, metavar: str, help: str) -> Callable[[Command], Command]:
    """An option whose number may be left out. Its command must be of the class `OptionalNumbers`."""
    text = f"{help}  [{metavar}: {usual}]"
    return click.option(name, cls=_OptionalNumber, usual=usual, type=int, metavar=f"[{metavar}]", help=text)


class _OptionalNumber(click.Option):
    def __init__(self, *declarations: Any, usual: int, **settings: Any) -> None:
        super().__init__(*declarations, **settings)
        self.usual = usual


class OptionalNumbers(click.Command):
    """click's own optional values would take the next word even if it is an input."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        usual = {option.opts[0]: option.usual for option in self.params if isinstance(option, _OptionalNumber)}
        words = [
            f"{word}={usual[word]}" if word in usual and not re.fullmatch(r"-?[\d.]+", following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, words)


bootstrap = optional_number(
    "--bootstrap", defaults.REPLICATES, "B", "Also write ADMIXTURE's standard errors, from B resamplings of the SNPs."
)


def numbers(text: str) -> list[int]:
    """Such as 5, 2-10 or 2,4,6."""
    found: set[int] = set()
    for word in text.split(","):
        span = re.fullmatch(r"\s*([1-9]\d{0,11})(?:-(\d{1,3}))?\s*", word)
        if not span or int(span[2] or span[1]) < int(span[1]):
            raise click.BadParameter(
                f"{text!r} is not a number above 0, a range such as 2-10, or a list such as 2,4,6."
            )
        found.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(found)


def running(command: Command) -> Command:
    """Adds --threads and --quiet, and turns failures into one message."""

    @click.option(
        "-t",
        "--threads",
        type=click.IntRange(1),
        show_default="the CPUs that it may use",
        metavar="T",
        help="How many threads to compute with.",
    )
    @click.option("-q", "--quiet", is_flag=True, help="Print nothing but errors.")
    @functools.wraps(command)
    def run(threads: int | None, quiet: bool, **arguments: Any) -> None:
        with failing_plainly(threads, quiet):
            command(**arguments)

    return run


@contextmanager
def failing_plainly(threads: int | None, quiet: bool) -> Iterator[None]:
    # These are read once, as the libraries load.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if threads:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    try:
        from openadmix import runtime

        with runtime.running(threads, quiet):
            yield
    except OpenAdmixError as error:
        raise click.ClickException(str(error)) from None
    except MemoryError:
        raise click.ClickException("Out of memory. Use fewer samples, fewer variants or a smaller K.") from None
    except KeyboardInterrupt as stop:
        terminated = isinstance(stop, Terminated)
        click.echo(f"{'Terminated' if terminated else 'Interrupted'}. Earlier results are unchanged.", err=True)
        raise SystemExit(128 + (signal.SIGTERM if terminated else signal.SIGINT)) from None


def launch(command: click.Command, name: str) -> None:
    """Runs a command as the whole process."""

    def terminate(_signal: int, _frame: object) -> None:
        # Slurm signals again, and that must not cut the saving short.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise Terminated

    signal.signal(signal.SIGTERM, terminate)
    # Summaries hold Greek letters, which a pipe on Windows or an old locale cannot encode.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    # Loading the libraries makes many objects and no garbage. Scanning them, then and at exit, takes a fifth of
    # a short run.
    gc.set_threshold(200_000)
    try:
        command(prog_name=name)
    finally:
        gc.freeze()


def is_default(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is click.core.ParameterSource.DEFAULT


def say(text: str) -> None:
    """Prints a result on stdout."""
    if not click.get_current_context().params["quiet"]:
        click.echo(text)


def say_written(results: ResultSet) -> None:
    many = len(results.written) > LISTED_FILES
    say(
        "Wrote "
        + (f"{len(results.written)} files, {results.prefix}.*" if many else ", ".join(map(str, results.written)))
    )
