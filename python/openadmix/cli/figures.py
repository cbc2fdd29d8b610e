"""The options that lay out a figure."""

import click

order = click.option(
    "--order",
    metavar="FILE|A,B,C",
    help="The populations from left to right, as names or a file of names. It may also list samples, or name a column "
    "of numbers in the table of labels, such as latitude.",
)
sample_order = click.option(
    "--sample-order", metavar="FILE|A,B,C", help="The same, for the samples within populations."
)
colors = click.option(
    "--colors", "--colours", "colors", metavar="LIST", help="A colour for each column of Q, such as navy,orange,009E73."
)
names = click.option("--names", metavar="LIST", help="A name for each column of Q, for the key.")
size = click.option(
    "--size",
    metavar="WxH",
    help="The figure's size, such as 85x60mm or 7x3in. With a width alone, as in 85mm, the height is chosen.",
)
dpi = click.option("--dpi", type=float, show_default="300", help="The resolution of a PNG or TIFF.")
formats = click.option(
    "--format",
    "formats",
    type=click.Choice(["png", "pdf", "svg", "tiff", "eps"]),
    multiple=True,
    show_default="png",
    help="The figure's format. Repeat it for several.",
)
