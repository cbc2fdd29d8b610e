"""Against the outputs of the R packages ggmix, ncvreg and casebase, and on real mice."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix.association.mixed import covariance
from openadmix.compute import blas


@pytest.fixture(scope="module")
def matrix(data):
    return lambda name: np.loadtxt(data / f"reference/{name}.tsv")


@pytest.fixture(scope="module")
def table(data):
    return lambda name: pl.read_csv(data / f"reference/{name}.tsv", separator="\t", infer_schema_length=None)


@pytest.mark.parametrize("form", ["spectral", "float32", "banded", "packed", "ag"])
def test_the_path_is_ggmixs(matrix, table, monkeypatch, form):
    if form in ("float32", "banded"):
        monkeypatch.setattr(blas, "DOUBLE_SAMPLES", 0)
        monkeypatch.setattr(covariance, "SPECTRAL_SAMPLES", 0 if form == "banded" else 2000)
    path, opened = table("ggmix/path"), oa.open_genotypes if form == "packed" else np.asarray
    model = oa.MixedLasso(lambdas=path["lambda"] * 501 / 500, standardize=False, solver="ag" if form == "ag" else "cd")
    model.fit(opened(matrix("ggmix/X")), matrix("ggmix/y"), matrix("ggmix/kinship"))
    assert_allclose(model.coef_path_.toarray(), matrix("ggmix/beta"), atol=1e-4)
    for column in ("intercept", "eta", "sigma2", "df"):
        assert_allclose(model.path_[column], path[column], atol=1e-4)
    for column in ("loglik", "hdbic", "bic"):
        assert_allclose(model.path_[column], path[column], rtol=1e-5)
    assert model.path_["chosen"].arg_true().to_list() == [27]
    assert_allclose(model.random_effects_, matrix("ggmix/ranef_blup"), atol=1e-4)
    new, expected = opened(matrix("ggmix/X_new")), table("ggmix/predict_new")
    assert_allclose(model.predict(new, random_effect=False), expected["link"], atol=1e-4)
    assert_allclose(model.predict(new, matrix("ggmix/kinship_new_by_train")), expected["individual"], atol=1e-4)


def test_a_centred_kinship_keeps_eta_off_its_bounds(matrix):
    model = oa.MixedLasso(standardize=False, criterion="hdbic")
    model.fit(matrix("ggmix/X"), matrix("ggmix/y"), matrix("ggmix/kinship_centred"))
    assert model.path_["eta"].is_between(0.1, 0.95).all()
    assert model.eta_ == pytest.approx(0.4131, abs=0.001)
    assert_array_equal(np.flatnonzero(model.coef_), [39, 233, 289, 444])


def test_the_kinship_is_the_talks(matrix):
    assert_allclose(
        oa.kinship(matrix("ggmix/kinship_genotypes"), formula="ggmix").to_numpy(),
        matrix("ggmix/kinship_centred"),
        atol=1e-5,
    )


@pytest.mark.parametrize("solver", ["cd", "ag"])
@pytest.mark.parametrize("penalty", ["scad", "mcp"])
def test_concave_penalties_are_ncvregs(matrix, table, penalty, solver):
    path = table(f"ncvreg/gaussian_{penalty}_path")
    model = oa.MixedLasso(penalty=penalty, solver=solver, eta=0, lambdas=path["lambda"], max_features=500)
    model.fit(matrix("ggmix/X"), matrix("ncvreg/y_gaussian"))
    assert_allclose(model.coef_path_.toarray(), matrix(f"ncvreg/gaussian_{penalty}_beta"), atol=1e-4)
    assert_allclose(model.path_["intercept"], path["intercept"], atol=5e-4)


def test_cd8_in_mice_is_on_chromosome_17(cli, data):
    mice = data / "mouse_hs1940/mouse_hs1940"
    assert "Dropped 530 samples with a missing phenotype" in cli("select", mice, "--pheno", f"{mice}.fam")
    assert 17 in pl.read_csv("mouse_hs1940.selected.tsv", separator="\t")["CHR"]
    # GEMMA's REML estimate is 0.609.
    record = json.loads(Path("mouse_hs1940.select.json").read_text())
    assert (record["heritability"], record["heritability_se"]) == pytest.approx((0.609, 0.033), abs=0.015)


@pytest.mark.parametrize("hazard", ["exponential", "gompertz", "weibull"])
def test_hazards_are_casebases(table, hazard):
    rows = table("casebase/person_moments")
    model = oa.CaseBase(hazard).fit_moments(rows["x1", "x2"], rows["time"], rows["event"], rows["offset"])
    expected = table("casebase/coefficients").filter(model=hazard)
    found = expected.select("term").join(model.summary(), on="term", maintain_order="left")
    assert_allclose(found["estimate"], expected["estimate"], atol=1e-6)
    assert_allclose(found["se"], expected["se"], atol=1e-4)
    assert model.deviance_ == pytest.approx(expected["deviance"][0])
    for row in table("casebase/absolute_risk").filter(model=hazard).rows(named=True):
        assert model.risk([row["x1"], row["x2"]], row["time"]).item() == pytest.approx(row["risk_nsamp2000"], abs=1e-4)


def test_competing_risks_are_casebases(table):
    rows, expected = table("casebase/competing_person_moments"), table("casebase/competing_coefficients")
    model = oa.CaseBase().fit_moments(rows["x1", "x2"], rows["time"], rows["cause"], rows["offset"])
    assert model.terms_ == expected["term"].to_list()
    assert_allclose(model.coef_.T, expected["cause1", "cause2"], atol=1e-6)
    for row in table("casebase/competing_absolute_risk").rows(named=True):
        assert model.risk([row["x1"], row["x2"]], row["time"]).item() == pytest.approx(row["risk_cause1"], abs=1e-4)


def test_our_sampling_approaches_the_full_likelihood(table):
    cohort = table("casebase/cohort")
    fits = [
        oa.CaseBase(random_state=seed).fit(cohort["x1", "x2"], cohort["time"], cohort["event"]) for seed in range(20)
    ]
    errors = (
        np.mean([fit.coef_ for fit in fits], axis=0) - table("casebase/weibull_full_likelihood")["estimate"].to_numpy()
    )
    assert (np.abs(errors) < fits[0].se_ / 4).all()


def test_a_low_rank_keeps_only_the_closest_pairs_of_a_web_of_relatives(data, capsys):
    mice = oa.open_genotypes(data / "mouse_hs1940/mouse_hs1940").subset(variants=slice(None, None, 4))
    y = mice.samples["phenotype"].cast(float, strict=False).to_numpy()
    mice, y = mice.subset(np.isfinite(y)), y[np.isfinite(y)]
    assert oa.MixedLasso(n_lambdas=1, rank=10).fit(mice, y).heritability_ > 0.2
    assert "only the closest" in capsys.readouterr().err
