import base64
import re
from html.parser import HTMLParser
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix.plot.ordering import arrange, linkage_order
from openadmix.plot.style import colours
from support import random_calls, write_bed


def pixels(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255


def shares(figure, row, k):
    """How much of a row of bars each colour fills."""
    left, bottom, right, top = np.round(figure.axes[row].bbox.extents).astype(int)
    inside = pixels(figure)[bottom + 2 : top - 2, left + 2 : right - 2].reshape(-1, 1, 3)
    palette = np.array([[int(colour[i : i + 2], 16) / 255 for i in (1, 3, 5)] for colour in colours(k)])
    return np.bincount(np.abs(inside - palette).sum(axis=2).argmin(axis=1), minlength=k) / len(inside)


@pytest.mark.parametrize("n_samples", [40, 30_000])
def test_colours_cover_their_share_and_stay_put(n_samples):
    q = np.random.default_rng(0).dirichlet([0.1, 0.3, 0.6], n_samples)
    figure = oa.bar_plot({"a": q, "b": q[:, [2, 0, 1]]})
    for row in (0, 1):
        assert_allclose(shares(figure, row, 3), q.mean(axis=0), atol=0.03)


@pytest.mark.parametrize("count", [50, 5000])
def test_linkage_keeps_clusters_together(count):
    rng = np.random.default_rng(0)
    clusters = rng.integers(4, size=count)
    order = linkage_order(np.eye(4)[clusters] + 0.03 * rng.normal(size=(count, 4)))
    assert_array_equal(np.sort(order), range(count))
    assert np.count_nonzero(np.diff(clusters[order])) == 3


def test_populations_lie_within_superpopulations_and_like_beside_like():
    means = {"a": 0.0, "d": 0.35, "b": 0.05, "e": 0.9, "c": 0.3, None: 1.0}
    labels = pl.DataFrame({"fine": list(means) * 3, "coarse": ["X", "X", "X", "Y", "X", None] * 3})
    level = np.array([means[name] for name in labels["fine"]], np.float32)
    order, populations, superpopulations = arrange(np.column_stack([level, 1 - level]), labels)
    assert "abcd" in (text := "".join(group.name for group in populations)) or "dcba" in text
    assert sorted((group.name, group.stop - group.start) for group in superpopulations) == [("X", 12), ("Y", 3)]
    for name, start, stop in populations:
        assert set(labels["fine"][order[start:stop]].fill_null("unlabelled")) == {name}


def test_many_small_populations_get_labels_that_neither_overlap_nor_fall_off():
    sizes = [2000, *[2] * 80]
    labels = np.repeat([f"Population number {i}" for i in range(len(sizes))], sizes)
    figure = oa.bar_plot({"K = 2": np.random.default_rng(0).dirichlet([1, 1], len(labels))}, labels)
    pixels(figure)
    boxes = [text.get_window_extent() for text in figure.axes[0].texts if text.get_text().startswith("Pop")]
    assert len(boxes) == 81
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def test_the_command_draws_anyones_files_in_each_format(cli, data):
    files = sorted((data / "hapmap3/admixture").glob("*.Q"))
    labels = "--labels", data / "hapmap3/labels.tsv", "--fam", data / "hapmap3/hapmap3.fam"
    cli("plot", *files, *labels, "--format", "pdf", "--format", "svg")
    cli("plot", *files, "--out", "bars.png")
    assert Path("hapmap3.pdf").read_bytes().startswith(b"%PDF")
    assert Path("bars.png").read_bytes().startswith(b"\x89PNG")
    assert {"K = 1", "K = 5", "YRI"} <= set(ElementTree.parse("hapmap3.svg").getroot().itertext())


class Report(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.images = set(), "", []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert "href" not in attributes
        if "src" in attributes:
            svg = base64.b64decode(attributes["src"].removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.text += " ".join(ElementTree.fromstring(svg).itertext())
            self.images.append(attributes["alt"])

    def handle_data(self, data):
        self.text += f"{data} "


def test_the_report_has_every_part_and_keeps_labels_as_text(cli, cohort):
    names = ["x<script>alert(1)</script>", "a $b$ & c", "Māori 日本"]
    Path("labels.tsv").write_text("IID\tpop\n" + "".join(f"id{i}\t{names[i % 3]}\n" for i in range(61)))
    cli("fit", cohort[0], "-k", "2-4", "--runs", 2, "--cv", "--aims", 200, "--maf", 0.01, "--labels", "labels.tsv")
    cli("fit", cohort[0], "--supervised", "labels.tsv", "--out", "known")
    cli("report", "cohort")
    cli("report", "known")
    report, known = Report("cohort.html"), Report("known.html")
    assert "script" not in report.tags | known.tags
    assert all(name in report.text and name in known.text for name in names)
    assert len(report.images) == 13
    for phrase in (f"openadmix {oa.__version__}", "--maf 0.01", "5-fold", "best of 2 runs", "inflate Fst"):
        assert phrase in report.text
    assert "is recommended" in report.text


@pytest.mark.parametrize("labels", [[], ["--labels", "fid"]])
def test_sample_ids_appear_only_on_request(cli, labels):
    calls = random_calls(0, 30, 400, 2)[0]
    calls[3, 10:] = -1
    write_bed("a", calls)
    Path("a.fam").write_text("".join(f"secret{i} secret{i} 0 0 0 -9\n" for i in range(30)))
    cli("fit", "a", "-k", 2, *labels)
    cli("report", "a")
    assert "secret" not in (text := Report("a.html").text)
    assert "few calls" in text
    cli("report", "a", "--sample-ids")
    assert len(set(re.findall(r"secret\d+", Report("a.html").text))) == 30


def test_the_report_never_mixes_filters(cli, cohort):
    cli("fit", cohort[0], "-k", 2)
    cli("fit", cohort[0], "-k", 3, "--maf", 0.2)
    assert "Left out K = 2" in cli("report", "cohort")
    assert "K = 2" not in " ".join(Report("cohort.html").images)
    assert "There is no fit under other" in cli("report", "other", status=1)
