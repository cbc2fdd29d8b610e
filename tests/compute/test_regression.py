"""The corrected estimator's pass, against a twin that refits each SNP without each sample."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
import twins
from openadmix import _core
from openadmix.arrays import floats, triangle_places
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.regression import Predictors
from openadmix.compute.steps import Terms
from openadmix.io.ploidy import HaploidRegion
from support import random_calls


def case(seed, n, m, k, missing):
    calls, q, _ = random_calls(seed, n, m, k, missing)
    ploidy = np.random.default_rng(seed).integers(1, 3, n, np.uint8) if seed % 2 else np.full(n, 2, np.uint8)
    return calls, floats(q), ploidy, floats(3 * (np.eye(k) - 1 / k) + 0.01)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    ("seed", "shape"), list(enumerate([(17, 70, 2, 0), (33, 45, 3, 0.5), (20, 140, 5, 0.02), (9, 33, 9, 0.1)]))
)
def test_sums_against_the_twin(seed, shape, given):
    (calls, q, ploidy, precision), k = case(seed, *shape), shape[2]
    expected = twins.shrunk_frequencies(calls, q, ploidy / 2, precision)
    predictors = Predictors(floats(expected), True) if given else Predictors(precision)
    found = CpuEngine(oa.open_genotypes(calls)).regress(q, Terms(ploidy=ploidy), predictors, linked=32)
    assert_allclose(found.predictors, expected, atol=1e-4)

    parts, information = twins.regression_sums(calls, q, ploidy / 2, precision, expected if given else None)
    stretches, pairs = np.add.reduceat(parts, np.arange(0, shape[1], 32), axis=1), k * (k + 1) // 2
    score, found_information, squares, *_ = np.split(found.sums, np.cumsum([k, pairs, pairs]), axis=1)
    assert_allclose(score, parts.sum(axis=1), rtol=2e-3, atol=5e-3)
    assert_allclose(found_information[:, triangle_places(k)], information, rtol=2e-3, atol=5e-3)
    assert_allclose(squares[:, triangle_places(k)], stretches.mT @ stretches, rtol=5e-3, atol=0.02)


def test_the_moments_of_the_prior():
    calls, q, ploidy, precision = case(0, 30, 200, 3, 0.1)
    moments = CpuEngine(oa.open_genotypes(calls)).regress(q, Terms(), Predictors(precision)).moments
    mean = np.ma.masked_less(calls, 0).mean(axis=0).data / 2
    varies = (mean > 0) & (mean < 1)
    deviations = (twins.shrunk_frequencies(calls, q, ploidy / 2, precision)[:, :3] - mean[:, None])[varies]
    scaled = deviations / (mean * (1 - mean))[varies, None]
    assert_allclose(moments[triangle_places(3)], scaled.T @ deviations, rtol=1e-3)
    assert_array_equal(moments[-2:], [((calls >= 0).sum(axis=0) - 1)[varies].sum(), varies.sum()])


def test_a_haploid_region_counts_as_its_samples_do():
    calls, q, _, precision = case(0, 30, 96, 3, 0.1)
    males, region = np.arange(30) < 10, np.arange(96) >= 64
    engine, predictors = CpuEngine(oa.open_genotypes(calls)), Predictors(precision)
    whole = engine.regress(q, Terms(haploid=HaploidRegion(males, region)), predictors, 32)
    expected = twins.shrunk_frequencies(calls[:, region], q, np.where(males, 0.5, 1), precision)
    assert_allclose(whole.predictors[region], expected, atol=1e-4)


@pytest.mark.parametrize("simd", _core.simd_levels())
def test_threads_and_instruction_sets_change_nothing(simd):
    calls, q, ploidy, precision = case(1, 40, 9000, 4, 0.05)
    packed = oa.open_genotypes(calls).packed
    one, many, other = (
        _core.regress(workers, packed, q, ploidy, precision, given=False, linked=300)
        for workers in (_core.Workers(1), _core.Workers(5), _core.Workers(2, simd))
    )
    for first, second, third in zip(one, many, other, strict=True):
        assert_array_equal(first, second)
        assert_allclose(third, first, rtol=1e-3, atol=1e-3 * np.abs(first).mean())


def test_large_populations_share_one_inverse_and_are_still_left_out():
    calls, q, ploidy, precision = case(0, 200, 32, 2, 0.01)
    found = CpuEngine(oa.open_genotypes(calls)).regress(q, Terms(), Predictors(precision), linked=32).sums[:, :2]
    exact = twins.regression_sums(calls, q, ploidy / 2, precision)[0].sum(axis=1)
    kept_in = twins.regression_sums(
        calls, q, ploidy / 2, given=twins.shrunk_frequencies(calls, q, ploidy / 2, precision)
    )
    assert 0 < np.abs(found - exact).mean() < 0.02 * np.abs(kept_in[0].sum(axis=1) - exact).mean()
