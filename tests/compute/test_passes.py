"""Products, counts, folds and principal components."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix import runtime
from openadmix.aims.packed import PackedFeatures
from openadmix.aims.seeding import principal_scores
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.steps import Fold
from openadmix.compute.survey import principal_components
from support import random_calls, random_shape


@pytest.mark.parametrize("seed", range(25))
def test_products(seed):
    n, m, k, missing = random_shape(seed)
    calls, q, p = random_calls(seed, n, m, k, missing)
    coding = np.random.default_rng(seed).normal(size=(m, 3))
    values = np.where(calls < 0, 0, coding[np.arange(m), calls])
    engine = CpuEngine(oa.open_genotypes(calls))
    assert_allclose(engine.product(coding, q, by_snp=True), values.T @ q, atol=2e-4)
    assert_allclose(engine.product(coding, p, by_snp=False), values @ p, atol=2e-4)


@pytest.mark.parametrize("seed", range(25))
def test_counts(seed):
    n, m, k, missing = random_shape(seed)
    calls = random_calls(seed, n, m, k, missing)[0]
    labels = np.random.default_rng(seed).integers(-1, k, n, np.int32)
    genotypes, indicators = oa.open_genotypes(calls), (calls[:, :, None] == np.arange(3)).astype(int)
    expected = np.einsum("ijg,ic->jcg", indicators, labels[:, None] == np.arange(k))
    assert_array_equal(CpuEngine(genotypes).counts(labels, k), expected)
    assert_array_equal(genotypes.variant_counts, indicators.sum(axis=0))
    assert_array_equal(genotypes.sample_counts, indicators.sum(axis=1))


def test_sample_counts_do_not_overflow_their_bytes():
    assert_array_equal(oa.open_genotypes(np.full((3, 70_000), 2)).sample_counts, [[0, 0, 70_000]] * 3)


def seen(genotypes, fold):
    return genotypes.packed.masked(*fold).unpack(runtime.workers()).T >= 0


def test_folds_split_the_calls_evenly_and_alike_in_every_view():
    genotypes = oa.open_genotypes(random_calls(0, 500, 600, 2)[0])
    held_out = np.array([seen(genotypes, Fold(number, 5, 7, held_out=True)) for number in range(5)])
    assert_array_equal(held_out.sum(axis=0), 1)
    assert_array_equal(seen(genotypes, Fold(2, 5, 7)), ~held_out[2])
    assert_allclose(held_out.mean(axis=1), 0.2, atol=0.09)
    assert_allclose(held_out.mean(axis=2), 0.2, atol=0.09)
    assert_array_equal(
        seen(genotypes.subset(slice(3, None, 2), slice(1, None, 3)), Fold(2, 5, 7)), ~held_out[2, 3::2, 1::3]
    )
    assert (seen(genotypes, Fold(2, 5, 8, held_out=True)) & held_out[2]).mean() == pytest.approx(0.04, abs=0.005)


def test_counts_take_a_fold():
    calls = random_calls(0, 50, 60, 2)[0]
    engine, fold = CpuEngine(oa.open_genotypes(calls)), Fold(0, 3, 1)
    visible = seen(engine.genotypes, fold)
    assert_array_equal(engine.counts(np.zeros(50, np.int32), 1, fold).sum(axis=(1, 2)), visible.sum(axis=0))


def test_principal_components_are_those_of_the_svd():
    calls = random_calls(0, 120, 2000, 4)[0]
    mean = calls.mean(axis=0)
    x = (calls - mean) / np.sqrt(np.maximum(mean * (1 - mean / 2), 0.05))
    axes, singular, _ = np.linalg.svd(x, full_matrices=False)
    scores, eigenvalues = principal_components(CpuEngine(oa.open_genotypes(calls)), 3, np.random.default_rng(0))
    assert_allclose(eigenvalues, singular[:3] ** 2 * 120 / (x**2).sum(), rtol=2e-3)
    assert_allclose(np.linalg.norm(axes[:, :3].T @ scores, axis=0) ** 2, eigenvalues, rtol=2e-3)


def test_samples_beyond_the_survey_get_scores():
    calls, q, _ = random_calls(0, 9000, 400, 2, fst=0.3)
    scores = principal_scores(PackedFeatures(CpuEngine(oa.open_genotypes(calls))), 1, np.random.default_rng(0))
    assert abs(np.corrcoef(scores[:, 0], q[:, 0])[0, 1]) > 0.98
