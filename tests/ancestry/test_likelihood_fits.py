"""Fits from genotype likelihoods, against NumPy twins, the fit of certain calls, and a known truth."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import openadmix as oa
import twins
from openadmix import _core
from openadmix.arrays import floats, triangle_places
from openadmix.compute.cpu import CpuEngine, Plan
from openadmix.compute.steps import Fold, Method, Point, Terms
from support import beagle_text, random_calls, random_reads, random_shape


def case(seed):
    calls, q, p = random_calls(seed, *random_shape(seed))
    genotypes = oa.open_genotypes(random_reads(seed, calls, 2))
    return genotypes, floats((q + 0.01) / (q + 0.01).sum(axis=1, keepdims=True)), floats(p.clip(0.01, 0.99))


@pytest.mark.parametrize("simd", _core.simd_levels())
@pytest.mark.parametrize("seed", range(8))
def test_a_samples_sums_against_the_twin(seed, simd):
    (genotypes, q, p), workers = case(seed), _core.Workers(2, simd)
    found = _core.sweep(workers, genotypes.packed, q, p, Plan(moves_p=False))
    logs, slopes, curvatures = twins.entry_terms(genotypes.likelihoods().astype(float), q, p)
    centred = p - p.mean(axis=1, keepdims=True)
    assert found["loglik"] + genotypes.packed.log_scale(workers) == pytest.approx(logs.sum(), rel=1e-5)
    assert_allclose(found["q_gradient"], slopes @ centred, rtol=1e-3, atol=0.01)
    hessians = np.einsum("ij,ja,jb->iab", curvatures, centred, centred)
    assert_allclose(found["q_hessian"][:, triangle_places(q.shape[1])], hessians, rtol=0.01, atol=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_views_and_folds_hold_the_same_entries_as_those_of_calls(seed):
    calls, q, p = random_calls(seed, 70, 300, 3, 0.1)
    certain, samples = (
        np.where(calls[..., None] < 0, 1, np.eye(3)[calls]),
        np.random.default_rng(seed).permutation(70)[:50],
    )
    point, terms = Point(floats(q[samples].clip(1e-3)), floats(p[::2].clip(0.01, 0.99))), Terms(fold=Fold(1, 3, seed))
    method = [Method.EXACT_NEWTON, Method.EM][seed % 2]
    ours, theirs = (
        CpuEngine(oa.open_genotypes(source).subset(samples, slice(None, None, 2))).start(point, terms).sweep(method)
        for source in (certain, calls)
    )
    assert ours.loglik == pytest.approx(theirs.loglik, rel=1e-5)
    for own, other in zip(ours.end.fetch(), theirs.end.fetch(), strict=True):
        assert_allclose(own, other, atol=2e-3)


@pytest.mark.parametrize("estimator", ["ml", "corrected"])
def test_certain_likelihoods_give_the_fit_of_the_calls(estimator):
    calls = random_calls(0, 60, 2000, 3, 0.05)[0]
    certain = np.where(calls[..., None] < 0, 1, np.eye(3)[calls])
    ours, theirs = (oa.fit(source, 3, estimator=estimator, cv=3) for source in (certain, calls))
    assert_allclose(ours.q, theirs.q, atol=1e-3)
    assert ours.cv.error == pytest.approx(theirs.cv.error, rel=1e-4)
    assert ours.loglik == pytest.approx(theirs.loglik + np.log(2) * (calls == 1).sum() - np.log(3) * (calls < 0).sum())


@pytest.fixture(scope="module")
def shallow():
    calls, q, _ = random_calls(1, 90, 3000, 3, fst=0.1, alpha=0.2)
    return random_reads(1, calls, np.geomspace(0.5, 6, 90)), q


def test_the_fit_is_the_maximum_and_beats_the_calls(shallow):
    likelihoods, truth = shallow
    genotypes = oa.open_genotypes(likelihoods)
    ml = oa.fit(genotypes, 3, estimator="ml")
    assert ml.loglik == pytest.approx(twins.entry_terms(likelihoods, ml.q, ml.p)[0].sum(), abs=0.5)
    further = twins.em_with_likelihoods(likelihoods, ml.q.astype(float), ml.p.astype(float), 10)
    assert (
        twins.entry_terms(likelihoods, *further)[0].sum() < twins.entry_terms(likelihoods, ml.q, ml.p)[0].sum() + 0.05
    )
    assert oa.rmse(ml.q, truth) < 0.95 * oa.rmse(oa.fit(genotypes.to_numpy(), 3, estimator="ml", ploidy=2).q, truth)
    assert oa.rmse(oa.fit(genotypes, 3).q, truth) < oa.rmse(ml.q, truth)


def test_a_study_from_a_beagle_file_through_the_command(cli, shallow):
    likelihoods, truth = shallow
    Path("foxes.beagle").write_text(beagle_text(likelihoods))
    Path("bams.txt").write_text("".join(f"bams/fox{i}.bam\n" for i in range(90)))
    Path("known.tsv").write_text("".join(f"fox{i}\tP{q.argmax()}\n" for i, q in enumerate(truth) if q.max() > 0.95))
    reading = "foxes.beagle", "--sample-list", "bams.txt", "--maf", 0.05
    cli("fit", *reading, "-k", "2-4", "--cv", "--runs", 2)
    record = json.loads(Path("foxes.3.json").read_text())
    assert (record["recommended_k"], record["from_likelihoods"]) == (3, True)
    cli("report", "foxes")
    assert "genotype likelihoods" in Path("foxes.html").read_text()
    cli("fit", *reading, "--supervised", "known.tsv", "--bootstrap", 3, "-o", "known")
    cli("project", "known.3.model", *reading)
    for name in ("foxes.3.Q", "known.3.Q", "foxes.projected.3.Q"):
        assert oa.rmse(np.loadtxt(name), truth) < 0.08
    assert Path("foxes.3.intervals.tsv").read_text().splitlines()[1].startswith("fox0\tfox0")
    assert "openadmix convert needs called genotypes" in cli("convert", "foxes.beagle", status=1)


def test_real_likelihoods_projected_onto_ngsadmixs_frequencies(data):
    folder = data / "likelihoods"
    p = np.loadtxt(folder / "test.3.fopt.gz").clip(twins.BOUND, 1 - twins.BOUND)
    exact = np.loadtxt(folder / "test.beagle.gz", skiprows=1, usecols=range(3, 21)).reshape(-1, 6, 3).swapaxes(0, 1)
    q = oa.fit(folder / "test.beagle.gz", 3, fixed_p=p, all_chromosomes=True).q
    assert_allclose(q, twins.em_with_likelihoods(exact, np.full((6, 3), 1 / 3), p, 3000, moves_p=False)[0], atol=1e-3)
    assert_allclose(q, np.loadtxt(folder / "test.3.qopt"), atol=0.07)
