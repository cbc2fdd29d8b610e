"""Ranges of K, runs, cross-validation and Fst."""

import inspect
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
import twins
from openadmix import runtime
from openadmix.ancestry.choice import recommend
from openadmix.compute.steps import Fold
from support import random_calls, separate_populations, write_bed


def test_cross_validation_and_fst_are_admixtures(data):
    study = oa.fit_range(data / "hapmap3/hapmap3", range(1, 6), cv=True, all_chromosomes=True, estimator="ml")
    assert_allclose(study.table["cv_error"][:3], [0.55248, 0.48190, 0.47835], atol=0.001)
    assert study.recommended == (3, None)
    assert_allclose(np.sort(study[3].fst[np.tril_indices(3, -1)]), [0.073, 0.156, 0.163], atol=0.0005)


@pytest.mark.parametrize("ploidy", [1, 2])
def test_the_error_is_that_of_fits_that_never_saw_the_masked_calls(ploidy):
    calls = random_calls(1, 150, 1200, 3, 0.1)[0]
    result, errors = oa.fit(calls, 3, cv=3, seed=7, ploidy=ploidy), []
    for number in range(3):
        seen = oa.open_genotypes(calls).packed.masked(*Fold(number, 3, 7)).unpack(runtime.workers()).T
        blind, masked = oa.fit(seen, 3, ploidy=ploidy, estimator="ml"), (seen < 0) & (calls >= 0)
        g, mean = calls[masked], 2 * (blind.q.astype(float) @ blind.p.T)[masked]
        deviance = g * np.log(np.maximum(g, 1e-9) / mean) + (2 - g) * np.log(np.maximum(2 - g, 1e-9) / (2 - mean))
        errors.append(deviance.mean() * ploidy / 2)
    assert_allclose(result.cv.folds, errors, atol=3e-4)
    assert_allclose(oa.fit(calls, 3, cv=3, seed=7, ploidy=ploidy, refit_tol=1e-9).cv.folds, errors, atol=3e-5)
    assert result.cv.se == pytest.approx(np.std(result.cv.folds, ddof=1) / np.sqrt(3))


def test_a_refit_cut_short_flatters_too_large_a_k():
    calls = random_calls(2, 80, 1500, 2)[0]
    assert oa.fit(calls, 4, cv=True, refit_sweeps=1).cv.error < oa.fit(calls, 4, cv=True).cv.error - 0.001


@pytest.mark.parametrize("seed", range(5))
def test_fst_against_its_twin(seed):
    result = oa.fit(random_calls(seed, 40, 700 * seed + 50, 3)[0], seed + 1, max_sweeps=3, quiet=True)
    assert_allclose(result.fst, twins.fst(result.p), atol=1e-5)


@pytest.mark.parametrize(
    ("errors", "expected"),
    [({2: 3, 3: 2, 4: 1}, "largest"), ({2: 1, 3: 2}, "smallest"), ({1: 1, 2: 2}, None), ({2: 2, 3: 1, 4: 2}, None)],
)
def test_a_minimum_at_the_edge_is_said_to_be(errors, expected):
    advice = recommend({"k": k, "cv_error": float(error)} for k, error in errors.items())
    assert advice == (min(errors, key=errors.get), expected)
    assert ("tried" in str(advice)) == bool(expected)


def test_a_range_gives_each_fit_with_its_populations_in_place():
    calls, labels = separate_populations(0, [20, 50, 30, 40], 2000)
    study = oa.fit_range(calls, [2, 3, 4], estimator="ml")
    for k in (2, 3):
        assert study[k].loglik == oa.fit(calls, k).loglik
        assert_array_equal(oa.match_columns(study[k + 1].q, study[k].q), range(k))
        assert study[k + 1].loglik == pytest.approx(twins.loglik(calls, study[k + 1].q, study[k + 1].p), abs=0.5)
    assert study.recommended is None


def test_runs_fall_into_modes_and_the_best_is_kept():
    # Two of four equally distant populations must share a column, and random starts differ in which.
    calls = separate_populations(0, [30] * 4, 1500, fst=0.2)[0]
    result = oa.fit(calls, 3, runs=6, start="em", estimator="ml")
    assert sorted(run.number for run in result.runs) == [1, 2, 3, 4, 5, 6]
    assert result.loglik == max(run.loglik for run in result.runs) == result.runs[0].loglik
    assert len({run.mode for run in result.runs}) > 1
    for run in result.runs:
        assert (run.mode == 1) == (oa.rmse(run.q, result.q) < 0.02)
        assert_array_equal(oa.match_columns(run.q, result.q), range(3))
    assert {run.mode for run in oa.fit(calls, 4, runs=3).runs} == {1}


def test_one_marker_set_serves_every_k():
    calls = random_calls(0, 90, 900, 3)[0]
    study = oa.fit_range(calls, [1, 2, 3], aims=100, cv=True)
    assert all(fit.variants.equals(oa.fit(calls, 3, aims=100).variants) for fit in study.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "folds"),
        ({"cv": 1000}, "folds"),
        ({"runs": 0}, "runs"),
        ({"bootstrap": 1}, "replicates"),
        ({"q_penalty": -1}, "q_penalty"),
        ({"method": "x"}, "method"),
        ({"resume": True}, "checkpoint"),
        ({"device": "tpu"}, "device"),
        ({"supervised": ["a"] * 20}, "one K"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(oa.InputError, match=message):
        oa.fit_range(random_calls(0, 20, 100, 2)[0], [2, 3], **options)


def test_fit_shows_its_options():
    assert "runs" in inspect.signature(oa.fit).parameters


def test_the_command_writes_a_study_and_a_rerun_leaves_nothing_stale(cli, cohort):
    output = cli("fit", "--cv", cohort[0], "-k", "2-4", "--runs", 3, "--bootstrap", 5)
    assert "is recommended" in output
    scores = pl.read_csv("cohort.cv.tsv", separator="\t")
    assert scores["k"].to_list() == [2, 3, 4]
    assert scores["cv_error"][1] == pytest.approx(json.loads(Path("cohort.3.json").read_text())["cv_error"], abs=1e-6)
    assert len(list(Path("cohort.runs").iterdir())) == 6
    assert pl.read_csv("cohort.3.fst.tsv", separator="\t").shape == (3, 4)
    assert np.loadtxt("cohort.3.Q_se").shape == np.loadtxt("cohort.3.Q_bias").shape == (61, 3)

    cli("fit", cohort[0], "-k", 3)
    assert not [*Path().glob("cohort.3.Q_*"), *Path().glob("cohort.runs/*.3.Q")]
    assert pl.read_csv("cohort.cv.tsv", separator="\t")["k"].to_list() == [2, 4]
    assert len(list(Path("cohort.runs").iterdir())) == 4


def test_only_our_own_table_of_scores_is_removed(cli, cohort):
    cli("fit", cohort[0], "-k", 2, "--cv", "--runs", 2)
    cli("fit", cohort[0], "-k", 2)
    assert not [*Path().glob("*.cv.tsv"), *Path().glob("*.runs")]
    Path("cohort.cv.tsv").write_text("K\tCV\n")
    cli("fit", cohort[0], "-k", 2)
    assert Path("cohort.cv.tsv").exists()


def test_labels_that_the_filters_leave_none_of_lose_no_fit(cli, cohort):
    Path("labels.tsv").write_text("IID\tpop\nid0\ta\nid1\tb\n")
    cli("fit", cohort[0], "-k", 2, "--labels", "labels.tsv", "--remove", "labels.tsv")
    assert Path("cohort.2.residuals.tsv").read_text().startswith("IID")
    cli("report", "cohort")


def test_jobs_that_share_a_prefix_share_the_table_unless_their_data_differ(cli, cohort):
    for k in (2, 3):
        cli("fit", cohort[0], "-k", k, "--cv")
    assert pl.read_csv("cohort.cv.tsv", separator="\t")["k"].to_list() == [2, 3]
    cli("fit", write_bed("other", cohort[1][::-1]), "-k", 4, "--cv", "--out", "cohort")
    assert pl.read_csv("cohort.cv.tsv", separator="\t")["k"].to_list() == [4]
