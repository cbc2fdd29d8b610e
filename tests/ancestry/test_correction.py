"""The corrected estimator against a known truth. benches/accuracy.py does the same over many designs and seeds."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, stats

import openadmix as oa
import twins
from openadmix.ancestry.choice import recommend
from openadmix.ancestry.correction import corners
from openadmix.ancestry.correction.blur import Blurred
from openadmix.ancestry.correction.coordinates import Coordinates
from support import child, random_calls, separate_populations, write_bed

HERE = Path(__file__).parent


def mixed(seed, unmixed, admixed, snps, fst, k=3):
    rng, p = np.random.default_rng([seed, 2]), random_calls(seed, 1, snps, k, fst=fst)[2]
    q = np.vstack([np.repeat(np.eye(k), unmixed, axis=0), rng.dirichlet(np.ones(k), admixed)])
    return rng.binomial(2, (q @ p.T).clip(0, 1)).astype(np.int8), q


def coverage(fit, truth):
    values = fit.intervals[:, 3:].to_numpy().reshape(len(truth), -1, 4)[:, oa.match_columns(fit.q, truth)]
    return ((values[..., 2] <= truth) & (truth <= values[..., 3]))[(truth > 0.05) & (truth < 0.95)].mean()


def test_it_beats_maximum_likelihood_and_leaves_the_unmixed_unmixed():
    calls, q = mixed(0, 60, 60, 6000, 0.02)
    fit, ml = oa.fit(calls, 3), oa.fit(calls, 3, estimator="ml")
    assert (fit.estimator, ml.estimator, ml.intervals) == ("corrected", "ml", None)
    assert oa.rmse(fit.q, q) < 0.6 * oa.rmse(ml.q, q)
    assert np.median(fit.q[:180].max(axis=1)) > 0.999
    assert (fit.loglik, fit.aic, fit.bic) == (ml.loglik, ml.aic, ml.bic)
    assert_array_equal(fit.runs[0].q, ml.q)


def test_it_does_no_harm_where_no_one_is_unmixed():
    calls, q, _ = random_calls(3, 200, 5000, 3, fst=0.08, alpha=1)
    fit = oa.fit(calls, 3)
    assert oa.rmse(fit.q, q) < oa.rmse(fit.runs[0].q, q)


def test_p_is_the_likeliest_for_q():
    calls = mixed(0, 15, 20, 1500, 0.1)[0]
    fit = oa.fit(calls, 3)
    best = oa.fit(calls, 3, fixed_q=fit.q, estimator="ml")
    assert twins.loglik(calls, fit.q, fit.p) > best.loglik - 1e-3 * fit.p.size


@pytest.mark.parametrize("repeats", [1, 5])
def test_intervals_cover_the_truth_under_linkage_too(repeats):
    calls, q = mixed(1, 30, 150, 4000, 0.1)
    assert 0.9 < coverage(oa.fit(np.repeat(calls, repeats, axis=1), 3), q) < 0.99


def test_a_population_without_calls_at_most_snps_takes_no_share_of_hybrids():
    calls, rng = mixed(2, 22, 0, 5000, 0.3)[0], np.random.default_rng(0)
    hybrids = [child(rng, *parents) for parents in zip(calls[12:22], calls[34:44], strict=True)]
    calls = np.vstack([calls[:12], calls[22:34], calls[44:56], hybrids])
    calls[24:36, np.arange(5000) % 10 < 7] = -1
    fit = oa.fit(calls, 3)
    assert fit.q[36:, fit.q[24].argmax()].max() < 0.03


@pytest.mark.full_search
def test_radseqs_hybrids_have_none_of_the_third_species(data):
    fit = oa.fit(data / "radseq/radseq", 3)
    species = dict(line.split() for line in (data / "radseq/popmap.txt").read_text().splitlines())
    names = np.array([species[name] for name in fit.samples["IID"]])
    assert fit.q[names == "ClatX", fit.q[names == "Cdis"].mean(axis=0).argmax()].max() < 0.02


def test_a_projection_onto_few_references_is_not_drawn_to_the_middle(tmp_path):
    calls, q = mixed(3, 5, 40, 12_000, 0.07, k=2)
    model = oa.fit(calls[:10], supervised=["a"] * 5 + ["b"] * 5)
    model.model.save(tmp_path / "model")
    fit, ml = (oa.project(tmp_path / "model", calls[10:], estimator=name) for name in ("corrected", "ml"))
    assert oa.rmse(fit.q, q[10:]) < 0.03 < 0.1 < oa.rmse(ml.q, q[10:])
    assert coverage(fit, q[10:]) > 0.85
    assert_allclose(oa.project(model, calls[10:13]).q, fit.q[:3], atol=2e-3)


def test_a_population_of_one_is_left_as_it_was_and_named(capsys):
    calls = separate_populations(1, [20, 20, 1], 3000, fst=0.2)[0]
    fit = oa.fit(calls, 3)
    alone = fit.q[-1].argmax()
    assert fit.uncorrected == (fit.populations[alone],)
    assert_allclose(fit.q[:, alone], fit.runs[0].q[:, alone], atol=1e-4)
    assert "those of maximum likelihood" in capsys.readouterr().err


def test_a_model_of_format_1_projects_as_it_did(capsys):
    fit = oa.project(HERE / "format1.model", random_calls(5, 60, 300, 3)[0][40:])
    assert_allclose(fit.q, np.loadtxt(HERE / "format1.projected.Q"), atol=1e-4)
    assert (fit.estimator, fit.intervals) == ("ml", None)
    assert "not corrected" in capsys.readouterr().err


def test_samples_are_flagged_or_refused_by_their_precision():
    calls = random_calls(0, 90, 2000, 3)[0]
    model = oa.fit(calls, 3)
    assert not model.samples["few_calls"].any()
    assert oa.project(model, np.where(np.arange(2000) < 10, calls, -1)).samples["few_calls"].all()
    with pytest.raises(oa.InputError, match="almost nothing"):
        oa.project(model, np.where(np.arange(2000) < 2, calls, -1))


@pytest.mark.parametrize(("sizes", "expected"), [([12, 12, 12], 3), ([40], 1)])
def test_the_recommended_k_suits_a_small_sample(sizes, expected):
    study = oa.fit_range(separate_populations(0, sizes, 5000, fst=0.04)[0], range(1, expected + 2), cv=3)
    assert study.recommended_k == expected
    assert study.table.sort("cv_error")["k"][0] == 1
    assert ("ADMIXTURE's CV error is lowest at K = 1" in str(study.recommended)) == (expected > 1)


def test_a_family_does_not_raise_k():
    calls, rng = separate_populations(0, [30, 30], 3000, fst=0.05)[0], np.random.default_rng(0)
    study = oa.fit_range(np.vstack([calls, [child(rng, *calls[:2]) for _ in range(5)]]), [2, 3], cv=2)
    assert study[3].scores["prediction_error"] < study[2].scores["prediction_error"]
    assert study.recommended_k == 2
    assert "family" in str(study.recommended)


def test_a_gain_within_its_noise_does_not_raise_k():
    noise = np.random.default_rng(0).normal(size=100)
    errors = {2: np.full(100, 9.0), 3: np.full(100, 5.0), 4: 4.99 + (noise - noise.mean())}
    advice = recommend({"k": k, "cv_error": own.sum(), "stretch_errors": own.tolist()} for k, own in errors.items())
    assert (advice.k, advice.lowest_cv) == (3, 4)


def test_folds_and_replicates_that_stop_early_are_reported(capsys):
    fit = oa.fit(random_calls(0, 60, 600, 3)[0], 3, cv=2, bootstrap=3, refit_sweeps=1)
    assert (fit.cv.unconverged, fit.bootstrap.unconverged) == (2, 3)
    assert "2 of 2 folds did not converge" in capsys.readouterr().err


def test_the_command_writes_intervals_with_labels_and_says_what_it_holds(cli):
    calls, labels = separate_populations(0, [15, 15], 800, fst=0.1)
    Path("labels.tsv").write_text("IID\tpop\n" + "".join(f"id{i}\t{name}\n" for i, name in enumerate(labels)))
    cli("fit", write_bed("a", calls), "-k", "1-3", "--cv", "--labels", "labels.tsv")
    table, record = pl.read_csv("a.2.intervals.tsv", separator="\t"), json.loads(Path("a.2.json").read_text())
    assert table.columns[:8] == ["FID", "IID", "population", "calls", "pop1", "pop1_se", "pop1_low", "pop1_high"]
    assert_allclose(table["pop1"], np.loadtxt("a.2.Q")[:, 0])
    assert (record["estimator"], record["recommended_k"]) == ("corrected", 2)
    cli("report", "a")
    assert "95% intervals" in Path("a.html").read_text()
    cli("fit", "a", "-k", 2, "--estimator", "ml")
    assert not Path("a.2.intervals.tsv").exists()


@pytest.mark.parametrize("alpha", [0.3, 1.0, 1.7])
def test_the_blurred_density_is_the_integral(alpha):
    seen = np.array([-3.0, -0.5, 0.0, 1.2, 5.0, 20.0])
    exact = [
        integrate.quad(lambda t, u=u: stats.norm.pdf(u - t), 0, 40, weight="alg", wvar=(alpha - 1, 0))[0] for u in seen
    ]
    assert_allclose(Blurred.at(seen, 1e4).log_density(alpha), np.log(exact), atol=0.02)


def test_the_slope_of_the_corners_objective():
    rng = np.random.default_rng(0)
    centring = np.eye(3) - 1 / 3
    z = rng.dirichlet(np.full(3, 0.4), 80) + 0.05 * rng.normal(size=(80, 3)) @ centring
    faces = corners._Faces(Coordinates(z, np.tile(0.0025 * centring, (80, 1, 1)).astype(np.float32)))
    x = rng.normal(size=faces.size)
    assert_allclose(faces.objective(x)[1], optimize.approx_fprime(x, lambda x: faces.objective(x)[0], 2e-3), atol=0.03)


@pytest.mark.parametrize("references", [3, 5])
def test_a_mislabelled_reference_is_named_and_misleads_no_one(references, capsys):
    rng, p = np.random.default_rng(references), random_calls(0, 1, 4000, 2, fst=0.1)[2]
    shares = np.r_[np.ones(references + 1), np.zeros(references - 1), rng.uniform(0.1, 0.9, 20)]
    calls = rng.binomial(2, np.column_stack([shares, 1 - shares]) @ p.T)
    fit = oa.fit(calls, supervised=["a"] * references + ["b"] * references + [None] * 20)
    assert f"far better in 1 sample (sample{references + 1})" in capsys.readouterr().err
    assert np.sqrt(np.mean((fit.q[-20:, 0] - shares[-20:]) ** 2)) < 0.04
    assert fit.q[references, 1] > 0.999
