"""Studies save and load themselves, the same from Python as from the command."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import openadmix as oa


def contents(folder):
    files = {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
    times = {"seconds": 0, "finished": 0}
    return {name: json.loads(data) | times if name.endswith(".json") else data for name, data in files.items()}


@pytest.fixture
def labels(cli):
    Path("labels.tsv").write_text("IID\tpop\n" + "".join(f"id{i}\t{'abc'[i % 3]}\n" for i in range(61)))
    return "labels.tsv"


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--cv --runs 2 --bootstrap 3", {"cv": True, "runs": 2, "bootstrap": 3}),
        ("--aims 100 --estimator ml", {"aims": 100, "estimator": "ml"}),
    ],
)
def test_python_and_the_command_write_the_same_files_and_report(cli, cohort, labels, words, options):
    cli("fit", cohort[0], "-k", "2-3", "--maf", 0.05, "--labels", labels, *words.split(), "-o", "shell/study")
    study = oa.fit_range(oa.filter_genotypes(cohort[0], maf=0.05), [2, 3], **options)
    study.save("python/study", labels=labels)
    assert contents("python") == contents("shell")

    cli("report", "shell/study", "-o", "shell/page")
    oa.write_report(study.labelled(labels), "python/page.html")
    oa.write_report(oa.load_study("python/study"), "loaded/page.html")
    page = Path("shell/page.html").read_text()
    assert Path("python/page.html").read_text() == Path("loaded/page.html").read_text() == page
    for phrase in ("on PC1 and PC2", "Mean ancestry at K", "--maf dropped", "Genome Research 19"):
        assert phrase in page


def test_a_loaded_study_is_the_study(cli, cohort, labels):
    study = oa.fit_range(cohort[0], [2, 3], labels=labels, cv=3, runs=2, bootstrap=3)
    study.save("first")
    loaded = oa.load_study("first")
    assert (list(loaded), loaded.recommended_k) == ([2, 3], study.recommended_k)
    assert_frame_equal(loaded.table, study.table)
    for k, fit in loaded.items():
        assert_array_equal(fit.p, study[k].p)
        assert_frame_equal(fit.intervals, study[k].intervals, abs_tol=1e-6)
        assert_frame_equal(fit.samples.hstack(fit.labels), study[k].samples.hstack(study[k].labels))
        assert_allclose(fit.bootstrap.se, study[k].bootstrap.se, atol=1e-6)
        assert_allclose(fit.runs[1].q, study[k].runs[1].q, atol=1e-6)
        assert (fit.cv, fit.n_parameters, fit.options) == (study[k].cv, study[k].n_parameters, study[k].options)
    assert_array_equal(oa.project(loaded[3], cohort[0]).q, oa.project(study[3], cohort[0]).q)
    loaded.save("again/first")
    pickle.loads(pickle.dumps(study)).save("pickled/first")
    assert contents("again") == contents("pickled") == {n: d for n, d in contents(".").items() if n.startswith("first")}


def test_a_projection_saves_and_loads(cli, cohort):
    cli("fit", cohort[0], "-k", 2)
    cli("project", "cohort.2.model", cohort[0], "-o", "shell/new")
    oa.project("cohort.2.model", cohort[0]).save("python/new")
    assert contents("python") == contents("shell")
    loaded = oa.load_study("shell/new")[2]
    assert_allclose(loaded.q, np.loadtxt("shell/new.2.Q"))
    with pytest.raises(oa.InputError, match="no allele frequencies"):
        _ = loaded.model
    assert "cohort.2.model" in oa.write_report("shell/new").read_text()


def test_files_that_were_changed_are_named(cli, cohort):
    oa.fit(cohort[0], 2).save("a")
    Path("a.2.Q").write_text("0.5 0.5\n")
    with pytest.raises(oa.InputError, match="a.2.Q is not for the samples"):
        oa.load_study("a")


def test_results_show_in_a_notebook_with_names_as_text(cohort):
    genotypes = oa.open_genotypes(cohort[0])
    fit = oa.fit(genotypes, supervised=["<b>", "x"] * 10 + [None] * 41)
    for result in (fit, oa.Study({2: fit}), oa.pca(genotypes, 2)):
        assert "<table" in result._repr_html_()
        assert "<b>" not in result._repr_html_()
    assert oa.bar_plot(fit)._repr_png_().startswith(b"\x89PNG")
