"""The `openadmix-admixture` command, which stands in for ADMIXTURE in existing scripts."""

import click

from openadmix.cli import common
from openadmix.cli.admixture.options import USAGE, parse


@click.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="FILE K", nargs=-1, type=click.UNPROCESSED)
def admixture(words: tuple[str, ...]) -> None:
    if {"-h", "--help", "--version"} & set(words):
        from importlib.metadata import version

        click.echo(f"openadmix {version('openadmix')}" if "--version" in words else f"Usage: {USAGE}")
        return
    request = parse(words)
    with common.failing_plainly(request.threads, quiet=False):
        from openadmix.cli.admixture.job import run

        run(request)


def main() -> None:
    common.launch(admixture, "openadmix-admixture")
