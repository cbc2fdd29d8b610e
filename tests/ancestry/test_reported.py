"""Each number that a fit reports, against its definition, in the result and in its files."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import openadmix as oa
from openadmix.ancestry import bootstrap
from openadmix.errors import Terminated
from support import random_calls, separate_populations, write_bed

SAMPLES, SNPS, ON_X = 30, 120, 20


@pytest.fixture
def calls(cli):
    calls = random_calls(0, SAMPLES, SNPS + ON_X, 2, 0.1, fst=0.4)[0]
    write_bed("a", calls, ["1"] * SNPS + ["X"] * ON_X)
    return calls[:, :SNPS]


def read(name):
    return pl.read_csv(name, separator="\t", null_values="NA", infer_schema_length=None)


def test_aic_and_bic_count_the_free_parameters_and_the_calls_that_were_used(calls):
    fit = oa.fit("a", 3, estimator="ml")
    h = fit.q.astype(float) @ fit.p[:SNPS].T
    loglik = np.where(calls >= 0, calls * np.log(h) + (2 - calls) * np.log(1 - h), 0).sum()
    parameters = SAMPLES * 2 + SNPS * 3
    assert fit.aic == pytest.approx(2 * parameters - 2 * loglik, abs=0.05)
    assert fit.bic == pytest.approx(parameters * np.log((calls >= 0).sum()) - 2 * loglik, abs=0.05)
    assert oa.fit("a", supervised=["x", "y"] * 2 + [None] * (SAMPLES - 4)).n_parameters == SAMPLES - 4 + SNPS * 2
    assert oa.project(fit, "a").n_parameters == SAMPLES * 2


def test_the_bootstrap_gives_its_replicates_mean_less_the_estimate_and_their_sd(calls, monkeypatch, capsys):
    replicates, refit = [], bootstrap._refit
    monkeypatch.setattr(bootstrap, "_refit", lambda *given: replicates.append(refit(*given)) or replicates[-1])
    fit = oa.fit("a", 2, estimator="ml", bootstrap=6)
    qs = np.array([q for q, _ in replicates])
    assert len(np.unique(qs, axis=0)) == fit.bootstrap.replicates == 6
    assert_allclose(fit.bootstrap.bias, qs.mean(axis=0) - fit.q, atol=1e-6)
    assert_allclose(fit.bootstrap.se, qs.std(axis=0, ddof=1), atol=1e-5)
    assert (fit.bootstrap.block_snps, fit.bootstrap.unconverged) == (SNPS // 50, 0)
    assert oa.fit("a", 2, bootstrap=3, refit_sweeps=1).bootstrap.unconverged == 3
    assert "3 of 3 replicates did not converge" in capsys.readouterr().err


def test_the_files_hold_the_results_numbers(calls):
    labels = ["east", "west", "west"] * (SAMPLES // 3)
    study = oa.fit_range("a", [1, 2], cv=3, runs=2, bootstrap=2, labels=labels, seed=5)
    study.save("s")
    fit, names = study[2], ["pop1", "pop2"]
    matrices = {"Q": fit.q, "P": fit.p, "Q_se": fit.bootstrap.se, "Q_bias": fit.bootstrap.bias}
    for ending, matrix in matrices.items():
        assert_allclose(np.loadtxt(f"s.2.{ending}"), matrix, atol=6e-7)
    assert_allclose(np.loadtxt(f"s.runs/run{fit.runs[1].number}.2.Q"), fit.runs[1].q, atol=6e-7)
    assert_allclose(oa.load_model("s.2.model").p, fit.p)
    assert_allclose(read("s.2.ancestry.tsv")[names], fit.q, atol=6e-7)
    assert read("s.2.intervals.tsv").columns == ["FID", "IID", "population", *fit.intervals.columns[2:]]
    assert_allclose(read("s.2.intervals.tsv")[:, 3:], fit.intervals[:, 2:], atol=6e-7)
    assert_allclose(read("s.2.fst.tsv")[names], fit.fst, atol=6e-7)
    assert read("s.2.fst.tsv")["fst"].to_list() == names
    assert not Path("s.1.fst.tsv").exists()
    residuals = read("s.2.residuals.tsv")
    assert dict(residuals["population", "samples"].rows()) == {"east": 10, "west": 20}
    assert_allclose(residuals["1", "2"], oa.residual_correlation(fit, "a", labels).correlation, atol=6e-7)
    assert read("s.samples.tsv")["calls", "population"].rows() == [*zip((calls >= 0).sum(axis=1), labels, strict=True)]
    assert read("s.variants.tsv").row(-1, named=True) == {
        "id": "rs139",
        "chromosome": "X",
        "position": 13901,
        "counted": "G",
        "other": "A",
        "used": False,
    }
    scores = {
        "k": 2,
        "cv_error": fit.cv.error,
        "cv_se": fit.cv.se,
        "loglik": fit.loglik,
        "aic": fit.aic,
        "bic": fit.bic,
        "prediction_error": sum(fit.cv.stretch_errors),
    }
    assert read("s.cv.tsv").row(1, named=True) == pytest.approx(scores, abs=6e-7)
    assert study.table.row(1, named=True) == pytest.approx(scores)

    record = json.loads(Path("s.2.json").read_text())
    expected = scores | {
        "populations": names,
        "estimator": "corrected",
        "uncorrected": [],
        "from_likelihoods": False,
        "objective": fit.loglik,
        "converged": True,
        "sweeps": fit.sweeps,
        "seconds": round(fit.seconds, 3),
        "cv_folds": pytest.approx(fit.cv.folds),
        "unconverged_folds": 0,
        "unconverged_replicates": 0,
        "block_snps": 2,
        "families": 0,
        "samples": SAMPLES,
        "variants": SNPS + ON_X,
        "variants_used": SNPS,
        "seed": 5,
        "recommended_k": 2,
        "narrow_populations": {},
        "stretch_errors": list(fit.cv.stretch_errors),
        "dataset": fit.dataset,
        "markers": fit.markers,
    }
    assert {name: record[name] for name in expected} == expected
    assert [run["loglik"] for run in record["runs"]] == [run.loglik for run in fit.runs]
    assert "q" not in record["runs"][0]
    assert (record["options"]["runs"], record["threads"] > 0) == (2, True)
    assert fit.summary() == (
        f"K = 2, 30 samples x 120 variants: log-likelihood {fit.loglik:.2f}, converged after {fit.sweeps} sweeps, "
        f"{fit.seconds:.1f} s; corrected proportions; 2 of 2 runs in the best mode; "
        f"CV error {fit.cv.error:.5f} (SE {fit.cv.se:.5f})"
    )


def test_a_fit_that_ran_out_of_sweeps_says_so(calls):
    summary = oa.fit("a", 2, start="em", max_sweeps=1, estimator="ml").summary()
    assert ", NOT converged after 1 sweeps, " in summary
    assert summary.endswith(" s; maximum-likelihood proportions")


def test_fst_is_hudsons_over_the_variants_that_were_used(calls):
    fit = oa.fit("a", 2)
    a, b = fit.p[:SNPS].astype(float).T
    weights = (a + b) * (2 - a - b)
    assert fit.fst[0, 1] == pytest.approx(np.average((a - b) ** 2 / (a + b - 2 * a * b), weights=weights), rel=1e-4)


def test_a_model_says_what_its_populations_stand_for_and_names_no_sample(cli):
    calls, labels = separate_populations(0, [12, 8], 400, fst=0.3)
    labels[:5] = ["Ann", "P9", "P9", "P9", None]
    write_bed("a", calls), write_bed("new", calls[-1:], ids=["newcomer"])
    oa.fit("a", 2, labels=labels).save("s")
    output = cli("project", "s.2.model", "new")
    assert re.search(r"pop1 is highest in P[09] \(\d+%\), P[09] \(\d+%\)\.\npop2 is highest in P1 \(\d+%\)\.", output)
    assert re.search(r"newcomer: pop1 0% \(0% to \d%\), pop2 100% \(9\d% to 100%\)", output)
    assert "pop2 is rare in every" in oa.fit("a", 2, labels=["P0"] * 12 + [None] * 8).model.key()
    assert b"Ann" not in Path("s.2.model").read_bytes()


def test_a_plain_fit_of_markers_writes_their_files_and_no_more(calls):
    fit = oa.fit("a", 2, aims=60, estimator="ml")
    fit.save("s")
    endings = "2.P 2.Q 2.ancestry.tsv 2.fst.tsv 2.json 2.model 2.residuals.tsv aims.bed aims.bim aims.fam aims.tsv"
    assert sorted(path.name[2:] for path in Path().glob("s.*")) == [
        *endings.split(),
        "clusters.tsv",
        "samples.tsv",
        "variants.tsv",
    ]
    assert read("s.2.ancestry.tsv").columns == ["FID", "IID", "pop1", "pop2"]
    assert (read("s.2.fst.tsv").columns[0], read("s.2.residuals.tsv").columns[0]) == ("fst_of_aims", "IID")
    record = json.loads(Path("s.2.json").read_text())
    assert (record["cv_error"], record["prediction_error"], "recommended_k" in record) == (None, None, False)
    assert oa.load_study("s").recommended_k is None


def test_a_model_keeps_what_a_corrected_projection_needs(calls):
    fit = oa.fit("a", 2)
    projected = oa.project(fit.model, "a")
    assert projected.intervals.columns[:4] == ["FID", "IID", "calls", "pop1"]
    projected.save("s", labels=["east", "west"] * (SAMPLES // 2))
    assert read("s.2.intervals.tsv")["population"][:2].to_list() == ["east", "west"]
    assert not Path("s.2.P").exists()


def test_a_bootstrap_that_is_stopped_and_resumed_gives_the_same_errors(calls, monkeypatch):
    options, refit, numbers = {"bootstrap": 5, "checkpoint": "saved"}, bootstrap._refit, []

    def stopping(*given):
        numbers.append(given[-1])
        if len(numbers) == 4:
            raise Terminated
        return refit(*given)

    whole = oa.fit("a", 2, bootstrap=5).bootstrap
    monkeypatch.setattr(bootstrap, "_refit", stopping)
    with pytest.raises(Terminated):
        oa.fit("a", 2, **options)
    resumed = oa.fit("a", 2, **options, resume=True).bootstrap
    assert numbers == [0, 1, 2, 3, 3, 4]
    assert_allclose([resumed.se, resumed.bias], [whole.se, whole.bias], atol=1e-3)
    closer = oa.fit("a", 2, bootstrap=5, refit_tol=1e-9).bootstrap
    assert np.median(np.abs(whole.se - closer.se)) < 0.1 * np.median(closer.se)
