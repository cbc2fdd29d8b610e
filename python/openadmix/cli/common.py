"""The options and the manners that all subcommands share."""

import functools
import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from openadmix import defaults
from openadmix.errors import OpenAdmixError

if TYPE_CHECKING:
    from openadmix.io.results import ResultSet

Command = Callable[..., None]

ploidy = click.option(
    "--ploidy", type=click.IntRange(1, 2), help="Alleles a call, for all samples.", show_default="inferred"
)
tol = click.option("--tol", type=float, default=defaults.TOL, help="Stop when less than this a call is left to gain.")
max_sweeps = click.option("--max-sweeps", type=int, default=defaults.MAX_SWEEPS, help="Give up after this many.")
labels = click.option("--labels", metavar="FILE", help="A table of the samples' populations, or fid to use the FIDs.")
label_column = click.option(
    "--label-column",
    metavar="NAME[,NAME]",
    callback=lambda _context, _option, names: names.split(",") if names else [],
    help="The population, and the superpopulation, in a table of labels.",
)
seed = click.option("--seed", type=int, default=defaults.SEED, help="For the random choices.")
all_chromosomes = click.option("--all-chromosomes", is_flag=True, help="Count sex and mitochondrial chromosomes too.")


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

    @click.option("-t", "--threads", type=click.IntRange(1), show_default="the CPUs that it may use", metavar="T")
    @click.option("-q", "--quiet", is_flag=True, help="Print nothing but errors.")
    @functools.wraps(command)
    def run(threads: int | None, quiet: bool, **arguments: Any) -> None:
        # These are read once, as the libraries load.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        if threads:
            os.environ["POLARS_MAX_THREADS"] = str(threads)
        from openadmix import runtime

        try:
            with runtime.running(threads, quiet):
                command(**arguments)
        except OpenAdmixError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException("Out of memory. Use fewer samples, fewer variants or a smaller K.") from None
        except KeyboardInterrupt:
            click.echo("Interrupted. Earlier results are unchanged.", err=True)
            raise SystemExit(130) from None

    return run


def say(text: str) -> None:
    """Prints a result on stdout."""
    if not click.get_current_context().params["quiet"]:
        click.echo(text)


def say_written(results: "ResultSet") -> None:
    say("Wrote " + ", ".join(map(str, results.written)))
