"""The options of fits that take long or outgrow one machine."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from openadmix import defaults
from openadmix.cli.common import Command

if TYPE_CHECKING:
    from openadmix.io.results import ResultSet

scheduler = click.option(
    "--scheduler", "client", metavar="ADDRESS", help="Run on the Dask cluster whose scheduler has this address."
)


@dataclass
class LongRun:
    device: str
    client: str | None
    resume: bool
    every: float

    @contextmanager
    def keeping(self, results: ResultSet, ks: list[int]) -> Iterator[dict[str, Any]]:
        """Gives the options for `fit`. Enter the results inside this, so that the checkpoint outlasts their writing."""
        from openadmix.compute.checkpoint import Checkpoint

        is_range = len(ks) > 1 and ks[-1] - ks[0] == len(ks) - 1
        name = f"{ks[0]}-{ks[-1]}" if is_range else ",".join(map(str, ks))
        with Checkpoint(f"{results.prefix}.{name}.checkpoint", resume=self.resume, every=self.every) as checkpoint:
            # A machine that is lost must not take both the checkpoint and the results with it.
            results.durable = lambda: checkpoint.is_saved
            yield {
                "checkpoint": checkpoint,
                "device": self.device,
                "client": self.client,
                "scratch": results.prefix.parent,
            }


def options(command: Command) -> Command:
    """Passes the command one argument, `long_run`."""

    @click.option(
        "--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="Where to compute. cuda is an NVIDIA GPU."
    )
    @scheduler
    @click.option("--resume", is_flag=True, help="Carry on from the checkpoint, if there is one.")
    @click.option(
        "--checkpoint-every",
        type=float,
        default=defaults.CHECKPOINT_SECONDS,
        metavar="SECONDS",
        help="How often to save the work so far. With inf it is saved only on SIGTERM.",
    )
    @functools.wraps(command)
    def run(device: str, client: str | None, resume: bool, checkpoint_every: float, **arguments: Any) -> None:
        if device == "cuda" and client is None:
            from openadmix.compute.gpu.card import open_in_background

            open_in_background()
        command(long_run=LongRun(device, client, resume, checkpoint_every), **arguments)

    return run
