"""What a figure can be given, and how it is laid out."""

import re
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.text import Text
from numpy.testing import assert_allclose

import openadmix as oa
from support import separate_populations, write_bed

SITES = ["north", "east", "south", "west"]
SITE_OF = {f"id{i}": SITES[i // 10] for i in range(40)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    prefix = write_bed(tmp_path_factory.mktemp("sites") / "sites", separate_populations(0, [10] * 4, 1500, 0.2)[0])
    return oa.fit_range(prefix, [2, 3, 4], cv=3, labels=SITE_OF)


def drawn_texts(figure):
    """Each text that is drawn, with its box."""
    found, draw = {}, Text.draw

    def spy(text, renderer):
        if text.get_visible() and text.get_text():
            found[text] = text.get_window_extent(renderer).frozen()
        draw(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", spy)
        FigureCanvasAgg(figure).draw()
    return [(text.get_text(), box) for text, box in found.items()]


def left_to_right(figure, names):
    return [text for text, _ in sorted(drawn_texts(figure), key=lambda pair: pair[1].x0) if text in names]


def assert_legible(figure):
    texts = drawn_texts(figure)
    assert [text for text, box in texts if not all(figure.bbox.padded(1).contains(*c) for c in box.corners())] == []
    assert [(a, b) for (a, one), (b, two) in combinations(texts, 2) if one.padded(-1).overlaps(two.padded(-1))] == []


def main_colour(figure, row, place):
    (canvas := FigureCanvasAgg(figure)).draw()
    x, y = figure.axes[row].transAxes.transform((place, 0.5)).astype(int)
    return to_hex(np.asarray(canvas.buffer_rgba())[::-1][y, x, :3] / 255)


@pytest.mark.parametrize("labels", ["path", "dict", "polars", "pandas"])
def test_every_kind_of_proportions_with_every_kind_of_labels(study, tmp_path, labels):
    backwards = dict(reversed(SITE_OF.items()))
    (tmp_path / "labels.csv").write_text("".join(f"{iid},{site}\n" for iid, site in backwards.items()))
    given = {"path": tmp_path / "labels.csv", "dict": backwards, "polars": pl.Series([*SITE_OF.values()])}
    fit, colors = study[4], ["#110000", "#002200", "#000033", "#444444"]
    for ancestry in ({4: fit}, fit, fit.q, {4: fit.q}, fit.ancestry, [fit.q], oa.Study({4: fit})):
        figure = oa.bar_plot(ancestry, given.get(labels, pd.Series(backwards)), order=SITES, colors=colors)
        assert main_colour(figure, 0, 0.1) == colors[fit.q[0].argmax()]
    assert left_to_right(figure, SITES) == SITES


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"panels": None}, "Proportions must be"),
        ({"labels": 3}, "labels must be a path"),
        ({"order": ["North", "east"]}, "order: no population or sample is called North"),
        ({"sample_order": 3}, "sample_order must be"),
        ({"colors": ["red", "blurple"]}, "colors: 'blurple' is not a colour"),
        ({"names": ["a"]}, "names has 1 entries, but K is 2 or 3 or 4"),
        ({"size": "big"}, "size must be"),
        ({"size": "85x12mm"}, "size '85x12mm' leaves no room"),
        ({"dpi": 1e6}, "dpi must be"),
        ({"ax": "left"}, "ax must be"),
        ({"pca": 3}, "pca must be"),
    ],
)
def test_a_wrong_argument_is_named(study, options, message):
    with pytest.raises(oa.InputError, match=message):
        oa.bar_plot(**{"panels": study} | options)


def test_an_array_of_unknown_samples_is_not_joined_to_ids_by_position(study):
    with pytest.raises(oa.InputError, match="carry sample IDs"):
        oa.bar_plot(study[3].q[::-1], SITE_OF)


@pytest.mark.parametrize("k", [3, 4])
def test_names_and_colours_follow_their_columns_when_another_k_is_added(study, k):
    matrices = {2: study[2].q, 3: study[3].q[:, [2, 0, 1]], 4: study[4].q[:, ::-1]}
    names, colors = [f"column {n}" for n in range(k)], ["#aa0000", "#00aa00", "#0000aa", "#aaaa00"][:k]
    figure = oa.bar_plot(matrices, [*SITE_OF.values()], order=SITES, names=names, colors=colors)
    key = {patch.get_label(): to_hex(patch.get_facecolor()) for patch in figure.legends[0].legend_handles}
    assert [key[name] for name in names] == colors
    for site in range(4):
        assert main_colour(figure, k - 2, (site + 0.5) / 4) == colors[matrices[k][10 * site].argmax()]


@pytest.mark.parametrize("order", ["west,south,east,north", "order.txt", "row.csv", "ids.txt", "Latitude"])
def test_the_order_from_a_list_a_file_or_a_column(cli, study, order):
    study.save("sites")
    Path("order.txt").write_text("Population\r\n" + "\r\n".join(SITES[::-1]) + "\r\n\r\n")
    Path("row.csv").write_text(", ".join(SITES[::-1]))
    Path("ids.txt").write_text("".join(f"fam {iid}\n" for iid in reversed(SITE_OF)))
    Path("sites.csv").write_text(
        "id;site;latitude\n" + "".join(f"{i};{s};{9 - int(i[2:])},5\n" for i, s in SITE_OF.items())
    )
    cli(
        "plot",
        "sites",
        "--labels",
        "sites.csv",
        "--label-column",
        "site",
        "--order",
        order,
        "--sample-ids",
        "-o",
        "a.svg",
    )
    texts = list(ElementTree.parse("a.svg").getroot().itertext())
    assert [text for text in texts if text in SITES] == SITES[::-1]
    ids = [text for text in texts if text in SITE_OF]
    assert ids == [*reversed(SITE_OF)] if order in ("ids.txt", "Latitude") else sorted(ids) == sorted(SITE_OF)


def test_one_study_has_one_order(cli, study):
    study.save("sites")
    ids = left_to_right(oa.bar_plot(study, sample_ids=True), SITE_OF)
    assert left_to_right(oa.bar_plot(study[2], sample_ids=True), SITE_OF) == ids
    cli("plot", "sites.2.Q", "--sample-ids", "-o", "two.svg")
    assert [text for text in ElementTree.parse("two.svg").getroot().itertext() if text in SITE_OF] == ids
    ticks = [text.get_text() for text in oa.residual_plot(study, 2).axes[0].get_xticklabels()]
    assert ticks == list(dict.fromkeys(SITE_OF[iid] for iid in ids))


@pytest.mark.parametrize("size", ["85mm", "85x70mm"])
def test_nothing_is_clipped_or_overprinted_in_one_column(study, size):
    axes, names = (
        oa.pca(study[2]._genotypes, 3, labels=SITE_OF),
        [f"A rather long ancestry, number {n}" for n in range(4)],
    )
    long = [f"The population of valley {n // 2}" for n in range(40)]
    regions = pl.DataFrame({"population": long, "superpopulation": [f"Region number {n // 8}" for n in range(40)]})
    figures = [
        oa.bar_plot(study, regions, names=names, size=size),
        oa.bar_plot(study, pca=axes, legend=True, size=size),
        oa.bar_plot({"A long title for one row of bars": study[3]}, np.arange(40), size=size),
        oa.pca_plot(axes, size=size),
        oa.pca_plot(axes, ancestry=study, names=names, components=(2, 3), size=size),
        oa.cv_plot(study, size=size),
        oa.residual_plot(study.labelled(long), size=size),
        oa.fst_plot(study, names=names, size=size),
    ]
    for figure in figures:
        assert figure.get_figwidth() == pytest.approx(85 / 25.4)
        assert_legible(figure)


def test_plots_go_into_the_users_axes(study):
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots(2, 3).ravel()
    assert oa.bar_plot(study, legend=True, ax=axes[0]) is oa.bar_plot(study[3], ax=axes[1]) is figure
    oa.pca_plot(oa.pca(study[2]._genotypes, 2), SITE_OF, ax=axes[2])
    for draw, own in zip((oa.cv_plot, oa.residual_plot, oa.fst_plot), axes[3:], strict=True):
        draw(study, ax=own)
    assert all(own.has_data() or own.child_axes for own in axes)
    assert_legible(figure)


def test_files_have_the_size_format_and_text_that_were_asked_for(cli, study):
    study.save("sites")
    cli("plot", "sites", "--size", "2x1.5in", "--dpi", 200, "-o", "a.PNG")
    assert imread("a.PNG").shape[:2] == (300, 400)
    cli("plot", "sites", "--kind", "cv", "-o", "a.tiff")
    assert Path("a.tiff").read_bytes()[:2] in (b"II", b"MM")
    cli("plot", "sites", "--kind", "fst", "-k", 3, "--format", "svg")
    assert f"{study[3].fst[0, 1]:.3f}" in Path("sites.fst.svg").read_text()
    assert "does not apply to --kind cv" in cli("plot", "sites", "--kind", "cv", "--names", "a", status=2)
    figure = oa.bar_plot(study, size=(85, 60))
    figure.savefig("b.svg")
    figure.savefig("b.pdf")
    assert "north" in ElementTree.parse("b.svg").getroot().itertext()
    pdf = Path("b.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert_allclose(np.array(re.search(rb"MediaBox \[ 0 0 (\S+) (\S+)", pdf).groups(), float) / 72 * 25.4, (85, 60))


STRUCTURE = """Run parameters:
   3 individuals

Inferred ancestry of individuals:
        Label (%Miss) Pop:  Inferred clusters (and 90% probability intervals)
  1      s01   (12)    1 :  0.900 0.100    (0.801,1.000) (0.000,0.199)
  2      s02    (0)    1 :  0.700 0.300    (0.601,0.800) (0.200,0.399)
  3      s03    (0)    2 :  0.100 0.900    (0.000,0.200) (0.800,1.000)


Estimated Allele Frequencies in each cluster
Locus 1 :
   2   (0.500) 0.4 0.6
"""


def test_the_output_of_structure_and_clumpp(cli):
    Path("run_f").write_text(STRUCTURE)
    Path("clumpp.txt").write_text("1 1 (0) 1 : 0.9 0.1\n2 2 (0) 1 : 0.7 0.3\n3 3 (0) 2 : 0.1 0.9\n")
    Path("ids.txt").write_text("s01\ns02\ns03\n")
    Path("map.txt").write_text("s03 far\ns01 near\ns02 near\n")
    for name in ("run_f", "clumpp.txt"):
        assert_allclose(oa.read_q(name).q[:, 0], [0.9, 0.7, 0.1])
        cli("plot", name, "--fam", "ids.txt", "--labels", "map.txt", "--sample-ids", "-o", "a.svg")
        assert {"s01", "near", "far"} <= set(ElementTree.parse("a.svg").getroot().itertext())
    for text, message in [
        (Path("clumpp.txt").read_text() * 2, "several runs"),
        (STRUCTURE.replace("0.700 0.300", "0.700 | Pop 2: 0.300"), "USEPOPINFO"),
        (STRUCTURE.replace("0.700 0.300", "0.700"), "line 7"),
    ]:
        Path("bad").write_text(text)
        assert message in cli("plot", "bad", status=1)
