import click

from openadmix.cli import common


@click.command()
@click.option("-o", "--out", default=".", metavar="DIR", help="The folder to write into.")
@common.running
def example(out: str) -> None:
    """Write the small simulated study that the manual's examples use.

    It has 120 samples from three sites, as cohort.bed and cohort.vcf.gz, with labels.tsv, traits.tsv and a few more.
    """
    from openadmix.evaluate.example import write_example

    common.say(f"Wrote {', '.join(map(str, write_example(out)))}")
