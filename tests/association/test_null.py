"""The null model and the default selection, against plain algebra and a known truth."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.stats import binom, norm

import openadmix as oa
from association.cohorts import cases, polygenic, projection, sibships, standardised, with_noise
from openadmix.association.mixed import solvers
from openadmix.association.mixed.tails import Tails
from support import random_calls, separate_populations, write_bed


@pytest.fixture(scope="module")
def families():
    return sibships(0, 150, 4, 1200)


@pytest.fixture(params=["exact", "iterative"])
def either_way(request, monkeypatch):
    if request.param == "iterative":
        monkeypatch.setattr(solvers, "EXACT_SAMPLES", 0)
    return request.param


def test_the_heritability_and_the_blup_are_those_of_reml(families, either_way):
    rng, kinship = np.random.default_rng(0), oa.kinship(families).to_numpy()
    age, kinship = rng.normal(size=600), kinship / kinship.diagonal().mean()
    y, fixed = with_noise(rng, polygenic(rng, families), 0.5) + age, np.column_stack([np.ones(600), age])

    def deviance(share):
        matrix, logdet = projection(kinship, share, fixed)
        return logdet + 598 * np.log(y @ matrix @ y)

    best = minimize_scalar(deviance, bounds=(0.1, 0.9), options={"xatol": 1e-3})
    error = 0.01 / np.sqrt((deviance(best.x + 0.01) + deviance(best.x - 0.01)) / 2 - best.fun)
    model = oa.MixedLasso().fit(oa.open_genotypes(families), y, covariates=age)
    assert not model.coef_.any()
    # Fifteen probes add a quarter of a standard error.
    assert model.heritability_ == pytest.approx(best.x, abs=0.002 if either_way == "exact" else error * 0.6)
    assert model.heritability_se_ == pytest.approx(error, rel=0.15)
    blup = model.heritability_ * kinship @ projection(kinship, model.heritability_, fixed)[0] @ y
    assert_allclose(model.random_effects_, blup, atol=0.01)


@pytest.mark.parametrize("criterion", ["refit", "hdbic", "cv"])
@pytest.mark.parametrize("is_binary", [False, True])
def test_iterations_select_what_the_exact_solution_does(families, monkeypatch, criterion, is_binary):
    rng, calls = np.random.default_rng(1), families.copy()
    y = with_noise(rng, polygenic(rng, calls), 0.4) + standardised(calls)[:, :3] @ [0.7, -0.7, 0.7]
    calls[rng.random(calls.shape) < 0.05] = -1
    fit = oa.MixedLasso(criterion=criterion, folds=2, n_lambdas=12, lambda_min_ratio=0.25, quiet=True).fit
    genotypes, y = oa.open_genotypes(calls), cases(y, 0.4) if is_binary else y
    exact = vars(fit(genotypes, y)).copy()
    monkeypatch.setattr(solvers, "EXACT_SAMPLES", 0)
    iterative = fit(genotypes, y)
    assert iterative.coef_[:3].all()
    assert_allclose(iterative.coef_, exact["coef_"], atol=0.05)
    assert np.corrcoef(iterative.random_effects_, exact["random_effects_"])[0, 1] > 0.995


def test_many_moderate_loci_are_found_and_not_shrunk():
    rng, calls = np.random.default_rng(0), random_calls(0, 700, 3000, 3)[0]
    y = with_noise(rng, standardised(calls)[:, :20].sum(axis=1) / np.sqrt(20), 0.45)
    model = oa.MixedLasso().fit(calls, y)
    found = np.flatnonzero(model.coef_)
    assert (found < 20).sum() >= 16
    assert (found >= 20).sum() <= 2
    assert np.mean((model.coef_ * calls.std(axis=0))[found[found < 20]]) == pytest.approx(0.15, rel=0.15)
    assert f"Selected {len(found)} of 3,000" in model.summary_
    assert "false discovery rate of 2.5%" in model.summary_


def test_a_small_panel_does_not_lose_its_signal_to_its_own_kinship(either_way):
    rng, calls = np.random.default_rng(0), random_calls(0, 800, 20, 1)[0]
    y = with_noise(rng, standardised(calls)[:, :5].sum(axis=1) / np.sqrt(5), 0.5)
    assert_array_equal(np.flatnonzero(oa.MixedLasso().fit(calls, y).coef_), range(5))


def with_rare_alleles(seed, size):
    """The first 1,000 SNPs are common, and the others have a few carriers."""
    rare = np.random.default_rng([seed, 4]).random((size, 1500)) < 3 / size
    return np.hstack([random_calls(seed, size, 1000, 2, fst=0.02)[0], rare.astype(np.int8)])


@pytest.mark.parametrize("kind", ["log-normal", "mostly zero", "few cases"])
def test_no_rare_allele_is_selected_for_being_carried_by_an_outlier(kind):
    calls = with_rare_alleles(0, 400)
    for seed in range(4):
        y = np.exp(1.5 * np.random.default_rng(seed).normal(size=400))
        y = {"log-normal": y, "mostly zero": y * cases(y, 0.04), "few cases": cases(y, 0.03)}[kind]
        assert not oa.MixedLasso().fit(calls, y).coef_.any()


def test_a_skewed_trait_keeps_its_own_scale():
    rng, calls = np.random.default_rng(0), random_calls(0, 500, 500, 3)[0]
    model = oa.MixedLasso().fit(calls, 100 * (calls[:, 0] + rng.exponential(size=500)))
    assert np.count_nonzero(model.coef_) <= 2
    assert model.coef_[0] == pytest.approx(100, abs=20)
    assert "normal scores" in model.summary_


def test_rare_snps_do_not_change_the_heritability(either_way):
    calls, rng = with_rare_alleles(1, 800), np.random.default_rng(1)
    y = with_noise(rng, polygenic(rng, calls[:, :1000]), 0.5)
    whole, filtered = (oa.MixedLasso(n_lambdas=1).fit(part, y) for part in (calls, calls[:, :1000]))
    assert whole.heritability_ == pytest.approx(filtered.heritability_, abs=whole.heritability_se_)
    assert np.corrcoef(whole.random_effects_, filtered.random_effects_)[0, 1] > 0.98


def test_with_missing_calls_the_random_effect_is_that_of_the_shared_calls(either_way):
    rng, calls = np.random.default_rng(2), sibships(2, 100, 6, 4000)
    y = with_noise(rng, polygenic(rng, calls), 0.5)
    gapped = oa.open_genotypes(np.where(rng.random(calls.shape) < rng.uniform(0, 0.4, (600, 1)), -1, calls))
    own, given = (
        oa.MixedLasso(n_lambdas=1, quiet=True).fit(gapped, y, matrix) for matrix in (None, oa.kinship(gapped))
    )
    assert own.heritability_ == pytest.approx(given.heritability_, abs=0.02)
    assert np.corrcoef(own.random_effects_, given.random_effects_)[0, 1] > 0.999


def test_a_binary_trait_and_a_hazard_have_random_effects_that_predict(families):
    rng, is_new = np.random.default_rng(3), np.arange(600) % 4 == 0
    genetic = polygenic(rng, families)
    y, onset = cases(with_noise(rng, genetic, 0.6), 0.3), rng.exponential(size=600) / np.exp(genetic)
    binary = oa.MixedLasso().fit(families[~is_new], y[~is_new])
    hazard = oa.CaseBaseLasso().fit(families[~is_new], np.minimum(onset, 1)[~is_new], onset[~is_new] < 1)
    for model, truth in ((binary, 0.6), (hazard, 0.38)):
        assert not model.coef_.any()
        assert model.heritability_ == pytest.approx(truth, abs=2.5 * model.heritability_se_)
        assert np.corrcoef(model.predict(families[is_new]), genetic[is_new])[0, 1] > 0.4
    assert binary.predict(families[is_new]).mean() == pytest.approx(0.3, abs=0.03)


def test_no_kinship_gives_a_meaningless_eta():
    (calls, q, _), rng = random_calls(0, 400, 1500, 3), np.random.default_rng(0)
    y = with_noise(rng, q[:, 0] / q[:, 0].std(), 0.2)
    model = oa.MixedLasso(quiet=True).fit(calls, y, oa.kinship(calls, rank=2, quiet=True))
    assert model.heritability_ == pytest.approx(0.2, abs=0.08)
    with pytest.raises(oa.InputError, match="cannot be told from the noise"):
        oa.MixedLasso().fit(calls, y, np.eye(400))


@pytest.mark.parametrize("cases_seen", [3, 5, 9])
def test_the_saddlepoint_gives_the_binomial_tail(cases_seen):
    tails = Tails(np.zeros(1), np.array([[-0.02, 0.98]]), np.array([[0.98, 0.02]]))
    deviate = (cases_seen - 0.6) / np.sqrt(30 * 0.02 * 0.98)
    found = np.exp(tails.log_p(np.array([deviate]), np.array([[[1e6, 30]]]), np.array([[0.0, 1]])))[0]
    assert binom.sf(cases_seen, 30, 0.02) < found < binom.sf(cases_seen - 1, 30, 0.02)
    assert found > 3 * 2 * norm.sf(deviate)


@pytest.mark.parametrize("decimals", [2, 3])
def test_rounded_proportions_are_known_to_add_up_to_1(decimals):
    (calls, q, _), y = random_calls(0, 100, 50, 3), np.random.default_rng(0).normal(size=100)
    year = np.arange(100) % 40 + 1950.0
    exact, rounded = (
        oa.MixedLasso(eta=0).fit(calls, y, covariates=np.column_stack([own, year, year**2])).covariate_coef_
        for own in (q, q.round(decimals))
    )
    assert_allclose(rounded, exact, atol=0.05)
    assert_array_equal(rounded != 0, [1, 1, 0, 1, 1])


def test_values_that_carry_ids_are_joined_on_them(tmp_path):
    calls, rng = random_calls(0, 120, 200, 2)[0], np.random.default_rng(0)
    genotypes, age, order = (
        oa.open_genotypes(write_bed(tmp_path / "a", calls)),
        rng.normal(size=120),
        rng.permutation(120),
    )
    y, ids = 2 * calls[:, 0] + age + rng.normal(size=120), genotypes.samples["IID"]
    frame, by_id = pl.DataFrame({"IID": ids, "age": age})[order], dict(zip(ids[order], y[order], strict=True))
    plain, named = oa.MixedLasso().fit(genotypes, y, covariates=age), oa.MixedLasso(quiet=True)
    assert_allclose(named.fit(genotypes, by_id, covariates=frame).coef_, plain.coef_)
    assert_allclose(named.predict(genotypes, covariates=frame), plain.predict(genotypes, covariates=age))
    with pytest.raises(oa.InputError, match="id"):
        named.fit(genotypes, y, covariates=frame[1:])
    with pytest.raises(oa.InputError, match="an array names no samples"):
        named.fit(calls, by_id)


def test_a_model_of_format_1_scores_as_it_did(tmp_path):
    """Version 0.1.0 wrote the model, and gave these scores."""
    stored = np.load(Path(__file__).with_name("format1.npz"))
    scores = oa.score(Path(__file__).with_name("format1.model"), write_bed(tmp_path / "a", stored["calls"]))
    assert_allclose(scores.select("score", "selected", "background"), stored["scores"], atol=1e-5)


@pytest.mark.parametrize("snps", [8, 30, 100])
@pytest.mark.parametrize("share", [0.03, 0.1, 0.6])
def test_reml_holds_for_a_kinship_of_few_snps(snps, share, either_way):
    # The likelihood then rises very steeply from a variance of 0, and falls slowly beyond its top.
    calls, rng = np.tile(random_calls(snps, 600, snps, 2)[0], 3), np.random.default_rng(snps)
    y, kinship = with_noise(rng, polygenic(rng, calls), share), oa.kinship(calls).to_numpy()
    values, vectors = np.linalg.eigh(kinship / kinship.diagonal().mean())
    squares, shares = np.square((y - y.mean()) @ vectors), np.linspace(0, 0.95, 951)[:, None]
    variances = shares * values + 1 - shares
    deviances = (
        np.log(variances).sum(axis=1) - np.log1p(-shares[:, 0]) + 599 * np.log((squares / variances).sum(axis=1))
    )
    found = oa.scan(calls, y, kinship=kinship)["trait"].heritability
    assert found.estimate == pytest.approx(shares[deviances.argmin(), 0], abs=found.se / 2)


@pytest.mark.parametrize("is_binary", [False, True])
def test_clones_that_share_one_value_count_once(is_binary, either_way):
    rng = np.random.default_rng(0)
    calls, y = random_calls(0, 50, 1500, 2)[0].repeat(4, axis=0), rng.normal(size=50).repeat(4)
    found = oa.scan(calls, y := 1.0 * (y > 0) if is_binary else y)["trait"]
    assert 0.7 < found.inflation < 1.35
    assert found.table["p_value"].min() > 1e-5
    assert not oa.MixedLasso().fit(oa.open_genotypes(calls), y).coef_.any()


@pytest.mark.parametrize("share", [0.5, 0.9, 0.98])
def test_the_liability_of_twins_has_its_heritability_however_high(share):
    rng, calls = np.random.default_rng(0), random_calls(0, 300, 1500, 1)[0].repeat(2, axis=0)
    found = oa.scan(calls, cases(with_noise(rng, polygenic(rng, calls), share), 0.5))["trait"]
    assert found.heritability.estimate == pytest.approx(share, abs=0.08 + 0.2 * (1 - share))
    assert found.inflation < 1.3


def test_cases_that_are_one_population_make_no_snp_significant():
    calls, labels = separate_populations(0, [60, 60, 60], 2000, fst=0.1)
    found = oa.scan(calls, 1.0 * np.equal(labels, "P0"))["trait"]
    assert found.table["p_value"].min() > 1e-6
    assert found.heritability.estimate > 0.9
